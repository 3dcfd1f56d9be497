"""The explore command."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from olssim.cli.commands import Plugins, load_plugins
from olssim.core.errors import InputError


def explore(
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="Your own study. [default: a bundled one]")
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="The port on 127.0.0.1. [default: a free one]")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    plugins: Plugins = None,
) -> None:
    """Change a study's settings in the browser, and watch the results."""
    if find_spec("shiny") is None:
        raise InputError('the explorer needs Shiny; in olssim\'s checkout, run pip install ".[explore]"')
    from olssim.cli.bundled import study_files
    from olssim.tools.explore.app import explorer
    from olssim.tools.explore.serve import reserve, serve
    from olssim.tools.explore.setting import open_study

    load_plugins(plugins)
    own = open_study(config) if config else None
    with reserve(port) as listener:
        serve(explorer(study_files(), own), listener, browser=not no_browser)
