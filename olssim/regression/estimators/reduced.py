"""Least squares on coordinates in an orthonormal basis that an earlier factorisation has found.

Lengths and angles are the same there as among the n rows, so the fit is too. The rows are visited again only
for a kind of inference or a statistic that reads them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from olssim.core.kernels import Floats
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR, Effects, Projection
from olssim.regression.estimators.base import Fit, LeastSquares
from olssim.regression.estimators.least_squares import projected_fit


class Reduction(NamedTuple):
    """`expand` takes coordinates (B or 1, m, d) to columns (B or 1, m, n). The rest, as in a `Projection`, is
    for the part of the residual that lies outside the basis and the absorbed `effects`. All of it
    is after multiplying each row by any `roots` of weights."""

    expand: Callable[[Floats], Floats]
    residual: Callable[[], Floats]
    rss: Floats
    rounding: Floats
    effects: Effects | None = None
    roots: Floats | None = None


def inverted_qr(design: Design) -> QR:
    """The design's QR solved for every coefficient, so that its `directions` are the inverse of R."""
    k, regressors = len(design.layout.model.names), [design.layout.regressors]
    return design.once("inverted", regressors, lambda: design.decomposition.solved_for(np.eye(k)))


def reduced_fit(
    design: Design, reduction: Reduction, qr: QR, inside: Projection, usual: QR | None = None
) -> Fit:
    """`qr` is of the regressors' coordinates, and `inside` is the outcome's projection on it."""
    expand, outside, rss, rounding, effects, roots = reduction
    rank = qr.rank + effects.rank if effects else qr.rank
    df = design.count - rank
    both = inside._replace(rss=inside.rss + rss, rounding=np.maximum(inside.rounding, rounding))

    def solve() -> LeastSquares:
        residual = outside() + expand(inside.residual[:, None])[:, 0]
        whole = replace(qr, q=expand(qr.q), rank=rank, effects=effects)
        return LeastSquares(whole, both._replace(residual=residual), df, roots)

    return projected_fit(qr, both, df, solve, usual)
