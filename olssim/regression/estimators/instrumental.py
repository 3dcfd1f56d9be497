"""Two-stage least squares and limited-information maximum likelihood.

Both solve X'(I - kappa M)(y - X b) = 0, where M takes residuals on all the instruments. In the basis of the
second stage, X'(I - kappa M)X is the identity but for the block of the m endogenous regressors, which come
last. So LIML is 2SLS and an m by m correction.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Flags, Floats, kernel, shared, squares, sum_of_squares
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.graph import Node
from olssim.regression.design.design import Design, Layout
from olssim.regression.design.qr import QR, Projection
from olssim.regression.estimators.base import Columns, Fit, Method, Option, failing, register
from olssim.regression.estimators.first_stage import (
    FirstStage,
    check_instruments,
    excluded_instruments,
    first_stage,
    with_built_terms,
)
from olssim.regression.estimators.least_squares import Reduction, reduced_fit
from olssim.regression.estimators.liml_correction import correct_second_stage, kappa_less_one


def _repeat_for_batch(values: Floats, batch: int) -> Floats:
    """A copy with a row for each replication."""
    return np.repeat(values, batch // len(values), axis=0)


def _with_directions(qr: QR, directions: Floats, count: int) -> QR:
    """The factor for the first `count` of these directions."""
    directions = np.ascontiguousarray(directions[:, :count])
    variance = np.where(np.isnan(qr.unit_variance[:, :count]), np.nan, sum_of_squares(directions))
    if len(directions) > len(qr.q):  # LIML's directions vary with y, even where the regressors are fixed
        batch = len(directions)
        qr = replace(qr, q=_repeat_for_batch(qr.q, batch), norm_ratio=_repeat_for_batch(qr.norm_ratio, batch))
    return replace(qr, directions=directions, unit_variance=variance)


def _lacks_rank(design: Design, stage: FirstStage) -> Flags:
    """Whether the instruments identify fewer coefficients than OLS would. The residuals are then unknown."""
    second, effects = stage.second_stage, stage.qr.effects
    if second.norm_ratio.all():
        return np.zeros(1, bool)
    return np.asarray(second.rank + (effects.rank if effects else 0) < design.qr.rank)


class ReducedForm(NamedTuple):
    """The outcome's projection on the instruments, and that of its residual on the first stage's."""

    explained: Projection
    noise: Projection


def _reduced_form(design: Design, stage: FirstStage) -> ReducedForm:
    explained = stage.project(design.y)
    return ReducedForm(explained, stage.noise.project(explained.residual))


@kernel
def _structural_residuals(
    directions: Floats, coordinates: Floats, triangle: Floats, roundings: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """The outcome's `noise` less the slopes times the endogenous regressors', and the rounding that those
    bring. The slopes' directions are the last."""
    batch, m = noise.shape
    left, rounding = noise.copy(), np.zeros(batch)
    for b in range(batch):
        f, s, c = shared(len(directions), b), shared(len(triangle), b), shared(len(coordinates), b)
        for j in range(m):
            slope = 0.0
            for i in range(coordinates.shape[1]):
                slope += directions[f, directions.shape[1] - m + j, i] * coordinates[c, i]
            rounding[b] += abs(slope) * roundings[s, j]
            for i in range(m):
                left[b, i] -= slope * triangle[s, j, i]
    return left, rounding


def _structural_fit(
    design: Design, stage: FirstStage, y: ReducedForm, inside: Projection, sandwich: Floats, classical: Floats
) -> Fit:
    """`inside` is in the second stage's coordinates, and its residual is y less the fitted X times b.
    `sandwich` takes its coordinates to the estimates, and `classical` is a square root of their classical
    covariance over sigma^2."""
    second, t, noise = stage.second_stage, len(stage.targets), stage.noise
    left, rounding = _structural_residuals(
        sandwich, inside.coordinates, noise.triangle, stage.rounding, y.noise.coordinates
    )
    rounding += np.maximum(inside.rounding, y.explained.rounding)
    reduction = Reduction(
        lambda columns: columns @ stage.qr.q,
        lambda: y.noise.residual + (left[:, None] @ noise.q)[:, 0],
        y.noise.rss + squares(left),
        rounding,
        stage.qr.effects,
        stage.roots,
    )
    usual = None if classical is sandwich else _with_directions(second, classical, t)
    fit = reduced_fit(design, reduction, _with_directions(second, sandwich, t), inside, usual)
    unknown = failing(_lacks_rank(design, stage), Failure.UNIDENTIFIED)
    return replace(fit, se_failure=np.maximum(fit.se_failure, unknown))


