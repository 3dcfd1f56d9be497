"""The arguments of the commands that read a data file."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from olssim.study.files.file_options import OPTIONS

DataFile = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, TSV, Excel, Stata or Parquet file with a header row.")
]
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help='The model, in quotes, as in "y ~ x + z".')]


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """In place of its parameter `reading`, the command gets a flag for each option of reading a file."""

    @wraps(command)
    def with_flags(**given: Any) -> None:
        reading = {name: given.pop(name) for name in OPTIONS}
        command(**given, reading=reading)

    signature = inspect.signature(command)
    parameters = [own for own in signature.parameters.values() if own.name != "reading"]
    for name, option in OPTIONS.items():
        kind: Any = list[str] if option.default == () else str
        about = option.metadata["about"] + (" Repeatable." if option.default == () else "")
        flag = typer.Option(
            f"--{name.replace('_', '-')}",
            metavar=option.metadata["metavar"],
            help=about,
            rich_help_panel="Reading the file",
        )
        annotation = Annotated[kind | None, flag]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {own.name: own.annotation for own in parameters}
    return with_flags
