"""The page and its controls. static/explorer.js sends each change as a kind, a name and a value.

The server alone holds the setting, so a new study never meets the old one's values.
"""

from collections.abc import Iterable
from math import ceil, floor

import numpy as np
from htmltools import Tag, TagAttrs, TagList, tags
from shiny import ui

from olssim.report.figures.style import FORMATS
from olssim.report.rounding import place_of
from olssim.tools.explore.control_values import ControlValues
from olssim.tools.explore.fitted_sample import Line, Scatter

Span = tuple[float, float, float]


def _sends(kind: str, name: str) -> TagAttrs:
    return {"data-kind": kind, "data-name": name}


def select(kind: str, name: str, label: str, options: Iterable[str], value: str = "") -> Tag:
    items = [tags.option(text, value=text, selected=text == value) for text in options]
    return tags.label(label, tags.select(_sends(kind, name), items, class_="form-select form-select-sm"))


def _checkbox(kind: str, name: str, label: str, value: bool = False) -> Tag:
    box = tags.input(_sends(kind, name), type="checkbox", checked=value, class_="form-check-input")
    return tags.label(box, " ", label)


def _entry(kind: str, name: str, label: str, text: str, span: Span | None = None) -> Tag:
    """A box that takes any value, and a slider over the likely ones."""
    box = tags.input(_sends(kind, name), type="text", value=text, class_="form-control form-control-sm")
    slider = None
    if span:
        low, high, step = (f"{end:.12g}" for end in span)
        slider = tags.input(
            _sends(kind, name), type="range", min=low, max=high, step=step, value=text, aria_label=label
        )
    return tags.div(tags.label(tags.span(label), box), slider, class_="entry")


def _span_over(low: float, high: float, least_step: float = 0) -> Span:
    step = max(10.0 ** place_of((high - low) / 50), least_step)
    return floor(low / step + 1e-9) * step, ceil(high / step - 1e-9) * step, step


def _parameter_span(name: str, listed: list[float]) -> Span | None:
    if not listed:
        return None
    low, high = listed[0], listed[-1]
    if name == "n":
        return min(low, 5), high if low < high else 4 * high, 1
    # Whole numbers from 2 up are likely counts, such as clusters.
    is_count = low >= 2 and all(value == round(value) for value in listed)
    if low == high:
        low, high = sorted([0, 2 * high or 1])
    return _span_over(low, high, least_step=is_count)


def setting_controls(setting: ControlValues) -> TagList:
    cases = setting.opened.cases
    return TagList(
        select("setting", "case", "Case", cases, setting.case) if setting.case else None,
        [select("chosen", k, k, list(setting.alternatives(k)), v) for k, v in setting.labels.items()],
        [_entry("typed", k, k, v.text, _parameter_span(k, v.listed)) for k, v in setting.parameters.items()],
        _checkbox("setting", "drop_intercept", "Drop the intercept", setting.drop_intercept),
        _entry("setting", "replications", "Replications", setting.replications),
        _entry("setting", "seed", "Seed", setting.seed),
    )


def about(setting: ControlValues) -> TagList:
    equations = [tags.code(f"{name}: {text}") for name, text in setting.equations().items()]
    opened = setting.opened
    return TagList(tags.h1(opened.title), tags.p(opened.description), tags.div(equations, class_="equations"))


def first_guess(scatter: Scatter, has_intercept: bool) -> Line:
    """A flat line, which leaves the user something to do."""
    return Line(float(f"{np.median(scatter.y):.2g}") if has_intercept else 0.0, 0.0)


def line_controls(scatter: Scatter, moved: dict[str, str], has_intercept: bool) -> TagList:
    line = first_guess(scatter, has_intercept)
    height, width = (float(np.ptp(np.quantile(v, [0.05, 0.95]))) or 1.0 for v in (scatter.y, scatter.x))

    def control(name: str, start: float, best: float, room: float) -> Tag:
        span = _span_over(min(start, best) - room, max(start, best) + room)
        return _entry("line", name, f"Your {name}", moved.get(name, f"{start:g}"), span)

    return TagList(
        control("intercept", line.intercept, scatter.ols.intercept, height / 2) if has_intercept else None,
        control("slope", line.slope, scatter.ols.slope, height / width),
    )


def page() -> Tag:
    marks = ["points only", "residuals", "squares"]
    sample = ui.nav_panel(
        "One sample",
        tags.div(
            ui.input_action_button("redraw", "Redraw", class_="btn-primary btn-sm"),
            select("display", "marks", "Show", marks),
            ui.output_ui("sample_choices"),
            _checkbox("display", "own_line", "Your own line"),
            ui.output_ui("line_sliders"),
            class_="toolbar",
        ),
        ui.output_ui("sample"),
        value="sample",
    )
    sampling = ui.nav_panel(
        "Many samples",
        tags.div(
            ui.input_action_button("reseed", "Fresh replications", class_="btn-primary btn-sm"),
            ui.output_ui("sampling_choices"),
            class_="toolbar",
        ),
        ui.output_ui("sampling"),
        value="sampling",
    )
    sidebar = tags.aside(
        ui.output_ui("studies"),
        ui.input_file("upload", None, accept=[".yaml", ".yml"], button_label="Open", placeholder="your own"),
        ui.output_ui("controls"),
        tags.div(
            select("display", "theme", "Figure for", ["slides", "paper"]),
            select("display", "format", "as", FORMATS),
            ui.download_button("figure", "Download figure", class_="btn-sm"),
            ui.download_button("config", "Download config", class_="btn-sm"),
            class_="downloads",
        ),
    )
    return ui.page_bootstrap(
        ui.head_content(tags.link(rel="stylesheet", href="explorer.css"), tags.script(src="explorer.js")),
        ui.head_content(tags.link(rel="icon", href="data:,")),
        ui.busy_indicators.use(spinners=False, pulse=True),
        sidebar,
        tags.main(ui.output_ui("about"), ui.navset_underline(sample, sampling, id="tab")),
        title="olssim explorer",
        lang="en",
    )
