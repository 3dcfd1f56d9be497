"""The analysis of variance of one least-squares fit, with sequential sums of squares as in R's anova.lm."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from olssim.core.kernels import Floats
from olssim.dgp.language.formula import Model

RESIDUALS = "Residuals"
# What is left of a column of length 1 that earlier ones span, or of an outcome that they fit, is rounding.
ALIASED = 1e-10
EXACT_FIT = 1e-14


class Anova(NamedTuple):
    """`table` has df, sum_sq, mean_sq, f and p, for each term and then the residuals."""

    table: pd.DataFrame
    residuals: Floats


def model_terms(
    model: Model, columns: Sequence[Floats], absorbed: Sequence[Floats] = ()
) -> dict[str, Floats]:
    """A sample of the model's columns and absorbed labels, as an (n, k) block for each term.
    Absorbed effects come first, and the intercept is left out."""
    terms = {
        f"{node.name} (absorbed)": (labels[:, None] == np.unique(labels)).astype(float)
        for node, labels in zip(model.absorbed, absorbed, strict=True)
    }
    for name, own in term_positions(model).items():
        terms[name] = np.column_stack([columns[j] for j in own])
    return terms


def term_positions(model: Model) -> dict[str, list[int]]:
    """Which of the model's columns each term has. The intercept is left out."""
    positions = {}
    for crossing in filter(None, dict.fromkeys(model.crossings)):
        own = [j for j, other in enumerate(model.crossings) if other == crossing]
        positions[":".join(sorted(crossing, key=model.names[own[0]].find))] = own
    return positions


def anova(y: Floats, terms: Mapping[str, Floats], intercept: bool = True) -> Anova:
    """Each term, a column or an (n, k) block, gets what it explains beyond those before it. One that adds
    no dimension has no row. Without an intercept the sums of squares are about zero, not the mean."""
    n = len(y)
    basis = np.full((n, int(intercept)), n**-0.5)
    residuals = beyond(basis, y)
    rows = []
    for name, block in terms.items():
        added = new_directions(basis, np.reshape(block, (n, -1)))
        if added.size:
            rows.append((name, added.shape[1], float(np.sum((added.T @ residuals) ** 2))))
            basis, residuals = np.hstack([basis, added]), beyond(added, residuals)
    if linalg.norm(residuals) <= EXACT_FIT * linalg.norm(y):
        residuals = np.zeros(n)
    return Anova(f_table(rows, n - basis.shape[1], float(residuals @ residuals)), residuals)


def f_table(rows: Sequence[tuple[str, int, float]], df: int, left: float) -> pd.DataFrame:
    """From each row's name, df and sum of squares, and the df and sum of squares of the residuals."""
    table = pd.DataFrame([*rows, (RESIDUALS, df, left)], columns=["term", "df", "sum_sq"]).set_index("term")
    table["mean_sq"] = table["sum_sq"] / table["df"].where(table["df"] > 0)
    f = table["mean_sq"].to_numpy() / (left / df if df and left else np.nan)
    f[-1] = np.nan
    return table.assign(f=f, p=special.fdtrc(table["df"].to_numpy(), df, f))


def beyond(basis: Floats, values: Floats) -> Floats:
    """The second pass removes what rounding left in the first."""
    for _ in range(2):
        values = values - basis @ (basis.T @ values)
    return values


def new_directions(basis: Floats, block: Floats) -> Floats:
    lengths = np.linalg.norm(block, axis=0)
    q, r, _ = linalg.qr(beyond(basis, block / np.where(lengths, lengths, 1)), mode="economic", pivoting=True)
    return q[:, np.abs(np.diag(r)) > ALIASED]
