"""The figure command."""

from pathlib import Path
from typing import Annotated

import typer

from olssim.cli.commands import Changes, Plugins, Seed, load_plugins, parameter_changes, print_notes


def figure(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Leave it out for a list.")] = None,
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="A study, in place of the figure's own.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .svg, .pdf or .gif file. [default: NAME.png]")
    ] = None,
    theme: Annotated[str, typer.Option(metavar="slides|paper", help="The size and line widths.")] = "slides",
    scenario: Annotated[int | None, typer.Option(metavar="K", help="The scenario, from 1.")] = None,
    replication: Annotated[int, typer.Option(metavar="R", help="The sample to draw, from 1.")] = 1,
    seed: Seed = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Draw a lecture figure, or list them."""
    from olssim.tools.lecture.catalogue import lecture_named, lectures
    from olssim.tools.lecture.files import write

    if name is None:
        for lecture in lectures().values():
            print(f"{lecture.name:<14}{lecture.about}")
        return
    lecture, out = lecture_named(name), out or Path(f"{name}.png")
    load_plugins(plugins)
    lesson = lecture.lesson(config, scenario, replication, seed, parameter_changes(changes))
    print_notes(lesson.study.notes)
    write(lecture, lesson, theme, out)
    print(f"Wrote {out}")
