"""A figure laid out in inches from its top left corner. Automatic layout would take most of the time."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from olssim.core.kernels import Floats
from olssim.report.figures.labels import (
    DIGIT,
    fitted,
    fitted_apart,
    set_scale,
    text_height,
    text_width,
    vertical_ticks,
)
from olssim.report.figures.style import MUTED, Theme, new_figure

Style = dict[str, Any]
Limits = tuple[float, float]
MARGIN = 0.25
BELOW = 0.52
GAP = 0.25


class Key(NamedTuple):
    """An entry of the legend, with the options of its line or marker."""

    label: str
    style: Style


class Sheet:
    """A title and a legend, then `body` inches for the panels from `top` down, then a caption.
    With `fill`, the body grows until the sheet has the theme's height."""

    def __init__(
        self,
        theme: Theme,
        title: str,
        keys: Sequence[Key],
        body: float,
        caption: Sequence[str],
        fill: bool = False,
    ) -> None:
        self.width = theme.width
        room = self.width - 2 * MARGIN
        heading = fitted(title, room, 2, 13, "bold")
        # Small letters come out wider at a low resolution.
        footer = fitted(" ".join(caption), 0.95 * room, 12, 8)
        placed, left, top = [], MARGIN, 0.58 + 0.22 * heading.count("\n")
        for key, label in zip(keys, fitted_apart((key.label for key in keys), 4.5, 1, 9), strict=True):
            width = text_width(label, 9) + 0.6
            if left + width > self.width:
                left, top = MARGIN, top + 0.21
            placed.append((left, top, label, key.style))
            left += width

        self.top = top + 0.22
        around = self.top + 0.8 * text_height(footer) + 0.2
        self.body = max(body, theme.height - around) if fill else body
        self.height = around + self.body
        self.figure = new_figure(theme, self.height, layout=None)
        self.figure.set_label(title)
        self.text(MARGIN, 0.17, heading, size=13, weight="bold", va="top")
        self.text(MARGIN, self.top + self.body + 0.05, footer, size=8, color=MUTED, va="top")
        for left, top, label, style in placed:
            x, y = (left + np.array([0, 0.14, 0.28])) / self.width, [1 - top / self.height] * 3
            self.figure.add_artist(Line2D(x, y, markevery=[1], **style))
            self.text(left + 0.35, top, label, size=9, va="center")

    def text(self, left: float, top: float, text: str, **options: Any) -> None:
        self.figure.text(left / self.width, 1 - top / self.height, text, **options)

    def panel(self, left: float, top: float, width: float, height: float, with_y: bool = False) -> Axes:
        bottom = 1 - (top + height) / self.height
        axes = self.figure.add_axes((left / self.width, bottom, width / self.width, height / self.height))
        axes.yaxis.set_visible(with_y)
        axes.spines.left.set_visible(with_y)
        # Given places spare a search for them at each draw.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0.5, 0)
        axes.yaxis.set_label_coords(0, 0.5)
        return axes


class PanelFrame(NamedTuple):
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
    theme: Theme,
    title: str,
    keys: Sequence[Key],
    caption: Sequence[str],
    panels: list[PanelFrame],
    columns: int,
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
