"""The true coefficients, read off the outcome's equation. Where the equation does not say, there is none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from olssim.language.distributions import DISTRIBUTIONS
from olssim.language.folding import folded, number
from olssim.language.formula import INTERCEPT, Model
from olssim.language.graph import (
    Node,
    combination,
    constant,
    is_variable,
    unwrapped,
    variables_in,
    walk,
)
from olssim.language.linear import NotLinear
from olssim.language.moments import Moments
from olssim.study.model import Estimator
from olssim.theory.polynomial import UNIT, Monomial, Polynomial, as_node, atoms, expand, plus, times

MAX_SUBSTITUTIONS = 2000


@dataclass(frozen=True)
class Equation:
    """The outcome is the model's terms times `coefficients`, plus `curve`, plus the `errors`.

    `curve` is a function of the model's own variables that its terms leave out. `bent` says that the
    regressors also pass through a nonlinear function together with the errors, as in a rounded outcome.
    """

    coefficients: dict[str, float]
    curve: Node
    errors: tuple[Node, ...]
    bent: bool


def truths(estimator: Estimator) -> dict[str, Node]:
    """The truth of each of the model's terms that has one."""
    read = read_equation(estimator.layout.model).coefficients
    return {term: constant(value) for term, value in read.items()} | estimator.truth


def reported_truths(estimator: Estimator) -> dict[str, Node]:
    known, layout = truths(estimator), estimator.layout
    found = {}
    for term, weights in zip(layout.terms, layout.weights, strict=True):
        used = [(weight, name) for weight, name in zip(weights, layout.model.names, strict=True) if weight]
        if term in known:
            found[term] = known[term]
        elif all(name in known for _, name in used):
            found[term] = combination(0, [(weight, known[name]) for weight, name in used])
    return found


@lru_cache(maxsize=1024)
def read_equation(model: Model) -> Equation:
    reader = Reader(model)
    first, *others = [reader.read(side) for side in right_sides(model.outcome, reader.variables)]
    agreed = {
        term: value
        for term, value in first.coefficients.items()
        if all(math.isclose(other.coefficients.get(term, math.nan), value) for other in others)
    }
    errors = tuple(error for equation in (first, *others) for error in equation.errors)
    return Equation(agreed, first.curve, errors, any(equation.bent for equation in (first, *others)))


def right_sides(node: Node, model_variables: set[Node]) -> list[Node]:
    """The outcome's definition. A mixture has one for each component, and the truth is what they share."""
    while is_variable(node) and node not in model_variables:
        node = node.args[0]
    if node.op == "log" and unwrapped(node.args[0]).op == "exp":
        return right_sides(unwrapped(node.args[0]).args[0], model_variables)
    if node.op == "drawn" and node.data == "mixture" and (chosen := node.args[0]).op == "where":
        share = number(chosen.args[0])
        components = chosen.args[:0:-1] if share is None else [chosen.args[1 if share else 2]]
        return [side for component in components for side in right_sides(component, model_variables)]
    return [node]


def mean_given(node: Node, held: Iterable[Node] = ()) -> Node | None:
    try:
        return Moments(held).of(node).known
    except NotLinear:
        return None


@dataclass
class Search:
    found: dict[Monomial, float] = field(default_factory=dict)
    constant: float | None = None
    leftovers: Polynomial = field(default_factory=dict)
    random_slopes: list[Node] = field(default_factory=list)


