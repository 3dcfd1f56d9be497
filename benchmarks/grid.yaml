title: A grid of 10,000 scenarios
replications: 1000
parameters:
  n: 50
  slope: linspace(0, 1, 100)
  spread: linspace(0, 1, 100)
variables:
  x: normal()
  y: 1 + slope*x + normal(0, exp(spread*x))
model: y ~ x
