"""Stored columns as the long table's columns."""

import numpy as np
from scipy.special import ndtr, stdtr

from olssim.core.kernels import Floats
from olssim.results.measures.critical import critical_values


def completed(estimate: Floats, stored: dict[str, Floats], level: float) -> dict[str, Floats]:
    """se, df, p, low and high. A bootstrap stores its own; the others follow from the SE and df."""
    if "df" not in stored:
        return {name: stored.get(name, estimate * np.nan) for name in ("se", "df", "p", "low", "high")}
    se, df = stored["se"], stored["df"]
    distinct, inverse = np.unique(df, return_inverse=True)
    half = critical_values(distinct, level)[inverse] * se
    with np.errstate(all="ignore"):
        t = -np.abs(np.where((estimate == 0) & (se == 0), 0, estimate / se))
    p = 2 * np.where(np.isinf(df), ndtr(t), stdtr(df, t))
    return {
        "se": se,
        "df": np.where(np.isnan(se), np.nan, df),
        "p": p,
        "low": estimate - half,
        "high": estimate + half,
    }
