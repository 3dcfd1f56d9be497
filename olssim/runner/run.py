"""Running a study: simulate what the store lacks, then summarise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from olssim.errors import enough_memory
from olssim.results.folder import Folder
from olssim.results.results import Results
from olssim.results.store import DamagedPart, Part, Store
from olssim.results.summary import Rows
from olssim.runner import keeping, precision
from olssim.runner.needs import measure_speeds, refuse_what_cannot_fit
from olssim.runner.plan import Speeds, missing_counts, plan
from olssim.runner.progress import bar
from olssim.runner.records import key_versions, manifest_of, source_digest
from olssim.runner.simulate import simulate
from olssim.runner.summarise import assembled, summarise
from olssim.runner.workers import Workers, worker_count
from olssim.study.model import Scenario, Study
from olssim.study.reader import Source, study_of


@dataclass(frozen=True)
class Settings:
    """How to run, which never changes a result."""

    jobs: int | None = None
    cluster: str | None = None
    prune: bool = False
    progress: bool = False


@enough_memory()
def run_source(source: Source, out: Path | None, settings: Settings) -> Results:
    worker_count(settings.jobs)
    if out is None:
        return Run(study_of(source), Store(None), None, settings).results()
    source = source.stored_in(out)
    folder, digest = Folder(out), source_digest(source)
    # A bad config, or one that cannot fit, leaves no folder behind.
    study = None if folder.holds_results else study_of(source)
    run = Run(study, Store(None), out, settings) if study else None
    if run:
        folder.check_writable()
        run.check_disk()
    with folder.claimed():
        keeping.admit(source, folder, settings.prune)
        results = folder.finished(digest)
        if results is None:
            run = run or Run(study_of(source), Store(None), out, settings)
            run.store = folder.store()
            run.check_disk()
            with folder.running(source.text, key_versions()._asdict(), run.manifest):
                results = run.results()
                results.manifest.source = digest
                results.manifest.parts = run.store.digest(results.manifest.keys)
                folder.save(results)
                run.store.tables.clear()
        if settings.prune:
            keeping.prune(results, folder)
    return results


class Run:
    def __init__(self, study: Study, store: Store, out: Path | None, settings: Settings) -> None:
        self.study = study
        self.store = store
        self.out = out
        self.settings = settings
        self.manifest = manifest_of(study, precision.first_round(study))
        self.speeds: Speeds | None = None

    def check_disk(self) -> None:
        if self.out is not None:
            refuse_what_cannot_fit(
                self.study, self.manifest, missing_counts(self.manifest, self.store), self.out
            )

    def results(self) -> Results:
        study = self.study
        summaries: dict[int, Rows] = {}
        active = list(study.scenarios)
        with Workers(self.settings.jobs, self.settings.cluster, study.plugins) as workers:
            while active:
                summaries |= self.round(active, workers)
                records = {s.number: self.manifest.scenarios[s.number - 1] for s in active}
                active = [s for s in active if records[s.number].replications < study.replications]
                active = [s for s in active if precision.imprecise(study, summaries[s.number])]
                for scenario in active:
                    record = records[scenario.number]
                    record.replications = min(2 * record.replications, study.replications)
                if active:
                    self.check_disk()
        for rows in summaries.values():
            rows.notes += precision.precision_notes(study, rows)
        return assembled(study, self.manifest, summaries, self.store, self.out)

    def round(self, scenarios: Sequence[Scenario], workers: Workers) -> dict[int, Rows]:
        dropped: set[Part] = set()
        while True:
            self.simulate(scenarios, workers)
            try:
                return summarise(scenarios, self.manifest, self.store, workers, self.settings.progress)
            except DamagedPart as damage:
                if damage.part in dropped:
                    raise
                dropped |= self.store.drop_damaged(self.manifest.keys)

    def simulate(self, scenarios: Sequence[Scenario], workers: Workers) -> None:
        if self.speeds is None and any(missing_counts(self.manifest, self.store).values()):
            self.speeds = measure_speeds(self.study, plugins_only=True)
        tasks = plan(self.study, scenarios, self.manifest, self.store, self.speeds or {}, workers.width)
        seconds = sum(task.seconds for task in tasks)
        if self.speeds and not self.settings.cluster:
            workers.expect(seconds)  # plug-ins have been timed, and gain little from threads
        with bar("Simulating", seconds, self.settings.progress) as shown:
            for task, parts in workers.map(simulate, tasks, lambda task: task.seconds):
                for part, columns in parts:
                    self.store.write(part, columns)
                shown.update(min(task.seconds, shown.total - shown.n))
