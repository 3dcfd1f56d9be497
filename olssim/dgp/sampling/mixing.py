"""Operations that mix the rows of each group, and their transposes. Columns are (B or 1, k, n)."""

import numpy as np

from olssim.core.kernels import Floats, Ints, aligned, kernel, shared
from olssim.dgp.language.filters import state_space
from olssim.dgp.language.graph import Filter, Node
from olssim.dgp.sampling.groups import Groups, looked_up


def run_filter(spec: Filter, values: Floats, groups: Groups, transposed: bool = False) -> Floats:
    ar, gains = state_space(spec, values.shape[-1])
    out = aligned(max(len(values), len(groups.codes)), *values.shape[1:])
    run = recur_back if transposed else recur
    run(out, np.ascontiguousarray(values), groups.order, groups.position, ar, gains)
    return out


def run_lag(k: int, values: Floats, groups: Groups, start: float = 0, transposed: bool = False) -> Floats:
    return looked_up(values, groups.earlier(-k if transposed else k), start)


def run_total(values: Floats, groups: Groups) -> Floats:
    return looked_up(groups.sums(values), groups.codes)


def mix(operator: Node, values: Floats, groups: Groups, transposed: bool = False) -> Floats:
    """What a filter, lag or total node does to its input, leaving out a lag's first values."""
    if operator.op == "filter":
        return run_filter(operator.filter, values, groups, transposed)
    if operator.op == "lag":
        return run_lag(operator.rows_back, values, groups, transposed=transposed)
    return run_total(values, groups)


@kernel
def recur(out: Floats, values: Floats, order: Ints, position: Ints, ar: Floats, gains: Floats) -> None:
    """The state's first two entries stay in registers. `rest` holds the others, and a zero after them."""
    r, last = len(ar), len(gains) - 1
    rest = np.zeros(r + 1)
    ar_first, ar_second = ar[0], ar[1] if r > 1 else 0.0
    for b in range(out.shape[0]):
        g, v = shared(len(order), b), shared(len(values), b)
        for c in range(out.shape[1]):
            first = second = gain_first = gain_second = 0.0
            for at in range(out.shape[2]):
                i = np.uint64(order[g, at])
                t = min(position[g, i], last)
                if position[g, i] <= last:
                    gain_first, gain_second = gains[t, 0], gains[t, 1] if r > 1 else 0.0
                    if position[g, i] == 0:
                        first = second = 0.0
                        for j in range(2, r):
                            rest[j] = 0.0
                value, before = values[v, c, i], first
                first = out[b, c, i] = ar_first * before + (second + gain_first * value)
                second = ar_second * before + gain_second * value
                if r > 2:
                    second += rest[2]
                    for j in range(2, r):
                        rest[j] = ar[j] * before + rest[j + 1] + gains[t, j] * value


@kernel
def recur_back(out: Floats, values: Floats, order: Ints, position: Ints, ar: Floats, gains: Floats) -> None:
    """The transpose of `recur`. The state's first entry stays in a register, and `rest` holds the others."""
    n, r, last = out.shape[2], len(ar), len(gains) - 1
    rest = np.zeros(r)
    for b in range(out.shape[0]):
        g, v = shared(len(order), b), shared(len(values), b)
        for c in range(out.shape[1]):
            head = 0.0
            for at in range(n):
                i = np.uint64(order[g, n - 1 - at])
                t = min(position[g, i], last)
                value, output = values[v, c, i], 0.0
                for j in range(r - 1, 0, -1):
                    value += ar[j] * rest[j - 1]
                    rest[j - 1] = rest[j - 2] if j > 1 else head
                    output += gains[t, j] * rest[j - 1]
                head = ar[0] * head + value
                out[b, c, i] = output + gains[t, 0] * head
                if position[g, i] == 0:
                    head = 0.0
                    for j in range(r - 1):
                        rest[j] = 0.0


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
            i = np.uint64(order[g, at])
            other = np.uint64(order[g, np.uint64(at - int(uniform[u, i] * (position[g, i] + 1)))])
            out[b, i] = out[b, other]
            out[b, other] = values[v, i]
