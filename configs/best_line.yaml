title: Which line is best?
description: >-
  Each criterion wins somewhere. Squares give the most precise slope with normal errors, absolute values
  with sharply peaked ones, and the largest residual with bounded ones. Perpendicular distances give too
  steep a line, unless x is measured with as much error as y: then only they centre on the true slope.

parameters:
  n: 100

variables:
  x: normal()
  y: 1 + 2*x + e

cases:
  normal:
    variables:
      e: normal()
  peaked:
    variables:
      e: standardize(laplace())    # standardize gives mean 0 and variance 1
  bounded:
    variables:
      e: standardize(uniform())
  error in x:
    variables:
      real: normal()
      x: real + normal(0, 0.5)
      e: normal(0, 0.5)
      y: 1 + 2*real + e
    truth: {x: 2}                  # x only stands in for `real`

model: y ~ x

estimators:
  - ols                            # the sum of squared residuals
  - lad                            # the sum of absolute residuals
  - minimax                        # the largest absolute residual
  - tls                            # the sum of squared perpendicular distances
