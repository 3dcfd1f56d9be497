"""The MM-estimator in an orthonormal basis, with Tukey's bisquare loss (Yohai 1987).

With rho(u) = 1 - (1 - min(u^2, 1))^3, the S-estimate has the residuals r of least `cutoff`, where

    sum rho(r / cutoff) = (n - rank) / 2.

There are many local minima, so the search starts from exact fits to random rows. The MM-estimate is the
minimum of the loss that reweighting reaches from the S-estimate, under a wider cutoff that stays fixed.
"""

import math

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats, Ints, kernel, shared
from olssim.core.linalg import SMALLEST_PIVOT, cholesky_solve, gram_cholesky
from olssim.regression.design.qr import REPEAT, remove_four
from olssim.regression.estimators.basis_loops import (
    ROUNDING,
    basis_rank,
    magnitude,
    project,
    ranked_sizes,
    subtract_fit,
)

S_TUNING = 1.54764  # the cutoff in scales, for a breakdown point of one half
M_TUNING = 4.685061  # for 95% efficiency under normal errors
CUTOFF_PER_MEDIAN = S_TUNING / 0.6745
STARTS = 500
FINALISTS = 2
# Beyond GROUPS x GROUP_ROWS rows, the starts are first compared within random groups, STARTS in each.
GROUPS, GROUP_ROWS = 5, 400
TOLERANCE = 1e-10  # as a share of the cutoff
MOST_STEPS = 10_000
PATIENCE = 50  # steps, after which the cutoff is solved for at each: with tied rows it would only crawl
DEPENDENT = 1e-14  # a row with this share of its squared length left adds nothing to the earlier ones

NO_CONVERGENCE = int(Failure.NO_CONVERGENCE)


def mm(q: Floats, y: Floats, count: Ints, order: Ints, seeds: Ints) -> tuple[Floats, Floats, Floats, Codes]:
    """Return the MM and the S coordinates (B, k), the S scale (B,) and a `Failure` code (B,).

    `q` is (B or 1, k, n), with rows that are orthonormal or zero; `y` is (B or 1, n); the first `count` of
    the n entries are data. Random rows are picked from `order` (B, n), which is overwritten, by one of the
    `seeds` (B,). The scale is 0, and the two fits are the same, where over (n + rank) / 2 rows fit exactly.
    """
    final, initial = np.zeros((2, len(seeds), q.shape[1]))
    cutoffs, status = np.zeros(len(seeds)), np.zeros(len(seeds), np.uint8)
    _fit_batch(q, y, count, order, seeds, final, initial, cutoffs, status)
    return final, initial, cutoffs / S_TUNING, status


@kernel
def _draw_row(order: Ints, place: int, n: int, state: Ints) -> int:
    """One step of a shuffle, by a 64-bit congruential generator. Each replication has its own, since the
    count of numbers that it needs depends on its data."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    other = place + ((((state[0] >> 33) & 0x7FFFFFFF) * (n - place)) >> 31)
    order[place], order[other] = order[other], order[place]
    return int(order[place])


@kernel
def _fit_random_rows(
    q: Floats, y: Floats, n: int, rank: int, order: Ints, state: Ints, estimate: Floats, scratch: Floats
) -> None:
    """Fit `rank` independent rows exactly. Each moves the fit at right angles to those before it."""
    k, units, overlaps = len(estimate), scratch[:1], scratch[1]
    for j in range(k):
        estimate[j] = 0.0
    found = 0
    for place in range(n):
        row = _draw_row(order, place, n, state)
        whole = left = fitted = 0.0
        for j in range(k):
            units[0, found, j] = q[j, row]
        for j in range(k):
            whole += q[j, row] * q[j, row]
            fitted += q[j, row] * estimate[j]
        for _ in range(2):
            left = whole
            for m in range(0, found, 4):
                left = remove_four(units, 0, m, found, units, 0, found, overlaps)
            if not left < REPEAT**2 * whole:
                break
        if left > DEPENDENT * whole:
            reciprocal = 1.0 / math.sqrt(left)
            for j in range(k):
                units[0, found, j] *= reciprocal
                estimate[j] += units[0, found, j] * (y[row] - fitted) * reciprocal
            found += 1
            if found == rank:
                break


@kernel
def _bisquare_loss(residuals: Floats, n: int, cutoff: float) -> tuple[float, float]:
    """sum rho(r / cutoff), and its derivative in log(1 / cutoff^2)."""
    loss = rate = 0.0
    reciprocal = 1.0 / cutoff
    for i in range(n):
        square = (residuals[i] * reciprocal) ** 2
        inside = 1.0 - square if square < 1.0 else 0.0
        loss += 1.0 - inside * inside * inside
        rate += 3.0 * (1.0 - inside) * inside * inside
    return loss, rate


@kernel
def _solve_cutoff(residuals: Floats, n: int, target: float, cutoff: float, noise: float) -> float:
    """Newton's method in 1 / cutoff^2, in which the loss is concave."""
    for _ in range(MOST_STEPS):
        loss, rate = _bisquare_loss(residuals, n, cutoff)
        if abs(target - loss) <= 1e-13 * target or cutoff <= noise:
            break
        cutoff /= math.sqrt(min(max(1.0 + (target - loss) / rate, 0.1), 100.0))
    return cutoff


