"""Functions of small symmetric matrices: eigenvectors, inverse roots, and clipping."""

import numpy as np

from olssim.core.kernels import Flags, Floats, kernel, shared

EPSILON = 2.0**-52
SWEEPS = 40
# A correlation matrix with an eigenvalue this small is singular but for rounding.
SINGULAR = 1e-12


@kernel
def diagonalise_by_jacobi(matrix: Floats, vectors: Floats, size: int) -> None:
    """Jacobi's method on the leading block. Leaves the eigenvalues on the diagonal and the eigenvectors in
    the rows of `vectors`. Unlike LAPACK's, it stays accurate when the rows have very different units."""
    for i in range(size):
        for j in range(size):
            vectors[i, j] = 1.0 if i == j else 0.0
    for _ in range(SWEEPS):
        settled = True
        for p in range(size):
            for q in range(p + 1, size):
                first, second, cross = matrix[p, p], matrix[q, q], matrix[p, q]
                if abs(cross) <= EPSILON * np.sqrt(abs(first)) * np.sqrt(abs(second)):
                    continue
                settled = False
                ratio = (second - first) / (2 * cross)
                tangent = 1 / (ratio + np.copysign(np.sqrt(1 + ratio * ratio), ratio))
                cosine = 1 / np.sqrt(1 + tangent * tangent)
                sine = tangent * cosine
                for j in range(size):
                    one, other = matrix[p, j], matrix[q, j]
                    matrix[p, j], matrix[q, j] = cosine * one - sine * other, sine * one + cosine * other
                    one, other = vectors[p, j], vectors[q, j]
                    vectors[p, j] = cosine * one - sine * other
                    vectors[q, j] = sine * one + cosine * other
                for j in range(size):
                    matrix[j, p], matrix[j, q] = matrix[p, j], matrix[q, j]
                matrix[p, p], matrix[q, q] = first - tangent * cross, second + tangent * cross
                matrix[p, q] = matrix[q, p] = 0.0
        if settled:
            break


@kernel
def invert_cholesky(matrix: Floats, root: Floats, size: int) -> float:
    """`root` gets the inverse W of the leading block's Cholesky factor, so that W'W is the block's inverse.
    Returns that inverse's trace, which is not finite unless the block is positive definite."""
    trace = 0.0
    for i in range(size):
        for j in range(size):
            root[i, j] = 1.0 if i == j else 0.0
        left = matrix[i, i]
        for j in range(i):
            entry = 0.0
            for m in range(j + 1):
                entry += root[j, m] * matrix[i, m]
            left -= entry * entry
            for m in range(j + 1):
                root[i, m] -= entry * root[j, m]
        scale = 1 / np.sqrt(left)
        for j in range(i + 1):
            root[i, j] *= scale
            trace += root[i, j] * root[i, j]
    return trace


@kernel
def inverse_root(covariance: Floats, tested: Flags) -> tuple[Floats, Flags]:
    """W (B, t, t) with W'W the inverse of the covariance of the tested terms, and whether that is singular.
    Works on correlations, so units do not matter. The other terms count as independent, with variance 1."""
    batch, t = max(len(covariance), len(tested)), covariance.shape[1]
    root, singular = np.empty((batch, t, t)), np.empty(batch, np.bool_)
    correlation, unit = np.empty((t, t)), np.empty(t)
    for b in range(batch):
        c, f = shared(len(covariance), b), shared(len(tested), b)
        for i in range(t):
            unit[i] = 1 / np.sqrt(covariance[c, i, i]) if tested[f, i] else 1.0
            for j in range(i + 1):
                if tested[f, i] and tested[f, j]:
                    correlation[i, j] = covariance[c, i, j] * unit[i] * unit[j]
                else:
                    correlation[i, j] = 1.0 if i == j else 0.0
        singular[b] = not invert_cholesky(correlation, root[b], t) < 1 / SINGULAR
        for i in range(t):
            for j in range(i + 1):
                root[b, i, j] *= unit[j]
    return root, singular


def positive_part(matrices: Floats) -> Floats:
    """(B, k, k) with their negative eigenvalues set to zero, in place."""
    doubtful = inverse_root(matrices, np.ones((1, matrices.shape[1]), bool))[1]
    matrices[doubtful] = clip_eigenvalues(matrices[doubtful])
    return matrices


@kernel
def clip_eigenvalues(matrices: Floats) -> Floats:
    k = matrices.shape[1]
    out, vectors = np.zeros(matrices.shape), np.empty((k, k))
    for b in range(len(matrices)):
        matrix = matrices[b]
        diagonalise_by_jacobi(matrix, vectors, k)
        for e in range(k):
            value = 0.0 if matrix[e, e] < 0 else matrix[e, e]
            for i in range(k):
                for j in range(k):
                    out[b, i, j] += value * vectors[e, i] * vectors[e, j]
    return out
