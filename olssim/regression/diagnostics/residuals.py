"""A fit's residuals, whatever its method."""

from typing import NamedTuple

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats, Ints, aligned, kernel, shared, squares
from olssim.regression.design.design import Design
from olssim.regression.design.qr import ROUNDING
from olssim.regression.diagnostics.statistic import Context


class Residuals(NamedTuple):
    """`values` (B or 1, n), their sum of squares, the length that is only rounding, and n - k."""

    values: Floats
    rss: Floats
    rounding: Floats
    df: Ints

    @property
    def failure(self) -> Codes:
        return failure_if(np.isnan(self.rss), Failure.UNIDENTIFIED)

    @property
    def scaled(self) -> Floats:
        """To length 1, so that no power overflows. NaN for an exact fit, which leaves nothing to test."""
        length = np.sqrt(self.rss)
        return self.values * np.where((length > self.rounding) & (self.df > 0), 1 / length, np.nan)[:, None]


def failure_if(condition: Flags | np.bool_, failure: Failure) -> Codes:
    return np.asarray(condition) * np.uint8(failure)


def roots_of(context: Context) -> Floats | None:
    """The square roots of a weighted fit's weights."""
    return context.fit.solution.roots if context.fit.solution else None


def row_roots(design: Design, roots: Floats | None) -> Floats:
    """Those of the weights, which are otherwise 1 in the rows that are present."""
    return design.rows.present.astype(float) if roots is None else np.ascontiguousarray(roots)


def about_mean(design: Design, columns: Floats, roots: Floats | None = None) -> Floats:
    """Columns (B or 1, k, n) less their weighted means, times the roots of the weights."""
    roots = row_roots(design, roots)
    out = aligned(max(len(columns), len(roots)), *columns.shape[1:])
    _centre(out, np.ascontiguousarray(columns), roots)
    return out


@kernel
def _weighted_means(columns: Floats, roots: Floats) -> Floats:
    out, total = np.empty((max(len(columns), len(roots)), columns.shape[1])), 0.0
    for b in range(len(out)):
        c, r = shared(len(columns), b), shared(len(roots), b)
        if r == b:  # shared weights are summed once
            total = 0.0
            for i in range(roots.shape[1]):
                total += roots[r, i] * roots[r, i]
        for j in range(out.shape[1]):
            weighted = 0.0
            for i in range(roots.shape[1]):
                weighted += roots[r, i] * roots[r, i] * columns[c, j, i]
            out[b, j] = weighted / total
    return out


@kernel
def _centre(out: Floats, columns: Floats, roots: Floats) -> None:
    means = _weighted_means(columns, roots)
    for b in range(len(out)):
        c, r = shared(len(columns), b), shared(len(roots), b)
        for j in range(out.shape[1]):
            mean = means[b, j]
            for i in range(out.shape[2]):
                out[b, j, i] = (columns[c, j, i] - mean) * roots[r, i]


@kernel
def _power_sums(column: Floats, means: Floats, roots: Floats) -> Floats:
    """(3, B): the sums of the squares, cubes and fourth powers of (column - mean) times roots."""
    out = np.empty((3, len(means)))
    for b in range(len(means)):
        c, r = shared(len(column), b), shared(len(roots), b)
        second = third = fourth = 0.0
        for i in range(column.shape[1]):
            value = (column[c, i] - means[b]) * roots[r, i]
            square = value * value
            second, third, fourth = second + square, third + square * value, fourth + square * square
        out[0, b], out[1, b], out[2, b] = second, third, fourth
    return out


def central_sums(column: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of a column (B or 1, n), and the `power_sums` about it."""
    means = _weighted_means(column[:, None], roots)[:, 0]
    return means, _power_sums(column, means, roots)


@kernel
def _subtract_multiple(errors: Floats, coefficients: Floats, j: int, column: Floats) -> None:
    for b in range(len(errors)):
        coefficient, c = coefficients[shared(len(coefficients), b), j], shared(len(column), b)
        for i in range(errors.shape[1]):
            errors[b, i] -= coefficient * column[c, i]


def errors_of(design: Design, coefficients: Floats) -> Floats:
    """y - X b."""
    columns = design.columns()
    errors = aligned(max(map(len, (design.y, coefficients, *columns))), design.sample.n)
    errors[:] = design.y
    for j, column in enumerate(columns):
        _subtract_multiple(errors, np.ascontiguousarray(coefficients), j, column)
    return errors


def solved_residuals(context: Context) -> Residuals:
    """Those of the regression that the method solves, after any weighting or other map of the rows."""
    fit = context.fit
    if fit.solution is None:
        return _from_coefficients(context)
    _, values, rss, rounding = fit.solution.projection
    return Residuals(values, rss, rounding, fit.solution.df)


def outcome_residuals(context: Context) -> Residuals:
    """y - X b, times the roots of any weights. A solution has them even where some term is not identified."""
    solution = context.fit.solution
    if solution and (solution.roots is not None or context.method.is_ols):
        return solved_residuals(context)
    return _from_coefficients(context)


def _from_coefficients(context: Context) -> Residuals:
    design, fit = context.whole
    values, size = errors_of(design, fit.estimate), np.sqrt(squares(design.y))
    for j, column in enumerate(design.columns()):
        size = size + np.abs(fit.estimate[:, j]) * np.sqrt(squares(column))
    if absorber := design.absorber():
        values = absorber(values[:, None], ROUNDING)[:, 0]
    df = design.count - design.qr.rank + (0 if fit.dropped is None else fit.dropped.sum(axis=1))
    return Residuals(values, squares(values), ROUNDING * size, df)
