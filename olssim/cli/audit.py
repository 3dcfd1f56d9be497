"""The `audit` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from olssim.cli.commands import Jobs
from olssim.cli.data import DataFile, Formula, reads_a_file


@reads_a_file
def audit(
    data: DataFile,
    formula: Formula,
    cluster_by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also try errors that its groups share.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also try errors that are correlated along it.")
    ] = None,
    terms: Annotated[
        list[str] | None,
        typer.Option(
            "--term", metavar="NAME", help="Judge this term alone. Repeatable. [default: all slopes]"
        ),
    ] = None,
    level: Annotated[float, typer.Option(metavar="P", help="The confidence level.")] = 0.95,
    replications: Annotated[
        str | None, typer.Option(metavar="N", help="Replications. [default: 5000, or fewer for large data]")
    ] = None,
    seed: Annotated[str, typer.Option(metavar="S", help="The seed.")] = "0",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the study and its results/ folder go.")
    ] = Path(),
    jobs: Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn which standard error and estimator to trust on your own design."""
    from olssim.runner.run import Settings
    from olssim.study.files.data_frames import read_table
    from olssim.tools.audit.audit import Request, audit_frame
    from olssim.tools.audit.printed import print_audit

    request = Request(formula, cluster_by, time, terms or [], level, seed, replications)
    frame = read_table(data, **reading)
    print_audit(audit_frame(request, frame, out, f"{data.stem}-audit", Settings(jobs, progress=True)))
