"""The options that settle how a file is read. Commands, configs and Python all take them from here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from olssim.core.errors import InputError


def _option(metavar: str, about: str, pattern: str = ".*", default: Any = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "about": about, "pattern": pattern})


@dataclass(frozen=True)
class FileOptions:
    sheet: str | None = _option("NAME", "The sheet of a workbook.")
    encoding: str | None = _option("NAME", "Such as cp1250, if not UTF-8, UTF-16 or Windows-1252.")
    separator: str | None = _option("CHARACTER|tab|space|none", "Between cells.", "[ -~\t]|tab|space|none")
    quote: str | None = _option("CHARACTER|none", 'Around cells, if not ".', "[!-~]|none")
    header: str | None = _option("ROW", "The row of column names, or 0 for none.", r"\d+")
    rows: str | None = _option("FIRST-LAST,...", "The rows of data, as in 2-40,42-.", r"(\d+(-\d*)?(, *|$))+")
    short_rows: str | None = _option("fill", "Take the absent last cells of a row as missing.", "fill")
    decimal: str | None = _option("point|comma", "The decimal mark.", "point|comma|[.,]")
    negative: str | None = _option("brackets|trailing", "If -2 is written (2) or 2-.", "brackets|trailing")
    dates: str | None = _option("dmy|mdy|ymd|FORMAT", "How dates are written.", "dmy|mdy|ymd|.*%.*")
    missing: tuple[str, ...] = _option("TEXT", "A further mark for a missing value.", default=())
    unit: tuple[str, ...] = _option("TEXT", "Text to drop from around numbers, such as kg.", ".+", ())
    number: tuple[str, ...] = _option("COLUMN", "A column of text to read as numbers.", default=())
    category: tuple[str, ...] = _option("COLUMN", "A column to read as labels.", default=())

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "FileOptions":
        given: dict[str, Any] = {}
        for name, value in options.items():
            if value is None:
                continue
            texts = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
            is_list, about = OPTIONS[name].default == (), OPTIONS[name].metadata
            if not (is_list or len(texts) == 1) or not all(re.fullmatch(about["pattern"], t) for t in texts):
                raise InputError(f"found '{', '.join(texts)}' for {name}; expected {about['metavar']}")
            given[name] = texts if is_list else texts[0]
        return cls(**given)


OPTIONS = {option.name: option for option in fields(FileOptions)}
ELSEWHERE = "(under `data` in a config, and in Python, an option has no dashes)"
