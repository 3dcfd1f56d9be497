"""Ridge regression."""

import numpy as np

from olssim.design.design import Design
from olssim.design.factor import Factor
from olssim.estimators.base import Fit, Method, Option, register
from olssim.estimators.scaling import centred, standardised, unpenalised_count
from olssim.kernels import Floats, sum_of_squares
from olssim.language.domains import Domain
from olssim.noise.covariance import Covariance

GCV_PENALTIES = np.logspace(-6, 4, 101)  # times n


def best_penalty(design: Design, slopes: Floats) -> Floats:
    """The penalty with the least RSS / (n - 1 - trace of the smoother)^2."""
    count, y = design.count[:, None], centred(design, design.y[:, None])[:, 0]
    y = y / np.maximum(np.abs(y).max(axis=1, keepdims=True), np.finfo(float).tiny)  # so that y^2 is finite
    eigenvalues, vectors = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1))
    eigenvalues = np.maximum(eigenvalues, 0)[:, :, None]
    moments = (vectors.transpose(0, 2, 1) @ (slopes @ y[:, :, None])) ** 2
    penalties = np.maximum(count, 1) * GCV_PENALTIES
    inverse = 1 / (eigenvalues + penalties[:, None])
    explained = (moments * inverse * (2 - eigenvalues * inverse)).sum(axis=1)
    df = count - unpenalised_count(design)[:, None] - (eigenvalues * inverse).sum(axis=1)
    with np.errstate(all="ignore"):
        score = (sum_of_squares(y[:, None]) - explained) / df**2
    return np.maximum(count, 1) * GCV_PENALTIES[score.argmin(axis=1)][:, None]


def penalised(design: Design, penalty: float | str) -> Factor:
    """The factor of X with one more row for each coefficient, which pulls it towards zero."""

    def factorise() -> Factor:
        slopes, scales = standardised(design)
        pull = scales * np.sqrt(best_penalty(design, slopes) if isinstance(penalty, str) else penalty)
        x, n, k = design.x(), design.sample.n, scales.shape[1]
        x = centred(design, x) if design.layout.model.absorbed else x
        longer = np.zeros((max(len(x), len(pull)), k, n + k))
        longer[:, :, :n] = x
        longer[:, np.arange(k), n + np.arange(k)] = pull
        return Factor.of(longer, design.layout.targets)

    if isinstance(penalty, str):
        return factorise()
    return design.once(("ridge", penalty), [design.layout.regressors], factorise)


def ridge(design: Design, penalty: float | str) -> Fit:
    factor = penalised(design, penalty)
    y = np.zeros((len(design.y), factor.q.shape[2]))
    y[:, : design.sample.n] = design.y
    projection = factor.project(y)
    rounding = projection.rounding[:, None] * np.sqrt(factor.unit_variance)
    return Fit(factor.estimates(projection.coordinates), rounding=rounding)


def ridge_variance(design: Design, covariance: Covariance, penalty: float | str) -> Floats | None:
    if isinstance(penalty, str):
        return None
    return covariance.variance(penalised(design, penalty).influence[:, :, : design.sample.n])


register(
    Method(
        "ridge",
        "Minimises RSS + penalty times the sum of squared slopes, on regressors scaled to variance 1 "
        "(divisor n). `gcv` takes the penalty with the least RSS / (n - 1 - trace)^2 among 101 "
        "log-spaced ones from n/1e6 to 1e4 n.",
        "Hoerl and Kennard 1970; Golub, Heath and Wahba 1979",
        ridge,
        {"penalty": Option("number", "gcv", Domain.NON_NEGATIVE, words=("gcv",))},
        inference="none",
        reference="`MASS::lm.ridge`",
        exact_variance=ridge_variance,
        cost=4,
    )
)
