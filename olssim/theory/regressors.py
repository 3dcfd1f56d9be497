"""What a model observes, and how an expression looks given that."""

from collections.abc import Iterable

from olssim.dgp.language.folding import folded
from olssim.dgp.language.graph import (
    ONE,
    OVER_ROWS,
    ROWWISE,
    ZERO,
    Node,
    in_same_row,
    is_variable,
    sources,
    variables_in,
    walk,
)
from olssim.dgp.language.linear import LinearForm, NotLinear
from olssim.dgp.language.missing import present
from olssim.dgp.language.moments import Moments
from olssim.dgp.language.operations import LOGICAL, Op
from olssim.regression.covariance.conditioning import is_invertible
from olssim.regression.covariance.outcome import groupings
from olssim.regression.design.design import Layout
from olssim.theory.expansion import Expansion, Polynomial, as_node, from_zero
from olssim.theory.span import Span

BY_ROW: tuple[Op, ...] = (*ROWWISE, "difference", "integral", "constant")


class Regressors:
    """`named` has the formula's variables, in whichever rows it uses them. `known` has what the columns
    give in the same row, and what `keep` fixes. `held` has both, less the outcome."""

    def __init__(self, layout: Layout, span: Span) -> None:
        columns, outcome = layout.model.columns, layout.model.outcome
        written = [*columns, *map(_written_out, columns)]
        self.named = set(variables_in(written))
        self.known = _with_inverses([*columns, *filter(is_variable, in_same_row(written))]) - {ONE, outcome}
        if chosen_by := set(filter(is_variable, walk([layout.kept]))):
            nodes = [node for node in walk([outcome]) if is_variable(node) or node.op in LOGICAL]
            self.known |= {x for x in nodes if not chosen_by.isdisjoint(walk([x])) and span.is_constant(x)}
        self.held = self.known | (self.named - set(walk([outcome], _has_equation)))
        self._moments = Moments(
            seeds={x: LinearForm(x) for x in map(folded, [*self.held, *groupings(outcome)])}
        )
        self.as_written = Expansion(self.is_whole)
        self.substituted = Expansion(self.is_whole, self._is_substituted, is_centred=self._is_centred)

    def determine(self, node: Node, inputs: set[Node] | None = None) -> bool:
        """Whether the node is a function of what is known, or of these inputs, row by row."""
        inputs = self.known if inputs is None else inputs
        parts = walk([node], inputs.__contains__)
        return all(part in inputs or part.op in BY_ROW for part in parts)

    def is_whole(self, node: Node) -> bool:
        return node in self.known or (node.op == "where" and self.determine(node))

    def _is_substituted(self, node: Node) -> bool:
        is_left_out = is_variable(node) and node not in self.known
        return is_left_out and not has_own_draw(node) and node.args[0].op != "solved"

    def _is_centred(self, bracket: Node, polynomial: Polynomial) -> bool:
        is_known = [self.determine(as_node(monomial)) for monomial in polynomial]
        return any(is_known) and not all(is_known) and self.mean(bracket) == ZERO

    def mean(self, node: Node) -> Node | None:
        """Given the regressors, as if all else were independent of them. None if it cannot be derived."""
        try:
            return self._moments.of(node).known
        except NotLinear:
            return None

    def factors(self, node: Node) -> list[Node]:
        """Those of a monomial, inside its lags and totals too."""
        if node in self.known or not node.is_one_of("*", "lag", "total"):
            return [node]
        return [x for arg in (node.args if node.op == "*" else node.args[:1]) for x in self.factors(arg)]

    def left_out(self, node: Node) -> Node | None:
        """The left-out variable or draw that is a factor of this monomial, or whose logarithm is."""
        factors = [factor.args[0] if factor.op == "log" else factor for factor in self.factors(node)]
        found = [x for x in factors if x.is_one_of("variable", "drawn") and x not in self.known]
        return max(found, key=lambda x: (x not in self.held, bool(x.draws)), default=None)

    def opened(self, node: Node, source: Node, inner: Expansion | None = None) -> Polynomial:
        """The node multiplied out, with this source replaced by its definition."""

        def is_whole(part: Node) -> bool:
            return self.is_whole(part) and source not in sources(part)

        return Expansion(is_whole, lambda part: part == source, inner or self.substituted).of(node)


def _written_out(column: Node) -> Node:
    """A named transformation of one variable's rows, such as `dx: diff(x)`, as if the formula had it."""
    mixes_rows = any(part.op in OVER_ROWS for part in walk(column.args, is_variable))
    return column.args[0] if is_variable(column) and mixes_rows and not _has_equation(column) else column


def has_own_draw(variable: Node) -> bool:
    """A column of data counts as drawn, and a draw that only makes values missing does not."""
    return any(part.is_one_of("draw", "data") for part in walk([present(variable.args[0])], is_variable))


def _has_equation(node: Node) -> bool:
    """Whether it is a variable, and more than a transformation of one other."""
    return is_variable(node) and (has_own_draw(node) or len(sources(node.args[0])) > 1)


def _with_inverses(nodes: Iterable[Node]) -> set[Node]:
    """The nodes, and what they are one-to-one functions of, as income is of `k: log(income/1000)`."""
    found = set()
    for node in nodes:
        while node not in found:
            found |= {node, from_zero(node) if node.op == "lag" else node}
            inputs = [arg for arg in node.args if arg.op != "constant"]
            if present(node) != node:
                node = present(node)
            elif is_invertible(node) and node.op != "drawn" and len(inputs) == 1:
                node = inputs[0]
    return found | set(map(folded, found))
