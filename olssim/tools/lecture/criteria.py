"""Four meanings of the closest line."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from olssim.report.figures.labels import with_room
from olssim.report.figures.style import Theme, looks
from olssim.tools.lecture.board import OLS, board, number, scatter
from olssim.tools.lecture.lecture_figure import LectureFigure, line_study, register
from olssim.tools.lecture.lines import residual_segments
from olssim.tools.lecture.taught_scenario import TaughtScenario

STUDY = line_study(11, "10*i/n", "1 + 0.8*x + normal(0, 0.8) + 10*(i == 2)", seed=1)
NAMES = {"ols": "Least squares", "lad": "Least absolute", "minimax": "Minimax", "tls": "Perpendicular"}


def _criteria(taught: TaughtScenario, theme: Theme) -> Figure:
    x, y = taught.points()
    taught.residuals()
    lines = {method: taught.coefficients(method) for method in NAMES}
    figure = board(
        theme,
        "Four criteria, four closest lines",
        "From the left, the lines minimise the sum of squared residuals, the sum of absolute residuals,",
        "the largest residual (thick), and the sum of squared perpendicular distances.",
        "Dotted: least squares. Both axes have one scale.",
        taught.setting,
    )
    distances = {method: residual_segments(x, y, *line) for method, line in lines.items()}
    intercept, slope = lines["tls"]
    feet = (x + slope * (y - intercept)) / (1 + slope**2)
    distances["tls"][:, 1] = np.column_stack([feet, intercept + slope * feet])
    every = np.concatenate(list(distances.values())).reshape(-1, 2)
    centre = (every.min(axis=0) + every.max(axis=0)) / 2
    shape = np.array([1, 1.5])
    half = 0.55 * shape * (np.ptp(every, axis=0) / shape).max()
    ends = np.array(with_room(every[:, 0].min(), every[:, 0].max(), 0.04))
    styles = looks({method: method for method in NAMES})
    for axes, (method, line) in zip(figure.subplots(1, 4), lines.items(), strict=True):
        colour, segments = styles[method].colour, distances[method]
        widths = np.full(len(x), theme.line * (0.9 if len(x) <= 40 else 0.4))
        if method == "minimax":
            lengths = np.ptp(segments[:, :, 1], axis=1)
            widths[lengths > (1 - 1e-8) * lengths.max()] = 2.2 * theme.line
        axes.add_collection(LineCollection(list(segments), color=colour, linewidths=widths))
        axes.plot(ends, line[0] + line[1] * ends, color=colour, lw=1.7 * theme.line)
        if method != "ols":
            axes.plot(ends, lines["ols"][0] + lines["ols"][1] * ends, ":", color=OLS, lw=theme.line)
        scatter(axes, taught)
        xlim, ylim = np.column_stack([centre - half, centre + half])
        axes.set(xlim=xlim, ylim=ylim, aspect="equal")
        axes.set_title(f"{NAMES[method]}\nslope {number(line[1])}", size=11)
        axes.label_outer()
    return figure


register(
    LectureFigure("criteria", "Least squares, absolute, minimax and perpendicular lines", _criteria, STUDY, 3)
)
