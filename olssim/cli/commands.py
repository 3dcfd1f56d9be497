"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from olssim import __version__
from olssim.cli.stopping import resumable
from olssim.core.errors import InputError
from olssim.study.files.spelling import shortest

if TYPE_CHECKING:
    from olssim.results.results import Results
    from olssim.study.config import Source

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The study, as a YAML file.")]
Replications = Annotated[
    str | None, typer.Option(metavar="N", help="Replications, in place of the config's.")
]
Seed = Annotated[str | None, typer.Option(metavar="S", help="The seed, in place of the config's.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Workers. [default: all cores]")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only errors and notes on the results.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE", help="Python code with your own estimators or distributions. Repeatable."
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Replace a parameter, as in n=50 or 'n=[20, 50]'. Repeatable."
    ),
]


def parameter_changes(changes: list[str] | None, flag: str = "--set") -> dict[str, str]:
    found = {}
    for change in changes or ():
        name, equals, value = (part.strip() for part in change.partition("="))
        if not (name and equals and value) or name in found:
            raise InputError(f"found {flag} {change}; expected NAME=VALUE, once for each name")
        found[name] = value
    return found


def load_plugins(plugins: list[Path] | None) -> None:
    from olssim.study.plugins.loading import load_file

    for path in dict.fromkeys(plugins or ()):
        load_file(path)


def read(
    config: Path,
    replications: str | None,
    seed: str | None,
    changes: list[str] | None,
    plugins: list[Path] | None,
) -> "Source":
    from olssim.study.config import read_source, unused_names

    load_plugins(plugins)
    source = read_source(config, replications, seed, parameter_changes(changes))
    print_notes(unused_names(source.top))
    return source


def print_notes(notes: Iterable[object]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"olssim {__version__}")
        raise typer.Exit


@app.callback()
def olssim(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    """Monte Carlo studies of regression estimators, with exact theory beside every simulation.

    Start with `olssim init gauss_markov`, then `olssim run gauss_markov.yaml`.
    """


@app.command()
def run(
    config: ConfigFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The results folder. [default: results/NAME]")
    ] = None,
    replications: Replications = None,
    seed: Seed = None,
    changes: Changes = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Simulate on this dask scheduler's workers.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the stored parts that this study does not use.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Compute every replication again.")] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip report.html and its figures.")] = False,
    quiet: Quiet = False,
) -> None:
    """Run a study. Running it again computes only what is new."""
    from olssim.runner.run import Settings, run_source

    source = read(config, replications, seed, changes, plugins)
    out = out or Path("results") / source.name
    with resumable(out):
        show(
            run_source(
                source, out, Settings(jobs, cluster, prune, progress=not quiet, fresh=fresh, quiet=quiet)
            ),
            not no_report,
            quiet,
        )


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    plugins: Plugins = None,
    quiet: Quiet = False,
) -> None:
    """Write the report again from stored results, finished or not."""
    from olssim.runner.opening import open_results

    load_plugins(plugins)
    show(open_results(folder), True, quiet)


def show(results: "Results", with_report: bool, quiet: bool) -> None:
    if with_report:
        from olssim.report.html import write_report

        write_report(results)
    if quiet:
        print_notes(results.notes)
    else:
        from olssim.report.terminal import print_results

        print_results(results)


@app.command()
def check(
    config: ConfigFile,
    replications: Replications = None,
    seed: Seed = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Validate a study, list its scenarios and their truth, and estimate its time and disk."""
    from olssim.report.plan import truth_notes
    from olssim.report.terminal import print_plan
    from olssim.runner.needs import needs_text
    from olssim.runner.preview import try_drawing
    from olssim.runner.records import manifest_of
    from olssim.study.columns_read import describe_columns
    from olssim.study.config import study_of

    study = study_of(read(config, replications, seed, changes, plugins))
    try_drawing(study)
    manifest = manifest_of(study)
    manifest.notes = truth_notes(study)
    print_plan(manifest)
    if read_as := describe_columns(
        [estimator for scenario in study.scenarios for estimator in scenario.estimators]
    ):
        print(f"\n{read_as}")
    print(f"\n{needs_text(study, manifest)}")


@app.command()
def init(name: Annotated[str | None, typer.Argument(help="A bundled study.")] = None) -> None:
    """List the bundled studies, or copy one here."""
    from olssim.cli.bundled import DATA, TRY_DATA, copy_example, leave_schema, study_titles

    if name is not None:
        path = copy_example(name)
        advice = f"Try: {TRY_DATA}" if path.name == DATA else f"Run it with: olssim run {path}"
        print("" if path.name == DATA else leave_schema(), end="")
        print(f"Wrote {path}. {advice}")
        return
    titles = study_titles()
    for study, title in titles.items():
        print(f"{study:{max(map(len, titles))}}  {title}")
    print("\nCopy one here with: olssim init NAME")
    print(f"For simulated example data: olssim init {DATA}")


@app.command()
def sample(
    config: ConfigFile,
    scenario: Annotated[int, typer.Option(metavar="K", help="The scenario, from 1.")] = 1,
    replication: Annotated[int, typer.Option(metavar="R", help="The replication, from 1.")] = 1,
    seed: Seed = None,
    changes: Changes = None,
    plugins: Plugins = None,
) -> None:
    """Print one replication's sample as CSV."""
    from olssim.results.tables import inert
    from olssim.runner.preview import one_sample
    from olssim.study.config import study_of

    frame = one_sample(
        study_of(read(config, None, seed, changes, plugins), samples_only=True), scenario, replication
    )
    for name, labels in frame.select_dtypes("category").items():
        frame[name] = labels.cat.rename_categories(inert(labels.cat.categories))
    # Windows would write a redirected file in its own code page, and lose other letters.
    sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    frame.to_csv(
        sys.stdout, index=False, header=inert(frame.columns), lineterminator="\n", float_format=shortest
    )
