"""An expression as a known part plus a linear combination of uncorrelated noises."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from olssim.dgp.language.folding import folded
from olssim.dgp.language.graph import ONE, ROWS, ZERO, Node, apply, combination, multiple
from olssim.dgp.language.operations import Op


class NotLinear(Exception):
    """The moments of this node do not follow from those of its draws."""

    def __init__(self, node: Node) -> None:
        self.node = node


@dataclass(frozen=True)
class Noise:
    """A column with mean zero, equal within each `per` group and uncorrelated between groups.

    It is the product of its `factors`, each a draw less its mean given all that it depends on, so two
    noises with different factors are uncorrelated. `support` holds every unknown that it depends on.
    The exception is a shuffle, whose rows sum to zero in each of its `pool` groups.
    """

    factors: frozenset[Node]
    per: Node = field(compare=False)
    variance: Node = field(compare=False)
    support: frozenset[Node] = field(compare=False)
    normal: bool = field(compare=False, default=False)
    pool: Node | None = field(compare=False, default=None)

    def times(self, other: "Noise") -> "Noise | None":
        """The product, where that is again a noise."""
        if self.support & other.support or (self.per != other.per and ROWS not in (self.per, other.per)):
            return None
        if (self.pool or other.pool) and not any(n.per == ROWS and not n.pool for n in (self, other)):
            return None
        return Noise(
            self.factors | other.factors,
            self.per if self.per == other.per else ROWS,
            folded(self.variance * other.variance),
            self.support | other.support,
        )


class Step(NamedTuple):
    """Multiply row by row, then mix the rows as `operator` does to its first argument."""

    scale: Node
    operator: Node


class NoisePath(NamedTuple):
    """A noise, and the steps that it takes on its way into the expression."""

    noise: Noise
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class LinearForm:
    """known + the sum of loading * path."""

    known: Node
    loadings: dict[NoisePath, Node] = field(default_factory=dict)

    def scaled(self, factor: Node, op: Op = "*") -> "LinearForm":
        loadings = {path: folded(apply(op, loading, factor)) for path, loading in self.loadings.items()}
        return LinearForm(folded(apply(op, self.known, factor)), _nonzero(loadings))

    def through(self, operator: Node) -> "LinearForm":
        """The form after a linear operation that mixes rows."""
        others = operator.args[1:]
        mixer = Node(operator.op, (ZERO, *others), operator.data)
        parts = [LinearForm(folded(Node(operator.op, (self.known, *others), operator.data)))]
        for (noise, steps), loading in self.loadings.items():
            outer, inner = (loading, ONE) if loading.op == "constant" else (ONE, loading)
            parts.append(LinearForm(ZERO, {NoisePath(noise, (*steps, Step(inner, mixer))): outer}))
        return added(parts)

    @property
    def mixes_rows(self) -> bool:
        return any(path.steps for path in self.loadings)

    def variance(self) -> Node:
        """Of each row, for a form that does not mix rows."""
        parts = [(1.0, loading**2 * path.noise.variance) for path, loading in self.loadings.items()]
        return folded(combination(0, parts))


def _nonzero(loadings: dict[NoisePath, Node]) -> dict[NoisePath, Node]:
    return {path: loading for path, loading in loadings.items() if loading != ZERO}


def added(forms: Iterable[LinearForm]) -> LinearForm:
    known: list[Node] = []
    loadings: dict[NoisePath, list[Node]] = {}
    for form in forms:
        known.append(form.known)
        for path, loading in form.loadings.items():
            loadings.setdefault(path, []).append(loading)
    return LinearForm(_net(known), _nonzero({path: _net(parts) for path, parts in loadings.items()}))


def _net(nodes: list[Node]) -> Node:
    """The sum, in which multiples of one node that cancel up to rounding are gone."""
    shares: dict[Node, list[float]] = {}
    for node in nodes:
        coefficient, inner = (node.value, ONE) if node.op == "constant" else multiple(node)
        shares.setdefault(inner, []).append(coefficient)
    sums = [(sum(parts), inner, max(map(abs, parts))) for inner, parts in shares.items()]
    kept = [(value, inner) for value, inner, size in sums if size and not abs(value) < 1e-13 * size]
    return combination(0, kept)


def product(a: LinearForm, b: LinearForm, node: Node) -> LinearForm:
    parts = [a.scaled(b.known), LinearForm(ZERO, b.loadings).scaled(a.known)]
    for left, left_loading in a.loadings.items():
        for right, right_loading in b.loadings.items():
            noise = left.noise.times(right.noise)
            if noise is None or left.steps or right.steps or len(parts) > 1000:
                raise NotLinear(node)
            parts.append(LinearForm(ZERO, {NoisePath(noise): folded(left_loading * right_loading)}))
    return added(parts)
