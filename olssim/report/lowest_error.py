"""Which estimators have the lowest error in a scenario, as far as the replications can tell."""

from collections.abc import Sequence
from math import hypot, isclose, isnan, log
from typing import NamedTuple

from olssim.dgp.language.formula import INTERCEPT
from olssim.report.evidence import Rounding
from olssim.report.view import Estimate, View, leads_with_median
from olssim.results.manifest import FitRecord, ScenarioRecord
from olssim.theory.paired_comparison import CLOSE, FALSE_CALL, NEGLIGIBLE, SAME
from olssim.theory.significance import critical_t


class Loss(NamedTuple):
    value: float
    mcse: float
    replications: int


class Leaders(NamedTuple):
    """The lowest and those that it does not clearly beat, of `entrants` estimators."""

    labels: list[str]
    entrants: int
    identical: bool = False
    by_median: bool = False
    with_failures: bool = False


def ranked_terms(view: View) -> list[str]:
    """The focal term, and then the other slopes."""
    terms = (term for scenario in view.scenarios for fit in scenario.fits for term in fit.truth)
    return list(dict.fromkeys([view.term, *(term for term in terms if term != INTERCEPT)]))


def needs_median_error(estimate: Estimate) -> bool:
    """Whether errors are compared by their median, since the RMSE is not shown or has no Monte Carlo SE."""
    rmse = estimate.get("rmse")
    return leads_with_median(estimate.scenario) or rmse is None or isnan(rmse.mcse)


class Contests:
    """Among the estimators `labels`, in these scenarios."""

    def __init__(self, view: View, scenarios: Sequence[ScenarioRecord], labels: list[str]) -> None:
        self.view = view
        self.labels = labels
        self.rounding = Rounding(view)
        rows = view.results.summary
        rows = rows[rows["scenario"].isin([scenario.number for scenario in scenarios])]
        rows = rows[rows["measure"].isin(["mse", "relative_mse", "median_abs_error"])]
        names = ["scenario", "estimator", "term", "measure", "value", "mcse", "count"]
        self.losses = {
            row[:4]: Loss(*row[4:]) for row in zip(*(rows[n].tolist() for n in names), strict=True)
        }
        self.rivals = {
            (r.scenario, r.term, frozenset((r.estimator, r.rival))): r.result
            for r in view.rivals
            if r.measure == "mse"
        }
        self.chance = FALSE_CALL / (len(view.scenarios) * len(ranked_terms(view)) * max(len(labels) - 1, 1))

    def leaders(self, scenario: ScenarioRecord, own: FitRecord, term: str) -> Leaders:
        """Of those that estimate the same truth as `own`."""
        number = scenario.number
        estimates = {fit.label: self.view.estimate(scenario, fit, term) for fit in scenario.fits}
        aim = next((e for e in (estimates[own.label], *estimates.values()) if e.get("truth")), None)
        entrants = [
            label
            for label, estimate in estimates.items()
            if label in self.labels
            and (number, label, term, "median_abs_error") in self.losses
            and aim
            and aim.shares_truth(estimate)
        ]
        if len(entrants) < 2:
            return Leaders([], len(entrants))
        by_median = any(needs_median_error(estimates[label]) for label in entrants)
        measure = "median_abs_error" if by_median else "mse"
        losses = {label: self.losses[number, label, term, measure] for label in entrants}
        rounding = max(self.rounding.of(estimates[label]) for label in entrants)
        floor = rounding if by_median else rounding * rounding
        sizes = {label: max(loss.value, floor) for label, loss in losses.items()}
        # Estimators that are the same stand or fall with the first of them, which has the paired comparisons.
        twin = {
            label: next(
                other for other in entrants if isclose(sizes[label], sizes[other], rel_tol=NEGLIGIBLE)
            )
            for label in entrants
        }
        best = twin[min(entrants, key=sizes.__getitem__)]
        tied = [
            e for e in entrants if twin[e] == best or not self.beats(scenario, term, measure, best, twin[e])
        ]
        failures = any(estimates[label].is_partial(measure) for label in entrants)
        return Leaders(tied, len(entrants), all(twin[label] == best for label in tied), by_median, failures)

    def beats(self, scenario: ScenarioRecord, term: str, measure: str, best: str, other: str) -> bool:
        """By a paired comparison where the tables have one, and else by the two Monte Carlo SEs."""
        number, pair = scenario.number, frozenset((best, other))
        low, high = (self.losses[number, label, term, measure] for label in (best, other))
        limit = critical_t(self.chance, min(low.replications, high.replications))
        if measure == "mse":
            if result := self.rivals.get((number, term, pair)):
                if result in (SAME, CLOSE):
                    return False
                if low.replications == high.replications:
                    return True
            first = scenario.fits[0].label
            ratio = self.losses.get((number, other if best == first else best, term, "relative_mse"))
            if first in pair and ratio and ratio.value > 0 and not isnan(ratio.mcse):
                gap = log(ratio.value) if best == first else -log(ratio.value)
                return gap > limit * ratio.mcse / ratio.value
        if not low.value:
            return high.value > limit * high.mcse
        return log(high.value / low.value) > limit * hypot(low.mcse / low.value, high.mcse / high.value)
