"""Scenarios against the Gauss-Markov assumptions, and what follows for OLS."""

from math import isnan
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from olssim.language.formula import INTERCEPT
from olssim.report.figures.board import EDGE, Board
from olssim.report.figures.catalogue import Plot, register
from olssim.report.figures.grid import Names, Numbers
from olssim.report.figures.lowest_error import Leaders
from olssim.report.figures.measure_series import estimator_looks
from olssim.report.figures.sheet import fitted, text_width
from olssim.report.figures.style import INK, MUTED, Theme
from olssim.report.figures.verdict_rows import ASSUMPTIONS, BROKEN, HOLDS, UNKNOWN, Row, states, verdict_rows
from olssim.report.view import Verdict, View
from olssim.theory.verdict import percent

BLUE, AMBER, RED, PALE = "#0b5fa5", "#f3b63f", "#b8390e", "#9a9a9a"
# The word, its background and its ink.
BADGES = {
    "blue": ("BLUE", BLUE, "white"),
    "inefficient": ("inefficient", AMBER, INK),
    "biased": ("biased", RED, "white"),
    "undefined": ("undefined", "#5c5c5c", "white"),
    "undetermined": ("undetermined", "#dcdcdc", INK),
}
TICK = Path([(-1, 0), (-0.35, -0.7), (1, 0.8)])
QUERY = TextPath((0, 0), "?", size=10).transformed(Affine2D().translate(-2.65, -3.7))
MARKS: dict[str, dict[str, Any]] = {
    HOLDS: {"marker": TICK, "markersize": 6.5, "mfc": "none", "mec": "#7d9bb5", "mew": 1.2},
    BROKEN: {"marker": "X", "markersize": 11, "color": RED, "mew": 0},
    UNKNOWN: {"marker": QUERY, "markersize": 7.5, "color": MUTED, "mew": 0},
}
SIZE = 8.5
# Inches, before any share of the spare room.
WIDTHS = {"assumptions": 1.56, "verdict": 1.08, "efficiency": 0.95, "se": 0.78, "lowest": 1.05}
HEADINGS = {
    "verdict": "Verdict",
    "efficiency": "Efficiency\nof OLS",
    "se": "Classical\nSEs",
    "lowest": "Lowest\nerror",
}
LEVEL_CELL = 0.7


def box(
    board: Board, left: float, middle: float, width: float, height: float, colour: str, radius: float
) -> None:
    shape = f"round,pad=0,rounding_size={min(radius, width / 2)}"
    corner = left, middle - height / 2
    board.figure.add_artist(
        FancyBboxPatch(corner, width, height, shape, fc=colour, lw=0, transform=board.inches)
    )


def draw_verdict(
    board: Board, verdict: Verdict, middle: float, at: dict[str, float], widths: dict[str, float]
) -> None:
    word, fill, ink = BADGES[verdict.verdict]
    width = widths["verdict"] - 0.14
    box(board, at["verdict"], middle, width, 0.19, fill, 0.095)
    size = 7.3 if len(word) > 11 else SIZE
    board.text(at["verdict"] + width / 2, middle, word, size=size, color=ink, weight="bold", ha="center")

    if isnan(verdict.efficiency):
        board.text(at["efficiency"], middle, "\N{EN DASH}", size=SIZE, color=PALE)
    else:
        track = widths["efficiency"] - 0.56
        box(board, at["efficiency"], middle, track, 0.1, "#dedede", 0.015)
        box(board, at["efficiency"], middle, track * verdict.efficiency, 0.1, fill, 0.015)
        share = "100%" if verdict.verdict == "blue" else percent(verdict.efficiency).replace("under ", "<")
        share = ">99%" if verdict.verdict != "blue" and verdict.efficiency > 0.9995 else share
        board.text(at["efficiency"] + track + 0.45, middle, share, size=SIZE, ha="right")

    is_wrong = verdict.classical_se.startswith("too")
    ink = RED if is_wrong else INK if verdict.classical_se == "valid" else MUTED
    board.text(
        at["se"], middle, verdict.classical_se, size=SIZE, color=ink, weight="bold" if is_wrong else "normal"
    )


def leaders_text(leaders: Leaders, width: float) -> str:
    if not leaders.labels:
        return "\N{EN DASH}"
    marks = "†" * leaders.by_median + "*" * leaders.with_failures
    marks = marks and " " + marks
    if len(leaders.labels) == 1:
        return fitted(leaders.labels[0], width - 0.08 * len(marks), 1, SIZE, "bold") + marks
    text = (" = " if leaders.identical else " ≈ ").join(leaders.labels) + marks
    return text if text_width(text, SIZE) <= width else f"{len(leaders.labels)} tied{marks}"


def explanations(rows: list[Row]) -> list[str]:
    notes = [
        "BLUE: best linear unbiased. Efficiency: the least variance of such an estimator over that of OLS."
    ]
    contested = [row.leaders for row in rows if row.leaders.labels]
    if contested:
        notes.append("Lowest error is by MSE.")
    if any(len(leaders.labels) > 1 for leaders in contested):
        notes.append("= the same; ≈ or tied: within Monte Carlo error.")
    if any(leaders.by_median for leaders in contested):
        notes.append("† By median absolute error, as the tails are too heavy for MSE.")
    if any(leaders.with_failures for leaders in contested):
        notes.append("* Failed replications are left out.")
    return notes


