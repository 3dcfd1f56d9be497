"""The true coefficients b, solved from outcome = X b + error by the numbered rules of docs/verdict.md."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from olssim.core.errors import Place, located
from olssim.dgp.language.distributions import DISTRIBUTIONS, UNKNOWN
from olssim.dgp.language.folding import folded, number
from olssim.dgp.language.graph import (
    MAX_OPERATIONS,
    ONE,
    ZERO,
    Node,
    budget,
    constant,
    is_binary,
    is_variable,
    lift,
    multiple,
    sources,
    total,
    walk,
)
from olssim.dgp.language.missing import present
from olssim.regression.design.design import Layout
from olssim.theory.expansion import CONSTANT, Monomial, Polynomial, as_node, as_sum, atom, plus
from olssim.theory.proxies import Omitted, dates, roots, stand_ins, switches
from olssim.theory.regressors import Regressors, has_own_draw
from olssim.theory.span import Solution, Span, Vector, is_spanned, span_of

# Each column of the model adds to the work that an ordinary equation needs.
OPERATIONS_PER_COLUMN = 2000
# A diagram may have very many paths. After this many parts, an error's mean is taken whole.
MOST_OPENED = 300


@dataclass(frozen=True)
class Equation:
    """outcome = X `coefficients` + what is `omitted`. `outcomes` are the variables on the left side.
    `proxies` and `colliders` have no coefficient, and nor has a term whose own would depend on theirs."""

    coefficients: dict[str, Node]
    omitted: tuple[Omitted, ...]
    outcomes: frozenset[Node]
    proxies: tuple[str, ...]
    colliders: tuple[str, ...]

    @property
    def curve(self) -> Node:
        return total(part.node for part in self.omitted if part.kind == "curve")


class _InSpan(NamedTuple):
    """A part of the equation that is `scale` times X b."""

    part: Polynomial
    scale: float
    solution: Solution

    @property
    def written(self) -> list[Vector]:
        """A sum of monomials may write several terms, as that of x and its lags does."""
        b = self.solution.b
        return [b] if len(self.part) == 1 else [{j: 1.0} for j in b]


@lru_cache(maxsize=1 << 14)
def solve_equation(layout: Layout, seed: int, n: int) -> Equation:
    limit = MAX_OPERATIONS + OPERATIONS_PER_COLUMN * len(layout.model.columns)
    complaint = (
        f"multiplying out the equation behind {layout.model.text} takes more than {limit:,} operations, "
        "which is the limit; expected fewer products of sums"
    )
    with located(Place("", key="model")), budget(limit, complaint):
        return _Solver(layout, span_of(layout, seed, n)).equation()


class _Solver:
    def __init__(self, layout: Layout, span: Span) -> None:
        self.model, self.span, self.x = layout.model, span, Regressors(layout, span)
        columns = self.model.columns
        self.draws = frozenset().union(*(x.draws for x in (*columns, *self.model.absorbed, layout.kept)))
        # A column is its own solution, even where X is singular.
        self.columns = {m: j for j, x in reversed(list(enumerate(columns))) for m in self.x.as_written.of(x)}
        self.outcomes = {x for x in sources(self.model.outcome) if is_variable(x) and x not in self.x.known}
        self.weights: set[Node] = set()
        self.accepted: list[_InSpan] = []
        self.omitted: list[Omitted] = []
        self.doubtful: set[int] = set()

    def equation(self) -> Equation:
        moved, right_side = self._left_side()
        self._read(right_side, [], None)
        proxies, colliders = self._without_truth(CONSTANT in right_side)
        self._read(moved, [], None)
        names, b = self.model.names, self._coefficients(self.accepted)
        unknown = {*proxies, *colliders, *self.doubtful}
        return Equation(
            {name: b[j] for j, name in enumerate(names) if j not in unknown and b[j] != constant(math.nan)},
            tuple(self.omitted),
            frozenset(self.outcomes),
            tuple(names[j] for j in proxies if j not in self.doubtful),
            tuple(names[j] for j in colliders),
        )

    def _left_side(self) -> tuple[Polynomial, Polynomial]:
        """Rule 1: the regressors that were moved to the left, and the rest with its equations substituted."""
        moved: Polynomial = {}
        right_side: Polynomial = {}
        pending = dict(self.x.as_written.of(self.model.outcome))
        while pending:
            # What the outcome is built from comes later, since the outcome's equation may hold it too.
            monomial = min(pending, key=lambda m: (as_node(m).op == "lag", -as_node(m).depth))
            c, node = pending.pop(monomial), as_node(monomial)
            source, with_it = self.x.left_out(node), plus((1, right_side), (c, {monomial: 1}))
            if self.x.determine(node) or (node.op == "lag" and self._solve({monomial: c})):
                moved = plus((1, moved), (c, {monomial: 1}))
            elif source is None or (node.op != "lag" and monomial in right_side):
                right_side = with_it
            elif node.op == "lag" and monomial not in self._solve_parts(with_it)[1]:
                right_side = with_it  # it cancels, or completes a column
            else:
                self.outcomes.update(filter(is_variable, [source]))
                self.weights.update(self.x.factors(node))
                parts = self.x.opened(node, source, self.x.as_written)
                if monomial not in parts and self._is_transformation(source, parts):
                    pending = plus((1, pending), (c, parts))
                else:
                    right_side = plus((1, right_side), (c, self.x.opened(node, source)))
        return moved, right_side

    def _is_transformation(self, source: Node, parts: Polynomial) -> bool:
        """Rule 1: whether a variable is another outcome transformed, and not an equation of its own."""
        nodes = {as_node(monomial): c for monomial, c in parts.items()}
        inner = {node: x for node in nodes if (x := self.x.left_out(node)) and x.data != "mixture"}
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
        own = self.x.substituted.of(self.x.mean(first) or ZERO) | self.x.opened(first, inner[first])
        is_outcome = sum(self.x.determine(as_node(monomial)) for monomial in own) > 1
        added = [x for node in others for x in sources(node) if is_variable(x)]
        is_restated = not set(walk([first])).isdisjoint([*added, *(present(x.args[0]) for x in added)])
        return is_restated and abs(nodes[first]) == 1 and (is_outcome or definition.op == "*")

    def _read(self, parts: Polynomial, written: list[Vector], through: Node | None) -> bool:
        """Rules 2 to 4: accept what lies in the span and is not yet `written`, and look for what is still
        lacking in each error's mean. Returns whether a term was found."""
        if through is None and self._read_mixture(parts):
            return True
        solved, rest = self._solve_parts(parts)
        while means := {
            m: mean for m, c in rest.items() if (mean := self._random_coefficient(m, c, through)) is not None
        }:
            more, rest = self._solve_parts(plus(*((c, means.get(m, {m: 1})) for m, c in rest.items())))
            solved += more
        here = written + [b for part in solved if not self._is_error(part) for b in part.written]
        lacking, repeated = [], []
        for part in solved:
            if not is_spanned(part.solution.b, here if self._is_error(part) else written):
                lacking.append(part)
            elif part.solution.b and part.scale:
                repeated.append(part)
        self.accepted += lacking
        found = not all(map(self._is_constant, lacking))

        errors: dict[Node, Polynomial] = {}
        for monomial, c in rest.items():
            node = as_node(monomial)
            if monomial != CONSTANT and self.x.determine(node):
                self.omitted.append(Omitted("curve", node * c, through))
            else:
                errors.setdefault(self.x.left_out(node) or node, {})[monomial] = c
        for source, error in errors.items():
            found |= self._read_error(source, error, here + [part.solution.b for part in lacking], through)

        for part in repeated:
            if not self._is_constant(part):
                self.omitted.append(Omitted("mean", as_sum(part.part), through))
            elif found:  # it comes with the terms of its equation
                self.accepted.append(part)
            else:
                value = part.part.get(CONSTANT, part.scale * part.solution.b.get(0, 0))
                self.omitted.append(Omitted("mean", constant(value), through))
        return found

    def _is_constant(self, solved: _InSpan) -> bool:
        is_intercept = self.model.has_intercept and solved.solution.b.keys() <= {0}
        return CONSTANT in solved.part or (is_intercept and not solved.solution.varying)

    def _is_error(self, solved: _InSpan) -> bool:
        """Rule 2: a left-out variable stays error even where its correlation with a written term is 1."""
        node = as_node(next(iter(solved.part)))
        source = self.x.left_out(node) or node
        is_left_out = source.is_one_of("variable", "drawn") and source not in self.x.named
        return is_left_out and not (node in self.x.known and self.span.is_constant(node))

    def _random_coefficient(self, monomial: Monomial, c: float, through: Node | None) -> Polynomial | None:
        """Rule 2: one step towards the mean of a random coefficient, or of the draw in an opened error."""
        node = as_node(monomial)
        factors = [x for x in self.x.factors(node) if sources(x) and x not in self.weights]
        terms = [x for x in factors if self.x.determine(x, self.x.held)]
        is_slope = 0 < len(terms) < len(factors)
        if not is_slope and not any(x.op == "draw" and x.draws for x in factors):
            return None
        if (mean := self._towards_mean({monomial: 1.0}, through)) is not None or not is_slope:
            return mean
        self.omitted.append(Omitted("slope", node * c, through))
        if term := self._solve(self.x.as_written.of(math.prod(terms, start=ONE))):
            self.doubtful.update(term.solution.b)
        return {}

    def _solve(self, part: Polynomial) -> _InSpan | None:
        """Rule 3: the coefficients, if the part lies in the span of the model's columns."""
        if len(part) > 1:
            solution = self.span.solve(*(as_node(monomial) * c for monomial, c in part.items()))
            return _InSpan(part, 1.0, solution) if solution else None
        [(monomial, c)] = part.items()
        if monomial in self.columns:
            return _InSpan(part, c, Solution({self.columns[monomial]: 1.0}))
        # A bare draw is the inside of an error that was already tried as a whole.
        if not as_node(monomial).draws <= self.draws or any(x.op == "draw" for x, _ in monomial):
            return None
        solution = self.span.solve(as_node(monomial))
        return _InSpan(part, c, solution) if solution else None

    def _solve_parts(self, parts: Polynomial) -> tuple[list[_InSpan], Polynomial]:
        """Rule 3: what lies in the span, and the rest. A monomial is tried alone, then with its own lags
        and means, and last with all that are made of the columns' variables."""
        solved = [own for monomial, c in parts.items() if (own := self._solve({monomial: c}))]
        taken = {monomial for own in solved for monomial in own.part}
        rest = {monomial: c for monomial, c in parts.items() if c and monomial not in taken}
        groups: dict[object, list[Monomial]] = {}
        for monomial in rest:
            factors = frozenset(filter(sources, self.x.factors(as_node(monomial))))
            groups.setdefault(factors, []).append(monomial)
        ingredients = roots(self.model.columns) if len(rest) > 1 else set()
        for group in [
            *groups.values(),
            [m for m in rest if ingredients and roots([as_node(m)]) <= ingredients],
        ]:
            part = {monomial: rest[monomial] for monomial in group if monomial in rest}
            if len(part) > 1 and (own := self._solve(part)):
                solved.append(own)
                rest = {monomial: c for monomial, c in rest.items() if monomial not in part}
        return solved, rest

    def _read_error(
        self, source: Node, error: Polynomial, written: list[Vector], through: Node | None
    ) -> bool:
        """Rule 4. A mixture's mean is never searched, and a centred bracket has no constant to give."""
        node, first = as_sum(error), as_node(next(iter(error)))
        if through is None or through.op != "lag":
            if all(as_node(monomial).op == "lag" for monomial in error):
                through = first
            elif is_variable(source):
                through = source
        if source.data == "bracket" and not source.draws & self.draws:
            self.omitted.append(Omitted("noise", node, through))
            return False
        if source.data == "bracket" and (one := self._solve({CONSTANT: 1.0})):
            written = [*written, one.solution.b]
        if (parts := self._towards_mean(error, through)) is None:
            is_derived = self.x.mean(node) is not None
            self.omitted.append(Omitted("mean" if is_derived else "nonlinear", node, through))
        elif source.data == "mixture" and not is_variable(source):
            self.omitted += [Omitted("mean", as_node(m) * c, through) for m, c in parts.items()]
        else:
            return self._read(parts, written, through or node)
        return False

    def _towards_mean(self, error: Polynomial, through: Node | None) -> Polynomial | None:
        """The error with a draw's mean or a variable's definition put in, or else its own mean.
        None where there is no such step. The noise that the step removes is noted."""
        node, (first, c) = as_sum(error), next(iter(error.items()))
        for draw in (x for x, power in first if x.op == "draw" and x.draws and power == 1):
            others = as_node(first - {(draw, 1)})
            mean = lift(DISTRIBUTIONS[draw.stream.distribution].mean(*draw.args[:-1]))
            if draw not in dates(others, self.x.known) and mean != UNKNOWN:
                self.omitted.append(Omitted("noise", draw, through))
                return plus((c, self.x.substituted.of(others * mean if number(mean) != 0 else mean)))
        source = self.x.left_out(as_node(first))
        # An own lag would be opened without end, and mvnormal's factor is no equation.
        is_own_lag = source is not None and source.args[0].op == "solved" and source not in dict(first)
        is_open = source is not None and (is_variable(source) or source.data not in ("mixture", "mvnormal"))
        if source and is_open and not is_own_lag and len(self.omitted) < MOST_OPENED:
            parts = self.x.opened(node, source)
            if first not in parts:
                return parts
        if not node.draws or (expected := self.x.mean(node)) is None:
            return None
        parts = self.x.substituted.of(expected)
        if folded(as_node(first)) in [folded(as_node(monomial)) for monomial in parts]:
            return None
        self.omitted.append(Omitted("noise", node, through))
        return parts

    def _read_mixture(self, parts: Polynomial) -> bool:
        """Rule 4: if the whole outcome is a mixture, a term has the truth on which its components agree."""
        scale, mixture = multiple(as_sum(parts))
        if mixture.op != "drawn" or mixture.name != "mixture" or mixture.args[0].op != "where":
            return False
        choice, second, first = mixture.args[0].args
        share, before, readings = number(choice), len(self.accepted), []
        for part in dict.fromkeys([first, second] if share is None else [second if share else first]):
            del self.accepted[before:]
            is_closed = part.data == "mixture" or part in self.x.known
            own = self.x.substituted.of(part) if is_closed else self.x.opened(part, part)
            self._read(plus((scale, own)), [], None)
            readings.append(self._coefficients(self.accepted[before:]))
        self.doubtful.update(
            j for j, values in enumerate(zip(*readings, strict=True)) if len(set(values)) > 1
        )
        return True

    def _without_truth(self, has_constant: bool) -> tuple[list[int], list[int]]:
        """Rule 5: the columns that are proxies, and those that are colliders. Others become doubtful."""
        columns = self.model.columns
        written = {j for part in self.accepted for j in (*part.solution.b, *part.solution.varying)}
        mentioned = {x for part in self.accepted for m in part.part for x in sources(as_node(m))}
        given = set(map(folded, (mentioned | set().union(*map(sources, self.weights))) & self.x.held))
        unwritten = [j for j, column in enumerate(columns) if j not in written and column != ONE]
        # A proxy may also hide in a mix of columns, or in a shifted one.
        hidden = roots(columns) - roots(mentioned) - set(columns)
        suspects = stand_ins([*(columns[j] for j in unwritten), *hidden], self.omitted, given)
        unknown = [j for j in unwritten if columns[j] in suspects]
        colliders = [j for j in unknown if not self.outcomes.isdisjoint(walk([columns[j]]))]
        proxies = [j for j in unknown if j not in colliders]
        for x in hidden & suspects:
            if own := self._solve(atom(x)):
                self.doubtful.update(own.solution.b)
        dummies = {dummy for j in proxies for dummy in switches(columns[j])}
        self.doubtful.update(j for j in unwritten if columns[j] in dummies)
        is_elsewhere = not has_constant and ((bool(unknown) and 0 in written) or self._may_hold_constant())
        if self.model.has_intercept and (is_elsewhere or self._moves_intercept(proxies, colliders)):
            self.doubtful.add(0)
        return proxies, colliders

    def _moves_intercept(self, proxies: list[int], colliders: list[int]) -> bool:
        """Rule 5: whether the intercept's truth would depend on that of these columns."""
        columns, unknown = self.model.columns, proxies + colliders
        definitions = [columns[j].args[0] for j in proxies if is_variable(columns[j])]
        is_shifted = any(definition.op == "sum" and definition.offset for definition in definitions)
        curves = roots(part.node for part in self.omitted if part.kind in ("curve", "nonlinear"))
        is_curved = not curves.isdisjoint(roots(columns[j] for j in unknown))
        is_reversed = bool(colliders) and len(unknown) == len(columns) - 1
        return is_shifted or is_curved or is_reversed

    def _may_hold_constant(self) -> bool:
        """Rule 5: whether a part was left out that has no derived mean, or is the same in every sample."""
        return any(
            kind in ("slope", "nonlinear") or (kind == "mean" and sources(node) and not node.draws)
            for kind, node, _ in self.omitted
        )

    def _coefficients(self, solved: list[_InSpan]) -> list[Node]:
        """The sum of the parts' solutions. Shares that cancel up to rounding give zero."""
        shares: list[list[float]] = [[0.0] for _ in self.model.names]
        varying: dict[int, list[Node]] = {}
        for part, scale, solution in solved:
            for j in solution.b.keys() - solution.varying if scale else ():
                shares[j].append(scale * solution.b[j] if math.isfinite(scale) else math.nan)
            for j in solution.varying if scale else ():
                varying.setdefault(j, []).append(as_sum(part))
        b = [constant(0 if abs(sum(own)) <= 1e-13 * max(map(abs, own)) else sum(own)) for own in shares]
        for j, parts in varying.items():
            b[j] += self.span.coefficient(parts, j)
        return b
