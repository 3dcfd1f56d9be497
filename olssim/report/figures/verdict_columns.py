"""The columns of the verdict chart, and how they share its width."""

from math import isnan
from typing import NamedTuple

from olssim.report.figures.grid import scenario_name, varying_axes
from olssim.report.figures.sheet import text_width
from olssim.report.figures.verdict_rows import ASSUMPTIONS, Row, has_truth_column
from olssim.report.truths import truth_text
from olssim.report.view import View
from olssim.report.wording import value_text

SIZE = 8.5
GAP = 0.12
# In inches, before any share of the spare room.
WIDTHS = {"assumptions": 1.5, "verdict": 1.08, "efficiency": 0.95, "se": 0.76, "lowest": 0.95}
LONG_BADGE = 1.42
# The width at which an assumption's heading need not slant.
LEVEL_CELL = 0.7
MOST_AXES = 4


class Stub(NamedTuple):
    """A column that says what the rows are. It is blank where the scenario is that of the row above."""

    heading: str
    cells: list[str]
    width: float


def stubs(view: View, rows: list[Row], room: float) -> list[Stub]:
    """The scenario's number, its value on each axis, and the OLS estimator. The widest give way to fit."""
    scenarios = [row.scenario for row in rows]
    axes = varying_axes(view, view.scenarios)
    texts = [("", [str(scenario.number) for scenario in scenarios])]
    if 0 < len(axes) <= MOST_AXES:
        for axis in axes:
            cells = [value_text(scenario.values.get(axis, "")) for scenario in scenarios]
            texts.append(("Scenario" if axis == "case" else axis, cells))
    else:
        texts.append(("Scenario", [scenario_name(view, scenario) for scenario in scenarios]))
    is_new = [place == 0 or one is not scenarios[place - 1] for place, one in enumerate(scenarios)]
    texts = [(name, [cell * new for cell, new in zip(cells, is_new, strict=True)]) for name, cells in texts]
    if any(row.detail for row in rows):
        texts.append(("Fit", [row.detail for row in rows]))
    if has_truth_column(rows):
        texts.append(("Truth", [truth_text(row.verdict.truth) for row in rows]))
    widths = [
        GAP + 0.01 + max(text_width(name, SIZE, "bold"), *(text_width(cell, SIZE) for cell in set(cells)))
        for name, cells in texts
    ]
    limit = max(widths)
    while sum(min(width, limit) for width in widths) > room:
        limit *= 0.98
    return [Stub(*text, min(width, limit)) for text, width in zip(texts, widths, strict=True)]


def columns(view: View, rows: list[Row], room: float) -> tuple[list[Stub], dict[str, float]]:
    """A column with nothing to say is dropped. Spare room goes to names first, then to level headings."""
    widths = dict(WIDTHS)
    if any(row.verdict.verdict == "conditionally_biased" for row in rows):
        widths["verdict"] = LONG_BADGE
    if not any(row.leaders.labels for row in rows):
        del widths["lowest"]
    if all(isnan(row.verdict.efficiency) for row in rows):
        del widths["efficiency"]
    names = stubs(view, rows, min(room - sum(widths.values()), 0.4 * room))
    room -= sum(stub.width for stub in names)
    if "lowest" in widths:
        longest = max(text_width(" = ".join(row.leaders.labels[:3]), SIZE, "bold") for row in rows) + 0.2
        widths["lowest"] += min(max(longest - widths["lowest"], 0), 0.5 * (room - sum(widths.values())))
    spare = room - sum(widths.values())
    level = LEVEL_CELL * len(ASSUMPTIONS) - widths["assumptions"]
    extra = level if spare >= level else 0.6 * spare
    widths["assumptions"] += extra
    growing = [name for name in ("efficiency", "verdict", "se") if name in widths]
    for name in growing:
        widths[name] += (spare - extra) / len(growing)
    return names, widths
