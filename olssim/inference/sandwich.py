"""Sandwich standard errors. An estimate is a'y, so each variance is a'Ma for the kind's own middle M."""

from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np

from olssim.design.design import Design
from olssim.design.factor import Factor
from olssim.estimators.base import Fit, Option, Solution, Variance, failing
from olssim.failures import Failure
from olssim.inference.base import Kind, register
from olssim.kernels import Floats, Ints, kernel, shared, sum_of_squares
from olssim.language.domains import Domain
from olssim.language.graph import Node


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
                products = 0.0
                for i in range(n - lag):
                    products += earlier[i] * later[i]
                out[b, t] += products * (2 * (1 - lag / (most + 1)) if lag else 1.0)
    return out


def hc0(design: Design, fit: Fit) -> Variance:
    factor, projection, df, _ = solution_of(fit)
    ones = np.ones((1, design.sample.n))
    return Variance(diagonal_sandwich(factor.influence, projection.residual, ones), df[:, None])


def hc1(design: Design, fit: Fit) -> Variance:
    variance, df, *_ = hc0(design, fit)
    return Variance(variance * (design.count[:, None] / df), df)


def leverage_corrected(deflate: Callable[[Floats, Floats], Floats]) -> Callable[..., Variance]:
    """`deflate` takes the leverages (B, n) and their mean (B, 1) to each squared residual's divisor."""

    def variance(design: Design, fit: Fit) -> Variance:
        factor, projection, df, _ = solution_of(fit)
        mean = ((design.count - df) / design.count)[:, None]
        leverage, full = factor.leverage
        value = diagonal_sandwich(factor.influence, projection.residual, deflate(leverage, mean))
        return Variance(value, df[:, None], failing(full, Failure.FULL_LEVERAGE))

    return variance


def hc5_deflation(h: Floats, mean: Floats) -> Floats:
    cap = np.maximum(4, 0.7 * h.max(axis=1, keepdims=True) / mean)
    return (1 - h) ** (np.minimum(h / mean, cap) / 2)


def newey_west(design: Design, fit: Fit, lags: float | None) -> Variance:
    solution = solution_of(fit)
    most = np.floor(4 * (design.count / 100) ** (2 / 9) + 1e-9) if lags is None else np.full(1, float(lags))
    variance = bartlett_sandwich(scores(solution), most)
    return Variance(variance * (design.count / solution.df)[:, None], solution.df[:, None])


def cr0(design: Design, fit: Fit, g: Node, adjust: bool) -> Variance:
    groups = design.groups(g)
    clusters = design.once("clusters", [g], lambda: groups.count(design.rows.present))[:, None]
    variance = sum_of_squares(groups.sums(scores(solution_of(fit))))
    factor = clusters / (clusters - 1) if adjust else 1
    return Variance(variance * factor, clusters - 1, failing(clusters[:, 0] < 2, Failure.ONE_CLUSTER))


def cr1(design: Design, fit: Fit, g: Node) -> Variance:
    variance, df, failure, _ = cr0(design, fit, g, adjust=True)
    spare = design.count - counted_coefficients(design, solution_of(fit).factor, [g])
    return Variance(variance * ((design.count - 1) / spare)[:, None], df, failure)


def counted_coefficients(design: Design, factor: Factor, clusters: list[Node]) -> Ints:
    """k, without the absorbed effects that are nested in clusters: the G - 1 has allowed for those."""
    if factor.effects is None:
        return factor.rank

    def count() -> Ints:
        total = np.ones(1, np.int64)
        for node in design.layout.model.absorbed:
            groups = design.groups(node)
            nested = reduce(or_, (groups.nested_in(design.groups(g), design.rows.present) for g in clusters))
            total = total + np.where(nested, 0, groups.count(design.rows.present) - 1)
        return total

    absorbed = design.once(("counted", len(clusters)), [*design.layout.model.absorbed, *clusters], count)
    return factor.rank - factor.effects.rank + absorbed


CLUSTERS = Option("column", required=True)

register(Kind("hc0", "Squared residuals in the middle.", "n - k", "White 1980", hc0))
register(Kind("hc1", "hc0 times n / (n - k).", "n - k", "MacKinnon and White 1985", hc1))
for name, formula, citation, deflate in [
    ("hc2", "1 - h, where h is the leverage", "MacKinnon and White 1985", lambda h, mean: 1 - h),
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
register(
    Kind(
        "cr0",
        "Squared sums of the scores in each of G clusters; with `adjust=true`, times G / (G - 1).",
        "G - 1",
        "Liang and Zeger 1986",
        cr0,
        {"g": CLUSTERS, "adjust": Option("flag", False)},
    )
)
register(
    Kind(
        "cr1",
        "cr0 times G / (G - 1) times (n - 1) / (n - k).",
        "G - 1",
        "Cameron and Miller 2015",
        cr1,
        {"g": CLUSTERS},
    )
)
