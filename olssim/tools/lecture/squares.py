"""Sums of squares in one sample: what OLS makes least, as a function of the coefficients too, and how the
total splits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from olssim.core.kernels import Floats
from olssim.report.figures.labels import with_room
from olssim.report.figures.style import FAINT, INK, MUTED, Theme
from olssim.report.rounding import with_minus
from olssim.tools.lecture.board import CONTRAST, OLS, board, equation, number, scatter, sum_parts
from olssim.tools.lecture.lecture_figure import LectureFigure, line_study, register
from olssim.tools.lecture.lines import draw_residuals, draw_squares
from olssim.tools.lecture.taught_scenario import TaughtScenario

STUDY = line_study(10, "10*i/n", "2 + 0.6*x + normal(0, 1.4)", seed=8)
PANEL_SHAPE = 0.8


def _squares(taught: TaughtScenario, theme: Theme) -> Figure:
    (x, y), best = taught.points(), taught.coefficients()
    slope = best[1] - np.copysign(1.2, best[1]) * taught.residuals().std() / x.std()
    guess = np.array([y.mean() - slope * x.mean(), slope])
    fits = np.array([guess, best]) @ taught.sample[0]
    sums = ((y - fits) ** 2).sum(axis=1)
    figure = board(
        theme,
        "OLS gives the squares their least total area",
        "Each square's side is a residual, the vertical distance from a point to the line.",
        f"The guess has {sums[0] / sums[1]:.1f} times the area of OLS.",
        taught.setting,
    )
    low, high = with_room(min(y.min(), fits.min()), max(y.max(), fits.max()), 0.06)
    # A square under half as wide as its panel has room on one side of its point.
    extra = max(np.abs(y - fits).max() * PANEL_SHAPE / 0.49 - (high - low), 0) / 2
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    lines = [("A guess", guess, CONTRAST, "--"), ("OLS", best, OLS, "-")]
    for axes, (name, line, colour, dashes), total in zip(panels, lines, sums, strict=True):
        ends = np.array(with_room(x.min(), x.max(), 0.14))
        draw_squares(axes, x, y, line[0], line[1], colour)
        axes.plot(ends, line[0] + line[1] * ends, dashes, color=colour, lw=1.6 * theme.line)
        scatter(axes, taught)
        axes.set(xlim=ends, ylim=(low - extra, high + extra), box_aspect=PANEL_SHAPE)
        axes.set_title(f"{name}: {equation(taught, line)}\nSum of squares {number(total)}", size=11)
        axes.label_outer()
    return figure


def _anova(taught: TaughtScenario, theme: Theme) -> Figure:
    (x, y), (intercept, slope) = taught.points(), taught.coefficients()
    fit, mean = y - taught.residuals(), y.mean()
    total, explained, residual = (np.sum(part**2) for part in (y - mean, fit - mean, y - fit))
    figure = board(
        theme,
        "Total variation = explained + residual",
        "Each sum is of the squared lengths of the vertical segments. The solid line is OLS, and the dashed",
        f"one the mean. R² = explained / total = {explained / total:.3f}.",
        taught.setting,
    )
    grid = figure.add_gridspec(2, 3, height_ratios=[9, 1])
    sums = sum_parts(explained, residual)
    parts = [
        (f"Total {sums[0]}\npoint to mean", y, mean, 0, MUTED),
        (f"Explained {sums[1]}\nline to mean", fit, mean, 0, OLS),
        (f"Residual {sums[2]}\npoint to line", y, intercept, slope, CONTRAST),
    ]
    ends = np.array(with_room(x.min(), x.max(), 0.06))
    limits = with_room(min(y.min(), fit.min()), max(y.max(), fit.max()), 0.08)
    for place, (title, start, level, rise, colour) in enumerate(parts):
        axes = figure.add_subplot(grid[0, place], xlim=ends, ylim=limits)
        segments = draw_residuals(axes, x, start, level, rise, colour)
        segments.set_linewidth((1.8 if len(x) <= 40 else 0.6) * theme.line)
        axes.axhline(mean, color=MUTED, ls="--", lw=theme.line)
        axes.plot(ends, intercept + slope * ends, color=OLS, lw=1.2 * theme.line)
        scatter(axes, taught)
        axes.set_title(title, size=11)
        axes.tick_params(labelleft=not place)
        axes.yaxis.label.set_visible(not place)
    bar, share = figure.add_subplot(grid[1, :], xlim=(0, 1), ylim=(0, 2.2)), explained / total
    bar.barh(0.5, share, 1, color=OLS)
    bar.barh(0.5, 1 - share, 1, share, color=CONTRAST, hatch="///", edgecolor=FAINT, lw=0)
    bar.text(0, 1.2, f"Explained {share:.1%}")
    bar.text(1, 1.2, f"Residual {1 - share:.1%}", ha="right")
    bar.set_axis_off()
    return figure


register(
    LectureFigure("squares", "Residuals as true squares, for a guessed line and for OLS", _squares, STUDY, 1)
)
register(LectureFigure("anova", "Total, explained and residual variation", _anova, STUDY, 6))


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