def two_stage(design: Design, endogenous: tuple[int, ...], instruments: Columns, weights: Node | None) -> Fit:
    """Two-stage least squares: b = inverse(X'P X) X'P y, with P = I - M (Theil 1953; Basmann 1957)."""
    stage = first_stage(design, endogenous, instruments, weights)
    second, y = stage.second_stage, _reduced_form(design, stage)
    inside = second.project(y.explained.coordinates)
    return _structural_fit(design, stage, y, inside, second.directions, second.directions)


def liml(design: Design, endogenous: tuple[int, ...], instruments: Columns, weights: Node | None) -> Fit:
    """LIML: b = inverse(X'(I - kappa M)X) X'(I - kappa M)y, where kappa is the least e'e / e'M e (Anderson
    and Rubin 1949)."""
    stage = first_stage(design, endogenous, instruments, weights)
    second, y, triangle = stage.second_stage, _reduced_form(design, stage), stage.noise.triangle
    excess = kappa_less_one(stage, y.explained.coordinates, y.noise)
    inside = second.project(_repeat_for_batch(y.explained.coordinates, len(excess)))
    sandwich, classical, vertical = correct_second_stage(
        second, inside, triangle, y.noise.coordinates, excess
    )
    fit = _structural_fit(design, stage, y, inside, sandwich, classical)
    too_few = (stage.df <= 0) & (stage.excluded_rank > len(endogenous)) if stage.df.min() <= 0 else False
    failure = np.select(
        [_lacks_rank(design, stage), too_few, vertical],
        [Failure.UNIDENTIFIED, Failure.TOO_FEW_ROWS, Failure.NO_FINITE_FIT],
    )
    return replace(fit, failure=failure.astype(np.uint8)[:, None])


def two_stage_tail(
    layout: Layout, endogenous: tuple[int, ...], instruments: Columns, weights: Node | None
) -> float:
    """Kinal 1980: the moments exist up to the degree of overidentification."""
    return len(excluded_instruments(layout.model, instruments)) - len(endogenous) + 1.0


OPTIONS = {
    "endogenous": Option("selection", required=True, implies=with_built_terms),
    "instruments": Option("terms", required=True),
    "weights": Option("weights", domain=Domain.NON_NEGATIVE),
}
EXAMPLE = {"endogenous": "x", "instruments": ["u", "v"]}

register(
    Method(
        "2sls",
        "Regresses y on Z, the regressors' fitted values from the instruments: `instruments` and the "
        "model's terms that are not `endogenous`, with an intercept only if the model has one. A term "
        "that is built from an endogenous variable in the same row, such as a product or a square, is "
        "endogenous too. Any `weights` weight both stages, and rows of weight 0 are dropped. Residuals "
        "are e = y - X b, and the classical covariance is e'e / (n - k) times inverse(Z'Z). Sandwiches use "
        "e with Z and its leverages. It has no moments of an order above the number of surplus instruments.",
        "Theil 1953; Basmann 1957; Kinal 1980",
        two_stage,
        OPTIONS,
        has_scores=True,
        has_instruments=True,
        can_start_mid_block=True,
        reference="`estimatr::iv_robust`; `fixest::feols` with weights",
        example=EXAMPLE,
        check=check_instruments,
        tail=two_stage_tail,
        linear=True,
        unbiased=True,
        cost=2.5,
    )
)
register(
    Method(
        "liml",
        "b = inverse(Q) X'(I - kappa M) y with Q = X'(I - kappa M)X, where M takes residuals on the "
        "instruments of `2sls`, and kappa is the least ratio, over b, of e'e to e'M e for e = y - X b. The "
        "classical covariance is e'e / (n - k) times inverse(Q). Sandwiches have inverse(Q) outside, and "
        "inside use e with the fitted regressors of `2sls` and their leverages. It has no mean. "
        "`endogenous` and `weights` act as in `2sls`.",
        "Anderson and Rubin 1949",
        liml,
        OPTIONS,
        has_scores=True,
        has_instruments=True,
        can_start_mid_block=True,
        reference="linearmodels `IVLIML` with `debiased=True`",
        example=EXAMPLE,
        check=check_instruments,
        tail=lambda layout, **options: 1.0,
        cost=3,
    )
)
