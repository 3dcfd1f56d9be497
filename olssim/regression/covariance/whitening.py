"""Three ways to multiply by the inverse Cholesky factor of a covariance W, by what structure it has.

Each has `variances`, the diagonal of W, and `singular`, and is called on columns (B or 1, k, n) that are
in the design's row order. Where W is singular, a row that earlier rows determine gets a tiny variance,
which gives the limit of the generalised least-squares fit.
"""

from typing import NamedTuple

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, aligned, kernel, shared
from olssim.regression.design.rows import KeptRows, Weighting

TINY = 1e-12
# Each step of a filter waits for the last, so this many series go through it side by side.
LANES = 16


def _variance_floors(variances: Floats) -> Floats:
    """The least variance that each row is allowed. With no variance anywhere, all rows count alike."""
    smallest = np.where(variances > 0, variances, np.inf).min(axis=1, keepdims=True)
    return np.where(np.isfinite(smallest), TINY * np.maximum(variances, smallest), 1.0)


class DiagonalWhitener(Weighting):
    def __init__(self, variances: Floats, rows: KeptRows) -> None:
        self.variances = floored = rows.compact(variances)
        self.singular: Flags = np.zeros(len(floored), bool)
        if not floored.min() > 0:
            self.singular = np.asarray((rows.present & ~(floored > 0)).any(axis=1))
            floored = np.maximum(floored, _variance_floors(floored))
        roots = np.sqrt(floored)
        super().__init__(np.reciprocal(roots, out=roots))


class Process(NamedTuple):
    """output * (a filter of unit white noise). `shocks` is (B or 1, n, r); the others are (B or 1, n).
    The state starts again wherever `position` is 0."""

    ar: Floats
    shocks: Floats
    output: Floats
    position: Ints


class KalmanWhitener:
    """White noise plus any processes whose groups are consecutive in one `order` of the rows, by the Kalman
    filter. Its standardised prediction errors are the whitened values, in time linear in n."""

    def __init__(self, white: Floats, processes: list[Process], order: Ints, rows: KeptRows) -> None:
        sizes = [len(process.ar) for process in processes]
        batch = max(len(array) for array in (white, order, rows.kept, *(a for p in processes for a in p[1:])))
        shocks, self.output, self.carry = (np.zeros((batch, white.shape[1], sum(sizes))) for _ in range(3))
        starts = np.cumsum([0, *sizes[:-1]])
        for start, size, process in zip(starts, sizes, processes, strict=True):
            shocks[:, :, start : start + size] = process.shocks
            self.output[:, :, start] = process.output
            self.carry[:, :, start : start + size] = process.position[:, :, None] > 0
        self.ar = np.concatenate([process.ar for process in processes])
        self.head = np.repeat(starts, sizes)
        self.order, self.rows = order, rows
        self.gains = np.empty_like(shocks)

        def predict(seen: Flags, least: Floats) -> Floats:
            spread = np.empty(shocks.shape[:2])
            arrays = shocks, self.output, self.carry, self.ar, self.head
            _kalman_gains(self.gains, spread, white, least, seen, order, *arrays)
            return spread

        prior = predict(np.zeros_like(rows.kept), np.zeros_like(white)) * rows.kept
        least = _variance_floors(prior)
        remaining = predict(rows.kept, least)
        self.variances = rows.compact(prior)
        self.singular = ((remaining <= least) & rows.kept).any(axis=1)
        self.weights = rows.kept / np.sqrt(remaining)

    def __call__(self, columns: Floats) -> Floats:
        values = np.ascontiguousarray(self.rows.restore(columns))
        out = aligned(max(len(values), len(self.gains)), *values.shape[1:])
        # Replications that share their gains are, to the filter, more columns of one.
        shape = -1, out[..., 0].size // len(self.gains), out.shape[2]
        arrays = self.gains, self.output, self.carry, self.ar, self.head
        _prediction_errors(out.reshape(shape), values.reshape(shape), self.weights, self.order, *arrays)
        return self.rows.compact(out)


class CholeskyWhitener:
    def __init__(self, matrix: Floats, rows: KeptRows) -> None:
        index = np.arange(matrix.shape[1])
        self.variances = matrix[:, index, index].copy()
        least = _variance_floors(self.variances)
        matrix[:, index, index] += least
        self.lower = np.ascontiguousarray(np.linalg.cholesky(matrix))
        self.singular = ((self.lower[:, index, index] ** 2 <= 1e4 * least) & rows.present).any(axis=1)

    def __call__(self, columns: Floats) -> Floats:
        out = np.array(
            np.broadcast_to(columns, (max(len(columns), len(self.lower)), *columns.shape[1:])), order="C"
        )
        _substitute_forward(out, self.lower)
        return out


