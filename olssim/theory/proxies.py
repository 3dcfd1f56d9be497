"""Whether a term could stand in for something that the model leaves out."""

from collections.abc import Collection, Iterable
from functools import cache
from math import inf
from typing import Literal, NamedTuple

from olssim.dgp.language.data_columns import has_data
from olssim.dgp.language.folding import folded
from olssim.dgp.language.graph import OVER_ROWS, ROWS, Node, is_binary, is_variable, total, variables_in, walk
from olssim.theory.regressors import has_own_draw


class Omitted(NamedTuple):
    """A part of the outcome that X b leaves out, and the left-out variable or lag that holds it, if any.

    noise      would have mean zero if it were independent of the regressors
    mean       belongs to the error's mean
    curve      is a function of the model's variables outside the span
    slope      is a term times a coefficient that varies by row and has no one mean
    nonlinear  has a mean that cannot be derived
    """

    kind: Literal["noise", "mean", "curve", "slope", "nonlinear"]
    node: Node
    through: Node | None


def stand_ins(terms: list[Node], omitted: list[Omitted], written: Collection[Node]) -> set[Node]:
    """The terms that share a draw of the same date with the error, other than through a written variable;
    that are functions of what an omitted part is; or that are data beside omitted data."""
    if not terms:
        return set()
    error = dates(total(part.node for part in omitted if part.kind != "curve"), written)
    systematic = total(part.node for part in omitted if part.kind != "noise")
    its_roots, is_data = roots([systematic]), has_data(systematic)

    def shares_a_draw(term: Node) -> bool:
        shared = [(own, error[e]) for e, own in dates(term, written).items() if e in error]
        return any(own[0] <= other[1] and other[0] <= own[1] for own, other in shared)

    return {x for x in terms if roots([x]) & its_roots or (is_data and has_data(x)) or shares_a_draw(x)}


def roots(nodes: Iterable[Node]) -> set[Node]:
    """What the nodes are exact functions of: variables with a draw of their own, draws and the row number."""
    found = walk(nodes, _is_root)
    return {ROWS if node.op == "groups" else node for node in found if _is_root(node)}


def _is_root(node: Node) -> bool:
    return node.is_one_of("drawn", "draw", "row", "groups") or (is_variable(node) and has_own_draw(node))


def switches(term: Node) -> list[Node]:
    """The dummies that switch a term on and off, as one for missing values does a filled-in regressor."""
    products = [node for node in walk([term], _is_root) if node.is_one_of("where", "*")]
    factors = [x for node in products for x in (node.args if node.op == "*" else node.args[:1])]
    return list(filter(is_binary, variables_in(factors)))


def dates(node: Node, given: Collection[Node]) -> dict[Node, tuple[float, float]]:
    """Each draw behind the node, with the fewest and the most rows back at which it is used. Those that
    reach it only through `given` nodes of the same row are left out."""

    @cache
    def visit(part: Node, same_row: bool) -> dict[Node, tuple[float, float]]:
        if same_row and part in given:
            return {}
        first, last = _rows_back(part)
        found = {part: (first, last)} if part.op == "draw" else {}
        for arg in part.args:
            for draw, (low, high) in visit(arg, same_row and part.op not in OVER_ROWS).items():
                before = found.get(draw, (inf, -inf))
                found[draw] = min(before[0], low + first), max(before[1], high + last)
        return found

    return visit(folded(node), True)


def _rows_back(node: Node) -> tuple[float, float]:
    if node.op == "lag":
        return node.rows_back, node.rows_back
    if node.is_one_of("filter", "recurrence"):
        return 0, len(node.filter.ma) - 1 if node.op == "filter" and not node.filter.ar else inf
    return (-inf, inf) if node.op in OVER_ROWS or (node.op == "draw" and node.args[-1] != ROWS) else (0, 0)
