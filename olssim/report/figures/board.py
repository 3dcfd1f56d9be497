"""The title, legend and caption of a summary figure, and places on it in inches from the top left."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from olssim.report.figures.labels import fitted, fitted_apart, text_width
from olssim.report.figures.style import MUTED, Theme, new_figure

EDGE = 0.2
Legend = Sequence[tuple[str, dict[str, Any]]]


def lines_in(text: str) -> int:
    return text.count("\n") + 1 if text else 0


class Board:
    """The body runs from `top` for `body` inches: what the theme leaves, kept within `least` and `most`."""

    def __init__(
        self, theme: Theme, title: str, legend: Legend, caption: Sequence[str], least: float, most: float = 99
    ) -> None:
        self.room = theme.width - 2 * EDGE
        heading = fitted(title, self.room, 2, 12.5, "bold")
        footer = fitted(" ".join(caption), self.room, 12, 7.5)
        placed, left, top = [], EDGE, 0.29 + 0.22 * lines_in(heading)
        labels = fitted_apart((label for label, _ in legend), 3.2, 1, 8.5)
        for label, (_, style) in zip(labels, legend, strict=True):
            handle = 0.16 if style.get("linestyle") == "none" else 0.36
            width = handle + text_width(label, 8.5)
            if left + width > theme.width - EDGE:
                left, top = EDGE, top + 0.19
            placed.append((left, top, handle, label, style))
            left += width + 0.22

        self.top = top + 0.16 if legend else top - 0.06
        below = 0.13 * lines_in(footer) + 0.18
        self.body = min(max(theme.height - self.top - below, least), most)
        self.bottom = self.top + self.body
        height = self.bottom + below
        self.figure = new_figure(theme, height, layout=None)
        self.shares = Affine2D().scale(1 / theme.width, -1 / height).translate(0, 1)
        self.inches = self.shares + self.figure.transFigure
        self.text(EDGE, 0.16, heading, size=12.5, weight="bold", va="top")
        self.text(EDGE, self.bottom + 0.07, footer, size=7.5, color=MUTED, va="top", linespacing=1.3)
        for left, top, handle, label, style in placed:
            places = [left + (handle - 0.05) * share for share in (0, 0.5, 1)]
            self.line(places, [top] * 3, markevery=[1], **style)
            self.text(left + handle, top, label, size=8.5)

    def text(self, left: float, top: float, text: str, **options: Any) -> None:
        options.setdefault("va", "center_baseline")
        self.figure.text(left, top, text, transform=self.inches, **options)

    def line(self, lefts: Sequence[float], tops: Sequence[float], **style: Any) -> None:
        self.figure.add_artist(Line2D(lefts, tops, transform=self.inches, **style))

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        (x0, y0), (x1, y1) = self.shares.transform([(left, top + height), (left + width, top)])
        axes = self.figure.add_axes((x0, y0, x1 - x0, y1 - y0))
        axes.set_title("", y=1)  # a given height spares a search for one at each draw
        axes.tick_params(labelsize=8, length=2.5, pad=2)
        return axes

    def panels(
        self, titles: Sequence[str], columns: int, left: float, right: float = 0, under: float = 0.42
    ) -> list[Axes]:
        """A titled grid. `left`, `right` and `under` are the inches kept free beside it."""
        rows, gap = -(-len(titles) // columns), 0.22
        width = (self.room - left - right - gap * (columns - 1)) / columns
        headings = fitted_apart(titles, width, 2, 8.5, "bold")
        above = 0.08 + 0.15 * max(map(lines_in, headings))
        pitch = (self.body - under + 0.24) / rows
        made = []
        for place, heading in enumerate(headings):
            x, y = EDGE + left + place % columns * (width + gap), self.top + place // columns * pitch + above
            self.text(x, y - 0.05, heading, size=8.5, weight="bold", va="bottom")
            made.append(self.panel(x, y, width, pitch - above - 0.24))
        return made


def columns_for(panels: int) -> int:
    return panels if panels <= 3 else {4: 2, 7: 4, 8: 4}.get(panels, 3)
