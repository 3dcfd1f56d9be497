title: Errors shared within clusters
description: >-
  When both the regressor and the error are correlated within clusters, classical intervals are far too
  narrow. Cluster-robust ones approach their level as the number of clusters grows.

parameters:
  G: [6, 20, 50]                   # clusters
  n: 20*G
  icc: [0, 0.1, 0.5]               # the share of the error variance that a cluster has in common

variables:
  g: groups(G)
  x: normal(per=g) + normal()      # per=g draws once for each cluster
  y: 1 + 2*x + normal(var=icc, per=g) + normal(var=1 - icc)

model: y ~ x

estimators:
  ols: {inference: [classical, cr1(g)]}
  gls:
