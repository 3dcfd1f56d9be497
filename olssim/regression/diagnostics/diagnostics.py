"""Tests of a fit's residuals: serial correlation, functional form and normality."""

import numpy as np

from olssim.core.errors import InputError
from olssim.core.failures import Failure
from olssim.core.kernels import Floats, kernel, shared, squares
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.formula import Model
from olssim.dgp.sampling.groups import looked_up
from olssim.regression.diagnostics.auxiliary import RESIDUALS, chi_squared, extension, require_exogenous
from olssim.regression.diagnostics.base import Computed, Context, Statistic, register
from olssim.regression.diagnostics.goodness import has_constant, require_slope
from olssim.regression.diagnostics.residuals import (
    about_mean,
    central_sums,
    failure_if,
    row_roots,
    solved_residuals,
)
from olssim.regression.diagnostics.tails import f_tail
from olssim.regression.estimators.base import Method, Option, is_ols_or_wls, methods_that


def breusch_godfrey(context: Context, order: float) -> Computed:
    (design, fit), residuals = context.whole, solved_residuals(context)
    base, scaled = fit.solution.qr if fit.solution else design.qr, residuals.scaled
    steps = range(1, min(int(order), design.sample.n) + 1)
    lags = np.concatenate([looked_up(scaled[:, None], design.earlier(k)) for k in steps], axis=1)
    added = extension(base, lags, np.zeros(1))
    own = base.project(scaled)
    value = design.count * squares(added.project(own.residual).coordinates) / own.rss
    # A shrinkage fit of an exact outcome has residuals that the regressors explain entirely.
    value = np.where(
        np.sqrt(own.rss) > own.rounding + residuals.rounding / np.sqrt(residuals.rss), value, np.nan
    )
    return chi_squared(value, added.rank, design.count - base.rank - lags.shape[1], residuals)


@kernel
def powers(fitted: Floats, inverse: Floats) -> Floats:
    """(B, 2, n): the weighted squares and cubes of the unweighted values, in units that cannot overflow."""
    batch, n = fitted.shape
    out = np.empty((batch, 2, n))
    for b in range(batch):
        w, size, weight = shared(len(inverse), b), 0.0, 0.0
        for i in range(n):
            size, weight = size + abs(fitted[b, i] * inverse[w, i]), weight + inverse[w, i]
        scale, unit = 1 / size, weight / size
        for i in range(n):
            plain = fitted[b, i] * inverse[w, i] * scale
            out[b, 0, i] = square = fitted[b, i] * unit * plain
            out[b, 1, i] = square * plain
    return out


def reset(context: Context) -> Computed:
    design, residuals, solution = context.design, solved_residuals(context), context.fit.solution
    assert solution is not None
    roots = row_roots(design, solution.roots)
    inverse = np.where(roots > 0, 1 / roots, 0)
    fitted = design.y * roots - residuals.values
    if has_constant(context.layout.model):  # the powers then span the same, and are far from collinear
        fitted = about_mean(design, np.multiply(fitted, inverse, out=fitted)[:, None], roots)[:, 0]
    length = np.sqrt(squares(fitted))
    added = extension(solution.qr, powers(fitted, inverse), residuals.rounding / length)
    projection, spare = added.project(residuals.scaled), residuals.df - added.rank
    value = squares(projection.coordinates) / added.rank / (projection.rss / spare)
    return Computed(value, f_tail(added.rank, spare, value), failure_if(spare <= 0, Failure.NO_DF))


def jarque_bera(context: Context) -> Computed:
    residuals, count = solved_residuals(context), context.design.count
    _, (total, cubes, fourths) = central_sums(residuals.scaled, row_roots(context.design, None))
    total = np.where(total * residuals.rss > residuals.rounding**2, total, np.nan)
    skewness, kurtosis = np.sqrt(count / total) * cubes / total, count * fourths / total**2
    value = count * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)
    return chi_squared(value, np.full(1, 2), residuals.df, residuals)


def check_reset(method: Method, model: Model) -> None:
    require_slope(method, model)
    if not is_ols_or_wls(method):
        raise InputError(f"reset does not apply to {method.name}; expected {methods_that(is_ols_or_wls)}")


register(
    Statistic(
        "breusch_godfrey",
        "n times the share of the residuals' sum of squares that their first `order` lags explain, given "
        "the regressors; chi-squared with `order` df. Lags start at zero and run over the rows that the fit "
        f"uses, in order. {RESIDUALS}",
        "Breusch 1978; Godfrey 1978",
        breusch_godfrey,
        {"order": Option("number", 1, Domain.COUNT)},
        is_test=True,
        in_time_order=True,
        check=require_exogenous,
        reference="`lmtest::bgtest`, for ols. That ignores weights, so for wls it agrees only on the rows "
        "times the roots of their weights",
    )
)
register(
    Statistic(
        "reset",
        "The F test of adding the squares and cubes of the fitted values, with the fit's weights; 2 and "
        "n - k - 2 df, or 1 and n - k - 1 where one of the two is redundant.",
        "Ramsey 1969",
        reset,
        is_test=True,
        check=check_reset,
        reference="`lmtest::resettest`, for ols. That ignores weights; for wls, R `anova` of the two "
        "weighted fits",
    )
)
register(
    Statistic(
        "jarque_bera",
        "n (skewness^2 / 6 + (kurtosis - 3)^2 / 24), from the residuals' central moments with divisor n; "
        f"chi-squared with 2 df. {RESIDUALS}",
        "Jarque and Bera 1980",
        jarque_bera,
        is_test=True,
        reference="`scipy.stats.jarque_bera`",
    )
)
