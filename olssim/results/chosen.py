"""The summary's rows for some measures, under the filters of the long table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from olssim.core.errors import InputError, unknown
from olssim.results.filters import select
from olssim.results.manifest import Manifest

KEYS = ["scenario", "estimator", "inference", "term"]


def chosen_rows(
    summary: pd.DataFrame, manifest: Manifest, measures: Sequence[str], where: Mapping[str, Any]
) -> pd.DataFrame:
    """No measures means all. Those of the estimates themselves go with each of their inference kinds."""
    present = list(summary["measure"].unique())
    for measure in measures:
        if not isinstance(measure, str):
            raise InputError(f"found {measure!r}; expected each measure as an argument, such as 'bias', 'sd'")
        if measure not in present:
            raise unknown("measure", measure, present)
    if "replication" in where:
        raise InputError("found the filter replication; expected another, as a measure is over all of them")
    selection = select(manifest, where)
    wanted = {
        (scenario.number, fit.label, inference, series.term)
        for scenario in selection.scenarios
        for fit in scenario.fits
        for series in selection.series(fit)
        for inference in ("", series.inference)
    }
    rows = summary[summary["measure"].isin(measures or present)]
    kept = [key in wanted for key in zip(*(rows[name].tolist() for name in KEYS), strict=True)]
    return rows.loc[kept].reset_index(drop=True)
