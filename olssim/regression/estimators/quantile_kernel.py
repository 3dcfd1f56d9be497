"""Quantile regression in an orthonormal basis: minimise sum r (tau - [r < 0]) over b, with r = y - q'b.

The loss is convex and piecewise linear, with a minimum at a vertex: a fit through as many rows as there are
coordinates. The simplex method goes from vertex to vertex. Each step releases one of those rows, along the
steepest edge, and goes to the lowest point on that line, where another row is fitted exactly.
"""

import math
from statistics import NormalDist

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, Ints, kernel, shared
from olssim.core.linalg import cholesky_solve, gram_cholesky
from olssim.regression.estimators.basis_loops import (
    ROUNDING,
    basis_rank,
    combine,
    magnitude,
    project,
    weighted_select,
)

FLAT = 1e-11  # the loss changes by less than this along a unit of a flat edge
PARALLEL = 1e-8  # a unit of an edge moves a row that is parallel to it by less than this
NUDGE = 1e-250  # far below any rounding error, and far above underflow
RESTARTS = 25  # each gains about 15 digits on the last
SMALLEST_SPREAD = 1.5e-8  # a row's distance between two quantile fits, as a share of the mean distance
COINCIDENT = 1e-11  # the mean distance, as a share of the fits' size
LARGEST_CONDITION = 1e12

FREE, DROPPED = -1, -2  # in place of a row's number, for an edge that holds no row at zero
NO_CONVERGENCE = int(Failure.NO_CONVERGENCE)
NO_DENSITY = int(Failure.NO_DENSITY)


def quantile(q: Floats, y: Floats, count: Ints, tau: float) -> tuple[Floats, Codes]:
    """Fit every replication, and return its coordinates (B, k) and `Failure` code (B,).

    `q` is (B or 1, k, n), with rows that are orthonormal or zero; `y` is (B or 1, n); the first `count` of
    the n entries are data; 0 < tau < 1. A fit that fails is NaN.

    Where the minimiser is not unique, the result is midway between the two minimisers that lie furthest
    apart in one fixed, arbitrary direction. That is the usual median for a constant or for group dummies,
    and in any design fit(-y, 1 - tau) = -fit(y, tau) and fit(y + q'b, tau) = fit(y, tau) + b.
    """
    (batch,) = np.broadcast_shapes(len(q), len(y), len(count))
    return _fit(q, y, count, np.full(batch, float(tau)), None)


def quantile_covariance(
    q: Floats, y: Floats, count: Ints, tau: float, coordinates: Floats
) -> tuple[Floats, Codes]:
    """The Hendricks-Koenker sandwich (B, k, k) of fitted coordinates, and a `Failure` code (B,).

        covariance = tau (1 - tau) (q diag(f) q')^-2,    f = 2 h / (q'b(tau + h) - q'b(tau - h))

    A row's density f is 0 where the two fits meet or cross. The bandwidth is Hall and Sheather's,

        h = (1.5 z(0.975)^2 phi(z(tau))^2 / (n (2 z(tau)^2 + 1)))^(1/3),

    with z and phi the normal quantile and density, halved until tau - h and tau + h are probabilities.
    A covariance that fails is NaN.
    """
    batch, width = coordinates.shape
    bandwidth = _hall_sheather_bandwidth(tau, np.broadcast_to(count, batch))
    upper, upper_status = _fit(q, y, count, tau + bandwidth, coordinates)
    lower, lower_status = _fit(q, y, count, tau - bandwidth, coordinates)
    status = np.maximum(upper_status, lower_status)
    covariance = np.zeros((batch, width, width))
    factor = math.sqrt(tau * (1 - tau)) / (2 * bandwidth)
    scratch = np.empty(q.shape[2]), np.empty((width, width))
    _sandwich_batch(q, y, count, upper, upper - lower, factor, covariance, status, *scratch)
    covariance[status != 0] = np.nan
    return covariance, status


def _hall_sheather_bandwidth(tau: float, count: Ints) -> Floats:
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    cube = 1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z * z + 1)
    bandwidth = np.cbrt(cube / np.maximum(count, 1))
    while (too_wide := bandwidth >= min(tau, 1 - tau)).any():
        bandwidth[too_wide] /= 2
    return bandwidth


