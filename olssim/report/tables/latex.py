"""A table as LaTeX, in plain ASCII that needs only the packages booktabs, graphicx and longtable."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from textwrap import wrap
from typing import NamedTuple

from olssim.report.tables.table import Row, Table, column_parts

# What fits on a page of the article class: lines, and digits across in each size of type.
MOST_LINES = 38
ROOM = {"small": 74, "footnotesize": 82}
# In points.
DIGIT = 4.25
LONGEST_WORD = 16

SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # Bare, these would extend the line break before them or join in a ligature.
    **{character: "{" + character + "}" for character in "[]*!?'"},
    **{"\\": r"\textbackslash{}", "~": r"$\sim$", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": r"\texttt{\char18}"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}"},
    **{"Œ": r"\OE{}", "ł": r"\l{}", "Ł": r"\L{}", "“": "{``}", "”": "{''}", "…": r"\dots{}"},
    **{"\u2018": "{`}", "\u2019": "{'}", "\u2013": "{--}", "\u2014": "{---}", "\u2212": "$-$"},
    **{"\u00d7": r"$\times$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$"},
    **{"≈": r"$\approx$", "∞": r"$\infty$", "→": r"$\to$", "°": r"$^\circ$", "·": r"$\cdot$"},
    **{"\u00b5": r"$\mu$", "ς": r"$\varsigma$", "√": r"$\surd$", "£": r"\pounds{}", "€": r"\texteuro{}"},
    **{character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
MATH_ACCENTS = {"^": "hat", "~": "tilde", "=": "bar", "'": "acute", ".": "dot", '"': "ddot"}
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho - sigma tau "
    "upsilon phi chi psi omega"
)
# LaTeX has no command for a Greek letter that looks like a Latin one.
LATIN = {"omicron": "o", "Omicron": "O", "Eta": "H", "Rho": "P", "Chi": "X"} | {
    name: name[0] for name in ("Alpha", "Beta", "Epsilon", "Zeta", "Iota", "Kappa", "Mu", "Nu", "Tau")
}
SYMBOLS |= {
    chr(first + offset): LATIN.get(name, f"$\\{name}$")
    for first, names in ((0x3B1, GREEK), (0x391, GREEK.title()))
    for offset, name in enumerate(names.split())
    if name != "-"
}


def _letters(text: str) -> Iterator[str]:
    """Each character, with its accents. One that pdflatex has no glyph for is shown by its code point."""
    for base, marks in re.findall("(.)([\u0300-\u036f]*)", text):
        if base not in SYMBOLS:
            split = unicodedata.normalize("NFD", base)
            base, marks = split[0], split[1:] + marks
        shown = SYMBOLS.get(base) or (base if " " <= base <= "~" else _code_point(base))
        for mark in marks:
            accent = ACCENTS.get(mark)
            if accent in MATH_ACCENTS and shown.startswith("$"):
                shown = f"$\\{MATH_ACCENTS[accent]}{{{shown[1:-1]}}}$"
            elif accent and base.isascii() and base.isalpha():
                shown = f"\\{accent}{{{shown}}}"
            else:
                shown += _code_point(mark)
        yield shown


def _code_point(character: str) -> str:
    return f"{{[}}U+{ord(character):04X}{{]}}"


@lru_cache(4096)
def escaped(text: str) -> str:
    return "".join("-{}" if letter == "-" else letter for letter in _letters(" ".join(text.split())))


def _number(text: str) -> str:
    return re.sub(r"-\{\}(?=\d)", "$-$", escaped(text))


class _Layout(NamedTuple):
    """Words wrap at `characters`. A group's name is a column, or with `headed` a line above its rows.
    With `stacked`, a Monte Carlo SE is under its value. `padding` is the points beside each column."""

    size: str
    characters: int
    headed: bool
    stacked: bool
    padding: float = 4


# From the widest to the narrowest. Type is never made smaller than a footnote's.
_LAYOUTS = [
    _Layout("small", 40, headed=False, stacked=False),
    _Layout("footnotesize", 24, headed=True, stacked=False),
    _Layout("footnotesize", 24, headed=True, stacked=True),
    _Layout("footnotesize", 12, headed=True, stacked=True, padding=2.5),
]


@lru_cache(4096)
def _width(text: str) -> float:
    """Roughly, in digits."""
    width = 0.0
    for character in text:
        if "U+" in escaped(character):
            width += 10
        elif character in " .,:;()!fijlrt":
            width += 0.7
        elif character in "cesz":
            width += 0.9
        elif character in "MW":
            width += 2.1
        elif character.isupper() or character in "mw%-+=<>~&#@" or not character.isascii():
            width += 1.6
        else:
            width += 1.05
    return width


@lru_cache(4096)
def _wrapped(text: str, characters: int) -> list[str]:
    if _width(text) > 1.5 * len(text):  # wide letters, or code points
        characters = max(int(characters * len(text) / _width(text)), 1)
        return wrap(text, characters)
    longest = max(characters, LONGEST_WORD)
    pieces = re.sub(rf"\S{{{longest}}}(?=\S)", r"\g<0> ", text)
    return wrap(pieces, characters, break_long_words=False, break_on_hyphens=False)


def _cell_lines(table: Table, layout: _Layout, cells: list[str]) -> list[list[str]]:
    words = [_wrapped(cell, layout.characters) for cell in cells[: table.text_cells]]
    numbers = [cell.split(" ", 1) if layout.stacked else [cell] for cell in cells[table.text_cells :]]
    return words + numbers


def _heading_lines(table: Table, layout: _Layout) -> list[list[str]]:
    return [_wrapped(header, 8 if layout.headed else layout.characters) for header in table.headers[1:]]


def _widths(table: Table, layout: _Layout) -> list[float]:
    rows = [_heading_lines(table, layout), *(_cell_lines(table, layout, row.cells) for row in table.rows)]
    columns = zip(*rows, strict=True)
    gap = 2 * layout.padding / DIGIT
    return [gap + max((_width(line) for cell in own for line in cell), default=0) for own in columns]


def _fits(table: Table, layout: _Layout) -> bool:
    width = sum(_widths(table, layout))
    if not layout.headed:
        width += max(map(_width, [table.headers[0], *(row.group for row in table.rows)]))
    return width <= ROOM[layout.size]


def _columns(table: Table, layout: _Layout) -> str:
    numbers = len(table.headers) - 1 - table.text_cells
    return ("" if layout.headed else "l") + "l" * table.text_cells + "r" * numbers


def _head(table: Table, layout: _Layout) -> list[str]:
    headings = _heading_lines(table, layout)
    if not layout.headed:
        headings.insert(0, [table.headers[0]])
    upwards = list(zip_longest(*(lines[::-1] for lines in headings), fillvalue=""))
    return [r"\toprule", *(" & ".join(map(escaped, line)) + r" \\" for line in upwards[::-1]), r"\midrule"]


def _row_lines(table: Table, layout: _Layout, row: Row) -> list[str]:
    lines = zip_longest(*_cell_lines(table, layout, row.cells), fillvalue="")
    words = table.text_cells
    return [" & ".join([*map(escaped, line[:words]), *map(_number, line[words:])]) for line in lines]


def _body(table: Table, layout: _Layout) -> list[str]:
    """A page ends only between blocks, and each block names its group. A long group is several blocks."""
    blocks: list[tuple[str, list[str]]] = []
    for row in table.rows:
        if not blocks or blocks[-1][0] != row.group or len(blocks[-1][1]) >= MOST_LINES // 2:
            blocks.append((row.group, []))
        blocks[-1][1].extend(_row_lines(table, layout, row))
    spanning = rf"\multicolumn{{{len(_columns(table, layout))}}}{{@{{}}l@{{}}}}"
    body: list[str] = []
    for group, lines in blocks:
        if layout.headed:
            lines = [rf"{spanning}{{\itshape {escaped(line)}}}" for line in _wrapped(group, 60)] + lines
        else:
            lines = [f"{'' if at else escaped(group)} & {line}" for at, line in enumerate(lines)]
        if body:
            body.append(r"\addlinespace")
        body += [*(line + r" \\*" for line in lines[:-1]), lines[-1] + r" \\"]
    return body


def _floating(table: Table, layout: _Layout) -> list[str]:
    """Unlike a longtable, it can stand in one of two columns, and there it shrinks to fit."""
    return [
        r"\begin{table}[htbp]",
        rf"\centering\{layout.size}\setlength{{\tabcolsep}}{{{layout.padding}pt}}",
        rf"\caption{{{escaped(table.title)}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{_columns(table, layout)}@{{}}}}",
        *_head(table, layout),
        *_body(table, layout),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip{{\footnotesize {escaped(' '.join(table.footnotes))}\par}}",
        r"\end{table}",
    ]


def _long(parts: list[Table], layout: _Layout) -> list[str]:
    """Every page and every part of the columns has the one number."""
    lines = [rf"\begingroup\{layout.size}\setlength{{\tabcolsep}}{{{layout.padding}pt}}"]
    for at, part in enumerate(parts):
        continued = rf"\caption[]{{{escaped(part.title)} (continued)}} \\"
        if at:
            lines.append(r"\addtocounter{table}{-1}")
            caption = rf"\caption[]{{{escaped(part.title)} (further columns)}} \\"
        else:
            caption = rf"\caption{{{escaped(part.title)}}} \\"
        lines.append(rf"\begin{{longtable}}{{@{{}}{_columns(part, layout)}@{{}}}}")
        lines += [caption, *_head(part, layout), r"\endfirsthead"]
        lines += [continued, *_head(part, layout), r"\endhead"]
        # Without space to spare below, the last rows can slip to a page that has no headings.
        lines += [r"\bottomrule", r"\addlinespace[2em]", r"\endfoot", r"\bottomrule", r"\endlastfoot"]
        lines += [*_body(part, layout), r"\end{longtable}"]
    return [*lines, rf"\noindent{{\footnotesize {escaped(' '.join(parts[0].footnotes))}\par}}", r"\endgroup"]


def latex(table: Table) -> str:
    """A float if it fits on a page, and otherwise a longtable."""
    layout = next((layout for layout in _LAYOUTS if _fits(table, layout)), _LAYOUTS[-1])
    parts = column_parts(table, _widths(table, layout), ROOM[layout.size])
    if len(parts) == 1 and len(_head(table, layout) + _body(table, layout)) <= MOST_LINES:
        packages, lines = "booktabs,graphicx", _floating(table, layout)
    else:
        packages, lines = "booktabs,longtable", _long(parts, layout)
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", *lines, ""])
