"""Which scenarios and estimators a figure has room for."""

from typing import NamedTuple

from olssim.report.figures.style import MOST_ESTIMATORS
from olssim.report.view import Estimate, View
from olssim.results.manifest import ScenarioRecord


class Choice(NamedTuple):
    """The focal estimates of each scenario shown, and sentences that say what is left out."""

    groups: list[list[Estimate]]
    caption: list[str]

    @property
    def estimates(self) -> list[Estimate]:
        return [estimate for group in self.groups for estimate in group]


def choose(view: View, scenarios: list[ScenarioRecord], most_scenarios: int, most_rows: int) -> Choice:
    labels = list(view.methods)[:MOST_ESTIMATORS]
    groups = {s.number: [e for e in view.focal([s]) if e.fit.label in labels] for s in scenarios}
    drawable = [s for s in scenarios if not all(estimate.always_fails for estimate in groups[s.number])]
    shown = view.selection(drawable, min(most_scenarios, most_rows // len(labels)))
    caption = []
    if len(shown) < len(drawable):
        caption.append(
            f"Shown: {len(shown)} of {len(drawable):,} scenarios, spread over the grid and verdicts."
        )
    if len(drawable) < len(scenarios):
        caption.append(f"Scenarios without any estimate ({len(scenarios) - len(drawable):,}) are left out.")
    if len(labels) < len(view.methods):
        caption.append(f"Only the first {len(labels)} of {len(view.methods)} estimators are drawn.")
    choice = Choice([groups[scenario.number] for scenario in shown], caption)
    if any(estimate.is_partial("median") and not estimate.always_fails for estimate in choice.estimates):
        caption.append("Replications that failed are left out.")
    if any(estimate.term != view.term for estimate in choice.estimates):
        caption.append(f"A model without {view.term} is shown by the term in brackets.")
    return choice
