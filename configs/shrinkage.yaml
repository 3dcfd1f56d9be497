title: Shrinking twenty slopes
description: >-
  With 20 slopes and 40 rows, OLS is BLUE, yet shrinkage estimates small slopes far better: the lasso is best
  when most are zero, and ridge when all matter a little. The price is paid on a large slope, which both bias
  towards zero, ridge the more.

replications: 1000

parameters:
  n: 40

variables:
  x: mvnormal(20, corr=0.3)        # defines x1 to x20
  y:                               # two kinds of truth, each a scenario
    sparse: 1 + 3*x1 + normal(0, 2)
    dense: 1 + dot(x, 0.25) + normal(0, 2)

model: y ~ x
terms: [x1, x20]                   # in the sparse truth, one slope that matters and one that does not

estimators:
  ols:
  ridge:                           # its penalty is chosen by generalised cross-validation
  lasso:                           # and this one's by 10-fold cross-validation
