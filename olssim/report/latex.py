"""A table as LaTeX, in plain ASCII that needs only the packages booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from olssim.report.table import Row, Table

# What fits on a page, and the characters in a line of a wrapped cell.
MOST_LINES = 38
WRAP = 40
# The space above a group of rows, in lines.
GAP = 0.5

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


def letters(text: str) -> Iterator[str]:
    """Each character, with its accents. One that pdflatex has no glyph for is shown by its code point."""
    for base, marks in re.findall("(.)([\u0300-\u036f]*)", text):
        if base not in SYMBOLS:
            split = unicodedata.normalize("NFD", base)
            base, marks = split[0], split[1:] + marks
        shown = SYMBOLS.get(base) or (base if " " <= base <= "~" else code_point(base))
        for mark in marks:
            accent = ACCENTS.get(mark)
            if accent in MATH_ACCENTS and shown.startswith("$"):
                shown = f"$\\{MATH_ACCENTS[accent]}{{{shown[1:-1]}}}$"
            elif accent and base.isascii() and base.isalpha():
                shown = f"\\{accent}{{{shown}}}"
            else:
                shown += code_point(mark)
        yield shown


def code_point(character: str) -> str:
    return f"{{[}}U+{ord(character):04X}{{]}}"


@lru_cache(4096)
def escaped(text: str) -> str:
    return "".join("-{}" if letter == "-" else letter for letter in letters(" ".join(text.split())))


def number(text: str) -> str:
    return re.sub(r"-\{\}(?=\d)", "$-$", escaped(text))


def pages(rows: list[Row]) -> Iterator[list[Row]]:
    page: list[Row] = []
    used = 0.0
    for row in rows:
        lines = (
            1
            + max(map(len, [row.group, *row.cells])) // WRAP
            + GAP * (not page or row.group != page[-1].group)
        )
        if page and used + lines > MOST_LINES:
            yield page
            page, used = [], 0
        page.append(row)
        used += lines
    yield page


def tabular(table: Table, rows: list[Row]) -> list[str]:
    words = table.text_cells + 1
    widths = [
        max(map(len, column)) for column in zip(*([row.group, *row.cells] for row in rows), strict=True)
    ]
    columns = "".join(
        "r" if at >= words else "p{20em}" if width > WRAP else "l" for at, width in enumerate(widths)
    )
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(escaped, table.headers)) + r" \\",
    ]
    for at, row in enumerate(rows):
        is_first = at == 0 or row.group != rows[at - 1].group
        if is_first:
            lines.append(r"\addlinespace" if at else r"\midrule")
        cells = [row.group if is_first else "", *row.cells]
        lines.append(" & ".join([*map(escaped, cells[:words]), *map(number, cells[words:])]) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def latex(table: Table) -> str:
    """A float for each page, shrunk if it is wider than the text."""
    floats = [
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escaped(table.title)}{' (continued)' if at else ''}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *tabular(table, rows),
            rf"\par\smallskip{{\footnotesize {escaped(' '.join(table.footnotes))}\par}}",
            r"\end{table}",
        ]
        for at, rows in enumerate(pages(table.rows))
    ]
    body = "\n\\clearpage\n".join("\n".join(lines) for lines in floats)
    return f"% Needs \\usepackage{{booktabs,graphicx}}\n{body}\n"
