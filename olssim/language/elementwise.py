"""The operations that work on each row by itself. NaN in gives NaN out, for comparisons too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

Operation = Callable[..., Any]


def logical(test: Operation) -> Operation:
    def apply(a: Any, b: Any) -> Any:
        result = np.asarray(test(a, b), float)
        for operand in (a, b):
            undefined = np.isnan(operand)
            result = np.where(undefined, np.nan, result) if undefined.any() else result
        return result

    return apply


def where(condition: Any, a: Any, b: Any) -> Any:
    chosen = np.where(condition != 0, a, b)
    undefined = np.isnan(condition)
    return np.where(undefined, np.nan, chosen) if undefined.any() else chosen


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
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "expit": special.expit,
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
