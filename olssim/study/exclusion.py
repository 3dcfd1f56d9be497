"""The `exclude` condition, which may compare labels as well as numbers."""

import math
from collections.abc import Mapping, Sequence

from olssim.core.errors import InputError, located, unknown
from olssim.dgp.language.scope import Scope
from olssim.dgp.language.syntax import Syntax
from olssim.study.document import Entry

Values = Mapping[str, float | str]


def excluded(grid: Sequence[Values], exclude: Entry) -> list[bool]:
    """For each point, whether it meets the condition, or any of a list of conditions."""
    conditions = [item.syntax("a condition") for item in exclude.items()]
    axes = Axes(grid)
    with located(exclude.place):
        # Each condition is tried on each point, so that a slip in one cannot hide behind another.
        results = [[axes.holds(condition, point) for condition in conditions] for point in grid]
        if all(map(any, results)):
            raise InputError("this leaves out every scenario; expected at least one to stay")
    return list(map(any, results))


class Axes:
    def __init__(self, grid: Sequence[Values]) -> None:
        self.labels: dict[str, set[str]] = {}
        for point in grid:
            for name, value in point.items():
                self.labels.setdefault(name, set()).update([value] if isinstance(value, str) else [])

    def holds(self, syntax: Syntax, point: Values) -> bool:
        """A comparison with an axis that the point's case lacks is false."""
        if syntax.is_operator("&", "|", "!"):
            parts = [self.holds(part, point) for part in syntax.parts]
            return not parts[0] if syntax.head == "!" else all(parts) if syntax.head == "&" else any(parts)
        if syntax.is_operator("==", "!="):
            for axis, other in (syntax.parts, syntax.parts[::-1]):
                if axis.kind == "name" and self.labels.get(axis.head):
                    label = other.head if other.kind == "text" else other.source
                    if label not in self.labels[axis.head]:
                        raise unknown(f"label of {axis.head}", label, sorted(self.labels[axis.head]))
                    return axis.head in point and (point[axis.head] == label) == (syntax.head == "==")
        return self.holds_of_numbers(syntax, point)

    def holds_of_numbers(self, syntax: Syntax, point: Values) -> bool:
        for name in sorted(syntax.names()):
            if self.labels.get(name):
                raise InputError(
                    f'found \'{syntax.source}\'; expected {name} == "label" or {name} != "label"'
                )
        numbers = {name: value for name, value in point.items() if not isinstance(value, str)}
        value = Scope(dict.fromkeys(self.labels, math.nan) | numbers).column("exclude", syntax)
        if value.op != "constant":
            raise InputError(f"found '{syntax.source}'; expected a condition on the parameters and labels")
        return bool(value.data) and not math.isnan(value.data)
