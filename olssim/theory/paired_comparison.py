"""OLS, where it is BLUE, against another estimator on the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose, nan
from typing import NamedTuple

import numpy as np

from olssim.core import monte_carlo
from olssim.core.kernels import Floats
from olssim.core.monte_carlo import Measured
from olssim.theory.significance import margin_of_error

LOSES, WINS, SAME, CLOSE = "OLS loses", "OLS wins", "the same", "too close to call"
# The chance that a run names any winner wrongly.
FALSE_CALL = 0.01
# Estimates that differ by less than this share of OLS's mean absolute error are the same.
NEGLIGIBLE = 1e-7
# Truths that differ by less than this share are one truth, reached by different arithmetic.
SAME_TRUTH = 1e-9


class Rival(NamedTuple):
    """A row of the table. `ratio` is the rival's loss over that of OLS."""

    scenario: int
    estimator: str
    rival: str
    term: str
    measure: str
    ratio: float
    mcse: float
    count: int  # type: ignore[assignment]  # hides tuple.count, to match the table's column
    result: str
    reason: str


class PairedLosses(NamedTuple):
    """`excess` is the rival's loss less that of OLS, or None for the same estimates. `extreme` is its
    largest deviation in favour of the one that is behind."""

    ratio: Measured
    excess: Measured | None
    extreme: float = 0.0


@dataclass(frozen=True)
class PairedComparison:
    """`where` is the scenario, estimator, rival and term. Only a rival with an `unmet_condition` can win."""

    where: tuple[int, str, str, str]
    losses: PairedLosses
    unmet_condition: str

    def test(self, alpha: float) -> Rival:
        """Paired t test of E[loss of the rival - loss of OLS] = 0, at the significance level alpha."""
        ratio, excess, extreme = self.losses
        result = SAME if excess is None else CLOSE
        if excess and abs(excess.value) > margin_of_error(excess.mcse, excess.count, extreme, alpha):
            result = WINS if excess.value > 0 else LOSES if self.unmet_condition else CLOSE
        _, _, rival, _ = self.where
        reason = f"{rival} {self.unmet_condition}" if result == LOSES else ""
        return Rival(*self.where, *ratio, result, reason)


def same_truth(one: Floats | float | None, other: Floats | float | None) -> bool:
    """Truths that vary by sample are compared in the samples that have both."""
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return not (np.abs(one - other) > SAME_TRUTH * np.abs(one)).any()
    if isinstance(one, float | int) and isinstance(other, float | int):
        return isclose(one, other, rel_tol=SAME_TRUTH)
    return False


def are_different_truths(one: Floats | float | None, other: Floats | float | None) -> bool:
    return one is not None and other is not None and not same_truth(one, other)


@np.errstate(all="ignore")
def paired_losses(own: Floats, other: Floats, tail: float, rounding: float) -> PairedLosses | None:
    """From the errors of OLS and of its rival, which it overwrites. None if no sample has both."""
    both = np.isfinite(own) & np.isfinite(other)
    if not (count := int(both.sum())):
        return None
    if count < len(both):
        for errors in (own, other):
            errors[:count] = errors[both]
        own, other = own[:count], other[:count]
    measure = "mse" if tail > 4 else "mean_abs_error"
    excess = other - own
    own, other = np.abs(own, out=own), np.abs(other, out=other)
    if max(excess.max(), -excess.min()) <= rounding + NEGLIGIBLE * own.mean():
        return PairedLosses(Measured(measure, 1.0, 0.0, count), None)
    is_perfect = own.max() <= rounding
    if measure == "mse":
        own *= own
        other *= other
    ratio = (
        Measured(measure, nan, nan, count) if is_perfect else monte_carlo.ratio_of_means(measure, other, own)
    )
    mean = monte_carlo.mean(measure, np.subtract(other, own, out=excess))
    return PairedLosses(ratio, mean, float(excess.max() if mean.value < 0 else -excess.min()))


def judge_rivals(comparisons: Sequence[PairedComparison]) -> list[Rival]:
    """Bonferroni's correction over the whole run's tests. Identical estimates need no test."""
    tests = sum(comparison.losses.excess is not None for comparison in comparisons)
    return [comparison.test(FALSE_CALL / max(tests, 1)) for comparison in comparisons]
