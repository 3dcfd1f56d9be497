"""Quantiles of a sorted array that is not empty, with Monte Carlo SEs that need no moments."""

import math
from collections.abc import Iterable

from olssim.core.kernels import Floats
from olssim.core.monte_carlo import Measured
from olssim.results.measures.registry import quantile_name

# Slopes are measured across this many SEs on either side: fewer is noisy, and more picks up curvature.
WINDOW = 1.5


def value_at(ordered: Floats, probability: float) -> float:
    """Linear interpolation between order statistics, as NumPy's and R's default."""
    index, fraction = divmod(probability * (len(ordered) - 1), 1)
    below = ordered.item(int(index))
    above = ordered.item(int(index) + 1) if fraction else below
    if math.isinf(below):  # a t statistic is infinite where its SE is zero
        return below
    return below + fraction * (above - below)


def _probability_se(probability: float, count: int) -> float:
    """How far the share of the distribution below a sample quantile strays from `probability`."""
    # Beyond the sample's range the quantile is an extreme value, which still strays by about one rank.
    return max(math.sqrt(probability * (1 - probability) / count), 1 / (count + 1))


def window(probability: float, count: int, limit: float = math.inf) -> tuple[float, float]:
    """The probabilities between which to measure a slope: at most `limit` to either side, at least a rank."""
    reach = max(min(WINDOW * _probability_se(probability, count), limit), 1 / (count + 1))
    return max(probability - reach, 0.0), min(probability + reach, 1.0)


def sort_near(values: Floats, probability: float) -> None:
    """Puts in place just the order statistics that one quantile and its window read: faster than a sort."""
    low, high = window(probability, len(values))
    first, last = math.floor(low * (len(values) - 1)), math.ceil(high * (len(values) - 1))
    values.partition(first)  # one rank at a time, which NumPy vectorises
    values[first:].partition(last - first)
    values[first:last].sort()


def quantile(name: str, ordered: Floats, probability: float) -> Measured:
    count = len(ordered)
    # Stop halfway to the nearer end, where the quantile function steepens.
    low, high = window(probability, count, limit=min(probability, 1 - probability) / 2)
    slope = (value_at(ordered, high) - value_at(ordered, low)) / (high - low)
    mcse = slope * _probability_se(probability, count) if count > 1 else math.nan
    return Measured(name, value_at(ordered, probability), mcse, count)


def named_quantiles(prefix: str, ordered: Floats, probabilities: Iterable[float]) -> list[Measured]:
    distinct = dict.fromkeys(map(float, probabilities))
    if not all(0 <= probability <= 1 for probability in distinct):
        raise ValueError(f"expected quantiles between 0 and 1, found {list(distinct)}")
    return [quantile(quantile_name(prefix, probability), ordered, probability) for probability in distinct]


def interquartile_range(name: str, ordered: Floats) -> Measured:
    lower, upper = quantile(name, ordered, 0.25), quantile(name, ordered, 0.75)
    # The two quartiles have correlation 1/3, whatever the distribution.
    variance = lower.mcse * lower.mcse + upper.mcse * upper.mcse - 2 / 3 * lower.mcse * upper.mcse
    value = upper.value - lower.value if len(ordered) > 1 else math.nan
    return Measured(name, value, math.sqrt(variance), len(ordered))
