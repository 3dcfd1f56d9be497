"""Group labels as codes, and sums and lookups by group."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, aligned, kernel, shared


@dataclass(frozen=True)
class Groups:
    """`codes` (B or 1, n) count from 0 in the labels' order. No sample has more than `size` groups."""

    codes: Ints
    size: int
    shifts: dict[int, Ints] = field(default_factory=dict, repr=False, compare=False)

    @staticmethod
    def of(labels: Floats) -> "Groups":
        labels = np.where(np.isnan(labels), np.inf, labels)  # rows without a label are one more group
        order = np.argsort(labels, axis=1)
        ordered = np.take_along_axis(labels, order, axis=1)
        ranks = np.zeros(labels.shape, np.int64)
        np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
        codes = np.empty_like(ranks)
        np.put_along_axis(codes, order, ranks, axis=1)
        return Groups(codes, int(ranks.max()) + 1)

    @cached_property
    def order(self) -> Ints:
        """The rows group by group, each group in its own order."""
        return np.argsort(self.codes, axis=1, kind="stable")

    @cached_property
    def position(self) -> Ints:
        """How many rows of its group come before each row."""
        ordered = np.take_along_axis(self.codes, self.order, axis=1)
        index = np.arange(ordered.shape[1])
        starts = np.maximum.accumulate(index * (np.diff(ordered, prepend=-1) != 0), axis=1)
        position = np.empty_like(self.codes)
        np.put_along_axis(position, self.order, index - starts, axis=1)
        return position

    def earlier(self, k: int) -> Ints:
        """The row that comes k before each in its group, or after it if k is negative; -1 if none does."""
        if k not in self.shifts:
            places = np.arange(self.codes.shape[1]) - k
            rows = np.empty_like(self.codes)
            np.put_along_axis(rows, self.order, self.order.take(places, axis=1, mode="clip"), axis=1)
            same = np.take_along_axis(self.codes, rows, axis=1) == self.codes
            apart = self.position - np.take_along_axis(self.position, rows, axis=1)
            self.shifts[k] = np.where(same & (apart == k), rows, -1)
        return self.shifts[k]

    def sums(self, values: Floats) -> Floats:
        """(B or 1, k, n) to (B or 1, k, size)."""
        out = np.zeros((max(len(values), len(self.codes)), values.shape[1], self.size))
        add_by_group(out, np.ascontiguousarray(values), self.codes)
        return out

    def count(self, present: Flags) -> Ints:
        """How many groups have a present row, (B or 1,)."""
        return np.count_nonzero(self.sums(present[:, None].astype(float))[:, 0], axis=1)

    def nested_in(self, outer: "Groups", present: Flags) -> Flags:
        """Whether each group's present rows lie in one outer group, (B or 1,)."""
        weights = present.astype(float)
        labels = outer.codes * weights
        means = self.sums(labels[:, None])[:, 0] / np.maximum(self.sums(weights[:, None])[:, 0], 1)
        return np.asarray((self.spread(means) * weights == labels).all(axis=1))

    def spread(self, values: Floats) -> Floats:
        """One value for each group, (B or 1, size or more), to one for each row."""
        return looked_up(values[:, None], self.codes)[:, 0]

    def collect(self, values: Floats, size: int) -> Floats:
        """One row's value for each group, (B or 1, size). Groups that a sample lacks copy its first row."""
        batch = max(len(values), len(self.codes))
        out = np.array(np.broadcast_to(values[:, :1], (batch, size)), order="C")
        np.put_along_axis(out, np.broadcast_to(self.codes, (batch, values.shape[1])), values, axis=1)
        return out


def without_lone_rows(kept: Flags, factors: list[Groups]) -> Flags:
    """Less the rows that are alone in a group. Dropping one can leave another alone, so this repeats."""
    while True:
        before = kept
        for groups in factors:
            sizes = groups.sums(kept[:, None].astype(float))[:, 0]
            kept = kept & (groups.spread(sizes) > 1)
        if len(factors) == 1 or (kept == before).all():
            return kept


def looked_up(values: Floats, places: Ints, otherwise: float = 0.0) -> Floats:
    """Values (B or 1, k, m) at places (B or 1, n), as (B or 1, k, n). A negative place has no value."""
    out = aligned(max(len(values), len(places)), values.shape[1], places.shape[1])
    look_up(out, np.ascontiguousarray(values, float), np.ascontiguousarray(places), float(otherwise))
    return out


@kernel
def look_up(out: Floats, values: Floats, places: Ints, otherwise: float) -> None:
    for b in range(out.shape[0]):
        v, p = shared(len(values), b), shared(len(places), b)
        for j in range(out.shape[1]):
            for i in range(out.shape[2]):
                out[b, j, i] = values[v, j, np.uint64(places[p, i])] if places[p, i] >= 0 else otherwise


@kernel
def add_by_group(out: Floats, values: Floats, codes: Ints) -> None:
    for b in range(out.shape[0]):
        group = codes[shared(len(codes), b)]
        for j in range(out.shape[1]):
            column = values[shared(len(values), b), j]
            # A run of one group is summed in a register.
            current, run = group[0], 0.0
            for i in range(len(column)):
                if group[i] != current:
                    out[b, j, current] += run
                    current, run = group[i], 0.0
                run += column[i]
            out[b, j, current] += run
