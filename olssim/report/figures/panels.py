"""A sheet of panels that have two axes each."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from olssim.core.kernels import Floats
from olssim.report.figures.sheet import (
    DIGIT,
    MARGIN,
    Key,
    Sheet,
    fitted_apart,
    set_scale,
    text_height,
    vertical_ticks,
)
from olssim.report.figures.style import MUTED, Theme

Limits = tuple[float, float]
BELOW = 0.52
GAP = 0.25


class Panel(NamedTuple):
    title: str
    remark: str
    x_label: str
    y_label: str
    x: Limits
    y: Limits


def outside(x: Floats, y: Floats, across: Limits, up: Limits) -> int:
    return int(np.count_nonzero((x < across[0]) | (x > across[1]) | (y < up[0]) | (y > up[1])))


def off_axes(count: int, total: int) -> str:
    return f"{count:,} of {total:,} off the axes" if count else ""


def panel_sheet(
    theme: Theme, title: str, keys: Sequence[Key], caption: Sequence[str], panels: list[Panel], columns: int
) -> tuple[Sheet, list[Axes]]:
    rows = ceil(len(panels) / columns)
    cell_width = (theme.width - 2 * MARGIN + GAP) / columns
    titles = fitted_apart((panel.title for panel in panels), cell_width - GAP, 2, 10, "bold")
    lines = [line for panel in panels for line in panel.remark.split("\n")]
    short = dict(zip(lines, fitted_apart(lines, cell_width - GAP, 2, 9), strict=True))
    remarks = ["\n".join(short[line] for line in panel.remark.split("\n") if line) for panel in panels]
    above = max(text_height(a) + text_height(b) for a, b in zip(titles, remarks, strict=True)) + 0.1
    least = rows * (above + 1.3 + BELOW)
    sheet = Sheet(theme, title, keys, least, caption, fill=True)
    cell_height = sheet.body / rows
    height = cell_height - above - BELOW
    ticks = [vertical_ticks(*panel.y, height) for panel in panels]
    beside = 0.36 + DIGIT * max(len(label) for own in ticks for label in ["0", *own.values()])
    width = cell_width - GAP - beside
    # A label must differ from those of the other axis too.
    names = [panel.x_label for panel in panels] + [panel.y_label for panel in panels]
    x_labels = fitted_apart(names, width + GAP, 1, 9)[: len(panels)]
    y_labels = fitted_apart(names, height + 0.2, 1, 9)[len(panels) :]
    made = []
    for position, panel in enumerate(panels):
        left = MARGIN + position % columns * cell_width
        top = sheet.top + position // columns * cell_height
        sheet.text(left, top, titles[position], weight="bold", va="top")
        under_title = top + text_height(titles[position]) + 0.01
        sheet.text(left, under_title, remarks[position], size=9, color=MUTED, va="top")
        top += above
        axes = sheet.panel(left + beside, top, width, height, with_y=True)
        set_scale(axes, *panel.x, width)
        axes.set_yticks(list(ticks[position]), list(ticks[position].values()))
        axes.set_ylim(*panel.y)
        x_label, y_label = x_labels[position], y_labels[position]
        sheet.text(left + beside + width / 2, top + height + 0.27, x_label, size=9, ha="center", va="top")
        sheet.text(left, top + height / 2, y_label, size=9, rotation=90, va="center")
        made.append(axes)
    return sheet, made
