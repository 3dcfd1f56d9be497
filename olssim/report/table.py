"""A table of plain text, which the terminal and the page each lay out in their own way."""

from dataclasses import dataclass, field

ABSENT = "-"


@dataclass(frozen=True)
class Row:
    """Consecutive rows with one `group` show it once. A `remark` is a sentence about the row."""

    group: str
    cells: list[str]
    remark: str = ""


@dataclass(frozen=True)
class Table:
    """`headers` starts with that of the groups. The first `text_cells` cells are words, the rest numbers."""

    title: str
    headers: list[str]
    rows: list[Row]
    text_cells: int
    footnotes: list[str] = field(default_factory=list)
