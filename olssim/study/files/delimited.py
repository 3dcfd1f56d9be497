"""Text with separators as a grid."""

import csv
import io
import re
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from olssim.core.errors import InputError
from olssim.study.files.file_options import ELSEWHERE, FileOptions
from olssim.study.files.spelling import is_number, is_word
from olssim.study.files.table_bounds import (
    HEAD_ROWS,
    CellGrid,
    are_chosen,
    header_row,
    refuse_size,
    row_refusal,
    usual_width,
)

UNUSED = "\x1f"
NAMED = {"tab": "\t", "space": " ", "none": UNUSED}
HEAD_BYTES = 2_000_000


def _utf8(raw: bytes, encoding: str | None) -> bytes:
    if raw.isascii() and not encoding:  # without this, a large file takes longer than in pandas
        return raw
    from bs4 import UnicodeDammit  # a study without data should not wait for it

    decoded = UnicodeDammit(
        raw, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252", "latin-1"]
    )
    if encoding and decoded.original_encoding != decoded.find_codec(encoding):
        raise InputError(f"is not text in {encoding}; give another --encoding {ELSEWHERE}")
    return str(decoded.unicode_markup).encode()


def _split(text: str, separator: str, quote: str, count: int = HEAD_ROWS) -> list[list[str]]:
    lines = (_unpadded(line, separator, quote) for line in io.StringIO(text, newline=None))
    rows = csv.reader(lines, delimiter=separator, quotechar=None if quote == separator else quote)
    try:
        return [[cell.strip() for cell in row] for row in islice(rows, count)]
    except csv.Error:
        raise InputError(
            f"has a cell of more than 131,072 characters; try --quote none {ELSEWHERE}"
        ) from None


def _unpadded(text: str, separator: str, quote: str) -> str:
    """Arrow takes each space for a separator, and a quote after a space for text."""
    q = re.escape(quote)
    if separator == " ":
        text = text.replace("\t", " ")
        if text.startswith(" ") or any(padding in text for padding in ("  ", "\n ", "\r ", " \n", " \r")):
            return re.sub(rf"({q}[^{q}]*{q})|(?<![^\r\n ]) +| +(?![^\r\n])", r"\1", text)
    elif quote in text and f"{separator} {quote}" in text:
        return re.sub(rf"({q}[^{q}]*{q})|(?<=[{re.escape(separator)}]) +(?={q})", r"\1", text)
    return text


def _separator_of(head: str, quote: str) -> str:
    def score(separator: str) -> tuple[int, int]:
        """How many rows have one width, from the header down; then how few numbers are left broken."""
        rows = [row for row in _split(head, separator, quote) if any(row)]
        width = usual_width(rows)
        data = [k for k, row in enumerate(rows) if re.search(r"\d", "".join(row))] or list(range(len(rows)))
        even = [k for k in data if len(rows[k]) == width]
        if width < 2 or not even:
            return 0, 0
        has_header = even[0] > 0 and len(rows[even[0] - 1]) == width
        broken = [cell for k in even for cell in rows[k] if is_word(cell) and re.search(r"\d", cell)]
        freed = sum(any(map(is_number, rows[k])) for k in even)
        return len(even) + has_header if separator != " " or freed else 0, -len(broken)

    if declared := re.match(r'"?sep=([ -~\t])"?\s*?[\r\n]', head):
        return declared[1]
    lines = [row[0] for row in _split(head, UNUSED, UNUSED) if any(row)]
    if lines[1:] and not any(map(is_word, lines[1:])) and not re.search(r'[,\t;|]|" "', lines[0]):
        return UNUSED
    # Commas and spaces come last, because they also stand inside numbers and names.
    return max(UNUSED + "\t;|, ", key=score)


