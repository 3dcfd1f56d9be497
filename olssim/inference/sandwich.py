"""Sandwich standard errors. An estimate is a'y, so each variance is a'Ma for the kind's own middle M."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from olssim.design.design import Design
from olssim.estimators.base import Fit, Option, Solution, Variance, failing
from olssim.failures import Failure
from olssim.inference.base import DF, Kind, register
from olssim.inference.blocks import Blocks, Clusters
from olssim.inference.products import products
from olssim.kernels import Codes, Flags, Floats, kernel, shared
from olssim.language.domains import Domain
from olssim.sampling.groups import Groups


def solution_of(fit: Fit) -> Solution:
    assert fit.solution is not None
    return fit.solution


def scores(solution: Solution) -> Floats:
    return solution.factor.influence * solution.projection.residual[:, None]


@kernel
def diagonal_sandwich(influence: Floats, residual: Floats, deflation: Floats) -> Floats:
    batch, n = residual.shape
    out, middle = np.empty((batch, influence.shape[1])), np.empty(n)
    for b in range(batch):
        f, w = shared(len(influence), b), shared(len(deflation), b)
        for i in range(n):
            middle[i] = residual[b, i] * residual[b, i] / deflation[w, i]
        for t in range(influence.shape[1]):
            variance = 0.0
            for i in range(n):
                variance += influence[f, t, i] * influence[f, t, i] * middle[i]
            out[b, t] = variance
    return out


@kernel
def bartlett_sandwich(scores: Floats, lags: Floats) -> Floats:
    batch, terms, n = scores.shape
    out = np.zeros((batch, terms))
    for b in range(batch):
        most = lags[shared(len(lags), b)]
        for t in range(terms):
            for lag in range(int(min(most + 1, n))):
                earlier, later = scores[b, t, : n - lag], scores[b, t, lag:]
                total = 0.0
                for i in range(n - lag):
                    total += earlier[i] * later[i]
                out[b, t] += total * (2 * (1 - lag / (most + 1)) if lag else 1.0)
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


def by_row(solution: Solution, deflation: Floats, failure: Codes | Failure = Failure.NONE) -> Variance:
    value = diagonal_sandwich(solution.factor.influence, solution.projection.residual, deflation)
    return Variance(
        value, solution.df[:, None], failure, lambda: products(scores(solution) / np.sqrt(deflation)[:, None])
    )


def hc0(design: Design, fit: Fit) -> Variance:
    return by_row(solution_of(fit), np.ones((1, design.sample.n)))


def hc1(design: Design, fit: Fit) -> Variance:
    return scaled(hc0(design, fit), design.count / solution_of(fit).df)


def leverage_corrected(deflate: Callable[[Floats, Floats], Floats]) -> Callable[..., Variance]:
    """`deflate` takes the leverages (B, n) and their mean (B, 1) to each squared residual's divisor."""

    def variance(design: Design, fit: Fit) -> Variance:
        solution = solution_of(fit)
        mean = ((design.count - solution.df) / design.count)[:, None]
        leverage, full = solution.factor.leverage
        return by_row(solution, deflate(leverage, mean), failing(full, Failure.FULL_LEVERAGE))

    return variance


def single_rows(design: Design, fit: Fit) -> tuple[Blocks, Floats]:
    """hc2 as cr2 with a cluster for each row: the blocks, and the corrected influence."""
    factor, n = solution_of(fit).factor, design.sample.n
    rows = design.sample.once("single rows", False, lambda: Clusters.of(Groups(np.arange(n)[None], n)))
    return Blocks.of(design, factor, rows), factor.influence / np.sqrt(1 - factor.leverage[0])[:, None]


def hc2(design: Design, fit: Fit, df: str | None) -> Variance:
    variance = leverage_corrected(lambda h, mean: 1 - h)(design, fit)
    return variance._replace(df=Blocks.satterthwaite(*single_rows(design, fit))) if df else variance


def hc2_hotelling(design: Design, fit: Fit, tested: Flags, df: str | None) -> Floats | None:
    return Blocks.hotelling(*single_rows(design, fit), tested) if df else None


def hc5_deflation(h: Floats, mean: Floats) -> Floats:
    cap = np.maximum(4, 0.7 * h.max(axis=1, keepdims=True) / mean)
    return (1 - h) ** (np.minimum(h / mean, cap) / 2)


def newey_west(design: Design, fit: Fit, lags: float | None) -> Variance:
    solution = solution_of(fit)
    most = np.floor(4 * (design.count / 100) ** (2 / 9) + 1e-9) if lags is None else np.full(1, float(lags))
    by_time = scores(solution)
    value, df = bartlett_sandwich(by_time, most), solution.df
    return scaled(
        Variance(value, df[:, None], matrix=lambda: bartlett_matrix(by_time, most)), design.count / df
    )


SATTERTHWAITE = replace(DF, words=(*DF.words, "satterthwaite"))

register(Kind("hc0", "Squared residuals in the middle.", "n - k", "White 1980", hc0))
register(Kind("hc1", "hc0 times n / (n - k).", "n - k", "MacKinnon and White 1985", hc1))
register(
    Kind(
        "hc2",
        "Squared residuals over 1 - h, where h is the leverage. `df=satterthwaite` matches the mean and "
        "variance of the squared standard error under normal errors whose variances are equal, after any "
        "weighting.",
        "n - k, or Satterthwaite",
        "MacKinnon and White 1985; Bell and McCaffrey 2002",
        hc2,
        {"df": SATTERTHWAITE},
        reference="R `sandwich::vcovHC`; for the df, `estimatr::lm_robust` with a cluster for each row",
        hotelling=hc2_hotelling,
    )
)
for name, formula, citation, deflate in [
    ("hc3", "(1 - h)^2", "MacKinnon and White 1985", lambda h, mean: (1 - h) ** 2),
    ("hc4", "(1 - h)^min(4, nh/k)", "Cribari-Neto 2004", lambda h, mean: (1 - h) ** np.minimum(4, h / mean)),
    (
        "hc5",
        "(1 - h)^(d/2), where d = min(nh/k, max(4, 0.7 n max(h)/k))",
        "Cribari-Neto, Souza and Vasconcellos 2007",
        hc5_deflation,
    ),
]:
    register(Kind(name, f"Squared residuals over {formula}.", "n - k", citation, leverage_corrected(deflate)))
register(
    Kind(
        "newey_west",
        "Bartlett weights up to `lags`, by default floor(4 (n/100)^(2/9)), times n / (n - k).",
        "n - k",
        "Newey and West 1987",
        newey_west,
        {"lags": Option("number", domain=Domain.WHOLE)},
        sensitive_to=("order",),
    )
)