def _fit(q: Floats, y: Floats, count: Ints, taus: Floats, start: Floats | None) -> tuple[Floats, Codes]:
    """Fit from `start`, or from least squares without one."""
    _, width, rows = q.shape
    coordinates = np.zeros((len(taus), width)) if start is None else start.copy()
    status = np.zeros(len(taus), np.uint8)
    # Numbers in no relation to any design. Row i gets the same one in every call.
    generic = np.empty(rows)
    np.random.Generator(np.random.PCG64(0)).random(out=generic)
    generic -= 0.5
    scratch = np.empty((5, rows)), np.empty((6, width)), np.empty((width, width)), np.empty(width, np.int64)
    _fit_batch(q, y, count, taus, start is None, generic, coordinates, status, *scratch)
    coordinates[status != 0] = np.nan
    return coordinates, status


@kernel
def _simplex(
    q: Floats,
    n: int,
    tau: float,
    lean: float,
    generic: Floats,
    estimate: Floats,
    by_row: Floats,
    by_column: Floats,
    edges: Floats,
    held: Ints,
) -> int:
    """Take simplex steps until none is left, and return their number, or -1 on failure.

    With `lean` 0 the steps lower the loss. With 1 or -1 they keep to flat edges, and raise or lower the
    fitted values' product with `generic`. Moving one unit along edges[j] raises the fit at row held[j] by
    one, and leaves it alone at the other held rows.

    Only held rows have a residual of exactly zero. Any other that reaches zero is nudged off it. Residuals
    are updated, never recomputed, so the nudges persist: every step has a length, and no vertex recurs.
    """
    residuals, rates, crossings, distances, weights = by_row[0], by_row[1], by_row[2], by_row[3], by_row[4]
    score, descents, direction = by_column[0], by_column[1], by_column[2]
    entering_row, tilt = by_column[3], by_column[4]
    k = len(held)
    for step in range(100 * k + 10 * n):
        for i in range(n):
            weights[i] = (tau if residuals[i] > 0.0 else 0.0) + (tau - 1.0 if residuals[i] < 0.0 else 0.0)
        project(q, weights, n, score)
        project(edges, score, k, descents)

        leaving = -1
        best = sign = target = slowest = 0.0
        for j in range(k):
            if held[j] == DROPPED:
                continue
            squares = tilted = 0.0
            for m in range(k):
                squares += edges[j, m] * edges[j, m]
                tilted += edges[j, m] * tilt[m]
            length = math.sqrt(squares)
            way = 1.0 if descents[j] > 0.0 else -1.0
            descent = abs(descents[j])
            if held[j] == FREE:
                merit = 1.0 + n + descent / length  # outranks every edge that holds a row
            else:
                way = 1.0 if descents[j] > 0.5 - tau else -1.0
                descent = way * descents[j] - (1.0 - tau if way > 0.0 else tau)
                merit = descent / length - FLAT
                if lean != 0.0:
                    merit = lean * way * tilted / length - FLAT if descent >= -FLAT * length else 0.0
            if merit > best:
                leaving, best, sign = j, merit, way
                target = descent - 0.5 * FLAT * length
                # A step that may be flat stops at the first row, which must not be there by rounding alone.
                slowest = PARALLEL * length if lean != 0.0 or held[j] == FREE else 0.0
        if leaving < 0:
            return step

        # Each residual that changes sign takes its rate off the descent. Stop where none is left.
        for m in range(k):
            direction[m] = sign * edges[leaving, m]
        combine(q, direction, n, rates)
        for i in range(n):
            crossings[i] = residuals[i] / rates[i] if abs(rates[i]) > slowest else math.inf
        ahead = 0 * n  # a literal 0 would compile weighted_select a second time
        for i in range(n):
            distance = crossings[i]
            distances[ahead] = distance
            weights[ahead] = abs(rates[i])
            ahead += (distance > 0.0) & (distance < math.inf)
        distance = weighted_select(distances, weights, ahead, target)
        entering = -1
        fastest = 0.0
        for i in range(n):
            if crossings[i] == distance and abs(rates[i]) > fastest:
                entering, fastest = i, abs(rates[i])
        if entering < 0:
            break

        for i in range(n):
            # The side comes from the crossing, so that rounding cannot contradict the line search.
            side = (1.0 if residuals[i] > 0.0 else 0.0) - (1.0 if residuals[i] < 0.0 else 0.0)
            side = -side if (crossings[i] > 0.0) & (crossings[i] < distance) else side
            size = side * (residuals[i] - distance * rates[i])
            residuals[i] = side * (size if size > 0.0 else NUDGE * abs(generic[i]))
        residuals[entering] = 0.0
        if held[leaving] != FREE:
            residuals[held[leaving]] = -sign * distance
        held[leaving] = entering
        for m in range(k):
            estimate[m] += distance * direction[m] if distance > NUDGE / ROUNDING else 0.0
            entering_row[m] = q[m, entering]
            direction[m] /= rates[entering]
        project(edges, entering_row, k, descents)
        for j in range(k):
            for m in range(k):
                edges[j, m] = direction[m] if j == leaving else edges[j, m] - descents[j] * direction[m]
    return -1


