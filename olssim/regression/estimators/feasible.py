"""Feasible GLS for errors whose variance differs between rows."""

from dataclasses import replace

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Flags, Floats, Ints, kernel, shared
from olssim.regression.design.absorb import Absorber
from olssim.regression.design.design import Design, side_by_side
from olssim.regression.design.qr import QR
from olssim.regression.design.rows import Weighting
from olssim.regression.estimators.base import Columns, Fit, Method, Option, failing, register
from olssim.regression.estimators.least_squares import least_squares


def _variance_qr(design: Design, variance: Columns | None) -> QR:
    """Of an intercept and the terms that explain the variance."""
    model = design.layout.model
    if variance is None and model.has_intercept:
        return design.qr
    nodes = variance.nodes if variance else model.columns

    def decompose() -> QR:
        columns = [design.rows.present.astype(float), *map(design.column, nodes)]
        return QR.of(side_by_side(columns))

    return design.once("variance terms", nodes, decompose)


@kernel
def _residual_sizes(residual: Floats, rounding: Floats, count: Ints) -> tuple[Floats, Flags]:
    """The absolute residuals with 1 in place of zero, and whether a zero leaves the weights undefined."""
    batch, n = residual.shape
    sizes, undefined = np.empty((batch, n)), np.empty(batch, np.bool_)
    for b in range(batch):
        zeros, least = 0, rounding[b]
        for i in range(n):
            size = abs(residual[b, i])
            sizes[b, i] = 1.0 if size <= least else size
            zeros += size <= least
        # Dropped rows are zero too. An exact fit is the same under any weights, so it stands.
        undefined[b] = n - count[shared(len(count), b)] < zeros < n
    return sizes, undefined


def fgls(design: Design, variance: Columns | None) -> Fit:
    """Feasible GLS for multiplicative heteroscedasticity: weights exp(-z'g), where g is from the regression
    of log e^2 on z (Harvey 1976)."""
    first = design.qr.project(design.y)
    sizes, undefined = _residual_sizes(first.residual, first.rounding, design.count)
    logs = np.log(sizes, out=sizes)
    # The roots of the weights are exp(-fitted logs), computed in the residual's place.
    roots = _variance_qr(design, variance).project(logs).residual
    np.exp(np.subtract(roots, logs, out=roots), out=roots)
    if not design.rows.complete:
        roots *= design.rows.present
    absorbed = design.layout.model.absorbed
    effects = Absorber(design.fixed_effects(), design.rows, Weighting(roots)) if absorbed else None
    qr = QR.of(design.x(roots), effects).solved_for(design.layout.targets)
    fit = least_squares(design, qr, design.y * roots, roots)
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
        has_scores=True,
        is_least_squares=True,
        has_anova=True,
        can_start_mid_block=True,
        reference="R `lm`, step by step",
        cost=2.5,
    )
)
