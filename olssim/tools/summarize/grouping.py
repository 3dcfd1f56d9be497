"""A table's rows, sorted into scenarios, series and replications, and signs that it pools too much."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, listing, unknown
from olssim.results.manifest import UNNAMED_TERM
from olssim.results.tables import LONG_COLUMNS
from olssim.study.files.spelling import shortest
from olssim.tools.summarize.roles import EstimatesTable

MOST_SERIES = 50_000
# Series are laid side by side, so short ones are padded. This many cells are allowed for each row.
MOST_PADDING = 20
REMEDY = "Name what sets them apart with the option by, term or estimator"
DEFAULTS = {"estimator": "estimator", "term": UNNAMED_TERM, "inference": ""}


class SeriesRows(NamedTuple):
    """The rows of one estimator, term and inference in one scenario, and the replication of each."""

    estimator: str
    term: str
    inference: str
    rows: np.ndarray
    slots: np.ndarray


@dataclass
class ScenarioRows:
    """A scenario. Its series come with the reference estimator's first."""

    values: dict[str, float | str]
    replications: int
    series: list[SeriesRows]


class RowGrouping:
    """`series_of_row` and `scenario_of_row` number them from 0, in order of appearance."""

    def __init__(self, table: EstimatesTable) -> None:
        self.table = table
        self.labels = {role: self.read_labels(role) for role in DEFAULTS}
        self.scenario_of_row = _combine_codes([table.codes(name) for name in table.by], len(table.frame))
        codes = [self.scenario_of_row, *(codes for codes, _ in self.labels.values())]
        self.series_of_row = _combine_codes(codes, len(table.frame))
        if (count := self.series_of_row.max() + 1) > MOST_SERIES:
            raise InputError(
                f"found {count:,} combinations of scenario, estimator, term and inference; expected at most "
                f"{MOST_SERIES:,}. Does one of their columns differ in every replication?"
            )
        self.ids = None
        if name := table.names.get("replication"):
            self.ids = table.codes(name)
            table.refuse(self.ids < 0, name, "the replication's number or name")

    def read_labels(self, role: str) -> tuple[np.ndarray, list[str]]:
        table = self.table
        if role not in table.names:
            return np.zeros(len(table.frame), int), [DEFAULTS[role]]
        codes, distinct = pd.factorize(table.frame[table.names[role]], use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([_text_of(value) for value in distinct], object))
        if role != "inference":
            table.refuse((texts == "")[merged[codes]], table.names[role], f"the {role}'s name")
        return merged[codes], list(texts)

    def estimator_order(self) -> dict[str, int]:
        labels, reference = self.labels["estimator"][1], self.table.options.reference
        if reference is not None and str(reference) not in labels:
            raise unknown("reference estimator", str(reference), labels)
        return {label: at for at, label in enumerate(labels)} | (
            {} if reference is None else {str(reference): -1}
        )

    def groups(self) -> list[ScenarioRows]:
        order = self.estimator_order()
        members: dict[int, list[np.ndarray]] = {}
        for rows in _split(self.series_of_row):
            members.setdefault(self.scenario_of_row[rows[0]], []).append(rows)
        groups = []
        for values, own in zip(self.scenario_values(), members.values(), strict=True):
            slots = self.slots(own)
            series = [SeriesRows(*self.labels_at(r[0]), r, at) for r, at in zip(own, slots, strict=True)]
            series.sort(key=lambda one: order[one.estimator])
            groups.append(ScenarioRows(values, 1 + max(int(at.max()) for at in slots), series))
        cells = sum(group.replications * len(group.series) for group in groups)
        if cells > MOST_PADDING * len(self.table.frame) + 1_000_000:
            raise InputError(
                "the estimators share few of their replications; expected the same ones for each. "
                "Summarise them apart, or leave out a replication column that only numbers the rows"
            )
        return self.in_order(groups)

    def labels_at(self, row: int) -> tuple[str, str, str]:
        estimator, term, inference = (texts[codes[row]] for codes, texts in self.labels.values())
        return estimator, term, inference

    def slots(self, members: list[np.ndarray]) -> list[np.ndarray]:
        if self.ids is None:
            return [np.arange(len(rows)) for rows in members]
        slots = pd.factorize(self.ids[np.concatenate(members)])[0]
        return np.split(slots, np.cumsum([len(rows) for rows in members[:-1]], dtype=int))

    def scenario_values(self) -> list[dict[str, float | str]]:
        """The factors and, beside a `scenario` column, the unused columns that describe it."""
        table, firsts = self.table, np.unique(self.scenario_of_row, return_index=True)[1]
        names = list(table.by)
        for name in table.unused if table.scenario else ():
            codes = table.codes(name)
            if np.array_equal(codes, codes[firsts][self.scenario_of_row]):
                names.append(name)
        columns = {self.own_name(name): table.frame[name].iloc[firsts].tolist() for name in names}
        return [
            {name: _value_of(values[at]) for name, values in columns.items() if not pd.isna(values[at])}
            for at in range(len(firsts))
        ]

    def own_name(self, column: str) -> str:
        """An export renames a parameter that has the name of one of its columns."""
        stem = column.removesuffix("_parameter")
        return stem if self.table.is_export and stem in LONG_COLUMNS and stem != "scenario" else column

    def in_order(self, groups: list[ScenarioRows]) -> list[ScenarioRows]:
        """Scenarios that the table numbers from 1 keep their numbers, which need no second column."""
        name = self.table.scenario or ""
        if {group.values.get(name) for group in groups} == set(range(1, len(groups) + 1)):
            groups.sort(key=lambda group: group.values[name])
            for group in groups:
                del group.values[name]
        return groups


