"""Removing the parts of an expression that a parameter has switched off."""

from functools import cache, lru_cache

from olssim.language.distributions import DISTRIBUTIONS
from olssim.language.graph import (
    ONE,
    WRAPPERS,
    ZERO,
    Node,
    apply,
    combination,
    lift,
    multiple,
    rebuilt,
    unwrapped,
)


@lru_cache(maxsize=1 << 14)
def folded(node: Node) -> Node:
    """An expression with the same values, which names only what they depend on."""
    node = rebuilt(node, tuple([folded(arg) for arg in node.args]))
    args = node.args
    if node.op in WRAPPERS and args[0].op == "constant":
        return args[0]
    if node.op == "sum" and 0 in node.data[1]:
        offset, coefficients = node.data
        return combination(offset, [pair for pair in zip(coefficients, args, strict=True) if pair[0]])
    if node.op in ("/", "filter", "total", "recurrence") and args[0] == ZERO:
        return ZERO
    if (
        node.op in ("lag", "shuffle")
        and args[0].op == "constant"
        and (node.op != "lag" or args[2] == args[0])
    ):
        return args[0]
    if node.op == "^" and args[1] in (ZERO, ONE):
        return args[0] if args[1] == ONE else ONE
    if node.op == "where" and args[1] == args[2]:
        return args[1]
    if node.op == "draw":
        distribution = DISTRIBUTIONS[node.data.distribution]
        if folded(lift(distribution.variance(*args[:-1]))) == ZERO and not distribution.version:
            return folded(lift(distribution.mean(*args[:-1])))
    return node


def number(node: Node) -> float | None:
    """The expression's value, if it is one number."""
    node = folded(node)
    return node.data if node.op == "constant" else None


def without_logarithm(node: Node) -> Node:
    """log(a * exp(b)) as log(a) + b, so that a log-linear outcome is linear. Anything else stays."""

    @cache
    def split(positive: Node) -> Node | None:
        inner = unwrapped(positive)
        scale, scaled = multiple(inner)
        if inner.op == "exp":
            return inner.args[0]
        if scaled is not inner and scale > 0 and (rest := split(scaled)):
            return rest + apply("log", scale)
        if inner.op == "*" and any(parts := [split(factor) for factor in inner.args]):
            left, right = (part or apply("log", arg) for part, arg in zip(parts, inner.args, strict=True))
            return left + right
        return None

    outer = unwrapped(node)
    return (split(outer.args[0]) if outer.op == "log" else None) or node
