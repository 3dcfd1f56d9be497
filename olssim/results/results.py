"""A finished study's results."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from olssim.results.columns import OK, Replications
from olssim.results.long import completed
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.store import Store
from olssim.results.tables import with_values


class Results:
    """The tables `summary`, `verdicts`, `rivals`, `checks` and `failures`, and `estimates()`.

    `manifest` describes the study, `config` is its resolved YAML, and `folder` is None for a run that
    kept nothing on disk.
    """

    def __init__(
        self,
        manifest: Manifest,
        config: str,
        tables: dict[str, pd.DataFrame],
        store: Store,
        folder: Path | None,
    ) -> None:
        self.manifest = manifest
        self.config = config
        self.summary = tables["summary"]
        self.verdicts = tables["verdicts"]
        self.rivals = tables["rivals"]
        self.checks = tables["checks"]
        self.failures = tables["failures"]
        self.store = store
        self.folder = folder

    def __repr__(self) -> str:
        manifest = self.manifest
        size = f"{len(manifest.scenarios):,} scenario(s) of {manifest.replications:,} replications"
        return f"<Results of {manifest.title!r}: {size}>"

    @property
    def notes(self) -> list[str]:
        """Messages about the study, such as a term that has no truth."""
        return [note.text for note in self.manifest.notes]

    def replications(self, scenario: ScenarioRecord, fit: FitRecord) -> Replications:
        return Replications(self.store, fit, scenario.replications)

    def estimates(self) -> pd.DataFrame:
        """One row for each scenario, replication, estimator, inference and term."""
        frames = [
            frame
            for s in self.manifest.scenarios
            for fit in s.fits
            if s.replications
            for frame in self.long(s, fit)
        ]
        return with_values(pd.concat(frames, ignore_index=True), self.manifest.scenarios)

    def long(self, scenario: ScenarioRecord, fit: FitRecord) -> Iterator[pd.DataFrame]:
        """A statistic's value is its `estimate`."""
        stored = self.replications(scenario, fit)
        pairs = [(inference, term) for inference in fit.inference or [""] for term in fit.terms]
        for inference, term in [*pairs, *fit.statistics]:
            truth, status = stored.truth(term), stored.status(inference, term)
            if term in fit.terms:
                estimate, own = stored.estimate(term), stored.uncertainty(inference, term)
                status = np.where((first := stored.status("", term)) == OK, status, first)
            else:
                estimate, own = (
                    stored.numeric("statistic", inference, term),
                    {"p": stored.numeric("p", inference, term)},
                )
            names = {"estimator": fit.label, "inference": inference, "term": term}
            yield pd.DataFrame(
                {"scenario": scenario.number, "replication": stored.numbers, **names}
                | {"truth": np.nan if truth is None else truth, "estimate": estimate}
                | completed(estimate, own, self.manifest.level)
                | {"status": status}
            )
