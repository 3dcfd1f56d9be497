title: Robust regression
description: >-
  With normal errors, Huber's estimator and MM give up little precision, and LAD more. All three resist
  outliers in y. Only MM also resists outliers that are extreme in x.

parameters:
  n: 50

variables:
  x: normal()
  y: 1 + 2*x + e

cases:
  clean:
    variables:
      e: normal()
  outliers in y:
    variables:
      e: mixture(normal(), normal(0, 10), p=0.1)
  outliers in x and y:
    variables:
      bad: i <= n/10               # i is the row number
      x: normal() + 8*bad
      e: normal() - 24*bad

model: y ~ x

estimators: [ols, huber, lad, mm]

replications: 2000                 # mm tries 500 starts in each
