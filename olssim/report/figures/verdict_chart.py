"""Scenarios against the Gauss-Markov assumptions, and what follows for OLS."""

from collections.abc import Iterable
from math import isnan
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from olssim.report.figures.board import EDGE, Board
from olssim.report.figures.catalogue import Plot, register
from olssim.report.figures.options import Names, Numbers
from olssim.report.figures.sheet import fitted_apart, text_width
from olssim.report.figures.style import INK, MUTED, Look, Theme, estimator_looks
from olssim.report.figures.verdict_columns import GAP, LEVEL_CELL, SIZE, Stub, columns
from olssim.report.figures.verdict_rows import (
    ASSUMPTIONS,
    BROKEN,
    HOLDS,
    UNKNOWN,
    Row,
    has_truth_column,
    states,
    verdict_rows,
)
from olssim.report.lowest_error import Leaders
from olssim.report.truths import truth_text
from olssim.report.verdicts import BIASED, average_bias_text, efficiency_text, se_text, verdict_name
from olssim.report.view import Verdict, View

BLUE, AMBER, PURPLE, RED, PALE = "#0b5fa5", "#f3b63f", "#d3b5ea", "#b8390e", "#767676"
# The background and the ink.
BADGES = {
    "blue": (BLUE, "white"),
    "inefficient": (AMBER, INK),
    "conditionally_biased": (PURPLE, INK),
    "biased": (RED, "white"),
    "undefined": ("#5c5c5c", "white"),
    "undetermined": ("#dcdcdc", INK),
}
TICK = Path([(-1, 0), (-0.35, -0.7), (1, 0.8)])
QUERY = TextPath((0, 0), "?", size=10).transformed(Affine2D().translate(-2.65, -3.7))
MARKS: dict[str, dict[str, Any]] = {
    HOLDS: {"marker": TICK, "markersize": 6.5, "mfc": "none", "mec": "#7d9bb5", "mew": 1.2},
    BROKEN: {"marker": "X", "markersize": 10, "color": RED, "mew": 0},
    UNKNOWN: {"marker": QUERY, "markersize": 7.5, "color": MUTED, "mew": 0},
}
HEADINGS = {
    "verdict": "Verdict",
    "efficiency": "Efficiency\nof OLS",
    "se": "Classical\nSEs",
    "lowest": "Lowest\nerror",
}
SMALL = 7


def box(
    board: Board, left: float, middle: float, width: float, height: float, colour: str, radius: float
) -> None:
    shape = f"round,pad=0,rounding_size={min(radius, width / 2)}"
    corner = left, middle - height / 2
    board.figure.add_artist(
        FancyBboxPatch(corner, width, height, shape, fc=colour, lw=0, transform=board.inches)
    )


def short_efficiency(verdict: Verdict) -> str:
    if verdict.verdict != "blue" and verdict.efficiency > 0.999:
        return ">99%"
    return efficiency_text(verdict).replace("under ", "<")


def draw_verdict(
    board: Board, verdict: Verdict, middle: float, at: dict[str, float], widths: dict[str, float]
) -> None:
    word, (fill, ink) = verdict_name(verdict), BADGES[verdict.verdict]
    width = widths["verdict"] - 0.14
    box(board, at["verdict"], middle, width, 0.19, fill, 0.095)
    size = 7.3 if len(word) > 11 else SIZE
    board.text(at["verdict"] + width / 2, middle, word, size=size, color=ink, weight="bold", ha="center")

    if not isnan(verdict.efficiency):
        track = widths["efficiency"] - 0.58
        box(board, at["efficiency"], middle, track, 0.1, "#dedede", 0.015)
        box(board, at["efficiency"], middle, track * verdict.efficiency, 0.1, fill, 0.015)
        board.text(at["efficiency"] + track + 0.45, middle, short_efficiency(verdict), size=SIZE, ha="right")
    elif "efficiency" in at:
        board.text(at["efficiency"], middle, "\N{EN DASH}", size=SIZE, color=PALE)

    is_wrong = verdict.classical_se.startswith("too")
    ink = RED if is_wrong else INK if verdict.classical_se == "valid" else MUTED
    weight = "bold" if is_wrong else "normal"
    text = se_text(verdict).replace(", ", ",\n")
    size = SMALL if "\n" in text else SIZE
    board.text(at["se"], middle, text, size=size, color=ink, weight=weight, **centred(text))


def squeezed(text: str, others: Iterable[str], width: float, weight: str = "normal") -> tuple[str, float]:
    """A cell's text and its size: smaller, then on two lines, before it is cut, apart from `others`."""
    if text_width(text, SIZE, weight) <= width:
        return text, SIZE
    return fitted_apart([*others, text], width, 2, SMALL, weight)[-1], SMALL


