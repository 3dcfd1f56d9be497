title: Three kinds of outlier
description: >-
  Symmetric outliers leave OLS BLUE but imprecise. One-sided ones bias the intercept.
  Outliers that are also extreme in x bias the slope, and Huber's estimator and LAD follow them too.

parameters:
  n: 100
  share: [0.02, 0.1]               # the share of rows that are outliers

variables:
  x: normal()
  y: 1 + 2*x + e

cases:
  symmetric:
    variables:
      e: mixture(normal(), normal(0, 10), p=share)
  one-sided:
    variables:
      e: mixture(normal(), normal(10, 1), p=share)
  high leverage:
    variables:
      bad: i <= share*n            # i is the row number
      x: normal() + 8*bad
      e: normal() - 16*bad

model: y ~ x

estimators: [ols, huber, lad]
