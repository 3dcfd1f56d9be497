# The Gauss-Markov theorem: if the errors have mean zero given the regressors, one finite variance and no
# correlation, then OLS has the least variance of all linear unbiased estimators. It is BLUE.
title: When is OLS the best linear unbiased estimator?
description: >-
  The textbook regression, then one change at a time. Some changes break the theorem,
  and some only seem to.

replications: 10000

parameters:
  n: 60                            # rows in each sample

variables:
  x: uniform(0, 4)
  e: normal()
  y: 1 + 2*x + e                   # the true intercept and slope are read from this line

model: y ~ x

# Each case replaces some of the lines above.
cases:
  textbook:

  # These three leave OLS BLUE, although a nonlinear or a biased estimator may beat it.
  skewed errors:
    variables:
      e: standardize(chisq(2))
  outliers:
    variables:
      e: mixture(normal(), normal(0, 8), p=0.1)
  collinear:
    variables:
      z: x + normal(0, 0.2)
      y: 1 + 2*x + z + e
    model: y ~ x + z

  # These three leave OLS unbiased, but GLS beats it and its usual standard errors are wrong.
  heteroscedastic:
    variables:
      e: normal(0, exp(x - 2))
  autocorrelated:
    variables:
      x: 2 + arma(ar=0.8)
      e: arma(ar=0.8)
  clustered:
    variables:
      g: groups(12)
      x: 2 + normal(per=g) + normal(0, 0.5)
      e: normal(per=g) + normal(0, 0.5)

  # These two bias OLS, and a larger sample does not help.
  confounded:
    variables:
      u: normal()
      x: 2 + u + normal()
      e: u + normal()
  curved:
    variables:
      y: 1 + 2*x - 0.5*x^2 + e

  # Here the theorem has nothing to say.
  infinite variance:
    variables:
      e: cauchy()

estimators:
  ols: {inference: [classical, hc3]}
  gls:                             # knows the true error covariance, which no real analyst does
  huber:                           # not linear in y, so the theorem does not cover it
