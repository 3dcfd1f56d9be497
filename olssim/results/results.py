"""A finished study's results."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from olssim.results.columns import OK, Replications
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

    def replications(self, fit: FitRecord) -> Replications:
        return Replications(self.store, fit, self.manifest.replications)

    def estimates(self) -> pd.DataFrame:
        """One row for each scenario, replication, estimator, inference and term."""
        frames = [frame for s in self.manifest.scenarios for fit in s.fits for frame in self.long(s, fit)]
        return with_values(pd.concat(frames, ignore_index=True), self.manifest.scenarios)

    def long(self, scenario: ScenarioRecord, fit: FitRecord) -> list[pd.DataFrame]:
        stored = self.replications(fit)
        frames = []
        for inference in fit.inference or [""]:
            df = stored.df(inference)
            upper = (1 + self.manifest.level) / 2
            critical = np.where(np.isinf(df), ndtri(upper), stdtrit(df, upper))
            for term in fit.terms:
                estimate, se = stored.estimate(term), stored.se(inference, term)
                status, truth = stored.status("", term), stored.truth(term)
                t = -np.abs(estimate / se)
                columns = {
                    "scenario": scenario.number,
                    "replication": stored.numbers,
                    "estimator": fit.label,
                    "inference": inference,
                    "term": term,
                    "truth": np.nan if truth is None else truth,
                    "estimate": estimate,
                    "se": se,
                    "df": np.where(np.isnan(se), np.nan, df),
                    "p": 2 * np.where(np.isinf(df), ndtr(t), stdtr(df, t)),
                    "low": estimate - critical * se,
                    "high": estimate + critical * se,
                    "status": np.where(status == OK, stored.status(inference, term), status),
                }
                frames.append(pd.DataFrame(columns))
        return frames
