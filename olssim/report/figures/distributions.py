"""Sampling distributions: a panel for each scenario, and in it a histogram for each estimator."""

from math import ceil, pi, sqrt

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from olssim.kernels import Floats
from olssim.report.figures.choice import choose
from olssim.report.figures.sheet import (
    LINE,
    MARGIN,
    WIDTH,
    Key,
    Picture,
    Sheet,
    fitted,
    set_scale,
    text_height,
    text_width,
    with_room,
)
from olssim.report.figures.style import FAINT, INK, MUTED, looks
from olssim.report.verdicts import verdict_name
from olssim.report.view import Estimate, View, leads_with_median
from olssim.results.columns import Replications

MOST_PANELS = 12
MOST_ROWS = 60
MOST_REPLICATIONS = 100_000
# An axis stops this many interquartile ranges from the median, however long the tails.
REACH = 4
# A greater share of estimates beyond the axis is written in the panel.
UNREMARKED = 0.01
PEAK = 0.86

CURVE = Key("normal density with the exact mean and variance", {"color": INK, "linewidth": 1.1})
TRUTH = Key("truth", {"color": MUTED, "linewidth": 1.1, "linestyle": (0, (3, 2))})


def distributions(view: View) -> Picture | None:
    choice = choose(view, view.scenarios, MOST_PANELS, MOST_ROWS)
    groups = choice.groups
    if not groups:
        return None
    columns = 2 if len(groups) == 4 else 4 if len(groups) in (7, 8) else min(len(groups), 3)
    cell_width = (WIDTH - 2 * MARGIN + 0.3) / columns
    names = {name: fitted(name, 0.35 * cell_width, 2, 9) for name in set(map(view.name, choice.estimates))}
    names_width = max(text_width(name, 9) for name in names.values()) + 0.1
    titles = [fitted(view.label(group[0].scenario), cell_width - 0.3, 2, 10, "bold") for group in groups]
    title_height = max(map(text_height, titles))
    panel_rows = ceil(len(groups) / columns)
    height = max(0.42 * max(map(len, groups)), 3.0 / panel_rows)
    cell_height = title_height + LINE + height + 0.5

    keys, caption = legend_and_caption(view, choice.estimates)
    title = f"Sampling distributions for {view.subject}"
    sheet = Sheet(title, keys, panel_rows * cell_height, caption + choice.caption)
    for position, group in enumerate(groups):
        left = MARGIN + position % columns * cell_width
        top = sheet.top + position // columns * cell_height
        sheet.text(left, top, titles[position], weight="bold", va="top")
        remark = fitted(subtitle(view, group), cell_width - 0.3, 1, 9)
        sheet.text(left, top + text_height(titles[position]) + 0.01, remark, size=9, color=MUTED, va="top")
        top += title_height + LINE + 0.05
        width = cell_width - names_width - 0.3
        draw_panel(view, sheet.panel(left + names_width, top, width, height), group, width)
        for row, estimate in enumerate(group):
            middle = top + height * (row + 0.6) / len(group)
            sheet.text(left, middle, names[view.name(estimate)], size=9, va="center")
    return sheet.picture()


def legend_and_caption(view: View, estimates: list[Estimate]) -> tuple[list[Key], list[str]]:
    keys = [Key("simulated estimates", {"color": "#b0b0b0", "linewidth": 8, "solid_capstyle": "butt"})]
    caption = [
        "Each panel has its own axis, and each histogram is scaled to fill its row.",
        f"Tails are clipped: a row says so if over {UNREMARKED:.0%} of its estimates are off the axis.",
    ]
    if any(map(exact_normal, estimates)):
        keys.append(CURVE)
        caption.append("The curve is no claim about shape: the estimates need not be normal.")
    if any(estimate.term in estimate.fit.truth for estimate in estimates):
        keys.append(TRUTH)
    if any(estimate.truth_varies for estimate in estimates):
        caption.append(
            "Where the truth varies by sample, the dashed line is its mean, and the histogram shows "
            "estimate - truth, measured from that line."
        )
    if max(estimate.scenario.replications for estimate in estimates) > MOST_REPLICATIONS:
        caption.append(f"The histograms use the first {MOST_REPLICATIONS:,} replications.")
    return keys, caption


