"""Running a study: simulate what the store lacks, then summarise."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from tqdm.auto import tqdm

from olssim.errors import InputError
from olssim.results.checks import check_notes, judge_checks
from olssim.results.folder import Folder
from olssim.results.manifest import Manifest, Note
from olssim.results.notes import exception_notes
from olssim.results.results import Results
from olssim.results.rivals import judge_rivals
from olssim.results.store import Store
from olssim.results.summary import Row, Rows, Summariser
from olssim.results.tables import table
from olssim.runner.plan import Task, plan
from olssim.runner.records import manifest_of
from olssim.runner.simulate import blaming, simulate
from olssim.study.model import Scenario, Study
from olssim.theory.exact import scenario_theory

Item = TypeVar("Item")
Result = TypeVar("Result")

# Summarising holds a few whole columns in memory, so long studies do it on fewer threads.
SUMMARY_REPLICATIONS = 8_000_000
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} done, {remaining} left"


def run_study(study: Study, out: Path | None, jobs: int | None = None, progress: bool = False) -> Results:
    if jobs is not None and (not isinstance(jobs, int) or jobs == 0 or jobs < -1):
        raise InputError(f"jobs is {jobs}; expected a whole number of at least 1, or -1 for all cores")
    workers = cpu_count() if jobs in (None, -1) else jobs
    manifest = manifest_of(study)
    folder = None if out is None else Folder(out)
    if folder:
        folder.claim()
    store = folder.store() if folder else Store(None)
    keep_memory_between_batches()

    def work(task: Task) -> float:
        for part, columns in simulate(task):
            store.write(part, columns)
        return task.seconds

    tasks = plan(study, manifest, store)
    with bar("Simulating", sum(task.seconds for task in tasks), progress and bool(tasks)) as shown:
        for seconds in in_parallel(work, tasks, workers):
            shown.update(min(seconds, shown.total - shown.n))
    parts = summarise(study, manifest, store, workers, progress)
    checks = judge_checks([comparison for part in parts for comparison in part.comparisons])
    manifest.notes[:0] = check_notes(checks)
    manifest.notes += exception_notes([row for part in parts for row in part.failures], manifest, out)
    rows: dict[str, Sequence[Row]] = {
        "summary": [row for part in parts for row in part.summary],
        "verdicts": [row for part in parts for row in part.verdicts],
        "rivals": judge_rivals([contest for part in parts for contest in part.contests]),
        "checks": checks,
        "failures": [row for part in parts for row in part.failures],
    }
    tables = {name: table(name, own, manifest.scenarios) for name, own in rows.items()}
    if folder:
        folder.save(manifest, study.config, tables)
    return Results(manifest, study.config, tables, store, out)


def summarise(study: Study, manifest: Manifest, store: Store, workers: int, progress: bool) -> list[Rows]:
    def work(scenario: Scenario) -> Rows:
        with blaming(scenario):
            theories = scenario_theory(scenario, study.seed)
        return Summariser(manifest, scenario, theories, store).summarise()

    workers = max(min(workers, SUMMARY_REPLICATIONS // study.replications), 1)
    rows = []
    notes: dict[str, list[int]] = {}
    with bar("Summarising", len(study.scenarios), progress, delay=1) as shown:
        for number, part in enumerate(in_parallel(work, study.scenarios, workers), 1):
            rows.append(part)
            for text in dict.fromkeys(part.notes):
                notes.setdefault(text, []).append(number)
            shown.update()
    manifest.notes = [Note(text, numbers) for text, numbers in notes.items()]
    return rows


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    """Threads suffice, since the kernels release the interpreter's lock, and they start at once."""
    pool = Parallel(max(min(workers, len(items)), 1), backend="threading", return_as="generator")
    results: Iterator[Result] = pool(delayed(work)(item) for item in items)
    return results


def bar(title: str, total: float, shown: bool, delay: float = 0) -> tqdm:
    interval = 0.1 if sys.stderr.isatty() else 2
    return tqdm(
        desc=title,
        total=total,
        disable=not shown,
        bar_format=BAR,
        mininterval=interval,
        delay=delay,
        smoothing=0.1,
    )


def keep_memory_between_batches() -> None:
    """glibc returns freed arrays to the system, at a page fault each, until it has freed a larger one."""
    np.empty(30 << 20, np.uint8)
