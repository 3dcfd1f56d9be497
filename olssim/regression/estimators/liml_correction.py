"""LIML's kappa, and the m by m correction that it makes to the second stage of 2SLS."""

import numpy as np

from olssim.core.kernels import Flags, Floats, kernel, shared, squares
from olssim.core.linalg import eigen
from olssim.regression.design.qr import COLLINEAR, QR, Projection
from olssim.regression.estimators.first_stage import FirstStage, drop_rounding


@kernel
def _partial_out_exogenous(fitted: Floats, triangle: Floats, y: Floats, y_noise: Floats, p: int) -> Floats:
    """The coordinates of the endogenous regressors and then y, but for the first p, the exogenous ones."""
    (_, m, d), batch = fitted.shape, len(y)
    out = np.zeros((batch, m + 1, d - p + m + 1))
    for b in range(batch):
        f = shared(len(fitted), b)
        for j in range(m + 1):
            for i in range(d - p):
                out[b, j, i] = fitted[f, j, p + i] if j < m else y[b, p + i]
            for i in range(j + 1):
                out[b, j, d - p + i] = triangle[f, j, i] if j < m else y_noise[b, i]
    return out


@kernel
def _explained_shares(q: Floats, norm_ratio: Floats, excluded: int) -> Floats:
    """Q'Q over the `excluded` instruments' coordinates, whose eigenvalues are the squared correlations."""
    batch, size, _ = q.shape
    shares = np.empty((batch, size, size))
    for b in range(batch):
        for j in range(size):
            for m in range(j + 1):
                # A redundant regressor must not supply the least root. A redundant y is an exact fit,
                # whose root is 0.
                share = 1.0 if m == j < size - 1 and norm_ratio[b, j] == 0 else 0.0
                for i in range(excluded):
                    share += q[b, j, i] * q[b, m, i]
                shares[b, j, m] = shares[b, m, j] = share
    return shares


def kappa_less_one(stage: FirstStage, explained: Floats, noise: Projection) -> Floats:
    """r / (1 - r), for the least squared canonical correlation r of (x, y) with the excluded instruments.
    Unlike the usual eigenproblem, this form needs no inverse and is free of units."""
    y_noise = np.column_stack([noise.coordinates, np.sqrt(noise.rss)])
    y = np.broadcast_to(explained, (len(y_noise), stage.d)).copy()
    drop_rounding(y[:, None], y_noise[:, None], stage.p, stage.d)
    columns = _partial_out_exogenous(stage.fitted, stage.noise.triangle, y, y_noise, stage.p)
    qr = QR.of(columns)
    least = np.fmax(eigen(_explained_shares(qr.q, qr.norm_ratio, stage.d - stage.p))[0][:, -1], 0)
    # Where the instruments explain everything, kappa multiplies zero.
    return np.asarray(least / np.where(least < 1 - COLLINEAR, 1 - least, np.inf))


@kernel
def _endogenous_block(
    directions: Floats, triangle: Floats, y_noise: Floats, excess: Floats
) -> tuple[Floats, Floats]:
    """The endogenous block of X'(I - kappa M)X in the second stage's basis, and the change on the y side."""
    (batch, m), (_, t, k) = y_noise.shape, directions.shape
    block, lost, noise = np.empty((batch, m, m)), np.empty((batch, m)), np.empty((m, m))
    for b in range(batch):
        f = shared(len(directions), b)
        for j in range(m):
            # The first-stage residual of the combination of regressors whose fit is basis vector j.
            along = 0.0
            for i in range(m):
                entry = 0.0
                for c in range(m):
                    entry += directions[f, t - m + c, k - m + j] * triangle[f, c, i]
                noise[j, i] = entry
                along += entry * y_noise[b, i]
            lost[b, j] = excess[b] * along
            for c in range(j + 1):
                product = 0.0
                for i in range(m):
                    product += noise[j, i] * noise[c, i]
                block[b, j, c] = block[b, c, j] = (j == c) - excess[b] * product
    return block, lost


@kernel
def _apply_block_inverse(
    values: Floats,
    axes: Floats,
    lost: Floats,
    q: Floats,
    directions: Floats,
    coordinates: Floats,
    residual: Floats,
) -> tuple[Floats, Floats]:
    """The directions times the block's inverse, and times its inverse root, from its eigenvalues and axes.
    Corrects `coordinates` and `residual` in place."""
    (batch, m), (_, t, k) = values.shape, directions.shape
    sandwich, classical, shift = np.empty((batch, t, k)), np.empty((batch, t, k)), np.empty(m)
    for b in range(batch):
        f, p = shared(len(directions), b), k - m
        for row in range(t):
            for j in range(k):
                sandwich[b, row, j] = classical[b, row, j] = directions[f, row, j] if j < p else 0.0
        for j in range(m):
            shift[j] = coordinates[b, p + j]
            coordinates[b, p + j] -= lost[b, j]
        for c in range(m):
            inverse, along = 1 / values[b, c] if values[b, m - 1] > COLLINEAR else 1.0, 0.0
            for j in range(m):
                along += axes[b, c, j] * coordinates[b, p + j]
            for j in range(m):
                shift[j] -= along * inverse * axes[b, c, j]
            root = np.sqrt(inverse)
            for row in range(t):
                along = 0.0
                for j in range(m):
                    along += axes[b, c, j] * directions[f, row, p + j]
                classical[b, row, p + c] = along * root
                for j in range(m):
                    sandwich[b, row, p + j] += along * inverse * axes[b, c, j]
        for j in range(m):
            for i in range(residual.shape[1]):
                residual[b, i] += shift[j] * q[f, p + j, i]
    return sandwich, classical


def correct_second_stage(
    second: QR, inside: Projection, triangle: Floats, y_noise: Floats, excess: Floats
) -> tuple[Floats, Floats, Flags]:
    """Turns `inside` from 2SLS's projection into LIML's. Returns the directions for its estimates and for
    their classical covariance, and whether the fit is vertical."""
    block, lost = _endogenous_block(second.directions, triangle, y_noise, excess)
    values, axes = eigen(block)
    sandwich, classical = _apply_block_inverse(
        values, axes, lost, second.q, second.directions, inside.coordinates, inside.residual
    )
    inside.rss[:] = squares(inside.residual)
    return sandwich, classical, values[:, -1] <= COLLINEAR
