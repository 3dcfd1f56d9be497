"""Loops that the Huber, MM, quantile and minimax kernels share.

They work on one replication: `q` is (k, rows), and only its first n columns are data.
"""

import math

import numpy as np

from olssim.core.kernels import Floats, inlined, kernel

# A residual below this share of `magnitude` cannot be told from zero.
ROUNDING = 2.0**-46
LARGEST_BITS = 2**63 - 1


@kernel
def basis_rank(q: Floats, n: int) -> int:
    """The number of rows of q that are not all zero."""
    rank = 0
    for j in range(q.shape[0]):
        for i in range(n):
            if q[j, i] != 0.0:
                rank += 1
                break
    return rank


@kernel
def project(q: Floats, values: Floats, n: int, out: Floats) -> None:
    """out = q values."""
    k = q.shape[0]
    for j in range(0, k - 3, 4):  # four columns a pass save loads
        first = second = third = fourth = 0.0
        for i in range(n):
            first += q[j, i] * values[i]
            second += q[j + 1, i] * values[i]
            third += q[j + 2, i] * values[i]
            fourth += q[j + 3, i] * values[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = first, second, third, fourth
    for j in range(k - k % 4, k):
        total = 0.0
        for i in range(n):
            total += q[j, i] * values[i]
        out[j] = total


@kernel
def combine(q: Floats, coordinates: Floats, n: int, out: Floats) -> None:
    """out = q' coordinates."""
    k = q.shape[0]
    for i in range(n):
        out[i] = 0.0
    for j in range(k - 1, k - 1 - k % 4, -1):
        coordinate = coordinates[j]
        for i in range(n):
            out[i] += q[j, i] * coordinate
    # Backwards, since the last columns that `project` read are the likeliest to be in the cache.
    for j in range(k - k % 4 - 4, -1, -4):
        a, b, c, d = coordinates[j], coordinates[j + 1], coordinates[j + 2], coordinates[j + 3]
        for i in range(n):
            out[i] += a * q[j, i] + b * q[j + 1, i] + c * q[j + 2, i] + d * q[j + 3, i]


@kernel
def subtract_fit(q: Floats, y: Floats, coordinates: Floats, n: int, out: Floats) -> None:
    """out = y - q' coordinates."""
    combine(q, coordinates, n, out)
    for i in range(n):
        out[i] = y[i] - out[i]


@kernel
def magnitude(coordinates: Floats, y: Floats, n: int) -> float:
    """The size of the numbers that a residual is the difference of, and so of its rounding error.

    That is the size of the fitted values, so that one wild outcome does not blur the other rows. Where the
    fit tends to zero, the smallest non-zero outcome stands in.
    """
    size = 0.0
    for j in range(len(coordinates)):
        size += abs(coordinates[j])
    size /= math.sqrt(n)
    smallest = math.inf
    for i in range(n):
        if 0.0 < abs(y[i]) <= size:
            return size
        if 0.0 < abs(y[i]) < smallest:
            smallest = abs(y[i])
    return smallest if smallest < math.inf else size


@kernel
def weighted_select(values: Floats, weights: Floats, n: int, target: float) -> float:
    """The smallest value v such that the values up to v weigh `target` or more. Overwrites both arrays.

    Quickselect, with no branch in its inner loops because none could be predicted.
    """
    pivot = math.nan
    while n > 0:
        pivot = values[n // 2]
        below = 0.0
        through = 0.0
        for i in range(n):
            weight = weights[i]
            below += weight if values[i] < pivot else 0.0
            through += weight if values[i] <= pivot else 0.0
        if below >= target:
            side = -1.0
        elif through < target:
            side = 1.0
            target -= through
        else:
            break
        kept = 0
        for i in range(n):
            value = values[i]
            values[kept] = value
            weights[kept] = weights[i]
            kept += side * value > side * pivot
        n = kept
    return pivot


@inlined
def bits_of(value: float) -> int:
    """Of the absolute value."""
    return int(np.float64(value).view(np.int64)) & LARGEST_BITS


@kernel
def ranked_sizes(values: Floats, n: int, rank: int) -> tuple[float, float]:
    """The absolute value of this rank, from 1, and the next one.

    Counts the values up to a trial size, which vectorises where moving them would not, and interpolates the
    next trial. Sizes are compared by their bits, which have the same order.
    """
    trial = 0.0
    for i in range(n):
        trial += abs(values[i])
    trial *= 1.7 * rank / (n * n)  # right for the median of a normal
    low, high, under, through = 0, LARGEST_BITS, 0, n
    for step in range(200):
        pivot = min(max(bits_of(trial), low), high - 1)
        if step > 6 and step % 2:  # halving bounds the search where sizes are far from even
            pivot = low + (high - low) // 2
        count, below, above = 0, 0, LARGEST_BITS
        for i in range(n):
            bits = bits_of(values[i])
            count += bits <= pivot
            below = max(below, bits if bits <= pivot else 0)
            above = min(above, bits if bits > pivot else LARGEST_BITS)
        if count == rank:
            low, high = below, above
            break
        if count > rank:
            high, through = below, count
        else:
            low, under = above, count
        if low == high:
            break
        start, stop = np.int64(low).view(np.float64), np.int64(high).view(np.float64)
        if high == LARGEST_BITS:
            trial = start * (rank + 1) / (under + 1)
        else:
            trial = start + (stop - start) * (rank - under - 0.5) / (through - under - 1)
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)
