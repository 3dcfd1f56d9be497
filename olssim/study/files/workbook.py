"""A workbook's sheet as a grid."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from olssim.core.errors import InputError, listing, unknown
from olssim.study.files.file_options import FileOptions
from olssim.study.files.spelling import ABSENT_NUMBER, shortest
from olssim.study.files.table_bounds import HEAD_ROWS, CellGrid, header_row, refuse_size, tidy


def _cell_text(cell: object) -> str:
    return shortest(cell) if isinstance(cell, float) else str(cell).strip()


def _markless_text(cell: object, missing: tuple[str, ...]) -> str:
    """1.234 as 1234e-3: a real number says nothing about the locale of those that are stored as text."""
    text = _cell_text(cell)
    if not isinstance(cell, float) or "." not in text or text in missing:
        return text
    mantissa, _, exponent = text.partition("e")
    whole, _, fraction = mantissa.partition(".")
    # The zeros tell it from a label that was typed so.
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction):+08d}"


def _sheet_rows(path: Path, wanted: str | None) -> list[list]:
    with CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is not None and wanted not in names:
            raise unknown("sheet", wanted, names)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in names if wanted in (None, name)
        ]
        sheets = [sheet for sheet in sheets if sheet.height]
        if len(sheets) > 1:
            raise InputError(
                f"has data in the sheets {listing(repr(sheet.name) for sheet in sheets)}; "
                "name one with --sheet (in a config, `sheet` under `data`)"
            )
        if not sheets:
            return []
        refuse_size(sheets[0].height, sheets[0].width)
        return sheets[0].to_python(skip_empty_area=False)


def read_workbook(path: Path, options: FileOptions) -> CellGrid:
    try:
        rows = _sheet_rows(path, options.sheet)
    except CalamineError as error:
        raise InputError(f"cannot be read as a workbook ({error}); save it again as xlsx or CSV") from None
    head = [list(map(_cell_text, row)) for row in rows[: HEAD_ROWS + int(options.header or 0)]]
    header = header_row(head, str(path), options)
    columns = [
        pa.chunked_array([[_markless_text(cell, options.missing) for cell in cells[header:]]], pa.string())
        for cells in zip(*rows, strict=True)
    ]
    names = head[header - 1] if header else [""] * len(columns)
    codes = tuple(tidy(name) for name, *cells in zip(names, *rows[header:], strict=True) if _are_codes(cells))
    return CellGrid(str(path), names, columns, np.arange(header, len(rows)) + 1, codes=codes)


def _are_codes(cells: list[object]) -> bool:
    """Digits stored as text, some with a leading zero. Other numbers are often stored as text by mistake."""
    are_digits = (isinstance(cell, str) and (cell.isdecimal() or cell in ABSENT_NUMBER) for cell in cells)
    return all(are_digits) and any(re.match(r"0\d", str(cell)) for cell in cells)
