"""The look that all figures share."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import Any, Literal, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from olssim.core.errors import unknown

INK = "#1a1a1a"
MUTED = "#555555"
FAINT = "#d9d9d9"

# Okabe and Ito's colours, then Paul Tol's, for colour-blind readers. The markers serve in grey print.
COLOURS = [
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#882255",
    "#332288",
    "#999933",
    "#56B4E9",
    "#888888",
]
MARKERS = "osD^vPX<>h"
METHOD_PLACES = {"ols": 0, "gls": 1, "huber": 2, "lad": 3, "ridge": 4, "wls": 5}
MOST_ESTIMATORS = len(COLOURS)

# Where installed, these supply the characters that matplotlib's own font lacks.
FALLBACK_FONTS = ["Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS"]
SETTINGS = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "xtick.color": MUTED,
    "xtick.labelsize": 9,
    "ytick.color": MUTED,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


class Look(NamedTuple):
    colour: str
    marker: str


def looks(methods: dict[str, str]) -> dict[str, Look]:
    """For the first estimators, by label. A method keeps its colour from study to study."""
    labels = list(methods)[:MOST_ESTIMATORS]
    places: dict[str, int] = {}
    for label in sorted(labels, key=lambda label: label != methods[label]):
        place = METHOD_PLACES.get(methods[label])
        if place is not None and place not in places.values():
            places[label] = place
    # Spare colours go first, so that a second ridge does not look like another study's GLS.
    spare = [*range(len(METHOD_PLACES), MOST_ESTIMATORS), *reversed(METHOD_PLACES.values())]
    free = (place for place in spare if place not in places.values())
    for label in labels:
        if label not in places:
            places[label] = next(free)
    return {label: Look(COLOURS[places[label]], MARKERS[places[label]]) for label in labels}


class Theme(NamedTuple):
    """Text has the same size in points in every theme, so a narrower figure shows it larger on a slide.
    `width` and `height` are in inches, and `line` multiplies line widths."""

    name: str
    width: float
    height: float
    dpi: int
    line: float


THEMES = {
    "report": Theme("report", 11.0, 6.0, 130, 1.0),
    "slides": Theme("slides", 8.0, 4.5, 240, 1.3),
    "paper": Theme("paper", 7.0, 4.4, 300, 0.9),
}
FORMATS = ("png", "svg", "pdf")


def theme_named(name: str) -> Theme:
    if name not in THEMES:
        raise unknown("theme", name, THEMES)
    return THEMES[name]


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]


@contextmanager
def house_style() -> Iterator[None]:
    """Set the user's matplotlib settings aside, and put them back afterwards."""
    with (
        matplotlib.style.context(["default", SETTINGS | {"font.family": _fonts()}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class StyledFigure(Figure):
    """matplotlib makes ticks and reads settings as it draws, which may be long after the figure was built."""

    def draw(self, renderer: Any) -> None:
        with house_style():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with house_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return saved(self, "png", dpi=110)


def saved(figure: Figure, file_format: str, **options: Any) -> bytes:
    content = BytesIO()
    figure.savefig(content, format=file_format, **options)
    return content.getvalue()


def new_figure(
    theme: Theme, height: float | None = None, layout: Literal["constrained"] | None = "constrained"
) -> StyledFigure:
    """Call it, and draw on it, inside `house_style()`."""
    return StyledFigure((theme.width, height or theme.height), dpi=theme.dpi, layout=layout)


def estimator_looks(methods: dict[str, str], labels: Collection[str]) -> dict[str, Look]:
    """As in every other figure, unless some are beyond the study's first ten."""
    usual = looks(methods)
    if not usual.keys() >= set(labels):
        usual = looks({label: methods[label] for label in labels})
    return {label: usual.get(label, Look(INK, "o")) for label in labels}
