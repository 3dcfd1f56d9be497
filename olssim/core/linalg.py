"""Linear algebra on many small matrices, for which a LAPACK call would cost more than its work."""

import math

import numpy as np

from olssim.core.kernels import Floats, inlined, kernel

SMALLEST_PIVOT = 1e-12
EPSILON = 2.0**-53
JACOBI_SWEEPS = 40
# Beside a largest entry of 1, this is zero: its square is close to underflow.
NEGLIGIBLE = 1e-100
# The rows of `work`: the entries beside the diagonal, and a reflection's normal times the matrix.
BESIDE, IMAGE = 0, 1

Four = tuple[int, int, int, int]


@inlined
def squared_length(x: Floats, b: int, j: int) -> float:
    squares = 0.0
    for i in range(x.shape[2]):
        squares += x[b, j, i] * x[b, j, i]
    return squares


@inlined
def four_by_four(x: Floats, i: Four, y: Floats, j: Four, weights: Floats | None, n: int) -> tuple[float, ...]:
    """x[i] diag(weights) y[j]' for four rows of each, over their first n entries: sixteen sums in one pass,
    since reading a row costs more than its arithmetic."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = 0.0
    for e in range(n):
        p, q, r, s = y[j[0], e], y[j[1], e], y[j[2], e], y[j[3], e]
        a, b, c, d = x[i[0], e], x[i[1], e], x[i[2], e], x[i[3], e]
        if weights is not None:  # decided when it is compiled
            a, b, c, d = weights[e] * a, weights[e] * b, weights[e] * c, weights[e] * d
        a0, a1, a2, a3 = a0 + a * p, a1 + a * q, a2 + a * r, a3 + a * s
        b0, b1, b2, b3 = b0 + b * p, b1 + b * q, b2 + b * r, b3 + b * s
        c0, c1, c2, c3 = c0 + c * p, c1 + c * q, c2 + c * r, c3 + c * s
        d0, d1, d2, d3 = d0 + d * p, d1 + d * q, d2 + d * r, d3 + d * s
    return a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3


@kernel
def multiply_rows(
    out: Floats, left: Floats, right: Floats, rows: int, columns: int, n: int, symmetric: np.bool_
) -> None:
    """left right', of the leading blocks, four rows against four. A `symmetric` one is half the work.
    That flag is NumPy's because numba would compile a copy for a literal True, and another for False."""
    for i in range(0, rows, 4):
        i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        for j in range(0, i + 1 if symmetric else columns, 4):
            j1, j2, j3 = min(j + 1, columns - 1), min(j + 2, columns - 1), min(j + 3, columns - 1)
            if rows - i <= 2 and columns - j <= 2:
                a0 = a1 = b0 = b1 = 0.0
                for e in range(n):
                    p, q, a, b = right[j, e], right[j1, e], left[i, e], left[i1, e]
                    a0, a1, b0, b1 = a0 + a * p, a1 + a * q, b0 + b * p, b1 + b * q
                out[i1, j1], out[i1, j], out[i, j1], out[i, j] = b1, b0, a1, a0
                continue
            sums = four_by_four(left, (i, i1, i2, i3), right, (j, j1, j2, j3), None, n)
            a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3 = sums
            out[i3, j3], out[i3, j2], out[i3, j1], out[i3, j] = d3, d2, d1, d0
            out[i2, j3], out[i2, j2], out[i2, j1], out[i2, j] = c3, c2, c1, c0
            out[i1, j3], out[i1, j2], out[i1, j1], out[i1, j] = b3, b2, b1, b0
            out[i, j3], out[i, j2], out[i, j1], out[i, j] = a3, a2, a1, a0
    if symmetric:
        for i in range(rows):
            for j in range(i):
                out[j, i] = out[i, j]


