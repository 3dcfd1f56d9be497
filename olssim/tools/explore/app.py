"""What the page does. Shiny computes only the outputs of the visible tab."""

import math
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

from htmltools import Tag, TagChild, tags
from matplotlib.figure import Figure
from shiny import App, Inputs, Outputs, Session, reactive, render, ui

from olssim.core.errors import InputError
from olssim.dgp.language.formula import INTERCEPT
from olssim.report.figures.catalogue import draw_plot
from olssim.report.figures.style import saved, theme_named
from olssim.report.view import View
from olssim.study.config import read_source
from olssim.study.specification import Study
from olssim.tools.explore import controls as widgets
from olssim.tools.explore.control_values import ControlValues, OpenedStudy, open_study, open_upload, simulated
from olssim.tools.explore.fitted_sample import LARGEST, FittedSample, Line, fit_sample, models
from olssim.tools.explore.html_tables import sample_tables, sampling_tables
from olssim.tools.explore.sample_figure import sample_figure

FIRST_STUDY = "heteroscedastic"
SCREEN_DPI = 110
DISPLAY = {"marks": "", "own_line": False, "model": "", "regressor": "", "term": ""}
DOWNLOAD = {"theme": "slides", "format": "png"}


def explorer(bundled: dict[str, Path], own: OpenedStudy | None = None) -> App:
    studies = {f"{own.name} (yours)": own} if own else {}
    studies |= {name: open_study(path) for name, path in bundled.items()}
    first = next(iter(studies)) if own else FIRST_STUDY
    _warm_up(ControlValues.of(studies[first]))
    static = Path(__file__).parent / "static"
    return App(widgets.page(), partial(_server, studies, first), static_assets=static)


def _warm_up(setting: ControlValues) -> None:
    """Load the kernels and fonts now, so that the first change is as quick as the rest."""
    with suppress(InputError):
        view = simulated(replace(setting, replications="50"))
        _image(_sampling_figure(view, view.term, "report"), "")
        fit_sample(setting.study(), "", 1)


def _image(figure: Figure, description: str) -> Tag:
    png = saved(figure, "png", dpi=SCREEN_DPI, pil_kwargs={"compress_level": 1})
    return tags.img(src=f"data:image/png;base64,{b64encode(png).decode()}", alt=description)


def _alert(error: InputError) -> Tag:
    return tags.div(str(error).removeprefix("config, "), class_="alert alert-warning", role="alert")


def _or_else(fallback: Callable[[InputError], TagChild]) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    """What an output shows while the setting is impossible."""

    def decorate(output: Callable[[], Any]) -> Callable[[], Any]:
        @wraps(output)
        def attempt() -> Any:
            try:
                return output()
            except InputError as error:
                return fallback(error)

        return attempt

    return decorate


