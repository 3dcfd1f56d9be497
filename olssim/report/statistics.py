"""Tables of the statistics and tests that estimators were asked for."""

from olssim.report.performance import FAILED, PARTIAL, Column, cell, mark_notes, sort_values
from olssim.report.table import ABSENT, Row, Table
from olssim.report.view import HEADINGS, Estimate, View
from olssim.results.manifest import ScenarioRecord

MEASURES = ("mean", "sd", "median", "rejection")


def statistics_in(view: View, scenarios: list[ScenarioRecord]) -> list[tuple[Estimate, str]]:
    fits = [(scenario, fit) for scenario in scenarios for fit in scenario.fits]
    return [(view.estimate(s, fit, name), inference) for s, fit in fits for inference, name in fit.statistics]


def statistics_tables(view: View, scenarios: list[ScenarioRecord], with_mcse: bool) -> list[Table]:
    found = statistics_in(view, scenarios)
    measures = [name for name in MEASURES if any(e.get(name, inference) for e, inference in found)] or [
        "mean"
    ]
    rows = []
    for estimate, inference in found:
        columns = [Column(name, inference) for name in measures]
        cells = [cell(estimate, column, with_mcse) for column in columns]
        failed = estimate.get("failure_rate", inference)
        if failed and failed.value:
            cells = [
                FAILED if failed.value == 1 else text if text == ABSENT else text + PARTIAL for text in cells
            ]
        name = estimate.term + (f", {inference}" if inference else "")
        values = sort_values(estimate, columns, 2)
        rows.append(Row(view.label(estimate.scenario), [estimate.fit.label, name, *cells], values=values))
    title = "Statistics"
    if "rejection" in measures:
        title += f", and how often tests reject at {100 * (1 - view.manifest.level):.6g}%"
    headers = ["Scenario", "Estimator", "Statistic", *(HEADINGS[name] for name in measures)]
    notes = mark_notes(text for row in rows for text in row.cells[2:])
    return [Table(title, headers, rows, 2, notes)] if rows else []
