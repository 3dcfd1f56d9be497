"""The kinds of study figure. Each family's module registers its own."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

from matplotlib.figure import Figure

from olssim.core.errors import InputError, unknown
from olssim.core.registries import import_all
from olssim.report.figures.style import house_style, theme_named
from olssim.report.view import View


class NothingToDraw(InputError):
    """These results have nothing for this kind of figure; the message says what it needs."""


@dataclass(frozen=True)
class Plot:
    """`draw(view, theme, **options)`, where every option has a default that suits the study.
    `suits(view)` says whether the report shows it, and the report's figures go by `rank`."""

    name: str
    about: str
    draw: Callable[..., Figure]
    suits: Callable[[View], bool]
    rank: int


PLOTS: dict[str, Plot] = {}


def register(plot: Plot) -> None:
    PLOTS[plot.name] = plot


def plots() -> list[Plot]:
    import_all("olssim.report.figures")
    return sorted(PLOTS.values(), key=lambda plot: plot.rank)


def draw_plot(view: View, kind: str, theme: str, **options: Any) -> Figure:
    known = {plot.name: plot for plot in plots()}
    if kind not in known:
        raise unknown("kind of figure", kind, known)
    valid = list(signature(known[kind].draw).parameters)[2:]
    for name in options:
        if name not in valid:
            raise unknown(f"option of {kind}", name, [*valid, "theme"])
    with house_style():
        figure = known[kind].draw(view, theme_named(theme), **options)
        if view.manifest.partial:
            top = 1 - 0.03 / figure.get_figheight()  # in the margin above the title
            figure.text(0.99, top, view.manifest.partial_note, size=8, color="#b00020", ha="right", va="top")
        return figure
