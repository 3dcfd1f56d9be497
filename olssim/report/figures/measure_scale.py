"""The axis on which a measure is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10, nan
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from olssim.core.kernels import Floats
from olssim.report.figures.measure_series import Reading, Series
from olssim.report.figures.sheet import text_width
from olssim.report.figures.style import INK, MUTED
from olssim.report.rounding import place_of, trimmed, with_minus
from olssim.report.view import Z_95, Value
from olssim.results.manifest import ScenarioRecord
from olssim.results.measures.registry import RATES

SIZES = ("variance", "sd", "mse", "iqr", "abs_error", "width", "efficiency", "mean_se", "model_se")
LOG_RATIO = 25
REFERENCE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": (0, (3, 2))}
EXACT: dict[str, Any] = {"color": INK, "marker": "+", "markersize": 8, "mew": 0.7, "linestyle": "none"}


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = False
    percent: bool = False
    clipped: int = 0

    def ticks(self, most: int) -> tuple[list[float], list[str]]:
        if self.log:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            for firsts in ((1, 2, 5), (1, 3), (1,)):
                ticks = [f * 10.0**p for p in powers for f in firsts if self.low <= f * 10.0**p <= self.high]
                if len(ticks) <= most:
                    break
            ticks = ticks[:: ceil(len(ticks) / most) or 1]
        else:
            candidates = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
            ticks = [float(tick) for tick in candidates if self.low <= tick <= self.high]
        return ticks, [self.text(tick) for tick in ticks]

    def text(self, value: float) -> str:
        span = self.high - self.low
        if not self.log and abs(value) < 1e-9 * span:
            value = 0
        digits = min(max(place_of(value) - place_of(span), 0) + 3, 15) if value else 1
        text = trimmed(100 * value, digits) + "%" if self.percent else trimmed(value, digits)
        return with_minus(text)

    def label_width(self, most: int) -> float:
        return text_width(max(self.ticks(most)[1], key=len, default="0"), 8)

    def across(self, axes: Axes, width: float) -> None:
        if self.log:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(*self.ticks(max(min(int(width / (self.label_width(4) + 0.2)), 7), 2)))
        axes.set_xlim(self.low, self.high)

    def upward(self, axes: Axes, most: int, labelled: bool = True) -> None:
        if self.log:
            axes.set_yscale("log")
            axes.minorticks_off()
        ticks, labels = self.ticks(most)
        axes.hlines(ticks, 0, 1, "#ebebeb", lw=0.7, zorder=0, transform=axes.get_yaxis_transform())
        axes.spines.left.set_visible(False)
        axes.tick_params(axis="y", length=0)
        if labelled:
            axes.set_yticks(ticks, labels)
        axes.yaxis.set_visible(labelled)
        axes.set_ylim(self.low, self.high)

    def columns(self, series: Series, scenarios: Sequence[ScenarioRecord]) -> tuple[Floats, Floats, Floats]:
        """The values, and the ends of their 95% Monte Carlo intervals. NaN is for none."""
        value, mcse = np.array([series.values.get(s.number, Value(nan, nan)) for s in scenarios]).T
        low, high = (0, 1) if self.percent else (self.low, self.high)
        return value, np.clip(value - Z_95 * mcse, low, high), np.clip(value + Z_95 * mcse, low, high)

    def mark_beyond(self, axes: Axes, places: Floats, values: Floats, colour: Any, upward: bool) -> None:
        """An arrowhead at the edge for each value that is off the scale."""
        for beyond, edge, heads in (
            (values > self.high, self.high, (9, 10)),
            (values < self.low, self.low, (8, 11)),
        ):
            if beyond.any():
                point = places[beyond], np.full(beyond.sum(), edge)
                style = {"marker": heads[upward], "color": colour, "linestyle": "none", "clip_on": False}
                axes.plot(*(point if upward else point[::-1]), markersize=5, **style)

    def caption(self, mark: str = "arrowheads") -> list[str]:
        notes = ["The scale is logarithmic."] if self.log else []
        return notes + ([f"Values beyond the scale ({self.clipped:,}) are {mark}."] if self.clipped else [])


def reference_key(reading: Reading, scale: Scale) -> list[tuple[str, dict[str, Any]]]:
    if reading.reference is None or not scale.percent:
        return []
    return [(f"nominal {scale.text(reading.reference)}", REFERENCE)]


def scale_for(reading: Reading, scenarios: Sequence[ScenarioRecord], from_zero: bool = False) -> Scale:
    """Only a value without a Monte Carlo SE, which one wild replication can set, is ever left off."""
    values, mcses = np.array(reading.values(scenarios)).T
    percent = reading.measure in RATES
    is_size = any(part in reading.measure for part in SIZES)
    steady = np.isfinite(mcses)
    low, high = (
        (values[steady].min(), values[steady].max()) if steady.any() else np.quantile(values, [0, 0.5])
    )
    if not steady.any() and not is_size:
        low, high = np.quantile(values, [0.25, 0.75])
    reach = (
        10 * high
        if is_size
        else (1 if steady.any() else 4) * max(high - low, 4 * np.max(mcses[steady], initial=0))
    )
    kept = steady | percent | ((values >= low - reach) & (values <= high + reach))
    points = [*values[kept], *([] if reading.reference is None else [reading.reference])]
    numbers = {scenario.number for scenario in scenarios}
    points += [value for one in reading.series for number, value in one.exact.items() if number in numbers]
    if is_size and min(points) > 0 and max(points) > LOG_RATIO * min(points):
        room = (max(points) / min(points)) ** 0.06
        low, high, log = min(points) / room, max(points) * room, True
    else:
        margins = Z_95 * mcses[steady]
        points += [*(values[steady] - margins), *(values[steady] + margins)]
        points += [0.0] if reading.reference is None and (is_size or percent or from_zero) else []
        low, high, log = min(points), max(points), False
        if is_size or percent:
            low, high = max(low, 0), min(high, 1) if percent else high
        size = max(abs(low), abs(high))
        room = 0.05 * (high - low) if high - low > 1e-12 * size else 0.05 * size or (0.05 if percent else 1)
        low, high = 0 if is_size and low == 0 else low - room, high + room
    return Scale(float(low), float(high), log, percent, int(((values < low) | (values > high)).sum()))
