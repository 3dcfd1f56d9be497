"""Whether a part of an equation is X b for some b, over the kept rows of every sample. Found numerically."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np

from olssim.core.errors import InputError
from olssim.core.kernels import Floats
from olssim.dgp.language.graph import ZERO, Node, constant, total, walk
from olssim.dgp.sampling.sample import OPERATIONS, Sample, batches
from olssim.regression.design.design import Design, Layout
from olssim.regression.design.qr import QR, ROUNDING

# About this many rows, of at least two samples, are tried.
TRIAL_ROWS = 4096
# A residual or a coefficient below this many times its own rounding is zero.
SLACK = 100

Vector = dict[int, float]


class Solution(NamedTuple):
    """`b` has the coefficients other than zero, by column, and NaN for one that is not identified.
    Those that are `varying` between samples have their largest values."""

    b: Vector
    varying: frozenset[int] = frozenset()


class Span:
    def __init__(self, layout: Layout, seed: int, n: int) -> None:
        self._layout, self._seed, self._n = layout, seed, n
        self._solved: dict[tuple[Node, ...], Solution | None] = {}

    @cached_property
    def layout(self) -> Layout:
        return replace(self._layout, extras=()).reporting(range(len(self._layout.model.names)))

    @cached_property
    def _designs(self) -> list[Design]:
        count = max(TRIAL_ROWS // self._n, 2)
        return [Design(s, self.layout, y=s[ZERO]) for _, s in batches(self._seed, self._n, 0, count)]

    def values(self, node: Node) -> Floats:
        """A row for each sample."""
        return np.concatenate([_defined(design, node) for design in self._designs])

    def _within(self, values: Floats) -> Floats:
        """Less the absorbed effects."""
        if not self.layout.model.absorbed:
            return values
        pairs = zip(
            map(Design.absorber, self._designs), np.array_split(values, len(self._designs)), strict=True
        )
        return np.concatenate([a(own[:, None], ROUNDING * SLACK)[:, 0] for a, own in pairs if a])

    @cached_property
    def _x(self) -> Floats:
        return np.stack([self._within(self.values(column)).ravel() for column in self.layout.model.columns])

    @cached_property
    def _qr(self) -> QR:
        return QR.of(self._x[None].copy()).solved_for(self.layout.targets)

    def is_constant(self, node: Node) -> bool:
        try:
            kept = [np.broadcast_arrays(d.sample[node], d.rows.kept) for d in self._designs]
        except InputError:
            return False
        return len(np.unique(np.concatenate([values[rows] for values, rows in kept]))) == 1

    def solve(self, *parts: Node) -> Solution | None:
        """For the sum of the parts. None if it is outside the span."""
        if parts not in self._solved:
            try:
                with np.errstate(all="ignore"):
                    self._solved[parts] = self._least_squares(parts)
            except InputError:  # an undefined value, which the run reports with its place
                self._solved[parts] = None
        return self._solved[parts]

    def _least_squares(self, parts: tuple[Node, ...]) -> Solution | None:
        values = np.array([self.values(part) for part in parts])
        y, size = self._within(values.sum(axis=0)), np.abs(values).mean() * len(parts) * values[0].size ** 0.5
        projection = self._qr.project(y.reshape(1, -1))
        b, margins = self._qr.estimates(projection.coordinates)[0], np.sqrt(self._qr.unit_variance[0])
        if self.layout.model.absorbed:  # what absorbing took from a column, it took with rounding
            size += np.nansum(np.abs(b) * [np.linalg.norm(self.values(x)) for x in self.layout.model.columns])
        rounding = projection.rounding[0] + ROUNDING * size
        is_too_rare = len(parts) == 1 and not any(design.sample[parts[0]].any() for design in self._designs)
        if (is_too_rare and parts[0].draws) or not any(design.count.any() for design in self._designs):
            return None
        if not np.sqrt(projection.rss[0]) <= SLACK * rounding:
            return self._in_each_sample(parts, y, rounding)
        if np.linalg.norm(y.ravel() - np.nan_to_num(b) @ self._x) <= SLACK * rounding:
            b = np.nan_to_num(b)  # the collinear columns play no part
        return Solution(_without_rounding(b, rounding * margins))

    def _in_each_sample(self, parts: tuple[Node, ...], y: Floats, rounding: float) -> Solution | None:
        """A sample's own mean or SD, as in x - mean(x), gives each sample coefficients of its own."""
        if not any(node.op == "total" and node.draws for node in walk([*parts, *self.layout.model.columns])):
            return None
        fits, margins = [], []
        for design, own in zip(self._designs, np.array_split(y, len(self._designs)), strict=True):
            projection = design.qr.project(own)
            if (design.count <= design.qr.rank).all() or projection.rss.max() > (SLACK * rounding) ** 2:
                return None
            fits.append(design.qr.estimates(projection.coordinates))
            margins.append(rounding * np.sqrt(design.qr.unit_variance))
        b, margin = np.concatenate(fits), np.fmax.reduce(np.concatenate(margins))
        varying = np.flatnonzero(np.fmax.reduce(b) - np.fmin.reduce(b) > SLACK * margin)
        return Solution(_without_rounding(np.fmax.reduce(b), margin), frozenset(varying.tolist()))

    def coefficient(self, parts: list[Node], j: int) -> Node:
        """That of column j, for parts in the span: one number if it can be, and else each sample's own."""
        if (solution := self.solve(*parts)) and j not in solution.varying:
            return constant(solution.b.get(j, 0))
        return Node("solution", (total(parts), self.layout.regressors), (self.layout, j))


