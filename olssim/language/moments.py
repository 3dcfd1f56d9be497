"""Deriving an expression's mean and noise, given some of the draws behind it."""

from collections.abc import Iterable, Mapping
from math import sqrt

from olssim.language.distributions import DISTRIBUTIONS, UNKNOWN, is_draw
from olssim.language.folding import folded
from olssim.language.gaps import gaps
from olssim.language.graph import (
    ONE,
    ROWS,
    WRAPPERS,
    ZERO,
    Node,
    apply,
    constant,
    indicator,
    lift,
    rebuilt,
)
from olssim.language.linear import Form, Noise, NotLinear, Path, added, product

MIXERS = ("filter", "lag", "total")


class Moments:
    """Forms of expressions, given the draws in `given`, and given the forms that `seeds` sets."""

    def __init__(self, given: Iterable[Node] = (), seeds: Mapping[Node, Form] | None = None) -> None:
        self.given = frozenset(given)
        self.forms = dict(seeds or {})

    def of(self, node: Node) -> Form:
        """Raises NotLinear where the moments do not follow."""
        form = self.derive(folded(node))
        refuse_entangled(form, node)
        return form

    def derive(self, node: Node) -> Form:
        if node not in self.forms:
            self.forms[node] = Form(node) if node.draws <= self.given else self.by_rule(node)
        return self.forms[node]

    def by_rule(self, node: Node) -> Form:
        if node.op == "draw":
            return self.draw(node)
        if node.op == "shuffle" and self.derive(node.args[2]).loadings:
            return self.shuffle(node)
        parts = [self.derive(arg) for arg in node.args]
        noisy = [bool(part.loadings) for part in parts]
        if node.op in WRAPPERS:
            return parts[0]
        if not any(noisy):
            return Form(folded(rebuilt(node, tuple(part.known for part in parts))))
        if node.op == "sum":
            offset, coefficients = node.data
            scaled = [part.scaled(constant(c)) for c, part in zip(coefficients, parts, strict=True)]
            return added([Form(constant(offset)), *scaled])
        if node.op == "*" and node.args[0] != node.args[1]:
            return product(parts[0], parts[1], node)
        if node.op == "/" and not noisy[1]:
            return parts[0].scaled(parts[1].known, "/")
        if node.op == "where":
            return self.where(node, parts[1], parts[2])
        if node.op in MIXERS and not any(noisy[1:]):
            return parts[0].through(rebuilt(node, (node.args[0], *(part.known for part in parts[1:]))))
        return curved(node, parts)

    def draw(self, node: Node) -> Form:
        distribution = DISTRIBUTIONS[node.data.distribution]
        *arguments, per = (arg.args[0] if arg.op == "domain" else arg for arg in node.args)
        groups = self.derive(per)
        if groups.loadings or UNKNOWN in (distribution.mean(*arguments), distribution.variance(*arguments)):
            raise NotLinear(node)
        noise = Noise(
            frozenset([node]),
            groups.known,
            self.of(lift(distribution.variance(*arguments))).known,
            frozenset([node]).union(*(support(self.derive(argument)) for argument in arguments)),
            normal=is_draw(node, "normal"),
        )
        return added([self.of(lift(distribution.mean(*arguments))), Form(ZERO, {Path(noise): ONE})])

    def shuffle(self, node: Node) -> Form:
        values, pool = self.derive(node.args[0]), self.derive(node.args[1])
        if values.loadings or pool.loadings or gaps(values.known) != ZERO:
            raise NotLinear(node)

        def average(x: Node) -> Node:
            return Node("total", (x, pool.known)) / Node("total", (ONE, pool.known))

        mean, name = average(values.known), frozenset([node.args[2]])
        variance = folded(average((values.known - mean) ** 2))
        # Two shuffles with one draw behind them are not independent.
        factor = frozenset([Node("curve", (node, node.args[2]))])
        return Form(folded(mean), {Path(Noise(factor, ROWS, variance, name, pool=pool.known)): ONE})

    def where(self, node: Node, yes: Form, no: Form) -> Form:
        condition = self.derive(folded(indicator(node.args[0])))
        if condition.loadings:
            return added([no, product(condition, added([yes, no.scaled(-ONE)]), node)])

        # Choosing, unlike multiplying by 0 or 1, leaves out a branch that is undefined.
        def choose(a: Node, b: Node) -> Node:
            return folded(apply("where", condition.known, a, b))

        paths = yes.loadings | no.loadings
        loadings = {path: choose(yes.loadings.get(path, ZERO), no.loadings.get(path, ZERO)) for path in paths}
        return Form(choose(yes.known, no.known), loadings)


def support(form: Form) -> frozenset[Node]:
    return frozenset().union(*(path.noise.support for path in form.loadings))


def curved(node: Node, parts: list[Form]) -> Form:
    """The few nonlinear functions of normal or uniform noise whose moments have a closed form."""
    inner = added([parts[0], parts[1].scaled(-ONE)]) if node.op in ("<", "<=", ">", ">=") else parts[0]
    noises = [path.noise for path in inner.loadings]
    levels = {noise.per for noise in noises}
    constant_in_groups = all(part.op == "constant" for part in (inner.known, *inner.loadings.values()))
    if not noises or inner.mixes_rows or not (levels == {ROWS} or (len(levels) == 1 and constant_in_groups)):
        raise NotLinear(node)
    centre, spread = inner.known, inner.variance()
    normal = all(noise.normal for noise in noises)
    uniform = len(noises) == 1 and [is_draw(f, "uniform") for f in noises[0].factors] == [True]
    if node.op in ("<", "<=", ">", ">=") and (normal or uniform) and spread.op == "constant":
        score = centre / sqrt(spread.data) * (1 if ">" in node.op else -1)
        mean = apply("pnorm", score) if normal else apply("min", apply("max", score / sqrt(12) + 0.5, 0), 1)
        variance = mean * (1 - mean)
    elif normal and node.op == "exp":
        mean = apply("exp", centre + spread / 2)
        variance = (apply("exp", spread) - 1) * mean**2
    elif normal and (node.op == "*" or (node.op == "^" and node.args[1] == constant(2))):
        mean = centre**2 + spread
        variance = 4 * centre**2 * spread + 2 * spread**2
    else:
        raise NotLinear(node)
    curve = Node("curve", (node, *sorted(support(inner), key=hash)))
    noise = Noise(frozenset([curve]), levels.pop(), folded(variance), support(inner))
    return Form(folded(mean), {Path(noise): ONE})


def refuse_entangled(form: Form, node: Node) -> None:
    """exp(u) less its mean counts as a noise of its own only while u enters in no other way."""
    owners: dict[Node, Node] = {}
    for noise in {path.noise for path in form.loadings}:
        for factor in noise.factors:
            for unknown in factor.args[1:] if factor.op == "curve" else [factor]:
                if owners.setdefault(unknown, factor) != factor:
                    raise NotLinear(node)
