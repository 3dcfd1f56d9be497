title: Errors whose spread grows with x
description: >-
  OLS stays unbiased but is no longer best, and its classical intervals are too narrow.
  HC3 standard errors repair the intervals, and HC1 does in large samples; only weighting recovers the
  lost precision.

parameters:                        # lists are crossed: 3 x 3 scenarios
  n: [25, 100, 400]
  gamma: [0, 0.5, 1]               # 0 is the textbook case

variables:
  x: normal()
  y: 1 + 2*x + normal(0, exp(gamma*x))   # the second argument is the sd

model: y ~ x

estimators:
  ols: {inference: [classical, hc1, hc3]}
  gls:                             # the true weights, exp(-2*gamma*x)
  guessed weights: {method: wls, weights: exp(-x), inference: [hc3]}   # right only at gamma = 0.5
