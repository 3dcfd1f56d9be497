"""Classroom rivals to least squares: the line through two points, each a weighted mean of rows.

The weights depend on x alone, so the estimates are linear in the outcome and unbiased wherever OLS is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from olssim.design.design import Design
from olssim.errors import InputError
from olssim.estimators.base import Fit, Method, register
from olssim.kernels import Flags, Floats, sum_of_squares
from olssim.language.formula import Model
from olssim.noise.covariance import Covariance

# From x and the places that hold a row, each row's weight in the left point and in the right one.
Split = Callable[[Floats, Flags], tuple[Floats, Floats]]


def extremes(x: Floats, present: Flags) -> tuple[Floats, Floats]:
    lowest = np.where(present, x, np.inf).min(axis=1, keepdims=True)
    highest = np.where(present, x, -np.inf).max(axis=1, keepdims=True)
    return 1.0 * ((x == lowest) & present), 1.0 * ((x == highest) & present)


def halves(x: Floats, present: Flags) -> tuple[Floats, Floats]:
    x = np.where(present, x, np.inf)
    count = present.sum(axis=1, keepdims=True)
    median = np.take_along_axis(np.sort(x, axis=1), np.maximum(count - 1, 0) // 2, axis=1)
    below, tied = x < median, x == median
    share = (count / 2 - below.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    lower = below + share * tied
    return lower, present - lower


def reader(design: Design, split: Split) -> Floats:
    """(B or 1, 2, n): these weights times an outcome are its line's coordinates in the factor's basis."""

    def reciprocal(values: Floats) -> Floats:
        total = values.sum(axis=1, keepdims=True)
        return 1 / np.where(total > 0, total, np.inf)

    def compute() -> Floats:
        constant, centred = design.factor.q[:, 0], design.factor.q[:, 1]
        x = design.column(design.layout.model.columns[1])
        left, right = (weights * reciprocal(weights) for weights in split(x, design.rows.present))
        rise, middle = right - left, (left + right) / 2
        slope = rise * reciprocal(rise * centred)
        level = middle - slope * (middle * centred).sum(axis=1, keepdims=True)
        return np.stack([level * constant[:, :1] * design.count[:, None], slope], axis=1)

    return design.once(split, [design.layout.regressors], compute)


def line(split: Split, design: Design) -> Fit:
    """As a correction to least squares, which keeps the outcome's offset out of the sums."""
    factor, weights = design.factor, reader(design, split)
    projection = factor.project(design.y)
    change = (weights * projection.residual[:, None]).sum(axis=2)
    rounding = projection.rounding[:, None] * np.sqrt(sum_of_squares(factor.directions @ weights))
    return Fit(factor.estimates(projection.coordinates + change), rounding=rounding)


def line_variance(split: Split, design: Design, covariance: Covariance) -> Floats:
    return covariance.variance(design.factor.directions @ reader(design, split))


def require_line(name: str, model: Model) -> None:
    if not model.has_intercept or len(model.names) != 2:
        raise InputError(
            f"{name} found the terms {', '.join(model.names)}; expected an intercept and one slope, "
            "as in y ~ x"
        )


def register_line(name: str, formula: str, citation: str, split: Split) -> None:
    register(
        Method(
            name,
            formula,
            citation,
            partial(line, split),
            inference="none",
            df="",
            reference="the definition, written out in R",
            exact_variance=partial(line_variance, split),
            check=partial(require_line, name),
            absorbs=False,
            cost=3,
        )
    )


register_line(
    "endpoints",
    "The line through the points with the least and the greatest x. Rows that tie for either are averaged.",
    "Kmenta 1971",
    extremes,
)
register_line(
    "split_means",
    "The line through the means of the lower and the upper half of the rows, by x. Rows at the median are "
    "shared, all alike, so that each half weighs n / 2: the middle one of an odd count is half in each.",
    "Wald 1940",
    halves,
)
