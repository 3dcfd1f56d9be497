"""A sample with the OLS line, and the user's own beside it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from olssim.core.kernels import Floats
from olssim.report.figures.style import COLOURS, INK, MUTED, Theme, house_style, looks, new_figure
from olssim.report.rounding import trimmed
from olssim.report.wording import counted
from olssim.tools.explore.fitted_sample import FittedSample, Line, Scatter
from olssim.tools.lecture.lines import draw_residuals, draw_squares

OLS_COLOUR = looks({"ols": "ols"})["ols"].colour
OWN_COLOUR = COLOURS[4]
MOST_POINTS = 1000
# Points further than this many times the central range beyond it would flatten the rest.
FAR = 3


def sample_figure(sample: FittedSample, term: str, marks: str, own: Line | None, theme: Theme) -> Figure:
    scatter = sample.scatter(term)
    step = -(-len(scatter.x) // MOST_POINTS)
    x, y = scatter.x[::step], scatter.y[::step]
    x_limits = _limits(x)
    y_limits = _limits(y, scatter.ols.at(np.clip(x, *x_limits)))
    inside = (np.clip(x, *x_limits) == x) & (np.clip(y, *y_limits) == y)
    lines = [("OLS", scatter.ols, OLS_COLOUR, "-")] + ([("Your line", own, OWN_COLOUR, "--")] if own else [])
    with house_style():
        figure = new_figure(theme, height=min(theme.height, 4.8))
        panels = figure.subplots(1, len(lines), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, line, colour, dashes) in zip(panels, lines, strict=True):
            axes.set(xlim=x_limits, ylim=y_limits, xlabel=scatter.x_label)
            axes.scatter(x, y, s=16 if len(x) <= 200 else 6, color=INK, linewidths=0, zorder=4)
            if marks == "residuals":
                draw_residuals(axes, x[inside], y[inside], *line, colour)
            elif marks == "squares":
                squares = draw_squares(axes, x[inside], y[inside], *line, colour)
                # Many squares would pile up into a block that hides the line.
                squares.set_facecolor(to_rgba(colour, min(4 / len(x), 0.2) if len(x) <= 100 else 0))
                squares.set_edgecolor(to_rgba(colour, float(np.clip(60 / len(x), 0.35, 1))))
            _draw_line(axes, line, name, color=colour, linestyle=dashes, linewidth=2 * theme.line)
            if name != "OLS":
                _draw_line(axes, scatter.ols, "OLS", color=OLS_COLOUR, linewidth=theme.line)
            elif scatter.truth:
                _draw_line(axes, scatter.truth, "True coefficients", color=MUTED, linestyle=":")
            axes.set(xlim=x_limits, ylim=y_limits)
            axes.set_title(_heading(name, line, scatter), loc="left", fontsize=10)
        panels[0].set_ylabel(scatter.y_label)
        handles = {line.get_label(): line for axes in panels[::-1] for line in axes.lines}
        named = [name for name in ("OLS", "Your line", "True coefficients") if name in handles]
        title = f"Sample {sample.replication}, {len(scatter.x):,} rows: {sample.estimator.layout.model.text}"
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold", wrap=True)
        figure.legend(
            [handles[name] for name in named],
            named,
            loc="outside lower center",
            ncols=3,
            title=_left_out(step, int((~inside).sum())),
        )
    return figure


def _draw_line(axes: Axes, line: Line, label: str, **look: object) -> None:
    ends = np.array(axes.get_xlim())
    axes.plot(ends, line.at(ends), label=label, zorder=3)[0].set(**look)


def _heading(name: str, line: Line, scatter: Scatter) -> str:
    own, least = scatter.sum_of_squares(line), scatter.sum_of_squares(scatter.ols)
    is_exact = least <= 1e-24 * float(scatter.y @ scatter.y)
    text = f"{name}: intercept {trimmed(line.intercept, 3)}, slope {trimmed(line.slope, 3)}"
    text += f"\nSum of squares {0 if is_exact and name == 'OLS' else trimmed(own, 5)}"
    return text if name == "OLS" or is_exact else f"{text} ({trimmed(own / least, 3)} times OLS's)"


def _limits(values: Floats, fitted: Floats | None = None) -> tuple[float, float]:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    reach = FAR * (high - low) or np.inf
    values = values if fitted is None else np.concatenate([values, fitted])
    near = values[(values >= low - reach) & (values <= high + reach)]
    margin = 0.07 * (np.ptp(near) or abs(near[0]) or 1)
    return near.min() - margin, near.max() + margin


def _left_out(step: int, outside: int) -> str | None:
    parts = [f"One row in {step} is drawn."] if step > 1 else []
    if outside:
        clipped = f"{counted(outside, 'far point')} did not fit the axes."
        parts.append(f"Of those, {clipped}" if step > 1 else clipped)
    return " ".join([*parts, "The fit and the sums use every row."]) if parts else None
