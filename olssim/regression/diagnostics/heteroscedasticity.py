"""Tests that a fit's residuals have constant variance."""

from dataclasses import replace

import numpy as np

from olssim.core.errors import InputError
from olssim.core.kernels import Floats, aligned, kernel, squares
from olssim.dgp.language.formula import Model
from olssim.regression.design.absorb import stacked
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR, ROUNDING
from olssim.regression.diagnostics.auxiliary import RESIDUALS, chi_squared, extension, require_exogenous
from olssim.regression.diagnostics.base import Computed, Context, Statistic, register
from olssim.regression.diagnostics.goodness import has_constant, require_slope
from olssim.regression.diagnostics.residuals import Residuals, about_mean, solved_residuals
from olssim.regression.estimators.base import Method

# White's test has about k^2 / 2 columns, so it takes as many replications at a time as fit in these cells.
MOST_CELLS = 2**20


def with_constant(design: Design) -> QR:
    def decompose() -> QR:
        return QR.of(stacked([design.rows.present[:, None].astype(float), design.x()]))

    if has_constant(design.layout.model):
        return design.qr
    return design.once("with constant", [design.layout.regressors], decompose)


def squared_residuals(design: Design, residuals: Residuals) -> Floats:
    """Centred and of length 1, or NaN if all are equal."""
    scaled = residuals.scaled
    centred = about_mean(design, np.square(scaled, out=scaled)[:, None])[:, 0]
    length = np.sqrt(squares(centred))
    centred *= np.where(length > residuals.rounding / np.sqrt(residuals.rss), 1 / length, np.nan)[:, None]
    return centred


def breusch_pagan(context: Context) -> Computed:
    design, residuals = context.design, solved_residuals(context)
    qr = with_constant(design)
    projection = qr.project(squared_residuals(design, residuals))
    explained = 1 - projection.rss if qr.effects else squares(projection.coordinates)
    return chi_squared(design.count * explained, qr.rank - 1, design.count - qr.rank, residuals)


@kernel
def multiply_pairs(products: Floats, q: Floats) -> None:
    """Each has the constant q[0]^2 added, so that what is zero but for rounding is seen to add nothing."""
    batch, k, n = q.shape
    for b in range(batch):
        at = 0
        for j in range(1, k):
            for m in range(j, k):
                for i in range(n):
                    products[b, at, i] = q[b, j, i] * q[b, m, i] + q[b, 0, i] * q[b, 0, i]
                at += 1


def quadratic_terms(base: QR) -> QR:
    """Products of the orthonormal columns span the same as those of X, whatever its units and offsets."""
    batch, k, n = base.q.shape
    products = aligned(batch, k * (k - 1) // 2, n)
    multiply_pairs(products, base.q)
    return extension(base, products, ROUNDING * base.norm_ratio.max(axis=1))


def white(context: Context) -> Computed:
    design, residuals = context.design, solved_residuals(context)
    base = with_constant(design)
    linear = base.project(squared_residuals(design, residuals))
    explained, rank = squares(linear.coordinates), np.broadcast_to(base.rank, len(linear.rss)).copy()
    batch, k, n = base.q.shape
    step = max(1, MOST_CELLS // (k * k * n))
    for first in range(0, batch, step):
        some = slice(first, first + step) if batch > 1 else slice(None)
        part = replace(base, q=base.q[some], norm_ratio=base.norm_ratio[some], rank=base.rank[some])
        added = quadratic_terms(part)
        explained[some] += squares(added.project(linear.residual[some]).coordinates)
        rank[some] += added.rank
    return chi_squared(design.count * explained, rank - 1, design.count - rank, residuals)


def check_variance_test(method: Method, model: Model) -> None:
    require_exogenous(method, model)
    require_slope(method, model)


def check_white(method: Method, model: Model) -> None:
    check_variance_test(method, model)
    if model.absorbed:
        raise InputError("white does not take absorbed effects; expected a model without |, or breusch_pagan")


register(
    Statistic(
        "breusch_pagan",
        "n times the r2 of the squared residuals on a constant, the regressors and any absorbed effects "
        f"(the studentised form); chi-squared with that regression's rank - 1 df. {RESIDUALS}",
        "Breusch and Pagan 1979; Koenker 1981",
        breusch_pagan,
        is_test=True,
        check=check_variance_test,
        reference="`lmtest::bptest`, for ols with an intercept",
    )
)
register(
    Statistic(
        "white",
        "breusch_pagan with the regressors' squares and products as well. Redundant ones take no df.",
        "White 1980",
        white,
        is_test=True,
        check=check_white,
        reference="`lmtest::bptest` on those terms, for ols",
    )
)
