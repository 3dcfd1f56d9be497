"""What the tests that regress a fit's residuals on more columns share."""

import numpy as np

from olssim.core.errors import InputError
from olssim.core.failures import Failure
from olssim.core.kernels import Floats, Ints, aligned, kernel, shared, sum_of_squares
from olssim.dgp.language.formula import Model
from olssim.regression.design.qr import COLLINEAR, QR, REPEAT, remove_four, squared_length
from olssim.regression.diagnostics.base import Computed
from olssim.regression.diagnostics.residuals import (
    Residuals,
    failure_if,
)
from olssim.regression.diagnostics.tails import chi_squared_tail
from olssim.regression.estimators.base import Method

RESIDUALS = "The residuals are the method's own, after any weighting or whitening."


@kernel
def beside(rest: Floats, extras: Floats, q: Floats) -> Floats:
    """`rest` gets what the basis q leaves of each column. Returns its squared length."""
    lengths, k = np.empty(rest.shape[:2]), q.shape[1]
    overlaps = np.zeros((rest.shape[1], k))
    for b in range(len(rest)):
        e, f = shared(len(extras), b), shared(len(q), b)
        for j in range(rest.shape[1]):
            for i in range(rest.shape[2]):
                rest[b, j, i] = extras[e, j, i]
            whole = squared_length(rest, b, j)
            for _ in range(2):
                for m in range(0, k, 4):
                    remove_four(q, f, m, k, rest, b, j, overlaps)
                lengths[b, j] = squared_length(rest, b, j)
                if not lengths[b, j] < REPEAT**2 * whole:
                    break
    return lengths


def extension(base: QR, extras: Floats, noise: Floats) -> QR:
    """A basis for what some columns add to those of `base`. Computed columns inherit rounding, which is the
    share `noise` (B or 1,) of their length, and one that adds no more than that adds nothing."""
    least = np.maximum(noise, COLLINEAR)[:, None] * np.sqrt(sum_of_squares(extras))
    extras = base.effects(extras) if base.effects else extras
    while True:
        rest = aligned(max(len(extras), len(base.q)), *extras.shape[1:])
        lengths = beside(rest, extras, base.q)
        qr = QR.of(rest)
        spurious = qr.norm_ratio * least > np.sqrt(lengths)
        if not spurious.any():
            return qr
        extras = np.where(spurious[:, :, None], 0.0, extras)


def chi_squared(value: Floats, df: Ints, spare: Ints, residuals: Residuals) -> Computed:
    """`spare` is the residual degrees of freedom of the auxiliary regression."""
    value = np.where(df > 0, np.maximum(value, 0), np.nan)
    return Computed(
        value,
        chi_squared_tail(df, value),
        np.maximum(residuals.failure, failure_if(spare <= 0, Failure.NO_DF)),
    )


def require_exogenous(method: Method, model: Model, **options: float) -> None:
    if method.has_instruments:
        raise InputError(
            f"this test needs exogenous regressors, and {method.name} has instruments; expected none"
        )