@kernel
def _reweight(
    q: Floats,
    y: Floats,
    n: int,
    target: float,
    cutoff: float,
    steps: int,
    estimate: Floats,
    by_row: Floats,
    score: Floats,
    gram: Floats,
) -> tuple[float, bool]:
    """Iteratively reweighted least squares, on `estimate` and its residuals, by_row[0]. Return the cutoff,
    which moves towards a loss of `target` if that is positive, and whether both have settled."""
    residuals, weights, values = by_row[0], by_row[1], by_row[2]
    for step in range(steps):
        if target > 0.0 and step >= PATIENCE:
            cutoff = _solve_cutoff(residuals, n, target, cutoff, ROUNDING * cutoff)
        change = math.sqrt(_bisquare_loss(residuals, n, cutoff)[0] / target) if target > 0.0 else 1.0
        cutoff *= change
        reciprocal = 1.0 / cutoff
        for i in range(n):
            square = (residuals[i] * reciprocal) ** 2
            weights[i] = (1.0 - square) ** 2 if square < 1.0 else 0.0
            values[i] = weights[i] * residuals[i]
        project(q, values, n, score)
        gram_cholesky(q, weights, n, gram)
        cholesky_solve(gram, score)
        moved = size = 0.0
        for j in range(len(score)):
            estimate[j] += score[j]
        for j in range(len(score)):
            moved += abs(score[j])
            size += abs(estimate[j])
        subtract_fit(q, y, estimate, n, residuals)
        root = math.sqrt(n)
        if moved + root * cutoff * abs(change - 1.0) <= root * TOLERANCE * cutoff + ROUNDING / 8.0 * size:
            return cutoff, True
    return cutoff, False


@kernel
def _screen_starts(
    q: Floats,
    y: Floats,
    n: int,
    rank: int,
    starts: Floats,
    finalists: Floats,
    cutoffs: Floats,
    by_row: Floats,
    score: Floats,
    gram: Floats,
) -> None:
    """Reweight each start once, and keep those of least cutoff. An exact fit ends the search."""
    residuals, target = by_row[0], 0.5 * max(n - rank, 1)
    cutoffs[:] = math.inf
    worst, one_step = 0, 0 * n + 1  # a literal 1 would compile _reweight a second time
    for s in range(len(starts)):
        estimate = starts[s]
        subtract_fit(q, y, estimate, n, residuals)
        # The median of the residuals that a start does not set to zero.
        median = ranked_sizes(residuals, n, math.ceil(n - target + 0.25))[0]
        noise = ROUNDING * magnitude(estimate, y, n)
        cutoff = 0.0
        if not median <= noise:
            cutoff = CUTOFF_PER_MEDIAN * median
            cutoff = _reweight(q, y, n, target, cutoff, one_step, estimate, by_row, score, gram)[0]
            if not (cutoff < math.inf and _bisquare_loss(residuals, n, cutoffs[worst])[0] < target):
                continue
            cutoff = _solve_cutoff(residuals, n, target, cutoff, noise)
        cutoffs[worst] = cutoff if cutoff > noise else 0.0
        for j in range(len(estimate)):
            finalists[worst, j] = estimate[j]
        if cutoffs[worst] == 0.0:
            break
        for f in range(FINALISTS):
            worst = f if cutoffs[f] > cutoffs[worst] else worst