def read_delimited(path: Path, options: FileOptions) -> CellGrid:
    text, file = _utf8(path.read_bytes(), options.encoding), str(path)
    sample = text[:HEAD_BYTES].decode(errors="ignore")
    if "\0" in sample and not options.encoding:
        raise InputError(f"is not text in UTF-8, UTF-16 or Windows-1252; give its --encoding {ELSEWHERE}")
    quote = NAMED.get(options.quote or "", options.quote or '"')
    separator = NAMED.get(options.separator or "", options.separator) or _separator_of(sample, quote)
    head = _split(sample, separator, quote, HEAD_ROWS + int(options.header or 0))
    if re.match('"?sep=', sample):
        head[0] = []
    refuse_size(0, usual_width(head))
    header = header_row(head, file, options)
    below = [head[k] for k in np.flatnonzero(are_chosen(np.arange(len(head)) + 1, options)) if k >= header]
    names = _names(head[header - 1] if header else [""] * usual_width(below), below, separator, sample)
    body_has_quotes = text.rfind(quote.encode()) > text.find(b"\n") or not header
    has_padded_quotes = f" {quote}" in sample or (body_has_quotes and f"{separator} {quote}".encode() in text)
    if separator == " " or has_padded_quotes:
        text = _unpadded(text.decode(), separator, quote).encode()
    table, lines, odd = _parse_rows(text, separator, quote, len(names))
    refuse_size(*table.shape)

    end = len(table)
    while end and all(column[end - 1].as_py() == "" for column in table.columns):
        end -= 1
    last, short = lines[end - 1] if end and lines[end - 1] > header else np.inf, {}
    for line in compress(odd, are_chosen(np.array(list(odd)), options)):
        cells = [cell for row in _split(odd[line], separator, quote) for cell in row]
        is_footer = line > last and not any(map(is_number, cells)) and "\n" not in odd[line]
        if line <= header or not any(cells) or is_footer or odd[line].startswith("# "):
            continue
        if any(cells[len(names) :]) or (len(cells) < len(names) and not options.short_rows):
            problem = (
                f", a row of {len(cells)}; expected {len(names)} cells, as in the header of line {header}. "
                "Give --separator, --quote or --header if these were misjudged, --rows to leave the row "
                "out, or --short-rows fill if only its last cells are missing"
            )
            raise row_refusal(cells, problem, file, line)
        short[line] = dict(zip(table.column_names, cells, strict=False))
    if short:
        lines = np.append(lines, list(short))
        table = pa.concat_tables([table, pa.Table.from_pylist(list(short.values()), table.schema)])
        table, lines = table.take(np.argsort(lines)), np.sort(lines)
    start = int(np.searchsorted(lines, header + 1))

    # A quoted NA is a word, such as Namibia's code, unless the file quotes its numbers as well.
    numbers = [cell for row in below[:2] for cell in row[1:] if is_number(cell)]
    literal_na = body_has_quotes and b'"NA"' in text and not any(f'"{n}"' in sample for n in numbers[-1:])
    grid = CellGrid(file, names, table.slice(start).columns, lines[start:], separator, literal_na)
    if body_has_quotes and not options.quote:
        _refuse_swallowed_rows(grid)
    return grid


def _names(names: list[str], below: list[list[str]], separator: str, sample: str) -> list[str]:
    """The header, at the width of the rows below it."""
    width = usual_width(below) or len(names)
    body = [row for row in below if len(row) == width and any(row)]
    if not any(any(row[len(names) :]) for row in body):
        return (names if any(names[width:]) else names[:width]) + [""] * (width - len(names))
    # R writes no header for row names. Between commas, an unquoted decimal comma would look the same.
    firsts = {row[0] for row in body if row[0].isdigit() or not is_number(row[0])}
    are_names = len(firsts) == len(body) and (separator != "," or f'"{body[0][0]}",' in sample)
    return ["", *names] if are_names and width == len(names) + 1 else names


def _refuse_swallowed_rows(grid: CellGrid) -> None:
    for column in grid.columns:
        for position in np.flatnonzero(pc.match_substring(column, "\n").fill_null(False))[:HEAD_ROWS]:
            first, _, rest = column[position].as_py().partition("\n")
            rows = _split(rest, grid.separator, '"', 2)
            if any(len(row) == len(grid.names) and any(map(is_number, row)) for row in rows):
                problem = " after a quote that takes in a row. Give --quote none, or --quote '\"'"
                raise row_refusal([first.strip()], problem, grid.file, grid.lines[position])


def _parse_rows(
    text: bytes, separator: str, quote: str, width: int
) -> tuple[pa.Table, np.ndarray, dict[int, str]]:
    """The rows of this width with their numbers, and the other rows by number."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip"

    keys = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # Only a single thread knows the rows' numbers.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 21),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=["NA"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        raise InputError(f"has an unclosed quote; try --quote none {ELSEWHERE}") from None
    return table, np.delete(np.arange(1, len(table) + len(odd) + 1), [line - 1 for line in odd]), odd
