"""The outcome's mean and noise, given the regressors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf

from olssim.design.design import Layout
from olssim.language.distributions import DISTRIBUTIONS, is_draw
from olssim.language.folding import folded, number, without_logarithm
from olssim.language.graph import ONE, ROWS, WRAPPERS, Node, lift, walk
from olssim.language.linear import Form, Noise, NotLinear, Step
from olssim.language.moments import MIXERS, Moments
from olssim.noise.conditioning import Conditions, summands

Route = tuple[tuple[Step, ...], Node]
NO_MOMENTS = 1e-9


@dataclass(frozen=True)
class Outcome:
    """`form` is None where the equations do not give the moments.

    `hidden` says that the mean depends on held draws which the regressors do not reveal. Given the
    regressors alone, a part of that mean is then noise of unknown size.
    Moments of order `tail` and above are known not to exist.
    """

    form: Form | None
    hidden: bool
    tail: float

    @cached_property
    def sources(self) -> dict[Noise, list[Route]]:
        """Each noise, with the steps and the final loading of each route by which it enters."""
        found: dict[Noise, list[Route]] = {}
        for (noise, steps), loading in self.form.loadings.items() if self.form else ():
            found.setdefault(noise, []).append((steps, loading))
        return found

    @cached_property
    def covariance(self) -> Node:
        """One node that stands for all that the covariance depends on."""
        routes = [
            Node("route", (noise.per, noise.variance, loading, *(node for step in steps for node in step)), j)
            for j, (noise, routes) in enumerate(self.sources.items())
            for steps, loading in routes
        ]
        return Node("covariance", tuple(routes))

    @property
    def has_covariance(self) -> bool:
        return self.form is not None and (bool(self.sources) or not self.hidden)


def outcome_of(layout: Layout) -> Outcome:
    return condition(layout.model.outcome, layout.model.columns, (layout.kept, *layout.extras))


@lru_cache(maxsize=1024)
def condition(outcome: Node, regressors: Sequence[Node], others: Sequence[Node]) -> Outcome:
    outcome = folded(without_logarithm(outcome))
    regressors = [folded(node) for node in regressors]
    # Who shares a cluster is part of the design, even where the clusters are drawn.
    groupings = [node.args[-1] for node in walk([outcome]) if node.op in ("draw", *MIXERS)]
    roots = [*regressors, *map(folded, others), *groupings]
    held = frozenset().union(*(root.draws for root in roots))
    conditions = Conditions(roots)
    observed = conditions.observed(regressors)
    tail = tail_of(outcome, held, {})
    for moments in (Moments(seeds=conditions.seeds(outcome, observed)), Moments(held)):
        try:
            form = moments.of(outcome)
        except NotLinear:
            continue
        unseen = walk([form.known], lambda node: node in observed or not node.draws)
        return Outcome(form, any(n.op == "draw" and n.draws and n not in observed for n in unseen), tail)
    return Outcome(None, False, tail)


def tail_of(node: Node, held: frozenset[Node], done: dict[Node, float]) -> float:
    """The order of the first moment that is known not to exist, given the held draws."""
    if node.draws <= held:
        return inf
    if node not in done:
        tail = inf
        if node.op == "draw":
            tail = number(lift(DISTRIBUTIONS[node.data.distribution].tail(*node.args[:-1]))) or inf
        elif node.op == "/" and is_free_normal(node.args[1], held):
            tail = min(tail_of(node.args[0], held, done), 1)
        elif node.op == "exp":
            tail = exponential_tail(node.args[0], held)
        elif node.op in (*WRAPPERS, *MIXERS, "abs", "/"):
            tail = tail_of(node.args[0], held, done)
        elif node.op in ("sum", "*", "where"):
            tail = min(tail_of(arg, held, done) for arg in node.args[node.op == "where" :])
        elif node.op == "^" and (power := number(node.args[1]) or 0) > 0:
            tail = tail_of(node.args[0], held, done) / power
        done[node] = tail
    return done[node]


def is_free_normal(node: Node, held: frozenset[Node]) -> bool:
    return any(is_draw(part, "normal") and part not in held for part in summands(node))


def exponential_tail(exponent: Node, held: frozenset[Node]) -> float:
    tail = inf
    for part, weight in summands(exponent).items():
        name = part.data.distribution if part.op == "draw" and part not in held else ""
        if name in ("t", "cauchy") or (name == "pareto" and weight > 0):
            tail = NO_MOMENTS
        elif name in ("laplace", "logistic") or (name in ("exponential", "gamma") and weight > 0):
            tail = min(tail, 1 / abs(weight))
    return tail


def estimate_tail(layout: Layout, n: int) -> float:
    """The same for least-squares estimates. With k coefficients and normal regressors, inverse(X'X) lacks
    moments too: an estimate has those below order n - k + 1."""
    slopes = [summands(folded(node)) for node in layout.model.columns if node != ONE]
    normal = all(
        parts and all(is_draw(p, "normal") and p.args[-1] == ROWS for p in parts) for parts in slopes
    )
    outcome = outcome_of(layout)
    spare = n - len(layout.model.columns)
    return min(outcome.tail, spare + 1 if slopes and normal and outcome.sources and 0 <= spare < 4 else inf)
