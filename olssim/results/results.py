"""A study's results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from olssim.results.chosen import chosen_rows
from olssim.results.columns import Replications
from olssim.results.estimates import LongTable
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.store import Store
from olssim.results.tables import PARTIAL_COLUMN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from olssim.report.tables.paper_table import PaperTable


class Results:
    """The tables `summary`, `verdicts`, `rivals`, `checks` and `failures`, and `estimates()`.

    `manifest` describes the study, `config` is its resolved YAML, and `folder` is None for a run that
    kept nothing on disk. Each table of an unfinished run has a last column, `olssim_partial`.
    """

    def __init__(
        self,
        manifest: Manifest,
        config: str,
        tables: dict[str, pd.DataFrame],
        store: Store,
        folder: Path | None,
    ) -> None:
        if manifest.partial:
            tables = {name: frame.assign(**{PARTIAL_COLUMN: True}) for name, frame in tables.items()}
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
        if manifest.partial:
            return f"<Partial results of {manifest.title!r}: {manifest.progress}>"
        size = f"{len(manifest.scenarios):,} scenario(s) of {manifest.replications:,} replications"
        return f"<Results of {manifest.title!r}: {size}>"

    def _repr_html_(self) -> str:
        from olssim.report.html.templates import notebook_html  # the report is built on this class

        return notebook_html(self)

    @property
    def notes(self) -> list[str]:
        """Messages about the study, such as a term that has no truth."""
        return [note.text for note in self.manifest.notes]

    def plot(self, kind: str = "verdicts", theme: str = "slides", **options: Any) -> "Figure":
        """One of the figures in docs/figures.md. `theme` is "slides" or "paper"."""
        # The report is built on this class, and matplotlib is slow to import.
        from olssim.report.figures.catalogue import draw_plot
        from olssim.report.view import View

        return draw_plot(View(self), kind, theme, **options)

    def measures(self, /, *names: str, **where: Any) -> pd.DataFrame:
        """The rows of `summary` for these measures, filtered as in `estimates`: `measures("size", n=50)`."""
        return chosen_rows(self.summary, self.manifest, names, where)

    def table(self, /, *names: str, **where: Any) -> "PaperTable":
        """Those measures side by side and rounded, to print or to turn into `.latex()` or `.markdown()`."""
        from olssim.report.tables.paper_table import paper_table  # the report is built on this class

        return paper_table(self, names, where)

    def replications(self, scenario: ScenarioRecord, fit: FitRecord) -> Replications:
        return Replications(self.store, fit, scenario.replications)

    def estimates(self, /, **where: Any) -> pd.DataFrame:
        """One row for each scenario, replication, estimator, inference and term.

        Filter by any of those, or by a parameter or axis, with one value or several:
        `estimates(term="x", n=[20, 50], replication=range(1, 101))`. Only what is wanted is read.
        """
        return LongTable(self.manifest, self.store, where).whole().to_pandas()
