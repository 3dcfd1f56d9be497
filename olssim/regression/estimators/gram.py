"""Weighted cross-products of one replication's columns, `q` (k, rows), and their linear systems."""

import math

from olssim.core.kernels import Floats, inlined, kernel

SMALLEST_PIVOT = 1e-12


@kernel
def four_by_four(x: Floats, weights: Floats, n: int, j: int, m: int, gram: Floats) -> None:
    """Sixteen entries in one pass, since reading a column costs more than its arithmetic."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
    for i in range(n):
        w, p, q, r, s = weights[i], x[m, i], x[m + 1, i], x[m + 2, i], x[m + 3, i]
        a, b, c, d = w * x[j, i], w * x[j + 1, i], w * x[j + 2, i], w * x[j + 3, i]
        a0, a1, a2, a3 = a0 + a * p, a1 + a * q, a2 + a * r, a3 + a * s
        b0, b1, b2, b3 = b0 + b * p, b1 + b * q, b2 + b * r, b3 + b * s
        c0, c1, c2, c3 = c0 + c * p, c1 + c * q, c2 + c * r, c3 + c * s
        d0, d1, d2, d3 = d0 + d * p, d1 + d * q, d2 + d * r, d3 + d * s
    gram[j, m], gram[j, m + 1], gram[j, m + 2], gram[j, m + 3] = a0, a1, a2, a3
    gram[j + 1, m], gram[j + 1, m + 1], gram[j + 1, m + 2], gram[j + 1, m + 3] = b0, b1, b2, b3
    gram[j + 2, m], gram[j + 2, m + 1], gram[j + 2, m + 2], gram[j + 2, m + 3] = c0, c1, c2, c3
    gram[j + 3, m], gram[j + 3, m + 1], gram[j + 3, m + 2], gram[j + 3, m + 3] = d0, d1, d2, d3


@kernel
def fill_gram(q: Floats, weights: Floats, n: int, gram: Floats) -> float:
    """gram = q diag(weights) q', over the first n rows. Returns its largest diagonal entry."""
    k, largest = q.shape[0], 0.0
    if k >= 4:
        for j in range(0, k, 4):
            for m in range(0, j + 1, 4):  # the last blocks overlap those before them
                four_by_four(q, weights, n, min(j, k - 4), min(m, k - 4), gram)
    else:
        for j in range(k):
            for m in range(j + 1):
                total = 0.0
                for i in range(n):
                    total += weights[i] * q[j, i] * q[m, i]
                gram[j, m] = total
    for j in range(k):
        for m in range(j):
            gram[m, j] = gram[j, m]
        if gram[j, j] > largest:
            largest = gram[j, j]
    return largest


@kernel
def decompose(lower: Floats, largest: float) -> int:
    """Replace a lower triangle by its Cholesky factor, with the diagonal held as reciprocals, and return the
    rank. `largest` is the largest diagonal entry."""
    k, rank, least = len(lower), 0, SMALLEST_PIVOT * largest
    for m in range(k):
        pivot = lower[m, m]
        for c in range(m):
            pivot -= lower[m, c] * lower[m, c]
        rank += pivot > least
        scale = lower[m, m] = 1.0 / math.sqrt(pivot) if pivot > least else 0.0
        for j in range(m + 1, k, 2):  # two rows a pass, which may be the same one
            other = min(j + 1, k - 1)
            first, second = lower[j, m], lower[other, m]
            for c in range(m):
                first -= lower[j, c] * lower[m, c]
                second -= lower[other, c] * lower[m, c]
            lower[j, m], lower[other, m] = first * scale, second * scale
    return rank


@inlined
def factor_gram(q: Floats, weights: Floats, n: int, lower: Floats) -> int:
    """`lower` gets the factor of q diag(weights) q'. Returns the rank."""
    return decompose(lower, fill_gram(q, weights, n, lower))


@kernel
def substitute(lower: Floats, values: Floats) -> None:
    """Replace `values` by the x of lower lower' x = values. A coordinate that depends on earlier ones gets
    zero."""
    for j in range(len(values)):
        value = values[j]
        for m in range(j):
            value -= lower[j, m] * values[m]
        values[j] = value * lower[j, j]
    for j in range(len(values) - 1, -1, -1):
        value = values[j] = values[j] * lower[j, j]
        for m in range(j):
            values[m] -= lower[j, m] * value
