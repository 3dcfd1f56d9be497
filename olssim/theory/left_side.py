"""Rule 1 of the truth: the left side of a formula, with its equations substituted."""

from typing import NamedTuple

from olssim.dgp.language.graph import ONE, ZERO, Node, is_binary, is_variable, sources, walk
from olssim.dgp.language.missing import present
from olssim.theory.expansion import Polynomial, as_node, plus
from olssim.theory.regressors import Regressors, has_own_draw


class LeftSide(NamedTuple):
    """The left side is the regressors that were `moved` there plus the `right_side` of the equations of its
    `outcomes`. `weights` multiply an outcome, as in weighting by hand."""

    moved: Polynomial
    right_side: Polynomial
    outcomes: frozenset[Node]
    weights: frozenset[Node]


def substitute_outcome(x: Regressors) -> LeftSide:
    outcomes = {node for node in sources(x.model.outcome) if is_variable(node) and node not in x.known}
    weights: set[Node] = set()
    moved: Polynomial = {}
    right_side: Polynomial = {}
    pending = dict(x.as_written.of(x.model.outcome))
    while pending:
        # What the outcome is built from comes later, since the outcome's equation may hold it too.
        monomial = min(pending, key=lambda m: (as_node(m).op == "lag", -as_node(m).depth))
        c, node = pending.pop(monomial), as_node(monomial)
        source, with_it = x.left_out(node), plus((1, right_side), (c, {monomial: 1}))
        if x.determine(node) or (node.op == "lag" and x.solve({monomial: c})):
            moved = plus((1, moved), (c, {monomial: 1}))
        elif source is None or (node.op != "lag" and monomial in right_side):
            right_side = with_it
        elif node.op == "lag" and monomial not in x.solve_parts(with_it)[1]:
            right_side = with_it  # it cancels, or completes a column
        else:
            outcomes.update(filter(is_variable, [source]))
            weights.update(x.factors(node))
            parts = x.opened(node, source, x.as_written)
            if monomial not in parts and _is_transformation(x, source, parts):
                pending = plus((1, pending), (c, parts))
            else:
                right_side = plus((1, right_side), (c, x.opened(node, source)))
    return LeftSide(moved, right_side, frozenset(outcomes), frozenset(weights))


def _is_transformation(x: Regressors, source: Node, parts: Polynomial) -> bool:
    """Whether a variable is another outcome transformed, and not an equation of its own."""
    nodes = {as_node(monomial): c for monomial, c in parts.items()}
    inner = {node: own for node in nodes if (own := x.left_out(node)) and own.data != "mixture"}
    if len(nodes) == 1 or not inner:
        return bool(inner)
    definition = source.args[0]
    has_own_constant = definition.op == "solved" or (definition.op == "sum" and definition.offset)
    if not is_variable(source) or has_own_draw(source) or has_own_constant:
        return False
    first = max(inner, key=lambda node: node.depth)
    others = [node for node in nodes if node not in (first, ONE)]
    if all(sources(node) == sources(first) for node in others):  # y - 0.5*lag(y)
        return True
    if inner[first] in walk(others):  # a confounder
        return False
    if len(others) == 1 and nodes[first] == -nodes[others[0]]:  # post - pre, unless a treatment's effect
        return not is_binary(others[0]) or others[0] in walk([first])
    its_equation = x.substituted.of(x.mean(first) or ZERO) | x.opened(first, inner[first])
    is_outcome = sum(x.determine(as_node(monomial)) for monomial in its_equation) > 1
    added = [own for node in others for own in sources(node) if is_variable(own)]
    is_restated = not set(walk([first])).isdisjoint([*added, *(present(own.args[0]) for own in added)])
    return is_restated and abs(nodes[first]) == 1 and (is_outcome or definition.op == "*")