@kernel
def weighted_gram(q: Floats, weights: Floats, n: int, gram: Floats) -> float:
    """The Gram matrix q diag(weights) q', over the first n entries. Returns its largest diagonal entry."""
    k, largest = q.shape[0], 0.0
    if k >= 4:
        for row in range(0, k, 4):
            for column in range(0, row + 1, 4):
                j, m = min(row, k - 4), min(column, k - 4)  # the last blocks overlap those before them
                j1, j2, j3, m1, m2, m3 = j + 1, j + 2, j + 3, m + 1, m + 2, m + 3
                sums = four_by_four(q, (j, j1, j2, j3), q, (m, m1, m2, m3), weights, n)
                gram[j, m], gram[j, m1], gram[j, m2], gram[j, m3] = sums[:4]
                gram[j1, m], gram[j1, m1], gram[j1, m2], gram[j1, m3] = sums[4:8]
                gram[j2, m], gram[j2, m1], gram[j2, m2], gram[j2, m3] = sums[8:12]
                gram[j3, m], gram[j3, m1], gram[j3, m2], gram[j3, m3] = sums[12:]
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
def cholesky(lower: Floats, largest: float) -> int:
    """The Cholesky decomposition A = LL'. Replaces A's lower triangle by L, with the diagonal held as
    reciprocals, and returns the rank. `largest` is A's largest diagonal entry."""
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
def gram_cholesky(q: Floats, weights: Floats, n: int, lower: Floats) -> int:
    """`lower` gets the Cholesky factor of q diag(weights) q'. Returns the rank."""
    return cholesky(lower, weighted_gram(q, weights, n, lower))


@kernel
def cholesky_solve(lower: Floats, values: Floats) -> None:
    """Replace `values` by the x of LL'x = values. A coordinate that depends on earlier ones gets zero."""
    for j in range(len(values)):
        value = values[j]
        for m in range(j):
            value -= lower[j, m] * values[m]
        values[j] = value * lower[j, j]
    for j in range(len(values) - 1, -1, -1):
        value = values[j] = values[j] * lower[j, j]
        for m in range(j):
            values[m] -= lower[j, m] * value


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


@inlined
def tridiagonalise(a: Floats, axes: Floats, k: int, work: Floats) -> None:
    """Householder's reduction: axes a axes' has the diagonal that is left in `a`, and work[BESIDE, m] between
    places m - 1 and m."""
    for m in range(k - 1, 0, -1):
        squares, last = 0.0, a[m, m - 1]
        for i in range(m - 1):
            squares += a[m, i] * a[m, i]
        if squares < NEGLIGIBLE**2:
            work[BESIDE, m], a[m, m - 1] = last, 0.0
            continue
        length = np.sqrt(squares + last * last)
        work[BESIDE, m] = -length if last > 0 else length
        a[m, m - 1] -= work[BESIDE, m]
        scale, along = 1 / np.sqrt(length * (length + abs(last))), 0.0
        for i in range(m):
            a[m, i] *= scale  # row m is now v, and the reflection is I - v v'
        for j in range(m):
            total = 0.0
            for i in range(m):
                total += a[j, i] * a[m, i]
            work[IMAGE, j] = total
            along += 0.5 * total * a[m, j]
        for i in range(m):
            work[IMAGE, i] -= along * a[m, i]
        for j in range(m):
            one, other = a[m, j], work[IMAGE, j]
            for i in range(m):
                a[j, i] -= one * work[IMAGE, i] + other * a[m, i]
    for m in range(k):
        for i in range(k):
            axes[m, i] = 1.0 if i == m else 0.0
        if m == 0 or a[m, m - 1] == 0:  # no reflection
            continue
        for j in range(m):
            total = 0.0
            for i in range(m):
                total += axes[j, i] * a[m, i]
            for i in range(m):
                axes[j, i] -= total * a[m, i]


