"""Paragraphs and tables that fit the terminal. Labels are never read as markup, and numbers never cut."""

from itertools import zip_longest
from textwrap import wrap

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from olssim.report.tables.table import Table

GAP = "  "
INDENT = "    "
WIDEST = 120
WIDEST_WORDS = 24
VERDICT_STYLES = {
    "BLUE": "bold blue",
    "inefficient": "bold yellow",
    "conditionally biased": "bold magenta",
    "biased": "bold red",
}


def _padded(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


class Screen:
    def __init__(self) -> None:
        self.console = Console()
        self.width = max(min(self.console.width, WIDEST), 40)

    def line(self, text: str | Text = "", style: str = "") -> None:
        self.console.print(Text(text, style) if isinstance(text, str) else text, soft_wrap=True)

    def paragraph(self, text: str, style: str = "", first: str = "", rest: str = "") -> None:
        for line in wrap(
            text, self.width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        ):
            self.line(line, style)

    def section(self, title: str, lines: list[str]) -> None:
        if lines:
            self.line()
            self.line(title, "bold")
            for line in lines:
                self.paragraph(line, first=GAP, rest=INDENT)

    def table(self, table: Table) -> None:
        """Columns that do not fit go on in a second block, under the same labels."""
        self.paragraph(table.title, "bold")
        texts = zip(table.headers[1:], *(row.cells for row in table.rows), strict=True)
        widths = [
            max(cell_len(line) for text in column for line in self.folded(text, at < table.text_cells))
            for at, column in enumerate(texts)
        ]
        labels = list(range(table.text_cells))
        blocks = [labels.copy()]
        for at in range(table.text_cells, len(widths)):
            needed = len(GAP) + sum(widths[column] + len(GAP) for column in [*blocks[-1], at])
            if needed > self.width and blocks[-1] != labels:
                blocks.append(labels.copy())
            blocks[-1].append(at)
        for block in blocks:
            if block is not blocks[0]:
                self.line()
            self.block(table, {at: widths[at] for at in block})
        for footnote in table.footnotes:
            self.paragraph(footnote, "dim")

    def block(self, table: Table, widths: dict[int, int]) -> None:
        group_width = max(map(cell_len, [table.headers[0], *(row.group for row in table.rows)]))
        # Narrower gaps are better than a line of its own for each group's label.
        room = self.width - group_width - sum(widths.values())
        beside = room >= len(widths)
        gap = GAP if room >= len(GAP) * len(widths) or not beside else " "
        margin = group_width if beside else len(GAP)
        self.cells(
            _padded(table.headers[0] if beside else "", margin), table.headers[1:], table, widths, gap, "dim"
        )
        group, remark = None, ""
        for row in table.rows:
            starts_group = row.group != group
            if starts_group and not beside:
                self.paragraph(row.group, rest=INDENT)
            repeats = bool(remark) and row.remark == remark
            lead = _padded(row.group if starts_group and beside else "", margin)
            self.cells(lead, row.cells, table, widths, gap, after="(same reason)" if repeats else "")
            if not repeats:
                self.paragraph(row.remark, "dim", INDENT, INDENT)
            group, remark = row.group, row.remark

    def cells(
        self,
        lead: str,
        cells: list[str],
        table: Table,
        widths: dict[int, int],
        gap: str,
        style: str = "",
        after: str = "",
    ) -> None:
        folded = [self.folded(cells[at], at < table.text_cells) for at in widths]
        for parts in zip_longest(*folded, fillvalue=""):
            line = Text(lead, style)
            for (at, width), part in zip(widths.items(), parts, strict=True):
                colour = VERDICT_STYLES.get(part, "") if table.headers[at + 1] == "Verdict" else ""
                line.append(gap + _padded(part, width, right=at >= table.text_cells), colour)
            line.rstrip()
            if after and line.cell_len + len(GAP + after) <= self.width:
                line.append(GAP + after, "dim")
                after = ""
            self.line(line)
            lead = " " * cell_len(lead)
        self.paragraph(after, "dim", INDENT)

    @staticmethod
    def folded(text: str, is_words: bool) -> list[str]:
        return wrap(text, WIDEST_WORDS, break_on_hyphens=False) if is_words else [text]
