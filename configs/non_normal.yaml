title: Errors that are not normal
description: >-
  The theorem needs a finite variance, not normality. But it compares only linear estimators:
  with heavy tails, Huber's estimator and least absolute deviations beat OLS.

parameters:
  n: [20, 100]

variables:
  x: normal()
  e:                               # labelled alternatives are one more axis of the grid
    normal: normal()
    flat: standardize(uniform())   # standardize gives mean 0 and variance 1
    skewed: standardize(chisq(2))
    heavy: standardize(t(3))
    cauchy: cauchy()               # has neither a mean nor a variance
  y: 1 + 2*x + e

model: y ~ x

estimators: [ols, huber, lad]
