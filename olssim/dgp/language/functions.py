"""The functions that draw nothing."""

from olssim.core.errors import InputError
from olssim.dgp.language.calls import Nodes, Numbers, Site, Value, as_nodes, function, register
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.elementwise import UNARY
from olssim.dgp.language.graph import Node, apply, total


def register_unary(name: str) -> None:
    def build(site: Site, x: Node) -> Node:
        return apply(name, x)

    register(name, build)


for unary in UNARY:
    register_unary(unary)


@function
def round_(site: Site, x: Node, digits: float = 0) -> Node:
    Domain.WHOLE.check("the number of digits in round()", abs(digits))
    scale = apply("^", 10, digits)
    return apply("round", x * scale) / scale if digits else apply("round", x)


@function
def min_(site: Site, a: Node, b: Node) -> Node:
    return apply("min", a, b)


@function
def max_(site: Site, a: Node, b: Node) -> Node:
    return apply("max", a, b)


@function
def clip(site: Site, x: Node, low: Node, high: Node) -> Node:
    width = Domain.NON_NEGATIVE.guard("high - low in clip()", high - low)
    # A guard acts only where its value is used.
    return apply("where", width, apply("min", apply("max", x, low), high), low)


@function
def where(site: Site, condition: Node, a: Node, b: Node) -> Node:
    return apply("where", condition, a, b)


@function
def dot(site: Site, x: Nodes, b: Value) -> Node:
    weights = (b,) * len(x) if isinstance(b, Node) else as_nodes("b in dot()", b)
    if len(weights) != len(x):
        raise InputError(f"dot() has {len(x)} columns and {len(weights)} coefficients; expected one each")
    return total(weight * column for weight, column in zip(weights, x, strict=True))


@function
def groups(site: Site, G: int | None = None, *, sizes: Numbers | None = None) -> Node:
    if sizes is not None and G is None:
        counts = tuple(int(Domain.COUNT.check("a size in groups()", size)) for size in sizes)
        if sum(counts) != site.n:
            raise InputError(f"the sizes in groups() add up to {sum(counts)}; expected n = {site.n}")
        return Node("groups", data=counts)
    if G is None or sizes is not None:
        raise InputError("groups() needs either a number of groups or sizes=[...]")
    if site.n < G:
        raise InputError(f"groups() has {G} groups; expected at most n = {site.n}")
    return Node("groups", data=G)
