"""Estimators that resist outliers. Their kernels work in the orthonormal basis of X."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, Ints
from olssim.dgp.language.domains import Domain
from olssim.regression.design.design import Design
from olssim.regression.design.qr import ROUNDING
from olssim.regression.estimators import huber_kernel, mm_kernel, quantile_kernel
from olssim.regression.estimators.base import (
    Fit,
    Method,
    Option,
    Variance,
    failing,
    from_basis,
    register,
    spherical,
)
from olssim.regression.estimators.mm_kernel import mm_covariance


def _robust_fit(
    design: Design, coordinates: Floats, failure: Codes, variance: Callable[[Ints], Variance]
) -> Fit:
    """`variance` takes the degrees of freedom. Rounding is judged from the fitted values alone, so that a
    wild outlier cannot make a sound standard error look tiny."""
    qr = design.explicit_qr
    df = design.count - qr.rank
    size = (np.abs(coordinates) * qr.norm_ratio).sum(axis=1, keepdims=True)
    return Fit(
        qr.estimates(coordinates),
        failure[:, None],
        classical=lambda: variance(df),
        rounding=ROUNDING * size * np.sqrt(qr.unit_variance),
        se_failure=failing(df <= 0, Failure.NO_DF),
    )


def huber(design: Design, k: float) -> Fit:
    """Huber's M-estimator: solves X' clip(e, -k s, k s) = 0, with s = median|e| / 0.6745 (Huber 1964)."""
    qr = design.explicit_qr
    coordinates, scale, failure = huber_kernel.huber(qr.q, design.y, design.count, k)
    return _robust_fit(design, coordinates, failure, lambda df: spherical(qr, scale**2, df))


def mm(design: Design) -> Fit:
    """MM-estimator: a bisquare M-estimate at the scale of a bisquare S-estimate (Yohai 1987)."""
    qr, present = design.explicit_qr, design.rows.present
    # Rows are drawn by the rank of their least-squares residual, so their own order does not matter.
    sizes = np.where(present, np.abs(qr.project(design.y).residual), np.nan)
    order = np.argsort(sizes, axis=1, kind="stable")
    seeds = design.sample.seeds("mm")[: len(order)]
    final, initial, scale, failure = mm_kernel.mm(qr.q, design.y, design.count, order, seeds)

    def variance(df: Ints) -> Variance:
        covariance, failure = mm_covariance(qr.q, design.y, present, final, initial, scale)
        return from_basis(qr, covariance, df, failure)

    return _robust_fit(design, final, failure, variance)


def quantile(design: Design, tau: float) -> Fit:
    """Quantile regression: minimises sum e (tau - [e < 0]) (Koenker and Bassett 1978)."""
    qr = design.explicit_qr
    problem = qr.q, design.y, design.count, tau
    coordinates, failure = quantile_kernel.quantile(*problem)

    def variance(df: Ints) -> Variance:
        covariance, failure = quantile_kernel.quantile_covariance(*problem, coordinates)
        return from_basis(qr, covariance, df, failure)

    return _robust_fit(design, coordinates, failure, variance)


register(
    Method(
        "huber",
        "Minimises a loss that is quadratic within `k` scales of zero and linear beyond. The scale is the "
        "median absolute residual / 0.6745, at the solution. The standard error is the asymptotic one for "
        "errors of equal variance, with Huber's small-sample correction.",
        "Huber 1964",
        huber,
        {"k": Option("number", 1.345, Domain.POSITIVE)},
        reference="`MASS::rlm` and its `summary`",
        example={"k": 1.5},
        resists_outliers=True,
        fits_own_effects=True,
        can_start_mid_block=True,
        cost=4,
    )
)
register(
    Method(
        "mm",
        "Starts from the bisquare S-estimate with breakdown point 1/2 (tuning 1.54764, divisor n - k), then "
        "minimises the bisquare loss with tuning 4.685061 at that scale. The search reweights 500 exact fits "
        "to random rows once, and the best two to convergence; above 2,000 rows it first tries 500 in each "
        "of five groups of 400. The standard error is a sandwich that allows for the estimated scale, and "
        "fails where its variance is not positive. A fit through over (n + k) / 2 rows is returned as found, "
        "without a standard error.",
        "Yohai 1987; Salibian-Barrera and Yohai 2006; Croux, Dhaene and Hoorelbeke 2003",
        mm,
        reference="`robustbase::lmrob`",
        resists_outliers=True,
        fits_own_effects=True,
        can_start_mid_block=True,
        cost=500,
    )
)


QUANTILE = Method(
    "quantile",
    "Minimises the sum of e (tau - [e < 0]) over the residuals e, exactly; where several fits do, it takes "
    "one midway between two extremes. Standard errors use the density of each row, from fits at tau plus "
    "and minus the Hall-Sheather bandwidth.",
    "Koenker and Bassett 1978; Hendricks and Koenker 1992",
    quantile,
    {"tau": Option("number", 0.5, Domain.SHARE)},
    reference='`quantreg::rq`, with `se = "nid"`',
    example={"tau": 0.3},
    quantile=lambda tau: tau,
    resists_outliers=True,
    fits_own_effects=True,
    can_start_mid_block=True,
    cost=15,
)
register(QUANTILE)
register(
    replace(
        QUANTILE,
        name="lad",
        formula="Minimises the sum of absolute residuals exactly. It is the same fit as `quantile`.",
        example={"tau": 0.5},
        quantile=lambda tau: None if tau == 0.5 else tau,
    )
)
