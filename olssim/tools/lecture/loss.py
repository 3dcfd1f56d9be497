"""The sum of squares as a function of the coefficients."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from olssim.core.kernels import Floats
from olssim.report.figures.style import INK, MUTED, Theme
from olssim.report.rounding import with_minus
from olssim.tools.lecture.board import CONTRAST, OLS, board, number
from olssim.tools.lecture.lecture_figure import LectureFigure, register
from olssim.tools.lecture.squares import STUDY
from olssim.tools.lecture.taught_scenario import TaughtScenario


def _loss(taught: TaughtScenario, theme: Theme) -> Figure:
    (x, _), (intercept, slope) = taught.points(), taught.coefficients()
    least, curvature = np.sum(taught.residuals() ** 2), len(x) * x.var()
    reach = 2 * np.sqrt(least / curvature)

    def parabola(slopes: Floats) -> Floats:
        return least + curvature * (slopes - slope) ** 2

    figure = board(
        theme,
        "The sum of squares has one lowest point",
        f"The least is {number(least)}, at intercept {number(intercept)} and slope {number(slope)} (star).",
        "On the parabola each slope has its best intercept, so the line passes through the means.",
        "Tangents are labelled with the derivative.",
        "Each contour joins lines with one sum of squares.",
        taught.setting,
    )
    trial, derivative, bowl = figure.subplots(1, 3)
    slopes = slope + reach * np.linspace(-1, 1, 201)
    tried = np.array(MaxNLocator(9).tick_values(slopes[0], slopes[-1]))
    tried = tried[np.abs(tried - slope) <= reach]
    winner = tried[parabola(tried).argmin()]
    trial.plot(slopes, parabola(slopes), ":", color=MUTED, lw=theme.line)
    trial.plot(tried, parabola(tried), "o", color=CONTRAST, ms=5, label="trials")
    trial.plot(winner, parabola(winner), "o", ms=11, mfc="none", color=INK)
    _below(trial, with_minus(f"best trial: {winner:.10g}"))

    derivative.plot(slopes, parabola(slopes), color=OLS, lw=1.5 * theme.line)
    for side in (-1, 0, 1):
        at, step = slope + 0.62 * side * reach, np.array([-1, 1]) * reach * (0.28 if side else 0.5)
        rate = 2 * curvature * (at - slope)
        derivative.plot(at + step, parabola(at) + rate * step, color=CONTRAST, lw=1.2 * theme.line)
        if side:
            derivative.plot(at, parabola(at), "o", color=CONTRAST, ms=4)
            text, align = (f"+{number(rate)}", "right") if side > 0 else (number(rate), "left")
            derivative.annotate(
                text, (at, parabola(at)), (-4 * side, 5), textcoords="offset points", ha=align
            )
    derivative.plot(slope, least, "*", color=INK, ms=11)
    _below(derivative, f"zero at {number(slope)}")
    for axes, title in ((trial, "By trial"), (derivative, "By the derivative")):
        axes.set(xlabel="Slope", ylim=(0, 5.3 * least))
        axes.set_title(title, size=11)
    trial.set_ylabel("Sum of squares")
    derivative.tick_params(labelleft=False)

    height = 2 * np.sqrt(least * np.mean(x**2) / curvature)
    b, a = np.meshgrid(slopes, intercept + height * np.linspace(-1, 1, 201))
    surface = parabola(b) + len(x) * (a - intercept + (b - slope) * x.mean()) ** 2
    levels = [v for v in MaxNLocator(5).tick_values(least, 5 * least) if 1.1 * least < v < 4.9 * least]
    bowl.contourf(b, a, surface, [0, *levels], colors=[(OLS, 0.4 / (1 + i)) for i in range(len(levels))])
    contours = bowl.contour(b, a, surface, levels, colors=OLS, linewidths=0.8 * theme.line)
    # Along the valley, where the contours are furthest apart, and on alternate sides.
    steps = [(-1) ** i * np.sqrt((level - least) / curvature) for i, level in enumerate(levels)]
    spots = [(slope + step, intercept - step * x.mean()) for step in steps]
    for spot, level in zip(spots, contours.levels, strict=True):
        box = {"boxstyle": "round,pad=0.12", "fc": "white", "lw": 0}
        bowl.annotate(f"{level:,.6g}", spot, size=8, ha="center", va="center", bbox=box)
    bowl.plot(slope, intercept, "*", color=INK, ms=11)
    bowl.set(xlabel="Slope", ylabel="Intercept")
    bowl.set_title("The bowl, from above", size=11)
    return figure


def _below(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.08, text, transform=axes.transAxes, ha="center")


register(LectureFigure("loss", "The sum of squares as a parabola and as a bowl", _loss, STUDY, 2))
