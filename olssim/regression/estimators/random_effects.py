"""Feasible GLS for errors that share a random effect within each group."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Floats, Ints, kernel, shared, sum_of_squares
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.groups import Groups
from olssim.regression.design.absorb import Absorber
from olssim.regression.design.design import Design
from olssim.regression.design.qr import COLLINEAR, QR, Projection
from olssim.regression.estimators.base import Fit, Method, Option, failing, register
from olssim.regression.estimators.least_squares import Reduction, reduced_fit


class WithinBetween(NamedTuple):
    """The factors of the regressors `within` and `between` the groups, and their `means` (B or 1, k, G).
    `sizes` and `shares` (B or 1, G) are each group's rows and 1 over that, or 0 for an empty group."""

    groups: Groups
    sizes: Floats
    shares: Floats
    means: Floats
    within: QR
    between: QR


def _decompose_panel(design: Design, group: Node) -> WithinBetween:
    groups, x = design.groups(group), design.x()
    demean = design.once("demean", [group], lambda: Absorber([groups], design.rows))
    if group.draws:  # their number would depend on the batch, and with it the rounding of sums over them
        groups = Groups(groups.codes, design.sample.n)
    sizes = groups.sums(design.rows.present[:, None].astype(float))[:, 0]
    shares = (sizes > 0) / np.maximum(sizes, 1)
    sums = groups.sums(x)
    within = QR.of(x, effects=demean)
    means = sums * shares[:, None]
    means[np.vecdot(means, sums) <= COLLINEAR**2 * sum_of_squares(within.triangle)] = 0
    return WithinBetween(groups, sizes, shares, means, within, QR.of(means.copy()))


def _mean_square(projection: Projection, df: Ints) -> Floats:
    """Exactly zero where the residuals are only rounding."""
    return np.where(projection.rss > projection.rounding**2, projection.rss, 0) / np.maximum(df, 1)


@kernel
def _quasi_demean(within: Floats, means: Floats, scales: Floats) -> Floats:
    """Columns as their coordinates `within` the groups, and then those along each group's unit dummy."""
    (_, m, k), size = within.shape, means.shape[2]
    out = np.empty((len(scales), m, k + size))
    for b in range(len(out)):
        w, g = shared(len(within), b), shared(len(means), b)
        for j in range(m):
            for i in range(k):
                out[b, j, i] = within[w, j, i]
            for i in range(size):
                out[b, j, np.uint64(k + i)] = means[g, j, i] * scales[b, i]
    return out


def random_effects(design: Design, group: Node) -> Fit:
    """Random effects: OLS on x - theta mean(x), with theta = 1 - 1 / sqrt(1 + T sigma2_u / sigma2_e) in a
    group of T rows. The variances come from the within and between fits (Swamy and Arora 1972)."""
    panel = design.once("panel", [design.layout.regressors, group], lambda: _decompose_panel(design, group))
    groups, sizes, shares, _, within, between = panel
    means = groups.sums(design.y[:, None])[:, 0] * shares
    count, k = np.count_nonzero(sizes, axis=1), within.q.shape[1]
    within_df, between_df = design.count - within.rank, count - between.rank
    outside = within.project(design.y)
    sigma2_e, between_variance = (
        _mean_square(outside, within_df),
        _mean_square(between.project(means), between_df),
    )
    sigma2_u = np.maximum(between_variance - sigma2_e * shares.sum(axis=1) / np.maximum(count, 1), 0)
    # sqrt(T) (1 - theta)
    with np.errstate(all="ignore"):
        scales = np.sqrt(
            sizes / (1 + np.maximum(sizes, 1) * np.where(sigma2_u > 0, sigma2_u / sigma2_e, 0)[:, None])
        )

    def expand(columns: Floats) -> Floats:
        levels = (columns[:, :, k:] * np.sqrt(shares)[:, None]).transpose(1, 0, 2)
        by_row = np.stack([groups.spread(level) for level in levels], axis=1)
        return columns[:, :, :k] @ within.q + by_row * design.rows.present[:, None]

    qr = QR.of(_quasi_demean(within.triangle, panel.means, scales)).solved_for(design.layout.targets)
    y = _quasi_demean(outside.coordinates.reshape(-1, 1, k), means.reshape(len(means), 1, -1), scales)
    reduction = Reduction(expand, lambda: outside.residual, outside.rss, outside.rounding)
    fit = reduced_fit(design, reduction, qr, qr.project(y[:, 0]))
    failure = np.select(
        [between_df <= 0, within_df <= 0, np.isinf(outside.rss)],
        [Failure.TOO_FEW_GROUPS, Failure.TOO_FEW_ROWS, Failure.OVERFLOW],
    )
    return replace(
        fit, failure=failure.astype(np.uint8)[:, None], se_failure=failing(sigma2_e == 0, Failure.ZERO_SE)
    )


register(
    Method(
        "random_effects",
        "OLS after each row has lost 1 - sqrt(s / (s + T u)) times the mean of its `group`, of T rows. s is "
        "the residual variance within the G groups, on n - G - rank degrees of freedom. u is that of the "
        "unweighted regression of the group means, on G - rank, less s over the harmonic mean of T, and at "
        "least 0. Inference is that of the last regression.",
        "Swamy and Arora 1972",
        random_effects,
        {"group": Option("column", required=True)},
        has_scores=True,
        is_least_squares=True,
        can_start_mid_block=True,
        reference="linearmodels `RandomEffects` with `small_sample=False`",
        example={"group": "g"},
        absorbs=False,
        cost=4,
    )
)
