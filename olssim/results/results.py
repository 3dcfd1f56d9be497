"""A study's results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from olssim.results.long_table import LongTable, filter_summary
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.replications import Replications
from olssim.results.store import Store


@dataclass(eq=False, repr=False)
class ResultTables:
    """All of `olssim.Results` but its displays, which `report/` adds."""

    manifest: Manifest
    config: str
    store: Store
    folder: Path | None
    summary: pd.DataFrame
    verdicts: pd.DataFrame
    rivals: pd.DataFrame
    checks: pd.DataFrame
    failures: pd.DataFrame

    def __repr__(self) -> str:
        manifest = self.manifest
        if manifest.partial:
            return f"<Partial results of {manifest.title!r}: {manifest.progress}>"
        size = f"{len(manifest.scenarios):,} scenario(s) of {manifest.replications:,} replications"
        return f"<Results of {manifest.title!r}: {size}>"

    @property
    def notes(self) -> list[str]:
        """Messages about the study, such as a term that has no truth."""
        return [note.text for note in self.manifest.notes]

    def measures(self, /, *names: str, **where: Any) -> pd.DataFrame:
        """The rows of `summary` for these measures, filtered as in `estimates`: `measures("size", n=50)`."""
        return filter_summary(self.summary, self.manifest, names, where)

    def replications(self, scenario: ScenarioRecord, fit: FitRecord) -> Replications:
        return Replications(self.store, fit, scenario.replications)

    def estimates(self, /, **where: Any) -> pd.DataFrame:
        """One row for each scenario, replication, estimator, inference and term.

        Filter by any of those, or by a parameter or axis, with one value or several:
        `estimates(term="x", n=[20, 50], replication=range(1, 101))`. Only what is wanted is read.
        """
        return LongTable(self.manifest, self.store, where).whole().to_pandas()
