"""Absorbed effects in new rows. A fit projects them out, so they are solved for only when it predicts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from olssim.core.errors import InputError, listing
from olssim.core.kernels import Flags, Floats, Ints
from olssim.dgp.language.graph import Node, unwrapped
from olssim.regression.diagnostics.residuals import roots_of
from olssim.tools.fit.estimation import Estimation
from olssim.tools.fit.new_rows import in_new_rows

# Below this share of its size, what is left of a dummy or a column is rounding.
NEGLIGIBLE = 1e-9


class EffectsInNewRows(NamedTuple):
    """A prediction is `level` plus `within` times the coefficients. `level` is what the effects alone predict
    of the outcome, with variance `unit_variance` times sigma^2. `within` is the regressors less what the
    effects predict of them. A row without a group has NaN."""

    level: Floats
    within: Floats
    unit_variance: Floats


def effects_in(estimation: Estimation, rows: pd.DataFrame, x: Floats) -> EffectsInNewRows:
    model, design = estimation.model, estimation.design
    columns = in_fitted_rows(estimation, (model.outcome, *model.columns))
    predicted, variance = predicted_by_effects(estimation, rows, columns)
    within = x - predicted[:, 1:]
    # A column that the effects swallow has no coefficient, which is harmless only where they predict it.
    for j in np.flatnonzero(design.absorbed_columns()):
        if (np.abs(within[:, j]) > NEGLIGIBLE * np.abs(columns[:, 1 + j]).max()).any():
            raise InputError(
                f"{model.names[j]} has no estimate beside the absorbed effects; expected new rows in which "
                "it has the value that their groups have in the data"
            )
        within[:, j] *= 0  # a row without a group stays NaN
    return EffectsInNewRows(predicted[:, 0], within, variance)


def _fitted_rows(estimation: Estimation) -> Flags:
    """Lone rows count here: each gives its group's effect, unless it has a level that the fit lacks."""
    kept: Flags = estimation.sample[estimation.design.layout.kept][0] == 1
    for category, levels in estimation.model.categories:
        kept = kept & levels.holds(estimation.sample[category][0])
    return kept


def in_fitted_rows(estimation: Estimation, nodes: Sequence[Node]) -> Floats:
    """(rows, nodes)."""
    kept = _fitted_rows(estimation)
    return np.column_stack([estimation.sample[node][0, kept] for node in nodes])


def predicted_by_effects(
    estimation: Estimation, rows: pd.DataFrame, columns: Floats
) -> tuple[Floats, Floats]:
    """What the effects alone predict of these fitted columns, and its variance over sigma^2."""
    absorbed, kept = estimation.model.absorbed, _fitted_rows(estimation)
    labels = np.column_stack([_labels(estimation, rows, node, node.name) for node in absorbed])
    old, new = np.split(labels, [len(columns)])
    known = ~np.isnan(new).any(axis=1)
    codes = [_codes(node, old[:, j], new[known, j], rows.index[known]) for j, node in enumerate(absorbed)]
    predicted, variance = np.full((len(rows), columns.shape[1]), np.nan), np.full(len(rows), np.nan)
    predicted[known], variance[known], unlinked = _by_dummies(codes, columns, _weights(estimation)[kept])
    if unlinked.any():
        raise InputError(
            f"no chain of fitted rows links the groups of new row {rows.index[known][unlinked][0]}, so the "
            "sum of their effects is unknown; expected groups that are linked in the data"
        )
    return predicted, variance


def _labels(estimation: Estimation, rows: pd.DataFrame, node: Node, name: str) -> Floats:
    """In the fitted rows and then the new ones. The combinations of a^b are numbered over both."""
    if (inner := unwrapped(node)).op != "cells":
        return np.append(in_fitted_rows(estimation, [node]), in_new_rows(estimation, rows, [name], [node]))
    pairs = np.column_stack([_labels(estimation, rows, part, name) for part in inner.args])
    return np.where(
        np.isnan(pairs).any(axis=1), np.nan, np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    )


def _weights(estimation: Estimation) -> Floats:
    """For each row of the data. Where the method estimates weights a lone row has none, and any will do."""
    if (given := dict(estimation.estimator.options).get("weights")) is not None:
        return np.asarray(estimation.sample[given][0])
    if (roots := roots_of(estimation.context)) is None:
        return np.ones(estimation.sample.n)
    rows = estimation.design.rows
    return np.asarray(np.where(rows.kept, rows.restore(roots**2), np.mean(roots**2))[0])


def _codes(node: Node, old: Floats, new: Floats, index: pd.Index) -> tuple[Ints, Ints]:
    """Of the groups in the fitted rows and in the new ones."""
    levels, codes = np.unique(old, return_inverse=True)
    if len(unseen := index[~np.isin(new, levels)]):
        raise InputError(
            f"the fit has no effect for the {node.name} of new row {listing(map(str, unseen))}; "
            "expected groups that are in the fitted data"
        )
    return codes, np.searchsorted(levels, new)


def _dummies(codes: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), (len(codes), size))


def _by_dummies(codes: list[tuple[Ints, Ints]], columns: Floats, w: Floats) -> tuple[Floats, Floats, Flags]:
    """Weighted least squares of the columns on the dummies: its predictions in the new rows, their variance
    over sigma^2, and where they are not identified. The largest factor is removed by its groups' means."""
    (first, new_first), *others = sorted(codes, key=lambda pair: -pair[0].max())
    totals = np.bincount(first, w)
    averaging = sparse.csr_array((w / totals[first], (first, np.arange(len(w)))))
    means = averaging @ columns
    if not others:
        return means[new_first], 1 / totals[new_first], np.zeros(len(new_first), bool)
    old, new = (
        sparse.hstack([_dummies(pair[side], pair[0].max() + 1) for pair in others], "csr") for side in (0, 1)
    )
    scale = sparse.diags_array((old.T @ w) ** -0.5)
    old, new = old @ scale, new @ scale
    shares, weighted = averaging @ old, old.T @ sparse.diags_array(w)
    values, axes = np.linalg.eigh((weighted @ old - shares.T @ sparse.diags_array(totals) @ shares).toarray())
    found = values > NEGLIGIBLE
    along = (new - shares[new_first]) @ axes
    solving = along[:, found] / values[found]
    predicted = means[new_first] + solving @ (axes[:, found].T @ (weighted @ (columns - means[first])))
    variance = 1 / totals[new_first] + (solving * along[:, found]).sum(axis=1)
    unlinked = (along[:, ~found] ** 2).sum(axis=1) > NEGLIGIBLE * (new**2).sum(axis=1)
    return predicted, variance, unlinked
