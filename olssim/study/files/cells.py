"""Columns of text as numbers, dates and categories."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from olssim.core.errors import InputError, Place
from olssim.study.files.file_options import ELSEWHERE, FileOptions
from olssim.study.files.spelling import (
    ABSENT,
    ABSENT_NUMBER,
    ANY_NUMBER,
    MINUS,
    OTHER_MARK,
    SPACES,
    is_number,
    mostly,
    number_pattern,
)
from olssim.study.files.table_bounds import CellGrid, tidy

EXACT_INTEGERS = 2**53
MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
NEGATIVES = {"brackets": r"^\((.*)\)$", "trailing": r"^(.*\d)-$"}
WORKBOOK_NUMBER = r"-?\d+e[-+]0000\d+"  # as `markless_text` writes one
MONTH = r"\d\d?\.(?:19|20)\d\d"
DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{4}|\d\d?-[A-Za-z]{3}-\d\d"
    r"|[A-Z][a-z]{2,8} \d\d?, \d{4})(?:[T ]\d\d?:.*)?"
)
NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"]
# A number with what people type around one: 5%, $1,200, (1.5), <0.01, CHF 3.50, 3 kg.
DRESSED_NUMBER = (
    rf"[-+{MINUS}(<>~$€£¥₹{SPACES}]*(?:(?:[A-Z]{{3}}|Fr\.|Rs\.?|kr\.?)[{SPACES}]|[A-Z]{{1,2}}[$]|USD|EUR|GBP|CHF)?"
    rf"[-{SPACES}]*\d[\d.,'{SPACES}]*(?:[%$€£¥)*-]*|[{SPACES}][^\d ]{{1,7}}|°[CF]?|[kcm]?[gml]|lbs?|[kKM])"
    rf"|\D{{1,4}}[{SPACES}]\d+[.,]\d+|-?\d+[.,]\d+ ?[A-Za-z°µ]\S{{0,6}}"
)


class _Doubt(Exception):
    """A cell, and what would settle it."""


def typed_column(name: str, cells: pa.ChunkedArray, grid: CellGrid, options: FileOptions) -> pd.Series:
    if not (name in options.category or options.missing or "%" in (options.dates or "")):
        mark = MARKS.get(options.decimal or "") or _proven_mark(_labels(cells[:1000].drop_null()))
        if (values := _plain_numbers(cells, mark)) is not None:
            return values
    return _parsed_column(name, cells, grid, options)


def _labels(cells: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(pc.utf8_trim_whitespace(cells)))


def _matches(labels: pd.Series, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(pa.array(labels), f"^(?:{pattern})$"))


def _proven_mark(labels: pd.Series) -> str | None:
    point, comma = (_matches(labels, number_pattern(mark)) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points + commas == 0 or _matches(labels, MONTH).all():
        return None
    return "." if points >= commas else ","


def _plain_numbers(cells: pa.ChunkedArray, mark: str | None) -> pd.Series | None:
    """The quick way, for a column with no thousands separators, no stray text and no 01 beside 1."""
    if mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if pc.any(is_empty := pc.equal(cells, "")).as_py():
        cells = pc.if_else(is_empty, None, cells)
    try:
        pc.cast(pc.replace_substring(cells[:100], ",", "."), pa.float64())
        values = np.asarray(pc.cast(pc.replace_substring(cells, ",", ".") if mark == "," else cells, "f8"))
    except pa.ArrowInvalid:
        return None
    return _integers_if_whole(values) if _is_spelt_one_way(values, cells) else None


def _is_spelt_one_way(values: np.ndarray, cells: pa.ChunkedArray) -> bool:
    """Whether equal numbers have equal text. Only the text of repeated numbers is looked at."""
    bits = values.view(np.int64)
    ordered = np.sort(bits)
    repeated = pd.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    repeated = pa.array(repeated[~np.isnan(repeated.view(float))])
    return not len(repeated) or len(cells.filter(pc.is_in(bits, repeated)).unique()) == len(repeated)


def _integers_if_whole(values: np.ndarray) -> pd.Series:
    is_whole = (values == np.floor(values)).all() and (np.abs(values) < EXACT_INTEGERS).all()
    return pd.Series(values.astype(np.int64) if is_whole else values)


def _parsed_column(name: str, cells: pa.ChunkedArray, grid: CellGrid, options: FileOptions) -> pd.Series:
    """Each distinct cell is read once. A doubt waits in the cells until the column is used."""
    codes, distinct = pd.factorize(_labels(cells))
    labels = pd.Series(distinct)
    absent = [word for word in ABSENT if word != "NA" or not grid.literal_na]
    labels = labels[~labels.isin([*absent, *options.missing])]
    for mark in filter(is_number, options.missing):  # -99 is also -99.0
        labels = labels[~_matches(labels, rf"{re.escape(mark)}[.,]0+")]
    present = labels[~labels.isin(ABSENT_NUMBER)]
    if name in options.category:
        return _categories(labels, codes)
    try:
        if _matches(present, "(?i:true|false)").all() and (len(present) or labels.isin(ABSENT).all()):
            ones = pd.Series((present.str.lower() == "true").astype(float).reindex(codes).to_numpy())
            return ones.astype("boolean") if len(present) else ones
        if (dates := _dates(present, options.dates)) is not None:
            return dates.reindex(codes).reset_index(drop=True)
        bare = _without_units(present, options)
        if name not in options.number and not _look_like_numbers(bare, codes):
            return _categories(labels, codes)
        values = _numbers(bare, grid, options)
    except _Doubt as doubt:
        code, problem = doubt.args
        row = int(grid.lines[np.argmax(codes == code)])
        message = f"'{distinct[code]}' in row {row} of the column '{name}' {problem}"
        refusal = InputError(f"{message}. For labels, give --category '{name}' {ELSEWHERE}", Place(grid.file))
        return _text_cells(present, codes, pd.Series(np.nan, present.index), refusal)
    if len(np.unique(values.to_numpy().view(np.int64))) == len(values):
        return _integers_if_whole(values.reindex(codes).to_numpy())
    if values.abs().max() >= EXACT_INTEGERS and _matches(present, r"\d+").all():
        return _categories(present, codes)
    return _text_cells(present, codes, values)


def _text_cells(
    labels: pd.Series, codes: np.ndarray, values: pd.Series, refusal: InputError | None = None
) -> pd.Series:
    cells = pd.Series([TextCell(label) for label in labels], labels.index, object)
    for cell, value in zip(cells, values, strict=True):
        cell.value, cell.refusal = value, refusal
    return cells.reindex(codes).reset_index(drop=True)


def _categories(labels: pd.Series, codes: np.ndarray) -> pd.Series:
    texts = labels.astype(str)
    # A column of a million identifiers is too long to be tidied label by label.
    is_untidy = ~_matches(labels, "[!-~]+(?: [!-~]+)*") | _matches(labels, WORKBOOK_NUMBER)
    texts[is_untidy] = [
        repr(float(label)) if re.fullmatch(WORKBOOK_NUMBER, label) else tidy(label)
        for label in texts[is_untidy]
    ]
    return texts.astype("category").reindex(codes).reset_index(drop=True)


def _without_units(labels: pd.Series, options: FileOptions) -> pd.Series:
    if options.negative:
        labels = labels.str.replace(NEGATIVES[options.negative], r"-\1", regex=True)
    for unit in options.unit:
        labels = labels.str.replace(rf"^([-+]?){re.escape(unit)}\s*|\s*{re.escape(unit)}$", r"\1", regex=True)
    return labels


def _look_like_numbers(labels: pd.Series, codes: np.ndarray) -> bool:
    is_dressed = _matches(labels, DRESSED_NUMBER) & ~_matches(labels, r"\d+\.\d\d?\.\d+")
    is_like = _matches(labels, ANY_NUMBER.pattern) | is_dressed
    by_row = np.isin(codes, labels.index[is_like]).sum(), np.isin(codes, labels.index).sum()
    return mostly(*by_row) or mostly(is_like.sum(), len(labels))


def _numbers(labels: pd.Series, grid: CellGrid, options: FileOptions) -> pd.Series:
    is_number = _matches(labels, ANY_NUMBER.pattern)
    if not is_number.all():
        problem = "is no plain number. Give --missing if it means that, --unit to drop a unit, or --negative"
        raise _Doubt(labels.index[is_number.argmin()], problem)
    mark = MARKS.get(options.decimal or "") or _proven_mark(labels)
    doubtful = _matches(labels, ".*[.,].*")
    if not mark and doubtful.any() and not _matches(labels, MONTH).all() and not _has_points(labels, grid):
        cell = labels.iloc[doubtful.argmax()]
        problem = f"may be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}"
        raise _Doubt(labels.index[doubtful.argmax()], f"{problem}. Give --decimal point or --decimal comma")
    mark = mark or "."
    other = OTHER_MARK[mark]
    wrong = ~_matches(labels, number_pattern(mark))
    # Among 0.125 and 3.500, a cell 2,345 is more likely a slip of the finger than two thousand.
    has_three_decimals = _matches(labels, rf".*[{mark}]\d{{3}}").any()
    if not options.decimal and has_three_decimals and not _matches(labels, r".*[.,]\d+[.,].*").any():
        wrong = wrong | _matches(labels, rf".*[{other}].*")
    if wrong.any():
        problem = f"does not fit the decimal mark '{mark}'. Give --decimal, or give the cell as --missing"
        raise _Doubt(labels.index[wrong.argmax()], problem)
    bare = labels.str.replace(f"[{other}'\u2019{SPACES}]", "", regex=True).str.replace(",", ".")
    bare = bare.str.replace(f"[{MINUS}]", "-", regex=True)
    return pd.Series(np.asarray(pc.cast(pa.array(bare), pa.float64())), labels.index)


def _has_points(labels: pd.Series, grid: CellGrid) -> bool:
    """Between commas or spaces, 1.234 has a decimal point unless the table has decimal commas. A table
    between spaces has one style, so its 1,200 beside 3.1 is a thousand and more."""
    marks = {_proven_mark(_labels(cells[:1000].drop_null())) for cells in grid.columns} - {None}
    if _matches(labels, ".*,.*").any():
        return grid.separator == " " and marks == {"."}
    return grid.separator in (",", " ") and "," not in marks


def dates_of(labels: pd.Index) -> pd.DatetimeIndex | None:
    """Labels as dates, if they have exactly one reading."""
    try:
        dates = _dates(pd.Series(labels), None)
    except _Doubt:
        return None
    return None if dates is None else pd.DatetimeIndex(dates)


def _formats(order: str | None) -> list[str]:
    if order and "%" in order:
        return [order]
    years = ["%Y", "%y"] if order else ["%Y"]
    parts = {"dmy": "%d{0}%m{0}{1}", "mdy": "%m{0}%d{0}{1}", "ymd": "{1}{0}%m{0}%d"}
    days = [parts[o].format(s, y) for o in ([order] if order else parts) for s in "/-." for y in years]
    days = [day for day in days if order or day != "%m.%d.%Y"] + NAMED_MONTHS + ["%d-%b-%y"]
    return [
        "ISO8601",
        *(day + time for day in days for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")),
    ]


def _dates(labels: pd.Series, order: str | None) -> pd.Series | None:
    """Only where every reading that fits all the labels agrees, so 01/02/2024 alone is no date."""

    def read(texts: pd.Series, form: str) -> pd.Series:
        with suppress(ValueError, re.error):
            return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)
        raise InputError(f"found '{form}' for dates; expected a format such as %d/%m/%Y")

    look_like_dates = mostly(_matches(labels, DATE).sum(), len(labels))
    if not look_like_dates and not (order and "%" in order and read(labels[:50], order).notna().mean() > 0.5):
        return None
    fits = {form: read(labels[:50], form).count() for form in _formats(order)}
    readings = [read(labels, form) for form, count in fits.items() if count == max(fits.values())]
    best = max(readings, key=pd.Series.count)
    settle = "Give --dates dmy, mdy, ymd or a format such as %d/%m/%y"
    if best.isna().any():
        problem = f"cannot be read as a date. {settle}, or give the cell as --missing"
        raise _Doubt(best.isna().idxmax(), problem)
    for other in readings:
        if other.notna().all() and (other != best).any():
            raise _Doubt((other != best).idxmax(), f"may have its day or its month first. {settle}")
    return best


class TextCell(str):
    """A file's cell that must keep its text: 01 beside 1, or one that cannot be used, for this reason."""

    value = float("nan")
    refusal: InputError | None = None


