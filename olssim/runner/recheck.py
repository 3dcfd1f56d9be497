"""Whether plug-ins still give their stored numbers. Reading code cannot find all its inputs, so a few stored
replications of each fit are computed again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa

from olssim.core.errors import InputError
from olssim.core.failures import OUT_OF_MEMORY, RAISED, REASONS, Failure, reason
from olssim.dgp.sampling.sample import block_size
from olssim.regression.estimators import METHODS
from olssim.results.manifest import Manifest
from olssim.results.replications import OK, column_name
from olssim.results.store import DamagedPart, Part, Store, arrow_table
from olssim.runner.plan import Job, Task, guessed_seconds
from olssim.runner.simulate import simulate
from olssim.runner.workers import Workers
from olssim.study.specification import Study

# Of each fit: this many replications at its start, as many near its end, and as many that raised.
CHECKED = 4
ROUNDING = 1e-9


class Recheck(NamedTuple):
    """`changed` plug-ins give other numbers now, and the `erratic` ones among them do at every call. `stale`
    has the parts that rest on them, `starved` those where a plug-in ran out of memory."""

    changed: set[str]
    erratic: set[str]
    stale: set[Part]
    starved: set[Part]


def recheck(study: Study, manifest: Manifest, store: Store, workers: Workers) -> Recheck:
    """On the workers, since it is their files and libraries that new replications would come from."""
    found, run = Recheck(set(), set(), set(), set()), uuid4().hex
    distributions = {plugin.name for plugin in study.plugins if plugin.kind == "distribution"}
    jobs = {
        fit.key: Job(fit.key, scenario, estimator)
        for scenario, record in zip(study.scenarios, manifest.scenarios, strict=True)
        for fit, estimator in zip(record.fits, scenario.estimators, strict=True)
        if store.parts.get(fit.key) and (distributions or _is_plugin(fit.method))
    }
    tasks, sources = [], {}
    for job in jobs.values():
        for part, start, stop in _chosen(job, store, found):
            seconds = (stop - start) * guessed_seconds(job.scenario, [job.estimator], {})
            tasks.append(Task(study.seed, study.level, job.scenario.n, start, stop, [job], 1, seconds, run))
            sources[job.key, start, stop] = part

    differing: dict[str, tuple[Task, pa.Table]] = {}
    once_sound: dict[str, list[str]] = {}
    for task, [(checked, columns)] in workers.map(simulate, tasks, lambda task: task.seconds):
        part, now = sources[checked], arrow_table(columns)
        with suppress(DamagedPart):  # the summary drops it
            stored = store.read(part).slice(task.start - part.start, task.stop - task.start)
            if not _agree(stored, now):
                differing[part.key] = task, now
            pairs = zip(_statuses(jobs[part.key], stored), _statuses(jobs[part.key], now), strict=True)
            once_sound.setdefault(part.key, []).extend(new for old, new in pairs if old == OK)
    for key, statuses in once_sound.items():
        if statuses and all(status.startswith(RAISED) for status in statuses):
            raise InputError(
                f"the plug-in {jobs[key].estimator.method} now fails wherever it was checked against its "
                f"stored results ({statuses[0]}); mend that, or replace those results with --fresh"
            )

    # A built-in method that agrees shows that the samples for its layout are as they were.
    same_samples = {
        (job.estimator.layout, job.scenario.n)
        for key, job in jobs.items()
        if key not in differing and not _is_plugin(job.estimator.method)
    }
    samples_changed = any(not _is_plugin(jobs[key].estimator.method) for key in differing)
    for key, (task, now) in differing.items():
        estimator = jobs[key].estimator
        suspects = set() if samples_changed else {estimator.method}
        if samples_changed or (estimator.layout, task.n) not in same_samples:
            suspects |= distributions
        if not suspects <= found.changed:
            found.changed.update(suspects)
            [(_, [(_, again)])] = workers.map(simulate, [task], lambda task: task.seconds)
            if not _agree(now, arrow_table(again)):
                found.erratic.update(suspects)
    # An edit that shows in one scenario may be rare in the others, so none of them is kept.
    for key, job in jobs.items():
        if found.changed & {job.estimator.method, *distributions}:
            found.stale.update(store.parts[key])
    return found


def _statuses(job: Job, table: pa.Table) -> list[str]:
    name = column_name("status", "", job.estimator.layout.terms[0])
    return list(table[name].to_pylist()) if name in table.column_names else [OK] * len(table)


def _is_plugin(method: str) -> bool:
    return METHODS[method].is_plugin


def _chosen(job: Job, store: Store, found: Recheck) -> Iterator[tuple[Part, int, int]]:
    """Ranges of replications, each in one part. Parts that must be computed anyway are noted in `found`."""
    status = column_name("status", "", job.estimator.layout.terms[0])
    sound, raised = [], dict[str, tuple[Part, int]]()
    for part in sorted(store.parts[job.key]):
        try:
            table = store.read(part, [status])
        except DamagedPart:
            continue
        reasons = table[status].to_pylist() if status in table.column_names else []
        if reason(Failure.EXCEPTION, OUT_OF_MEMORY) in reasons:
            found.starved.add(part)
            continue
        sound.append(part)
        for row, text in enumerate(reasons):
            if text.startswith(RAISED):  # the first of each type of exception
                raised.setdefault(text.partition(":")[0], (part, part.start + row))
    if not sound:
        return
    first, last, block = sound[0], sound[-1], block_size(job.scenario.n)
    # The start of a block costs least to draw.
    late = max(last.start, (last.stop - 1) // block * block)
    for part, start in dict.fromkeys([(first, first.start), (last, late)]):
        yield part, start, min(start + CHECKED, part.stop)
    for part, start in list(raised.values())[:CHECKED]:
        yield part, start, start + 1


def _agree(stored: pa.Table, now: pa.Table) -> bool:
    """A part leaves out a column that has no values, or no failures."""
    for name in {*stored.column_names, *now.column_names}:
        kind = name.partition("|")[0]
        absent: list[Any] = [OK if kind == "status" else np.nan] * len(stored)
        old, new = (t[name].to_pylist() if name in t.column_names else absent for t in (stored, now))
        if kind == "status":
            unnamed = REASONS[Failure.EXCEPTION]  # stands for the messages that a part had no room for
            if any(
                a != b and not (a == unnamed and b.startswith(RAISED)) for a, b in zip(old, new, strict=True)
            ):
                return False
        elif kind != "df":  # which columns hold the df depends on the batch
            size = max((abs(x) for x in old if np.isfinite(x)), default=0)
            if not np.allclose(new, old, rtol=0, atol=ROUNDING * size, equal_nan=True):
                return False
    return True
