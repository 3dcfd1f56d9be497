"""Means, variances and their ratios, with Monte Carlo SEs.

To bound memory these work in place: each takes a scratch array that is not empty, and overwrites it.
"""

import math
from typing import NamedTuple

import numpy as np

from olssim.core.kernels import Floats, kernel


class Measured(NamedTuple):
    measure: str
    value: float
    mcse: float  # NaN where there is none
    count: int  # type: ignore[assignment]  # hides tuple.count, to match the summary's column


def divide(top: float, bottom: float) -> float:
    return top / bottom if bottom != 0 and math.isfinite(bottom) else math.nan


def mcse_of_mean(sum_of_squares: float, count: int) -> float:
    """From the squared deviations of the values, or of a measure's influence values."""
    return math.sqrt(divide(max(sum_of_squares, 0.0), count * (count - 1)))


def rate(name: str, events: int, count: int) -> Measured:
    share = divide(events, count)
    return Measured(name, share, math.sqrt(share * (1 - share) / count) if count > 1 else math.nan, count)


def mean(name: str, values: Floats) -> Measured:
    """Leaves the deviations from the mean in `values`."""
    average, sum_of_squares = centre(values)
    return Measured(name, average, mcse_of_mean(sum_of_squares, len(values)), len(values))


def mean_square(name: str, values: Floats) -> Measured:
    return mean(name, np.square(values, out=values))


def variance(name: str, deviations: Floats) -> Measured:
    _, biased, mcse, count = mean_square(name, deviations)
    correction = divide(count, count - 1)
    # The exact variance of a sample variance has this second term, which matters with few replications.
    from_centring = biased * math.sqrt(divide(2, count * (count - 1)))
    return Measured(name, correction * biased, correction * math.hypot(mcse, from_centring), count)


def square_root(name: str, square: Measured) -> Measured:
    root = math.sqrt(square.value)
    return Measured(name, root, square.mcse / (2 * root) if root else square.mcse, square.count)


def ratio_of_means(name: str, top: Floats, bottom: Floats) -> Measured:
    """Of paired values, by the delta method."""
    top_total, bottom_total, count = float(top.sum()), float(bottom.sum()), len(top)
    ratio = divide(top_total, bottom_total)
    mcse = mcse_of_mean(_residual_squares(top, bottom, ratio), count)
    return Measured(name, ratio, divide(mcse * count, abs(bottom_total)), count)


def squared_deviations(values: Floats) -> Floats:
    centre(values)
    return np.square(values, out=values)


def allow_for_centring(ratio: Measured) -> Measured:
    """Squared deviations vary less than squares about the true mean do; the factor is the jackknife's."""
    return ratio._replace(mcse=ratio.mcse * divide(ratio.count - 1, ratio.count - 2))


@kernel
def centre(values: Floats) -> tuple[float, float]:
    """Subtracts the mean; gives it, and the sum of squared deviations."""
    average = total = 0.0
    for b in range(len(values)):
        total += values[b]
    # The mean's rounding error shows in the deviations, and is removed too where it is a part of them.
    for _ in range(2):
        shift = total / len(values)
        total = squares = 0.0
        for b in range(len(values)):
            deviation = values[b] - shift
            values[b] = deviation
            total += deviation
            squares += deviation * deviation
        average += shift
        if total * total < 1e-26 * len(values) * squares:
            return average + total / len(values), squares
    return average, squares


@kernel
def _residual_squares(top: Floats, bottom: Floats, ratio: float) -> float:
    squares = 0.0
    for b in range(len(top)):
        residual = top[b] - ratio * bottom[b]
        squares += residual * residual
    return squares
