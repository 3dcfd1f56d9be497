"""Measures of an estimator's point estimates, alone and against the first estimator's."""

import math
from collections.abc import Sequence

import numpy as np

from olssim.core import monte_carlo
from olssim.core.kernels import Flags, Floats
from olssim.core.monte_carlo import Measured
from olssim.results.measures import order
from olssim.results.measures.arrays import column, scratch, spread_origin, take, truth_column, with_truth
from olssim.results.measures.registry import reported


@np.errstate(all="ignore")
def estimate_measures(
    estimate: Floats, truth: Floats | float | None, *, quantiles: Sequence[float] = (), tail: float = math.inf
) -> list[Measured]:
    """Location, spread and error of the estimates; NaN marks a failed replication.

    `truth` is a number, one value a replication, or None. Moments of order `tail` and above do not exist.
    """
    estimate = column(estimate)
    truths = truth_column(truth, len(estimate))
    succeeded = np.isfinite(estimate)
    count = int(np.count_nonzero(succeeded))
    measures = [monte_carlo.rate("failure_rate", len(estimate) - count, len(estimate))]
    if not count:
        return reported(measures, tail)

    one, other = scratch(count)
    ordered = take(estimate, succeeded, one)
    ordered.sort()
    measures += [order.quantile("median", ordered, 0.5), *order.named_quantiles("q", ordered, quantiles)]
    if truths is not None and not np.isscalar(truth):
        measures.append(monte_carlo.mean("mean", ordered))
        measures += _against_varying_truth(estimate, truths, with_truth(succeeded, truths), one, other)
    else:
        if truths is not None:
            measures += _against_constant_truth(ordered, truths.item(), other)
        measures += _mean_and_spread("mean", ordered)
    return reported(measures, tail)


def _against_constant_truth(ordered: Floats, truth: float, spare: Floats) -> list[Measured]:
    _, bias, mcse, count = monte_carlo.mean("bias", np.subtract(ordered, truth, out=spare))
    return [
        Measured("truth", truth, 0.0, count),
        Measured("bias", bias, mcse, count),
        Measured(
            "relative_bias", monte_carlo.divide(bias, truth), monte_carlo.divide(mcse, abs(truth)), count
        ),
        *_error_sizes(np.subtract(ordered, truth, out=spare), spare),
    ]


def _against_varying_truth(
    estimate: Floats, truths: Floats, keep: Flags, one: Floats, other: Floats
) -> list[Measured]:
    if not keep.any():
        return []
    errors, truths = take(estimate, keep, one, minus=truths), take(truths, keep, other)
    measures = [
        monte_carlo.ratio_of_means("relative_bias", errors, truths),
        monte_carlo.mean("truth", truths),
    ]
    errors.sort()
    return [*measures, *_error_sizes(errors, other), *_mean_and_spread("bias", errors)]


def _mean_and_spread(mean_name: str, ordered: Floats) -> list[Measured]:
    """Overwrites `ordered`."""
    iqr = order.interquartile_range("iqr", ordered)
    mean = monte_carlo.mean(mean_name, ordered)
    variance = monte_carlo.variance("variance", ordered)
    return [mean, variance, monte_carlo.square_root("sd", variance), iqr]


def _error_sizes(ordered_errors: Floats, spare: Floats) -> list[Measured]:
    median_bias = order.quantile("median_bias", ordered_errors, 0.5)
    sizes = np.abs(ordered_errors, out=spare[: len(ordered_errors)])
    order.sort_near(sizes, 0.5)
    median_size = order.quantile("median_abs_error", sizes, 0.5)
    mse = monte_carlo.mean_square("mse", sizes)
    return [median_bias, median_size, mse, monte_carlo.square_root("rmse", mse)]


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
