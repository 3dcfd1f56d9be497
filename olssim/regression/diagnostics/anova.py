"""The analysis of variance of one least-squares fit, from the QR decomposition that gave its coefficients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from olssim.dgp.language.formula import Model
from olssim.regression.design.absorb import Absorber
from olssim.regression.diagnostics.residuals import about_mean, roots_of
from olssim.regression.diagnostics.statistic import Context

MODEL, RESIDUALS, TOTAL = "Model", "Residuals", "Total"


class SumOfSquares(NamedTuple):
    term: str
    df: int
    sum_sq: float


def anova_table(context: Context) -> pd.DataFrame:
    """Sequential (type I) sums of squares, as in R's anova.lm: a term has those of its entries of Q'y.

    The rows are the model's terms, and then Model, Residuals and Total, in the batch's last replication.
    A term that adds no dimension has no row. Without an intercept the sums are about zero, not the mean.
    """
    solution = context.fit.solution
    assert solution is not None
    coordinates, _, rss, rounding = (values[-1] for values in solution.projection)
    independent = solution.qr.norm_ratio[-1] > 0
    terms = _absorbed_sums(context) + [
        SumOfSquares(name, int(independent[own].sum()), float(np.sum(coordinates[own] ** 2)))
        for name, own in _term_positions(context.layout.model).items()
    ]
    # Of an outcome that does not vary, the terms explain only rounding.
    terms = [term if term.sum_sq > rounding**2 else term._replace(sum_sq=0.0) for term in terms if term.df]
    residual = SumOfSquares(RESIDUALS, int(solution.df[-1]), float(rss) if rss > rounding**2 else 0.0)
    model = SumOfSquares(MODEL, sum(term.df for term in terms), sum(term.sum_sq for term in terms))
    total = SumOfSquares(TOTAL, model.df + residual.df, model.sum_sq + residual.sum_sq)
    return _f_table([*terms, model] if terms else [], residual, total)


def _f_table(tested: Sequence[SumOfSquares], residual: SumOfSquares, total: SumOfSquares) -> pd.DataFrame:
    """F = (sum of squares / df) / (RSS / residual df). An exact fit has none."""
    table = pd.DataFrame([*tested, residual, total]).set_index("term")
    table["mean_sq"] = table["sum_sq"] / table["df"].where(table["df"] > 0)
    f = np.full(len(table), np.nan)
    if residual.df and residual.sum_sq:
        f[: len(tested)] = table["mean_sq"].iloc[: len(tested)] / (residual.sum_sq / residual.df)
    return table.assign(f=f, p=special.fdtrc(table["df"].to_numpy(), residual.df, f))


def _absorbed_sums(context: Context) -> list[SumOfSquares]:
    """Absorbed effects come first, each with what it explains beyond those before it."""
    design, roots, nodes = context.design, roots_of(context), context.layout.model.absorbed
    if not nodes:
        return []
    weighted = None if roots is None else lambda columns: columns * roots[:, None]
    sums, rank, before = [], 1, about_mean(design, design.y[:, None], roots)
    for count, node in enumerate(nodes, 1):
        effects = sorted(map(design.groups, nodes[:count]), key=lambda groups: -groups.size)
        absorber = Absorber(effects, design.rows, weighted)
        after = absorber(before)
        df, explained = int(absorber.rank[-1]) - rank, float(np.sum((before - after)[-1] ** 2))
        sums.append(SumOfSquares(f"{node.name} (absorbed)", df, explained))
        rank, before = rank + df, after
    return sums


def _term_positions(model: Model) -> dict[str, list[int]]:
    """Which of the model's columns each term has. The intercept is left out."""
    positions = {}
    for crossing in filter(None, dict.fromkeys(model.crossings)):
        own = [j for j, other in enumerate(model.crossings) if other == crossing]
        positions[":".join(sorted(crossing, key=model.names[own[0]].find))] = own
    return positions
