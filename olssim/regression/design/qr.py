"""The one orthogonal factorisation behind every least-squares fit.

Modified Gram-Schmidt, applied to the outcome as to one more column, is as accurate as Householder's
method and gives Q outright, which leverages and sandwiches need.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, aligned, kernel, shared, squares
from olssim.regression.design.by_row import row_squares, spread
from olssim.regression.design.gram_schmidt import orthogonalise, project
from olssim.regression.design.tolerances import FULL_LEVERAGE, ROUNDING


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
