title: OLS with four normal regressors
parameters:
  n: 100
variables:
  x: normal(columns=4)
  y: dot(x, 0.2) + normal()
model: y ~ x