def has_text_cells(series: pd.Series) -> bool:
    return series.dtype == object and isinstance(next(iter(series.dropna()), None), TextCell)


def numbers_or_categories(series: pd.Series) -> pd.Series:
    """Numeric or categorical. Numbers that were read as text must not become a level each."""
    if pd.api.types.is_complex_dtype(series):
        raise InputError(f"the column '{series.name}' has complex numbers; expected real ones")
    if has_text_cells(series):
        if refusal := series.dropna().iloc[0].refusal:
            raise InputError(refusal.message, refusal.place)
        return series.map(lambda cell: cell.value, na_action="ignore").astype(float)
    series = series.infer_objects()
    if pd.api.types.is_numeric_dtype(series) or isinstance(series.dtype, pd.CategoricalDtype):
        return series
    if pd.api.types.is_string_dtype(series.dtype):
        _refuse_stray_text(series.dropna())
    return series.astype("category")


def _refuse_stray_text(present: pd.Series) -> None:
    is_number = pd.to_numeric(present, errors="coerce").notna().to_numpy()
    is_dressed = present.astype(str).str.fullmatch(DRESSED_NUMBER).to_numpy(bool)
    if not mostly(int((is_number | is_dressed).sum()), len(present)):
        return
    first = int(is_number.argmin())
    found = f"and also text, such as {present.iloc[first]!r} in row {present.index[first]}"
    raise InputError(
        f"the column '{present.name}' has numbers {'stored as text' if is_number.all() else found}; "
        "convert it to numbers, or to a pandas category"
    )
