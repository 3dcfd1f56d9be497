"""An equation multiplied out into a sum of products of atoms: variables, draws and nonlinear functions."""

import math
from collections.abc import Callable, Collection
from functools import cache, reduce
from operator import mul

from olssim.language.budget import spend
from olssim.language.distributions import DISTRIBUTIONS, UNKNOWN
from olssim.language.elementwise import LOGICAL
from olssim.language.filters import Filter
from olssim.language.folding import folded, number
from olssim.language.gaps import present
from olssim.language.graph import ONE, ROWS, ZERO, Node, apply, indicator, is_binary, lift, unwrapped

Monomial = frozenset[tuple[Node, float]]
Polynomial = dict[Monomial, float]
Expander = Callable[[Node], Polynomial]

UNIT: Monomial = frozenset()
MAX_TERMS = 5000
OVER_TIME = ("lag", "difference")


def single(atom: Node, power: float = 1) -> Polynomial:
    return {frozenset([(atom, power)]): 1.0}


def atoms(monomial: Monomial) -> list[Node]:
    return sorted((atom for atom, _ in monomial), key=hash)


def as_node(monomial: Monomial) -> Node:
    powers = dict(monomial)
    return folded(reduce(mul, (atom ** powers[atom] for atom in atoms(monomial)), ONE))


def plus(*parts: tuple[float, Polynomial]) -> Polynomial:
    """A coefficient of zero stays, since 0*x says that the truth of x is 0."""
    result: Polynomial = {}
    for scale, polynomial in parts:
        spend(len(polynomial) // 16)
        for monomial, coefficient in polynomial.items():
            result[monomial] = result.get(monomial, 0.0) + scale * coefficient
    return result


def times(a: Polynomial, b: Polynomial) -> Polynomial:
    spend(len(a) * len(b))
    result: Polynomial = {}
    for left, left_coefficient in a.items():
        for right, right_coefficient in b.items():
            powers = dict(left)
            for atom, power in right:
                powers[atom] = powers.get(atom, 0) + power
            # Any positive power of an indicator is the indicator.
            monomial = frozenset((x, min(p, 1) if is_binary(x) else p) for x, p in powers.items() if p)
            result[monomial] = result.get(monomial, 0.0) + left_coefficient * right_coefficient
    return result


def expand(node: Node, whole: Collection[Node]) -> Polynomial:
    """Nodes in `whole` stay atoms. A bare draw becomes its mean plus an atom of op "noise"."""

    @cache
    def expanded(part: Node) -> Polynomial:
        return single(part) if part in whole else by_rule(part, expanded)

    return expanded(node)


def by_rule(node: Node, expanded: Expander) -> Polynomial:
    args = node.args
    if node.op == "sum":
        offset, coefficients = node.data
        parts = [(c, expanded(arg)) for c, arg in zip(coefficients, args, strict=True)]
        return plus(*parts, (offset, {UNIT: 1.0} if offset else {}))
    if node.op == "domain":
        return expanded(args[0])
    if node.op == "draw":
        mean = lift(DISTRIBUTIONS[node.data.distribution].mean(*args[:-1]))
        if mean == UNKNOWN:
            return single(Node("unknown", (node,)))
        return plus((1, expanded(mean)), (1, single(Node("noise", (node,)))))
    if node.op in OVER_TIME:
        return over_time(node, expanded(time_input(node)))
    if node.op == "where" and present(node) != node:
        return expanded(present(node))
    if node.op in LOGICAL and (product := on_indicators(node)):
        return expanded(product)
    if node.op == "==" and args[0].op == "domain":
        return single(folded(apply("==", args[0].args[0], args[1])))
    if node.op == "where":
        yes, no = expanded(args[1]), expanded(args[2])
        difference = {monomial: c for monomial, c in plus((1, yes), (-1, no)).items() if c}
        return plus((1, no), (1, times(expanded(indicator(args[0])), difference)))
    if node.op in ("*", "/"):
        left = expanded(args[0])
        right = expanded(args[1]) if node.op == "*" else raised(args[1], -1, expanded)
        if len(left) * len(right) <= MAX_TERMS:
            return times(left, right)
    if node.op == "log" and len(inner := expanded(args[0])) == 1:
        [(monomial, scale)] = inner.items()
        if scale > 0 and all(atom.op == "variable" for atom, _ in monomial):
            logs = [(power, single(folded(apply("log", atom)))) for atom, power in sorted(monomial, key=hash)]
            return plus(*logs, (math.log(scale), {UNIT: 1.0} if scale != 1 else {}))
    if node.op == "^" and (power := number(args[1])) is not None:
        return raised(args[0], power, expanded)
    if (value := number(node)) is not None:
        return {UNIT: value}
    return single(node if node.op in ("variable", "drawn") else folded(node))


def on_indicators(node: Node) -> Node | None:
    """A comparison or a connective of 0/1 columns, as arithmetic."""
    a, b = node.args
    if node.op in ("==", "!=") and is_binary(a) and a.op != "domain" and b in (ZERO, ONE):
        return a if (node.op == "==") == (b == ONE) else 1 - a
    if node.op in ("&", "|") and is_binary(a) and is_binary(b):
        return a * b if node.op == "&" else a + b - a * b
    return None


def lag_in(node: Node) -> Node:
    """A lag itself, or the lag that a difference subtracts."""
    return node if node.op == "lag" else node.args[0].args[-1]


def time_input(node: Node) -> Node:
    return lag_in(node).args[0]


def over_time(node: Node, polynomial: Polynomial) -> Polynomial:
    """The node's lag or difference of each monomial. How a lag starts is no part of its coefficient."""
    lag = lag_in(node)
    result: Polynomial = {}
    for monomial, coefficient in polynomial.items():
        if not monomial:
            result |= {UNIT: coefficient} if node.op == "lag" else {}
            continue
        powers = dict(monomial)
        x = reduce(mul, (atom if powers[atom] == 1 else atom ** powers[atom] for atom in atoms(monomial)))
        if node.op == "difference" and (change := plain_change(x, lag.args[1])):
            result = plus((1, result), (coefficient, expand(change, ())))
            continue
        moved = Node("lag", (x, lag.args[1], ZERO), lag.data)
        result |= times(
            {UNIT: coefficient}, single(moved if node.op == "lag" else Node("difference", (x - moved,)))
        )
    return result


def plain_change(x: Node, within: Node) -> Node | None:
    """The difference of a trend or of a running sum."""
    if any(part.op == "solved" for part in x.args):
        return None
    x = unwrapped(x)
    consecutive = within == ONE or unwrapped(within).op == "groups"
    if (x == ROWS and consecutive) or x == Node("position", (within,)):
        return ONE
    is_running_sum = x.op == "filter" and x.data == Filter((1.0,)) and x.args[1] == within
    return x.args[0] if is_running_sum else None


def raised(node: Node, power: float, expanded: Expander) -> Polynomial:
    base = expanded(node)
    if power == 0:
        return {UNIT: 1.0}
    if len(base) == 1:
        [(monomial, coefficient)] = base.items()
        plain = coefficient > 0 and len(monomial) <= 1 and all(p == 1 for _, p in monomial)
        if plain or (coefficient and power == int(power)):
            scale = float((lift(coefficient) ** power).data)
            return times({UNIT: scale}, {frozenset((atom, p * power) for atom, p in monomial): 1.0})
    elif power in range(1, 13) and len(base) ** power <= MAX_TERMS:
        return reduce(times, [base] * int(power))
    return single(folded(node), power)
