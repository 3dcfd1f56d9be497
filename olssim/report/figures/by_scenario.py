"""Location and spread by scenario: a band for each scenario, and in it a point for each estimator."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from olssim.report.figures.choice import Choice, choose
from olssim.report.figures.sheet import (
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
from olssim.report.figures.style import FAINT, INK, MUTED, Look, looks
from olssim.report.performance import VARYING_TRUTH
from olssim.report.rounding import is_exact
from olssim.report.view import HEADINGS, WHY_MEDIANS, Estimate, Value, View, leads_with_median
from olssim.results.manifest import ScenarioRecord

MOST_SCENARIOS = 24
MOST_ROWS = 72
Z_95 = 1.96
# Spreads that differ by more than this factor get a logarithmic axis.
LOG_RATIO = 20
GAP = 0.45

EXACT = Key(
    "exact value", {"color": INK, "linestyle": "", "marker": "|", "markersize": 11, "markeredgewidth": 1.2}
)
INTERVAL = Key("95% Monte Carlo interval", {"color": MUTED, "linewidth": 1.6})


def bias_and_variance(view: View) -> Picture | None:
    scenarios = [scenario for scenario in view.scenarios if not leads_with_median(scenario)]
    left_out = ["Scenarios with no finite variance have their own figure."]
    return by_scenario(
        view, scenarios, ("bias", "variance"), left_out * (len(scenarios) < len(view.scenarios))
    )


def median_and_iqr(view: View) -> Picture | None:
    scenarios = [scenario for scenario in view.scenarios if leads_with_median(scenario)]
    return by_scenario(view, scenarios, ("median_bias", "iqr"), [f"{WHY_MEDIANS}."])


def by_scenario(
    view: View, scenarios: list[ScenarioRecord], wanted: tuple[str, str], remarks: list[str]
) -> Picture | None:
    choice = choose(view, scenarios, MOST_SCENARIOS, MOST_ROWS)
    measures = [measure for measure in wanted if any(e.get(measure) for e in choice.estimates)]
    if not measures:
        return None
    labels = [fitted(view.label(group[0].scenario), 2.8, 3) for group in choice.groups]
    left = MARGIN + max(map(text_width, labels)) + 0.2
    band = max(0.14 * max(map(len, choice.groups)), *map(text_height, labels), 0.9 / len(labels)) + 0.12
    height = band * len(labels)
    width = (WIDTH - MARGIN - left - GAP * (len(measures) - 1)) / len(measures)

    keys, caption = legend_and_caption(view, choice.estimates, measures)
    names = [HEADINGS[measures[0]], *("IQR" if measure == "iqr" else measure for measure in measures[1:])]
    title = f"{' and '.join(names)} for {view.subject}"
    sheet = Sheet(title, keys, height + 0.7, remarks + caption + choice.caption)
    top = sheet.top + 0.25
    for row, label in enumerate(labels):
        sheet.text(MARGIN, top + (row + 0.5) * band, label, va="center")
    for column, measure in enumerate(measures):
        at = left + column * (width + GAP)
        axes = sheet.panel(at, top, width, height)
        draw_panel(view, axes, choice, measure, width, from_zero=measure == wanted[1])
        heading = HEADINGS[measure] + (" (log scale)" if axes.get_xscale() == "log" else "")
        sheet.text(at + width / 2, top - 0.08, heading, weight="bold", ha="center")
    return sheet.picture()


def point_style(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "markersize": 5.5, "linestyle": ""}


def legend_and_caption(
    view: View, estimates: list[Estimate], measures: list[str]
) -> tuple[list[Key], list[str]]:
    styles = looks(view.methods)
    names = {view.name(estimate): estimate.fit.label for estimate in estimates if not estimate.always_fails}
    keys = [Key(name, point_style(styles[label])) for name, label in names.items()] + [INTERVAL]
    caption = ["An interval can be narrower than its marker."]
    exact = [estimate.get(f"exact_{measure}") for estimate in estimates for measure in measures]
    if any(exact):
        keys.append(EXACT)
    if any(value and not is_exact(*value) for value in exact):
        caption.append("Exact values averaged over redrawn regressors have a Monte Carlo SE too, not drawn.")
    values = [estimate.get(measure) for estimate in estimates for measure in measures]
    if any(value and np.isnan(value.mcse) for value in values):
        caption.append("A hollow marker has no Monte Carlo SE, and so no interval.")
    if any(estimate.truth_varies for estimate in estimates):
        caption.append(VARYING_TRUTH)
    if None in values:
        caption.append("A marker is absent where the estimator always fails or the term has no truth.")
    return keys, caption


def interval(found: Value) -> tuple[float, float]:
    half = 0.0 if np.isnan(found.mcse) else Z_95 * found.mcse
    return found.value - half, found.value + half


def draw_panel(view: View, axes: Axes, choice: Choice, measure: str, width: float, from_zero: bool) -> None:
    points: dict[str, list[tuple[float, Value]]] = {}
    exact: list[tuple[float, float]] = []
    for band, group in enumerate(choice.groups):
        if band % 2 == 0:
            axes.axhspan(band, band + 1, color="#f3f3f3", linewidth=0, zorder=0)
        for row, estimate in enumerate(group):
            y = band + (row + 0.9) / (len(group) + 0.8)
            if found := estimate.get(measure):
                points.setdefault(estimate.fit.label, []).append((y, found))
            if found := estimate.get(f"exact_{measure}"):
                exact.append((found.value, y))

    shown = [found for own in points.values() for _, found in own]
    values = [found.value for found in shown] + [x for x, _ in exact]
    ends = values + [end for found in shown for end in interval(found)]
    if from_zero and min(values) > 0 and max(values) > LOG_RATIO * min(values):
        low, high = np.exp(with_room(np.log(min(end for end in ends if end > 0)), np.log(max(ends)), 0.05))
        set_scale(axes, low, high, width, log=True)
    else:
        low, high = with_room(0 if from_zero else min(0, *ends), max(0, *ends), 0.05)
        set_scale(axes, low, high, width)
        axes.axvline(0, color=MUTED, linewidth=0.8, zorder=1)
    axes.set_ylim(len(choice.groups), 0)
    axes.grid(axis="x", color=FAINT, linewidth=0.6)
    axes.set_axisbelow(True)

    styles = looks(view.methods)
    floor = max(low, 0) if from_zero else low
    for label, own in points.items():
        lines = np.array([(*np.maximum(interval(found), floor), np.nan, y, y, np.nan) for y, found in own])
        axes.plot(lines[:, :3].ravel(), lines[:, 3:].ravel(), color=styles[label].colour, linewidth=1.6)
        for hollow in (False, True):
            chosen = [(found.value, y) for y, found in own if np.isnan(found.mcse) == hollow]
            face = "white" if hollow else styles[label].colour
            axes.plot(*zip(*chosen, strict=True), markerfacecolor=face, **point_style(styles[label]))
    axes.plot(*zip(*exact, strict=True), **EXACT.style)
