"""Feasible GLS for AR(1) errors.

Any fit's residual is a combination of the OLS basis and the OLS residual. Their lagged cross-products are
taken once, so an iteration does not read the rows.
"""

from dataclasses import replace

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats, Ints, aligned, kernel, shared
from olssim.core.linalg import cholesky, cholesky_solve
from olssim.dgp.sampling.groups import looked_up
from olssim.regression.design.absorb import stacked
from olssim.regression.design.design import Design
from olssim.regression.design.qr import COLLINEAR, QR
from olssim.regression.estimators.base import Fit, Method, Option, register
from olssim.regression.estimators.least_squares import least_squares

TOLERANCE = 1e-11
MOST_STEPS = 5000
STATIONARY = 1 - COLLINEAR  # a coefficient beyond this is 1 but for rounding
EXPLOSIVE, UNSETTLED = int(Failure.EXPLOSIVE_AR), int(Failure.NO_CONVERGENCE)


@kernel
def _iterate_rho(
    lagged: Floats, ends: Floats, last: Floats, iterate: bool, rhos: Floats, failure: Codes
) -> None:
    """rho = sum e[t] e[t-1] / sum e[t-1]^2, refitting e until it settles.

    For orthonormal columns, of which the OLS residual is the last: `lagged` (B, k + 1, k + 1) has their
    products with each other's lags, `last` their products in the last rows of unbroken spells, and `ends`
    those in the first rows added to these.
    """
    k = last.shape[1] - 1
    lower, mix, paired = np.empty((k, k)), np.empty(k), np.empty((k + 1, k + 1))
    for b in range(len(rhos)):
        for j in range(k + 1):
            for m in range(j + 1):
                paired[j, m] = lagged[b, j, m] + lagged[b, m, j]
        for j in range(k):
            mix[j] = 0.0  # the residual is the last column and this mix of the others
        rhos[b], failure[b], previous = 0.0, UNSETTLED, np.inf
        for _ in range(MOST_STEPS):
            products, squares, end = lagged[b, k, k], 1.0, last[b, k, k]
            for j in range(k):
                along = paired[k, j] + lagged[b, j, j] * mix[j]
                at_end = 2 * last[b, k, j] + last[b, j, j] * mix[j]
                for m in range(j):
                    along += paired[j, m] * mix[m]
                    at_end += 2 * last[b, j, m] * mix[m]
                products += mix[j] * along
                squares += mix[j] * mix[j]
                end += mix[j] * at_end
            rho = products / (squares - end)
            if not abs(rho) < STATIONARY:
                failure[b] = EXPLOSIVE
                break
            if not iterate or abs(rho - previous) <= TOLERANCE:
                rhos[b], failure[b] = rho, 0
                break
            previous = rho
            # The transformed columns' cross-products give the next residual.
            for j in range(k):
                for m in range(j + 1):
                    lower[j, m] = -rho * (paired[j, m] + rho * ends[b, j, m])
                lower[j, j] += 1 + rho * rho
                mix[j] = rho * (paired[k, j] + rho * ends[b, k, j])
            cholesky(lower, 0.0)
            cholesky_solve(lower, mix)


@kernel
def _fill_quasi_differences(out: Floats, columns: Floats, rhos: Floats, before: Ints) -> None:
    for b in range(len(out)):
        c, rho, places = shared(len(columns), b), rhos[b], before[shared(len(before), b)]
        root = np.sqrt(1 - rho * rho)
        for j in range(out.shape[1]):
            for i in range(out.shape[2]):
                if places[i] < 0:
                    out[b, j, i] = root * columns[c, j, i]
                else:
                    out[b, j, i] = columns[c, j, i] - rho * columns[c, j, np.uint64(places[i])]


def _quasi_differences(columns: Floats, rhos: Floats, before: Ints) -> Floats:
    out = aligned(len(rhos), *columns.shape[1:])
    _fill_quasi_differences(out, np.ascontiguousarray(columns), rhos, before)
    return out


def _products_in(basis: Floats, chosen: Flags) -> Floats:
    """Over the chosen rows, which are few."""
    rows = np.flatnonzero(chosen.any(axis=0))
    part = basis[:, :, rows] * chosen[:, None, rows]
    return np.asarray(part @ part.transpose(0, 2, 1))


def _autocorrelation(design: Design, before: Ints, iterate: bool) -> tuple[Floats, Codes]:
    """It is 0 for a failure, and for an exact fit, which any coefficient leaves the same."""
    projection = design.qr.project(design.y)
    length = np.sqrt(projection.rss)
    unit = projection.residual / np.where(length > projection.rounding, length, np.inf)[:, None]
    basis = stacked([design.qr.q, unit[:, None]])
    lagged = basis @ looked_up(basis, before).transpose(0, 2, 1)
    followed = np.zeros((len(before), before.shape[1] + 1), bool)  # the last place takes the -1s
    np.put_along_axis(followed, before, True, axis=1)
    first = _products_in(basis, design.rows.present & (before < 0))
    last = _products_in(basis, design.rows.present & ~followed[:, :-1])
    rhos, failure = np.empty(len(basis)), np.empty(len(basis), np.uint8)
    _iterate_rho(lagged, first + last, last, iterate, rhos, failure)
    return rhos, failure


def prais_winsten(design: Design, iterate: bool) -> Fit:
    """Prais-Winsten: OLS on x[t] - rho x[t-1], and on sqrt(1 - rho^2) x[1] (Prais and Winsten 1954)."""
    before = design.earlier()
    rhos, failure = _autocorrelation(design, before, iterate)
    qr = QR.of(_quasi_differences(design.x(), rhos, before)).solved_for(design.layout.targets)
    y = _quasi_differences(design.y[:, None], rhos, before)[:, 0]
    return replace(least_squares(design, qr, y), failure=failure[:, None])


register(
    Method(
        "prais_winsten",
        "rho is the slope, without intercept, of the residuals y - X b on their lag. b is OLS after each row "
        "has lost rho times the one before, and the first is multiplied by sqrt(1 - rho^2). It starts from "
        "OLS and, with `iterate`, repeats until rho settles. A rho outside (-1, 1) at any step is a failure. "
        "The rows that are kept count as one unbroken series; with `time`, each unit and each row after an "
        "absent period starts a new one. Inference is that of the last regression.",
        "Prais and Winsten 1954",
        prais_winsten,
        {"iterate": Option("flag", True)},
        has_scores=True,
        is_least_squares=True,
        can_start_mid_block=True,
        reference="R `lm`, step by step",
        in_time_order=True,
        absorbs=False,
        sensitive_to=("order",),
        cost=3,
    )
)
