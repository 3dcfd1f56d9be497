"""The minimax fit in an orthonormal basis: minimise h over (b, h), with |y - q'b| <= h in every row.

The dual simplex method keeps a weighted set of rows whose residuals are h or -h. Each step brings in the row
with the largest residual, until none exceeds h. A row with a positive weight has the same residual in every
minimiser. If those rows leave part of the fit open, the largest residual among the other rows is minimised
next, and so on. The result, Rice's strict approximation, is unique.
"""

import math

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, Ints, kernel, shared
from olssim.regression.estimators.basis_loops import combine, project, subtract_fit

TOLERANCE = 1e-12  # as a share of the largest residual
SMALLEST_PIVOT = 1e-9
SMALLEST_WEIGHT = 1e-9  # the weights sum to 1
NUDGE = 1e-13  # a weight of zero is raised to about this, so that no set of rows recurs
SETTLED = 1e-16  # the squared rate at which a row can still move, where a typical row starts at 1 or more

FREE, FLOOR = -1, -2  # in place of a row's number: a coordinate that has not moved yet, and h >= 0
NO_CONVERGENCE = int(Failure.NO_CONVERGENCE)


def minimax(q: Floats, residuals: Floats, count: Ints) -> tuple[Floats, Codes]:
    """From least-squares residuals (B, n), the change in the coordinates (B, k) and a `Failure` code (B,).

    `q` is (B or 1, k, n), with rows that are orthonormal or zero; the first `count` entries are data.
    """
    change, status = np.zeros((len(residuals), q.shape[1])), np.zeros(len(residuals), np.uint8)
    _fit_batch(q, residuals, count, change, status)
    return change, status


@kernel
def _dual_simplex(
    q: Floats, y: Floats, n: int, residuals: Floats, by_column: Floats, edges: Floats, held: Ints
) -> float:
    """Return h, or NaN on failure. by_column[0] receives (b, h), and the last column of `edges` the weights
    of the `held` rows. A unit of edges[j] changes (b, h) so as to loosen the bound on row held[j] alone."""
    point, weights, bound, rates = by_column[0], by_column[1], by_column[2], by_column[3]
    k = len(q)
    for j in range(k + 1):
        for m in range(k + 1):
            edges[j, m] = 1.0 if j == m else 0.0
        point[j], weights[j], held[j] = 0.0, edges[j, k], FREE if j < k else FLOOR
    slack = 0.0
    for step in range(1000 * (k + 1)):
        subtract_fit(q, y, point, n, residuals)
        entering, largest = 0, 0.0
        for i in range(n):
            if abs(residuals[i]) > largest:
                entering, largest = i, abs(residuals[i])
        if step == 0:
            slack = TOLERANCE * largest
        if largest <= point[k] + slack:
            return float(point[k]) if point[k] > slack else 0.0

        for j in range(k):
            bound[j] = q[j, entering] if residuals[entering] > 0.0 else -q[j, entering]
        bound[k] = 1.0
        project(edges, bound, k + 1, rates)
        leaving, soonest = -1, math.inf
        for j in range(k + 1):
            if (abs(rates[j]) if held[j] == FREE else rates[j]) > SMALLEST_PIVOT:
                distance = -abs(rates[j]) if held[j] == FREE else weights[j] / rates[j]
                if distance < soonest:
                    leaving, soonest = j, distance
        if leaving < 0:
            break

        excess, distance = largest - point[k], max(soonest, 0.0)
        for m in range(k + 1):
            bound[m] = edges[leaving, m] / rates[leaving]
            point[m] += excess * bound[m]
        for j in range(k + 1):
            rate = rates[j]
            for m in range(k + 1):
                edges[j, m] = bound[m] if j == leaving else edges[j, m] - rate * bound[m]
            weights[j] = distance if j == leaving else weights[j] - distance * rate
            if weights[j] <= 0.0:
                weights[j] = NUDGE * (1.5 + 0.5 * math.sin(step * k + j))
        held[leaving] = entering
    return math.nan


@kernel
def _pin_row(q: Floats, row: int, n: int, unit: Floats, overlaps: Floats) -> None:
    """Remove from q the direction that moves this row."""
    squares = 0.0
    for j in range(len(q)):
        unit[j] = q[j, row]
    for j in range(len(q)):
        squares += unit[j] * unit[j]
    if squares > SETTLED:
        combine(q, unit, n, overlaps)
        for j in range(len(q)):
            share = unit[j] / squares
            for i in range(n):
                q[j, i] -= share * overlaps[i]


@kernel
def _fit_batch(qs: Floats, ys: Floats, counts: Ints, change: Floats, status: Codes) -> None:
    _, k, rows = qs.shape
    q, y, residuals = np.empty((k, rows)), np.empty(rows), np.empty(rows)
    by_column, edges, held = np.empty((4, k + 1)), np.empty((k + 1, k + 1)), np.empty(k + 1, np.int64)
    point, move = by_column[0], by_column[1]
    for b in range(len(change)):
        basis, n = qs[shared(len(qs), b)], counts[shared(len(counts), b)]
        root = math.sqrt(n)
        for j in range(k):
            for i in range(n):
                q[j, i] = root * basis[j, i]
        for i in range(n):
            residuals[i] = ys[b, i]

        status[b] = NO_CONVERGENCE
        for _ in range(k + 2):
            # Rows that can no longer move get a residual of zero, and so drop out.
            for i in range(n):
                y[i] = 0.0
            for j in range(k):
                for i in range(n):
                    y[i] += q[j, i] * q[j, i]
            for i in range(n):
                y[i] = residuals[i] if y[i] > SETTLED else 0.0
            largest = _dual_simplex(q, y, n, residuals, by_column, edges, held)
            if math.isnan(largest):
                break
            combine(q, point, n, y)
            project(basis, y, n, move)
            for j in range(k):
                change[b, j] += move[j]

            heaviest = weighted = 0
            for j in range(k + 1):
                weighted += edges[j, k] > SMALLEST_WEIGHT
                heaviest = j if edges[j, k] > edges[heaviest, k] else heaviest
            if largest == 0.0 or weighted > k:
                status[b] = 0
                break
            for j in range(k + 1):
                # The weighted rows are dependent, so the others pin the heaviest.
                if j != heaviest and held[j] >= 0 and edges[j, k] > SMALLEST_WEIGHT:
                    _pin_row(q, held[j], n, move, y)
