"""The command line."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from olssim.cli.audit import audit
from olssim.cli.commands import app
from olssim.cli.explore import explore
from olssim.cli.export import export
from olssim.cli.figure import figure
from olssim.cli.fit import OptionalPlotFile, fit
from olssim.cli.repeats import NoRepeats
from olssim.cli.schema import schema
from olssim.cli.solve import solve
from olssim.cli.summarize import summarize
from olssim.core.caches import house_matplotlib
from olssim.core.errors import InputError, enough_memory
from olssim.core.paths import user_path

app.command()(audit)
app.command()(explore)
app.command()(export)
app.command()(figure)
app.command(cls=OptionalPlotFile)(fit)
app.command()(schema)
app.command()(solve)
app.command()(summarize)
for command in app.registered_commands:
    if command.cls is not OptionalPlotFile:
        command.cls = NoRepeats


def _home_expanded(value: Any) -> Any:
    if isinstance(value, list):
        return [_home_expanded(item) for item in value]
    return user_path(value) if isinstance(value, Path) else value


def _expanding_home(command: Callable[..., Any]) -> Callable[..., Any]:
    """Windows' shells leave `~` as it is, and so do the others in quotes and in --out=~/a."""

    @wraps(command)
    def expanding(**arguments: Any) -> Any:
        return command(**{name: _home_expanded(value) for name, value in arguments.items()})

    return expanding


for _command in app.registered_commands:
    assert _command.callback is not None
    _command.callback = _expanding_home(_command.callback)


def program() -> None:
    # The libraries' objects live to the end. Sweeping them as they load and at exit takes half a second.
    gc.set_threshold(100_000)
    house_matplotlib()
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with enough_memory():
            app(prog_name="olssim")
    except InputError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
