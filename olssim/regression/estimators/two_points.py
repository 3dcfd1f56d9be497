"""Classroom rivals to least squares: the line through two points, each a weighted mean of rows.

The weights depend on x alone, so the estimates are linear in the outcome and unbiased wherever OLS is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from olssim.core.errors import InputError
from olssim.core.kernels import Floats, Ints, kernel, shared
from olssim.dgp.language.formula import Model
from olssim.regression.covariance.covariance import ErrorCovariance
from olssim.regression.design.design import Design
from olssim.regression.estimators.base import Fit, Method, register

# From x and its count of rows: two cuts, and the weight of the rows up to the first and from the second on.
Split = Callable[[Floats, Ints], Floats]


@kernel
def extremes(x: Floats, count: Ints) -> Floats:
    cuts = np.ones((len(x), 3))
    for b in range(len(x)):
        lowest = highest = x[b, 0]
        for i in range(count[shared(len(count), b)]):
            lowest, highest = min(lowest, x[b, i]), max(highest, x[b, i])
        cuts[b, 0], cuts[b, 1] = lowest, highest
    return cuts


def halves(x: Floats, count: Ints) -> Floats:
    count = count[: len(x)]
    if (count < x.shape[1]).any():
        x = np.where(np.arange(x.shape[1]) < count[:, None], x, np.inf)
    median = np.sort(x, axis=1)[np.arange(len(x)), np.maximum(count - 1, 0) // 2]
    return np.stack(np.broadcast_arrays(median, median, count / 2), axis=1)


@kernel
def _line_weights(x: Floats, q: Floats, count: Ints, cuts: Floats) -> Floats:
    """The rows at a cut share the weight that those beyond it leave."""
    out = np.zeros(q.shape)
    for b in range(len(out)):
        f, n = shared(len(x), b), count[shared(len(count), b)]
        low, high, mass = cuts[f, 0], cuts[f, 1], cuts[f, 2]
        below = at_low = at_high = above = 0
        for i in range(n):
            below += x[f, i] < low
            at_low += x[f, i] == low
            at_high += x[f, i] == high
            above += x[f, i] > high
        low_share, high_share = (mass - below) / at_low, (mass - above) / at_high
        run = centre = 0.0
        for i in range(n):
            left = 1.0 if x[f, i] < low else low_share if x[f, i] == low else 0.0
            right = 1.0 if x[f, i] > high else high_share if x[f, i] == high else 0.0
            out[b, 0, i], out[b, 1, i] = left + right, right - left
        for i in range(n):  # in the loop that writes, the order of the sums could depend on addresses
            run += out[b, 1, i] * q[b, 1, i]
            centre += out[b, 0, i] * q[b, 1, i]
        per_run, level = 1 / run if run > 0 else 0.0, q[b, 0, 0] * n / (2 * mass)
        for i in range(n):
            out[b, 1, i] *= per_run
            out[b, 0, i] = (out[b, 0, i] - out[b, 1, i] * centre) * level
    return out


def _outcome_weights(design: Design, split: Split) -> Floats:
    """(B or 1, 2, n): these weights times an outcome are its line's coordinates in the basis Q."""

    def compute() -> Floats:
        x = design.column(design.layout.model.columns[1])
        return _line_weights(x, design.qr.q, design.count, split(x, design.count))

    return design.once(split, [design.layout.regressors], compute)


@kernel
def _add_residual_line(weights: Floats, directions: Floats, residual: Floats, coordinates: Floats) -> Floats:
    """Adds the residual's line to the coordinates. Returns the length of each estimate's weights."""
    lengths = np.empty((len(residual), directions.shape[1]))
    for b in range(len(residual)):
        f, level, slope, levels, both, slopes = shared(len(weights), b), 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(residual.shape[1]):
            one, other = weights[f, 0, i], weights[f, 1, i]
            level, slope = level + one * residual[b, i], slope + other * residual[b, i]
            levels, both, slopes = levels + one * one, both + one * other, slopes + other * other
        coordinates[b, 0] += level
        coordinates[b, 1] += slope
        for t in range(directions.shape[1]):
            one, other = directions[f, t, 0], directions[f, t, 1]
            lengths[b, t] = np.sqrt(abs(one * one * levels + 2 * one * other * both + other * other * slopes))
    return lengths


def _two_point_line(split: Split, design: Design) -> Fit:
    """The line through two weighted means: slope = (y2 - y1) / (x2 - x1) (Wald 1940). It is computed as a
    correction to least squares, which keeps the outcome's offset out of the sums."""
    qr = design.qr
    coordinates, residual, _, rounding = qr.project(design.y)
    lengths = _add_residual_line(_outcome_weights(design, split), qr.directions, residual, coordinates)
    return Fit(qr.estimates(coordinates), rounding=rounding[:, None] * lengths)


def _line_variance(split: Split, design: Design, covariance: ErrorCovariance) -> Floats:
    return covariance.variance(design.qr.directions @ _outcome_weights(design, split))


def _require_line(name: str, model: Model) -> None:
    if not model.has_intercept or len(model.names) != 2:
        raise InputError(
            f"{name} found the terms {', '.join(model.names)}; expected an intercept and one slope, "
            "as in y ~ x"
        )


def _register_line(name: str, formula: str, citation: str, split: Split) -> None:
    register(
        Method(
            name,
            formula,
            citation,
            partial(_two_point_line, split),
            has_own_se=False,
            linear=True,
            unbiased=True,
            can_start_mid_block=True,
            df="",
            reference="the definition, written out in R",
            exact_variance=partial(_line_variance, split),
            check=partial(_require_line, name),
            absorbs=False,
            cost=1.5,
        )
    )


_register_line(
    "endpoints",
    "The line through the points with the least and the greatest value of the regressor. Rows that tie for "
    "either are averaged.",
    "Kmenta 1971",
    extremes,
)
_register_line(
    "split_means",
    "The line through the means of the lower and the upper half of the rows, by the regressor. Rows at the "
    "median are shared, all alike, so that each half weighs n / 2: the middle one of an odd count is half "
    "in each.",
    "Wald 1940",
    halves,
)
