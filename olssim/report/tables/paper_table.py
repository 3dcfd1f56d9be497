"""The measures that a researcher chooses, as a table for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import pandas as pd

from olssim.core.errors import InputError
from olssim.report.rounding import ABSENT
from olssim.report.tables.latex import latex
from olssim.report.tables.performance import FLAGGED, PARTIAL, Column, cell, footnotes
from olssim.report.tables.spreadsheets import HEADERS, brackets_note, measured_text
from olssim.report.tables.table import Row, Table, markdown
from olssim.report.truths import any_truths_differ
from olssim.report.view import WHY_MEDIANS, Estimate, Value, View
from olssim.report.wording import study_size
from olssim.results.manifest import UNNAMED_INFERENCE
from olssim.results.results import ResultTables

ACRONYMS = {"mse": "MSE", "se": "SE", "sd": "SD"}


@dataclass(frozen=True, repr=False)
class PaperTable:
    content: Table

    def __repr__(self) -> str:
        table = self.content
        cells = pd.DataFrame([[row.group, *row.cells] for row in table.rows], columns=table.headers)
        return "\n".join([table.title, cells.to_string(index=False), *table.footnotes])

    def latex(self, caption: str | None = None) -> str:
        """It needs the packages booktabs, graphicx and longtable."""
        return latex(self.captioned(caption))

    def markdown(self, caption: str | None = None) -> str:
        return markdown(self.captioned(caption))

    def captioned(self, caption: str | None) -> Table:
        return self.content if caption is None else replace(self.content, title=str(caption))


def paper_table(results: ResultTables, measures: Sequence[str], where: Mapping[str, Any]) -> PaperTable:
    if not measures:
        raise InputError("found no measure; expected one or more, as in table('bias', 'sd', term='x')")
    chosen, view = results.measures(*measures, **where), View(results)
    if chosen.empty:
        raise InputError("found none of these measures under these filters; expected at least one value")
    values: dict[tuple[int, str, str], dict[Column, Value]] = {}
    names = ["scenario", "estimator", "term", "measure", "inference", "value", "mcse"]
    for number, label, term, measure, inference, value, mcse in chosen[names].itertuples(index=False):
        values.setdefault((number, label, term), {})[Column(measure, inference)] = Value(value, mcse)
    found = dict.fromkeys(column for own in values.values() for column in own)
    columns = sorted(found, key=lambda column: measures.index(column.measure))
    fits = {(s.number, fit.label): (s, fit) for s in view.scenarios for fit in s.fits}
    estimates = [view.estimate(*fits[number, label], term) for number, label, term in values]
    if "truth" not in measures and any_truths_differ(view, estimates):
        columns.insert(0, Column("truth"))
    rows = [
        Row(
            view.label(estimate.scenario).strip(),
            [estimate.fit.label, estimate.term, *(_text(estimate, c, own.get(c)) for c in columns)],
        )
        for estimate, own in zip(estimates, values.values(), strict=True)
    ]
    notes = [f"{study_size(view.manifest)}.", brackets_note(column.measure for column in columns)]
    notes += _left_out(results.measures(**where), measures, columns, estimates)
    notes += footnotes(view, [Row(row.group, row.cells[1:]) for row in rows], estimates)
    if any(estimate.fit.lacks_variance for estimate in estimates):
        notes.append(f"{WHY_MEDIANS}.")
    headers = ["Scenario", "Estimator", "Term", *map(_heading, columns)]
    return PaperTable(Table(view.manifest.title, headers, rows, 2, notes))


def _left_out(
    summary: pd.DataFrame, measures: Sequence[str], columns: list[Column], estimates: list[Estimate]
) -> list[str]:
    """The columns and estimators that were asked for, and have no value at all."""
    kinds = [kind for kind in summary["inference"].unique() if kind]
    absent = []
    for measure in measures:
        own = [column.inference for column in columns if column.measure == measure]
        if not own:
            absent.append(_heading(Column(measure)))
        elif "" not in own:
            absent += [_heading(Column(measure, kind)) for kind in kinds if kind not in own]
    shown = {estimate.fit.label for estimate in estimates}
    absent += [label for label in summary["estimator"].unique() if label not in shown]
    return [f"Left out, for want of any value: {'; '.join(absent)}."] if absent else []


def _heading(column: Column) -> str:
    words = " ".join(ACRONYMS.get(word, word) for word in column.measure.split("_"))
    name = HEADERS.get(column.measure, words[0].upper() + words[1:])
    return name if column.inference in ("", UNNAMED_INFERENCE) else f"{name}, {column.inference}"


def _text(estimate: Estimate, column: Column, found: Value | None) -> str:
    if column.measure == "truth":
        return cell(estimate, column, with_mcse=True)
    shown = measured_text(column.measure, *(found or (nan, nan)))
    if shown == ABSENT or column.measure.endswith("failure_rate"):
        return shown
    if estimate.is_flagged(column.measure):
        shown += FLAGGED
    if estimate.is_partial(*column):
        shown += PARTIAL
    return shown
