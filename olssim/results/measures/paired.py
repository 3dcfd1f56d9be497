"""Measures that compare an estimator with the first one, on the same samples."""

import math

import numpy as np

from olssim.core import monte_carlo
from olssim.core.kernels import Floats
from olssim.core.monte_carlo import Measured
from olssim.results.measures.arrays import column, scratch, spread_origin, take, truth_column, with_truth
from olssim.results.measures.registry import reported


@np.errstate(all="ignore")
def paired_measures(
    estimate: Floats,
    truth: Floats | float | None,
    first_estimate: Floats,
    first_truth: Floats | float | None,
    *,
    tail: float = math.inf,
) -> list[Measured]:
    """Efficiency and relative MSE where both succeeded. `tail` is the lower of the two estimators'."""
    estimate = column(estimate)
    first_estimate = column(first_estimate, len(estimate))
    truths, first_truths = truth_column(truth, len(estimate)), truth_column(first_truth, len(estimate))
    keep = with_truth(with_truth(np.isfinite(estimate) & np.isfinite(first_estimate), truths), first_truths)
    if not keep.any():
        return []

    one, other = scratch(len(estimate))
    efficiency = monte_carlo.ratio_of_means(
        "efficiency",
        monte_carlo.squared_deviations(take(first_estimate, keep, other, minus=spread_origin(first_truths))),
        monte_carlo.squared_deviations(take(estimate, keep, one, minus=spread_origin(truths))),
    )
    measures = [monte_carlo.allow_for_centring(efficiency)]
    if truths is not None and first_truths is not None:
        errors = take(estimate, keep, one, minus=truths)
        first_errors = take(first_estimate, keep, other, minus=first_truths)
        errors *= errors
        first_errors *= first_errors
        measures.append(monte_carlo.ratio_of_means("relative_mse", errors, first_errors))

    measures = reported(measures, tail)
    is_one = all(measured.value == 1 for measured in measures)
    if is_one and _same(estimate, first_estimate) and _same(truths, first_truths):
        # Against itself the ratio is 1 in every study, whatever the tails and the number of replications.
        return [measured._replace(mcse=0.0) for measured in measures]
    return measures


def against_itself(own: dict[str, Measured]) -> list[Measured]:
    """The same for the first estimator, from its own measures."""
    bases = {"efficiency": own.get("variance"), "relative_mse": own.get("mse")}
    return [Measured(name, 1.0, 0.0, base.count) for name, base in bases.items() if base and base.value]


def unpaired_measures(own: dict[str, Measured], first: dict[str, Measured]) -> list[Measured]:
    """The same from each one's own measures. The ratios need no pairs, but their Monte Carlo SEs do."""
    ratios = {
        "efficiency": (first.get("variance"), own.get("variance")),
        "relative_mse": (own.get("mse"), first.get("mse")),
    }
    return [
        Measured(name, top.value / bottom.value, math.nan, min(top.count, bottom.count))
        for name, (top, bottom) in ratios.items()
        if top and bottom and bottom.value
    ]


def _same(one: Floats | None, other: Floats | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(((one == other) | (np.isnan(one) & np.isnan(other))).all())
