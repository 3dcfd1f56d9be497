"""Finding a model's terms in the outcome's equation, and in the variables behind it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from olssim.language.distributions import DISTRIBUTIONS
from olssim.language.folding import folded
from olssim.language.gaps import present
from olssim.language.graph import ZERO, Node, is_variable, variables_in, walk
from olssim.language.linear import NotLinear
from olssim.language.moments import Moments
from olssim.language.recursion import equation_of
from olssim.noise.outcome import groupings
from olssim.theory.polynomial import (
    OVER_TIME,
    Monomial,
    Polynomial,
    as_node,
    atoms,
    expand,
    lag_in,
    over_time,
    plus,
    single,
    time_input,
    times,
)
from olssim.theory.terms import Terms

MAX_SUBSTITUTIONS = 2000
POWERS = (1, 2, 3)


@dataclass
class Findings:
    """`constant` is None where none is written. `random_slopes` are the atoms of random coefficients."""

    found: Polynomial = field(default_factory=dict)
    constant: float | None = None
    leftovers: Polynomial = field(default_factory=dict)
    random_slopes: list[Node] = field(default_factory=list)

    def include(self, other: "Findings") -> None:
        for own, more in ((self.found, other.found), (self.leftovers, other.leftovers)):
            for monomial, coefficient in more.items():
                own[monomial] = own.get(monomial, 0.0) + coefficient
        self.random_slopes += other.random_slopes
        if other.constant is not None:
            self.constant = (self.constant or 0.0) + other.constant


def mean_given(node: Node, held: Iterable[Node] = ()) -> Node | None:
    try:
        return Moments(held).of(node).known
    except NotLinear:
        return None


class Search:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.substitutions = 0

    def of(self, side: Node) -> Findings:
        polynomial = self.right_side(side)
        outcome = self.terms.model.outcome
        for atom in [] if is_variable(outcome) else variables_in([outcome]):
            polynomial = self.substituted(polynomial, atom)
        if side.op == "difference":
            for atom in [atom for monomial in polynomial for atom in atoms(monomial) if atom.op == side.op]:
                polynomial = self.substituted(polynomial, atom)
        return self.find(polynomial, set(self.terms.wanted))

    def right_side(self, node: Node) -> Polynomial:
        """A right side that is one draw stands for its mean."""
        if node.op == "drawn" and node.data in (*DISTRIBUTIONS, "mvnormal"):
            return self.expand(node.args[0])
        if node.op == "drawn" and node.data != "mixture":
            held = frozenset().union(*(folded(variable).draws for variable in variables_in([node])))
            if (mean := mean_given(node, held)) is not None:
                return plus((1, self.expand(mean)), (1, single(Node("noise", (node,)))))
        return self.expand(node)

    def expand(self, node: Node) -> Polynomial:
        """An error that is centred in brackets, (chisq(3) - 3), keeps its constant to itself."""
        sums = [part for part in walk([node], is_variable) if part.op == "sum" and part.draws]
        shifted = [part for part in sums if part.data[0] or (part is not node and len(part.args) > 1)]
        held = self.terms.held.union(*(groups.draws for groups in groupings(folded(node))))
        centred = {part for part in shifted if mean_given(part, held) == ZERO}
        return expand(node, self.terms.whole | centred)

    def definition(self, atom: Node) -> Polynomial:
        if is_variable(atom):
            return self.right_side(present(equation_of(atom)))
        if atom.op == "difference" and any(part.op == "solved" for part in time_input(atom).args):
            return plus((1, self.definition(time_input(atom))), (-1, self.expand(lag_in(atom))))
        inner = self.expand(time_input(atom))
        for variable in variables_in([time_input(atom)]):
            inner = self.substituted(inner, variable)
        return over_time(atom, inner)

    def substituted(self, polynomial: Polynomial, variable: Node) -> Polynomial:
        if variable in self.terms.whole:
            return polynomial
        self.substitutions += 1
        definition = self.definition(variable)
        parts = []
        for monomial, coefficient in polynomial.items():
            power = dict(monomial).get(variable)
            part = {monomial - {(variable, power)} if power in POWERS else monomial: 1.0}
            for _ in range(int(power) if power in POWERS else 0):
                part = times(part, definition)
            parts.append((coefficient, part))
        return plus(*parts)

    def find(self, polynomial: Polynomial, wanted: set[Monomial]) -> Findings:
        """Take the terms that are written here, then look for the others inside the variables left out."""
        result = self.written(polynomial, wanted)
        names = {self.terms.wanted[monomial][0] for monomial in result.found}
        remaining = {monomial for monomial in wanted if self.terms.wanted[monomial][0] not in names}
        rest, result.leftovers = result.leftovers, {}
        for monomial, coefficient in rest.items():
            opened = self.opened(monomial, coefficient) if remaining else None
            inner = self.find(opened, remaining) if opened else Findings()
            result.include(inner if inner.found else Findings(leftovers={monomial: coefficient}))
        return result

    def written(self, polynomial: Polynomial, wanted: set[Monomial]) -> Findings:
        result = Findings(constant=polynomial.get(frozenset()))
        for monomial, coefficient in polynomial.items():
            if monomial in wanted:
                result.found[monomial] = result.found.get(monomial, 0.0) + coefficient
            elif monomial and coefficient:
                result.include(self.random_slope(monomial, coefficient, wanted))
        return result

    def random_slope(self, monomial: Monomial, coefficient: float, wanted: set[Monomial]) -> Findings:
        term = frozenset(pair for pair in monomial if self.terms.is_modelled(pair[0]))
        if term in wanted:
            # A slope that varies with another term of the model is an interaction.
            opened = self.opened(monomial, coefficient)
            if opened and self.find(opened, wanted - {term}).found:
                return self.written(opened, wanted)
            if (slope := mean_slope(monomial - term)) != 0:
                return Findings({term: coefficient * slope}, random_slopes=atoms(monomial - term))
        return Findings(leftovers={monomial: coefficient})

    def opened(self, monomial: Monomial, coefficient: float) -> Polynomial | None:
        """The monomial with a variable replaced by its definition, if that could reveal a term."""
        for atom, power in sorted(monomial, key=hash) if self.substitutions < MAX_SUBSTITUTIONS else ():
            if power in POWERS and self.may_hold_a_term(atom):
                return self.substituted({monomial: coefficient}, atom)
        return None

    def may_hold_a_term(self, atom: Node) -> bool:
        if is_variable(atom):
            return atom not in self.terms.whole and not self.terms.inputs.isdisjoint(walk([atom]))
        # The lag of an outcome with own lags is itself a term of its equation.
        inner = time_input(atom) if atom.op in OVER_TIME and atom not in self.terms.atoms else atom
        plain = is_variable(inner) and inner.args[0].op != "solved" and atom is not inner
        return plain and self.may_hold_a_term(inner) and any(a.op in OVER_TIME for a in self.terms.atoms)


def mean_slope(monomial: Monomial) -> float:
    """NaN where the slope has no one mean."""
    if any(atom.op == "noise" for atom in atoms(monomial)):
        return 0.0
    mean = mean_given(as_node(monomial))
    return mean.data if mean is not None and mean.op == "constant" else math.nan
