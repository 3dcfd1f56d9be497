"""Half-widths of t intervals."""

import numpy as np
from scipy.special import ndtri, stdtrit

from olssim.core.kernels import Flags, Floats
from olssim.results.measures.columns import take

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
