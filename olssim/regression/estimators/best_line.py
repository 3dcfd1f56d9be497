"""Rival criteria for the best fit: the largest residual, and perpendicular distances."""

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, kernel, shared
from olssim.core.linalg import eigen
from olssim.dgp.language.domains import Domain
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR
from olssim.regression.estimators import minimax_kernel
from olssim.regression.estimators.base import Fit, Method, Option, register

# Where the residuals are themselves rounding, this limits the share of them that is taken to be so.
MOST_BLUR = 1e-6
OVERFLOW, NO_FINITE_FIT = int(Failure.OVERFLOW), int(Failure.NO_FINITE_FIT)


def minimax(design: Design) -> Fit:
    """Minimax (Chebyshev) regression: minimises max |y - X b| (Stiefel 1959; Rice 1962)."""
    qr = design.explicit_qr
    projection = qr.project(design.y)
    change, failure = minimax_kernel.minimax(qr.q, projection.residual, design.count)
    return Fit(qr.estimates(projection.coordinates + change), failure[:, None])


@kernel
def _distance_form(directions: Floats, first: int, coordinates: Floats, rss: Floats, ratio: float) -> Floats:
    """The denominator in `tls`, as a matrix (B, k + 1, k + 1). The slopes' directions start at `first`."""
    batch, k = coordinates.shape
    form, row = np.zeros((batch, k + 1, k + 1)), np.empty(k + 1)
    for b in range(batch):
        f, length = shared(len(directions), b), np.sqrt(rss[b])
        form[b, k, k] = ratio
        for j in range(first, directions.shape[1]):
            slope = 0.0
            for i in range(k):
                row[i] = length * directions[f, j, i]
            for i in range(k):
                slope += directions[f, j, i] * coordinates[b, i]
            row[k] = slope
            for m in range(k + 1):
                entry = row[m]
                if entry != 0:
                    for i in range(k + 1):
                        form[b, m, i] += entry * row[i]
    return form


@kernel
def _tls_coordinates(
    values: Floats, axes: Floats, norm_ratio: Floats, coordinates: Floats, rss: Floats, rounding: Floats
) -> tuple[Floats, Codes]:
    """Along the leading eigenvector of the `distance_form`, unless that gives no finite fit."""
    batch, k = coordinates.shape
    moved, failure = np.empty((batch, k)), np.empty(batch, np.uint8)
    for b in range(batch):
        last, length = axes[b, 0, k], np.sqrt(rss[b])
        # The fit is vertical where `last` is zero, and open where the two leading eigenvalues are equal.
        margin = abs(last) * (1 - values[b, 1] / values[b, 0])
        finite = margin > MOST_BLUR or margin * length > rounding[b]
        for j in range(k):
            finite &= norm_ratio[shared(len(norm_ratio), b), j] != 0
        for j in range(k):
            moved[b, j] = coordinates[b, j] + (axes[b, 0, j] * (length / last) if finite else 0.0)
        failure[b] = OVERFLOW if np.isnan(values[b, 0]) else 0 if finite else NO_FINITE_FIT
    return moved, failure


def tls(design: Design, ratio: float) -> Fit:
    """Total least squares: minimises RSS / (ratio + b'b), for the slopes b (Golub and Van Loan 1980).

    Move the least-squares coordinates by sqrt(RSS) e / t, and the slopes b with them by sqrt(RSS) D e / t.
    The sum of squared distances is then RSS (e'e + t^2) / (|sqrt(RSS) D e + b t|^2 + ratio t^2), so the best
    (e, t) is a leading eigenvector, which badly scaled columns do not spoil as they would a trailing one.
    """
    targets, model = design.layout.targets, design.layout.model
    t, k = targets.shape

    def decompose() -> QR:
        slopes = np.eye(k)[int(model.has_intercept) :]
        return design.decomposition.solved_for(np.vstack([targets, slopes]))

    qr = design.once("with slopes", [design.layout.regressors], decompose)
    coordinates, _, rss, rounding = qr.project(design.y)
    values, axes = eigen(_distance_form(qr.directions, t, coordinates, rss, ratio))
    moved, failure = _tls_coordinates(values, axes, qr.norm_ratio, coordinates, rss, rounding)
    estimate = qr.estimates(moved)[:, :t]
    return Fit(estimate, failure[:, None] * ~np.isnan(estimate))


register(
    Method(
        "minimax",
        "Minimises the largest absolute residual exactly. Where several fits do, it takes the one with the "
        "least largest residual among the rows on which they differ, and so on: for groups, the midranges.",
        "Stiefel 1959; Rice 1962",
        minimax,
        has_own_se=False,
        fits_own_effects=True,
        can_start_mid_block=True,
        df="",
        reference="the linear programme, by `scipy.optimize.linprog`",
        cost=4,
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
        has_own_se=False,
        can_start_mid_block=True,
        df="",
        reference="the last principal axis, by R `prcomp`",
        example={"ratio": 2},
        tail=lambda layout, ratio: 1.0,
        sensitive_to=("units",),
        cost=1.5,
    )
)
