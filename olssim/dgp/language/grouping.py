"""The functions that work on groups of rows: aggregates and random assignment."""

from olssim.dgp.language.calls import Site, function, random_function
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.draws import drawn
from olssim.dgp.language.gaps import filled, gaps, with_gaps
from olssim.dgp.language.graph import ONE, ROWS, ZERO, Node, apply

# A label that no group has, for the rows that sit out of an assignment.
OUTSIDE = -1.234e300


def group_total(x: Node, per: Node) -> Node:
    return Node("total", (x, per))


def rows_with(site: Site, x: Node, per: Node) -> Node:
    return ONE * site.n if gaps(x) == ZERO and per == ONE else group_total(1 - gaps(x), per)


@function
def position(site: Site, g: Node) -> Node:
    return Node("position", (g,))


@function
def sum_(site: Site, x: Node, *, per: Node = ONE) -> Node:
    return group_total(filled(x), per)


@function
def mean(site: Site, x: Node, *, per: Node = ONE) -> Node:
    count = rows_with(site, x, per)
    value = sum_(site, x, per=per) / count
    return value if gaps(x) == ZERO else with_gaps(apply("==", count, 0), value)


@function
def sd(site: Site, x: Node, *, per: Node = ONE) -> Node:
    count = rows_with(site, x, per)
    squares = sum_(site, (x - mean(site, x, per=per)) ** 2, per=per)
    return with_gaps(apply("<", count, 2), apply("sqrt", squares / (count - 1)))


@function
def center(site: Site, x: Node) -> Node:
    return x - mean(site, x)


@function
def scale(site: Site, x: Node, center: bool = True, scale: bool = True) -> Node:
    """As in R, an x that is not centred is divided by its root mean square."""
    x = x - mean(site, x) if center else x
    return x / apply("sqrt", sum_(site, x**2) / (rows_with(site, x, ONE) - 1)) if scale else x


@random_function
def shuffle(site: Site, x: Node, *, within: Node = ONE) -> Node:
    return Node("shuffle", (x, within, site.draw("uniform")))


@random_function
def assign(site: Site, count: Node, *, per: Node = ROWS, within: Node = ONE) -> Node:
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
