"""Stata and Parquet files, whose columns have types of their own."""

import struct
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from olssim.errors import InputError
from olssim.files.cells import EXACT_INTEGERS, typed_columns
from olssim.files.layout import Grid, refuse_size, tidy


def read_typed(path: Path, kind: str, mark: str | None) -> pd.DataFrame:
    try:
        frame = read_parquet(path) if kind == "Parquet" else pd.read_stata(path, preserve_dtypes=False)
    except InputError:
        raise
    except (ValueError, LookupError, struct.error, pa.ArrowException) as error:
        raise InputError(f"cannot be read as a {kind} file: {' '.join(str(error).split())[:300]}") from None
    refuse_size(*frame.shape)
    frame = frame.set_axis(list(map(tidy, frame.columns)), axis=1).set_axis(range(1, len(frame) + 1), axis=0)
    for k, (_, series) in enumerate(list(frame.items())):
        frame.isetitem(k, conformed(series, mark, str(path)).array)
    return frame


def read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path.absolute()) as file:  # Arrow takes a:b.pq for a URI
        refuse_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    # A named pandas index is a column like any other.
    kept = [k for k, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    return pd.DataFrame(table.select(kept).to_pandas(ignore_metadata=True, date_as_object=False))


def conformed(series: pd.Series, mark: str | None, file: str) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.remove_unused_categories()
        is_label = [isinstance(level, str) for level in series.cat.categories]
        if all(is_label):
            return series
        # Stata labels only some values of a measurement, such as 99 for "refused".
        series = series.astype(object).infer_objects()
    if pd.api.types.is_bool_dtype(series):
        return series.astype(int)
    may_be_identifiers = pd.api.types.is_integer_dtype(series) and series.max() >= EXACT_INTEGERS
    if series.dtype.kind in "iufM" and not may_be_identifiers:
        return series
    texts = [
        None if absent else str(cell).strip() for cell, absent in zip(series, series.isna(), strict=True)
    ]
    cells = pa.chunked_array([texts], pa.string())
    grid = Grid([str(series.name)], [cells], series.index.to_numpy(), usual_mark=".", literal_na=True)
    return typed_columns(grid, mark, file)[0]
