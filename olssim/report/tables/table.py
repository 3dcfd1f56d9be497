"""A table of plain text, which the terminal and the page each lay out, and its form in Markdown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from math import isnan

# Enough for the estimator, the term and the inference, which say what a row is about.
_NAMING_CELLS = 3
MARKUP = re.compile(r"[\\`*_\[\]|$~^@#]")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


@dataclass(frozen=True)
class Row:
    """Consecutive rows with one `group` show it once. A `remark` is a sentence about the row.
    `values` has the unrounded numbers that the row is sorted by, under their positions in `cells`."""

    group: str
    cells: list[str]
    remark: str = ""
    values: dict[int, float] = field(default_factory=dict)

    def value(self, position: int) -> float | None:
        found = self.values.get(position)
        return None if found is None or isnan(found) else float(found)


@dataclass(frozen=True)
class Table:
    """`headers` starts with that of the groups. The first `text_cells` cells are words, the rest numbers."""

    title: str
    headers: list[str]
    rows: list[Row]
    text_cells: int
    footnotes: list[str] = field(default_factory=list)
    # What to know before reading the rows.
    notice: str = ""


def extreme_rows(table: Table, most: int) -> list[Row]:
    """`most` rows, in their order: those at both ends of each column of numbers, and one for each word."""
    rankings = []
    for position in range(len(table.headers) - 1):
        numbers, words = {}, {}
        for at, row in enumerate(table.rows):
            if (value := row.value(position)) is None:
                words[row.cells[position]] = at
            else:
                numbers[at] = value
        rising = sorted(numbers, key=numbers.__getitem__)
        rankings += [rising, rising[::-1], list(words.values())]
    in_turn = [at for rank in zip_longest(*rankings) for at in rank if at is not None]
    kept = list(dict.fromkeys([*in_turn, *range(len(table.rows))]))[:most]
    return [table.rows[at] for at in sorted(kept)]


def column_parts(table: Table, widths: Sequence[float], room: float) -> list[Table]:
    """The table in parts whose cells fit `room`. Each repeats the cells that name a row."""
    naming = list(range(min(table.text_cells, _NAMING_CELLS)))
    parts: list[list[int]] = [[]]
    for position in range(len(naming), len(widths)):
        if parts[-1] and sum(widths[at] for at in [*naming, *parts[-1], position]) > room:
            parts.append([])
        parts[-1].append(position)
    return [_with_cells(table, naming + part) for part in parts]


def _with_cells(table: Table, positions: list[int]) -> Table:
    rows = [
        replace(
            row,
            cells=[row.cells[at] for at in positions],
            values={new: row.values[at] for new, at in enumerate(positions) if at in row.values},
        )
        for row in table.rows
    ]
    headers = [table.headers[0], *(table.headers[at + 1] for at in positions)]
    text_cells = sum(at < table.text_cells for at in positions)
    return replace(table, headers=headers, rows=rows, text_cells=text_cells)


def _markdown_escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split())).translate(ENTITIES)


def markdown(table: Table) -> str:
    rule = ["---:" if at > table.text_cells else "---" for at in range(len(table.headers))]
    body = (map(_markdown_escaped, [row.group, *row.cells]) for row in table.rows)
    lines = [f"| {' | '.join(cells)} |" for cells in (map(_markdown_escaped, table.headers), rule, *body)]
    return (
        "\n\n".join(
            [
                f"**{_markdown_escaped(table.title)}**",
                "\n".join(lines),
                *map(_markdown_escaped, table.footnotes),
            ]
        )
        + "\n"
    )
