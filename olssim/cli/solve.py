"""The solve command."""

from typing import Annotated

import typer

from olssim.cli.commands import Changes, ConfigFile, Jobs, Plugins, Replications, Seed, print_notes, read


def solve(
    config: ConfigFile,
    parameter: Annotated[str, typer.Option("--for", metavar="PARAMETER", help="The parameter to find.")],
    between: Annotated[tuple[float, float], typer.Option(metavar="A B", help="The range to search.")],
    measure: Annotated[str, typer.Option(metavar="M", help="A measure, such as power or coverage.")],
    target: Annotated[float, typer.Option(metavar="V", help="The value that the measure should reach.")],
    estimator: Annotated[str | None, typer.Option(metavar="LABEL", help="Needed if several fit.")] = None,
    inference: Annotated[str | None, typer.Option(metavar="KIND", help="Needed if several fit.")] = None,
    term: Annotated[
        str | None, typer.Option(metavar="NAME", help="The term to follow. [default: the first slope]")
    ] = None,
    replications: Replications = None,
    seed: Seed = None,
    changes: Changes = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only the answer, errors and notes.")] = False,
) -> None:
    """Find the value of a parameter at which a measure reaches a target."""
    from olssim.report.rounding import with_mcse
    from olssim.tools.solve.series import Series
    from olssim.tools.solve.solve import solve_source

    source = read(config, replications, seed, changes, plugins)
    asked = Series(measure, estimator, inference, term)
    solution = solve_source(source, parameter, between, asked, target, jobs, progress=not quiet)
    if len(solution.answers) == 1 and not quiet:
        print(f"{parameter:>14}  {measure} (Monte Carlo SE)")
        for at, value, mcse, _ in solution.points.itertuples(index=False):
            print(f"{at:>14.8g}  {with_mcse(value, mcse)}")
        print()
    print_notes(dict.fromkeys(note for answer in solution.answers for note in answer.notes))
    print(solution)
