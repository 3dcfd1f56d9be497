"""The language's functions, but for plain draws: by row, by group, along the rows, and bases of formulas."""

from functools import reduce

from olssim.core.errors import InputError
from olssim.dgp.language.calls import (
    FUNCTIONS,
    Block,
    CallContext,
    Function,
    Nodes,
    Numbers,
    Value,
    as_nodes,
    declared,
    function,
    random_function,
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
MAX_DEGREE = 15
MAX_DF = 50
# A polynomial of which the lower ones leave less than this share is rounding.
SPANNED = 1e-8


def _unary(op: Op) -> Function:
    def build(context: CallContext, x: Node) -> Node:
        return apply(op, x)

    return declared(op, build)


FUNCTIONS.update({op: _unary(op) for op in UNARY})


@function
def round_(context: CallContext, x: Node, digits: float = 0) -> Node:
    Domain.WHOLE.check("the number of digits in round()", abs(digits))
    scale = apply("^", 10, digits)
    return apply("round", x * scale) / scale if digits else apply("round", x)


@function
def min_(context: CallContext, a: Node, b: Node) -> Node:
    return apply("min", a, b)


@function
def max_(context: CallContext, a: Node, b: Node) -> Node:
    return apply("max", a, b)


@function
def clip(context: CallContext, x: Node, low: Node, high: Node) -> Node:
    width = Domain.NON_NEGATIVE.guard("high - low in clip()", high - low)
    # A guard acts only where its value is used.
    return apply("where", width, apply("min", apply("max", x, low), high), low)


@function
def where(context: CallContext, condition: Node, a: Node, b: Node) -> Node:
    return apply("where", condition, a, b)


@function
def dot(context: CallContext, x: Nodes, b: Value) -> Node:
    weights = (b,) * len(x) if isinstance(b, Node) else as_nodes("b in dot()", b)
    if len(weights) != len(x):
        raise InputError(f"dot() has {len(x)} columns and {len(weights)} coefficients; expected one each")
    return total(weight * column for weight, column in zip(weights, x, strict=True))


@function
def groups(context: CallContext, G: int | None = None, *, sizes: Numbers | None = None) -> Node:
    if sizes is not None and G is None:
        counts = tuple(int(Domain.COUNT.check("a size in groups()", size)) for size in sizes)
        if sum(counts) != context.n:
            raise InputError(f"the sizes in groups() add up to {sum(counts)}; expected n = {context.n}")
        return Node("groups", data=counts)
    if G is None or sizes is not None:
        raise InputError("groups() needs either a number of groups or sizes=[...]")
    if context.n < G:
        raise InputError(f"groups() has {G} groups; expected at most n = {context.n}")
    return Node("groups", data=G)


def _group_total(x: Node, per: Node) -> Node:
    return Node("total", (x, per))


def _rows_with(context: CallContext, x: Node, per: Node) -> Node:
    missing = missing_mask(x)
    return ONE * context.n if missing == ZERO and per == ONE else _group_total(1 - missing, per)


@function
def position(context: CallContext, g: Node) -> Node:
    return Node("position", (g,))


@function
def sum_(context: CallContext, x: Node, *, per: Node = ONE) -> Node:
    return _group_total(filled(x), per)


@function
def mean(context: CallContext, x: Node, *, per: Node = ONE) -> Node:
    count = _rows_with(context, x, per)
    value = sum_(context, x, per=per) / count
    return value if missing_mask(x) == ZERO else with_missing(apply("==", count, 0), value)


@function
def sd(context: CallContext, x: Node, *, per: Node = ONE) -> Node:
    count = _rows_with(context, x, per)
    squares = sum_(context, (x - mean(context, x, per=per)) ** 2, per=per)
    return with_missing(apply("<", count, 2), apply("sqrt", squares / (count - 1)))


@function
def center(context: CallContext, x: Node) -> Node:
    return x - mean(context, x)


@function
def scale(context: CallContext, x: Node, center: bool = True, scale: bool = True) -> Node:
    """As in R, an x that is not centred is divided by its root mean square."""
    x = x - mean(context, x) if center else x
    return x / apply("sqrt", sum_(context, x**2) / (_rows_with(context, x, ONE) - 1)) if scale else x


@random_function
def shuffle(context: CallContext, x: Node, *, within: Node = ONE) -> Node:
    return Node("shuffle", (x, within, context.draw("uniform")))


@random_function
def assign(context: CallContext, count: Node, *, per: Node = ROWS, within: Node = ONE) -> Node:
    """Each unit's first row stands for it in the shuffle."""
    first = ONE if per == ROWS else apply("==", position(context, per), 1)
    if per != ROWS and within != ONE:
        drift = _group_total(apply("!=", within, _group_total(within * first, per)), per)
        first = first * Domain.ONE.guard("the number of `within` groups that a `per` group spans", 1 + drift)
    pool = apply("where", first, within, OUTSIDE)
    units = ONE * context.n if pool == ONE else _group_total(first, within)
    count = Domain.WHOLE.guard("count in assign()", count)
    if count.op != "constant":
        spread = apply("abs", count - _group_total(count * first, within) / units)
        count = count * Domain.ONE.guard("1 + the variation of count in assign() within a group", 1 + spread)
    unassigned = Domain.NON_NEGATIVE.guard("the number of units that assign() leaves out", units - count)
    chosen = shuffle(context, apply("<=", position(context, pool), units - unassigned), within=pool)
    return drawn("assign", chosen if per == ROWS else _group_total(chosen * first, per))


def _spells(context: CallContext, within: Node) -> Node:
    return context.clock.spells(within) if context.clock else within


@random_function
def arma(
    context: CallContext, ar: Numbers = (), ma: Numbers = (), noise: Node | None = None, *, within: Node = ONE
) -> Node:
    check_order(max(len(ar), len(ma)))
    if largest_root(ar) > 1 - 1e-9:
        found = ", ".join(f"{value:g}" for value in ar)
        raise InputError(
            f"ar={found} in arma() is not stationary; expected coefficients whose effect dies away, "
            "such as one between -1 and 1"
        )
    noise = noise or normal(context)
    mean = _constant_mean(present(noise))
    spec = Filter(ar, (1.0, *ma), stationary=True)
    process = filtered(filled(noise - mean), _spells(context, within), spec)
    return drawn("arma", with_missing(missing_mask(noise), process + mean * (1 + sum(ma)) / (1 - sum(ar))))


@function
def cumsum(context: CallContext, x: Node, *, within: Node = ONE) -> Node:
    within = context.clock.series(within) if context.clock else within
    return with_missing(missing_mask(x), filtered(filled(x), within, Filter((1.0,))))


@function
def lag(context: CallContext, x: Node, k: int = 1, *, within: Node = ONE, start: Node = MISSING) -> Node:
    """x, k periods earlier within its group."""
    value = _rows_back(x, k, _spells(context, within), start)
    if context.clock and (reached := context.clock.across_gaps(within, k)):
        if any(node.op == "own" for node in walk([x])):
            raise InputError(
                f"a variable's own lag of {k} periods reaches across an absent period, in which it has no "
                "value; expected data without gaps, or `time: row`"
            )
        for j, rows in reached.items():
            value = apply("where", rows, _rows_back(x, j, context.clock.series(within), MISSING), value)
    return value


def _rows_back(x: Node, k: int, within: Node, start: Node) -> Node:
    if start == MISSING or start.op == "constant":
        return Node("lag", (x, within, start), k)
    first_rows = apply("<=", Node("position", (within,)), k)
    return Node("lag", (x, within, ZERO), k) + apply("where", first_rows, start, 0)


@function
def diff(context: CallContext, x: Node, *, within: Node = ONE) -> Node:
    return Node("difference", (x - lag(context, x, within=within),))


def _constant_mean(noise: Node) -> float:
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


def _poly(context: CallContext, x: Node, degree: int = 1, *, raw: bool = False) -> Block:
    """R's poly(), by the three-term recurrence. A degree that x has too few values for is zero."""
    if degree > MAX_DEGREE:
        raise InputError(f"the degree in poly() is {degree}; expected at most {MAX_DEGREE}")
    if raw:
        return Block([x, *(x**power for power in range(2, degree + 1))])
    centred = center(context, x)
    columns = [_rows_with(context, x, ONE) ** -0.5]
    for _ in range(degree):
        raised = centred * columns[-1]
        rest = raised - total(sum_(context, raised * lower) * lower for lower in columns[-2:])
        squares = sum_(context, rest**2)
        is_new = apply(">", squares, sum_(context, raised**2) * SPANNED**2)
        columns.append(rest * apply("where", is_new, squares**-0.5, 0))
    return Block(columns[1:])


def _ns(context: CallContext, x: Node, df: int = 1) -> Block:
    """R's ns(): cubic B-splines, rotated so that all but the first two have no curvature at the ends."""
    if df > MAX_DF:
        raise InputError(f"df in ns() is {df}; expected at most {MAX_DF}")
    knots = _knots(context, x, df)
    low, high = knots[0], knots[-1]
    splines = _b_splines(apply("min", apply("max", x, low), high), knots)
    # Beyond its ends, a natural spline goes on along its tangent.
    below = 3 * apply("min", x - low, 0) * _inverse(knots[1] - low)
    above = 3 * apply("max", x - high, 0) * _inverse(high - knots[-2])
    splines[:2] = splines[0] - below, splines[1] + below
    splines[-2:] = splines[-2] - above, splines[-1] + above
    # The second derivatives at each end, up to scale. The first spline gives way to the intercept.
    near, far = knots[1] - low, knots[min(2, df)] - low
    left = [-(near + far), near, *[ZERO] * df]
    near, far = high - knots[-2], high - knots[max(df - 2, 0)]
    right = [*[ZERO] * (df - 1), near, -(near + far), far]
    return Block(_reflected(_reflected(splines[1:], left), _reflected(right, left)))


def _knots(context: CallContext, x: Node, df: int) -> list[Node]:
    """The ends and df - 1 quantiles. One that ties with an end moves an eighth of the way to the next."""
    place, last = Node("order", (x,)), _rows_with(context, x, ONE) - 1

    def quantile(j: int) -> Node:
        at = 1 + last * j / df
        before = apply("floor", at)
        a, b = (sum_(context, x * apply("==", place, rank)) for rank in (before, before + 1))
        return a + (at - before) * (b - a)

    low, *inner, high = map(quantile, range(df + 1))
    ends: list[tuple[Node, Node, Op]] = [(low, high, "min"), (high, low, "max")]
    for end, other, nearest in ends:
        apart = [apply("where", apply("==", knot, end), other, knot) for knot in inner]
        following = reduce(lambda a, b: apply(nearest, a, b), apart, other)
        inner = [apply("where", apply("==", knot, end), end + (following - end) / 8, knot) for knot in inner]
    return [low, *inner, high]


def _b_splines(x: Node, knots: list[Node]) -> list[Node]:
    """Cox and de Boor's recursion, for an x between the ends."""
    reached = [apply(">=", x, knot) for knot in knots[:-1]]
    splines = [a - b for a, b in zip(reached, [*reached[1:], ZERO], strict=True)]
    for degree in (1, 2, 3):
        raised = [ZERO] * (len(splines) + 1)
        for j, spline in enumerate(splines):
            start, end = knots[max(j + 1 - degree, 0)], knots[min(j + 1, len(knots) - 1)]
            share = spline * _inverse(end - start)
            raised[j] += (end - x) * share
            raised[j + 1] += (x - start) * share
        splines = raised
    return splines


def _reflected(vector: list[Node], axis: list[Node]) -> list[Node]:
    """Without its first entry, after the Householder step that R's qr() takes for the column `axis`."""
    length = apply("sqrt", total(entry**2 for entry in axis))
    normal = [axis[0] + apply("where", apply("<", axis[0], 0), -length, length), *axis[1:]]
    pairs = list(zip(vector, normal, strict=True))
    along = total(v * u for v, u in pairs if ZERO not in (v, u)) * _inverse(total(u**2 for u in normal))
    return [v if ZERO in (u, along) else v - 2 * along * u for v, u in pairs[1:]]


def _inverse(width: Node) -> Node:
    """Zero where knots tie."""
    return apply("where", apply(">", width, 0), ONE / width, 0)


# As in R, a basis comes from every row that has x, before a fit drops any. All that it takes from those rows
# are totals, so each sample has a basis of its own, and a prediction keeps that of the fitted data.
BASES = {"poly": declared("poly", _poly), "ns": declared("ns", _ns)}
