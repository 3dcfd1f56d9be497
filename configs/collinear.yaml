title: Regressors that move together
description: >-
  Collinearity breaks no assumption: OLS stays BLUE and its intervals stay right, but its variance soars.
  Ridge accepts a bias and can have a far lower error.

parameters:
  n: 50
  r: [0, 0.5, 0.9, 0.99]           # the correlation of each pair of regressors

variables:
  x: mvnormal(3, corr=r)           # defines x1, x2 and x3
  y: 1 + dot(x, [1, 1, 0.5]) + normal(0, 2)

model: y ~ x                       # all three

estimators:
  ols:
  ridge: {penalty: 5}              # linear in y, so its bias and variance are also derived exactly
  tuned ridge: {method: ridge, penalty: gcv}
