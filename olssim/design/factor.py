"""The one orthogonal factorisation behind every least-squares fit.

Modified Gram-Schmidt, applied to the outcome as to one more column, is as accurate as Householder's
method and gives Q outright, which leverages and sandwiches need.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from olssim.kernels import Floats, Ints, kernel, shared

# A column is collinear when this share of its length, or less, is left beside the earlier columns.
COLLINEAR = 1e-11
# A column that shrinks below this share is orthogonalised a second time.
REPEAT = 1e-2
# A column with less than this share in a linear dependence takes no part in it.
UNINVOLVED = 1e-7
ROUNDING = 1e-14


class Projection(NamedTuple):
    """`coordinates` (B, k) in the basis, `residual` (B, n), its sum of squares (B,), and the length (B,)
    below which a residual is only rounding."""

    coordinates: Floats
    residual: Floats
    rss: Floats
    rounding: Floats


@dataclass(frozen=True)
class Factor:
    """X = Q R, for t reported combinations T of the k coefficients. First axes have length B or 1.

    q              (B, k, n)  orthonormal rows, or zero for a column that earlier ones explain
    directions     (B, t, k)  T inverse(R), which takes coordinates to estimates
    unit_variance  (B, t)     the diagonal of T inverse(X'X) T', or NaN where T is not identified
    shrinkage      (B, k)     each column's length over the length that was left of it
    """

    q: Floats
    directions: Floats
    unit_variance: Floats
    shrinkage: Floats
    rank: Ints

    @staticmethod
    def of(x: Floats, targets: Floats) -> "Factor":
        """x, of shape (B or 1, k, n), is overwritten."""
        batch, k, _ = x.shape
        t = len(targets)
        parts = np.empty((batch, t, k)), np.empty((batch, t)), np.empty((batch, k)), np.empty(batch, np.int64)
        orthogonalise(x, targets, *parts)
        return Factor(x, *parts)

    def project(self, y: Floats) -> Projection:
        batch = max(len(y), len(self.q))
        k, n = self.q.shape[1:]
        result = Projection(np.empty((batch, k)), np.empty((batch, n)), np.empty(batch), np.empty(batch))
        project(self.q, self.shrinkage, y, *result)
        return result

    def estimates(self, coordinates: Floats) -> Floats:
        out = np.empty((len(coordinates), self.directions.shape[1]))
        combine(out, self.directions, self.unit_variance, coordinates)
        return out

    @cached_property
    def influence(self) -> Floats:
        """(B, t, n): each estimate is these weights times the outcome."""
        out = np.zeros((*self.directions.shape[:2], self.q.shape[2]))
        spread(out, self.directions, self.q)
        return out

    @cached_property
    def leverage(self) -> Floats:
        out = np.zeros((len(self.q), self.q.shape[2]))
        add_squares(out, self.q)
        return out


@kernel
def orthogonalise(
    x: Floats, targets: Floats, directions: Floats, unit_variance: Floats, shrinkage: Floats, rank: Ints
) -> None:
    batch, k, n = x.shape
    above = np.empty(k)
    lengths = np.empty(k)
    # Row j holds column j of inverse(R) or, for a collinear column, the dependence that it is part of.
    inverse = np.empty((k, k))
    for b in range(batch):
        rank[b] = 0
        for j in range(k):
            for m in range(j):
                above[m] = 0.0
            left = whole = 0.0
            for attempt in range(2):
                for m in range(j):
                    overlap = 0.0
                    for i in range(n):
                        overlap += x[b, m, i] * x[b, j, i]
                    subtract(x[b, j], overlap, x[b, m])
                    above[m] += overlap
                left = 0.0
                for i in range(n):
                    left += x[b, j, i] * x[b, j, i]
                if attempt == 0:
                    whole = left
                    for m in range(j):
                        whole += above[m] * above[m]
                if left > REPEAT**2 * whole:
                    break
            lengths[j] = np.sqrt(whole)
            independent = left > COLLINEAR**2 * whole
            scale = 1 / np.sqrt(left) if independent else 0.0
            for i in range(n):
                x[b, j, i] *= scale
            shrinkage[b, j] = lengths[j] * scale
            rank[b] += independent
            inverse[j, j] = scale if independent else 1.0
            for m in range(j):
                entry = 0.0
                for c in range(m, j):
                    entry -= inverse[c, m] * above[c]
                involved = independent or abs(entry) * lengths[m] > UNINVOLVED * lengths[j]
                inverse[j, m] = entry * inverse[j, j] if involved else 0.0
        for t in range(len(targets)):
            variance = 0.0
            for j in range(k):
                entry = size = 0.0
                for m in range(j + 1):
                    entry += targets[t, m] * inverse[j, m]
                    size += abs(targets[t, m] * inverse[j, m])
                if shrinkage[b, j] == 0:
                    variance += np.nan if abs(entry) > UNINVOLVED * size else 0.0
                    entry = 0.0
                directions[b, t, j] = entry
                variance += entry * entry
            unit_variance[b, t] = variance


@kernel
def subtract(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] -= multiple * source[i]


@kernel
def project(
    q: Floats,
    shrinkage: Floats,
    y: Floats,
    coordinates: Floats,
    residual: Floats,
    rss: Floats,
    rounding: Floats,
) -> None:
    k, n = q.shape[1], q.shape[2]
    for b in range(len(residual)):
        f, o = shared(len(q), b), shared(len(y), b)
        for i in range(n):
            residual[b, i] = y[o, i]
        size = 0.0
        for j in range(k):
            overlap = 0.0
            for i in range(n):
                overlap += q[f, j, i] * residual[b, i]
            subtract(residual[b], overlap, q[f, j])
            coordinates[b, j] = overlap
            size += abs(overlap) * shrinkage[f, j]
        squares = 0.0
        for i in range(n):
            squares += residual[b, i] * residual[b, i]
        rss[b] = squares
        rounding[b] = ROUNDING * (size + np.sqrt(squares))


@kernel
def combine(out: Floats, directions: Floats, unit_variance: Floats, coordinates: Floats) -> None:
    for b in range(len(out)):
        f = shared(len(directions), b)
        for t in range(out.shape[1]):
            estimate = 0.0
            for j in range(coordinates.shape[1]):
                estimate += directions[f, t, j] * coordinates[b, j]
            out[b, t] = np.nan if np.isnan(unit_variance[f, t]) else estimate


@kernel
def spread(out: Floats, directions: Floats, q: Floats) -> None:
    for b in range(len(out)):
        for t in range(out.shape[1]):
            for j in range(q.shape[1]):
                if directions[b, t, j] != 0:
                    subtract(out[b, t], -directions[b, t, j], q[b, j])


@kernel
def add_squares(out: Floats, q: Floats) -> None:
    for b in range(len(out)):
        for j in range(q.shape[1]):
            for i in range(q.shape[2]):
                out[b, i] += q[b, j, i] * q[b, j, i]
