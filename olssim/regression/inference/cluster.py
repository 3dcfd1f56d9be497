"""Cluster-robust standard errors from the residuals as they are, for one grouping or two."""

from collections.abc import Callable
from functools import reduce
from operator import or_

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Floats, Ints
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.groups import Groups
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR
from olssim.regression.estimators.base import Fit, Option, Variance, failing
from olssim.regression.inference.covariance_types import CovarianceType, register
from olssim.regression.inference.products import cluster_products, products, squares
from olssim.regression.inference.sandwich import scaled, solution_of
from olssim.regression.inference.spectral import SINGULAR, positive_part

CLUSTERS = Option("column", required=True)


def cluster_count(design: Design, g: Node) -> Ints:
    return design.once("clusters", [g], lambda: design.groups(g).count(design.rows.present))


def score_sums(fit: Fit, clusters: Groups) -> Floats:
    qr, projection, *_ = solution_of(fit)
    return cluster_products(projection.residual[:, None], qr.influence, clusters)[:, 0]


def from_sums(sums: Floats, count: Ints) -> Variance:
    """From each cluster's sum of the scores, (B, t, G), and the number of clusters."""
    failure = failing(count < 2, Failure.ONE_CLUSTER)
    return Variance(squares(sums), count[:, None] - 1, failure, lambda: products(sums))


def cr0(design: Design, fit: Fit, g: Node, adjust: bool) -> Variance:
    count = cluster_count(design, g)
    variance = from_sums(score_sums(fit, design.groups(g)), count)
    return scaled(variance, count / (count - 1)) if adjust else variance


def cr1(design: Design, fit: Fit, g: Node, h: Node | None, refit: Callable[[Design], Fit]) -> Variance:
    clusters = [g] if h is None else [g, h]
    variance = cr0(design, fit, g, adjust=False) if h is None else two_way(design, fit, g, h, refit)
    df = variance.df[:, 0]
    spare = design.count - counted_coefficients(design, solution_of(fit).qr, clusters)
    return scaled(variance, (df + 1) / df * (design.count - 1) / spare)


def two_way(design: Design, fit: Fit, g: Node, h: Node, refit: Callable[[Design], Fit]) -> Variance:
    """Clipping does not commute with choosing terms, so it is done for all the coefficients."""
    targets = design.layout.targets
    whole = design.layout.reporting(range(targets.shape[1]))
    if whole.weights != design.layout.weights:
        fit = refit(Design(design.sample, whole, design.y))
    first, second = design.groups(g), design.groups(h)
    cells = design.once("cells", [g, h], lambda: Groups.of(first.codes * float(second.size) + second.codes))
    added = products(score_sums(fit, first)) + products(score_sums(fit, second))
    matrix = targets @ positive_part(added - products(score_sums(fit, cells))) @ targets.T
    value = np.diagonal(matrix, axis1=1, axis2=2)
    cancelled = value < SINGULAR * np.vecdot(targets @ added, targets)
    count = np.minimum(cluster_count(design, g), cluster_count(design, h))
    failure = failing(count < 2, Failure.ONE_CLUSTER)
    return Variance(np.where(cancelled, 0.0, value), count[:, None] - 1, failure, lambda: matrix)


def counted_coefficients(design: Design, qr: QR, clusters: list[Node]) -> Ints:
    """k, without the absorbed effects that are nested in clusters: the G - 1 has allowed for those."""
    if qr.effects is None:
        return qr.rank

    def count() -> Ints:
        total = np.ones(1, np.int64)
        for node in design.layout.model.absorbed:
            groups = design.groups(node)
            nested = reduce(or_, (groups.nested_in(design.groups(g), design.rows.present) for g in clusters))
            total = total + np.where(nested, 0, groups.count(design.rows.present) - 1)
        return total

    absorbed = design.once(("counted", len(clusters)), [*design.layout.model.absorbed, *clusters], count)
    return qr.rank - qr.effects.rank + absorbed


register(
    CovarianceType(
        "cr0",
        "hc0 with the sum over the G clusters of each one's X'e e'X in the middle; with `adjust=true`, "
        "times G / (G - 1).",
        "G - 1",
        "Liang and Zeger 1986",
        cr0,
        {"g": CLUSTERS, "adjust": Option("flag", False)},
        reference='R `sandwich::vcovCL(type = "HC0", cadjust = FALSE)`, or `cadjust = TRUE` for '
        "`adjust=true`; its default for `lm` is `cr1`",
    )
)
register(
    CovarianceType(
        "cr1",
        "cr0 times G / (G - 1) times (n - 1) / (n - k), where k leaves out absorbed effects that are nested "
        "in clusters. With two clustering variables, cr0 is that of the first plus that of the second less "
        "that of their cells, and G is the smaller count. Negative eigenvalues of the covariance of all "
        "coefficients are then set to zero; where there are any, the result depends on the regressors' "
        "units and offsets.",
        "G - 1",
        "Cameron and Miller 2015; Cameron, Gelbach and Miller 2011",
        cr1,
        {"g": CLUSTERS, "h": Option("column")},
        reference="R `fixest`",
        refits=True,
    )
)
