"""Cluster-robust standard errors that correct the residuals for each cluster's leverage."""

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Flags, Floats
from olssim.dgp.language.graph import Node
from olssim.regression.design.design import Design
from olssim.regression.design.targets import UNINVOLVED
from olssim.regression.estimators.base import Fit, LeastSquares, Variance
from olssim.regression.inference.blocks import Blocks, Clusters, unweighted
from olssim.regression.inference.cluster import CLUSTERS, cluster_count, from_sums
from olssim.regression.inference.covariance_types import CovarianceType, register
from olssim.regression.inference.products import cluster_products
from olssim.regression.inference.sandwich import SATTERTHWAITE, scaled, solution_of


def clusters_of(design: Design, g: Node) -> Clusters:
    return design.once("arranged", [g], lambda: Clusters.of(design.groups(g)))


def bias_reduced(design: Design, solution: LeastSquares, g: Node) -> tuple[Blocks, Floats]:
    """The blocks, and the weights that take the unweighted residuals to corrected scores."""
    qr, _, _, roots = solution
    blocks = Blocks.of(design, qr, clusters_of(design, g), roots)
    influence = qr.influence if roots is None else qr.influence * roots[:, None]
    return blocks, blocks.corrected(blocks.clusters.arranged(influence), root=True)[0]


def corrected_variance(design: Design, g: Node, influence: Floats, residual: Floats) -> Variance:
    clusters = clusters_of(design, g)
    sums = cluster_products(clusters.arranged(residual), influence, clusters.ordered)[:, 0]
    return from_sums(sums, cluster_count(design, g))


def cr2(design: Design, fit: Fit, g: Node, df: str | None) -> Variance:
    solution = solution_of(fit)
    blocks, influence = bias_reduced(design, solution, g)
    residual = solution.projection.residual[:, None]
    residual = residual if solution.roots is None else unweighted(residual, solution.roots)
    return corrected_variance(design, g, influence, residual)._replace(df=blocks.satterthwaite(influence))


def cr2_hotelling(design: Design, fit: Fit, tested: Flags, g: Node, df: str | None) -> Floats:
    blocks, influence = bias_reduced(design, solution_of(fit), g)
    return blocks.hotelling(influence, tested)


def cr3(design: Design, fit: Fit, g: Node) -> Variance:
    qr, projection, *_ = solution_of(fit)
    blocks = Blocks.of(design, qr, clusters_of(design, g))
    influence, lost = blocks.corrected(blocks.clusters.arranged(qr.influence), root=False)
    variance = corrected_variance(design, g, influence, projection.residual[:, None])
    needs_a_cluster = (lost > UNINVOLVED**2 * qr.unit_variance) * np.uint8(Failure.CLUSTER_LEVERAGE)
    failure = np.where(variance.failure, variance.failure, needs_a_cluster)
    count = cluster_count(design, g)
    return scaled(variance._replace(failure=failure), (count - 1) / count)


register(
    CovarianceType(
        "cr2",
        "cr0 after multiplying each cluster's residuals by the inverse square root of its block of (I - "
        "H)(I - H)', where the hat matrix H includes absorbed effects. A singular block has the "
        "Moore-Penrose root. The correction and the df assume independent errors of equal variance, in the "
        "unweighted rows if the fit has weights, and in the whitened rows for generalised least squares. "
        "For instrumental variables, H is the second stage's.",
        "Satterthwaite",
        "Bell and McCaffrey 2002; Pustejovsky and Tipton 2018",
        cr2,
        {"g": CLUSTERS, "df": SATTERTHWAITE},
        reference='R `estimatr::lm_robust(se_type = "CR2")`',
        hotelling=cr2_hotelling,
        cost=6,
    )
)
register(
    CovarianceType(
        "cr3",
        "(G - 1) / G times the sum of the squared changes in the estimate from leaving out each cluster. "
        "It fails for a term that is not identified without some cluster. Estimated weights are held fixed; "
        "for instrumental variables, the changes use the second stage's leverages and no new first stage.",
        "G - 1",
        "MacKinnon, Nielsen and Webb 2023",
        cr3,
        {"g": CLUSTERS},
        reference="R `lm`, refitted without each cluster",
        cost=4,
    )
)
