"""What the simulation shows beyond Monte Carlo error, for each fit's focal term."""

from math import isclose, isfinite, log
from typing import NamedTuple

from scipy.special import bdtr, bdtrc

from olssim.report.view import Estimate, View
from olssim.results.chance import critical
from olssim.results.measures import Measured
from olssim.results.rivals import FALSE_CALL, NEGLIGIBLE

# As for a verdict. It leaves room for skewed estimates, whose Monte Carlo SE can be too low.
FEWEST_MCSES = 4
# As a share of a fit's largest estimate.
ROUNDING = 1e-11
# From the sharpest comparison, which is paired, to the one that needs no moments.
LOSSES = ("relative_mse", "mse", "median_abs_error")


class Tested(NamedTuple):
    estimate: Estimate
    found: Measured
    is_beyond_chance: bool
    inference: str = ""


class Lowest(NamedTuple):
    """`leaders` have the same error, which is clearly below all the others'. It is empty if none is."""

    scenario: int
    loss: str
    leaders: tuple[str, ...]
    has_failures: bool


class Evidence:
    """Each of `biases`, `coverages` and `lowest` shares one small chance of a false claim among its tests."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.estimates = [e for e in view.focal(view.scenarios) if e.term in e.fit.truth]
        summary = view.results.summary
        rows = summary[summary["measure"].isin(["bias", "median_bias", "coverage", *LOSSES])]
        names = ["scenario", "estimator", "term", "inference", *Measured._fields]
        self.measured = {
            row[:5]: Measured(*row[4:]) for row in zip(*(rows[name].tolist() for name in names), strict=True)
        }

    def get(self, estimate: Estimate, measure: str, inference: str = "") -> Measured | None:
        """None without a Monte Carlo SE, since nothing can then be claimed."""
        key = estimate.scenario.number, estimate.fit.label, estimate.term, inference, measure
        found = self.measured.get(key)
        return found if found and isfinite(found.mcse) else None

    def rounding(self, estimate: Estimate) -> float:
        terms = (self.view.estimate(estimate.scenario, estimate.fit, term) for term in estimate.fit.terms)
        return ROUNDING * max((abs(m.value) for term in terms if (m := term.get("median"))), default=0)

    def biases(self) -> list[Tested]:
        tested = []
        for estimate in self.estimates:
            if found := self.get(estimate, "median_bias" if estimate.fit.lacks_variance else "bias"):
                limit = mcses_needed(found.count, len(self.estimates)) * found.mcse + self.rounding(estimate)
                tested.append(Tested(estimate, found, abs(found.value) > limit))
        return tested

    def coverages(self) -> list[Tested]:
        """An exact binomial test, since the Monte Carlo SE of a rate is 0 at a rate of 0 or 1."""
        level = self.view.manifest.level
        every = [(e, kind, self.get(e, "coverage", kind)) for e in self.estimates for kind in e.fit.inference]
        tested = []
        for estimate, kind, found in every:
            if found:
                hits = round(found.value * found.count)
                tail = min(bdtr(hits, found.count, level), bdtrc(hits - 1, found.count, level))
                tested.append(Tested(estimate, found, 2 * tail < FALSE_CALL / len(every), kind))
        return tested

    def lowest(self) -> list[Lowest]:
        """For the scenarios in which several estimators aim at the same truth."""
        by_scenario: dict[int, list[Estimate]] = {}
        for estimate in self.estimates:
            if estimate.term == self.view.term and not estimate.always_fails:
                by_scenario.setdefault(estimate.scenario.number, []).append(estimate)
        return [
            self.lowest_among(rivals)
            for rivals in by_scenario.values()
            if len(rivals) > 1 and all(isclose(e.mean_truth or 0, rivals[0].mean_truth or 0) for e in rivals)
        ]

    def lowest_among(self, rivals: list[Estimate]) -> Lowest:
        number = rivals[0].scenario.number
        has_failures = any(estimate.is_partial("median") for estimate in rivals)
        # Failures would put each paired ratio on different samples.
        for loss in LOSSES[1:] if has_failures else LOSSES:
            errors = {e.fit.label: found for e in rivals if (found := self.get(e, loss))}
            if len(errors) == len(rivals):
                break
        else:
            return Lowest(number, loss, (), has_failures)
        best = min(errors.values(), key=lambda found: found.value)
        leaders = tuple(
            label for label, found in errors.items() if isclose(found.value, best.value, rel_tol=NEGLIGIBLE)
        )
        limit = critical(FALSE_CALL / len(self.estimates), min(found.count for found in errors.values()))
        is_clear = all(
            is_above(found, best, limit) for label, found in errors.items() if label not in leaders
        )
        is_rounding = any(
            (found := self.get(e, "median_abs_error")) and found.value <= self.rounding(e)
            for e in rivals
            if e.fit.label not in leaders
        )
        return Lowest(number, loss, leaders if is_clear and not is_rounding else (), has_failures)


def is_above(loss: Measured, best: Measured, limit: float) -> bool:
    """On a log scale, as losses are skewed. Adding the two SEs allows for any correlation between them."""
    if not best.value:
        return loss.value > limit * loss.mcse
    return log(loss.value / best.value) > limit * (loss.mcse / loss.value + best.mcse / best.value)


def mcses_needed(count: int, tests: int) -> float:
    return max(critical(FALSE_CALL / tests, count), FEWEST_MCSES)
