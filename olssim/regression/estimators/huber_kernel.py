"""Huber's M-estimator in an orthonormal basis, with the scale re-estimated from the residuals.

With residuals r = y - q'b, the estimate b and the clipping point c solve

    q clip(r, -c, c) = 0,    c = k median|r| / 0.6745.

Small samples can have several solutions, so the estimate is defined as the limit of iteratively reweighted
least squares from the least-squares fit. That limit is approached slowly. The equations are piecewise linear,
however, so Newton's method lands on it exactly; it is tried along the way, wherever it cannot stray.
"""

import math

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
    ranked_sizes,
)
from olssim.regression.estimators.quantile_kernel import quantile

NORMAL_MEDIAN_DEVIATION = 0.6745
TOLERANCE = 1e-11  # as a share of the clipping point
BOUNDARY = 1e-8  # a residual within this share of the clipping point is on it
NEWTON_STEPS = 10
# With fewer rows than this, several solutions are common enough to let reweighting choose among them first.
ROWS_PER_COORDINATE = 10
HEAD_START = 12
PATIENCE = 300  # reweighting steps, after which the iteration is taken to be oscillating or crawling
WORK_LIMIT = 10**8  # multiplications that a fit may spend beyond that

NO_CONVERGENCE = int(Failure.NO_CONVERGENCE)


def huber(q: Floats, y: Floats, count: Ints, k: float) -> tuple[Floats, Floats, Codes]:
    """Fit every replication, and return its coordinates (B, p), scale (B,) and `Failure` code (B,).

    `q` is (B or 1, p, n), with rows that are orthonormal or zero; `y` is (B or 1, n); the first `count` of
    the n entries are data. The covariance of the coordinates is scale^2 I, where, with m the share of
    residuals that are not clipped and p the rank,

        scale = sqrt(sum clip(r, -c, c)^2 / (n - p)) (1 + p (1 - m) / ((n - 1) m)) / m.

    The scale is 0 where most rows are fitted exactly, and NaN where every residual is clipped. A fit that
    fails is NaN throughout.
    """
    (batch,) = np.broadcast_shapes(len(q), len(y), len(count))
    _, width, rows = q.shape
    coordinates = np.zeros((batch, width))
    scale = np.zeros(batch)
    status = np.zeros(batch, np.uint8)
    scratch = np.empty((6, rows)), np.empty(width), np.empty(width), np.empty((width, width))
    _fit_batch(q, y, count, k / NORMAL_MEDIAN_DEVIATION, coordinates, scale, status, *scratch)
    coordinates[status != 0] = scale[status != 0] = np.nan
    (collapsed,) = np.nonzero(scale == 0)
    if len(collapsed):
        q, y, count = q[collapsed % len(q)], y[collapsed % len(y)], count[collapsed % len(count)]
        coordinates[collapsed] = _limit_without_scale(q, y, count, coordinates[collapsed])
    return coordinates, scale, status


def _limit_without_scale(q: Floats, y: Floats, count: Ints, coordinates: Floats) -> Floats:
    """Finish fits whose scale has reached zero.

    As c falls to 0 the estimate tends to a minimiser of sum |r|. Reweighting stops short of it where the
    rows that are fitted exactly leave a coordinate open, as when one group is constant and another is not.
    """

    def sizes(fit: Floats) -> Floats:
        return np.abs(y - (fit[:, :, None] * q).sum(axis=1))

    noise = 100 * ROUNDING * np.abs(y).sum(axis=1)
    loss = sizes(coordinates).sum(axis=1)
    if (loss <= noise).all():
        return coordinates
    least, _ = quantile(q, y, count, 0.5)
    remaining = sizes(least)
    still_collapsed = 2 * (remaining > noise[:, None]).sum(axis=1) < count
    lower = remaining.sum(axis=1) < loss - noise
    return np.where((still_collapsed & lower)[:, None], least, coordinates)


