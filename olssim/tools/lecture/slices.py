"""The error's distribution at several places along the true line."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from olssim.core.kernels import Floats
from olssim.report.figures.labels import fitted, with_room
from olssim.report.figures.style import INK, MUTED, Theme
from olssim.runner.replication_fit import with_method
from olssim.tools.lecture.board import OLS, board, central, number, short
from olssim.tools.lecture.lecture_figure import LectureFigure, register
from olssim.tools.lecture.taught_scenario import TaughtScenario

STUDY = {
    "parameters": {"n": 80},
    "variables": {"x": "uniform(0, 10)", "y": "2 + 0.8*x + e"},
    "cases": {
        "Constant variance": {"variables": {"e": "normal(0, 1.2)"}},
        "Variance that grows with x": {"variables": {"e": "normal(0, 0.4 + 0.22*x)"}},
    },
    "model": "y ~ x",
}
POOLED_ROWS = 600_000
SLICES = 4
WINDOW = 0.025


class Slice(NamedTuple):
    at: float
    errors: Floats
    density: Floats
    spread: float


def _cut(x: Floats, errors: Floats, robust: bool) -> list[Slice]:
    found = {}
    for target in np.linspace(np.quantile(x, 0.08), np.quantile(x, 0.88), SLICES):
        place = np.clip((np.mean(x < target) + np.mean(x <= target)) / 2, WINDOW, 1 - WINDOW)
        low, at, high = np.quantile(x, [place - WINDOW, place, place + WINDOW], method="nearest")
        near = errors[x == at] if np.mean(x == at) > WINDOW / 2 else errors[(x >= low) & (x <= high)]
        counts, edges = np.histogram(near, 120, central(near, 1.7))
        density = gaussian_filter1d(counts / len(near) / (edges[1] - edges[0]), 3, mode="nearest")
        size = np.ptp(np.quantile(near, [0.25, 0.75])) if robust else near.std()
        found[at] = Slice(at, (edges[1:] + edges[:-1]) / 2, density, size)
    return list(found.values())


def _slices(taught: TaughtScenario, theme: Theme) -> Figure:
    numbers = [taught.number] if taught.number is not None else sorted({1, len(taught.study.scenarios)})
    panels = []
    for part in (replace(taught, number=chosen) for chosen in numbers):
        part.points()
        view = part.run([with_method(part.estimator, "ols")], 2)
        scenario, fit = view.scenarios[0], view.scenarios[0].fits[0]
        line = [part.truth(view.estimate(scenario, fit, term)) for term in part.terms]
        x, y = part.pooled(POOLED_ROWS)
        panels.append((part, line, _cut(x[1], y - line @ x, fit.lacks_variance), fit.lacks_variance))
    figure = board(
        theme,
        "The error's distribution along the line",
        "Dots are one sample. Each curve is the density of the outcome about the true line (dashed), from",
        "many samples' rows near that place; its far tails are cut.",
        "Without a finite variance, the spread is the IQR." if any(panel[3] for panel in panels) else "",
    )
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    ranges = []
    for axes, (part, (intercept, slope), cuts, robust) in zip(all_axes, panels, strict=True):
        x, y = part.points()
        places = [piece.at for piece in cuts]
        gap = np.diff(places).min() if len(cuts) > 1 else np.ptp(x) / 3
        scale = 0.75 * gap / max(piece.density.max() for piece in cuts)
        low, high = central(x)
        ends = np.array([min(low, places[0] - 0.4 * gap), max(high, places[-1] + gap)])
        axes.plot(x, y, "o", color=MUTED, ms=2.5, alpha=0.6 if len(x) <= 150 else 0.3, zorder=1, mew=0)
        axes.plot(ends, intercept + slope * ends, "--", color=INK, lw=1.2 * theme.line)
        heights = [intercept + slope * piece.at + piece.errors for piece in cuts]
        for piece, height in zip(cuts, heights, strict=True):
            curve = piece.at + scale * piece.density
            axes.fill_betweenx(height, piece.at, curve, fc=(OLS, 0.25), ec=OLS, lw=theme.line, zorder=2)
            text = f"{'IQR' if robust else 'SD'}\n{number(piece.spread, 2)}"
            # Above the axes, where no dot or line can reach.
            axes.text(
                piece.at, 1.01, text, transform=axes.get_xaxis_transform(), size=9, va="bottom", ha="center"
            )
        low, high = central(y, 1.5)
        ranges.append(with_room(min(low, np.min(heights)), max(high, np.max(heights)), 0.02))
        axes.set(xlim=ends, xlabel=short(part.terms[1]), ylabel=short(part.outcome))
    # One scale lets the eye compare, unless it would flatten a panel.
    shared = np.min(ranges), np.max(ranges)
    if np.ptp(shared) < 2 * np.ptp(ranges, axis=1).min():
        ranges = [shared] * len(ranges)
    for axes, (part, *_), (low, high) in zip(all_axes, panels, ranges, strict=True):
        axes.set_ylim(low, high)
        (x, y), (left, right) = part.points(), axes.get_xlim()
        hidden = np.sum((x < left) | (x > right) | (y < low) | (y > high))
        title = part.study.describe(part.scenario).removeprefix("case = ")
        title = fitted(title, theme.width / len(panels) - 0.8, 2, 11)
        title += f"\nDots beyond the axes: {hidden}" if hidden else ""
        axes.set_title(title.strip(), size=11, pad=30)
    return figure


register(
    LectureFigure("slices", "The error's distribution along the line, constant and not", _slices, STUDY, 7)
)
