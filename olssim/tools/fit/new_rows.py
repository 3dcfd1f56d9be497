"""The data's columns behind a model, and the model's own columns in new rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, listing, unknown
from olssim.core.kernels import Floats
from olssim.dgp.language.data_columns import (
    ColumnValues,
    calendar_of,
    data_behind,
    data_column,
    is_data,
    labels_of,
)
from olssim.dgp.language.graph import ONE, WRAPPERS, Node, constant, rebuilt, walk
from olssim.dgp.language.missing import any_missing
from olssim.dgp.language.operations import ELEMENTWISE, Op
from olssim.dgp.sampling.sample import Sample, require_defined
from olssim.study.dataset import column_of
from olssim.tools.fit.estimation import Estimation

ROW_BY_ROW: tuple[Op, ...] = (*ELEMENTWISE, *WRAPPERS, "constant", "missing", "sum")


def is_keep(node: Node) -> bool:
    return node.op == "variable" and node.name.startswith("keep: ") and not is_data(node)


@contextmanager
def rows_named_by(index: pd.Index) -> Iterator[None]:
    """A sample counts its rows from 1. Where the data has its own labels for them, an error uses those."""
    try:
        yield
    except InputError as error:
        if error.variable is None or index.equals(pd.RangeIndex(len(index))):
            raise
        message = re.sub(
            r"(?<=is undefined in row )\d+", lambda row: str(index[int(row[0]) - 1]), error.message
        )
        raise InputError(message, error.place, error.variable) from None


def in_new_rows(
    estimation: Estimation, rows: pd.DataFrame, names: Sequence[str], nodes: Sequence[Node]
) -> Floats:
    """(rows, nodes), with NaN in a row that lacks a value. An aggregate keeps the value that it had."""
    rows = rows.rename(columns=str)

    @cache
    def moved(node: Node) -> Node:
        if is_data(node):
            return _new_column(node, rows)
        if is_keep(node):  # it chose the rows to fit, and must not blank the weights of new ones
            return ONE
        if node.op == "total" and node.args[1] == ONE:
            return constant(estimation.sample[node][0, 0])
        if node.op not in ROW_BY_ROW:
            name = next(name for name, root in zip(names, nodes, strict=True) if node in walk([root]))
            raise InputError(
                f"{name} depends on a row's place or group in the data, so it is unknown for new rows; "
                "expected it as a column of its own, both in the data and in the new rows"
            )
        return rebuilt(node, tuple(map(moved, node.args)))

    sample, columns = Sample(estimation.seed, len(rows), 0, 1), tuple(map(moved, nodes))
    for category, levels in estimation.model.categories:
        values, labels = sample[moved(category)][0], labels_of(category)
        if len(unseen := values[~np.isnan(values) & ~levels.holds(values)]):
            texts = [labels[int(v) - 1] if labels else f"{v:.12g}" for v in (unseen[0], *levels.values)]
            raise unknown(f"level of {listing(n.name for n in data_behind([category]))}", texts[0], texts[1:])
    for name, column in zip(names, columns, strict=True):
        require_defined(sample, column, name)
    return np.where(
        sample[any_missing(columns)].T == 1, np.nan, np.concatenate([sample[c] for c in columns]).T
    )


def _new_column(old: Node, rows: pd.DataFrame) -> Node:
    """A category keeps the codes that it had."""
    name, labels = old.name, labels_of(old)
    if name not in rows.columns:
        raise InputError(f"the new rows have no column '{name}'; found {listing(rows.columns) or 'none'}")
    if not labels:
        if labels_of(new := column_of(rows, name)):
            raise InputError(f"the column '{name}' of the new rows has text; expected numbers, as in the fit")
        if (own := calendar_of(old)) and calendar_of(new) not in (None, own):
            raise InputError(
                f"the column '{name}' of the new rows counts time in another way; "
                f"expected {own.unit}s since {own.origin}, as in the fit"
            )
        return new
    found = pd.Categorical(rows[name]).remove_unused_categories()
    codes = {label: code for code, label in enumerate(labels, 1)}

    def code(level: object) -> int:
        # pandas turns 1 into 1.0 beside a missing value.
        whole = (
            [str(int(level)), str(float(level))] if isinstance(level, int | float) and level % 1 == 0 else []
        )
        for text in (str(level), *whole):
            if text in codes:
                return codes[text]
        raise unknown(f"level of {name}", str(level), labels)

    # A missing label has the position -1.
    codes = np.array([*map(code, found.categories), np.nan])[found.codes]
    return data_column(name, ColumnValues(codes, labels))
