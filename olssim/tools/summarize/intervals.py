"""What a table's own intervals say about how they were made."""

import numpy as np
from scipy.special import ndtr, stdtr

from olssim.core.errors import InputError
from olssim.core.kernels import Floats
from olssim.results.long import completed
from olssim.tools.summarize.columns import Table

USUAL_LEVEL = 0.95
ROWS_READ = 2000


def implied_level(numbers: dict[str, Floats]) -> float | None:
    """The one level at which the intervals are t intervals, if the table has all that it takes to tell."""
    low, high, se, df = (numbers[name] for name in ("low", "high", "se", "df"))
    rows = np.flatnonzero((high - low > 1e-6 * np.abs(high)) & (se > 0) & (df > 0))
    if not len(rows):
        return None
    rows = rows[:: 1 + len(rows) // ROWS_READ]
    critical = (high[rows] - low[rows]) / (2 * se[rows])
    levels = 2 * np.where(np.isinf(df[rows]), ndtr(critical), stdtr(df[rows], critical)) - 1
    level = round(float(np.median(levels)), 6)
    return level if np.abs(levels - level).max() < 1e-8 and 0 < level < 1 else None


def level_of(table: Table) -> float:
    given, implied = table.options.level, implied_level(table.numbers)
    if given and implied and abs(given - implied) > 1e-6:
        raise InputError(
            f"found the level {given}, but the table's intervals have the level {implied}; "
            "expected the same, or a table without low and high"
        )
    return given or implied or USUAL_LEVEL


def follow_from_se(estimate: Floats, given: dict[str, Floats], level: float) -> bool:
    """Whether `low` and `high` are, up to rounding, the intervals that `se` and `df` give."""
    derived = completed(estimate, given, level)
    slack = 1e-12 * (np.abs(estimate) + derived["high"] - derived["low"])
    return all(
        ((np.abs(given[end] - derived[end]) <= slack) | (np.isnan(given[end]) & np.isnan(slack))).all()
        for end in ("low", "high")
    )
