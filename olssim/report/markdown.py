"""A table as Markdown."""

import re

from olssim.report.table import Table

MARKUP = re.compile(r"[\\`*_\[\]|$~^@#]")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split())).translate(ENTITIES)


def markdown(table: Table) -> str:
    rule = ["---:" if at > table.text_cells else "---" for at in range(len(table.headers))]
    body = (map(escaped, [row.group, *row.cells]) for row in table.rows)
    lines = [f"| {' | '.join(cells)} |" for cells in (map(escaped, table.headers), rule, *body)]
    return (
        "\n\n".join([f"**{escaped(table.title)}**", "\n".join(lines), *map(escaped, table.footnotes)]) + "\n"
    )
