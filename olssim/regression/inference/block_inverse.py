"""The inverse of each cluster's residual covariance, or its square root."""

import numpy as np

from olssim.core.kernels import Floats, Ints, inlined, kernel, shared
from olssim.core.linalg import diagonalise
from olssim.regression.design.qr import FULL_LEVERAGE, REPEAT, ROUNDING
from olssim.regression.inference.products import cross
from olssim.regression.inference.spectral import invert_factor


@inlined
def used_columns(columns: Floats, first: int, size: int, used: Ints) -> int:
    """Counts and lists the columns that are not zero in these rows."""
    count = 0
    for j in range(len(columns)):
        i = 0
        while i < size and columns[j, first + i] == 0:
            i += 1
        used[count] = j
        count += i < size
    return count


@inlined
def span_of(
    columns: Floats, start: int, size: int, used: Ints, count: int, basis: Floats, loadings: Floats
) -> int:
    """An orthonormal basis for these rows of the used columns, and their coordinates. Returns the rank."""
    rank = 0
    first = np.uint64(start)  # an unsigned index needs no test for wrapping, so the loops vectorise
    for j in range(count):
        whole, column = 0.0, np.uint64(used[j])
        for i in range(size):
            basis[rank, i] = columns[column, first + np.uint64(i)]
        for i in range(size):
            whole += basis[rank, i] * basis[rank, i]
        for r in range(count):
            loadings[r, j] = 0.0
        left = whole
        for _ in range(3 if rank else 0):
            for r in range(rank):
                overlap = 0.0
                for i in range(size):
                    overlap += basis[r, i] * basis[rank, i]
                for i in range(size):
                    basis[rank, i] -= overlap * basis[r, i]
                loadings[r, j] += overlap
            before, left = left, 0.0
            for i in range(size):
                left += basis[rank, i] * basis[rank, i]
            if left > REPEAT * before or left <= ROUNDING**2 * whole:
                break
        if left > ROUNDING**2 * whole:
            loadings[rank, j] = np.sqrt(left)
            scale = 1 / np.sqrt(left)
            for i in range(size):
                basis[rank, i] *= scale
            rank += 1
    return rank


@inlined
def invert(block: Floats, rank: int, root: bool, vectors: Floats, work: Floats) -> int:
    """Replaces the leading block by its Moore-Penrose inverse, or that inverse's square root. Counts the
    directions of its null space, which become the first rows of `vectors`."""
    trace, nulls = 0.0, 0
    for r in range(rank):
        trace += block[r, r]
    least = 1 - FULL_LEVERAGE + ROUNDING * trace
    regular = not root and invert_factor(block, vectors, rank) * least < 1
    if not regular:
        diagonalise(block, vectors, rank, work)
    for e in range(rank):
        value = np.sqrt(block[e, e]) if root else block[e, e]
        gain = 1.0 if regular else 0.0 if block[e, e] <= least else 1 / np.sqrt(value)
        for r in range(rank):
            work[r, e] = gain * vectors[e, r]
        if gain == 0:
            for r in range(rank):
                vectors[nulls, r] = vectors[e, r]
            nulls += 1
    cross(block, work, work, rank, rank, rank, np.bool_(True))
    return nulls


@kernel
def apply_inverse(
    out: Floats, lost: Floats, columns: Floats, middle: Floats, starts: Ints, root: bool
) -> None:
    """Multiplies each cluster of `out` (B, t, n) by the inverse of its block of I + Z'CZ, or by the inverse's
    square root. `lost` (B, t) gains the squared length that lay in a null space, and is dropped.

    A block is the identity outside the span of Z's columns. So a cluster with more rows than those is taken
    in a basis of that span, and any other in its own rows."""
    terms, m = out.shape[1], columns.shape[1]
    largest = 1
    for s in range(len(starts)):
        for g in range(starts.shape[1] - 1):
            largest = max(largest, starts[s, g + 1] - starts[s, g])
    most = min(m, largest)
    basis, used = np.empty((most + 1, largest)), np.empty(m, np.int64)
    loadings, half = np.empty((most, m)), np.empty((most, m))
    block, vectors, work = np.empty((most, most)), np.empty((most, most)), np.empty((most + 2, most))
    part, along, after = np.empty((terms, largest)), np.empty((terms, most)), np.empty((terms, most))
    for b in range(len(out)):
        z, c, s = columns[shared(len(columns), b)], shared(len(middle), b), shared(len(starts), b)
        for g in range(starts.shape[1] - 1):
            first, size = np.uint64(starts[s, g]), starts[s, g + 1] - starts[s, g]
            count, rank = used_columns(z, starts[s, g], size, used), size
            if size > count:
                rank = span_of(z, starts[s, g], size, used, count, basis, loadings)
                for t in range(terms):
                    for i in range(size):
                        part[t, i] = out[b, t, first + np.uint64(i)]
                cross(along, part, basis, terms, rank, size, np.bool_(False))
            else:
                for i in range(size):
                    for j in range(count):
                        loadings[i, j] = z[np.uint64(used[j]), first + np.uint64(i)]
                    for t in range(terms):
                        along[t, i] = out[b, t, first + np.uint64(i)]
            for r in range(rank):
                for j in range(count):
                    half[r, j] = 0.0 if middle.size else -loadings[r, j]
                for i in range(count if middle.size else 0):
                    for j in range(count if loadings[r, i] else 0):
                        half[r, j] += loadings[r, i] * middle[c, np.uint64(used[i]), np.uint64(used[j])]
            cross(block, half, loadings, rank, rank, count, np.bool_(True))
            for r in range(rank):
                block[r, r] += 1
            for e in range(invert(block, rank, root, vectors, work)):
                for t in range(terms):
                    overlap = 0.0
                    for r in range(rank):
                        overlap += vectors[e, r] * along[t, r]
                    lost[b, t] += overlap * overlap
            cross(after, along, block, terms, rank, rank, np.bool_(False))
            for t in range(terms):
                for r in range(rank):
                    if size > count:
                        change = after[t, r] - along[t, r]
                        for i in range(size):
                            out[b, t, first + np.uint64(i)] += change * basis[r, i]
                    else:
                        out[b, t, first + np.uint64(r)] = after[t, r]
