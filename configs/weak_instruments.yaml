title: Instruments that barely move the regressor
description: >-
  The regressor shares a shock with the outcome, so OLS is biased. With strong instruments, LIML removes
  the bias, and 2SLS most of it. With weak ones, 2SLS is pulled back towards OLS, the more so the more
  instruments there are, and its intervals miss. LIML's median stays near the truth, at the price of a
  wider spread.

parameters:
  n: 200
  K: [3, 15]                       # instruments
  strength: [15, 300]              # the concentration parameter: the first-stage F is near 1 + strength/K

variables:
  z: normal(columns=K)
  shock: normal()
  x: dot(z, sqrt(strength/(n*K))) + shock      # the instruments share the strength equally
  y: 1 + 2*x + 0.8*shock + normal(0, 0.6)

model: y ~ x
terms: [x]

estimators:
  ols:
  2sls: {endogenous: x, instruments: z, statistics: [first_stage_f]}
  liml: {endogenous: x, instruments: z}            # it has no mean, so compare medians
