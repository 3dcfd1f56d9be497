"""A data file as a data frame."""

import os
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from olssim.core.errors import InputError, Place, located, suggestion, unknown
from olssim.core.paths import user_path
from olssim.study.files.cells import typed_column
from olssim.study.files.delimited import read_delimited
from olssim.study.files.file_options import OPTIONS, FileOptions
from olssim.study.files.spelling import is_word, shortest
from olssim.study.files.table_bounds import CellGrid, are_chosen, refuse_totals, tidy
from olssim.study.files.typed import TYPED, read_typed, with_declared_text
from olssim.study.files.workbook import read_workbook

MAX_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

TableLike: TypeAlias = pd.DataFrame | Mapping[str, Any] | str | os.PathLike[str]


def as_frame(table: TableLike, options: dict[str, Any] | None = None) -> pd.DataFrame:
    """A table as Python code gives it. A file takes its own options out of `options`."""
    if isinstance(table, str | os.PathLike):
        own = {name: options.pop(name) for name in OPTIONS if options and name in options}
        return read_table(user_path(table), **own)
    try:
        # pandas would take the columns of a polars frame or an Arrow table for an array without names.
        frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    except (TypeError, ValueError):
        raise InputError(
            "the data is not a table; expected a data frame, a file's path, "
            "or a dict of lists of one length, as in {'x': [2.5]}"
        ) from None
    return with_declared_text(frame)


def read_table(path: Path, **given: Any) -> pd.DataFrame:
    """The index holds each row's number in the file. A column of numbers is numeric, one of dates is
    datetime64 and one of words is categorical. One that is in doubt, or has 01 beside 1, keeps its text
    with dtype object, until what uses it calls `numbers_or_categories`."""
    options = FileOptions.of(given)
    with located(Place(str(path))):
        try:
            frame = _read_by_suffix(Path(path), options)
            pa.default_memory_pool().release_unused()  # the cells' text, so that a fit reuses its memory
        except FileNotFoundError:
            nearby = map(str, Path(path).parent.glob("*.*"))
            raise InputError(f"there is no such file.{suggestion(str(path), nearby)}") from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None
        for name in {*options.category, *options.number} - set(frame.columns):
            raise unknown("column", name, frame.columns)
        if frame.empty:
            raise InputError("has no rows of data; expected some below the column names")
    return frame


def _read_by_suffix(path: Path, options: FileOptions) -> pd.DataFrame:
    suffix = path.suffix.lower()
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOKS else MAX_BYTES
    if path.stat().st_size > limit:
        raise InputError(
            f"is larger than the limit of {limit // 10**6:,} MB; save only the columns that you need"
        )
    if suffix in WORKBOOKS:
        return _grid_frame(read_workbook(path, options), options)
    if options.sheet is not None:
        raise InputError(f"has no sheet '{options.sheet}', since it is not a workbook; leave the option out")
    if suffix in TYPED:
        return _with_options(read_typed(path), str(path), options)
    return _grid_frame(read_delimited(path, options), options)


def _with_options(frame: pd.DataFrame, file: str, options: FileOptions) -> pd.DataFrame:
    """A column keeps its declared type, unless it is text in doubt or an option speaks of it."""
    frame = frame[are_chosen(frame.index.to_numpy(), options)]
    frame = frame.set_axis(_distinct(dict(enumerate(frame.columns))), axis=1)
    grid = CellGrid(file, [], [], frame.index.to_numpy(), ",", literal_na=True)
    for name, series in list(frame.items()):
        is_text = pd.api.types.infer_dtype(series) == "string"
        is_named = name in options.category or name in options.number
        if isinstance(series.dtype, pd.CategoricalDtype) and name not in options.number:
            frame[name] = series.cat.remove_categories(
                [level for level in series.cat.categories if str(level) in options.missing]
            )
        elif is_text or is_named or (options.missing and series.dtype.kind in "if"):
            texts = series.map(shortest if series.dtype.kind == "f" else str, na_action="ignore")
            cells = pa.chunked_array([pa.array(texts.astype(object), pa.string(), from_pandas=True)])
            frame[name] = typed_column(str(name), cells, grid, options).set_axis(frame.index)
    return frame


def _distinct(names: dict[int, str]) -> list[str]:
    """A repeated name could mean either column, so each also gets its position."""
    counts, distinct = Counter(names.values()), []
    for k, name in names.items():
        if not name or counts[name] > 1:
            name = f"{name}_{k + 1}" if name else f"column{k + 1}"
            while name in counts:
                name += "_"
        distinct.append(name)
    return distinct


def _grid_frame(grid: CellGrid, options: FileOptions) -> pd.DataFrame:
    codes = [name for name in grid.codes if name not in options.number]
    grid, options = _trimmed(grid, options), replace(options, category=(*options.category, *codes))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        typed = pool.map(partial(typed_column, grid=grid, options=options), grid.names, grid.columns)
    frame = pd.DataFrame(dict(zip(grid.names, typed, strict=True)), copy=False).set_axis(grid.lines, axis=0)
    if not options.rows:
        refuse_totals(frame, grid.file)
    return frame


def _trimmed(grid: CellGrid, options: FileOptions) -> CellGrid:
    """Without blank rows, notes below the table, and columns with neither name nor values."""
    is_filled = np.zeros(len(grid.lines), bool)
    for column in grid.columns:
        if not is_filled.all():
            is_filled |= _has_text(column)
    rows = np.flatnonzero(is_filled & are_chosen(grid.lines, options))
    if len(grid.columns) > 1 and not options.rows:
        rows = _above_notes(grid, rows)
    names = {
        k: tidy(name) for k, name in enumerate(grid.names) if name or _has_text(grid.columns[k])[rows].any()
    }
    is_whole = len(rows) == len(grid.lines)
    return replace(
        grid,
        names=_distinct(names),
        columns=[grid.columns[k] if is_whole else grid.columns[k].take(rows) for k in names],
        lines=grid.lines[rows],
    )


def _has_text(cells: pa.ChunkedArray) -> np.ndarray:
    return ~np.asarray(pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).fill_null(False))


def _above_notes(grid: CellGrid, rows: np.ndarray) -> np.ndarray:
    """A note is a last row with one cell, of words. But a lone label that continues a column of labels is a
    row whose other cells are missing."""

    def text_at(k: int, column: int) -> str:
        cell = grid.columns[column][int(rows[k])].as_py()
        return "NA" if cell is None else cell.strip()

    def filled_columns(k: int) -> list[int]:
        return [column for column in range(len(grid.columns)) if text_at(k, column)]

    end = len(rows)
    while end and len(filled := filled_columns(end - 1)) == 1 and is_word(text_at(end - 1, filled[0])):
        end -= 1
    while 0 < end < len(rows) and grid.lines[rows[end]] == grid.lines[rows[end - 1]] + 1:
        column = filled_columns(end)[0]
        if ":" in text_at(end, column) or not is_word(text_at(end - 1, column)):
            break
        end += 1
    return rows[:end]
