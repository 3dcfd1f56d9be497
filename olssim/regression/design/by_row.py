"""The loops that give each row's influence and leverage from a factor."""

import numpy as np

from olssim.core.kernels import Flags, Floats, kernel
from olssim.regression.design.tolerances import FULL_LEVERAGE

ROWS_IN_CACHE = 2048


@kernel
def spread(out: Floats, directions: Floats, q: Floats) -> None:
    """directions @ q. Without AVX-512, BLAS takes up to three times as long for a few columns."""
    k, n = q.shape[1], q.shape[2]
    for b in range(len(out)):
        for start in range(0, n, ROWS_IN_CACHE):
            # Unsigned indices need no check for wrapping around, which would stop vectorisation.
            first, stop = np.uint64(start), np.uint64(min(start + ROWS_IN_CACHE, n))
            for t in range(out.shape[1]):
                last = directions[b, t, k - 1]
                for i in range(first, stop):
                    out[b, t, i] = last * q[b, k - 1, i]
                for j in range(k - 2, -1, -2):  # two columns a pass, of which the second may not exist
                    m = max(j - 1, 0)
                    one, other = directions[b, t, j], directions[b, t, m] if j else 0.0
                    for i in range(first, stop if one or other else first):
                        out[b, t, i] += one * q[b, j, i] + other * q[b, m, i]


@kernel
def row_squares(out: Floats, full: Flags, q: Floats) -> None:
    k, n = q.shape[1], q.shape[2]
    for b in range(len(out)):
        for i in range(n):
            out[b, i] = q[b, 0, i] * q[b, 0, i] if k % 2 else 0.0
        for j in range(k % 2, k, 2):
            for i in range(n):
                out[b, i] += q[b, j, i] * q[b, j, i] + q[b, j + 1, i] * q[b, j + 1, i]
        reached = 0
        for i in range(n):
            reached += out[b, i] > FULL_LEVERAGE
        full[b] = reached > 0