@kernel
def _middle_sizes(residuals: Floats, n: int) -> tuple[float, float]:
    """The two absolute residuals whose mean is the median."""
    lower, upper = ranked_sizes(residuals, n, (n + 1) // 2)
    return lower, lower if n % 2 else upper


@kernel
def _median_size(residuals: Floats, rates: Floats, n: int) -> tuple[float, float]:
    """The median absolute residual, and its derivative when the residuals fall at these rates."""
    lower, upper = _middle_sizes(residuals, n)
    lower_row = upper_row = 0
    for i in range(n):
        lower_row = max(lower_row, i if abs(residuals[i]) == lower else 0)
        upper_row = max(upper_row, i if abs(residuals[i]) == upper else 0)
    lower_rate = rates[lower_row] if residuals[lower_row] < 0.0 else -rates[lower_row]
    upper_rate = rates[upper_row] if residuals[upper_row] < 0.0 else -rates[upper_row]
    return 0.5 * (lower + upper), 0.5 * (lower_rate + upper_rate)


@kernel
def _newton(
    q: Floats,
    y: Floats,
    n: int,
    rank: int,
    ratio: float,
    clip: float,
    noise: float,
    bold: bool,
    estimate: Floats,
    by_row: Floats,
    move: Floats,
    cholesky: Floats,
) -> float:
    """Move `estimate` and its residuals to a solution and return its clipping point, or NaN on giving up.
    `bold` permits steps that are not local.

    While each row stays on its side of -c and c, the first equation makes b linear in c. Each step moves
    onto that line, and then along it to where the second equation holds.
    """
    residuals, weights, values, sides, rates = by_row[1], by_row[2], by_row[3], by_row[4], by_row[5]
    for attempt in range(NEWTON_STEPS):
        edge = clip * (1.0 - BOUNDARY) - noise
        for i in range(n):
            residual = residuals[i]
            side = (1.0 if residual > edge else 0.0) - (1.0 if residual < -edge else 0.0)
            sides[i] = side
            weights[i] = 1.0 - abs(side)
            values[i] = residual if side == 0.0 else side * clip
        if gram_cholesky(q, weights, n, cholesky) < rank:
            break  # the loss is flat in some direction, and only reweighting knows where it would stop
        project(q, values, n, move)
        cholesky_solve(cholesky, move)
        for j in range(len(move)):
            estimate[j] += move[j]
        combine(q, estimate, n, residuals)
        project(q, sides, n, move)
        cholesky_solve(cholesky, move)
        combine(q, move, n, rates)

        slack = 2.0 * (BOUNDARY * clip + noise)
        crossed = steep = 0
        for i in range(n):
            residual = y[i] - residuals[i]
            residuals[i] = residual
            crossed += abs(residual) > edge if sides[i] == 0.0 else sides[i] * residual < clip - slack
            steep += ratio * abs(rates[i]) >= 1.0
        median, derivative = _median_size(residuals, rates, n)
        gap, gain = ratio * median - clip, ratio * derivative
        if not gain < 1.0:
            break  # a solution here would repel the reweighting
        if crossed == 0 and abs(gap) <= TOLERANCE * clip + noise:
            return clip
        # A second solution needs a residual that moves faster than the median must. With one, stay local.
        if steep > 0 and (crossed > 0 or attempt > 0) and not bold:
            break

        change = gap / (1.0 - gain)
        collapses = clip + change <= slack
        if collapses:
            change = -clip
        for j in range(len(move)):
            estimate[j] += change * move[j]
        for i in range(n):
            residuals[i] -= change * rates[i]
        if collapses:
            for i in range(n):
                excess = abs(residuals[i]) if sides[i] == 0.0 else -sides[i] * residuals[i]
                crossed += excess > noise + ROUNDING * clip
            return 0.0 if crossed == 0 else math.nan
        clip += change
    return math.nan


@kernel
def _fit_batch(
    qs: Floats,
    ys: Floats,
    counts: Ints,
    ratio: float,
    coordinates: Floats,
    scale: Floats,
    status: Codes,
    by_row: Floats,
    estimate: Floats,
    move: Floats,
    cholesky: Floats,
) -> None:
    """Iteratively reweighted least squares, with trials of Newton's method. The answer is left in
    `coordinates`. `ratio` is the clipping point over the median absolute residual."""
    residuals, trial_residuals, weights, values = by_row[0], by_row[1], by_row[2], by_row[3]
    width = len(estimate)
    for b in range(len(coordinates)):
        q, y, n = qs[shared(len(qs), b)], ys[shared(len(ys), b)], counts[shared(len(counts), b)]
        trial = coordinates[b]
        rank = basis_rank(q, n)
        project(q, y, n, trial)
        if n <= rank:
            continue
        for j in range(width):
            estimate[j] = trial[j]

        clip = noise = 0.0
        moved = math.inf
        next_trial = 0 if n >= ROWS_PER_COORDINATE * rank else HEAD_START
        status[b] = NO_CONVERGENCE
        for step in range(2 * PATIENCE + WORK_LIMIT // (n * (width + 5) ** 2)):
            combine(q, estimate, n, residuals)
            for i in range(n):
                residuals[i] = y[i] - residuals[i]
                trial_residuals[i] = residuals[i]
            for j in range(width):
                trial[j] = estimate[j]
            noise = ROUNDING * magnitude(estimate, y, n)
            middle = _middle_sizes(residuals, n)
            median = 0.5 * (middle[0] + middle[1])
            if not median < math.inf:
                break
            if median <= noise:
                clip = 0.0
                status[b] = 0
                break
            settled = moved + abs(ratio * median - clip) <= TOLERANCE * clip + noise / 8.0
            # Going only half way damps an oscillation, and has the same fixed points.
            clip = ratio * median if step < PATIENCE else 0.5 * (clip + ratio * median)
            if settled:
                status[b] = 0
                break
            if step == next_trial:
                next_trial += 1 + step // 4
                bold = step >= PATIENCE
                found = _newton(q, y, n, rank, ratio, clip, noise, bold, trial, by_row, move, cholesky)
                if found >= 0.0:
                    clip = found
                    status[b] = 0
                    break

            for i in range(n):
                weights[i] = clip / abs(residuals[i]) if abs(residuals[i]) > clip else 1.0
                values[i] = weights[i] * residuals[i]
            gram_cholesky(q, weights, n, cholesky)
            project(q, values, n, move)
            cholesky_solve(cholesky, move)
            moved = 0.0
            for j in range(width):
                estimate[j] += move[j]
            for j in range(width):
                moved += abs(move[j]) / math.sqrt(n)

        if clip > 0.0:
            inside = squares = 0.0
            for i in range(n):
                size = abs(trial_residuals[i]) / clip
                inside += 1.0 if size <= 1.0 + BOUNDARY + noise / clip else 0.0
                squares += size * size if size < 1.0 else 1.0
            share = inside / n
            correction = 1.0 + rank * (1.0 - share) / ((n - 1) * share)
            scale[b] = clip * math.sqrt(squares / (n - rank)) * correction / share if inside else math.nan
