title: Testing a control before keeping it
description: >-
  Dropping a control when it is not significant helps if its effect is zero, and is harmless if it is large.
  In between, the slope of interest is biased and its interval covers far less often than it claims.

parameters:
  n: 50
  effect: [0, 0.2, 0.4, 0.6, 1.2]  # of the control; its standard error is about 0.25

variables:
  x: normal()
  z: 0.8*x + normal(0, 0.6)        # the control, correlated 0.8 with x
  y: 1 + x + effect*z + normal()

model: y ~ x + z
terms: [x]

estimators:
  ols:                             # always keeps z
  pretest: {candidates: z}         # keeps it if p is at most 0.05
  stepwise: {candidates: z}        # keeps it if that lowers the AIC, which is like p below 0.16
