"""The columns of a part, and reading them across parts.

A part is wide: `estimate|TERM`, `se|INFERENCE|TERM` and `df|INFERENCE`. `status|TERM` and
`status|INFERENCE|TERM` hold the reasons for failures, and are there only if the part has one. `truth|TERM`
is there for a truth that varies by sample.
P-values and intervals follow from these, and cost more to store than to derive.
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from olssim.failures import REASONS, Failure
from olssim.kernels import Codes, Floats
from olssim.results.manifest import FitRecord
from olssim.results.store import Part, Store

OK = REASONS[Failure.NONE]
# Smaller results are read whole and once; larger ones a column at a time.
WHOLE_CELLS = 500_000


def column_name(*parts: str) -> str:
    return "|".join(filter(None, parts))


def status_column(codes: Codes) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int8), [REASONS[failure] for failure in Failure])


class Replications:
    """One estimator's stored results in one scenario."""

    def __init__(self, store: Store, fit: FitRecord, count: int) -> None:
        self.store = store
        self.truths = fit.truth
        self.pieces = [(part, start, stop) for part, start, stop in store.cover(fit.key, count) if part]
        self.whole = count * len(fit.terms) * (1 + len(fit.inference)) <= WHOLE_CELLS
        self.tables: dict[Part, pa.Table] = {}
        self.constant_df: dict[str, float] = {}

    @property
    def numbers(self) -> np.ndarray:
        """Which replications these are, counted from 1."""
        return np.concatenate([np.arange(start, stop) + 1 for _, start, stop in self.pieces])

    def piece(self, part: Part, start: int, stop: int, name: str) -> pa.ChunkedArray | None:
        if self.whole and part not in self.tables:
            self.tables[part] = self.store.read(part)
        table = self.tables[part] if self.whole else self.store.read(part, [name])
        position = table.schema.get_field_index(name)
        return None if position < 0 else table.column(position).slice(start - part.start, stop - start)

    def numeric(self, *name: str) -> Floats:
        out = np.empty(sum(stop - start for _, start, stop in self.pieces))
        at = 0
        for part, start, stop in self.pieces:
            values = self.piece(part, start, stop, column_name(*name))
            out[at : at + stop - start] = np.nan if values is None else values.to_numpy()
            at += stop - start
        return out

    def estimate(self, term: str) -> Floats:
        return self.numeric("estimate", term)

    def truth(self, term: str) -> Floats | float | None:
        """One value a replication where it varies by sample, and None for a term without a truth."""
        if term in self.truths and self.truths[term] is None:
            return self.numeric("truth", term)
        return self.truths.get(term)

    def error(self, term: str) -> Floats:
        """Estimate - truth, which is NaN without a truth."""
        errors, truth = self.estimate(term), self.truth(term)
        errors -= np.nan if truth is None else truth
        return errors

    def se(self, inference: str, term: str) -> Floats:
        return self.numeric("se", inference, term)

    def df(self, inference: str) -> Floats | float:
        """One number, where every replication has the same."""
        if inference not in self.constant_df:
            values = self.numeric("df", inference)
            if not (values == values[0]).all():
                return values
            self.constant_df[inference] = float(values[0])
        return self.constant_df[inference]

    def status(self, inference: str, term: str) -> np.ndarray:
        """With an empty inference, that of the estimate."""
        pieces = []
        for part, start, stop in self.pieces:
            values = self.piece(part, start, stop, column_name("status", inference, term))
            pieces.append(np.full(stop - start, OK, object) if values is None else values.to_numpy())
        return np.concatenate(pieces)

    def failures(self, inference: str, term: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for piece in self.pieces:
            values = self.piece(*piece, column_name("status", inference, term))
            for entry in [] if values is None else values.value_counts().to_pylist():
                counts[entry["values"]] += entry["counts"]
        del counts[OK]
        return counts
