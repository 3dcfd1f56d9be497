"""The functions that run along the rows."""

from olssim.core.errors import InputError
from olssim.dgp.language.calls import Numbers, Site, function, random_function
from olssim.dgp.language.draws import drawn, normal
from olssim.dgp.language.filters import MAX_ORDER, Filter, largest_root
from olssim.dgp.language.folding import number
from olssim.dgp.language.gaps import filled, gaps, present, with_gaps
from olssim.dgp.language.graph import MISSING, ONE, ZERO, Node, apply, walk
from olssim.dgp.language.linear import NotLinear
from olssim.dgp.language.moments import Moments


def check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise InputError(f"found a process that reaches back more than {MAX_ORDER} rows, which is the limit")


def filtered(x: Node, within: Node, spec: Filter) -> Node:
    check_order(max(len(spec.ar), len(spec.ma) - 1))
    ar, ma = list(spec.ar), list(spec.ma)
    while ar and ar[-1] == 0:
        ar.pop()
    while ma[1:] and ma[-1] == 0:
        ma.pop()
    if not ar and ma == [1]:
        return x
    return Node("filter", (x, within), Filter(tuple(ar), tuple(ma), spec.stationary))


def _spells(site: Site, within: Node) -> Node:
    return site.clock.spells(within) if site.clock else within


@random_function
def arma(
    site: Site, ar: Numbers = (), ma: Numbers = (), noise: Node | None = None, *, within: Node = ONE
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
    return drawn("arma", with_gaps(gaps(noise), process + mean * (1 + sum(ma)) / (1 - sum(ar))))


@function
def cumsum(site: Site, x: Node, *, within: Node = ONE) -> Node:
    within = site.clock.series(within) if site.clock else within
    return with_gaps(gaps(x), filtered(filled(x), within, Filter((1.0,))))


@function
def lag(site: Site, x: Node, k: int = 1, *, within: Node = ONE, start: Node = MISSING) -> Node:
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
def diff(site: Site, x: Node, *, within: Node = ONE) -> Node:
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
