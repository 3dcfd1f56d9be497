"""The covariance of an MM-estimate, allowing for heteroscedasticity and for the estimation of its scale."""

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats
from olssim.core.linalg import SMALLEST_PIVOT
from olssim.regression.estimators.mm_kernel import M_TUNING, S_TUNING


def mm_covariance(
    q: Floats, y: Floats, present: Flags, final: Floats, initial: Floats, scale: Floats
) -> tuple[Floats, Codes]:
    """The covariance (B, k, k) of the MM coordinates, and a `Failure` code (B,).

    With u the MM residuals and v the S residuals, both in scales, psi the MM score and rho the S loss:

        H = q diag(psi'(u)) q',    a = q (u psi'(u)) / sum v rho'(v),    m = q (psi(u) rho(v)),
        covariance = scale^2 H^-1 (q diag(psi(u)^2) q' - a m' - m a' + sum(rho(v)^2 - 1/4) a a') H^-1.

    In a small sample this can have a negative variance.
    """
    usable = (scale > 0) & (scale < np.inf)
    unit = np.where(usable, scale, np.inf)[:, None]

    def in_cutoffs(coordinates: Floats, tuning: float) -> Floats:
        residuals = y - (coordinates[:, None] @ q)[:, 0]
        return np.clip(residuals / (tuning * unit), -1, 1)

    def gram(weights: Floats) -> Floats:
        return (q * weights[:, None]) @ q.transpose(0, 2, 1)

    u, v = in_cutoffs(final, M_TUNING), in_cutoffs(initial, S_TUNING)
    inside, s_inside = 1 - u * u, 1 - v * v
    psi, slope = M_TUNING * u * inside**2, inside * (5 * inside - 4)
    rho = 1 - s_inside * s_inside**2
    a = q @ (M_TUNING * u * slope / (6 * (v * s_inside) ** 2).sum(axis=1, keepdims=True))[:, :, None]
    cross = a * (q @ (psi * rho)[:, :, None]).transpose(0, 2, 1)
    spread = ((rho**2 - 0.25) * present).sum(axis=1)[:, None, None]
    middle = gram(psi**2) - cross - cross.transpose(0, 2, 1) + spread * a * a.transpose(0, 2, 1)

    unused = np.count_nonzero(q, axis=2) == 0
    curvatures, axes = np.linalg.eigh(gram(slope) + unused[:, None] * np.eye(q.shape[1]))
    inverse = (axes / curvatures[:, None] * unit[:, None]) @ axes.transpose(0, 2, 1)
    flat = np.abs(curvatures).min(axis=1) <= SMALLEST_PIVOT
    failure = np.where(usable, flat * Failure.NO_DENSITY, Failure.ZERO_SE).astype(np.uint8)
    return np.where(failure[:, None, None], np.nan, inverse @ middle @ inverse), failure
