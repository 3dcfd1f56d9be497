"""The true coefficients, read off the outcome's equation. Where the equation does not say, there is none."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache

from olssim.errors import Place, located
from olssim.language.budget import MAX_OPERATIONS, budget
from olssim.language.folding import number, without_logarithm
from olssim.language.formula import INTERCEPT, Model
from olssim.language.gaps import present
from olssim.language.graph import Node, combination, constant, is_variable, unwrapped, walk
from olssim.language.moments import MIXERS
from olssim.language.recursion import equation_of
from olssim.study.model import Estimator
from olssim.theory.polynomial import UNIT, Polynomial, as_node, atoms, plus
from olssim.theory.search import Findings, Search, mean_given
from olssim.theory.terms import Terms
from olssim.theory.ties import Ties, has_own_draw

# Each column of the model adds to the work that an ordinary equation needs.
OPERATIONS_PER_COLUMN = 2000
STRAIGHT = ("variable", "drawn", "noise", "sum", "constant", "row", "groups", "*", "/", *MIXERS, "difference")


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
        if term in known:
            found[term] = known[term]
            continue
        used = [(weight, name) for weight, name in zip(weights, layout.model.names, strict=True) if weight]
        if all(name in known for _, name in used):
            found[term] = combination(0, [(weight, known[name]) for weight, name in used])
    return found


@lru_cache(maxsize=1024)
def read_equation(model: Model) -> Equation:
    limit = MAX_OPERATIONS + OPERATIONS_PER_COLUMN * len(model.columns)
    complaint = (
        f"multiplying out the equation behind {model.text} takes more than {limit:,} operations, "
        "which is the limit; expected fewer products of sums"
    )
    with located(Place("", key="model")), budget(limit, complaint):
        reader = Reader(model)
        first, *others = [reader.read(side) for side in right_sides(model.outcome, model.columns)]
    agreed = {
        term: value
        for term, value in first.coefficients.items()
        if all(math.isclose(other.coefficients.get(term, math.nan), value) for other in others)
    }
    errors = tuple(error for equation in (first, *others) for error in equation.errors)
    return Equation(agreed, first.curve, errors, any(equation.bent for equation in (first, *others)))


def right_sides(outcome: Node, regressors: Collection[Node]) -> list[Node]:
    """The outcome's definition. A mixture has one for each component, and the truth is what they share."""

    @cache
    def sides(node: Node) -> list[Node]:
        while is_variable(node) and node not in regressors:
            node = present(equation_of(node))
        if (plain := without_logarithm(node)) != node:
            return sides(plain)
        if node.op == "drawn" and node.data == "mixture" and (chosen := node.args[0]).op == "where":
            share = number(chosen.args[0])
            components = chosen.args[:0:-1] if share is None else [chosen.args[1 if share else 2]]
            return list(dict.fromkeys(side for component in components for side in sides(component)))
        return [node]

    return sides(outcome)


class Reader:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.terms = Terms(model)
        self.ties = Ties(self.terms)

    def read(self, side: Node) -> Equation:
        findings = Search(self.terms).of(side)
        leftovers = {monomial: c for monomial, c in findings.leftovers.items() if c}
        errors = [
            m for m in leftovers if m in self.terms.wanted or not all(map(self.terms.is_modelled, atoms(m)))
        ]
        unmodelled = set(errors)
        values, curves = self.coefficients(
            findings, {m: c for m, c in leftovers.items() if m not in unmodelled}
        )
        absent = {name: node for name, node in self.terms.slopes.items() if name not in values}
        unread = [name for name, node in absent.items() if self.ties.could_stand_in(node, [*curves, *errors])]
        bent = any(self.bends(atom) for monomial in errors for atom in atoms(monomial))
        # The intercept moves with a term that the equation has in another form.
        moved = any(bent or curves or is_copy(absent[name]) for name in unread)
        elsewhere = side.op not in STRAIGHT and not findings.found
        elsewhere |= any(atom.op == "unknown" for monomial in errors for atom in atoms(monomial))
        elsewhere |= any(self.ties.holds_a_constant(m, bool(findings.random_slopes)) for m in errors)
        if moved or (elsewhere and findings.constant is None):
            unread.append(INTERCEPT)
        if findings.constant and not (
            self.model.has_intercept or self.model.absorbed or self.model.categories
        ):
            unread += self.ties.sharing_roots()
        known = {name: values.get(name, 0.0) + 0.0 for name in self.model.names if name not in unread}
        noises = [atom for m in errors for atom in atoms(m) if not self.terms.is_modelled(atom)]
        return Equation(
            {name: value for name, value in known.items() if math.isfinite(value)},
            combination(0, [(c, as_node(monomial)) for monomial, c in curves.items()]),
            (*noises, *findings.random_slopes),
            bent,
        )

    def coefficients(self, findings: Findings, curves: Polynomial) -> tuple[dict[str, float], Polynomial]:
        """The coefficients that the equation gives, and the curves that no term accounts for."""
        values = {INTERCEPT: findings.constant or 0.0}
        for monomial, coefficient in findings.found.items():
            name, scale = self.terms.wanted[monomial]
            values[name] = values.get(name, 0.0) + coefficient / scale
        if not ((curves and self.terms.sums) or self.model.categories):
            return values, curves
        solved = self.terms.solve(plus((1, findings.found), (1, curves), (values[INTERCEPT], {UNIT: 1.0})))
        if solved is None:
            # What is written need not be a category's coefficients: C(g) - 1 shares out the constant.
            unsure = [n for n in self.terms.slopes if self.model.categories and "[" in n]
            return values | dict.fromkeys([*unsure, *[INTERCEPT] * bool(unsure)], math.nan), curves
        return {name: value for name, value in solved[0].items() if value or name in values}, solved[1]

    def bends(self, atom: Node) -> bool:
        inner = unwrapped(atom) if is_variable(atom) else atom
        if inner.op in STRAIGHT or self.terms.is_modelled(atom):
            return False
        return not self.terms.variables.isdisjoint(walk([atom])) and not mean_given(atom, self.terms.held)


def is_copy(term: Node) -> bool:
    """Whether the term is other variables transformed row by row, with no draw of its own."""
    definition = term.args[0] if is_variable(term) else term
    inside = list(walk([definition], is_variable))
    return not is_variable(definition) and not has_own_draw(term) and not any(n.op == "lag" for n in inside)
