title: An estimator in plain Python
parameters:
  n: 100
variables:
  x: normal()
  y: 1 + 2*x + t(3)
model: y ~ x
estimators: [theil_sen]
