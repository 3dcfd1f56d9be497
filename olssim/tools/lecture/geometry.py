"""Least squares in space: a plane among the rows, and a projection among the columns."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from olssim.report.figures.style import INK, MUTED, Theme
from olssim.tools.lecture.board import CONTRAST, OLS, board, equation, number, short, sum_parts
from olssim.tools.lecture.lecture_figure import LectureFigure, line_study, register
from olssim.tools.lecture.taught_scenario import TaughtScenario

PLANE_STUDY = {
    "seed": 2,
    "parameters": {"n": 30},
    "variables": {"x": "uniform(0, 10)", "z": "uniform(0, 10)", "y": "2 + 0.6*x + 0.4*z + normal(0, 1.5)"},
    "model": "y ~ x + z",
}
PROJECTION_STUDY = line_study(12, "normal()", "1 + x + normal(0, 0.9)", seed=1)
# Where a unit step along the fit, and one across it, land on the page.
FLOOR = np.array([[1, 0], [0.25, 0.3]])


def _plane(taught: TaughtScenario, theme: Theme) -> Figure:
    taught.require_slopes(2)
    ((_, x, z), y), best, residuals = taught.sample, taught.coefficients(), taught.residuals()
    figure = board(
        theme,
        "With two regressors, OLS fits a plane",
        f"The plane is {equation(taught, best, 1.2)}. Each stem is a residual, and no plane has a lower sum",
        f"of their squares than this one's {number(np.sum(residuals**2))}.",
        taught.setting,
    )
    figure.set_layout_engine("none")  # it cannot measure 3-D axes
    axes: Any = figure.add_axes((0.05, 0.21, 0.75, 0.76), projection="3d", computed_zorder=False)
    a, b = np.meshgrid(np.linspace(x.min(), x.max(), 9), np.linspace(z.min(), z.max(), 9))
    surface = best[0] + best[1] * a + best[2] * b
    axes.plot_surface(a, b, surface, color=(OLS, 0.15), edgecolor=(OLS, 0.45), lw=0.4, shade=False, zorder=2)
    sides = [("Above", residuals >= 0, INK, INK, 3), ("Below", residuals < 0, CONTRAST, "white", 1)]
    for name, rows, colour, fill, layer in sides:
        gaps = np.full(rows.sum(), np.nan)
        ends = [(x[rows], x[rows]), (z[rows], z[rows]), (y[rows], (y - residuals)[rows])]
        stems = (np.column_stack([*pair, gaps]).ravel() for pair in ends)
        axes.plot(*stems, color=colour, lw=0.8 * theme.line, zorder=layer)
        style = {"color": colour, "mfc": fill, "ms": 4.5 if len(y) <= 60 else 2.5, "zorder": layer}
        axes.plot(x[rows], z[rows], y[rows], "o", label=f"{name} the plane", **style)
    axes.set(xlabel=short(taught.terms[1]), ylabel=short(taught.terms[2]), zlabel=short(taught.outcome))
    # From the low corner, so that the plane rises away from the eye and shows its face.
    axes.view_init(16, np.degrees(np.arctan2(-np.copysign(1.5, best[2]), -np.copysign(1, best[1]))))
    axes.set_box_aspect((1.5, 1.5, 1), zoom=1.25)
    axes.locator_params(nbins=4)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_pane_color("white")
    for artist in (*axes.lines, *axes.collections):
        artist.set_clip_on(False)
    figure.legend(loc="center right")
    return figure


def _projection(taught: TaughtScenario, theme: Theme) -> Figure:
    model = taught.estimator.layout.model
    if model.absorbed:
        raise taught.needs("a model without absorbed effects", model.text)
    (columns, y), residuals = taught.sample, taught.residuals()
    fit = y - residuals
    lengths = np.array([np.linalg.norm(vector) for vector in (y, fit, residuals)])
    along, up = lengths[1:] / lengths[0]
    k, squares = len(columns), sum_parts(*lengths[1:] ** 2)
    figure = board(
        theme,
        "The fit is the outcome's projection on the column space",
        f"The outcome y is a point in {len(y):,} dimensions; ŷ is the nearest combination of the columns.",
        f"The triangle is to scale. Its squared sides add up: {squares[0]} = {squares[1]} + {squares[2]}.",
        "Grey arrows give the columns' directions." if k == 2 else "",
        "" if k == 2 else f"The floor stands for a space of dimension {k}.",
        taught.setting,
    )
    axes = figure.add_subplot(aspect="equal")
    floor = np.array([[-0.15, -0.75], [1.4, -0.75], [1.4, 0.75], [-0.15, 0.75]]) @ FLOOR
    axes.fill(*floor.T, facecolor=(OLS, 0.1), edgecolor=(OLS, 0.5))
    axes.text(floor[1, 0], floor[1, 1] - 0.03, "Column space of X", color=OLS, ha="right", va="top")

    def arrow(start: Any, end: Any, colour: str, width: float, **style: Any) -> None:
        style |= {"arrowstyle": "-|>", "mutation_scale": 14, "shrinkA": 0, "shrinkB": 0}
        axes.add_patch(FancyArrowPatch(start, end, color=colour, lw=width * theme.line, **style))

    def label(text: str, at: Any, offset: tuple[float, float], **style: Any) -> None:
        axes.annotate(text, at, offset, textcoords="offset points", va="center", **style)

    if k == 2 and along > 1e-9:
        basis = np.linalg.qr(np.column_stack([fit, *columns]))[1]
        directions = (basis[:2, 1:] * [[np.sign(basis[0, 0])], [1]]).T
        for name, direction in zip(taught.terms, directions, strict=True):
            tip = 0.55 * direction / np.linalg.norm(direction) @ FLOOR
            arrow((0, 0), tip, MUTED, 0.8)
            offset = (np.copysign(3, tip[0]), 1 if tip[1] > 0 else -6)
            label(short(name, 1), tip, offset, color=MUTED, ha="left" if tip[0] > 0 else "right")
            axes.update_datalim([tip * 1.4])
    corner = min(0.05, 0.4 * up, 0.4 * along)
    axes.plot([along - corner, along - corner, along], [0, corner, corner], color=INK, lw=0.8 * theme.line)
    arrow((0, 0), (along, 0), OLS, 1.8, gid="fit")
    arrow((along, 0), (along, up), CONTRAST, 1.8, gid="residual")
    arrow((0, 0), (along, up), INK, 1.8, gid="outcome")
    label(f"y, length {number(lengths[0])}", (along, up), (0, 12), ha="right", size=11)
    label(f"ŷ = Xb, length {number(lengths[1])}", (along, 0), (-25, -12), color=OLS, size=11)
    text = f"e = y \N{MINUS SIGN} ŷ, length {number(lengths[2])}"
    label(text, (along, max(0.6 * up, 0.06)), (8, 0), color=CONTRAST, size=11)
    axes.update_datalim([(along + 0.65, max(up, 0.3) + 0.08), (0, -0.32)])
    axes.autoscale_view()
    axes.set_axis_off()
    return figure


register(LectureFigure("plane", "The fitted plane of two regressors, in 3-D", _plane, PLANE_STUDY, 4))
register(
    LectureFigure("projection", "y, its fit and its residual, as vectors", _projection, PROJECTION_STUDY, 5)
)
