"""Finding the operation that made a value undefined."""

from collections.abc import Callable

import numpy as np

from olssim.core.kernels import Floats, kernel
from olssim.dgp.language.elementwise import ELEMENTWISE
from olssim.dgp.language.graph import Node, walk


@kernel
def all_finite(values: Floats) -> bool:
    zero = 0.0
    for i in range(values.size):
        zero += 0.0 * values[i]
    return zero == 0


def why_undefined(node: Node, at: Callable[[Node], float]) -> str:
    """`at` gives a node's value in the row in question."""

    def is_sound(part: Node) -> bool:
        return bool(np.isfinite(at(part)))

    suspects = (part for part in walk([node], is_sound) if part.args and not is_sound(part))
    cause = next((part for part in suspects if all(map(is_sound, part.args))), node)
    found = [f"{at(arg):.6g}" for arg in cause.args]
    if cause.op == "domain":
        reason = cause.data[1].complaint(cause.data[0], at(cause.args[0]))
    elif cause.op in ELEMENTWISE:
        shown = f"{cause.op}({', '.join(found)})" if cause.op.isalpha() else f" {cause.op} ".join(found)
        reason = f"{shown} is {at(cause)}; expected a finite number"
    else:
        reason = f"{'it' if cause.op == 'data' else 'a part of it'} is {at(cause)}; expected a finite number"
    return reason