def _line_number(name: str, text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and abs(value) <= LARGEST:
            return value
    raise InputError(f"found '{text}' as your {name}; expected a number, of a size up to {LARGEST:g}")


def _server(
    given: dict[str, OpenedStudy], first: str, input: Inputs, output: Outputs, session: Session
) -> None:
    offered, picked = reactive.value(given), reactive.value(first)
    setting = reactive.value(ControlValues.of(given[first]))
    # Controls are built anew only when this rises, so that none is replaced while it is in use.
    layout = reactive.value(0)
    display: dict[str, reactive.Value[Any]] = {k: reactive.value(v) for k, v in (DISPLAY | DOWNLOAD).items()}
    moved: reactive.Value[dict[str, str]] = reactive.value({})
    replication = reactive.value(1)
    hidden = _or_else(lambda _: None)

    def pick(name: str) -> None:
        picked.set(name)
        setting.set(ControlValues.of(offered()[name]))
        replication.set(1)
        for choice in ("model", "regressor", "term"):
            display[choice].set("")

    def rebuild() -> None:
        moved.set({})
        layout.set(layout() + 1)

    @reactive.effect
    @reactive.event(input.change)
    def change() -> None:
        kind, name, value = (input.change()[key] for key in ("kind", "name", "value"))
        if kind == "study":
            pick(value)
        elif kind == "display":
            display[name].set(value)
        elif kind == "line":
            moved.set(moved() | {name: value})
        elif (kind, name) != ("setting", "case") or value in setting().opened.cases:
            setting.set(setting().changed(kind, name, value))
        if kind == "study" or (kind, name) == ("setting", "case"):
            rebuild()

    @reactive.effect
    @reactive.event(input.upload)
    def upload() -> None:
        [file] = input.upload()
        try:
            opened = open_upload(Path(file["datapath"]), file["name"])
        except InputError as error:
            ui.notification_show(tags.span(str(error)), type="error", duration=None, id="upload")
            return
        ui.notification_remove("upload")
        offered.set(offered() | {f"{opened.name} (yours)": opened})
        pick(f"{opened.name} (yours)")
        rebuild()

    @reactive.effect
    @reactive.event(input.redraw)
    def redraw() -> None:
        replication.set(replication() + 1)

    @reactive.effect
    @reactive.event(input.reseed)
    async def reseed() -> None:
        old = setting().seed
        seed = str(int(old) + 1 if old.isdecimal() and len(old) < 100 else 0)
        setting.set(replace(setting(), seed=seed))
        await session.send_custom_message("seed", {"seed": seed})

    @reactive.calc
    def study() -> Study:
        return setting().study()

    @reactive.calc
    def fitted() -> FittedSample:
        return fit_sample(study(), display["model"](), replication())

    @reactive.calc
    def view() -> View:
        return simulated(setting())

    def term() -> str:
        return display["term"]() if display["term"]() in view().terms else view().term

    def own_line() -> Line:
        has_intercept = fitted().can_shift
        line = widgets.first_guess(fitted().scatter(display["regressor"]()), has_intercept)
        line = line._replace(**{name: _line_number(name, text) for name, text in moved().items()})
        return line if has_intercept else line._replace(intercept=0.0)

    def drawn(tab: str, theme: str) -> Figure:
        if tab == "sampling":
            return _sampling_figure(view(), term(), theme)
        own = own_line() if display["own_line"]() else None
        return sample_figure(fitted(), display["regressor"](), display["marks"](), own, theme_named(theme))

    @render.ui
    def studies() -> TagChild:
        return widgets.select("study", "study", "Study", list(offered()), picked())

    @render.ui
    @reactive.event(layout)
    def controls() -> TagChild:
        return widgets.setting_controls(setting())

    @render.ui
    def about() -> TagChild:
        return widgets.about(setting())

    @render.ui
    @hidden
    def sample_choices() -> TagChild:
        slopes = [name for name in fitted().columns if name != INTERCEPT]
        choices = [("model", "Model", list(models(study()))), ("regressor", "Against", slopes)]
        return [widgets.select("display", k, text, own, display[k]()) for k, text, own in choices if own[1:]]

    @render.ui
    @hidden
    def line_sliders() -> TagChild:
        if not display["own_line"]():
            return None
        layout()
        scatter, has_intercept = fitted().scatter(display["regressor"]()), fitted().can_shift
        with reactive.isolate():
            return widgets.line_controls(scatter, moved(), has_intercept)

    @render.ui
    @_or_else(_alert)
    def sample() -> TagChild:
        return [_image(drawn("sample", "report"), "The sample and its OLS line"), sample_tables(fitted())]

    @render.ui
    @hidden
    def sampling_choices() -> TagChild:
        return widgets.select("display", "term", "Term", view().terms, term())

    @render.ui
    @_or_else(_alert)
    def sampling() -> TagChild:
        figure = _image(drawn("sampling", "report"), f"Sampling distributions for {term()}")
        return [figure, sampling_tables(view(), term())]

    def file_stem() -> str:
        return re.sub(r"[^\w-]+", "_", setting().opened.name)

    @render.download_button(filename=lambda: f"{file_stem()}-{input.tab()}.{display['format']()}")
    def figure() -> Iterator[bytes]:
        yield saved(drawn(input.tab(), display["theme"]()), display["format"]())

    @render.download_button(filename=lambda: f"{file_stem()}-explored.yaml")
    def config() -> Iterator[str]:
        yield f"# The sample shown: olssim sample THIS_FILE --replication {replication()}\n"
        yield read_source(setting().config()).text


def _sampling_figure(view: View, term: str, theme: str) -> Figure:
    chosen = {} if term == view.term else {"term": term}
    return draw_plot(view, "distribution", theme, **chosen)
