title: A curve that is linear in its parameters
description: >-
  The theorem needs a model that is linear in its coefficients, not in x. A parabola fitted to a parabola
  is BLUE. A straight line is biased, and a needless cubic term only costs precision.

parameters:
  n: 50
  bend: [0, -0.5]                  # 0 is a straight line

variables:
  x: 4*i/n
  y: 1 + 2*x + bend*x^2 + normal()

estimators:
  parabola:
    method: ols
    model: y ~ x + I(x^2)
    contrasts: {height at 2: Intercept + 2*x + 4*I(x^2)}
  line: {method: ols, model: y ~ x}
  cubic: {method: ols, model: y ~ x + I(x^2) + I(x^3)}