@kernel
def diagonalise(a: Floats, axes: Floats, k: int, work: Floats) -> None:
    """The symmetric QR algorithm with Wilkinson's shift, for the leading k by k block, whose entries are of
    order 1 at most. Leaves the eigenvalues on its diagonal, and the eigenvectors in the rows of `axes`.
    `work` has two rows."""
    tridiagonalise(a, axes, k, work)
    stop = k - 1
    for _ in range(60 * k):
        start = stop
        while start and abs(work[BESIDE, start]) > NEGLIGIBLE + EPSILON * abs(a[start, start]):
            start -= 1
        if start == stop:
            if stop == 0:
                break
            stop -= 1
            continue
        half, corner = 0.5 * (a[stop - 1, stop - 1] - a[stop, stop]), work[BESIDE, stop] ** 2
        root = np.sqrt(half * half + corner)
        x = a[start, start] - a[stop, stop] + corner / (half + root if half > 0 else half - root)
        bulge = work[BESIDE, start + 1]
        for step in range(start, stop):
            p, q = np.uint64(step), np.uint64(step + 1)
            length = np.sqrt(x * x + bulge * bulge)
            cosine, sine = (x / length, bulge / length) if length else (1.0, 0.0)
            work[BESIDE, p] = length if step > start else 0.0
            mixed = sine * (a[q, q] - a[p, p]) + 2 * cosine * work[BESIDE, q]
            a[p, p] += sine * mixed
            a[q, q] -= sine * mixed
            x = work[BESIDE, q] = cosine * mixed - work[BESIDE, q]
            if step + 1 < stop:
                following = work[BESIDE, step + 2]
                bulge, work[BESIDE, step + 2] = sine * following, cosine * following
            for i in range(k):
                one, other = axes[p, i], axes[q, i]
                axes[p, i], axes[q, i] = cosine * one + sine * other, cosine * other - sine * one


@kernel
def _eigen_loop(matrices: Floats, values: Floats, axes: Floats) -> None:
    batch, k, _ = matrices.shape
    a, work = np.empty((k, k)), np.empty((2, k))
    for b in range(batch):
        largest = total = 0.0
        for j in range(k):
            largest = max(largest, abs(matrices[b, j, j]))
            for i in range(k):
                total += abs(matrices[b, j, i])
        unit = max(largest, total / (k * k), 1e-300)
        scale = 1 / unit
        for j in range(k):
            for i in range(k):
                a[j, i] = matrices[b, j, i] * scale
        diagonalise(a, axes[b], k, work)
        for j in range(k):  # a selection sort
            top = j
            for m in range(j + 1, k):
                top = m if a[m, m] > a[top, top] else top
            values[b, j] = a[top, top] * unit if total < np.inf else np.nan
            a[top, top] = a[j, j]
            if top > j:
                for i in range(k):
                    axes[b, j, i], axes[b, top, i] = axes[b, top, i], axes[b, j, i]


def eigen(matrices: Floats) -> tuple[Floats, Floats]:
    """For (B, k, k): the eigenvalues (B, k), largest first, and a row of (B, k, k) for each one's vector.
    A matrix that is not finite has NaN for its values."""
    values, axes = np.empty(matrices.shape[:2]), np.empty(matrices.shape)
    if values.size:
        _eigen_loop(np.ascontiguousarray(matrices), values, axes)
    return values, axes


@kernel
def diagonalise_by_jacobi(matrix: Floats, vectors: Floats, size: int) -> None:
    """Jacobi's method, with results as in `diagonalise`. It is slower, but keeps small eigenvalues accurate
    where the rows have very different units, which the QR algorithm does not."""
    for i in range(size):
        for j in range(size):
            vectors[i, j] = 1.0 if i == j else 0.0
    for _ in range(JACOBI_SWEEPS):
        settled = True
        for p in range(size):
            for q in range(p + 1, size):
                first, second, cross = matrix[p, p], matrix[q, q], matrix[p, q]
                if abs(cross) <= 2 * EPSILON * np.sqrt(abs(first)) * np.sqrt(abs(second)):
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