Whitener = DiagonalWhitener | KalmanWhitener | CholeskyWhitener


@kernel
def _kalman_gains(
    gains: Floats,
    spread: Floats,
    white: Floats,
    least: Floats,
    seen: Flags,
    order: Ints,
    shocks: Floats,
    output: Floats,
    carry: Floats,
    ar: Floats,
    head: Ints,
) -> None:
    """The Kalman filter's covariance recursion: P <- TPT' + RR', F = z'Pz + white, K = Pz / F, P <- P - KK'F.
    Fills `gains` with K, and `spread` with the prediction variance F."""
    batch, n, s = gains.shape
    state, half, link = np.zeros((s, s)), np.zeros((s, s)), np.zeros(s)
    for b in range(batch):
        for at in range(n):
            i = order[shared(len(order), b), at]
            for j in range(s):
                follows = j + 1 < s and head[j + 1] == head[j]
                for m in range(s):
                    moved = ar[j] * state[head[j], m] + (state[j + 1, m] if follows else 0.0)
                    half[m, j] = moved if carry[b, i, j] else 0.0
            variance = white[shared(len(white), b), i]
            for j in range(s):
                follows = j + 1 < s and head[j + 1] == head[j]
                link[j] = 0.0
                for m in range(s):
                    moved = ar[j] * half[head[j], m] + (half[j + 1, m] if follows else 0.0)
                    fresh = shocks[b, i, j] * shocks[b, i, m] if head[j] == head[m] else 0.0
                    state[j, m] = (moved if carry[b, i, j] else 0.0) + fresh
                    link[j] += state[j, m] * output[b, i, m]
                variance += output[b, i, j] * link[j]
            spread[b, i] = max(variance, least[shared(len(least), b), i])
            # A row that earlier rows determine says nothing new, and its link is only rounding.
            informs = seen[shared(len(seen), b), i] and variance > least[shared(len(least), b), i]
            for j in range(s):
                gains[b, i, j] = link[j] / variance if informs else 0.0
                for m in range(s):
                    state[j, m] -= gains[b, i, j] * link[m]


@kernel
def _prediction_errors(
    out: Floats,
    values: Floats,
    weights: Floats,
    order: Ints,
    gains: Floats,
    output: Floats,
    carry: Floats,
    ar: Floats,
    head: Ints,
) -> None:
    """The filter's state recursion: a <- Ta, v = value - z'a, a <- a + Kv. Fills `out` with v / sqrt(F)."""
    batch, k, n = out.shape
    s = len(ar)
    states, errors, first = np.zeros((s + 1, LANES)), np.zeros(LANES), np.zeros(LANES)
    for b in range(batch):
        v, w, o = shared(len(values), b), shared(len(weights), b), shared(len(order), b)
        for start in range(0, k, LANES):
            width, left = np.uint64(min(LANES, k - start)), np.uint64(start)
            for at in range(n):
                i = np.uint64(order[o, at])
                for c in range(width):
                    errors[c] = values[v, left + c, i]
                for j in range(s):
                    following = j + 1 if j + 1 < s and head[j + 1] == head[j] else s  # that row stays zero
                    leads, carried, slope, loading = head[j] == j, carry[b, i, j] > 0, ar[j], output[b, i, j]
                    for lane in range(LANES):
                        first[lane] = states[j, lane] if leads else first[lane]
                        moved = slope * first[lane] + states[following, lane]
                        states[j, lane] = moved if carried else 0.0
                        errors[lane] -= loading * states[j, lane]
                for j in range(s):
                    gain = gains[b, i, j]
                    for lane in range(LANES):
                        states[j, lane] += gain * errors[lane]
                weight = weights[w, i]
                for c in range(width):
                    out[b, left + c, i] = errors[c] * weight


@kernel
def _substitute_forward(values: Floats, lower: Floats) -> None:
    batch, k, n = values.shape
    for b in range(batch):
        w = shared(len(lower), b)
        for i in range(n):
            for c in range(k):
                explained = 0.0
                for j in range(i):
                    explained += lower[w, i, j] * values[b, c, j]
                values[b, c, i] = (values[b, c, i] - explained) / lower[w, i, i]