def column_widths(rows: list[Row], room: float) -> dict[str, float]:
    """Spare room goes first to the names, then to level headings, and the rest to all."""
    widths = dict(WIDTHS)
    if not any(row.leaders.labels for row in rows):
        del widths["lowest"]
    details = min(max(text_width(row.detail, SIZE) + 0.12 if row.detail else 0 for row in rows), 0.14 * room)
    names = max(text_width(name, SIZE + 0.5) for name in {row.scenario for row in rows}) + 0.2
    free = room - sum(widths.values()) - details
    widths = {"scenario": min(names, max(free, 0.8), 0.3 * room), "detail": details} | widths
    spare = room - sum(widths.values())
    if spare < 0:
        widths["assumptions"] += spare / 2
        widths["detail"] += spare / 2
        return widths
    if "lowest" in widths:
        longest = max(text_width(" = ".join(row.leaders.labels[:3]), SIZE, "bold") for row in rows) + 0.25
        widths["lowest"] += min(max(longest - widths["lowest"], 0), 0.4 * spare)
    spare = room - sum(widths.values())
    level = LEVEL_CELL * len(ASSUMPTIONS) - widths["assumptions"]
    extra = level if spare >= level else 0.55 * spare
    widths["assumptions"] += extra
    for name, share in (("efficiency", 0.6), ("verdict", 0.2), ("se", 0.2)):
        widths[name] += share * (spare - extra)
    return widths


def draw_verdicts(
    view: View, theme: Theme, term: str | None = None, estimator: Names = None, scenario: Numbers = None
) -> Figure:
    rows, term, left_out = verdict_rows(view, term, estimator, scenario, 24 if theme.name == "report" else 12)
    widths = column_widths(rows, theme.width - 2 * EDGE)
    at = {name: EDGE + sum(list(widths.values())[:place]) for place, name in enumerate(widths)}
    cell = (widths["assumptions"] - 0.1) / len(ASSUMPTIONS)
    is_level = cell > LEVEL_CELL - 0.03
    header = 0.42 if is_level else 0.66
    marks = [states(row.verdict) for row in rows]
    used = [state for state in MARKS if state != UNKNOWN or any(state in found for found in marks)]
    legend = [(f"assumption {s}" if s == HOLDS else s, MARKS[s] | {"linestyle": "none"}) for s in used]
    subject = "the intercept" if term == INTERCEPT else f"the coefficient of {term}"
    least, most = (header + height * len(rows) for height in (0.26 if theme.name == "report" else 0.22, 0.36))
    board = Board(theme, f"Is OLS BLUE for {subject}?", legend, explanations(rows) + left_out, least, most)
    top, pitch = board.top + header, (board.body - header) / len(rows)
    middles = [top + (place + 0.5) * pitch for place in range(len(rows))]
    centres = [at["assumptions"] + (place + 0.5) * cell for place in range(len(ASSUMPTIONS))]

    for centre, name in zip(centres, ASSUMPTIONS.values(), strict=True):
        if is_level:
            board.text(centre, top - 0.07, name.replace(" ", "\n"), size=8, ha="center", va="bottom")
        else:
            board.text(centre, top - 0.05, name, size=8, rotation=45, rotation_mode="anchor", va="baseline")
    for name in HEADINGS.keys() & at.keys():
        indent = (widths[name] - 0.14) / 2 if name == "verdict" else 0
        align = "center" if indent else "left"
        board.text(
            at[name] + indent, top - 0.07, HEADINGS[name], size=SIZE, weight="bold", va="bottom", ha=align
        )

    winners = list(dict.fromkeys(row.leaders.labels[0] for row in rows if len(row.leaders.labels) == 1))
    looks = estimator_looks(view, winners)
    band = 0
    for place, (row, middle) in enumerate(zip(rows, middles, strict=True)):
        is_new = place == 0 or row.scenario != rows[place - 1].scenario
        band += is_new
        if band % 2 == 0:
            box(board, EDGE, middle, board.room, pitch, "#f3f5f7", 0)
        if is_new:
            name = fitted(row.scenario, widths["scenario"] - 0.12, 1, SIZE + 0.5)
            if name.endswith("…"):
                name = fitted(row.scenario, widths["scenario"] - 0.12, 2, 7)
            size = (
                SIZE + 0.5
                if name == row.scenario and text_width(name, SIZE + 0.5) < widths["scenario"]
                else 7
            )
            board.text(EDGE + 0.05, middle, name, size=size, va="center", linespacing=1)
        if row.detail:
            board.text(
                at["detail"],
                middle,
                fitted(row.detail, widths["detail"] - 0.04, 1, SIZE),
                size=SIZE,
                color=MUTED,
            )
        draw_verdict(board, row.verdict, middle, at, widths)
        if "lowest" in at:
            wins = len(row.leaders.labels) == 1
            if wins:
                colour, marker = looks[row.leaders.labels[0]]
                board.line([at["lowest"] + 0.05], [middle], color=colour, marker=marker, markersize=5.5)
            indent = 0.16 * wins
            text = leaders_text(row.leaders, widths["lowest"] - indent)
            board.text(at["lowest"] + indent, middle, text, size=SIZE, weight="bold" if wins else "normal")
    for state in used:
        places = [
            (centre, middle)
            for middle, found in zip(middles, marks, strict=True)
            for centre, one in zip(centres, found, strict=True)
            if one == state
        ]
        lefts, tops = [left for left, _ in places], [middle for _, middle in places]
        board.line(lefts, tops, linestyle="none", label=state, **MARKS[state])
    for rule in (top, board.bottom):
        board.line([EDGE, EDGE + board.room], [rule, rule], color=INK, linewidth=0.7)
    return board.figure


def suits(view: View) -> bool:
    return any(view.verdicts.values())


register(Plot("verdicts", "each scenario against the Gauss-Markov assumptions", draw_verdicts, suits, 0))
