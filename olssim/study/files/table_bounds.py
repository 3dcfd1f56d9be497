"""Where the table stands among a file's rows: below titles, above notes and totals."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from olssim.core.errors import InputError, Place
from olssim.study.files.file_options import ELSEWHERE, FileOptions
from olssim.study.files.spelling import is_number, is_word, mostly

HEAD_ROWS = 200
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
TOTAL = r"(?i)((grand |sub)?total(s|e|es|t)?|totaal|sum|summe|somme|suma|gesamt|insgesamt):?"
MEAN = r"(mean|average|mittelwert):?"


@dataclass(frozen=True)
class CellGrid:
    """The cells below the header, as text."""

    file: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    separator: str = ""
    literal_na: bool = False  # whether the NA that means missing is already null, so that any other is a word
    codes: tuple[str, ...] = ()  # the columns that a workbook stores as codes


def refuse_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"has {rows:,} rows and {columns:,} columns; the limit is {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. Save only the columns that you need"
        )


def tidy(name: object) -> str:
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def row_refusal(row: list[str], problem: str, file: str, line: int) -> InputError:
    text = " | ".join(row)
    shown = text if len(text) <= 60 else f"{text[:57]}..."
    return InputError(f"found {shown!r}{problem} {ELSEWHERE}", Place(file, int(line)))


def are_chosen(lines: np.ndarray, options: FileOptions) -> np.ndarray:
    spans = re.findall(r"(\d+)(-?)(\d*)", options.rows or "1-")
    ends = [(int(first), float(last or ("inf" if dash else first))) for first, dash, last in spans]
    return np.logical_or.reduce([(first <= lines) & (lines <= last) for first, last in ends])


def usual_width(rows: list[list[str]]) -> int:
    """Rows with numbers outvote titles, and the later row wins a tie."""
    voters = [row for row in rows if any(map(is_number, row))] or [row for row in rows if any(row)]
    return Counter(map(len, reversed(voters))).most_common(1)[0][0] if voters else 0


def header_row(rows: list[list[str]], file: str, options: FileOptions) -> int:
    """The number of the row that best fits the table's width, above the first row of data."""
    if not any(map(any, rows)):
        raise InputError("is empty; expected a row of column names, and rows of data below it")
    if options.header:
        if int(options.header) > len(rows):
            raise InputError(f"has no row {options.header} to be the header; it has {len(rows)} rows")
        return int(options.header)
    width = usual_width(rows)
    columns = [list(filter(None, c)) for c in zip(*(row for row in rows if len(row) == width), strict=True)]
    used = sum(map(any, columns))
    numeric = [k for k, cells in enumerate(columns) if mostly(3 * sum(map(is_number, cells)), len(cells))]
    filled = [sum(map(bool, row)) for row in rows]
    # Numbers less words, in the columns of numbers.
    balance = [sum(is_number(row[k]) - is_word(row[k]) for k in numeric if k < len(row)) for row in rows]
    # Row names need no header.
    misfit = [abs(used - (len(r) if r[1:] and all(r[1:]) else n)) for r, n in zip(rows, filled, strict=True)]

    full = next((k for k in range(len(rows)) if misfit[k] == 0), 0)
    years = [k for k in numeric if k < len(rows[full]) and is_number(rows[full][k])]
    is_year = re.compile(r"(18|19|20)\d\d").fullmatch
    if len(years) > 1 and all(is_year(rows[full][k]) and not all(map(is_year, columns[k])) for k in years):
        return full + 1
    # Above a full row of words, even a row with a number is a title, such as "Wave;2;".
    earliest = full if balance[full] < 0 and not any(map(is_number, rows[full])) else 0
    data = (k for k in range(earliest, len(rows)) if len(rows[k]) >= width and 2 * filled[k] > used)
    start = next((k for k in data if balance[k] > 0), len(rows))
    above = [k for k in range(start) if filled[k] and 2 * (filled[k] + 1) > used]
    if not above:
        first = min(start, len(rows) - 1)
        problem = f"; expected a header row. Give --header {first + 1} if this is one, or else --header 0"
        raise row_refusal(rows[first], problem, file, first + 1)
    rank = {k: (balance[k] >= 0, rows[k][0].startswith("#"), misfit[k]) for k in above}
    above = [k for k in above if rank[k] == min(rank.values())]
    # A title as wide as the table shows itself only by the blank row after it.
    header = [k for k in above if k - 1 not in above][-1] if numeric else above[0]
    below = next((k for k in range(header + 1, start) if filled[k]), None)
    if below and balance[below] <= -2 and not any(map(is_number, rows[below])) and not options.rows:
        problem = (
            f" below the column names of line {header + 1}; expected data. Give --header {below + 1} if "
            f"these are the names, or else --rows {below + 2}-"
        )
        raise row_refusal(rows[below], problem, file, below + 1)
    return header + 1


def refuse_totals(frame: pd.DataFrame, file: str) -> None:
    """A row of totals would be a gross outlier. A label such as `mean` may also name an estimator."""
    for position in range(max(len(frame) - 3, 1), len(frame)):
        row, line = {name: frame[name].iloc[position] for name in frame}, int(frame.index[position])
        found = [(name, cell) for name, cell in row.items() if re.fullmatch(f"{TOTAL}|{MEAN}", str(cell))]
        labels = [cell for name, cell in found if (frame[name] == cell).sum() == 1]
        numbers = [name for name in frame if frame[name].dtype.kind in "if" and np.isfinite(row[name])]
        sums, means = [], []
        for name in numbers if labels or position == len(frame) - 1 else []:
            above, value = frame[name].to_numpy(float)[:position], float(row[name])
            above = above[np.isfinite(above)]
            with np.errstate(all="ignore"):
                total, largest = above.sum(), np.abs(above).max(initial=0)
                rounding = 0.51 * 10.0 ** -len(f"{value:g}".partition(".")[2])
                means.append(abs(total / len(above) - value) <= rounding)
                # Among few values, one is often the sum of the others by chance.
                dwarfs = abs(value) > 2.5 * largest
                is_sum = abs(total - value) < abs(value) * (1e-3 if dwarfs else 1e-9)
            if is_sum and np.count_nonzero(above) >= 4 and (dwarfs or len(numbers) > 1):
                sums.append(name)
        if labels and (re.fullmatch(TOTAL, labels[0]) or mostly(sum(means), len(means))):
            evidence = f"it is labelled '{labels[0]}'"
        elif sums and len(sums) >= min(2, len(numbers)):
            evidence = f"it holds the sum of the column '{sums[0]}'"
        else:
            continue
        raise InputError(
            f"this looks like a row of totals, since {evidence}. Give --rows {frame.index[0]}-{line - 1} to "
            f"stop above it, or --rows {frame.index[0]}-{frame.index[-1]} to keep it {ELSEWHERE}",
            Place(file, line),
        )