class Reader:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.terms = {
            name: node for name, node in zip(model.names, model.columns, strict=True) if name != INTERCEPT
        }
        self.variables = set(variables_in(self.terms.values()))
        self.held = frozenset().union(*(folded(node).draws for node in self.terms.values()))
        self.whole = self.variables | {n for n in self.terms.values() if len(expand(n, self.variables)) > 1}
        self.substitutions = 0
        # The monomials that stand for each term, and the multiple of them that the term is.
        self.wanted: dict[Monomial, tuple[str, float]] = {}
        for name, node in self.terms.items():
            [(monomial, scale)] = expand(node, self.whole).items() or [(UNIT, 0.0)]
            if monomial and scale:
                self.wanted.setdefault(monomial, (name, scale))
        for name, node in self.terms.items():
            self.add_alias(name, node)
        self.term_atoms = {atom for monomial in self.wanted for atom in atoms(monomial)}

    def add_alias(self, name: str, node: Node) -> None:
        """With `z: x^2` in the model, x^2 in the equation is z. A copy of a variable is only a proxy."""
        definition = expand(node.args[0], self.whole) if is_variable(node) else {}
        if len(definition) == 1:
            [(monomial, scale)] = definition.items()
            copy = len(monomial) == 1 and all(p == 1 and x.op in ("variable", "drawn") for x, p in monomial)
            if monomial and scale and not copy:
                self.wanted.setdefault(monomial, (name, scale))

    def read(self, side: Node) -> Equation:
        polynomial = self.right_side(side)
        if not is_variable(self.model.outcome):
            for variable in variables_in([self.model.outcome]):
                polynomial = self.substituted(polynomial, variable)
        search = self.search(polynomial, set(self.wanted))
        values: dict[str, float] = {}
        for monomial, coefficient in search.found.items():
            name, scale = self.wanted[monomial]
            values[name] = values.get(name, 0.0) + coefficient / scale
        leftovers = {monomial: c for monomial, c in search.leftovers.items() if c}
        curves = {m: c for m, c in leftovers.items() if all(map(self.is_modelled, atoms(m)))}
        for name, node in self.terms.items():
            if name not in values:
                related = self.is_built_from_outcome(node) or any(self.touches(node, m) for m in leftovers)
                values[name] = math.nan if related else 0.0
        errors = [m for m in leftovers if m not in curves]
        bent = any(self.bends(atom) for monomial in errors for atom in atoms(monomial))
        if self.model.has_intercept:
            unread = any(map(math.isnan, values.values())) or (len(leftovers) == 1 and is_curved(side))
            blank = (
                search.constant is None
                and not search.found
                and unread
                and (bent or curves or is_curved(side))
            )
            values[INTERCEPT] = math.nan if blank else search.constant or 0.0
        return Equation(
            {name: values[name] + 0.0 for name in self.model.names if math.isfinite(values[name])},
            combination(0, [(c, as_node(monomial)) for monomial, c in curves.items()]),
            (
                *(atom for m in errors for atom in atoms(m) if not self.is_modelled(atom)),
                *search.random_slopes,
            ),
            bent,
        )

    def right_side(self, node: Node) -> Polynomial:
        """A right side that is one draw stands for its mean."""
        if node.op == "drawn" and node.data in (*DISTRIBUTIONS, "mvnormal"):
            return expand(node.args[0], self.whole)
        if node.op == "drawn" and node.data != "mixture":
            held = frozenset().union(*(folded(variable).draws for variable in variables_in([node])))
            if (mean := mean_given(node, held)) is not None:
                return plus((1, expand(mean, self.whole)), (1, expand(Node("noise", (node,)), self.whole)))
        return expand(node, self.whole)

    def substituted(self, polynomial: Polynomial, variable: Node) -> Polynomial:
        if variable in self.whole:
            return polynomial
        self.substitutions += 1
        definition = self.right_side(variable.args[0])
        parts = []
        for monomial, coefficient in polynomial.items():
            power = dict(monomial).get(variable, 0)
            part = {monomial - {(variable, power)} if power in (1, 2, 3) else monomial: 1.0}
            for _ in range(int(power) if power in (1, 2, 3) else 0):
                part = times(part, definition)
            parts.append((coefficient, part))
        return plus(*parts)

    def search(self, polynomial: Polynomial, wanted: set[Monomial]) -> Search:
        """Take the terms that are written here, then look for the others inside the variables left out."""
        result, rest = Search(), {}
        pending = list(polynomial.items())
        while pending:
            monomial, coefficient = pending.pop(0)
            modelled = frozenset(pair for pair in monomial if self.is_modelled(pair[0]))
            if not monomial:
                result.constant = (result.constant or 0.0) + coefficient
            elif monomial in wanted:
                result.found[monomial] = result.found.get(monomial, 0.0) + coefficient
            elif coefficient and modelled in wanted:
                # A slope that varies with another term of the model is an interaction.
                opened = self.opened(monomial, coefficient)
                if opened and self.search(opened, wanted - {modelled}).found:
                    pending += opened.items()
                elif (slope := self.mean_slope(monomial - modelled)) != 0:
                    result.found[modelled] = result.found.get(modelled, 0.0) + coefficient * slope
                    result.random_slopes += atoms(monomial - modelled)
                else:
                    rest[monomial] = coefficient
            elif coefficient:
                rest[monomial] = rest.get(monomial, 0.0) + coefficient
        written = {self.wanted[monomial][0] for monomial in result.found}
        remaining = {monomial for monomial in wanted if self.wanted[monomial][0] not in written}
        for monomial, coefficient in rest.items():
            opened = self.opened(monomial, coefficient) if remaining else None
            inner = self.search(opened, remaining) if opened else Search()
            if not inner.found:
                inner = Search(leftovers={monomial: coefficient})
            result.found = plus((1, result.found), (1, inner.found))
            result.leftovers = plus((1, result.leftovers), (1, inner.leftovers))
            result.random_slopes += inner.random_slopes
            if inner.constant is not None:
                result.constant = (result.constant or 0.0) + inner.constant
        return result

    def opened(self, monomial: Monomial, coefficient: float) -> Polynomial | None:
        """The monomial with a variable replaced by its definition, if that could reveal a term."""
        for atom, power in sorted(monomial, key=hash):
            closed = is_variable(atom) and atom not in self.whole and power in (1, 2, 3)
            if (
                closed
                and self.substitutions < MAX_SUBSTITUTIONS
                and not self.term_atoms.isdisjoint(walk([atom]))
            ):
                return self.substituted({monomial: coefficient}, atom)
        return None

    def mean_slope(self, monomial: Monomial) -> float:
        """NaN where the slope has no one mean."""
        if any(atom.op == "noise" for atom in atoms(monomial)):
            return 0.0
        mean = mean_given(as_node(monomial))
        return mean.data if mean is not None and mean.op == "constant" else math.nan

    def is_modelled(self, atom: Node) -> bool:
        """Whether the atom is a function of the model's own variables."""
        leaves = [n for n in walk([atom], self.is_leaf) if self.is_leaf(n) and n.op != "constant"]
        return all(leaf in self.whole or leaf in self.term_atoms for leaf in leaves)

    def is_leaf(self, node: Node) -> bool:
        return node in self.term_atoms or node.op in ("variable", "draw") or not node.args

    def bends(self, atom: Node) -> bool:
        inside = walk([atom], self.variables.__contains__)
        involved = is_curved(unwrapped(atom) if is_variable(atom) else atom) and not self.is_modelled(atom)
        return involved and not self.variables.isdisjoint(inside) and mean_given(atom, self.held) is None

    def is_built_from_outcome(self, term: Node) -> bool:
        outcomes = set(variables_in([self.model.outcome])) - self.variables
        return not set(map(folded, outcomes)).isdisjoint(walk([folded(term)]))

    def touches(self, term: Node, leftover: Monomial) -> bool:
        """Whether the term could stand in for a part of the equation that the model leaves out."""
        parts, behind = atoms(leftover), set(walk([folded(term)]))
        if all(map(self.is_modelled, parts)):
            return not set(walk([term], self.is_leaf)).isdisjoint(
                node for node in walk(parts, self.is_leaf) if self.is_leaf(node) and node.op != "constant"
            )
        added_draw = len(parts) == 1 and parts[0].op == "drawn" and parts[0].data in DISTRIBUTIONS
        noises = parts if added_draw else [atom for atom in parts if atom.op == "noise"]
        if noises:
            return any(folded(node) in behind for node in walk(noises, is_variable) if node.op == "draw")
        node = as_node(leftover)
        mean = mean_given(node, self.held) or node
        reach = set(walk([mean]))
        return (
            any(folded(variable) in reach for variable in variables_in([term]))
            or any(is_variable(atom) and folded(atom) in behind for atom in parts)
            or any(shared.op == "draw" for shared in reach & behind)
        )


def is_curved(node: Node) -> bool:
    return node.op not in (
        "variable",
        "drawn",
        "noise",
        "sum",
        "constant",
        "row",
        "groups",
        "filter",
        "*",
        "/",
    )
