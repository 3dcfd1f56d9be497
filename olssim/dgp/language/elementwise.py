"""The operations that work on each row by itself. NaN in gives NaN out, for comparisons too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from olssim.core.kernels import Flags, Floats, aligned, kernel, shared

Operation = Callable[..., Any]


@kernel
def pick(out: Floats, flags: Flags, a: Floats, b: Floats) -> None:
    for row in range(len(out)):
        f, p, q = shared(len(flags), row), shared(len(a), row), shared(len(b), row)
        for i in range(out.shape[1]):
            yes, no = a[p, i], b[q, i]
            out[row, i] = yes if flags[f, i] else no


def select(flags: Any, a: Any, b: Any) -> Any:
    """np.where, which on a batch of columns would lose most of its time to branches."""
    shape = np.broadcast(flags, a, b).shape
    if len(shape) != 2:
        return np.where(flags, a, b)
    out = aligned(*shape)
    flags, a, b = (x if np.ndim(x) else np.full((1, shape[1]), x) for x in (flags, a, b))
    pick(out, flags, a, b)
    return out


def undefined_with(result: Any, *operands: Any) -> Any:
    """NaN wherever an operand is."""
    for operand in operands:
        if np.isnan(np.min(operand, initial=0)):
            result = select(np.isnan(operand), np.nan, result)
    return result


def logical(test: Operation) -> Operation:
    return lambda a, b: undefined_with(np.asarray(test(a, b), float), a, b)


def where(condition: Any, a: Any, b: Any) -> Any:
    return undefined_with(select(condition != 0, a, b), condition)


def expit(x: Any) -> Any:
    """Several times faster than SciPy's."""
    return 1 / (1 + np.exp(-x))


LOGICAL: dict[str, Operation] = {
    "<": logical(np.less),
    "<=": logical(np.less_equal),
    ">": logical(np.greater),
    ">=": logical(np.greater_equal),
    "==": logical(np.equal),
    "!=": logical(np.not_equal),
    "&": logical(np.logical_and),
    "|": logical(np.logical_or),
}

# Users call these by name, with one argument.
UNARY: dict[str, Operation] = {
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "asinh": np.arcsinh,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "expit": expit,
    "pnorm": special.ndtr,
}

ELEMENTWISE: dict[str, Operation] = {
    **LOGICAL,
    **UNARY,
    "*": np.multiply,
    "/": np.divide,
    "%": np.mod,
    "^": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "round": np.rint,
    "where": where,
}
