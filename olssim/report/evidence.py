"""What the simulation shows beyond Monte Carlo error, for every reported term."""

from math import isfinite
from typing import NamedTuple

from scipy.special import bdtr, bdtrc

from olssim.core.monte_carlo import Measured
from olssim.report.view import Estimate, View, leads_with_median
from olssim.results.manifest import FitRecord, ScenarioRecord
from olssim.theory.paired_comparison import FALSE_CALL
from olssim.theory.significance import critical_t, rounding_errors

# As for a verdict. It leaves room for skewed estimates, whose Monte Carlo SE can be too low.
FEWEST_MCSES = 4


class Tested(NamedTuple):
    estimate: Estimate
    found: Measured
    is_beyond_chance: bool
    inference: str = ""


class Rounding:
    """The error in an estimate that is only rounding."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._by_fit: dict[tuple[int, str], dict[str, float]] = {}

    def of(self, estimate: Estimate) -> float:
        scenario, fit = estimate.scenario, estimate.fit
        key = scenario.number, fit.label
        if key not in self._by_fit:
            self._by_fit[key] = rounding_errors(
                {term: self._measures(scenario, fit, term) for term in fit.terms}
            )
        return self._by_fit[key].get(estimate.term, 0.0)

    def _measures(self, scenario: ScenarioRecord, fit: FitRecord, term: str) -> dict[str, float]:
        values = self.view.estimate(scenario, fit, term).values
        return {measure: found.value for (measure, inference), found in values.items() if not inference}


class Evidence:
    """Each of `biases` and `coverages` shares one small chance of a false claim among its tests."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.rounding = Rounding(view)
        reported = view.focal(view.scenarios) + view.others(view.scenarios)
        self.estimates = [estimate for estimate in reported if estimate.term in estimate.fit.truth]
        summary = view.results.summary
        rows = summary[summary["measure"].isin(["bias", "exact_bias", "median_bias", "coverage"])]
        names = ["scenario", "estimator", "term", "inference", *Measured._fields]
        self.measured = {
            row[:5]: Measured(*row[4:]) for row in zip(*(rows[name].tolist() for name in names), strict=True)
        }

    def get(self, estimate: Estimate, measure: str, inference: str = "") -> Measured | None:
        """None without a Monte Carlo SE, since nothing can then be claimed."""
        key = estimate.scenario.number, estimate.fit.label, estimate.term, inference, measure
        found = self.measured.get(key)
        return found if found and isfinite(found.mcse) else None

    def biases(self) -> list[Tested]:
        """A bias that may be quoted is of the kind that the tables show: the mean's or the median's."""
        tested = []
        for estimate in self.estimates:
            verdict = self.view.verdict(estimate)
            kind = verdict.verdict if verdict else "undefined"
            by_median = leads_with_median(estimate.scenario)
            if kind == "biased" and not by_median:
                # As for the verdict, the size is from the more precise of the simulation and theory.
                means = filter(None, (self.get(estimate, name) for name in ("bias", "exact_bias")))
                if best := min(means, key=lambda mean: mean.mcse, default=None):
                    limit = FEWEST_MCSES * best.mcse
                    tested.append(Tested(estimate, best._replace(measure="bias"), abs(best.value) > limit))
                    continue
            # Any other verdict is about the mean, and only the mean can gainsay it.
            by_median = estimate.fit.lacks_variance or (by_median and kind in ("biased", "undefined"))
            if found := self.get(estimate, "median_bias" if by_median else "bias"):
                limit = mcses_needed(found.count, len(self.estimates)) * found.mcse
                tested.append(Tested(estimate, found, abs(found.value) > limit + self.rounding.of(estimate)))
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


def mcses_needed(count: int, tests: int) -> float:
    return max(critical_t(FALSE_CALL / tests, count), FEWEST_MCSES)