@kernel
def _fit_batch(
    qs: Floats,
    ys: Floats,
    counts: Ints,
    orders: Ints,
    seeds: Ints,
    final: Floats,
    initial: Floats,
    least: Floats,
    status: Codes,
) -> None:
    """The search of Salibian-Barrera and Yohai 2006: screen the starts, refine the best, take the M step."""
    _, k, rows = qs.shape
    by_row, score, gram = np.empty((3, rows)), np.empty(k), np.empty((k, k))
    starts, winners = np.empty((STARTS, k)), np.empty((GROUPS * FINALISTS, k))
    finalists, cutoffs, scratch = np.empty((FINALISTS, k)), np.empty(FINALISTS), np.zeros((2, k, k))
    group_q, group_y = np.empty((k, GROUP_ROWS)), np.empty(GROUP_ROWS)
    residuals, steps = by_row[0], 0 * k + MOST_STEPS
    for b in range(len(final)):
        q, y, n = qs[shared(len(qs), b)], ys[shared(len(ys), b)], counts[shared(len(counts), b)]
        order, state, rank = orders[b], seeds[b : b + 1], basis_rank(q, n)
        if n <= rank or rank == 0:
            project(q, y, n, final[b])
            continue

        grouped = n > GROUPS * GROUP_ROWS and 4 * rank <= GROUP_ROWS
        winners[:] = 0.0
        for group in range(GROUPS if grouped else 1):
            for s in range(STARTS):
                _fit_random_rows(q, y, n, rank, order, state, starts[s], scratch)
            if grouped:
                for i in range(GROUP_ROWS):
                    row = _draw_row(order, i, n, state)
                    group_y[i] = y[row]
                    for j in range(k):
                        group_q[j, i] = q[j, row]
                best = winners[group * FINALISTS :]
                _screen_starts(
                    group_q, group_y, len(group_y), rank, starts, best, cutoffs, by_row, score, gram
                )
        _screen_starts(q, y, n, rank, winners if grouped else starts, finalists, cutoffs, by_row, score, gram)

        target, settled, exact = 0.5 * (n - rank), False, min(cutoffs) == 0.0
        least[b] = math.inf
        for f in range(FINALISTS):
            cutoff, done = cutoffs[f], True
            if not exact and cutoff < math.inf:
                subtract_fit(q, y, finalists[f], n, residuals)
                cutoff, done = _reweight(q, y, n, target, cutoff, steps, finalists[f], by_row, score, gram)
                noise = ROUNDING * magnitude(finalists[f], y, n)
                cutoff = _solve_cutoff(residuals, n, target, cutoff, noise)
                cutoff = 0.0 if cutoff <= noise else cutoff
            if cutoff < least[b]:
                least[b], settled = cutoff, done
                for j in range(k):
                    final[b, j] = initial[b, j] = finalists[f, j]
        if settled and least[b] > 0.0:
            subtract_fit(q, y, final[b], n, residuals)
            wider = least[b] * M_TUNING / S_TUNING
            settled = _reweight(q, y, n, 0.0, wider, steps, final[b], by_row, score, gram)[1]
        status[b] = 0 if settled else NO_CONVERGENCE


def mm_covariance(
    q: Floats, y: Floats, present: Flags, final: Floats, initial: Floats, scale: Floats
) -> tuple[Floats, Codes]:
    """The sandwich (B, k, k) of Croux, Dhaene and Hoorelbeke 2003, and a `Failure` code (B,). It allows for
    heteroscedasticity, and for the estimation of the scale.

    With u the MM residuals and v the S residuals, both in scales, psi the MM score and rho the S loss:

        H = q diag(psi'(u)) q',    a = q (u psi'(u)) / sum v rho'(v),    m = q (psi(u) rho(v)),
        covariance = scale^2 H^-1 (q diag(psi(u)^2) q' - a m' - m a' + sum(rho(v)^2 - 1/4) a a') H^-1.

    In a small sample this can have a negative variance.
    """
    usable = (scale > 0) & (scale < np.inf)
    unit = np.where(usable, scale, np.inf)[:, None]

    def in_cutoffs(coordinates: Floats, tuning: float) -> Floats:
        residuals = y - (coordinates[:, None] @ q)[:, 0]
        return np.clip(residuals / (tuning * unit), -1, 1)

    def gram(weights: Floats) -> Floats:
        return (q * weights[:, None]) @ q.transpose(0, 2, 1)

    u, v = in_cutoffs(final, M_TUNING), in_cutoffs(initial, S_TUNING)
    inside, s_inside = 1 - u * u, 1 - v * v
    psi, slope = M_TUNING * u * inside**2, inside * (5 * inside - 4)
    rho = 1 - s_inside * s_inside**2
    a = q @ (M_TUNING * u * slope / (6 * (v * s_inside) ** 2).sum(axis=1, keepdims=True))[:, :, None]
    cross = a * (q @ (psi * rho)[:, :, None]).transpose(0, 2, 1)
    spread = ((rho**2 - 0.25) * present).sum(axis=1)[:, None, None]
    meat = gram(psi**2) - cross - cross.transpose(0, 2, 1) + spread * a * a.transpose(0, 2, 1)

    unused = np.count_nonzero(q, axis=2) == 0
    curvatures, axes = np.linalg.eigh(gram(slope) + unused[:, None] * np.eye(q.shape[1]))
    bread = (axes / curvatures[:, None] * unit[:, None]) @ axes.transpose(0, 2, 1)
    flat = np.abs(curvatures).min(axis=1) <= SMALLEST_PIVOT
    failure = np.select([~usable, flat], [Failure.ZERO_SE, Failure.NO_DENSITY]).astype(np.uint8)
    return np.where(failure[:, None, None], np.nan, bread @ meat @ bread), failure
