"""The self-check: each simulated bias and variance against its exact value."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite, sqrt
from typing import NamedTuple

from olssim.results.chance import critical, margin
from olssim.results.manifest import Note
from olssim.results.measures import Measured
from olssim.theory.exact import Average, Exact

# The chance that a correct run has any flag.
FALSE_ALARM = 0.001


class Errors(NamedTuple):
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
class Comparison:
    """`where` is the scenario, estimator and term. `mcses` are those of the simulated and the exact value,
    raised where they are likely to be too low. `extreme` is the largest deviation towards the exact value."""

    where: tuple[int, str, str]
    simulated: Measured
    exact: Average
    samples: int
    mcses: tuple[float, float]
    extreme: float
    rounding: float

    def judged(self, chance: float) -> Check:
        simulated, exact = self.simulated, self.exact
        allowed = hypot(
            margin(self.mcses[0], simulated.count, self.extreme, chance),
            critical(chance, self.samples) * self.mcses[1],
            self.rounding,
        )
        difference = simulated.value - exact.value
        difference = difference if abs(difference) > self.rounding else 0.0
        mcse = hypot(simulated.mcse, exact.mcse)
        gap, limit = (difference / mcse, allowed / mcse) if mcse else (difference and difference * inf, 0.0)
        return Check(*self.where, *simulated[:3], *exact, gap, limit, abs(difference) > allowed)


def comparisons(
    where: tuple[int, str, str], errors: Errors, exact: Exact, rounding: float
) -> list[Comparison]:
    found = []
    if (bias := errors.measures.get("bias")) and exact.bias and have_mcses(bias, exact.bias):
        floor = sqrt(exact.variance.value / bias.count) if exact.variance else 0.0
        mcses = max(bias.mcse, floor), exact.bias.mcse
        extreme = errors.above if exact.bias.value > bias.value else errors.below
        found.append(Comparison(where, bias, exact.bias, exact.count, mcses, extreme, rounding))
    if (
        (variance := errors.measures.get("variance"))
        and exact.variance
        and have_mcses(variance, exact.variance)
    ):
        mcses, extreme = variance_allowance(variance, exact.variance, exact.count, errors)
        rounding *= rounding + 2 * sqrt(exact.variance.value)
        found.append(Comparison(where, variance, exact.variance, exact.count, mcses, extreme, rounding))
    return found


def have_mcses(simulated: Measured, exact: Average) -> bool:
    return all(map(isfinite, (simulated.mcse, *exact)))


def variance_allowance(
    simulated: Measured, exact: Average, samples: int, errors: Errors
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


def judge_checks(found: Sequence[Comparison]) -> list[Check]:
    """`found` is the whole run's, so that the chance of a false alarm is shared among them."""
    return [comparison.judged(FALSE_ALARM / len(found)) for comparison in found]


def check_notes(checks: Sequence[Check]) -> list[Note]:
    if not (flagged := [check for check in checks if check.flagged]):
        return []
    worst = max(flagged, key=lambda check: abs(check.gap))
    apart = f", {abs(worst.gap):,.1f} Monte Carlo SEs apart" if isfinite(worst.gap) else ""
    text = (
        f"The self-check flags {len(flagged):,} of {len(checks):,} simulated values as too far from the "
        f"exact one for chance. The furthest is the {worst.measure} of {worst.term} for {worst.estimator} in "
        f"scenario {worst.scenario}: {worst.simulated:.4g} simulated and {worst.exact:.4g} exact{apart}. "
        "Either the run missed rare events that matter, which more replications would show, or olssim has a "
        "fault. Do not rely on the flagged values, which the checks table lists."
    )
    return [Note(text, sorted({check.scenario for check in flagged}))]