@kernel
def _fit_batch(
    qs: Floats,
    ys: Floats,
    counts: Ints,
    taus: Floats,
    cold: bool,
    generic: Floats,
    coordinates: Floats,
    status: Codes,
    by_row: Floats,
    by_column: Floats,
    edges: Floats,
    held: Ints,
) -> None:
    residuals, fitted = by_row[0], by_row[1]
    tilt, other_end = by_column[4], by_column[5]
    k = len(held)
    for b in range(len(coordinates)):
        q, y, n = qs[shared(len(qs), b)], ys[shared(len(ys), b)], counts[shared(len(counts), b)]
        estimate = coordinates[b]
        if n == 0:
            continue
        if cold:
            project(q, y, n, estimate)
        project(q, generic, n, tilt)

        status[b] = NO_CONVERGENCE
        for _ in range(RESTARTS):
            combine(q, estimate, n, fitted)
            for i in range(n):
                residuals[i] = y[i] - fitted[i] if y[i] != fitted[i] else NUDGE * generic[i]
            for j in range(k):
                for m in range(k):
                    edges[j, m] = 1.0 if j == m else 0.0
                held[j] = FREE if tilt[j] != 0.0 else DROPPED
            if _simplex(q, n, taus[b], 0.0, generic, estimate, by_row, by_column, edges, held) < 0:
                break
            # The updated residuals carry the rounding error of the start, which a wild outcome makes large.
            # The loss is within `gap` of its minimum, whatever their errors.
            combine(q, estimate, n, fitted)
            gap = 0.0
            for i in range(n):
                fresh = y[i] - fitted[i]
                agrees = (fresh > 0.0) == (residuals[i] > 0.0) and residuals[i] != 0.0
                gap += 0.0 if agrees else abs(fresh)
            if gap <= n * ROUNDING * magnitude(estimate, y, n):
                status[b] = 0
                break
        if status[b] != 0:
            continue

        up = _simplex(q, n, taus[b], 1.0, generic, estimate, by_row, by_column, edges, held)
        for j in range(k):
            other_end[j] = estimate[j]
        down = _simplex(q, n, taus[b], -1.0, generic, other_end, by_row, by_column, edges, held)
        for j in range(k):
            estimate[j] = 0.5 * (estimate[j] + other_end[j])
        if up < 0 or down < 0:
            status[b] = NO_CONVERGENCE


@kernel
def _sandwich_batch(
    qs: Floats,
    ys: Floats,
    counts: Ints,
    upper: Floats,
    difference: Floats,
    factor: Floats,
    covariance: Floats,
    status: Codes,
    densities: Floats,
    inverse: Floats,
) -> None:
    """covariance = (factor (q diag(1 / spread) q')^-1)^2, where spread = q' difference is positive."""
    k = len(inverse)
    lower = np.empty((k, k))
    for b in range(len(covariance)):
        q, y, n = qs[shared(len(qs), b)], ys[shared(len(ys), b)], counts[shared(len(counts), b)]
        rank = basis_rank(q, n)
        if status[b] != 0 or rank == 0:
            continue
        combine(q, difference[b], n, densities)
        spread = 0.0
        for i in range(n):
            spread += abs(densities[i]) / n
        size = magnitude(upper[b], y, n)
        smallest = SMALLEST_SPREAD * spread + ROUNDING * size
        largest = 0.0
        for i in range(n):
            densities[i] = spread / densities[i] if densities[i] > smallest else 0.0
            if densities[i] > largest:
                largest = densities[i]
        if spread <= COINCIDENT * size or gram_cholesky(q, densities, n, lower) < rank:
            status[b] = NO_DENSITY
            continue
        for j in range(k):
            for m in range(k):
                inverse[j, m] = 1.0 if m == j else 0.0
            cholesky_solve(lower, inverse[j])
        unit = factor[b] * spread
        for j in range(k):
            # Rounding can hide a zero pivot from the factorisation, but not its effect on the inverse.
            if not inverse[j, j] * largest < LARGEST_CONDITION:
                status[b] = NO_DENSITY
            project(inverse, inverse[j], k, covariance[b, j])
            for m in range(k):
                covariance[b, j, m] *= unit * unit
