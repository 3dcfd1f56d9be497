"""The analysis of variance of a fit, from the factorisation that gave its coefficients."""

import numpy as np
import pandas as pd

from olssim.core.errors import InputError
from olssim.regression.design.absorb import Absorber
from olssim.regression.diagnostics.anova import f_table, term_positions
from olssim.regression.diagnostics.residuals import about_mean, roots_of
from olssim.regression.estimators.base import methods_that
from olssim.tools.fit.estimation import Estimation

MODEL = "Model"
TOTAL = "Total"
Line = tuple[str, int, float]


def anova_table(estimation: Estimation) -> pd.DataFrame:
    """Each term gets what it explains beyond those before it. One that adds no dimension has no row."""
    solution = estimation.context.fit.solution
    if not estimation.method.has_anova:
        raise InputError(
            f"{estimation.method.name} does not split the outcome's sum of squares, so it has no ANOVA "
            f"table; expected {methods_that(lambda method: method.has_anova)}"
        )
    if solution is None or estimation.failure:
        raise InputError(f"there is no ANOVA table, since {estimation.failure}")
    coordinates, _, rss, rounding = (values[0] for values in solution.projection)
    independent = solution.qr.norm_ratio[0] > 0
    lines = absorbed_lines(estimation) + [
        (name, int(independent[own].sum()), float(np.sum(coordinates[own] ** 2)))
        for name, own in term_positions(estimation.model).items()
    ]
    # Of an outcome that does not vary, the terms explain only rounding.
    lines = [(name, df, squares if squares > rounding**2 else 0.0) for name, df, squares in lines if df]
    df, left = int(solution.df[0]), float(rss) if rss > rounding**2 else 0.0
    model = MODEL, sum(line[1] for line in lines), sum(line[2] for line in lines)
    table = f_table([*lines, model] if lines else [], df, left)
    total = f_table([], model[1] + df, model[2] + left).set_axis(pd.Index([TOTAL], name="term"))
    return pd.concat([table, total])


def absorbed_lines(estimation: Estimation) -> list[Line]:
    design, roots, nodes = estimation.design, roots_of(estimation.context), estimation.model.absorbed
    if not nodes:
        return []
    weighted = None if roots is None else lambda columns: columns * roots[:, None]
    lines, rank, left = [], 1, about_mean(design, design.y[:, None], roots)
    for count, node in enumerate(nodes, 1):
        factors = sorted(map(design.groups, nodes[:count]), key=lambda groups: -groups.size)
        absorber = Absorber(factors, design.rows, weighted)
        rest = absorber(left)
        lines.append(
            (f"{node.name} (absorbed)", int(absorber.rank[0]) - rank, float(np.sum((left - rest) ** 2)))
        )
        rank, left = int(absorber.rank[0]), rest
    return lines
