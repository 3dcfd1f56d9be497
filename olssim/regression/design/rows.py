"""The rows that a fit uses, and their weights.

Kept rows move to the front and zeros follow, so kernels need no second path.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, kernel, shared


@dataclass(frozen=True)
class KeptRows:
    """`kept` is (B or 1, n), in the sample's own order."""

    kept: Flags

    @cached_property
    def count(self) -> Ints:
        return np.count_nonzero(self.kept, axis=1).astype(np.int64)

    @cached_property
    def complete(self) -> bool:
        return bool(self.kept.all())

    @cached_property
    def present(self) -> Flags:
        """Which places hold a row after the move."""
        return np.arange(self.kept.shape[1]) < self.count[:, None]

    def compact(self, values: Floats) -> Floats:
        """For one column (B or 1, n), or several (B or 1, k, n)."""
        return self.move(values, forward=True)

    def restore(self, values: Floats) -> Floats:
        """Back to the sample's order, with zeros in the dropped rows."""
        return self.move(values, forward=False)

    def move(self, values: Floats, forward: bool) -> Floats:
        if self.complete:
            return values
        columns = np.ascontiguousarray(values).reshape(len(values), -1, values.shape[-1])
        out = np.empty((max(len(values), len(self.kept)), *columns.shape[1:]))
        _move_rows(out, columns, self.kept, forward)
        return out.reshape(len(out), *values.shape[1:])


@kernel
def _move_rows(out: Floats, values: Floats, kept: Flags, forward: bool) -> None:
    n = out.shape[2]
    for b in range(len(out)):
        keep = kept[shared(len(kept), b)]
        for j in range(out.shape[1]):
            source, target = values[shared(len(values), b), j], out[b, j]
            at = 0
            if forward:
                for i in range(n):
                    target[at] = source[i]
                    at += keep[i]
                for i in range(at, n):
                    target[i] = 0.0
            else:
                for i in range(n):
                    target[i] = source[at] if keep[i] else 0.0
                    at += keep[i]


class Weighting:
    """Multiplies each row by its `roots` (B or 1, n), the square roots of the weights."""

    def __init__(self, roots: Floats) -> None:
        self.roots = roots

    def __call__(self, columns: Floats) -> Floats:
        return columns * self.roots[:, None]


@kernel
def scale_into(out: Floats, j: int, column: Floats, roots: Floats) -> None:
    for b in range(len(out)):
        c, r = shared(len(column), b), shared(len(roots), b)
        for i in range(out.shape[2]):
            out[b, j, i] = column[c, i] * roots[r, i]
