"""Sandwich standard errors. An estimate is a'y, so each variance is a'Ma for the kind's own middle M."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats, kernel, shared
from olssim.dgp.language.domains import Domain
from olssim.dgp.sampling.groups import Groups, looked_up
from olssim.regression.design.absorb import Absorber
from olssim.regression.design.design import Design
from olssim.regression.estimators.base import Fit, LeastSquares, Option, Variance, failing
from olssim.regression.inference.blocks import Blocks, Clusters
from olssim.regression.inference.covariance_types import DF, CovarianceType, register
from olssim.regression.inference.products import products


def solution_of(fit: Fit) -> LeastSquares:
    assert fit.solution is not None
    return fit.solution


def scores(solution: LeastSquares) -> Floats:
    return solution.qr.influence * solution.projection.residual[:, None]


@kernel
def diagonal_sandwich(influence: Floats, residual: Floats, inflation: Floats) -> Floats:
    (batch, n), terms = residual.shape, influence.shape[1]
    out, middle = np.empty((batch, terms)), np.empty(n)
    for b in range(batch):
        f, w = shared(len(influence), b), shared(len(inflation), b)
        for i in range(n):
            middle[i] = residual[b, i] * residual[b, i] * inflation[w, i]
        for t in range(0, terms, 2):
            s, one, other = min(t + 1, terms - 1), 0.0, 0.0
            for i in range(n):
                one += influence[f, t, i] * influence[f, t, i] * middle[i]
                other += influence[f, s, i] * influence[f, s, i] * middle[i]
            out[b, s], out[b, t] = other, one
    return out


@kernel
def bartlett_sandwich(influence: Floats, residual: Floats, lags: Floats) -> Floats:
    (batch, n), terms = residual.shape, influence.shape[1]
    out, scores = np.zeros((batch, terms)), np.zeros(2 * n + 1)  # zeros follow the last row
    for b in range(batch):
        f, most = shared(len(influence), b), lags[shared(len(lags), b)]
        step = 2 / (most + 1)
        for t in range(terms):
            for i in range(n):
                scores[i] = influence[f, t, i] * residual[b, i]
            for lag in range(0, int(min(most + 1, n)), 2):
                near, far = 2 - lag * step if lag else 1.0, 2 - (lag + 1) * step if lag < most else 0.0
                total = 0.0
                for i in range(n):
                    total += scores[i] * (
                        near * scores[np.uint64(i + lag)] + far * scores[np.uint64(i + lag + 1)]
                    )
                out[b, t] += total
    return out


@kernel
def bartlett_matrix(scores: Floats, lags: Floats) -> Floats:
    batch, terms, n = scores.shape
    out, smooth = np.empty((batch, terms, terms)), np.empty(n)
    for b in range(batch):
        most = lags[shared(len(lags), b)]
        for t in range(terms):
            for i in range(n):
                smooth[i] = scores[b, t, i]
            for lag in range(1, int(min(most + 1, n))):
                weight = 1 - lag / (most + 1)
                for i in range(n - lag):
                    smooth[i] += weight * scores[b, t, i + lag]
                for i in range(n - lag):
                    smooth[i + lag] += weight * scores[b, t, i]
            for s in range(t + 1):
                total = 0.0
                for i in range(n):
                    total += scores[b, s, i] * smooth[i]
                out[b, s, t] = out[b, t, s] = total
    return out


def scaled(variance: Variance, factor: Floats) -> Variance:
    """Times a factor (B or 1,)."""
    value, df, failure, matrix = variance
    assert matrix is not None
    return Variance(value * factor[:, None], df, failure, lambda: matrix() * factor[:, None, None])


def by_row(solution: LeastSquares, inflation: Floats, failure: Codes | Failure = Failure.NONE) -> Variance:
    value = diagonal_sandwich(solution.qr.influence, solution.projection.residual, inflation)
    return Variance(
        value, solution.df[:, None], failure, lambda: products(scores(solution) * np.sqrt(inflation)[:, None])
    )


def hc0(design: Design, fit: Fit) -> Variance:
    return by_row(solution_of(fit), np.ones((1, design.sample.n)))


def hc1(design: Design, fit: Fit) -> Variance:
    return scaled(hc0(design, fit), design.count / solution_of(fit).df)


def leverage_corrected(name: str, power: Callable[[Floats, Floats], Floats | int]) -> Callable[..., Variance]:
    """`power` takes the leverages h (B, n) and their mean (B, 1) to the power of 1 - h that divides each
    squared residual."""

    def variance(design: Design, fit: Fit) -> Variance:
        solution = solution_of(fit)
        (leverage, full), derived = solution.qr.leverage, solution.qr.derived
        if name not in derived:
            inflation = 1 - leverage
            inflation **= power(leverage, (solution.qr.rank / design.count)[:, None])
            derived[name] = np.divide(1, inflation, out=inflation)
        return by_row(solution, derived[name], failing(full, Failure.FULL_LEVERAGE))

    return variance


def single_rows(design: Design, fit: Fit) -> tuple[Blocks, Floats]:
    """hc2 as cr2 with a cluster for each row: the blocks, and the corrected influence."""
    qr, n = solution_of(fit).qr, design.sample.n
    if isinstance(qr.effects, Absorber):  # each dummy's rows are then together, which saves time
        rows = Clusters.of(Groups(np.argsort(qr.effects.groups.order, axis=1), n))
    else:
        rows = design.sample.once("single rows", False, lambda: Clusters.of(Groups(np.arange(n)[None], n)))
    influence = qr.influence * (1 / np.sqrt(1 - qr.leverage[0]))[:, None]
    return Blocks.of(design, qr, rows), rows.arranged(influence)


def hc2(design: Design, fit: Fit, df: str | None) -> Variance:
    variance = leverage_corrected("hc2", lambda h, mean: 1)(design, fit)
    return variance._replace(df=Blocks.satterthwaite(*single_rows(design, fit))) if df else variance


def hc2_hotelling(design: Design, fit: Fit, tested: Flags, df: str | None) -> Floats | None:
    return Blocks.hotelling(*single_rows(design, fit), tested) if df else None


def hc5_power(h: Floats, mean: Floats) -> Floats:
    return np.minimum(h, np.maximum(4 * mean, 0.7 * h.max(axis=1, keepdims=True))) * (0.5 / mean)


def _bartlett_by_period(design: Design, scores: Floats, lags: Floats, span: float) -> Floats:
    past = scores / 2
    for lag in range(1, int(min(lags.max(), span)) + 1):
        weight = np.maximum(1 - lag / (lags + 1), 0)
        past += weight[:, None, None] * looked_up(scores, design.earlier(lag))
    half = scores @ past.transpose(0, 2, 1)
    return np.asarray(half + half.transpose(0, 2, 1))


def newey_west(design: Design, fit: Fit, lags: float | None) -> Variance:
    solution = solution_of(fit)
    timeline = design.layout.timeline
    periods = design.groups(timeline.period).count(design.rows.present) if timeline else design.count
    most = np.floor(4 * (periods / 100) ** (2 / 9) + 1e-9) if lags is None else np.full(1, float(lags))
    df = solution.df[:, None]
    if timeline:
        middle = _bartlett_by_period(design, scores(solution), most, np.ptp(design.sample[timeline.period]))
        variance = Variance(np.einsum("bjj->bj", middle).copy(), df, matrix=lambda: middle)
    else:
        value = bartlett_sandwich(solution.qr.influence, solution.projection.residual, most)
        variance = Variance(value, df, matrix=lambda: bartlett_matrix(scores(solution), most))
    return scaled(variance, design.count / solution.df)


SATTERTHWAITE = replace(DF, words=(*DF.words, "satterthwaite"))

register(
    CovarianceType(
        "hc0",
        "The sandwich inverse(X'X) X' diag(e^2) X inverse(X'X), after any weighting or whitening.",
        "n - k",
        "White 1980",
        hc0,
    )
)
register(CovarianceType("hc1", "hc0 times n / (n - k).", "n - k", "MacKinnon and White 1985", hc1))
register(
    CovarianceType(
        "hc2",
        "hc0 with each squared residual divided by 1 - h. `df=satterthwaite` matches the mean and variance "
        "of the squared standard error under normal errors whose variances are equal, after any weighting.",
        "n - k, or Satterthwaite",
        "MacKinnon and White 1985; Bell and McCaffrey 2002",
        hc2,
        {"df": SATTERTHWAITE},
        reference="R `sandwich::vcovHC`; for the df, `estimatr::lm_robust` with a cluster for each row",
        hotelling=hc2_hotelling,
    )
)
for name, formula, citation, power in [
    ("hc3", "(1 - h)^2", "MacKinnon and White 1985", lambda h, mean: 2),
    ("hc4", "(1 - h)^min(4, n h / k)", "Cribari-Neto 2004", lambda h, mean: np.minimum(4, h / mean)),
    (
        "hc5",
        "(1 - h)^(min(n h / k, max(4, 0.7 n max(h) / k)) / 2)",
        "Cribari-Neto, Souza and Vasconcellos 2007",
        hc5_power,
    ),
]:
    definition = f"hc0 with each squared residual divided by {formula}."
    register(CovarianceType(name, definition, "n - k", citation, leverage_corrected(name, power)))
register(
    CovarianceType(
        "newey_west",
        "hc0 with the products of rows up to `lags` apart added to the middle, under Bartlett weights. "
        "`lags` is by default floor(4 (n/100)^(2/9)). The result is multiplied by n / (n - k). With `time`, "
        "lags count periods within a panel's units, and the default takes the number of periods for n.",
        "n - k",
        "Newey and West 1987",
        newey_west,
        {"lags": Option("number", domain=Domain.WHOLE)},
        sensitive_to=("order",),
        in_time_order=True,
    )
)
