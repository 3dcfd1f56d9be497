title: OLS with four normal regressors, HC1 and HC3
parameters:
  n: 100
variables:
  x: normal(columns=4)
  y: dot(x, 0.2) + normal()
model: y ~ x
estimators:
  ols: {inference: [hc1, hc3]}
