"""The long table, read from the parts a batch of rows at a time."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olssim.core.kernels import Floats
from olssim.results.columns import OK, WHOLE_CELLS, column_name
from olssim.results.filters import LABELS, Series, select
from olssim.results.long import completed
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.store import Part, Store
from olssim.results.tables import LONG_COLUMNS, PARTIAL_COLUMN, value_grid

BATCH_ROWS = 100_000
UNCERTAINTY = ("se", "p", "low", "high")
NUMBERS = [name for name, kind in LONG_COLUMNS.items() if kind is float]


class Block(NamedTuple):
    """One series' rows from one part. `status` has positions in the long table's list of reasons."""

    scenario: int
    labels: tuple[str, str, str]
    replications: np.ndarray
    numbers: dict[str, Floats]
    status: np.ndarray


def stored_names(series: Series) -> dict[str, str]:
    """The columns that a part may have for a series, by their role."""
    inference, term, is_statistic = series
    names = {"status": column_name("status", inference, term)}
    if is_statistic:
        return names | {
            "estimate": column_name("statistic", inference, term),
            "p": column_name("p", inference, term),
        }
    if inference:
        names |= {name: column_name(name, inference, term) for name in (*UNCERTAINTY, "df")}
        names |= {"shared_df": column_name("df", inference), "fit_status": column_name("status", term)}
    return names | {name: column_name(name, term) for name in ("estimate", "truth")}


class LongTable:
    """The rows that match `where`, by scenario, estimator, inference, term and replication."""

    def __init__(self, manifest: Manifest, store: Store, where: Mapping[str, Any]) -> None:
        self.manifest = manifest
        self.store = store
        self.selection = select(manifest, where)
        # From every scenario, so that the columns and their types do not depend on the filters.
        grid = value_grid(manifest.scenarios, LONG_COLUMNS)
        self.grid = {str(name): pa.array(values, from_pandas=True) for name, values in grid.items()}
        self.positions = {scenario.number: at for at, scenario in enumerate(manifest.scenarios)}
        self.reasons = {OK: 0}

    @property
    def schema(self) -> pa.Schema:
        return self.joined([]).schema

    def whole(self) -> pa.Table:
        return pa.concat_tables([self.joined([]), *self.batches()])

    def batches(self) -> Iterator[pa.Table]:
        waiting, rows = [], 0
        for scenario in self.selection.scenarios:
            for fit in scenario.fits:
                for block in self.blocks(scenario, fit):
                    waiting.append(block)
                    rows += len(block.replications)
                    if rows >= BATCH_ROWS:
                        yield self.joined(waiting)
                        waiting, rows = [], 0
        if waiting:
            yield self.joined(waiting)

    def pieces(self, scenario: ScenarioRecord, fit: FitRecord) -> Iterator[tuple[Part, int, int]]:
        """The parts that hold a wanted replication. Any other may be missing."""
        for part, start, stop in self.store.cover(fit.key, scenario.replications):
            if len(self.selection.numbers(start, stop)):
                if part is None:
                    raise self.store.missing(fit.key, start, stop)
                yield part, start, stop

    def blocks(self, scenario: ScenarioRecord, fit: FitRecord) -> Iterator[Block]:
        wanted = {series: stored_names(series) for series in self.selection.series(fit)}
        pieces = list(self.pieces(scenario, fit)) if wanted else []
        # Opening a part costs more than reading a small one, so few rows are read for all series at once.
        at_once = len(wanted) * sum(part.stop - part.start for part, _, _ in pieces) <= WHOLE_CELLS
        needed = sorted({name for names in wanted.values() for name in names.values()})
        held = {part: self.columns(part, needed) for part, _, _ in pieces if at_once}
        for series, names in wanted.items():
            for part, start, stop in pieces:
                columns = held[part] if at_once else self.columns(part, sorted(names.values()))
                numbers = self.selection.numbers(start, stop)
                rows = numbers - 1 - part.start
                own = {role: columns[name][rows] for role, name in names.items() if name in columns}
                status = own.get("status", np.zeros(len(rows), np.int32))
                if "fit_status" in own:
                    status = np.where(own["fit_status"], own["fit_status"], status)
                values = self.numbers(fit, series, own, len(rows))
                yield Block(scenario.number, (fit.label, *series[:2]), numbers, values, status)

    def columns(self, part: Part, names: list[str]) -> dict[str, np.ndarray]:
        table = self.store.read(part, names)
        present = set(table.column_names).intersection(names)
        return {
            name: self.coded(table[name]) if name.startswith("status|") else table[name].to_numpy()
            for name in present
        }

    def coded(self, column: pa.ChunkedArray) -> np.ndarray:
        encoded = column.dictionary_encode().unify_dictionaries().combine_chunks()
        codes = [self.reasons.setdefault(text, len(self.reasons)) for text in encoded.dictionary.to_pylist()]
        return np.array(codes, np.int32)[encoded.indices.to_numpy()]

    def numbers(
        self, fit: FitRecord, series: Series, own: dict[str, Floats], count: int
    ) -> dict[str, Floats]:
        absent = np.full(count, np.nan)
        estimate, stored = own.get("estimate", absent), {n: own[n] for n in UNCERTAINTY if n in own}
        if list(stored) == ["se"]:
            df = own.get("df", absent)
            stored["df"] = np.where(np.isnan(df), own.get("shared_df", absent), df)
        fixed = None if series.is_statistic else fit.truth.get(series.term)
        truth = own.get("truth", absent) if fixed is None else np.full(count, fixed, float)
        return {"truth": truth, "estimate": estimate} | completed(estimate, stored, self.manifest.level)

    def joined(self, blocks: list[Block]) -> pa.Table:
        def chained(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
            return np.concatenate([np.empty(0, dtype), *arrays])

        source = pa.array(np.repeat(np.arange(len(blocks)), [len(b.replications) for b in blocks] or 0))
        positions = pa.array([self.positions[b.scenario] for b in blocks], pa.int64()).take(source)
        columns = {"scenario": pa.array([b.scenario for b in blocks], pa.int64()).take(source)}
        columns |= {name: values.take(positions) for name, values in self.grid.items()}
        columns["replication"] = chained([b.replications for b in blocks], np.int64)
        for at, name in enumerate(LABELS):
            columns[name] = pa.array([b.labels[at] for b in blocks], pa.large_string()).take(source)
        for name in NUMBERS:
            # NaN becomes null, which is what R and Stata take for missing.
            columns[name] = pa.array(chained([b.numbers[name] for b in blocks], float), from_pandas=True)
        reasons = pa.array(list(self.reasons), pa.large_string())
        columns["status"] = reasons.take(chained([b.status for b in blocks], np.int32))
        if self.manifest.partial:
            columns[PARTIAL_COLUMN] = np.ones(len(source), bool)
        return pa.table(columns)
