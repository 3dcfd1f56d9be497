"""The fit command."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from olssim.cli.commands import Plugins, load_plugins, parameter_changes
from olssim.cli.data import DataFile, Formula, reads_a_file
from olssim.cli.repeats import NoRepeats
from olssim.core.errors import InputError, Place, listing
from olssim.core.paths import user_path

OWN_FLAGS = ("method", "inference", "level", "seed", "time")


class OptionalPlotFile(NoRepeats):
    """typer has no option whose value may be left out, so a bare --plot is given an empty one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        following = [*args[1:], "--"]
        filled = [
            "--plot=" if word == "--plot" and after.startswith("--") else word
            for word, after in zip(args, following, strict=False)
        ]
        return super().parse_args(ctx, filled)


@reads_a_file
def fit(
    data: DataFile,
    formula: Formula,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="The estimator, such as huber or 2sls.")
    ] = "ols",
    inference: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="Such as hc3 or 'cr2(firm)'. Repeatable. [default: the method's own]"
        ),
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="NAME=VALUE", help="The method's own, as in k=1.5. Repeatable."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What orders the rows: year, or firm,year for a panel, or row."),
    ] = None,
    level: Annotated[float, typer.Option(metavar="L", help="The confidence level.")] = 0.95,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="For bootstraps and random methods.")] = 0,
    plot: Annotated[
        str | None,
        typer.Option(metavar="[FILE]", help="Draw the fit, to a .png, .svg or .pdf file or to DATA-fit.png."),
    ] = None,
    plugins: Plugins = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a model to a data file: coefficients, ANOVA table and diagnostics."""
    from olssim.study.files.data_frames import read_table
    from olssim.tools.fit.model import fit_frame
    from olssim.tools.fit.printed import print_fit

    out = None if plot is None else plot_file(plot, data)
    load_plugins(plugins)
    settings = method_options(options) | {"method": method}
    kinds = [{"inference": kind} if kind else {} for kind in dict.fromkeys(inference or [""])]
    frame = read_table(data, **reading)
    try:
        fits = [fit_frame(formula, frame, settings | kind, level, seed, time) for kind in kinds]
    except InputError as error:
        raise InputError(error.message, as_typed(error.place)) from None
    print_fit(*fits)
    if out:
        from olssim.results.writing import destination, replacing

        with replacing(destination(out)) as path:
            fits[0].plot().savefig(path, format=out.suffix[1:].lower())
        print(f"\nWrote {out}" + (f", with {fits[0].problem.inference_name}" if len(fits) > 1 else ""))


def method_options(options: list[str] | None) -> dict[str, Any]:
    """A list or a map is written as in a config."""
    from olssim.study.yaml_text import from_text

    settings: dict[str, Any] = {}
    for name, value in parameter_changes(options, "--option").items():
        if name in OWN_FLAGS:
            raise InputError(f"found --option {name}={value}; expected --{name} {value}")
        settings[name] = from_text(value, Place(f"--option {name}")) if value[0] in "[{" else value
    return settings


def as_typed(place: Place | None) -> Place | None:
    """The flag behind a place in the settings. Any other place stays as it is."""
    if place is None or place.file != "olssim.fit":
        return place
    name = place.key.removeprefix("estimators.fit").removeprefix(".")
    return Place(f"--{name}" if name in OWN_FLAGS else f"--option {name}") if name else None


def plot_file(name: str, data: Path) -> Path:
    """A file that the user did not name never replaces another."""
    from olssim.report.figures.style import FORMATS
    from olssim.results.writing import destination

    if not name:
        names = (Path(f"{data.stem}-fit{f'-{number}' * (number > 1)}.png") for number in count(1))
        return next(path for path in names if not (path.exists() or path.is_symlink()))
    out = user_path(name)
    if out.suffix[1:].lower() not in FORMATS:
        endings = listing((f".{ending}" for ending in FORMATS), "or")
        raise InputError(f"found --plot {name}; expected a file ending in {endings}")
    destination(out)
    return out