def draw_leaders(
    board: Board,
    leaders: Leaders,
    left: float,
    middle: float,
    width: float,
    looks: dict[str, Look],
) -> None:
    marks = "†" * leaders.by_median + "*" * leaders.with_failures
    names = (" = " if leaders.identical else " ≈ ").join(leaders.labels) or "\N{EN DASH}"
    width -= 0.08 * len(marks)
    weight = "normal"
    if len(leaders.labels) == 1:
        colour, marker = looks[names]
        board.line([left + 0.05], [middle], color=colour, marker=marker, markersize=5.5)
        left, width, weight = left + 0.16, width - 0.16, "bold"
    text, size = squeezed(names, looks, width, weight)
    if len(leaders.labels) > 1 and "…" in text:
        text, size = f"{len(leaders.labels)} of {leaders.entrants} tied", SIZE
    board.text(left, middle, f"{text} {marks}".rstrip(), size=size, weight=weight, **centred(text))


def centred(text: str) -> dict[str, Any]:
    return {"va": "center", "linespacing": 0.95} if "\n" in text else {}


def draw_stubs(board: Board, stubs: list[Stub], top: float, middles: list[float]) -> None:
    left = EDGE + 0.04
    headings = [stub.heading for stub in stubs]
    for place, stub in enumerate(stubs):
        heading = fitted_apart(headings, stub.width - GAP, 2, SIZE, "bold")[place]
        board.text(left, top - 0.07, heading, size=SIZE, weight="bold", va="bottom")
        for cell, middle in zip(stub.cells, middles, strict=True):
            text, size = squeezed(cell, stub.cells, stub.width - GAP)
            board.text(left, middle, text, size=size, color=INK if place else PALE, **centred(text))
        left += stub.width


def explanations(rows: list[Row]) -> list[str]:
    has_models = len({row.verdict.estimator for row in rows}) > 1
    notes = [f"BLUE: best linear unbiased estimator{' of its own model' * has_models}."]
    if any(row.verdict.verdict == "blue" and row.verdict.broken for row in rows):
        notes.append("OLS can be BLUE for a coefficient although an assumption is broken.")
    if not all(isnan(row.verdict.efficiency) for row in rows):
        notes.append("Efficiency: the BLUE's variance over OLS's.")
    if conditional := [row.verdict for row in rows if row.verdict.verdict == "conditionally_biased"]:
        notes.append(f"Conditionally biased: biased given the regressors; {average_bias_text(conditional)}.")
    if any(row.verdict.verdict in BIASED or row.truths_differ for row in rows) and not has_truth_column(rows):
        notes.append(f"The truth is {truth_text(rows[0].verdict.truth)}.")
    if any(row.truths_differ for row in rows):
        notes.append("Estimators with different truths are not ranked against each other.")
    contested = [row.leaders for row in rows if row.leaders.labels]
    if contested and all(leaders.by_median for leaders in contested):
        notes.append("† Error is the median absolute error, as some estimates have heavy tails.")
    elif any(leaders.by_median for leaders in contested):
        notes.append("Error is MSE, or (†) median absolute error where some estimates have heavy tails.")
    elif contested:
        notes.append("Error is MSE.")
    if any(len(leaders.labels) > 1 and not leaders.identical for leaders in contested):
        notes.append("Ties (≈) are too close to call.")
    if any(leaders.with_failures for leaders in contested):
        notes.append("* Failed replications are left out.")
    return notes


def draw_verdicts(
    view: View, theme: Theme, term: str | None = None, estimator: Names = None, scenario: Numbers = None
) -> Figure:
    rows, term, left_out = verdict_rows(view, term, estimator, scenario, 24 if theme.name == "report" else 12)
    stubs, widths = columns(view, rows, theme.width - 2 * EDGE)
    start = EDGE + sum(stub.width for stub in stubs)
    at = {name: start + sum(list(widths.values())[:place]) for place, name in enumerate(widths)}
    cell = (widths["assumptions"] - 0.1) / len(ASSUMPTIONS)
    is_level = cell > LEVEL_CELL - 0.03
    header = 0.42 if is_level else 0.7
    marks = [states(row.verdict) for row in rows]
    used = [state for state in MARKS if state != UNKNOWN or any(state in found for found in marks)]
    legend = [(f"assumption {s}" if s == HOLDS else s, MARKS[s] | {"linestyle": "none"}) for s in used]
    subject = view.subject_of(term)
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
    for name in filter(at.__contains__, HEADINGS):
        indent = (widths[name] - 0.14) / 2 if name == "verdict" else 0
        align = "center" if indent else "left"
        board.text(
            at[name] + indent, top - 0.07, HEADINGS[name], size=SIZE, weight="bold", va="bottom", ha=align
        )

    winners = list(dict.fromkeys(row.leaders.labels[0] for row in rows if len(row.leaders.labels) == 1))
    looks = estimator_looks(view.methods, winners)
    order = list(dict.fromkeys(row.scenario.number for row in rows))
    for row, middle in zip(rows, middles, strict=True):
        if order.index(row.scenario.number) % 2:
            box(board, EDGE, middle, board.room, pitch, "#f3f5f7", 0)
        draw_verdict(board, row.verdict, middle, at, widths)
        if "lowest" in at:
            draw_leaders(board, row.leaders, at["lowest"], middle, widths["lowest"], looks)
    draw_stubs(board, stubs, top, middles)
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