def subtitle(view: View, group: list[Estimate]) -> str:
    scenario = group[0].scenario
    if leads_with_median(scenario):
        return "No finite variance: judge by median and IQR"
    drawn = {(estimate.fit.label, estimate.term) for estimate in group}
    verdicts = [v for v in view.verdicts[scenario.number] if (v.estimator, v.term) in drawn]
    return "; ".join(f"{verdict.estimator}: {verdict_name(verdict)}" for verdict in verdicts)


def exact_normal(estimate: Estimate) -> tuple[float, float] | None:
    """The exact mean and SD."""
    truth = estimate.mean_truth
    bias, variance = estimate.get("exact_bias"), estimate.get("exact_variance")
    if truth is None or bias is None or variance is None or variance.value <= 0:
        return None
    return truth + bias.value, sqrt(variance.value)


def simulated(view: View, estimate: Estimate) -> Floats:
    count = min(estimate.scenario.replications, MOST_REPLICATIONS)
    stored = Replications(view.results.store, estimate.fit, count)
    if estimate.truth_varies and estimate.mean_truth is not None:
        values = estimate.mean_truth + stored.error(estimate.term)
    else:
        values = stored.estimate(estimate.term)
    return np.sort(values[np.isfinite(values)])


def bulk(values: Floats) -> tuple[float, float]:
    lowest, lower, median, upper, highest = np.quantile(values, [0.001, 0.25, 0.5, 0.75, 0.999])
    reach = REACH * (upper - lower) or np.inf
    return max(lowest, median - reach), min(highest, median + reach)


def draw_panel(view: View, axes: Axes, group: list[Estimate], width: float) -> None:
    samples = [simulated(view, estimate) for estimate in group]
    truths = [estimate.mean_truth for estimate in group]
    ends = [end for values in samples if len(values) for end in bulk(values)]
    ends += [truth for truth in truths if truth is not None]
    low, high = with_room(min(ends, default=0), max(ends, default=0), 0.04)
    set_scale(axes, low, high, width)
    axes.set_ylim(0, len(group))
    colours = looks(view.methods)
    for row, (estimate, values, truth) in enumerate(zip(group, samples, truths, strict=True)):
        base = len(group) - 1 - row
        axes.plot([low, high], [base, base], color=FAINT, linewidth=0.8, zorder=0)
        remark = "no estimates"
        if len(values):
            draw_histogram(axes, estimate, values, base, colours[estimate.fit.label].colour)
            beyond = np.mean((values < low) | (values > high))
            remark = f"{beyond:.0%} beyond\nthe axis" if beyond > UNREMARKED else ""
        if remark:
            # On the side that the estimates leave free.
            on_left = len(values) and np.median(values) > low + 0.6 * (high - low)
            x, side = (low, "left") if on_left else (high, "right")
            axes.text(x, base + 0.55, remark, size=8, color=MUTED, ha=side, va="center")
        if truth is not None and len(values):
            axes.plot([truth, truth], [base, base + 1], **TRUTH.style)


def draw_histogram(axes: Axes, estimate: Estimate, values: Floats, base: int, colour: str) -> None:
    low, high = axes.get_xlim()
    first, last = bulk(values)
    if last - first < (high - low) / 200:
        # Too narrow for bars at this scale.
        axes.plot(
            [np.median(values)] * 2, [base, base + PEAK], color=colour, linewidth=3, solid_capstyle="butt"
        )
        return
    step = max((last - first) / np.clip(sqrt(len(values)), 10, 45), (high - low) / 300)
    edges = np.linspace(low, high, ceil((high - low) / step) + 1)
    # Shares of all the estimates, those beyond the axis too, so that the curve is on the same scale.
    density = np.diff(np.searchsorted(values, edges)) / (len(values) * (edges[1] - edges[0]))
    peak = density.max()
    if normal := exact_normal(estimate):
        mean, sd = normal
        z = np.linspace(max(-4, (low - mean) / sd), min(4, (high - mean) / sd), 120)
        curve = np.exp(-z * z / 2) / (sd * sqrt(2 * pi))
        peak = max(peak, curve.max())
        axes.plot(mean + sd * z, base + PEAK * curve / peak, **CURVE.style)
    heights = np.concatenate([[0], np.repeat(PEAK * density / peak, 2), [0]])
    outline = np.column_stack([np.repeat(edges, 2), base + heights])
    axes.add_artist(Polygon(outline, facecolor=colour, alpha=0.7, linewidth=0))
