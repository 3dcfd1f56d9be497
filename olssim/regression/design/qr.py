"""The one orthogonal factorisation behind every least-squares fit.

Modified Gram-Schmidt, applied to the outcome as to one more column, is as accurate as Householder's
method and gives Q outright, which leverages and sandwiches need.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, aligned, inlined, kernel, shared, squares

# A column is collinear when this share of its length, or less, is left beside the earlier columns.
COLLINEAR = 1e-11
# A column with less than this share in a linear dependence takes no part in it.
UNINVOLVED = 1e-7
# As a share of the numbers that went into a residual.
ROUNDING = 1e-14
FULL_LEVERAGE = 1 - 1e-10
# A column that shrinks below this share is orthogonalised a second time.
REPEAT = 0.1
# How many replications are projected together on a shared factor.
TURNS = 8
ROWS_IN_CACHE = 2048


class Projection(NamedTuple):
    """`coordinates` (B, k) in the basis, `residual` (B, n), its sum of squares (B,), and the length (B,)
    below which a residual is only rounding."""

    coordinates: Floats
    residual: Floats
    rss: Floats
    rounding: Floats


class Effects(Protocol):
    """Columns that are fitted but not part of X: see `Absorber`."""

    rank: Ints

    @property
    def leverage(self) -> Floats: ...

    def __call__(self, columns: Floats, least: float = ...) -> Floats: ...


@dataclass(frozen=True)
class QR:
    """X = Q R, for t reported combinations T of the k coefficients. First axes have length B or 1.

    q              (B, k, n)  orthonormal rows, or zero for a column that earlier ones explain
    directions     (B, t, k)  T inverse(R), which takes coordinates to estimates
    unit_variance  (B, t)     the diagonal of T inverse(X'X) T', or NaN where T is not identified
    norm_ratio     (B, k)     each column's length over the length that was left of it
    rank           (B,)       with that of any absorbed `effects`, which are projected out of X and of y
    triangle       (B, k, k)  R', each column's coordinates, if it was asked for
    """

    q: Floats
    directions: Floats
    unit_variance: Floats
    norm_ratio: Floats
    rank: Ints
    effects: Effects | None = None
    triangle: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))

    @staticmethod
    def of(
        x: Floats, targets: Floats | None = None, effects: Effects | None = None, triangle: bool = False
    ) -> "QR":
        """x, of shape (B or 1, k, n), is overwritten. Without `targets`, only the basis is wanted."""
        x = effects(x) if effects else x
        batch, k, _ = x.shape
        targets = np.zeros((0, k)) if targets is None else targets
        t = len(targets)
        parts = np.zeros((batch, t, k)), np.empty((batch, t)), np.empty((batch, k)), np.empty(batch, np.int64)
        lower = np.empty((batch, k, k * triangle))
        orthogonalise(x, targets, lower, *parts)
        return QR(x, *parts[:3], parts[3] + effects.rank if effects else parts[3], effects, lower)

    def project(self, y: Floats) -> Projection:
        batch = max(len(y), len(self.q))
        k, n = self.q.shape[1:]
        result = Projection(np.zeros((batch, k)), aligned(batch, n), np.empty(batch), np.empty(batch))
        within = self.effects(y[:, None], ROUNDING)[:, 0] if self.effects else y
        project(self.q, self.norm_ratio, within, result[0], result[1][None], *result[2:])
        if self.effects:
            result.rounding[:] += ROUNDING * np.sqrt(squares(y))
        return result

    def estimates(self, coordinates: Floats) -> Floats:
        out = np.empty((len(coordinates), self.directions.shape[1]))
        combine(out, self.directions, self.unit_variance, coordinates)
        return out

    @cached_property
    def derived(self) -> dict[str, Floats]:
        """For what depends on the factor alone, and is thereby shared wherever the factor is."""
        return {}

    @cached_property
    def influence(self) -> Floats:
        """(B, t, n): each estimate is these weights times the outcome."""
        out = aligned(*self.directions.shape[:2], self.q.shape[2])
        spread(out, self.directions, self.q)
        return out

    @cached_property
    def leverage(self) -> tuple[Floats, Flags]:
        """Each row's leverage (B, n), and whether one of them is 1."""
        out, full = aligned(len(self.q), self.q.shape[2]), np.empty(len(self.q), bool)
        row_squares(out, full, self.q)
        if self.effects:
            out += self.effects.leverage
            np.any(out > FULL_LEVERAGE, axis=1, out=full)
        return out, full


@kernel
def combine(out: Floats, directions: Floats, unit_variance: Floats, coordinates: Floats) -> None:
    for b in range(len(out)):
        f = shared(len(directions), b)
        for t in range(out.shape[1]):
            estimate = 0.0
            for j in range(coordinates.shape[1]):
                estimate += directions[f, t, j] * coordinates[b, j]
            out[b, t] = np.nan if np.isnan(unit_variance[f, t]) else estimate


@inlined
def remove_four(q: Floats, f: int, m: int, stop: int, x: Floats, b: int, j: int, overlaps: Floats) -> float:
    """Takes q[f, m] and up to three more before `stop` out of x[b, j]. Adds their coefficients to row j of
    `overlaps`, and returns the squared length that is left."""
    n = q.shape[2]
    c0 = c1 = c2 = c3 = left = 0.0
    if m + 1 == stop:
        for i in range(n):
            c0 += x[b, j, i] * q[f, m, i]
        for i in range(n):
            x[b, j, i] -= c0 * q[f, m, i]
            left += x[b, j, i] * x[b, j, i]
        overlaps[j, m] += c0
        return left
    m1, m2, m3 = m + 1, min(m + 2, stop - 1), min(m + 3, stop - 1)
    for i in range(n):
        value = x[b, j, i]
        c0 += value * q[f, m, i]
        c1 += value * q[f, m1, i]
        c2 += value * q[f, m2, i]
        c3 += value * q[f, m3, i]
    c2, c3 = c2 if m2 > m1 else 0.0, c3 if m3 > m2 else 0.0
    for i in range(n):
        value = x[b, j, i] - (c0 * q[f, m, i] + c1 * q[f, m1, i] + c2 * q[f, m2, i] + c3 * q[f, m3, i])
        x[b, j, i] = value
        left += value * value
    overlaps[j, m] += c0
    overlaps[j, m1] += c1
    overlaps[j, m2] += c2
    overlaps[j, m3] += c3
    return left


@kernel
def remove_four_from_four(x: Floats, m: int, j: int, overlaps: Floats) -> None:
    """The same for columns m to m + 3 and columns j to j + 3 of one sample."""
    n = x.shape[1]
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
    for i in range(n):
        p, q, r, s = x[m, i], x[m + 1, i], x[m + 2, i], x[m + 3, i]
        a, b, c, d = x[j, i], x[j + 1, i], x[j + 2, i], x[j + 3, i]
        a0, a1, a2, a3 = a0 + a * p, a1 + a * q, a2 + a * r, a3 + a * s
        b0, b1, b2, b3 = b0 + b * p, b1 + b * q, b2 + b * r, b3 + b * s
        c0, c1, c2, c3 = c0 + c * p, c1 + c * q, c2 + c * r, c3 + c * s
        d0, d1, d2, d3 = d0 + d * p, d1 + d * q, d2 + d * r, d3 + d * s
    for i in range(n):
        p, q, r, s = x[m, i], x[m + 1, i], x[m + 2, i], x[m + 3, i]
        x[j, i] -= a0 * p + a1 * q + a2 * r + a3 * s
        x[j + 1, i] -= b0 * p + b1 * q + b2 * r + b3 * s
        x[j + 2, i] -= c0 * p + c1 * q + c2 * r + c3 * s
        x[j + 3, i] -= d0 * p + d1 * q + d2 * r + d3 * s
    for at, found in enumerate((a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)):
        overlaps[j + at // 4, m + at % 4] = found


@inlined
def squared_length(x: Floats, b: int, j: int) -> float:
    squares = 0.0
    for i in range(x.shape[2]):
        squares += x[b, j, i] * x[b, j, i]
    return squares


@kernel
def orthogonalise(
    x: Floats,
    targets: Floats,
    triangle: Floats,
    directions: Floats,
    unit_variance: Floats,
    norm_ratio: Floats,
    rank: Ints,
) -> None:
    batch, k, n = x.shape
    # Row j of `upper` holds column j of R, and column j of `inverse` that of its inverse. For a collinear
    # column, the inverse holds the linear dependence that it is part of.
    upper, inverse, lengths = np.empty((k, k)), np.zeros((k, k)), np.empty(k)
    starts, columns = nonzero_by_row(targets)
    flat = upper.reshape(-1)
    for b in range(batch):
        rank[b], overflow = 0, False
        for at in range(k * k):
            flat[at] = 0.0
        for j in range(k):
            panel = j - j % 4
            done = panel if panel + 4 <= k else 0
            for m in range(0, done if j == panel else 0, 4):
                remove_four_from_four(x[b], m, j, upper)
            left = squared_length(x, b, j) if j == done else 0.0
            for again in range(2):
                for m in range(0 if again else done, j, 4):
                    left = remove_four(x, b, m, j, x, b, j, upper)
                whole = left
                for m in range(j):
                    whole += upper[j, m] * upper[j, m]
                if not left < REPEAT**2 * whole:
                    break
            overflow |= whole == np.inf
            independent = left > COLLINEAR**2 * whole
            scale = 1 / np.sqrt(left) if independent else 0.0
            for i in range(n):
                x[b, j, i] *= scale
            lengths[j] = np.sqrt(whole)
            norm_ratio[b, j] = lengths[j] * scale
            rank[b] += independent
            for m in range(triangle.shape[2]):
                triangle[b, j, m] = left * scale if m == j else upper[j, m]
            inverse[j, j] = scale if independent else 1.0
            for m in range(j if len(targets) else 0):
                entry = 0.0
                for c in range(np.uint64(m), np.uint64(j)):
                    entry -= inverse[m, c] * upper[j, c]
                involved = independent or abs(entry) * lengths[m] > UNINVOLVED * lengths[j]
                inverse[m, j] = entry * inverse[j, j] if involved else 0.0
        for t in range(len(targets)):
            for at in range(starts[t], starts[t + 1]):
                m = columns[at]
                for j in range(k):
                    directions[b, t, j] += targets[t, m] * inverse[m, j]
            variance = 0.0
            for j in range(k if rank[b] < k else 0):
                if norm_ratio[b, j] == 0:
                    size = 0.0
                    for m in range(j + 1):
                        size += abs(targets[t, m] * inverse[m, j])
                    variance += np.nan if abs(directions[b, t, j]) > UNINVOLVED * size else 0.0
                    directions[b, t, j] = 0.0
            for j in range(k):
                variance += directions[b, t, j] * directions[b, t, j]
            unit_variance[b, t] = np.nan if overflow else variance


@inlined
def nonzero_by_row(matrix: Floats) -> tuple[Ints, Ints]:
    """Row t's entries are in columns[starts[t] : starts[t + 1]]."""
    starts, columns = np.zeros(len(matrix) + 1, np.int64), np.empty(matrix.size + 1, np.int64)
    for t in range(len(matrix)):
        starts[t + 1] = starts[t]
        for m in range(matrix.shape[1]):
            columns[starts[t + 1]] = m
            starts[t + 1] += matrix[t, m] != 0
    return starts, columns


@kernel
def project(
    q: Floats,
    norm_ratio: Floats,
    y: Floats,
    coordinates: Floats,
    residual: Floats,
    rss: Floats,
    rounding: Floats,
) -> None:
    """`residual` is (1, B, n). Several replications take each step in turn, while a shared q is in cache."""
    batch, k, n = len(rss), q.shape[1], q.shape[2]
    turns = TURNS if len(q) == 1 else 1
    for first in range(0, batch, turns):
        last = min(first + turns, batch)
        for b in range(first, last):
            o = shared(len(y), b)
            for i in range(n):
                residual[0, b, i] = y[o, i]
        for m in range(0, k, 4):
            for b in range(first, last):
                # Its sum is not used: between two arrays, the sum's order could depend on their addresses.
                remove_four(q, shared(len(q), b), m, k, residual, 0, b, coordinates)
        for b in range(first, last):
            f, size = shared(len(q), b), 0.0
            whole = rss[b] = squared_length(residual, 0, b)
            for j in range(k):
                whole += coordinates[b, j] * coordinates[b, j]
                size += abs(coordinates[b, j]) * norm_ratio[f, j]
            if rss[b] < REPEAT**2 * whole:
                for m in range(0, k, 4):
                    remove_four(q, f, m, k, residual, 0, b, coordinates)
                rss[b] = squared_length(residual, 0, b)
            rounding[b] = ROUNDING * (size + np.sqrt(rss[b]))


@kernel
def spread(out: Floats, directions: Floats, q: Floats) -> None:
    """directions @ q. Without AVX-512, BLAS takes up to three times as long for a few columns."""
    k, n = q.shape[1], q.shape[2]
    for b in range(len(out)):
        for start in range(0, n, ROWS_IN_CACHE):
            # Unsigned indices need no check for wrapping around, which would stop vectorisation.
            first, stop = np.uint64(start), np.uint64(min(start + ROWS_IN_CACHE, n))
            for t in range(out.shape[1]):
                last = directions[b, t, k - 1]
                for i in range(first, stop):
                    out[b, t, i] = last * q[b, k - 1, i]
                for j in range(k - 2, -1, -2):  # two columns a pass, of which the second may not exist
                    m = max(j - 1, 0)
                    one, other = directions[b, t, j], directions[b, t, m] if j else 0.0
                    for i in range(first, stop if one or other else first):
                        out[b, t, i] += one * q[b, j, i] + other * q[b, m, i]


@kernel
def row_squares(out: Floats, full: Flags, q: Floats) -> None:
    k, n = q.shape[1], q.shape[2]
    for b in range(len(out)):
        for i in range(n):
            out[b, i] = q[b, 0, i] * q[b, 0, i] if k % 2 else 0.0
        for j in range(k % 2, k, 2):
            for i in range(n):
                out[b, i] += q[b, j, i] * q[b, j, i] + q[b, j + 1, i] * q[b, j + 1, i]
        reached = 0
        for i in range(n):
            reached += out[b, i] > FULL_LEVERAGE
        full[b] = reached > 0
