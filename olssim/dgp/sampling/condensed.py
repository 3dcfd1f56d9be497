"""Bootstrap samples as a few rows with the same cross-products, for methods that read nothing else."""

from collections.abc import Sequence

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, kernel
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.resample import Pool, Resample
from olssim.dgp.sampling.sample import Sample

# Stands for the kept rows, since the intercept's column is no longer all ones.
EVERY_ROW = Node("every row", ())
# Cross-products lose digits in a resample that keeps less than this share of some direction's squared length.
THIN = 1e-4


class Condensed(Sample):
    """`columns` is (m, samples, rows)."""

    def __init__(self, nodes: Sequence[Node], columns: Floats) -> None:
        super().__init__(0, columns.shape[2], 0, columns.shape[1])
        self.columns = dict(zip(nodes, columns, strict=True)) | {EVERY_ROW: np.ones((1, self.n))}

    def __getitem__(self, node: Node) -> Floats:
        return self.columns[node]


class Condenser:
    """Each cluster's cross-products of some columns. They are taken in an orthonormal basis of the whole
    pool, where a resample's are near the identity whatever the columns' units and correlations."""

    def __init__(self, pool: Pool, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        # Unlike a Factor, this keeps every direction, however little of a column lies in it.
        basis, upper = np.linalg.qr(np.array([pool.column(node) for node in nodes]).T)
        self.upper = np.ascontiguousarray(upper)
        self.products = lower_products(np.ascontiguousarray(basis.T), pool.starts, pool.sizes)

    def __call__(self, resamples: Sequence[Resample]) -> tuple[Condensed, Flags]:
        """All their samples, and which of those are too thin to be of use."""
        counts, at = np.zeros((sum(each.size for each in resamples), self.products.shape[1])), 0
        for each in resamples:
            tally(counts[at:], each.chosen)
            at += each.size
        sums = self.products @ counts.T
        thin = cholesky(sums, len(self.upper))
        return Condensed(self.nodes, triangles(sums, self.upper)), thin


@kernel
def lower_products(basis: Floats, starts: Ints, sizes: Ints) -> Floats:
    """(m (m + 1) / 2, G): each cluster's lower triangle, row after row."""
    out = np.empty((len(basis) * (len(basis) + 1) // 2, len(starts)))
    for i in range(len(basis)):
        for j in range(i + 1):
            at = i * (i + 1) // 2 + j
            for g in range(len(starts)):
                total = 0.0
                for row in range(np.uint64(starts[g]), np.uint64(starts[g] + sizes[g])):
                    total += basis[i, row] * basis[j, row]
                out[at, g] = total
    return out


@kernel
def tally(counts: Floats, chosen: Ints) -> None:
    for b in range(len(chosen)):
        for i in range(chosen.shape[1]):
            counts[b, np.uint64(chosen[b, i])] += 1


@kernel
def cholesky(sums: Floats, m: int) -> Flags:
    """Factors each column's lower triangle in place, all in step. Returns those that are thin."""
    size = sums.shape[1]
    thin, left = np.zeros(size, np.bool_), np.empty(size)
    for i in range(m):
        row = i * (i + 1) // 2
        for j in range(i + 1):
            other = j * (j + 1) // 2
            for b in range(size):
                left[b] = sums[row + j, b]
            for e in range(j):
                for b in range(size):
                    left[b] -= sums[row + e, b] * sums[other + e, b]
            if j < i:
                for b in range(size):
                    left[b] /= sums[other + j, b]
            else:
                for b in range(size):
                    thin[b] |= not left[b] > THIN
                    left[b] = np.sqrt(left[b]) if left[b] > THIN else 1.0
            for b in range(size):
                sums[row + j, b] = left[b]
    return thin


@kernel
def triangles(lower: Floats, upper: Floats) -> Floats:
    """Each L' R, as (columns, samples, rows)."""
    (m, columns), size = upper.shape, lower.shape[1]
    out, entries = np.zeros((columns, size, m)), np.empty(size)
    for j in range(columns):
        for i in range(min(j + 1, m)):
            for b in range(size):
                entries[b] = 0.0
            for e in range(i, min(j + 1, m)):
                at, weight = e * (e + 1) // 2 + i, upper[e, j]
                for b in range(size):
                    entries[b] += weight * lower[at, b]
            for b in range(size):
                out[j, b, i] = entries[b]
    return out
