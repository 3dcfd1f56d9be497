"""Measures of bootstraps, which give their own intervals or p-values, and of statistics and tests."""

import math
from collections.abc import Sequence

import numpy as np

from olssim.core import monte_carlo
from olssim.core.kernels import Floats
from olssim.core.monte_carlo import Measured
from olssim.results.measures.estimates import estimate_measures
from olssim.results.measures.intervals import inference_measures
from olssim.results.measures.registry import reported

OF_STATISTICS = ("mean", "sd", "median", "iqr", "failure_rate")
OF_BOOTSTRAP_SES = ("mean_se", "sd_se", "model_se", "se_ratio")


def share(name: str, events: np.ndarray, among: np.ndarray) -> Measured:
    return monte_carlo.rate(name, int(np.count_nonzero(events & among)), int(np.count_nonzero(among)))


def rejects(p: Floats, level: float) -> np.ndarray:
    """A bootstrap's p-value can equal the significance level, and then rejects."""
    return p <= (1 - level) * (1 + 1e-9)


@np.errstate(all="ignore")
def p_value_measures(estimate: Floats, p: Floats, p_truth: Floats, *, level: float) -> list[Measured]:
    """For a test without an interval. Coverage is that of the values which it would not reject."""
    tested, against_truth = np.isfinite(p), np.isfinite(p_truth)
    measures = [
        share("se_failure_rate", ~tested, np.isfinite(estimate)),
        share("power", rejects(p, level), tested),
        share("size", rejects(p_truth, level), against_truth),
        share("coverage", ~rejects(p_truth, level), against_truth),
    ]
    return reported(measures, math.inf)


@np.errstate(all="ignore")
def interval_measures(
    estimate: Floats, se: Floats, low: Floats, high: Floats, truth: Floats | float | None, *, tail: float
) -> list[Measured]:
    """For intervals that are not a multiple of the SE around the estimate."""
    usable = np.isfinite(low) & np.isfinite(high)
    of_se = inference_measures(estimate, se, math.inf, truth, level=0.95, tail=tail)
    measures = [measured for measured in of_se if measured.measure in OF_BOOTSTRAP_SES]
    measures += [
        share("se_failure_rate", ~usable, np.isfinite(estimate)),
        share("power", (low > 0) | (high < 0), usable),
    ]
    if usable.any():
        measures.append(monte_carlo.mean("width", (high - low)[usable]))
    if truth is not None:
        below, above, known = high < truth, low > truth, usable & np.isfinite(truth)
        events = {
            "coverage": ~(below | above),
            "miss_below": below,
            "miss_above": above,
            "size": below | above,
        }
        measures += [share(name, happened, known) for name, happened in events.items()]
    return reported(measures, tail)


@np.errstate(all="ignore")
def statistic_measures(
    values: Floats, p: Floats, *, level: float, quantiles: Sequence[float]
) -> list[Measured]:
    """`p` is all NaN for a statistic that is no test."""
    measures = estimate_measures(values, None, quantiles=quantiles)
    kept = [
        measured for measured in measures if measured.measure in OF_STATISTICS or measured.measure[0] == "q"
    ]
    return reported([*kept, share("rejection", rejects(p, level), np.isfinite(p))], math.inf)
