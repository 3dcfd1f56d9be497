"""Running a linear filter, or its transpose, along each group's rows."""

import numpy as np

from olssim.kernels import Floats, Ints, kernel, shared
from olssim.language.filters import Filter, state_space
from olssim.sampling.groups import Groups


def run_filter(spec: Filter, values: Floats, groups: Groups, transposed: bool = False) -> Floats:
    """For columns of shape (B or 1, k, n). A missing input adds nothing, and its own row is missing."""
    ar, gains = state_space(spec, values.shape[-1])
    out = np.empty((max(len(values), len(groups.codes)), *values.shape[1:]))
    recur(out, np.ascontiguousarray(values), groups.order, groups.position, ar, gains, transposed)
    return out


@kernel
def recur(
    out: Floats, values: Floats, order: Ints, position: Ints, ar: Floats, gains: Floats, transposed: bool
) -> None:
    n, r, last = out.shape[2], len(ar), len(gains) - 1
    state = np.zeros(r + 1)
    for b in range(out.shape[0]):
        rows, steps = order[shared(len(order), b)], position[shared(len(order), b)]
        for c in range(out.shape[1]):
            source, target = values[shared(len(values), b), c], out[b, c]
            fresh = True
            for at in range(n):
                i = rows[n - 1 - at if transposed else at]
                t = min(steps[i], last)
                if fresh or (steps[i] == 0 and not transposed):
                    for j in range(r):
                        state[j] = 0.0
                fresh = transposed and steps[i] == 0
                value = source[i]
                if transposed:
                    head, output = value, 0.0
                    for j in range(r - 1, -1, -1):
                        head += ar[j] * state[j]
                        state[j] = state[j - 1] if j else head
                        output += gains[t, j] * state[j]
                    target[i] = output
                else:
                    head, shock = state[0], 0.0 if np.isnan(value) else value
                    for j in range(r):
                        state[j] = ar[j] * head + state[j + 1] + gains[t, j] * shock
                    target[i] = value if np.isnan(value) else state[0]
