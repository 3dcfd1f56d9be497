"""The wild bootstrap-t, with the null imposed."""

from typing import NamedTuple

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Floats, Ints, sum_of_squares
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.groups import Groups
from olssim.regression.design.absorb import Absorber, stacked
from olssim.regression.design.design import Design
from olssim.regression.estimators.base import Fit, LeastSquares, Option
from olssim.regression.inference.covariance_types import (
    BootstrapSetting,
    CovarianceType,
    Uncertainty,
    register,
)
from olssim.regression.inference.products import cluster_products
from olssim.regression.inference.wild_kernel import count_extreme

WEIGHTS = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.outer([-1, 1], np.sqrt([0.5, 1, 1.5])).ravel(),
}


class Cells(NamedTuple):
    """Where clusters meet the largest absorbed factor: see `count_extreme`."""

    residual: Floats
    influence: Floats
    places: Ints
    effects: int


def cells_of(design: Design, solution: LeastSquares, clusters: Groups) -> Cells:
    """An effect that lies within one cluster leaves its score unchanged, and needs no cell."""
    absorber, present = solution.qr.effects, design.rows.present
    if not isinstance(absorber, Absorber) or (nested := absorber.groups.nested_in(clusters, present)).all():
        return Cells(np.zeros((1, 0)), np.zeros((1, 0, 0)), np.zeros((1, 2, 0), np.int64), 0)
    effects = absorber.groups
    cells = Groups.of((clusters.codes * effects.size + effects.codes).astype(float))
    cluster, effect = (
        cells.collect(groups.codes.astype(float), cells.size) for groups in (clusters, effects)
    )
    needed = (cells.sums(present[:, None].astype(float))[:, 0] > 0) & ~nested[:, None]
    places = stacked([np.where(needed, cluster, -1)[:, None], effect[:, None]]).astype(np.int64)
    residual = cells.sums((absorber.unit * solution.projection.residual)[:, None])[:, 0]
    return Cells(residual, cells.sums(absorber.unit[:, None] * solution.qr.influence), places, effects.size)


def cluster_sums(solution: LeastSquares, clusters: Groups) -> tuple[Floats, Floats]:
    """`on_residual` and `on_influence`, for `count_extreme`."""
    qr, residual = solution.qr, solution.projection.residual[:, None]
    basis = stacked([qr.q, qr.effects.basis]) if isinstance(qr.effects, Absorber) else qr.q

    on_residual = stacked([cluster_products(residual, x, clusters)[:, 0] for x in (qr.influence, basis)])
    on_basis = cluster_products(qr.influence, basis, clusters)
    # The influence is a combination of the first columns of the basis.
    on_itself = np.zeros_like(on_basis[:, :, 0])
    for j in range(qr.q.shape[1]):
        on_itself += qr.directions[:, :, j, None] * on_basis[:, :, j]
    return on_residual, np.concatenate([on_itself[:, :, None], on_basis], axis=2)


@np.errstate(all="ignore")
def wild(
    setting: BootstrapSetting, design: Design, fit: Fit, g: Node | None, draws: float, weights: str
) -> Uncertainty:
    assert fit.solution is not None
    sample, values = design.sample, WEIGHTS[weights]
    shape = sample.size, fit.estimate.shape[1]
    clusters = Groups(np.arange(sample.n)[None], sample.n) if g is None else design.groups(g)
    occupied = clusters.sums(design.rows.present[:, None].astype(float))[:, 0] > 0
    count = np.broadcast_to(occupied.sum(axis=1), sample.size)
    on_residual, on_influence = cluster_sums(fit.solution, clusters)
    se = np.sqrt(sum_of_squares(np.ascontiguousarray(on_residual[:, : shape[1]])))

    failure = np.zeros(shape, np.uint8)
    for reason in (
        ~(se > fit.rounding) * Failure.ZERO_SE,
        np.isinf(se) * Failure.OVERFLOW,
        (count < 2)[:, None] * Failure.ONE_CLUSTER,
        fit.se_failure,
    ):
        failure = np.where(reason, reason, failure).astype(np.uint8)

    misses = np.empty((*shape, 2))
    misses[:, :, 0], misses[:, :, 1] = fit.estimate, fit.estimate - setting.truth()
    misses[failure > 0] = np.nan
    possible = float(len(values)) ** count
    listed = possible <= draws
    patterns = np.where(listed, possible, draws).astype(np.int64)
    extreme = count_extreme(
        on_residual,
        on_influence,
        *cells_of(design, fit.solution, clusters),
        occupied,
        misses / fit.solution.qr.unit_variance[:, :, None],
        np.abs(misses) / se[:, :, None],
        values,
        patterns,
        listed,
        sample.rng("wild"),
    )
    total = patterns + ~listed
    p = np.where(np.isnan(misses), np.nan, (extreme + ~listed[:, None, None]) / total[:, None, None])
    least = np.broadcast_to((np.where(listed, len(values), 1) / total)[:, None], shape)
    if fit.dropped is not None:
        # Its interval is the point zero.
        point = np.stack(np.broadcast_arrays(np.ones(shape), 1 - np.abs(np.sign(setting.truth()))), axis=2)
        p, failure = np.where(fit.dropped[:, :, None], point, p), failure * ~fit.dropped
    return Uncertainty({"p": p[:, :, 0], "p_truth": p[:, :, 1], "least_p": least}, failure)


register(
    CovarianceType(
        "wild",
        "Bootstrap-t with the null imposed. The residuals of the restricted fit are multiplied by one "
        "weight for each cluster, or each row if there are no clusters: -1 or 1 (`rademacher`), or plus or "
        "minus the root of 1/2, 1 or 3/2 (`webb`). t uses the cr1 or hc1 standard error. p is the share of "
        "all patterns of weights whose absolute t is at least the sample's if there are at most `draws`, "
        "and otherwise (1 + such draws) / (1 + draws). It tests zero and the truth, and gives no interval. "
        "Estimated weights and transformations are held fixed. For instrumental variables it is a score "
        "bootstrap: the outcome is the instrumented regressors times the estimates plus the structural "
        "residuals, and the first stage is not redrawn, so it needs strong instruments.",
        "none",
        "Wu 1986; Cameron, Gelbach and Miller 2008; Kline and Santos 2012; "
        "Roodman, MacKinnon, Nielsen and Webb 2019; Webb 2023",
        wild,
        {
            "g": Option("column"),
            "draws": Option("number", 399, Domain.COUNT),
            "weights": Option("word", "rademacher", words=tuple(WEIGHTS)),
        },
        bootstrap=True,
        reference="refitting under every pattern of weights",
        cost=30,
    )
)
