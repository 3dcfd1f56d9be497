"""The outcome's mean and noise, given the regressors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf

from olssim.design.design import Layout
from olssim.language.distributions import DISTRIBUTIONS
from olssim.language.folding import folded, number
from olssim.language.graph import WRAPPERS, Node, lift, walk
from olssim.language.linear import Form, Noise, NotLinear, Step
from olssim.language.moments import MIXERS, Moments
from olssim.noise.conditioning import Conditions

Route = tuple[tuple[Step, ...], Node]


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
    outcome = folded(outcome)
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
        elif node.op in (*WRAPPERS, *MIXERS, "abs", "/"):
            tail = tail_of(node.args[0], held, done)
        elif node.op in ("sum", "*", "where"):
            tail = min(tail_of(arg, held, done) for arg in node.args[node.op == "where" :])
        elif node.op == "^" and (power := number(node.args[1]) or 0) > 0:
            tail = tail_of(node.args[0], held, done) / power
        done[node] = tail
    return done[node]
