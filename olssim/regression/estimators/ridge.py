"""Ridge regression, on the coordinates of the regressors in their own orthonormal basis."""

import numpy as np

from olssim.core.kernels import Floats, Ints, kernel, shared
from olssim.core.linalg import eigen
from olssim.dgp.language.domains import Domain
from olssim.regression.covariance.covariance import ErrorCovariance
from olssim.regression.design.design import Design
from olssim.regression.design.qr import COLLINEAR, QR, ROUNDING, Projection
from olssim.regression.estimators.base import Fit, Method, Option, register
from olssim.regression.estimators.scaling import unpenalised_count

GCV_PENALTIES = np.logspace(-6, 4, 101)
# Criteria within this share of each other are tied, as all are for two rows, and the smaller penalty wins.
TIED = 1e-12


@kernel
def _correlations(triangle: Floats, first: int) -> tuple[Floats, Floats]:
    """Each column's length once centred (B, k), and Z'Z for the slopes' coordinates Z, scaled to length 1,
    which has the eigenvalues of their correlation matrix. `first` is 1 after an intercept."""
    batch, k, _ = triangle.shape
    lengths, products = np.zeros((batch, k)), np.zeros((batch, k - first, k - first))
    unit = np.empty(k)
    for b in range(batch):
        for j in range(first, k):
            squares, size = 0.0, j + 1 - first
            for i in range(size):
                unit[i] = triangle[b, j, np.uint64(first + i)]
            for i in range(size):
                squares += unit[i] * unit[i]
            if squares > COLLINEAR**2 * (squares + first * triangle[b, j, 0] ** 2):
                lengths[b, j] = np.sqrt(squares)
                for m in range(size):
                    share = unit[m] / squares
                    for i in range(size):
                        products[b, m, i] += share * unit[i]
    return lengths, products


@kernel
def _gcv_penalties(values: Floats, axes: Floats, coordinates: Floats, residual: Floats, df: Ints) -> Floats:
    """Generalised cross-validation: the penalty over n with the least RSS / (df - trace of the smoother)^2
    (Golub, Heath and Wahba 1979)."""
    (batch, k), m = coordinates.shape, values.shape[1]
    best, rss, left = np.empty(batch), np.empty(len(GCV_PENALTIES)), np.empty(len(GCV_PENALTIES))
    for b in range(batch):
        f, size, outside = shared(len(values), b), 1e-300, 0.0
        for i in range(residual.shape[1]):
            size += abs(residual[b, i])
        for j in range(k - m, k):
            size += abs(coordinates[b, j])
        scale = 1 / size  # so that squares are finite
        for i in range(residual.shape[1]):
            outside += (residual[b, i] * scale) ** 2
        # Counted up from those of least squares, the df keep their digits when almost none are left.
        least_squares_df = df[shared(len(df), b)]
        for j in range(m):
            least_squares_df -= values[f, j] > 0
        for at in range(len(rss)):
            rss[at], left[at] = outside, least_squares_df
        for j in range(m):
            along, value = 0.0, max(values[f, j], 0.0)
            for i in range(m):
                along += axes[f, j, i] * coordinates[b, np.uint64(k - m + i)]
            along *= scale
            for at in range(len(rss)):
                lost = GCV_PENALTIES[at] / (value + GCV_PENALTIES[at])
                rss[at] += (along * lost) ** 2
                left[at] += lost if value else 0.0
        for at in range(len(rss)):
            rss[at] /= left[at] * left[at]
        least, best[b] = np.inf, GCV_PENALTIES[0]
        for at in range(len(rss)):
            if rss[at] < (1 - TIED) * least:
                least, best[b] = rss[at], GCV_PENALTIES[at]
    return best


@kernel
def _augment_rows(triangle: Floats, lengths: Floats, penalties: Floats) -> Floats:
    """One more row for each coefficient pulls it towards zero. `penalties` are over n."""
    k = triangle.shape[1]
    out = np.zeros((max(len(triangle), len(penalties)), k, 2 * k))
    for b in range(len(out)):
        f, root = shared(len(triangle), b), np.sqrt(penalties[shared(len(penalties), b)])
        for j in range(k):
            for i in range(j + 1):
                out[b, j, i] = triangle[f, j, i]
            out[b, j, k + j] = root * lengths[f, j]
    return out


def _penalised_qr(design: Design, whole: QR, penalty: float | Projection) -> QR:
    """For a given penalty, or the one that suits an outcome's projection."""
    regressors, first = [design.layout.regressors], int(design.layout.model.has_intercept)
    lengths, products = design.once("correlations", regressors, lambda: _correlations(whole.triangle, first))

    def decompose(penalties: Floats) -> QR:
        return QR.of(_augment_rows(whole.triangle, lengths, penalties)).solved_for(design.layout.targets)

    if isinstance(penalty, Projection):
        values, axes = design.once("ridge axes", regressors, lambda: eigen(products))
        df = design.count - unpenalised_count(design)
        return decompose(_gcv_penalties(values, axes, penalty.coordinates, penalty.residual, df))
    return design.once(
        ("ridge", penalty), regressors, lambda: decompose(penalty / np.maximum(design.count, 1))
    )


def ridge(design: Design, penalty: float | str) -> Fit:
    """Ridge regression: b = inverse(X'X + penalty I) X'y, for standardised X (Hoerl and Kennard 1970)."""
    whole = design.decomposition
    outside = whole.project(design.y)
    qr = _penalised_qr(design, whole, outside if isinstance(penalty, str) else penalty)
    y = np.zeros((len(outside.coordinates), qr.q.shape[2]))
    y[:, : qr.q.shape[1]] = outside.coordinates
    inside = qr.project(y)
    rounding = (inside.rounding + ROUNDING * np.sqrt(outside.rss))[:, None] * np.sqrt(qr.unit_variance)
    return Fit(qr.estimates(inside.coordinates), rounding=rounding)


def ridge_variance(design: Design, covariance: ErrorCovariance, penalty: float | str) -> Floats | None:
    if isinstance(penalty, str):
        return None
    whole = design.decomposition
    influence = _penalised_qr(design, whole, penalty).outcome_weights
    return covariance.variance(influence[:, :, : whole.q.shape[1]] @ whole.q)


register(
    Method(
        "ridge",
        "Minimises RSS + penalty times the sum of squared slopes, on regressors scaled to variance 1 "
        "(divisor n). `gcv` takes the penalty with the least RSS / (n - 1 - trace)^2 among 101 log-spaced "
        "ones from n/1e6 to 1e4 n, or the smaller in a tie; trace is that of the penalised slopes' hat "
        "matrix.",
        "Hoerl and Kennard 1970; Golub, Heath and Wahba 1979",
        ridge,
        {"penalty": Option("number", "gcv", Domain.NON_NEGATIVE, words=("gcv",))},
        has_own_se=False,
        linear=lambda penalty: penalty != "gcv",
        unbiased=lambda penalty: penalty == 0,
        can_start_mid_block=True,
        regularised=True,
        reference="`MASS::lm.ridge`",
        exact_variance=ridge_variance,
        cost=1.5,
    )
)
