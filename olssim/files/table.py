"""A data file as a data frame."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from olssim.errors import InputError, Place, located, suggestion
from olssim.files.cells import typed_columns
from olssim.files.delimited import read_delimited
from olssim.files.layout import Grid, is_note, tidy
from olssim.files.paths import user_path
from olssim.files.spelling import is_word
from olssim.files.totals import refuse_totals
from olssim.files.typed import TYPED, read_typed, with_declared_text
from olssim.files.workbook import read_workbook

MAX_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

DECIMAL_MARKS = {None: None, "point": ".", "comma": ",", ".": ".", ",": ","}
TableLike: TypeAlias = pd.DataFrame | Mapping[str, Any] | str | os.PathLike[str]


def as_frame(table: TableLike) -> pd.DataFrame:
    """A table as Python code gives it."""
    if isinstance(table, str | os.PathLike):
        return read_table(user_path(table))
    try:
        # pandas would take the columns of a polars frame or an Arrow table for an array without names.
        frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    except (TypeError, ValueError):
        raise InputError(
            "the data is not a table; expected a data frame, a file's path, "
            "or a dict of lists of one length, as in {'x': [2.5]}"
        ) from None
    return with_declared_text(frame)


def read_table(path: Path, *, sheet: str | None = None, decimal: str | None = None) -> pd.DataFrame:
    """The index holds each row's number in the file. A column of numbers is numeric, one of dates is
    datetime64 and one of words is categorical. One that mixes numbers and words has dtype object, so that it
    is refused only by what uses it, through `numbers_or_categories`."""
    if decimal not in DECIMAL_MARKS:
        raise InputError(f"found the decimal mark '{decimal}'; expected point or comma")
    with located(Place(str(path))):
        try:
            frame = read_by_suffix(Path(path), sheet, DECIMAL_MARKS[decimal])
        except FileNotFoundError:
            nearby = map(str, Path(path).parent.glob("*.*"))
            raise InputError(f"there is no such file.{suggestion(str(path), nearby)}") from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None
        for name, count in Counter(frame.columns).items():
            if count > 1:
                raise InputError(f"the header has {count} columns named '{name}'; give each its own name")
        if frame.empty:
            raise InputError("has no rows of data; expected some below the column names")
    return frame


def read_by_suffix(path: Path, sheet: str | None, mark: str | None) -> pd.DataFrame:
    suffix = path.suffix.lower()
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOKS else MAX_BYTES
    if path.stat().st_size > limit:
        raise InputError(
            f"is larger than the limit of {limit // 10**6:,} MB; save only the columns that you need"
        )
    if suffix in WORKBOOKS:
        return grid_frame(read_workbook(path, sheet), mark, str(path))
    if sheet is not None:
        raise InputError(f"has no sheet '{sheet}', since it is not a workbook; leave the option out")
    if suffix in TYPED:
        return read_typed(path)
    return grid_frame(read_delimited(path), mark, str(path))


def grid_frame(grid: Grid, mark: str | None, file: str) -> pd.DataFrame:
    grid = trimmed(grid)
    frame = pd.DataFrame(dict(enumerate(typed_columns(grid, mark, file))), copy=False)
    frame = frame.set_axis(grid.names, axis=1).set_axis(grid.lines, axis=0)
    if frame.columns.is_unique and not frame.empty:
        refuse_totals(frame, file)
    return frame


def without_notes(columns: list[pa.ChunkedArray], rows: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """A lone label that continues a column of labels is no note, but a row whose other cells are missing."""

    def cells(position: int) -> list[str]:
        return [column[int(rows[position])].as_py() for column in columns]

    end = len(rows)
    while end and is_note(cells(end - 1)):
        end -= 1
    while 0 < end < len(rows) and lines[rows[end]] == lines[rows[end - 1]] + 1:
        [(label, above)] = [pair for pair in zip(cells(end), cells(end - 1), strict=True) if pair[0]]
        if ":" in label or not (above and is_word(above)):
            break
        end += 1
    return rows[:end]


def trimmed(grid: Grid) -> Grid:
    """Without padding, blank rows, notes below the table, and columns with neither name nor values."""
    columns = [pc.utf8_trim_whitespace(column) for column in grid.columns]
    has_text = [np.asarray(pc.not_equal(column, "").fill_null(True)) for column in columns]
    rows = np.flatnonzero(np.logical_or.reduce(has_text))
    rows = without_notes(columns, rows, grid.lines)
    kept = [k for k, name in enumerate(grid.names) if name or has_text[k][rows].any()]
    return replace(
        grid,
        names=[tidy(grid.names[k]) or f"column{k + 1}" for k in kept],
        columns=[columns[k] if len(rows) == len(grid.lines) else columns[k].take(rows) for k in kept],
        lines=grid.lines[rows],
    )
