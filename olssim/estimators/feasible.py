"""Feasible GLS for errors whose variance differs between rows."""

from dataclasses import replace

import numpy as np

from olssim.design.absorb import Absorber, stacked
from olssim.design.design import Design
from olssim.design.factor import Factor
from olssim.estimators.base import Columns, Fit, Method, Option, failing, register
from olssim.estimators.least_squares import least_squares
from olssim.failures import Failure
from olssim.kernels import Floats


def variance_factor(design: Design, variance: Columns | None) -> Factor:
    """Of an intercept and the terms that explain the variance."""
    model = design.layout.model
    if variance is None and model.has_intercept:
        return design.factor
    nodes = variance.nodes if variance else model.columns

    def factorise() -> Factor:
        columns = [design.rows.present.astype(float), *map(design.column, nodes)]
        return Factor.of(stacked([column[:, None] for column in columns]), np.zeros((0, len(columns))))

    return design.once("variance terms", nodes, factorise)


def fgls(design: Design, variance: Columns | None) -> Fit:
    first, present = design.factor.project(design.y), design.rows.present
    sizes = np.abs(first.residual)
    zero = sizes <= first.rounding[:, None]
    logs = np.log(np.where(zero, 1, sizes))
    roots = np.exp(variance_factor(design, variance).project(logs).residual - logs) * present

    def weigh(columns: Floats) -> Floats:
        return columns * roots[:, None]

    effects = Absorber(design.factors(), design.rows, weigh) if design.layout.model.absorbed else None
    factor = Factor.of(weigh(design.x()), design.layout.targets, effects)
    fit = least_squares(design, factor, design.y * roots, roots)
    # An exact fit is the same under any weights, so it stands.
    undefined = (zero & present).any(axis=1) & ~zero.all(axis=1)
    return replace(fit, failure=failing(undefined, Failure.ZERO_RESIDUAL))


register(
    Method(
        "fgls",
        "Regresses the log squared OLS residuals on an intercept and `variance` (by default the regressors, "
        "without absorbed effects), then fits `wls` with weights 1 / exp(fitted value). Inference takes the "
        "weights as known. A zero residual is a failure, unless the whole fit is exact.",
        "Harvey 1976",
        fgls,
        {"variance": Option("terms")},
        inference="robust",
        reference="R `lm`, step by step",
        cost=4,
    )
)
