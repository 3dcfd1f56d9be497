"""Reading the caller's arrays, and copying out the replications that a measure uses."""

import numpy as np

from olssim.core.kernels import Flags, Floats, aligned, kernel, shared


def column(values: Floats | float, length: int | None = None) -> Floats:
    """A read-only contiguous view, so that one compiled kernel serves every input.

    A number becomes an array of length 1. `length` is the number of replications, where that is known.
    """
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    if view.ndim != 1 or (length is not None and len(view) != length and np.ndim(values) > 0):
        raise ValueError(f"expected one value for each replication, found an array of shape {view.shape}")
    view.setflags(write=False)
    return view


ZERO = column(0.0)


def truth_column(truth: Floats | float | None, length: int) -> Floats | None:
    """None where no replication has a truth."""
    if truth is None:
        return None
    values = column(truth, length)
    return values if np.isfinite(values).any() else None


def spread_origin(truth: Floats | None) -> Floats:
    """What spread is measured from. Subtracting a constant truth could only lose digits."""
    return truth if truth is not None and len(truth) > 1 else ZERO


def with_truth(keep: Flags, truth: Floats | None) -> Flags:
    """`keep`, less the replications where a truth that varies is missing."""
    return keep & np.isfinite(truth) if truth is not None and len(truth) > 1 else keep


def scratch(count: int) -> tuple[Floats, Floats]:
    """The two working arrays of one call. They are reused, because fresh pages cost more than arithmetic."""
    return aligned(count), aligned(count)


def take(values: Floats, keep: Flags, into: Floats, minus: Floats = ZERO) -> Floats:
    """`values - minus` in the kept replications, written at the front of a scratch array."""
    if keep.all():
        return np.subtract(values, minus, out=into[: len(keep)])
    return into[: _copy_kept(values, keep, minus, into)]


@kernel
def _copy_kept(values: Floats, keep: Flags, minus: Floats, into: Floats) -> np.uint64:
    filled = np.uint64(0)  # unsigned, which spares the test for a negative index
    for b in range(len(keep)):
        if keep[b]:
            into[filled] = values[shared(len(values), b)] - minus[shared(len(minus), b)]
            filled += np.uint64(1)
    return filled
