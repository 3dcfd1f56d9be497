"""Eigenvectors of many small symmetric matrices, for which a LAPACK call costs more than its work.

Householder reflections make each matrix tridiagonal, and QR steps with Wilkinson's shift make it diagonal.
"""

import numpy as np

from olssim.core.kernels import Floats, inlined, kernel

EPSILON = 2.0**-53
# Beside a largest entry of 1, this is zero: its square is close to underflow.
NEGLIGIBLE = 1e-100
# The rows of `work`: the entries beside the diagonal, and a reflection's normal times the matrix.
BESIDE, IMAGE = 0, 1


@inlined
def tridiagonalise(a: Floats, axes: Floats, k: int, work: Floats) -> None:
    """axes a axes' gets the diagonal that is left in `a`, and work[BESIDE, m] between places m - 1 and m."""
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
        for j in range(m if m and a[m, m - 1] else 0):
            total = 0.0
            for i in range(m):
                total += axes[j, i] * a[m, i]
            for i in range(m):
                axes[j, i] -= total * a[m, i]


@kernel
def diagonalise(a: Floats, axes: Floats, k: int, work: Floats) -> None:
    """For the leading k by k block, with entries of order 1 at most. Leaves the eigenvalues on its diagonal,
    and the eigenvectors in the rows of `axes`. `work` has two rows."""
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
def decompose(matrices: Floats, values: Floats, axes: Floats) -> None:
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
            for i in range(k if top > j else 0):
                axes[b, j, i], axes[b, top, i] = axes[b, top, i], axes[b, j, i]


def eigen(matrices: Floats) -> tuple[Floats, Floats]:
    """For (B, k, k): the eigenvalues (B, k), largest first, and a row of (B, k, k) for each one's vector.
    A matrix that is not finite has NaN for its values."""
    values, axes = np.empty(matrices.shape[:2]), np.empty(matrices.shape)
    if values.size:
        decompose(np.ascontiguousarray(matrices), values, axes)
    return values, axes
