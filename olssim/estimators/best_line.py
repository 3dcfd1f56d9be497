"""Rival criteria for the best fit: the largest residual, and perpendicular distances."""

import numpy as np

from olssim.design.design import Design
from olssim.design.factor import Factor
from olssim.estimators import minimax_kernel
from olssim.estimators.base import Fit, Method, Option, register
from olssim.failures import Failure
from olssim.language.domains import Domain

# Where the residuals are themselves rounding, this limits the share of them that is taken to be so.
MOST_BLUR = 1e-6


def minimax(design: Design) -> Fit:
    factor = design.explicit_factor
    projection = factor.project(design.y)
    change, failure = minimax_kernel.minimax(factor.q, projection.residual, design.count)
    return Fit(factor.estimates(projection.coordinates + change), failure[:, None])


def tls(design: Design, ratio: float) -> Fit:
    """Move the least-squares coordinates by sqrt(RSS) e / t, and the slopes b with them by sqrt(RSS) D e / t.
    The sum of squared distances is then RSS (e'e + t^2) / (|sqrt(RSS) D e + b t|^2 + ratio t^2), so the best
    (e, t) is a leading eigenvector, which badly scaled columns do not spoil as they would a trailing one."""
    targets, model = design.layout.targets, design.layout.model
    t, k = targets.shape

    def factorise() -> Factor:
        slopes = np.eye(k)[int(model.has_intercept) :]
        return Factor.of(design.x(), np.vstack([targets, slopes]), design.absorber())

    factor = design.once("with slopes", [design.layout.regressors], factorise)
    projection = factor.project(design.y)
    length, directions = np.sqrt(projection.rss), factor.directions[:, t:]
    with np.errstate(all="ignore"):
        slopes = directions @ projection.coordinates[:, :, None]
        stretch = np.concatenate([length[:, None, None] * directions, slopes], axis=2)
        form = stretch.transpose(0, 2, 1) @ stretch
        form[:, k, k] += ratio
        overflow = ~np.isfinite(form).all(axis=(1, 2))
        form[overflow] = 0
        values, vectors = np.linalg.eigh(form)
        e, last = vectors[:, :k, k], vectors[:, k, k]
        # The fit is vertical where `last` is zero, and open where the two leading eigenvalues are equal.
        margin = np.abs(last) * (1 - values[:, k - 1] / values[:, k])
        finite = (margin > np.fmin(projection.rounding / length, MOST_BLUR)) & factor.shrinkage.all(axis=1)
        move = np.where(finite[:, None], e * (length / last)[:, None], 0)
    estimate = factor.estimates(projection.coordinates + move)[:, :t]
    failure = np.where(overflow, Failure.OVERFLOW, ~finite * Failure.NO_FINITE_FIT)
    return Fit(estimate, (failure[:, None] * ~np.isnan(estimate)).astype(np.uint8))


register(
    Method(
        "minimax",
        "Minimises the largest absolute residual exactly. Where several fits do, it takes the one with the "
        "least largest residual among the rows on which they differ, and so on: for groups, the midranges.",
        "Stiefel 1959; Rice 1962",
        minimax,
        inference="none",
        df="",
        reference="the linear programme, by `scipy.optimize.linprog`",
        cost=8,
    )
)
register(
    Method(
        "tls",
        "Minimises RSS / (ratio + the sum of squared slopes): with `ratio` 1, the sum of squared "
        "perpendicular distances. `ratio` is the outcome's error variance over that of each regressor; the "
        "intercept and absorbed effects have no error. Collinear regressors leave no finite fit. With "
        "normal errors the slopes have no mean, which shows where the relation is weak: read the median.",
        "Pearson 1901; Deming 1943; Golub and Van Loan 1980",
        tls,
        {"ratio": Option("number", 1.0, Domain.POSITIVE)},
        inference="none",
        df="",
        reference="the last principal axis, by R `prcomp`",
        example={"ratio": 2},
        tail=lambda layout, ratio: 1.0,
        sensitive_to=("units",),
        cost=4,
    )
)
