title: Seeing only some of the rows
description: >-
  Choosing rows at random, or by the regressor, leaves OLS BLUE. Choosing them by the outcome,
  or by anything that shares its error, biases it.

parameters:
  n: 200                           # before any row is dropped

variables:
  x: normal()
  e: normal()
  y: 1 + 2*x + e

model: y ~ x

cases:
  everyone:
  at random:
    keep: uniform() < 0.5
  by x:
    keep: x > 0
  by y:
    keep: y > 1
  by choice:                       # people take part when x, their error and other motives favour it
    variables:
      motive: x + e + normal()
    keep: motive > 0
  high y missing:
    variables:
      answer: where(bernoulli(expit(y - 2)), missing, y)
    model: answer ~ x
