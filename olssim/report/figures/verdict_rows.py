"""What the verdict chart says about each scenario."""

from typing import NamedTuple

from olssim.report.figures.catalogue import NothingToDraw
from olssim.report.figures.grid import shown_of, spread
from olssim.report.figures.options import Names, Numbers, named, one_named, scenarios_numbered
from olssim.report.lowest_error import Contests, Leaders
from olssim.report.truths import truth_text
from olssim.report.verdicts import BIASED
from olssim.report.view import Verdict, View, first_slope
from olssim.results.manifest import ScenarioRecord

ASSUMPTIONS = {
    "linearity": "Linearity",
    "exogeneity": "Exogeneity",
    "full_rank": "Full rank",
    "homoscedasticity": "Equal variance",
    "no_correlation": "No correlation",
    "finite_variance": "Finite variance",
}
HOLDS, BROKEN, UNKNOWN = "holds", "broken", "not known"
SIMULATED = "the evidence is the simulation"


class Row(NamedTuple):
    """`detail` is the estimator and the term, where the rows differ in them."""

    scenario: ScenarioRecord
    detail: str
    verdict: Verdict
    leaders: Leaders
    truths_differ: bool


def states(verdict: Verdict) -> list[str]:
    """An assumption that is not listed as broken is known to hold only where the verdict was derived."""
    derived = verdict.verdict not in ("undetermined", "undefined") and SIMULATED not in verdict.reason
    broken = verdict.broken.split(";")
    found = {name: BROKEN if name in broken else HOLDS if derived else UNKNOWN for name in ASSUMPTIONS}
    # A curve that the model leaves out is part of its error, whose mean then depends on the regressors.
    if found["linearity"] == BROKEN and found["exogeneity"] == HOLDS:
        found["exogeneity"] = UNKNOWN
    return list(found.values())


def has_truth_column(rows: list[Row]) -> bool:
    """One truth for all rows goes in the caption instead."""
    is_needed = any(row.verdict.verdict in BIASED or row.truths_differ for row in rows)
    return is_needed and len({truth_text(row.verdict.truth) for row in rows}) > 1


def verdict_rows(
    view: View, term: str | None, estimator: Names, scenario: Numbers, most: int
) -> tuple[list[Row], str, list[str]]:
    """The rows, the term that they are about, and sentences that say what is left out."""
    asked = scenarios_numbered(view, scenario)
    labels = named("estimator", estimator, view.methods)
    if term is not None:
        term = one_named("term", term, view.terms)
    found: dict[int, list[Verdict]] = {}
    for one in asked:
        for label in labels:
            own = {v.term: v for v in view.verdicts[one.number] if v.estimator == label}
            wanted = term or (view.term if view.term in own else first_slope(own))
            if wanted in own:
                found.setdefault(one.number, []).append(own[wanted])
    if not found:
        raise NothingToDraw("the verdicts need an `ols` estimator and a term that has a truth; found none.")
    judged = list(dict.fromkeys(v.estimator for verdicts in found.values() for v in verdicts))
    each = max(map(len, found.values()))
    if scenario is not None:
        most = max(most, min(len(found) * each, 40))
    shown = view.selection([s for s in asked if s.number in found], max(most // each, 1))
    pairs = spread([(s, verdict) for s in shown for verdict in found[s.number]], most)
    terms = [verdict.term for _, verdict in pairs]
    subject = view.term if view.term in terms else terms[0]

    contests = Contests(view, shown, labels)
    rows = []
    for one, verdict in pairs:
        fit = next(fit for fit in one.fits if fit.label == verdict.estimator)
        detail = [verdict.estimator] * (len(judged) > 1) + [f"({verdict.term})"] * (verdict.term != subject)
        leaders = contests.leaders(one, fit, verdict.term)
        rows.append(Row(one, " ".join(detail), verdict, leaders, view.truths_differ(one, verdict.term)))
    caption = shown_of(len(shown), len(found), "scenarios, spread over the grid and verdicts")
    caption += shown_of(len(pairs), sum(len(found[s.number]) for s in shown), "OLS estimators")
    if len(found) < len(asked):
        caption.append(f"Scenarios without a verdict ({len(asked) - len(found):,}) are left out.")
    if len(set(terms)) > 1:
        caption.append(f"A model without a verdict on {subject} is shown by the term in brackets.")
    return rows, subject, caption
