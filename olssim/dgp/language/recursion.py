"""Solving a variable that is linear in its own lags, so that it needs no loop over the rows in Python."""

from operator import gt

from olssim.core.errors import InputError
from olssim.dgp.language.filters import MAX_ORDER, Filter
from olssim.dgp.language.folding import number
from olssim.dgp.language.gaps import any_gap, filled, with_gaps
from olssim.dgp.language.graph import MISSING, ONE, WRAPPERS, ZERO, Node, apply, combination, rewritten, walk
from olssim.dgp.language.series import filtered

# What the variable is less its own lags, and the coefficient of each lag.
Split = tuple[Node, dict[int, Node]]


def own(name: str) -> Node:
    """Stands for a variable inside its own definition."""
    return Node("own", data=name)


def mentions_own(node: Node) -> bool:
    return any(part.op == "own" for part in walk([node]))


def solved(name: str, equation: Node) -> Node:
    solver = Solver(name)
    rest, lags = solver.split(equation)
    if 0 in lags:
        raise InputError(f"'{name}' is defined in terms of itself in the same row; expected only its lags")
    if max(lags) > MAX_ORDER:
        raise InputError(f"'{name}' reaches back more than {MAX_ORDER} rows, which is the limit")
    coefficients = tuple(lags.get(k, ZERO) for k in range(1, max(lags) + 1))
    within, missing = solver.within or ONE, any_gap((rest, *coefficients))
    numbers = tuple(c for c in map(number, coefficients) if c is not None)
    if len(numbers) == len(coefficients):
        value = filtered(filled(rest), within, Filter(numbers))
    else:
        value = Node("recurrence", (filled(rest, missing), within, *(filled(c) for c in coefficients)))
    return Node("solved", (with_gaps(missing, value),), equation)


def equation_of(variable: Node) -> Node:
    """A variable's definition as it was written."""
    definition = variable.args[0]
    if definition.op != "solved":
        return definition
    return rewritten(definition.data, lambda node: variable if node == own(variable.data) else node)


class Solver:
    def __init__(self, name: str) -> None:
        self.name = name
        self.within: Node | None = None
        self.done: dict[Node, Split] = {}

    def split(self, node: Node) -> Split:
        if node not in self.done:
            parts = [self.split(arg) for arg in node.args]
            recursive = [bool(lags) for _, lags in parts]
            self.done[node] = self.combine(node, parts, recursive) if any(recursive) else (node, {})
        return (ZERO, {0: ONE}) if node == own(self.name) else self.done[node]

    def combine(self, node: Node, parts: list[Split], recursive: list[bool]) -> Split:
        if node.op in WRAPPERS and node.op != "domain":
            return parts[0]
        if node.op == "lag" and not any(recursive[1:]):
            return self.lagged(node, *parts[0])
        # The other linear operations act alike on the rest and on each coefficient.
        linear = {
            "sum": [True] * len(parts),
            "*": recursive,
            "/": [True, False],
            "where": [False, True, True],
        }
        through = linear.get(node.op)
        if through is None or (node.op == "*" and all(recursive)) or any(map(gt, recursive, through)):
            raise InputError(
                f"'{self.name}' is not linear in its own lags; "
                f"expected a sum such as 0.5*lag({self.name}) + normal()"
            )

        def mapped(values: list[Node], offset: float) -> Node:
            if node.op == "sum":
                return combination(offset, zip(node.data[1], values, strict=True))
            return apply(node.op, *values)

        rests = [rest for rest, _ in parts]
        lags = {}
        for k in sorted({k for _, own_lags in parts for k in own_lags}):
            pairs = zip(parts, through, strict=True)
            lags[k] = mapped(
                [own_lags.get(k, ZERO) if passes else rest for (rest, own_lags), passes in pairs], 0
            )
        return mapped(rests, node.data[0] if node.op == "sum" else 0), lags

    def lagged(self, node: Node, rest: Node, lags: dict[int, Node]) -> Split:
        _, within, start = node.args
        if self.within not in (None, within):
            raise InputError(
                f"the lags of '{self.name}' run within different groups; expected the same `within`"
            )
        self.within = within

        def moved(x: Node, first: Node) -> Node:
            return ZERO if x == first == ZERO else Node("lag", (x, within, first), node.data)

        later = {k + node.data: c if c.op == "constant" else moved(c, ZERO) for k, c in lags.items()}
        return moved(rest, ZERO if start == MISSING else start), later
