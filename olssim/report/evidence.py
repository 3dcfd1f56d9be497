"""What the simulation shows beyond Monte Carlo error, for each fit's focal term."""

from math import isfinite
from typing import NamedTuple

from scipy.special import bdtr, bdtrc

from olssim.report.view import Estimate, View
from olssim.results.chance import critical
from olssim.results.measures import Measured
from olssim.results.rivals import FALSE_CALL

# As for a verdict. It leaves room for skewed estimates, whose Monte Carlo SE can be too low.
FEWEST_MCSES = 4
# As a share of a fit's largest estimate.
ROUNDING = 1e-11


class Tested(NamedTuple):
    estimate: Estimate
    found: Measured
    is_beyond_chance: bool
    inference: str = ""


class Evidence:
    """Each of `biases` and `coverages` shares one small chance of a false claim among its tests."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.estimates = [e for e in view.focal(view.scenarios) if e.term in e.fit.truth]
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

    def rounding(self, estimate: Estimate) -> float:
        terms = (self.view.estimate(estimate.scenario, estimate.fit, term) for term in estimate.fit.terms)
        return ROUNDING * max((abs(m.value) for term in terms if (m := term.get("median"))), default=0)

    def biases(self) -> list[Tested]:
        """Where the verdict is `biased`, the size is from the more precise of the simulation and theory."""
        tested = []
        for estimate in self.estimates:
            found = self.get(estimate, "median_bias" if estimate.fit.lacks_variance else "bias")
            verdict = self.view.verdict(estimate)
            if verdict and verdict.verdict == "biased":
                means = filter(None, (self.get(estimate, name) for name in ("bias", "exact_bias")))
                if best := min(means, key=lambda mean: mean.mcse, default=None):
                    limit = FEWEST_MCSES * best.mcse
                    tested.append(Tested(estimate, best._replace(measure="bias"), abs(best.value) > limit))
                    continue
            if found:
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


def mcses_needed(count: int, tests: int) -> float:
    return max(critical(FALSE_CALL / tests, count), FEWEST_MCSES)
