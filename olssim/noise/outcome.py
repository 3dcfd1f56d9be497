"""The outcome's mean and noise, given the regressors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import inf

from olssim.design.design import Layout
from olssim.language.distributions import DISTRIBUTIONS, is_draw
from olssim.language.folding import folded, number, without_logarithm
from olssim.language.graph import ONE, ROWS, WRAPPERS, ZERO, Node, apply, lift, unwrapped, walk
from olssim.language.linear import Form, Noise, NotLinear, Path, Step
from olssim.language.moments import MIXERS, Moments, support
from olssim.noise.conditioning import Conditions, random_summands

Route = tuple[tuple[Step, ...], Node]
NO_MOMENTS = 1e-9


@dataclass(frozen=True)
class Outcome:
    """`form` is None where the equations do not give the moments.

    `hidden` says that the mean depends on held draws which the regressors do not reveal. Given the
    regressors alone, a part of that mean is then noise of unknown size.
    Moments of order `tail` and above are known not to exist. `truths` has the forms of those
    truths that vary by sample and can be derived.
    """

    form: Form | None
    hidden: bool
    tail: float
    truths: dict[Node, Form] = field(default_factory=dict)

    @cached_property
    def sources(self) -> dict[Noise, list[Route]]:
        """Each noise, with the steps and the final loading of each route by which it enters."""
        found: dict[Noise, list[Route]] = {}
        for (noise, steps), loading in self.form.loadings.items() if self.form else ():
            routes = found.setdefault(noise, [])
            if noise.pool is None:
                routes.append((steps, loading))
                continue
            # A shuffle's noise has the covariance of white noise less its pool's mean, scaled up.
            size = Node("total", (ONE, noise.pool))
            scale = apply("sqrt", size / apply("max", size - 1, 1))
            first = Step(steps[0].scale * scale, steps[0].operator) if steps else None
            routes.append(((first, *steps[1:]), loading) if first else ((), loading * scale))
            routes.append(((Step(-scale / size, Node("total", (ZERO, noise.pool))), *steps), loading))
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


def outcome_of(layout: Layout, truths: tuple[Node, ...] = ()) -> Outcome:
    model = layout.model
    return condition(model.outcome, model.columns, model.absorbed, (layout.kept, *layout.extras), truths)


@lru_cache(maxsize=1024)
def condition(
    outcome: Node,
    columns: Sequence[Node],
    absorbed: Sequence[Node],
    others: Sequence[Node],
    truths: Sequence[Node],
) -> Outcome:
    written, outcome = folded(outcome), folded(without_logarithm(outcome))
    regressors = [folded(node) for node in (*columns, *absorbed)]
    roots = [*regressors, *map(folded, others), *groupings(outcome)]
    held = frozenset().union(*(root.draws for root in roots))
    conditions = Conditions(roots)
    observed = conditions.observed(regressors, written)
    for moments in (
        Moments(seeds=conditions.seeds([outcome, *map(folded, truths)], observed)),
        Moments(held),
    ):
        try:
            form = without_absorbed(moments.of(outcome), regressors[len(columns) :])
        except NotLinear:
            continue
        tail = tail_of(outcome, held | absorbed_draws(outcome, form, regressors[len(columns) :]), {})
        expected = {truth: known for truth in truths if (known := derived(moments, truth))}
        means = [form.known, *(truth.known for truth in expected.values())]
        unseen = walk(means, lambda node: node in observed or not node.draws)
        return Outcome(
            form, any(n.op == "draw" and n.draws and n not in observed for n in unseen), tail, expected
        )
    return Outcome(None, False, tail_of(outcome, held, {}))


def groupings(outcome: Node) -> list[Node]:
    """Who shares a cluster is part of the design, even where the clusters are drawn."""
    nodes = list(walk([outcome]))
    return [n.args[-1] for n in nodes if n.op == "draw"] + [
        n.args[1] for n in nodes if n.op in (*MIXERS, "shuffle")
    ]


def derived(moments: Moments, node: Node) -> Form | None:
    try:
        return moments.of(node)
    except NotLinear:
        return None


def without_absorbed(form: Form, absorbed: Sequence[Node]) -> Form:
    """A group's shared error is one of the model's coefficients where that group's effects are absorbed."""
    groups = set(map(unwrapped, absorbed))

    def is_absorbed(path: Path, loading: Node) -> bool:
        return unwrapped(path.noise.per) in groups and not path.steps and loading.op == "constant"

    return Form(
        form.known, {path: node for path, node in form.loadings.items() if not is_absorbed(path, node)}
    )


def absorbed_draws(outcome: Node, form: Form, absorbed: Sequence[Node]) -> set[Node]:
    """Those that only move the absorbed effects, so that their tails reach no estimate."""
    groups = set(map(unwrapped, absorbed))
    return {draw for draw in outcome.draws - support(form) if unwrapped(draw.args[-1]) in groups}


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
        elif node.op in (*WRAPPERS, *MIXERS, "shuffle", "abs", "/"):
            tail = tail_of(node.args[0], held, done)
        elif node.op in ("sum", "*", "where"):
            tail = min(tail_of(arg, held, done) for arg in node.args[node.op == "where" :])
        elif node.op == "^" and (power := number(node.args[1]) or 0) > 0:
            tail = tail_of(node.args[0], held, done) / power
        done[node] = tail
    return done[node]


def is_free_normal(node: Node, held: frozenset[Node]) -> bool:
    return any(is_draw(part, "normal") and part not in held for part in random_summands(node))


def exponential_tail(exponent: Node, held: frozenset[Node]) -> float:
    tail = inf
    for part, weight in random_summands(exponent).items():
        name = part.data.distribution if part.op == "draw" and part not in held else ""
        if name in ("t", "cauchy") or (name == "pareto" and weight > 0):
            tail = NO_MOMENTS
        elif name in ("laplace", "logistic") or (name in ("exponential", "gamma") and weight > 0):
            tail = min(tail, 1 / abs(weight))
    return tail


def estimate_tail(layout: Layout, n: int) -> float:
    """The same for least-squares estimates. With k coefficients and normal regressors, inverse(X'X) lacks
    moments too: an estimate has those below order n - k + 1."""
    slopes = [random_summands(folded(node)) for node in layout.model.columns if node != ONE]
    normal = all(
        parts and all(is_draw(p, "normal") and p.args[-1] == ROWS for p in parts) for parts in slopes
    )
    outcome = outcome_of(layout)
    normal = normal and layout.kept == ONE and not layout.model.absorbed
    spare = n - len(layout.model.columns)
    return min(outcome.tail, spare + 1 if slopes and normal and outcome.sources and 0 <= spare < 4 else inf)
