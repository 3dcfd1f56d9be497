"""Files and frames whose columns have types of their own, which are kept."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from olssim.core.errors import InputError
from olssim.study.files.cells import DRESSED_NUMBER
from olssim.study.files.spelling import shortest
from olssim.study.files.table_bounds import refuse_size, tidy

TYPED = {".parquet": "Parquet", ".pq": "Parquet", ".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS"}
TYPED |= dict.fromkeys((".sav", ".zsav", ".por"), "SPSS")
READERS = {".zsav": "sav", ".xpt": "xport"}
STATA_UNITS = {"w": "week", "m": "month", "q": "quarter", "h": "half-year", "y": "year"}


def read_typed(path: Path) -> pd.DataFrame:
    from pyreadstat import PyreadstatError, ReadstatError  # a study without data should not wait for it

    kind = TYPED[path.suffix.lower()]
    try:
        frame = _read_parquet(path) if kind == "Parquet" else _read_labelled(path, path.suffix.lower())
    except (ReadstatError, PyreadstatError, pa.ArrowException, UnicodeError, KeyError) as error:
        raise InputError(f"cannot be read as a {kind} file: {' '.join(str(error).split())[:300]}") from None
    for k, (_, series) in enumerate(list(frame.items())):
        if pd.api.types.infer_dtype(series) == "string":
            frame.isetitem(k, series.str.strip().mask(lambda cells: cells == "").array)
    return with_declared_text(frame.rename(columns=tidy).set_axis(range(1, len(frame) + 1), axis=0))


def with_declared_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Text is a category, unless it is numbers spoilt by a unit or a word, which is judged when used."""
    frame = frame.copy(deep=False)
    for k, (_, series) in enumerate(list(frame.items())):
        kind = pd.api.types.infer_dtype(series) if series.dtype.kind in "OU" else ""
        if kind == "decimal":
            frame.isetitem(k, series.astype(float).array)
        elif kind == "boolean":
            frame.isetitem(k, series.astype("boolean").array)
        elif kind == "string":
            text = series.astype("category")
            labels = text.cat.categories.astype(str).to_series()
            are_codes = pd.to_numeric(labels, errors="coerce").notna().all() or labels.str.match(r"0\d").any()
            if are_codes or labels.str.fullmatch(rf"(?:\W*\d[\d.,' ]*\D*|{DRESSED_NUMBER})").mean() < 0.5:
                frame.isetitem(k, text.array)
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path.absolute()) as file:  # Arrow takes a:b.pq for a URI
        refuse_size(file.metadata.num_rows, file.metadata.num_columns)
        frame: pd.DataFrame = file.read().to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _read_labelled(path: Path, suffix: str) -> pd.DataFrame:
    """`attrs` has the `stata_units` of times, and `remarks` on the labels of measurements."""
    import pyreadstat

    read, is_stata = getattr(pyreadstat, f"read_{READERS.get(suffix, suffix[1:])}"), suffix == ".dta"
    dates = {"disable_datetime_conversion" if is_stata else "dates_as_pandas_datetime": True}
    try:
        frame, about = read(str(path), **dates)
    except UnicodeError:  # Stata saves an older file's text as it finds it, and calls it UTF-8
        frame, about = read(str(path), encoding="latin1", **dates)
    refuse_size(*frame.shape)
    units, remarks = {}, {}
    formats = about.original_variable_types if is_stata else {}
    for name, shown in formats.items():
        letter = shown.lstrip("%-").removeprefix("t")[:1]
        if letter in ("d", "c", "C"):
            step = "D" if letter == "d" else "ms"
            frame[name] = pd.to_datetime(frame[name].astype(float), unit=step, origin="1960", errors="coerce")
        elif letter in STATA_UNITS:
            units[name] = STATA_UNITS[letter]
    for name, labels in about.variable_value_labels.items():
        codes = frame[name].astype("category")
        used = {code: tidy(labels[code]) for code in codes.cat.categories if code in labels}
        if used and 2 * len(used) >= len(codes.cat.categories):
            frame[name] = codes.cat.rename_categories(_level_names(codes.cat.categories, used))
        elif used:
            remarks[name] = ", ".join(f"{_code_text(code)} is '{label}'" for code, label in used.items())
    frame.attrs = {"stata_units": units, "remarks": remarks}
    return frame


def _level_names(codes: pd.Index, labels: dict[object, str]) -> list[str]:
    """Codes that share a label stay apart."""
    names = {code: labels.get(code) or _code_text(code) for code in codes}
    counts = Counter(names.values())
    return [name if counts[name] == 1 else f"{name} ({_code_text(code)})" for code, name in names.items()]


def _code_text(code: object) -> str:
    return code if isinstance(code, str) else shortest(code)
