"""A table of estimates that were simulated elsewhere, as a study's results."""

from typing import NamedTuple

import pandas as pd

from olssim.core.errors import InputError, listing
from olssim.results.manifest import Manifest, Note, ScenarioRecord
from olssim.results.results import ResultTables
from olssim.results.store import Store
from olssim.results.summary import Summariser
from olssim.results.tables import TABLES, result_table
from olssim.tools.summarize.grouping import RowGrouping, ScenarioRows
from olssim.tools.summarize.pooling import check_pooling
from olssim.tools.summarize.roles import EstimatesTable, ImportOptions
from olssim.tools.summarize.storing import ScenarioWriter, level_of

UNBALANCED = (
    "Some estimators or terms lack rows that others have. Each measure uses the rows that there are, and an "
    "absent row is not counted as a failure: if failed fits were dropped, failure_rate is too low."
)
UNPAIRED = (
    "Without a replication column the rows are not paired, so efficiency and relative_mse have no Monte "
    "Carlo SE. Name one with the option replication."
)
LEFT_OUT = {"truth": "bias and coverage", "se": "the measures of standard errors"}


class Imported(NamedTuple):
    """`cautions` are those of the notes that may mean a wrong number."""

    results: ResultTables
    cautions: list[str]


def import_estimates(frame: pd.DataFrame, options: ImportOptions, title: str) -> Imported:
    table = EstimatesTable(frame, options)
    grouping = RowGrouping(table)
    cautions = check_pooling(grouping)
    groups, level, store = grouping.groups(), level_of(table), Store(None)
    everywhere = list(range(1, len(groups) + 1))
    notes = dict.fromkeys([*cautions, *column_notes(grouping)], everywhere)
    if uneven := [number for number, group in enumerate(groups, 1) if is_unbalanced(group)]:
        notes[UNBALANCED] = uneven
        cautions.append(UNBALANCED)

    writers = [ScenarioWriter(table, group, number, level) for number, group in enumerate(groups, 1)]
    scenarios = [writer.write(store) for writer in writers]
    for writer in writers:
        for text in dict.fromkeys(writer.notes):
            notes.setdefault(text, []).append(writer.number)
    if not all(fit.terms for scenario in scenarios for fit in scenario.fits):
        raise InputError("found an estimator with only statistics; expected the estimates of a term too")

    manifest = Manifest(
        name=title,
        title=title,
        description="",
        seed=0,
        replications=max(group.replications for group in groups),
        level=level,
        quantiles=list(options.quantiles),
        axes=varying(scenarios),
        scenarios=scenarios,
        notes=[Note(text, numbers) for text, numbers in notes.items()],
        imported=sources(table),
    )
    rows: dict[str, list[NamedTuple]] = {name: [] for name in TABLES}
    for record, writer in zip(scenarios, writers, strict=True):
        summariser = Summariser(manifest, record, store, writer.present)
        for fit in record.fits:
            summariser.add_fit(fit)
        rows["summary"] += summariser.rows.summary
        rows["failures"] += summariser.rows.failures
    frames = {name: result_table(name, own, scenarios) for name, own in rows.items()}
    return Imported(ResultTables(manifest, "", frames, store, None), cautions)


def is_unbalanced(group: ScenarioRows) -> bool:
    return any(len(series.rows) < group.replications for series in group.series)


def varying(scenarios: list[ScenarioRecord]) -> list[str]:
    names = dict.fromkeys(name for scenario in scenarios for name in scenario.values)
    return [name for name in names if len({scenario.values.get(name) for scenario in scenarios}) > 1]


def sources(table: EstimatesTable) -> dict[str, str]:
    found = {role: f"the column {name}" for role, name in table.names.items()}
    found |= {role: f"{value:.12g} in every row" for role, value in table.constants.items()}
    return found | ({"scenario": f"by {listing(table.by, most=24)}"} if table.by else {})


def column_notes(grouping: RowGrouping) -> list[str]:
    table = grouping.table
    notes = [
        f"The table has no {role}, so {what} are left out. Give it with the option {role}."
        for role, what in LEFT_OUT.items()
        if role not in table.names and role not in table.constants
    ]
    if grouping.ids is None and len(grouping.labels["estimator"][1]) > 1:
        notes.append(UNPAIRED)
    if notes and table.unused:
        notes.append(f"These columns are not used in any measure: {listing(table.unused)}.")
    return notes
