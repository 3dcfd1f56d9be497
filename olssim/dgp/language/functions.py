"""The functions of the language, other than plain draws: by row, by group, and along the rows."""

from olssim.core.errors import InputError
from olssim.dgp.language.calls import (
    CallContext,
    Nodes,
    Numbers,
    Value,
    as_nodes,
    function,
    random_function,
    register,
)
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.draws import drawn, normal
from olssim.dgp.language.filters import check_order, filtered, largest_root
from olssim.dgp.language.folding import number
from olssim.dgp.language.graph import MISSING, ONE, ROWS, ZERO, Filter, Node, apply, total, walk
from olssim.dgp.language.linear import NotLinear
from olssim.dgp.language.missing import filled, missing_mask, present, with_missing
from olssim.dgp.language.moments import Moments
from olssim.dgp.language.operations import UNARY, Op

# A label that no group has, for the rows that sit out of an assignment.
OUTSIDE = -1.234e300


def register_unary(name: Op) -> None:
    def build(site: CallContext, x: Node) -> Node:
        return apply(name, x)

    register(name, build)


for unary in UNARY:
    register_unary(unary)


@function
def round_(site: CallContext, x: Node, digits: float = 0) -> Node:
    Domain.WHOLE.check("the number of digits in round()", abs(digits))
    scale = apply("^", 10, digits)
    return apply("round", x * scale) / scale if digits else apply("round", x)


@function
def min_(site: CallContext, a: Node, b: Node) -> Node:
    return apply("min", a, b)


@function
def max_(site: CallContext, a: Node, b: Node) -> Node:
    return apply("max", a, b)


@function
def clip(site: CallContext, x: Node, low: Node, high: Node) -> Node:
    width = Domain.NON_NEGATIVE.guard("high - low in clip()", high - low)
    # A guard acts only where its value is used.
    return apply("where", width, apply("min", apply("max", x, low), high), low)


@function
def where(site: CallContext, condition: Node, a: Node, b: Node) -> Node:
    return apply("where", condition, a, b)


@function
def dot(site: CallContext, x: Nodes, b: Value) -> Node:
    weights = (b,) * len(x) if isinstance(b, Node) else as_nodes("b in dot()", b)
    if len(weights) != len(x):
        raise InputError(f"dot() has {len(x)} columns and {len(weights)} coefficients; expected one each")
    return total(weight * column for weight, column in zip(weights, x, strict=True))


@function
def groups(site: CallContext, G: int | None = None, *, sizes: Numbers | None = None) -> Node:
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


def group_total(x: Node, per: Node) -> Node:
    return Node("total", (x, per))


def rows_with(site: CallContext, x: Node, per: Node) -> Node:
    return ONE * site.n if missing_mask(x) == ZERO and per == ONE else group_total(1 - missing_mask(x), per)


@function
def position(site: CallContext, g: Node) -> Node:
    return Node("position", (g,))


@function
def sum_(site: CallContext, x: Node, *, per: Node = ONE) -> Node:
    return group_total(filled(x), per)


@function
def mean(site: CallContext, x: Node, *, per: Node = ONE) -> Node:
    count = rows_with(site, x, per)
    value = sum_(site, x, per=per) / count
    return value if missing_mask(x) == ZERO else with_missing(apply("==", count, 0), value)


@function
def sd(site: CallContext, x: Node, *, per: Node = ONE) -> Node:
    count = rows_with(site, x, per)
    squares = sum_(site, (x - mean(site, x, per=per)) ** 2, per=per)
    return with_missing(apply("<", count, 2), apply("sqrt", squares / (count - 1)))


@function
def center(site: CallContext, x: Node) -> Node:
    return x - mean(site, x)


@function
def scale(site: CallContext, x: Node, center: bool = True, scale: bool = True) -> Node:
    """As in R, an x that is not centred is divided by its root mean square."""
    x = x - mean(site, x) if center else x
    return x / apply("sqrt", sum_(site, x**2) / (rows_with(site, x, ONE) - 1)) if scale else x


