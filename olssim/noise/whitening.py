"""Three ways to multiply by the inverse Cholesky factor of a covariance W, by what structure it has.

Each has `variances`, the diagonal of W, and `singular`, and is called on columns (B or 1, k, n) that are
in the design's row order. Where W is singular, a row that earlier rows determine gets a tiny variance,
which gives the limit of the generalised least-squares fit.
"""

from typing import NamedTuple

import numpy as np

from olssim.design.rows import Rows
from olssim.kernels import Flags, Floats, Ints, kernel, shared

TINY = 1e-12


def floors(variances: Floats) -> Floats:
    """The least variance that each row is allowed. With no variance anywhere, all rows count alike."""
    smallest = np.where(variances > 0, variances, np.inf).min(axis=1, keepdims=True)
    return np.where(np.isfinite(smallest), TINY * np.maximum(variances, smallest), 1.0)


class Diagonal:
    def __init__(self, variances: Floats, rows: Rows) -> None:
        self.variances = rows.compact(variances)
        positive = self.variances > 0
        self.singular = (rows.present & ~positive).any(axis=1)
        self.weights = 1 / np.sqrt(
            self.variances if positive.all() else np.maximum(self.variances, floors(self.variances))
        )

    def __call__(self, columns: Floats) -> Floats:
        return columns * self.weights[:, None]


class Process(NamedTuple):
    """output * (a filter of unit white noise). `shocks` is (B or 1, n, r); the others are (B or 1, n).
    The state starts again wherever `position` is 0."""

    ar: Floats
    shocks: Floats
    output: Floats
    position: Ints


class Recursive:
    """White noise plus any processes whose groups are consecutive in one `order` of the rows, by the Kalman
    filter. Its standardised prediction errors are the whitened values, in time linear in n."""

    def __init__(self, white: Floats, processes: list[Process], order: Ints, rows: Rows) -> None:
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
            kalman_gains(self.gains, spread, white, least, seen, order, *arrays)
            return spread

        prior = predict(np.zeros_like(rows.kept), np.zeros_like(white)) * rows.kept
        least = floors(prior)
        remaining = predict(rows.kept, least)
        self.variances = rows.compact(prior)
        self.singular = ((remaining <= least) & rows.kept).any(axis=1)
        self.weights = rows.kept / np.sqrt(remaining)

    def __call__(self, columns: Floats) -> Floats:
        values = np.ascontiguousarray(self.rows.restore(columns))
        out = np.empty((max(len(values), len(self.gains)), *values.shape[1:]))
        arrays = self.gains, self.output, self.carry, self.ar, self.head
        prediction_errors(out, values, self.weights, self.order, *arrays)
        return self.rows.compact(out)


class Dense:
    def __init__(self, matrix: Floats, rows: Rows) -> None:
        index = np.arange(matrix.shape[1])
        self.variances = matrix[:, index, index].copy()
        least = floors(self.variances)
        matrix[:, index, index] += least
        self.lower = np.ascontiguousarray(np.linalg.cholesky(matrix))
        self.singular = ((self.lower[:, index, index] ** 2 <= 1e4 * least) & rows.present).any(axis=1)

    def __call__(self, columns: Floats) -> Floats:
        out = np.array(
            np.broadcast_to(columns, (max(len(columns), len(self.lower)), *columns.shape[1:])), order="C"
        )
        substitute_forward(out, self.lower)
        return out


Whitener = Diagonal | Recursive | Dense


@kernel
def kalman_gains(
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
def prediction_errors(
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
    batch, k, n = out.shape
    s = len(ar)
    states = np.zeros((k, s))
    for b in range(batch):
        w, v = shared(len(gains), b), shared(len(values), b)
        for at in range(n):
            i = order[shared(len(order), b), at]
            for c in range(k):
                error, first = values[v, c, i], 0.0
                for j in range(s):
                    first = states[c, j] if head[j] == j else first
                    following = states[c, j + 1] if j + 1 < s and head[j + 1] == head[j] else 0.0
                    states[c, j] = ar[j] * first + following if carry[w, i, j] else 0.0
                    error -= output[w, i, j] * states[c, j]
                for j in range(s):
                    states[c, j] += gains[w, i, j] * error
                out[b, c, i] = error * weights[w, i]


@kernel
def substitute_forward(values: Floats, lower: Floats) -> None:
    batch, k, n = values.shape
    for b in range(batch):
        w = shared(len(lower), b)
        for i in range(n):
            for c in range(k):
                explained = 0.0
                for j in range(i):
                    explained += lower[w, i, j] * values[b, c, j]
                values[b, c, i] = (values[b, c, i] - explained) / lower[w, i, i]
