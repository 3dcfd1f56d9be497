"""Estimators that resist outliers in the outcome. Their kernels work in the orthonormal basis of X."""

import numpy as np

from olssim.design.design import Design
from olssim.design.factor import ROUNDING
from olssim.estimators import huber_kernel, quantile_kernel
from olssim.estimators.base import Fit, Method, Option, Variance, failing, from_basis, register, spherical
from olssim.failures import Failure
from olssim.kernels import Floats
from olssim.language.domains import Domain


def rounding(design: Design, coordinates: Floats) -> Floats:
    """From the fitted values alone, so that a wild outlier cannot make a sound standard error look tiny."""
    factor = design.explicit_factor
    size = (np.abs(coordinates) * factor.shrinkage).sum(axis=1, keepdims=True)
    return ROUNDING * size * np.sqrt(factor.unit_variance)


def huber(design: Design, k: float) -> Fit:
    factor = design.explicit_factor
    coordinates, scale, failure = huber_kernel.huber(factor.q, design.y, design.count, k)
    df = design.count - factor.rank
    return Fit(
        factor.estimates(coordinates),
        failure[:, None],
        classical=lambda: spherical(factor, scale**2, df),
        rounding=rounding(design, coordinates),
        se_failure=failing(df <= 0, Failure.NO_DF),
    )


def lad(design: Design, tau: float) -> Fit:
    factor = design.explicit_factor
    coordinates, failure = quantile_kernel.quantile(factor.q, design.y, design.count, tau)
    df = design.count - factor.rank

    def classical() -> Variance:
        covariance, failure = quantile_kernel.quantile_covariance(
            factor.q, design.y, design.count, tau, coordinates
        )
        return from_basis(factor, covariance, df, failure)

    return Fit(
        factor.estimates(coordinates),
        failure[:, None],
        classical=classical,
        rounding=rounding(design, coordinates),
        se_failure=failing(df <= 0, Failure.NO_DF),
    )


register(
    Method(
        "huber",
        "Minimises a loss that is quadratic within k scales of zero and linear beyond. The scale is the "
        "median absolute residual / 0.6745, at the solution.",
        "Huber 1964",
        huber,
        {"k": Option("number", 1.345, Domain.POSITIVE)},
        cost=6,
    )
)
register(
    Method(
        "lad",
        "Minimises the sum of absolute residuals exactly, or with `tau` the check loss. Standard errors "
        "use the density of each row, from fits at tau plus and minus the Hall-Sheather bandwidth.",
        "Koenker and Bassett 1978; Hendricks and Koenker 1992",
        lad,
        {"tau": Option("number", 0.5, Domain.SHARE)},
        cost=15,
    )
)