@random_function
def shuffle(site: CallContext, x: Node, *, within: Node = ONE) -> Node:
    return Node("shuffle", (x, within, site.draw("uniform")))


@random_function
def assign(site: CallContext, count: Node, *, per: Node = ROWS, within: Node = ONE) -> Node:
    """Each unit's first row stands for it in the shuffle."""
    first = ONE if per == ROWS else apply("==", position(site, per), 1)
    if per != ROWS and within != ONE:
        drift = group_total(apply("!=", within, group_total(within * first, per)), per)
        first = first * Domain.ONE.guard("the number of `within` groups that a `per` group spans", 1 + drift)
    pool = apply("where", first, within, OUTSIDE)
    units = ONE * site.n if pool == ONE else group_total(first, within)
    count = Domain.WHOLE.guard("count in assign()", count)
    if count.op != "constant":
        spread = apply("abs", count - group_total(count * first, within) / units)
        count = count * Domain.ONE.guard("1 + the variation of count in assign() within a group", 1 + spread)
    spare = Domain.NON_NEGATIVE.guard("the number of units that assign() leaves out", units - count)
    chosen = shuffle(site, apply("<=", position(site, pool), units - spare), within=pool)
    return drawn("assign", chosen if per == ROWS else group_total(chosen * first, per))


def _spells(site: CallContext, within: Node) -> Node:
    return site.clock.spells(within) if site.clock else within


@random_function
def arma(
    site: CallContext, ar: Numbers = (), ma: Numbers = (), noise: Node | None = None, *, within: Node = ONE
) -> Node:
    check_order(max(len(ar), len(ma)))
    if largest_root(ar) > 1 - 1e-9:
        found = ", ".join(f"{value:g}" for value in ar)
        raise InputError(
            f"ar={found} in arma() is not stationary; expected coefficients whose effect dies away, "
            "such as one between -1 and 1"
        )
    noise = noise or normal(site)
    mean = constant_mean(present(noise))
    process = filtered(filled(noise - mean), _spells(site, within), Filter(ar, (1.0, *ma), stationary=True))
    return drawn("arma", with_missing(missing_mask(noise), process + mean * (1 + sum(ma)) / (1 - sum(ar))))


@function
def cumsum(site: CallContext, x: Node, *, within: Node = ONE) -> Node:
    within = site.clock.series(within) if site.clock else within
    return with_missing(missing_mask(x), filtered(filled(x), within, Filter((1.0,))))


@function
def lag(site: CallContext, x: Node, k: int = 1, *, within: Node = ONE, start: Node = MISSING) -> Node:
    value = _rows_back(x, k, _spells(site, within), start)
    if site.clock and (reached := site.clock.across_gaps(within, k)):
        if any(node.op == "own" for node in walk([x])):
            raise InputError(
                f"a variable's own lag of {k} periods reaches across an absent period, in which it has no "
                "value; expected data without gaps, or `time: row`"
            )
        for j, rows in reached.items():
            value = apply("where", rows, _rows_back(x, j, site.clock.series(within), MISSING), value)
    return value


def _rows_back(x: Node, k: int, within: Node, start: Node) -> Node:
    if start == MISSING or start.op == "constant":
        return Node("lag", (x, within, start), k)
    first_rows = apply("<=", Node("position", (within,)), k)
    return Node("lag", (x, within, ZERO), k) + apply("where", first_rows, start, 0)


@function
def diff(site: CallContext, x: Node, *, within: Node = ONE) -> Node:
    return Node("difference", (x - lag(site, x, within=within),))


def constant_mean(noise: Node) -> float:
    given: frozenset[Node] = frozenset()
    mean = None
    while True:
        try:
            mean = number(Moments(given).of(noise).known)
            break
        except NotLinear as obstacle:
            # sqrt(x) * normal() has mean zero whatever x is.
            if obstacle.node.draws <= given:
                break
            given |= obstacle.node.draws
    if mean is None:
        raise InputError(
            "arma() cannot derive one mean for its noise, which it needs for a stationary start; "
            "expected a draw, a mixture, or a scale times a draw with mean 0"
        )
    return mean
