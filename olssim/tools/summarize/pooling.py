"""Signs that rows about to be summarised together belong to different scenarios, terms or estimators."""

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, listing
from olssim.tools.summarize.grouping import RowGrouping, combine_codes

REMEDY = "Name what sets them apart with the option by, term or estimator"


def check_pooling(grouping: RowGrouping) -> list[str]:
    """Refuse what is plain, and return a caution about what is only possible."""
    table = grouping.table
    evenness = {name: repeats(grouping, table.codes(name)) for name in table.unused}
    factors = [name for name, is_even in evenness.items() if is_even is not None]
    hint = f", such as {listing(map(repr, factors), 'or')}" if factors else ""
    if grouping.ids is not None:
        refuse_repeated_ids(grouping, grouping.ids, hint)
    if table.options.pool or table.is_export:
        return []
    remedy = f"{REMEDY}{hint}; if they do belong together, use the option pool"
    if "truth" in table.names:
        known = np.isfinite(truth := table.numbers["truth"])
        if repeats(grouping, pd.factorize(truth)[0], known) is not None:
            raise InputError(
                f"the column '{table.names['truth']}' has several values that repeat for one estimator, so "
                f"the rows seem to be from several scenarios or terms. {remedy}"
            )
    # Replications with ids of their own may well come in equal batches.
    if (even := [name for name in factors if evenness[name]]) and grouping.ids is None:
        raise InputError(
            f"each value of the column '{even[0]}' comes equally often, so the rows seem to be from several "
            f"scenarios, terms or estimators. {remedy}"
        )
    caution = f"Rows that differ in {listing(map(repr, factors))} are summarised together. {REMEDY}, if any."
    return [caution] if factors else []


def repeats(grouping: RowGrouping, codes: np.ndarray, among: np.ndarray | None = None) -> bool | None:
    """Whether a column's values come equally often, if it acts like a factor in some series: it has several
    values, and at most half as many as rows. None if it does so in none."""
    among = codes >= 0 if among is None else among
    if not among.any():
        return None
    series = grouping.series_of_row[among]
    cells = combine_codes([series, codes[among]], len(series))
    sizes = np.bincount(cells)
    owner = np.empty(len(sizes), int)
    owner[cells] = series
    distinct, rows = np.bincount(owner), np.bincount(series)
    like_factor = (distinct > 1) & (2 * distinct <= rows)
    if not like_factor.any():
        return None
    return bool((sizes * distinct[owner] == rows[owner])[like_factor[owner]].all())


def refuse_repeated_ids(grouping: RowGrouping, ids: np.ndarray, hint: str) -> None:
    table, cells = grouping.table, combine_codes([grouping.series_of_row, ids], len(ids))
    if len(again := np.flatnonzero(cells != np.arange(len(cells)))):
        second = again[0]
        first, name = cells[second], table.names["replication"]
        raise InputError(
            f"rows {table.row(first)} and {table.row(second)} both have {name} "
            f"{table.frame[name].iloc[second]} for '{grouping.labels_at(second)[0]}'; expected one row. "
            f"{REMEDY}{hint}, or remove the repeats"
        )