def _text_of(value: Any) -> str:
    if pd.isna(value):
        return ""
    return shortest(value) if isinstance(value, float) else str(value).strip()


def _value_of(value: Any) -> float | str:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < 2**53
    return float(value) if is_number else str(value)


def _combine_codes(columns: list[np.ndarray], length: int) -> np.ndarray:
    """One code for each combination of these codes, which start from -1 or above."""
    codes = np.zeros(length, np.int64)
    for column in columns:
        codes = pd.factorize(codes * (column.max() + 2) + column + 1)[0]
    return codes


def _split(codes: np.ndarray) -> list[np.ndarray]:
    """The positions of each code."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def check_pooling(grouping: RowGrouping) -> list[str]:
    """Refuse what is plain, and return a caution about what is only possible."""
    table = grouping.table
    evenness = {name: _repeats(grouping, table.codes(name)) for name in table.unused}
    factors = [name for name, is_even in evenness.items() if is_even is not None]
    hint = f", such as {listing(map(repr, factors), 'or')}" if factors else ""
    if grouping.ids is not None:
        _refuse_repeated_ids(grouping, grouping.ids, hint)
    if table.options.pool or table.is_export:
        return []
    remedy = f"{REMEDY}{hint}; if they do belong together, use the option pool"
    if "truth" in table.names:
        known = np.isfinite(truth := table.numbers["truth"])
        if _repeats(grouping, pd.factorize(truth)[0], known) is not None:
            raise InputError(
                f"the column '{table.names['truth']}' has several values that repeat for one estimator, so "
                f"the rows seem to be from several scenarios or terms. {remedy}"
            )
    # Replications with ids of their own may well come in equal batches.
    if (even := [name for name in factors if evenness[name]]) and grouping.ids is None:
        raise InputError(
            f"each value of the column '{even[0]}' comes equally often, so the rows seem to be from several "
            f"scenarios, terms or estimators. {remedy}"
        )
    caution = f"Rows that differ in {listing(map(repr, factors))} are summarised together. {REMEDY}, if any."
    return [caution] if factors else []


def _repeats(grouping: RowGrouping, codes: np.ndarray, among: np.ndarray | None = None) -> bool | None:
    """Whether a column's values come equally often, if it acts like a factor in some series: it has several
    values, and at most half as many as rows. None if it does so in none."""
    among = codes >= 0 if among is None else among
    if not among.any():
        return None
    series = grouping.series_of_row[among]
    cells = _combine_codes([series, codes[among]], len(series))
    sizes = np.bincount(cells)
    owner = np.empty(len(sizes), int)
    owner[cells] = series
    distinct, rows = np.bincount(owner), np.bincount(series)
    like_factor = (distinct > 1) & (2 * distinct <= rows)
    if not like_factor.any():
        return None
    return bool((sizes * distinct[owner] == rows[owner])[like_factor[owner]].all())


def _refuse_repeated_ids(grouping: RowGrouping, ids: np.ndarray, hint: str) -> None:
    table, cells = grouping.table, _combine_codes([grouping.series_of_row, ids], len(ids))
    if len(again := np.flatnonzero(cells != np.arange(len(cells)))):
        second = again[0]
        first, name = cells[second], table.names["replication"]
        raise InputError(
            f"rows {table.row(first)} and {table.row(second)} both have {name} "
            f"{table.frame[name].iloc[second]} for '{grouping.labels_at(second)[0]}'; expected one row. "
            f"{REMEDY}{hint}, or remove the repeats"
        )
