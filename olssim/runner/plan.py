"""Dividing the missing work into tasks. How it is divided never changes a result."""

from dataclasses import dataclass, field
from typing import NamedTuple

from olssim.estimators import METHODS
from olssim.inference import KINDS
from olssim.language.graph import walk
from olssim.results.manifest import Manifest
from olssim.results.store import Store
from olssim.sampling.streams import block_size
from olssim.study.model import Estimator, Scenario, Study

# A part should be worth its file, and a task short enough to keep every worker busy to the end.
PART_SECONDS = 0.1
TASK_SECONDS = 0.25
PART_CELLS = 2_000_000
# Scenarios in one task share their draws and factorisations, which stay in memory for a whole batch.
TASK_SCENARIOS = 16
TASK_CELLS = 4_000_000


class Job(NamedTuple):
    key: str
    scenario: Scenario
    estimator: Estimator


@dataclass
class Task:
    """Replications start to stop - 1 of some estimators, in scenarios that have the same n."""

    seed: int
    level: float
    n: int
    start: int
    stop: int
    jobs: list[Job] = field(default_factory=list)
    scenarios: int = 0
    seconds: float = 0


def replication_seconds(scenario: Scenario, estimators: list[Estimator]) -> float:
    """A rough guess at the time of one replication on one core."""
    nodes = list(walk(node for e in estimators for node in (e.layout.model.outcome, e.layout.regressors)))
    per_row = sum(3.0 if node.op == "draw" else 0.3 for node in nodes if node.draws)
    for estimator in estimators:
        k = len(estimator.layout.model.columns)
        fit = METHODS[estimator.method].cost * (k + k * k / 12)
        kinds = [KINDS[request.kind] for request in estimator.inference]
        per_row += fit + sum(kind.cost * (fit if kind.needs == "estimates" else k / 3) for kind in kinds)
        per_row += 2 * k * len(estimator.statistics)
    return (per_row * scenario.n + 150 * len(estimators)) * 1e-9


def part_length(scenario: Scenario) -> int:
    """A power of two of blocks, so that similar scenarios are cut at the same places."""
    seconds = replication_seconds(scenario, list(scenario.estimators))
    width = sum(len(e.layout.terms) * (1 + len(e.inference)) for e in scenario.estimators)
    blocks = int(min(1.4 * PART_SECONDS / seconds, PART_CELLS / width) // block_size(scenario.n))
    return block_size(scenario.n) << max(blocks.bit_length() - 1, 0)


def plan(study: Study, manifest: Manifest, store: Store) -> list[Task]:
    tasks: list[Task] = []
    filling: dict[tuple[int, int, int], Task] = {}
    planned: set[str] = set()
    for scenario, record in zip(study.scenarios, manifest.scenarios, strict=True):
        pieces: dict[tuple[int, int], list[Job]] = {}
        length = part_length(scenario)
        for estimator, fit in zip(scenario.estimators, record.fits, strict=True):
            for start, stop in [] if fit.key in planned else store.gaps(fit.key, study.replications):
                for edge in range(start - start % length, stop, length):
                    piece = max(edge, start), min(edge + length, stop)
                    pieces.setdefault(piece, []).append(Job(fit.key, scenario, estimator))
            planned.add(fit.key)
        most = min(TASK_SCENARIOS, TASK_CELLS // (scenario.n * len(scenario.variables)))
        for (start, stop), jobs in pieces.items():
            task = filling.get((scenario.n, start, stop))
            if task is None or task.seconds >= TASK_SECONDS or task.scenarios >= most:
                task = filling[scenario.n, start, stop] = Task(
                    study.seed, study.level, scenario.n, start, stop
                )
                tasks.append(task)
            task.jobs += jobs
            task.scenarios += 1
            task.seconds += (stop - start) * replication_seconds(scenario, [job.estimator for job in jobs])
    return sorted(tasks, key=lambda task: task.start)
