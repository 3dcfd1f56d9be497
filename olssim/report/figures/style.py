"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.font_manager import fontManager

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
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "xtick.color": MUTED,
    "xtick.labelsize": 9,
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


@contextmanager
def house_style() -> Iterator[None]:
    """Set the user's matplotlib settings aside, and put them back afterwards."""
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)]
    with matplotlib.style.context(["default", SETTINGS | {"font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
