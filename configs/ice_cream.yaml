title: An ice-cream tasting
description: >-
  Ten batches, each with one more spoon of sugar, and twenty tasters for each. At a party, the tasters of
  a batch sway each other: OLS is still BLUE, but its usual interval is far too narrow. On a scale from
  1 to 10, ratings pile up at the ends and flatten the slope.

parameters:
  n: 200

variables:
  sugar: groups(10)
  felt: sugar + normal(0, 1.5)     # how sweet it seems to one taster
  rating:
    alone: felt
    at a party: felt + normal(per=sugar)
    on a scale: clip(round(felt), 1, 10)

model: rating ~ sugar
truth: {sugar: 1}                  # a rounded rating has no coefficient of its own to read

estimators:
  ols: {inference: [classical, cr1(sugar)]}
