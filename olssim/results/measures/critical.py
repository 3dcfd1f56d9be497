"""Student's t: critical values, half-widths of intervals, and p-values."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from olssim.core.kernels import Flags, Floats
from olssim.results.measures.arrays import take

# Degrees of freedom may differ in every replication; looking them up a block at a time bounds the memory.
BLOCK = 1 << 16


def half_widths(se: Floats, df: Floats, keep: Flags, level: float, into: Floats, spare: Floats) -> Floats:
    """Critical value times SE, in the kept replications."""
    halves = take(se, keep, into)
    df = take(df, keep, spare) if len(df) > 1 else df
    if df.min() == df.max():
        halves *= critical_values(df[:1], level)
        return halves
    for start in range(0, len(df), BLOCK):
        block = slice(start, start + BLOCK)
        distinct = np.unique(df[block])
        halves[block] *= critical_values(distinct, level)[distinct.searchsorted(df[block])]
    return halves


def critical_values(df: Floats, level: float) -> Floats:
    probability = (1 + level) / 2
    return np.where(np.isinf(df), ndtri(probability), stdtrit(df, probability))


def p_and_interval(estimate: Floats, stored: dict[str, Floats], level: float) -> dict[str, Floats]:
    """Wald test and interval: p = 2 F(-|estimate / se|; df), and estimate -/+ t((1 + level) / 2; df) se.

    Gives se, df, p, low and high. A bootstrap has no df, and stores its own.
    """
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
