"""The self-check: each simulated bias and variance against its exact value."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite, sqrt
from typing import NamedTuple

from olssim.core.monte_carlo import Measured
from olssim.theory.exact import Average, Exact
from olssim.theory.significance import critical_t, margin_of_error

# The chance that a correct run has any flag.
FALSE_ALARM = 0.001


class SimulatedErrors(NamedTuple):
    """One term's simulated errors: their measures by name, and how far they reach from their mean."""

    measures: dict[str, Measured]
    below: float
    above: float


class Check(NamedTuple):
    """A row of the table. `gap` is simulated - exact, and it and its `limit` are in Monte Carlo SEs."""

    scenario: int
    estimator: str
    term: str
    measure: str
    simulated: float
    simulated_mcse: float
    exact: float
    exact_mcse: float
    gap: float
    limit: float
    flagged: bool


@dataclass(frozen=True)
class ExactComparison:
    """`where` is the scenario, estimator and term. `mcses` are those of the simulated and the exact value,
    raised where they are likely to be too low. `extreme` is the largest deviation towards the exact value."""

    where: tuple[int, str, str]
    simulated: Measured
    exact: Average
    samples: int
    mcses: tuple[float, float]
    extreme: float
    rounding: float

    def test(self, alpha: float) -> Check:
        """t test of simulated = exact, at the significance level alpha, allowing for rounding."""
        simulated, exact = self.simulated, self.exact
        allowed = hypot(
            margin_of_error(self.mcses[0], simulated.count, self.extreme, alpha),
            critical_t(alpha, self.samples) * self.mcses[1],
            self.rounding,
        )
        difference = simulated.value - exact.value
        difference = difference if abs(difference) > self.rounding else 0.0
        mcse = hypot(simulated.mcse, exact.mcse)
        if mcse:
            gap, limit = difference / mcse, allowed / mcse
        else:
            gap, limit = (difference * inf if difference else 0.0), 0.0
        return Check(
            *self.where,
            simulated.measure,
            simulated.value,
            simulated.mcse,
            *exact,
            gap,
            limit,
            abs(difference) > allowed,
        )


def compare_with_exact(
    where: tuple[int, str, str], errors: SimulatedErrors, exact: Exact, rounding: float
) -> list[ExactComparison]:
    found = []
    if (bias := errors.measures.get("bias")) and exact.bias and _have_mcses(bias, exact.bias):
        floor = sqrt(exact.variance.value / bias.count) if exact.variance else 0.0
        mcses = max(bias.mcse, floor), exact.bias.mcse
        extreme = errors.above if exact.bias.value > bias.value else errors.below
        found.append(ExactComparison(where, bias, exact.bias, exact.count, mcses, extreme, rounding))
    if (
        (variance := errors.measures.get("variance"))
        and exact.variance
        and _have_mcses(variance, exact.variance)
    ):
        mcses, extreme = _variance_allowance(variance, exact.variance, exact.count, errors)
        rounding *= rounding + 2 * sqrt(exact.variance.value)
        found.append(ExactComparison(where, variance, exact.variance, exact.count, mcses, extreme, rounding))
    return found


def _have_mcses(simulated: Measured, exact: Average) -> bool:
    return all(map(isfinite, (simulated.mcse, *exact)))


def _variance_allowance(
    simulated: Measured, exact: Average, samples: int, errors: SimulatedErrors
) -> tuple[tuple[float, float], float]:
    """Whichever variance is the lower may have missed a tail, and then its MCSE is too low as well."""
    _, value, mcse, count = simulated
    normal = exact.value * sqrt(2 / (count - 1))
    if value < exact.value:
        scale = exact.value / value if value else 0.0
        return (max(scale * mcse, normal), exact.mcse), scale * max(errors.below, errors.above) ** 2
    # Variances that differ between samples show as kurtosis, of 3 (1 + their squared relative spread).
    spread = sqrt(max(count * mcse**2 - 2 * value**2, 0.0) / 3) if exact.mcse else 0.0
    return (max(mcse, normal), max(exact.mcse, spread / sqrt(samples))), 0.0


def judge_checks(found: Sequence[ExactComparison]) -> list[Check]:
    """Bonferroni's correction: each of the whole run's m tests is at the level FALSE_ALARM / m."""
    return [comparison.test(FALSE_ALARM / len(found)) for comparison in found]
