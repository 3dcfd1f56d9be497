title: Errors that follow each other in time
description: >-
  With AR(1) errors and a slowly moving regressor, OLS is unbiased, but its classical standard errors
  are too small with a positive correlation, and too large with a negative one. Newey-West's repair
  is partial, and better in the longer series.

parameters:
  n: [50, 200]
  rho: [-0.5, 0, 0.5, 0.9]         # the correlation of neighbouring errors

variables:
  x: arma(ar=0.7)                  # stationary from the first row
  y: 1 + 2*x + arma(ar=rho)

model: y ~ x

estimators:
  ols: {inference: [classical, newey_west]}
  gls:
