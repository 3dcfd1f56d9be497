"""The registered tests that apply to a fit."""

import numpy as np
import pandas as pd

from olssim.core.errors import InputError
from olssim.regression.diagnostics import STATISTICS
from olssim.regression.diagnostics.statistic import Statistic, Wanted
from olssim.tools.fit.estimation import Estimation, failures_in, value_and_p

# What each test looks for, in the order of the table.
MEANINGS = {
    "breusch_godfrey": "errors correlated with the previous row's",
    "reset": "curvature that the model misses",
    "jarque_bera": "skewed or heavy-tailed errors",
    "durbin_watson": "positive correlation of neighbouring errors",
    "breusch_pagan": "variance that changes with the regressors",
    "white": "variance that changes with their squares or products too",
}
# A few seconds, and a few hundred megabytes.
MOST_OPERATIONS = 3e9
MOST_CELLS = 2e7


def applies(statistic: Statistic, estimation: Estimation) -> bool:
    try:
        if statistic.check:
            statistic.check(estimation.method, estimation.model)
    except InputError:
        return False
    return True


def residual_tests(estimation: Estimation) -> list[Wanted]:
    in_order = (STATISTICS[name] for name in dict.fromkeys([*MEANINGS, *STATISTICS]))
    return [
        Wanted(test.name, test.name, tuple((key, option.default) for key, option in test.options.items()))
        for test in in_order
        if test.is_test and not test.joint and applies(test, estimation)
    ]


def _is_too_costly(wanted: Wanted, estimation: Estimation) -> bool:
    """White's test, and a joint test with Satterthwaite's df, work on every pair of columns."""
    n, k = len(estimation.index), len(estimation.model.names)
    pairs = k * (k - 1) // 2
    if wanted.statistic == "white":
        return n * pairs**2 > MOST_OPERATIONS or n * pairs > MOST_CELLS
    return bool(wanted.request) and estimation.has_df_by_term and n * pairs * k > MOST_OPERATIONS


def outcome_of(wanted: Wanted, estimation: Estimation) -> tuple[float, float, str]:
    """The value, its p, and why they are absent."""
    if estimation.time.fault and STATISTICS[wanted.statistic].in_time_order:
        return np.nan, np.nan, f"left out, since {estimation.time.fault}"
    if _is_too_costly(wanted, estimation):
        return (
            np.nan,
            np.nan,
            f"left out as too costly at this size; to insist, ask for the statistic {wanted.label}",
        )
    layer = estimation.statistic(wanted)
    value, p = value_and_p(layer)
    return value, p, failures_in([layer]).get(wanted.label, "")


def diagnostic_table(estimation: Estimation) -> pd.DataFrame:
    rows = {
        wanted.label: (*outcome_of(wanted, estimation), MEANINGS.get(wanted.statistic, ""))
        for wanted in residual_tests(estimation)
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "p", "note", "tests"])
    return table[["value", "p", "tests", "note"]].rename_axis("test")
