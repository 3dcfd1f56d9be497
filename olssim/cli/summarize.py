"""The summarize command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from olssim.cli.commands import Quiet, show
from olssim.cli.data import reads_a_file
from olssim.core.errors import Place, located


def column(about: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=about)


@reads_a_file
def summarize(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A row for each estimator and replication.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. [default: results/NAME]")
    ] = None,
    estimate: Annotated[str | None, column("The estimates.")] = None,
    se: Annotated[str | None, column("Their standard errors.")] = None,
    truth: Annotated[str | None, column("The true value.", "COLUMN|NUMBER")] = None,
    df: Annotated[str | None, column("Without it, critical values are normal.", "COLUMN|NUMBER")] = None,
    low: Annotated[str | None, column("The lower end of the table's own intervals.")] = None,
    high: Annotated[str | None, column("Their upper end.")] = None,
    estimator: Annotated[str | None, column("The estimator's name.")] = None,
    inference: Annotated[str | None, column("The kind of SE, where an estimate has several.")] = None,
    term: Annotated[str | None, column("What is estimated, where there are several things.")] = None,
    replication: Annotated[str | None, column("The sample, which pairs the estimators.")] = None,
    by: Annotated[list[str] | None, column("A factor that sets scenarios apart. Repeatable.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="NAME", help="The estimator to compare with. [default: the first]")
    ] = None,
    level: Annotated[float | None, typer.Option(metavar="P", help="Of intervals. [default: 0.95]")] = None,
    quantiles: Annotated[
        list[float] | None, typer.Option("--quantile", metavar="P", help="A quantile to add. Repeatable.")
    ] = None,
    pool: Annotated[
        bool, typer.Option("--pool", help="Summarise together rows that look like several scenarios.")
    ] = False,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Measures and figures for estimates simulated elsewhere.

    A column that has its option's name, in any letter case, need not be named.
    """
    from olssim.report.summary_folder import check_folder, write_summary
    from olssim.study.files.data_frames import read_table
    from olssim.tools.summarize.columns import Options
    from olssim.tools.summarize.results import import_estimates

    numbers = estimate, se, df, truth, low, high
    labels = estimator, inference, term, replication
    options = Options(*numbers, *labels, by, reference, level, quantiles or (), pool)
    out = out or Path("results") / file.stem
    check_folder(out, file)
    frame = read_table(file, **reading)
    with located(Place(str(file))):
        results = import_estimates(frame, options, file.name).results
    write_summary(results, out, file)
    show(results, False, quiet)
