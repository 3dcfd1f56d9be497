"""Operations that mix the rows of each group, and their transposes. Columns are (B or 1, k, n)."""

import numpy as np

from olssim.kernels import Floats, Ints, kernel, shared
from olssim.language.filters import Filter, state_space
from olssim.language.graph import Node
from olssim.sampling.groups import Groups


def like(values: Floats, groups: Groups) -> Floats:
    return np.empty((max(len(values), len(groups.codes)), *values.shape[1:]))


def run_filter(spec: Filter, values: Floats, groups: Groups, transposed: bool = False) -> Floats:
    ar, gains = state_space(spec, values.shape[-1])
    out = like(values, groups)
    recur(out, np.ascontiguousarray(values), groups.order, groups.position, ar, gains, transposed)
    return out


def run_lag(k: int, values: Floats, groups: Groups, start: float = 0, transposed: bool = False) -> Floats:
    out = like(values, groups)
    shift(out, np.ascontiguousarray(values), groups.order, groups.position, k, float(start), transposed)
    return out


def run_total(values: Floats, groups: Groups) -> Floats:
    sums = groups.sums(values)
    if len(groups.codes) == 1:
        return sums.take(groups.codes[0], axis=2)
    return np.take_along_axis(sums, groups.codes[:, None], axis=2)


def mix(operator: Node, values: Floats, groups: Groups, transposed: bool = False) -> Floats:
    """What a filter, lag or total node does to its input, leaving out a lag's first values."""
    if operator.op == "filter":
        return run_filter(operator.data, values, groups, transposed)
    if operator.op == "lag":
        return run_lag(operator.data, values, groups, transposed=transposed)
    return run_total(values, groups)


@kernel
def recur(
    out: Floats, values: Floats, order: Ints, position: Ints, ar: Floats, gains: Floats, transposed: bool
) -> None:
    """The state's first entry stays in a register, and `rest` holds the others, with a zero after them."""
    n, r, last = out.shape[2], len(ar), len(gains) - 1
    rest = np.zeros(r)
    for b in range(out.shape[0]):
        g, v = shared(len(order), b), shared(len(values), b)
        for c in range(out.shape[1]):
            head, fresh = 0.0, True
            for at in range(n):
                i = order[g, n - 1 - at if transposed else at]
                t = min(position[g, i], last)
                if fresh or (position[g, i] == 0 and not transposed):
                    head = 0.0
                    for j in range(r - 1):
                        rest[j] = 0.0
                fresh = transposed and position[g, i] == 0
                value, before = values[v, c, i], head
                if transposed:
                    output = 0.0
                    for j in range(r - 1, 0, -1):
                        value += ar[j] * rest[j - 1]
                        rest[j - 1] = rest[j - 2] if j > 1 else before
                        output += gains[t, j] * rest[j - 1]
                    head = ar[0] * before + value
                    out[b, c, i] = output + gains[t, 0] * head
                else:
                    head = out[b, c, i] = ar[0] * before + (rest[0] + gains[t, 0] * value)
                    for j in range(1, r):
                        rest[j - 1] = ar[j] * before + rest[j] + gains[t, j] * value


@kernel
def shift(out: Floats, values: Floats, order: Ints, position: Ints, k: int, start: float, back: bool) -> None:
    n = out.shape[2]
    for b in range(out.shape[0]):
        g, v = shared(len(order), b), shared(len(values), b)
        for c in range(out.shape[1]):
            for at in range(n):
                later = at + k if back else at
                linked = later < n and position[g, order[g, later]] >= k
                out[b, c, order[g, at]] = (
                    values[v, c, order[g, later if back else at - k]] if linked else start
                )


@kernel
def recur_varying(out: Floats, values: Floats, coefficients: Floats, order: Ints, position: Ints) -> None:
    """out[t] = values[t] + the sum over j of coefficients[j, t] * out[t - 1 - j], for (B, n) columns."""
    for b in range(out.shape[0]):
        g, v, c = shared(len(order), b), shared(len(values), b), shared(len(coefficients), b)
        for at in range(out.shape[1]):
            i = order[g, at]
            value = values[v, i]
            for j in range(min(coefficients.shape[1], position[g, i])):
                value += coefficients[c, j, i] * out[b, order[g, at - 1 - j]]
            out[b, i] = value


@kernel
def shuffle(out: Floats, values: Floats, uniform: Floats, order: Ints, position: Ints) -> None:
    """Fisher and Yates's shuffle within each group, for (B, n) columns."""
    for b in range(out.shape[0]):
        g, v, u = shared(len(order), b), shared(len(values), b), shared(len(uniform), b)
        for at in range(out.shape[1]):
            i = order[g, at]
            other = order[g, at - int(uniform[u, i] * (position[g, i] + 1))]
            out[b, i] = out[b, other]
            out[b, other] = values[v, i]
