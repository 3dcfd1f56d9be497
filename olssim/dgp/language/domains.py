"""The values that an argument or an option may take."""

from enum import Enum
from typing import Any, NamedTuple, cast

import numpy as np

from olssim.core.errors import InputError
from olssim.dgp.language.graph import Node


class Domain(Enum):
    FINITE = "a finite number"
    POSITIVE = "a number above 0"
    NON_NEGATIVE = "a number of at least 0"
    PROBABILITY = "a number from 0 to 1"
    SHARE = "a number between 0 and 1"
    WHOLE = "a whole number of at least 0"
    COUNT = "a whole number of at least 1"
    ONE = "1"

    def holds(self, x: Any) -> Any:
        match self:
            case Domain.FINITE:
                inside = True
            case Domain.POSITIVE:
                inside = x > 0
            case Domain.NON_NEGATIVE:
                inside = x >= 0
            case Domain.PROBABILITY:
                inside = (x >= 0) & (x <= 1)
            case Domain.SHARE:
                inside = (x > 0) & (x < 1)
            case Domain.WHOLE:
                inside = (x >= 0) & (x == np.floor(x))
            case Domain.COUNT:
                inside = (x >= 1) & (x == np.floor(x))
            case Domain.ONE:
                inside = np.abs(x - 1) < 1e-6
        return inside & np.isfinite(x)

    def complaint(self, what: str, found: float) -> str:
        return f"{what} is {found:.10g}; expected {self.value}"

    def check(self, what: str, value: float) -> float:
        if self in (Domain.WHOLE, Domain.COUNT) and np.isfinite(value):
            # 0.07 * 100 is meant to be 7.
            value = round(value) if abs(value - round(value)) < 1e-9 else value
        if not self.holds(float(value)):
            raise InputError(self.complaint(what, value))
        return value

    def guard(self, what: str, node: Node) -> Node:
        """Check a constant now, and anything else when it is drawn."""
        if node.op == "constant":
            return Node("constant", data=float(self.check(what, node.value)))
        return Node("domain", (node,), (what, self))


class Levels(NamedTuple):
    """The domain of a category."""

    values: tuple[float, ...]

    def holds(self, x: Any) -> Any:
        return np.isin(x, self.values)

    def complaint(self, what: str, found: float) -> str:
        return (
            f"{what} meets the rare level {found:.10g}; expected a fixed set of levels, so cap it with min()"
        )


def restriction_of(node: Node) -> tuple[str, Domain | Levels]:
    """What a "domain" node restricts, in words, and to which values."""
    return cast("tuple[str, Domain | Levels]", node.data)
