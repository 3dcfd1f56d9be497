"""The expression graph: what a variable is once the parameters are known.

Equal expressions are equal nodes, so a node's digest keys both computed columns and stored results.
Besides the elementwise operations, `op` is one of:

    constant   data: the number
    row        1 to n
    groups     data: how many equal groups, or a tuple of sizes
    sum        data: (constant, coefficients), one coefficient for each argument
    draw       data: a Stream; args: the distribution's arguments, then the groups that share a draw
    filter     data: a Filter; args: the input, and the groups within which it runs
    recurrence args: the input, the groups, and for each own lag a coefficient that varies by row
    lag        data: how many rows; args: the input, the groups, and the value of the first rows
    total      args: the input, and the groups over which it is summed
    shuffle    args: the input, the groups within which it is shuffled, and a uniform draw
    position   args: the groups in which the rows are counted
    order      args: the input; each row's place from 1 when it is sorted, with missing rows last
    cells      args: two variables that label groups; a label for each pair of their values
    integral   data: (an integrand, 0 for its mean or 1 for its variance); args: the value of its index
    index      data: its bounds; in an integrand, the one number that differs between rows
    accompanied  args: a condition, then groups; 1 where it holds, in rows that are alone in no group
    missing    no value
    data       data: the Given values; args: if they are resampled, the uniform draw that picks the rows
    solved     data: an equation in its own lags; the value of its argument, which is the solution
    difference the value of its argument, which is an expression less its lag
    variable   data: its name; the value of its argument, which must be defined
    drawn      data: the function's name; the value of its argument, which the user wrote as one draw
    solution   data: a Layout and a column; args: what is regressed on its columns, in each sample
    domain     data: (what it is, Domain); the value of its argument, undefined outside the domain
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from olssim.core.errors import InputError
from olssim.dgp.language.budget import spend
from olssim.dgp.language.elementwise import ELEMENTWISE, LOGICAL

MAX_DEPTH = 200
WRAPPERS = ("variable", "drawn", "domain", "solved", "difference")
ROWWISE = (*ELEMENTWISE, "sum", "domain")
OVER_ROWS = ("lag", "total", "filter", "recurrence", "shuffle")


class Stream(NamedTuple):
    """Which random numbers a draw takes, and their distribution."""

    distribution: str
    variable: str
    place: int
    column: int
    salt: str
    fixed: bool = False
    version: str = ""


class Node:
    __slots__ = ("args", "data", "depth", "digest", "draws", "has_missing", "hash", "op")

    def __init__(self, op: str, args: tuple["Node", ...] = (), data: Any = None) -> None:
        self.op = op
        self.args = args
        self.data = data
        described = b"".join([repr((op, data)).encode(), *(arg.digest for arg in args)])
        self.digest: bytes = blake2b(described, digest_size=16).digest()
        self.hash = int.from_bytes(self.digest[:7])
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        if self.depth > MAX_DEPTH:
            raise InputError(f"found definitions nested more than {MAX_DEPTH} operations deep")
        self.has_missing: bool = op == "missing" or any(arg.has_missing for arg in args)
        # The draws that change from one replication to the next.
        sets = [arg.draws for arg in args if arg.draws]
        if op == "draw" and not data.fixed:
            sets.append(frozenset([self]))
        self.draws: frozenset[Node] = sets[0] if len(sets) == 1 else frozenset().union(*sets)
        spend(1 + len(args) // 32 + (len(self.draws) // 64 if len(sets) > 1 else 0))

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.digest == other.digest

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.args, self.data)

    def __repr__(self) -> str:
        return f"<{self.op} {self.digest.hex()}>"

    def __add__(self, other: "Operand") -> "Node":
        return total([self, lift(other)])

    def __sub__(self, other: "Operand") -> "Node":
        return self + -lift(other)

    def __rsub__(self, other: "Operand") -> "Node":
        return -self + other

    def __neg__(self) -> "Node":
        return self * -1

    def __mul__(self, other: "Operand") -> "Node":
        return apply("*", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("/", self, other)

    def __pow__(self, other: "Operand") -> "Node":
        return apply("^", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Operand = Node | float


def constant(value: float) -> Node:
    return Node("constant", data=float(value) + 0.0)  # adding zero turns -0.0 into 0.0


def lift(value: Operand) -> Node:
    return value if isinstance(value, Node) else constant(value)


ZERO = constant(0)
ONE = constant(1)
ROWS = Node("row")
MISSING = Node("missing")


def combination(offset: float, pairs: Iterable[tuple[float, Node]]) -> Node:
    """offset + the sum of coefficient * node. A zero coefficient stays: the truth is read from it."""
    coefficients, nodes = [], []
    for coefficient, node in pairs:
        if node.op == "constant":
            offset += coefficient * node.data
        else:
            coefficients.append(float(coefficient) + 0.0)
            nodes.append(node)
    if not nodes:
        return constant(offset)
    if offset == 0 and coefficients == [1]:
        return nodes[0]
    return Node("sum", tuple(nodes), (float(offset) + 0.0, tuple(coefficients)))


def multiple(node: Node) -> tuple[float, Node]:
    """The node as a number times another node."""
    if node.op == "sum" and len(node.args) == 1 and node.data[0] == 0:
        return node.data[1][0], node.args[0]
    return 1.0, node


def total(nodes: Iterable[Node]) -> Node:
    return combination(0, map(multiple, nodes))


def apply(op: str, *operands: Operand) -> Node:
    args = tuple(map(lift, operands))
    if all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            return constant(ELEMENTWISE[op](*(np.float64(arg.data) for arg in args)))
    if op == "where" and args[0].op == "constant" and not np.isnan(args[0].data):
        return args[1] if args[0].data else args[2]
    if op == "*":
        for factor, other in (args, args[::-1]):
            if factor.op == "constant":
                coefficient, inner = multiple(other)
                return combination(0, [(factor.data * coefficient, inner)])
    return Node(op, args)


def unwrapped(node: Node) -> Node:
    while node.op in WRAPPERS:
        node = node.args[0]
    return node


def is_binary(node: Node) -> bool:
    while node.op in (*WRAPPERS, "shuffle") and (node.op, node.data) != ("drawn", "assign"):
        node = node.args[0]
    bernoulli = node.op == "draw" and node.data.distribution == "bernoulli"
    return bernoulli or node.op in LOGICAL or (node.op, node.data) == ("drawn", "assign")


def indicator(condition: Node) -> Node:
    """1 where the condition holds, else 0."""
    return condition if is_binary(condition) else apply("!=", condition, 0)


def rebuilt(node: Node, args: tuple[Node, ...]) -> Node:
    """The same operation on other arguments."""
    if args == node.args:
        return node
    if node.op == "sum":
        return combination(node.data[0], zip(node.data[1], args, strict=True))
    return apply(node.op, *args) if node.op in ELEMENTWISE else Node(node.op, args, node.data)


def rewritten(root: Node, rule: Callable[[Node], Node]) -> Node:
    """Apply the rule to every node, from the leaves up."""
    done: dict[Node, Node] = {}

    def visit(node: Node) -> Node:
        if node not in done:
            done[node] = rule(rebuilt(node, tuple([visit(arg) for arg in node.args])))
        return done[node]

    return visit(root)


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Each node behind the roots, once, in written order. A node that stops is given but not entered."""
    seen = set()
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if not stop(node):
                pending.extend(node.args[::-1])


def is_variable(node: Node) -> bool:
    return node.op == "variable"


def in_same_row(roots: Iterable[Node]) -> Iterator[Node]:
    """The nodes that these expressions compute with row by row, as far as the variables that they name."""
    return walk(roots, lambda node: node.op not in ROWWISE)


def variables_in(roots: Iterable[Node]) -> list[Node]:
    """The variables that these expressions name themselves."""
    return [node for node in walk(roots, is_variable) if is_variable(node)]


@lru_cache(maxsize=1 << 14)
def sources(node: Node) -> frozenset[Node]:
    """The variables and draws whose values the node uses, apart from those that only label groups."""
    if node.op in ("variable", "drawn", "draw", "position") or not node.args:
        return frozenset() if node.op == "constant" else frozenset([node])
    return frozenset().union(*map(sources, node.args[:1] if node.op in OVER_ROWS else node.args))
