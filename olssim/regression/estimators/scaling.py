"""Centring and scaling for the methods that shrink slopes, and the way back to the model's own units."""

from typing import NamedTuple

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, kernel, shared
from olssim.regression.design.design import Design
from olssim.regression.design.qr import COLLINEAR, QR, ROUNDING
from olssim.regression.design.targets import target_estimates


class Standardised(NamedTuple):
    """The regressors (B or 1, k, n), centred and scaled, their scales (B or 1, k) and the means taken off.
    The scale is 0 for the intercept and for a column that does not vary."""

    slopes: Floats
    scales: Floats
    means: Floats


@kernel
def _centring_loop(
    x: Floats, count: Ints, intercept: bool, least: float, scaled: bool
) -> tuple[Floats, Floats]:
    """In place; returns the scales and the means. A column with `least` of its length left becomes zero."""
    batch, k, _ = x.shape
    scales, means = np.empty((batch, k)), np.empty((batch, k))
    for b in range(batch):
        n = count[shared(len(count), b)]
        for j in range(k):
            total = whole = left = 0.0
            for i in range(n):
                total += x[b, j, i]
                whole += x[b, j, i] * x[b, j, i]
            mean = means[b, j] = total / n if intercept and n else 0.0
            for i in range(n):
                x[b, j, i] -= mean
                left += x[b, j, i] * x[b, j, i]
            constant = left <= least * least * whole and (scaled or whole < np.inf)
            scales[b, j] = 0.0 if constant else np.sqrt(left / n)
            if scaled or constant:
                inverse = 0.0 if constant else 1 / scales[b, j]
                for i in range(n):
                    x[b, j, i] *= inverse
    return scales, means


def _centre_columns(design: Design, columns: Floats, least: float, scaled: bool) -> Standardised:
    """Less what is fitted without a penalty: the intercept, or the absorbed effects. Overwrites `columns`."""
    if absorber := design.absorber():
        columns = absorber(columns, least)
    intercept = design.layout.model.has_intercept
    return Standardised(columns, *_centring_loop(columns, design.count, intercept, least, scaled))


def unpenalised_count(design: Design) -> Ints:
    absorber = design.absorber()
    return absorber.rank if absorber else np.full(1, int(design.layout.model.has_intercept))


def standardise_regressors(design: Design) -> Standardised:
    regressors = [design.layout.regressors]
    return design.once(
        "standardised", regressors, lambda: _centre_columns(design, design.x(), COLLINEAR, True)
    )


def centre_outcome(design: Design) -> Floats:
    """(B or 1, n). An outcome that does not vary is exactly zero, so that no method fits its rounding."""
    return _centre_columns(design, design.y[:, None].copy(), ROUNDING, False).slopes[:, 0]


@kernel
def _unscale_slopes(slopes: Floats, scales: Floats, means: Floats, level: Floats, intercept: bool) -> Floats:
    """`level` is the outcome's mean."""
    coefficients = np.empty(slopes.shape)
    for b in range(len(slopes)):
        f, left = shared(len(scales), b), level[shared(len(level), b)]
        for j in range(slopes.shape[1]):
            coefficients[b, j] = slopes[b, j] / (scales[f, j] if scales[f, j] > 0 else np.inf)
        # In the loop that writes, the order of this sum would depend on addresses.
        for j in range(slopes.shape[1]):
            left -= means[f, j] * coefficients[b, j]
        if intercept:
            coefficients[b, 0] = left
    return coefficients


def estimate_targets(design: Design, slopes: Floats, tied: Flags | None = None) -> Floats:
    """The reported terms (B, t), from the coefficients (B, k) of the standardised regressors.

    Nothing shrinks a column that does not vary, and the method is indifferent among the `tied` ones. A term
    is NaN if a linear dependence among all those leaves it open.
    """
    (_, scales, means), has_intercept = standardise_regressors(design), design.layout.model.has_intercept
    level = design.y.sum(axis=1) / np.maximum(design.count, 1)
    coefficients = _unscale_slopes(np.ascontiguousarray(slopes), scales, means, level, has_intercept)
    targets = design.layout.targets
    estimate = target_estimates(targets[None], np.zeros((1, len(targets))), coefficients)
    free = np.broadcast_to(scales == 0, slopes.shape) | (False if tied is None else tied)
    doubtful = (free & (coefficients == 0))[:, int(has_intercept) :].any(axis=1) | (design.count == 0)
    if doubtful.any():
        estimate[doubtful] = np.where(
            _unidentified_targets(design, free, doubtful), np.nan, estimate[doubtful]
        )
    return estimate


def _unidentified_targets(design: Design, free: Flags, replications: Flags) -> Flags:
    """Which terms are not identified in these replications, when only the free coefficients may move."""
    x = absorber(design.x()) if (absorber := design.absorber()) else design.x()
    x = np.broadcast_to(x, (len(free), *x.shape[1:]))[replications]
    free = free[replications]
    columns = np.flatnonzero(free.any(axis=0))
    free = free[:, columns, None]
    # One more row for each coefficient pins it, unless it is free.
    augmented = np.concatenate([x[:, columns] * free, np.eye(len(columns)) * ~free], axis=2)
    targets = np.ascontiguousarray(design.layout.targets[:, columns])
    return np.isnan(QR.of(np.ascontiguousarray(augmented)).solved_for(targets).unit_variance)