def _defined(design: Design, node: Node) -> Floats:
    """The kept rows of each sample. Zero where undefined, as in a branch that is not chosen."""
    values = design.column(node)
    return np.where(np.isfinite(values), values, np.zeros((design.sample.size, 1)))


def _without_rounding(b: Floats, margins: Floats) -> Vector:
    """The shortest decimal within each margin, so that 2 is not 1.9999999999999998."""
    found = {}
    for j in np.flatnonzero(~(np.abs(b) <= SLACK * margins) & (b != 0)).tolist():
        decimals = (float(f"{b[j]:.{digits}e}") for digits in range(17))
        found[j] = next((value for value in decimals if abs(value - b[j]) <= margins[j]), float(b[j]))
    return found


def _evaluate_coefficient(sample: Sample, node: Node) -> Floats:
    layout, j = cast("tuple[Layout, int]", node.data)
    design = Design(sample, layout, y=sample[ZERO])
    projection = design.qr.project(_defined(design, node.args[0]))
    return np.repeat(design.qr.estimates(projection.coordinates)[:, j : j + 1], sample.n, axis=1)


OPERATIONS["solution"] = _evaluate_coefficient
_shared_span = lru_cache(maxsize=8)(Span)


def span_of(layout: Layout, seed: int, n: int) -> Span:
    """Scenarios with the same regressors share their trial samples, unless these are large."""
    if n > TRIAL_ROWS:
        return Span(layout, seed, n)
    return _shared_span(replace(layout, model=replace(layout.model, outcome=ZERO)), seed, n)


def forget_spans() -> None:
    _shared_span.cache_clear()


def is_spanned(b: Vector, vectors: list[Vector]) -> bool:
    """Whether b is a linear combination of the vectors. Most have one entry, which needs no algebra."""
    units = {j for vector in vectors if len(vector) == 1 for j in vector}
    rows = [vector for vector in (*vectors, b) if not units.issuperset(vector)]
    if units.issuperset(b) or len(rows) == 1:
        return units.issuperset(b)
    places = sorted(set().union(*rows) - units)
    matrix = np.nan_to_num([[vector.get(j, 0.0) for j in places] for vector in rows], nan=1.0)
    matrix /= np.abs(matrix).max(axis=0)
    return bool(np.linalg.matrix_rank(matrix, rtol=1e-9) == np.linalg.matrix_rank(matrix[:-1], rtol=1e-9))
