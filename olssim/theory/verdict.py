"""The Gauss-Markov verdict on one OLS term, and its reason."""

from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

from scipy.special import ndtr, stdtrit

from olssim.errors import listing
from olssim.language.folding import folded
from olssim.language.formula import INTERCEPT
from olssim.language.graph import ZERO, Node, constant, is_variable, variables_in, walk
from olssim.study.model import Estimator
from olssim.theory.exact import Average, Exact, Theory, conditioned
from olssim.theory.ties import outcome_variables
from olssim.theory.truth import read_equation

AT_THE_BOUND = 1 - 1e-8
SE_TOLERANCE = 0.01


class Simulated(NamedTuple):
    """A term's simulated bias."""

    value: float = nan
    mcse: float = nan
    replications: int = 0


@dataclass(frozen=True)
class Verdict:
    verdict: str
    efficiency: float
    classical_se: str
    broken: str
    reason: str


def beyond_chance(value: float, mcse: float, count: int) -> bool:
    """Beyond four Monte Carlo SEs, or as unlikely as that when few replications give the SE."""
    return count > 1 and abs(value) > mcse * -stdtrit(count - 1, ndtr(-4.0))


class Judge:
    """`simulated` has an entry for each reported term that has a truth."""

    def __init__(self, estimator: Estimator, theory: Theory, simulated: dict[str, Simulated]) -> None:
        self.layout = estimator.layout
        self.model = self.layout.model
        self.theory = theory
        self.facts = theory.facts
        self.simulated = simulated
        self.outcome = conditioned(estimator)
        self.equation = read_equation(self.model)
        read = self.equation.coefficients
        self.overruled = {
            term for term, node in estimator.truth.items() if term in read and node != constant(read[term])
        }
        self.infinite = "infinite" in self.facts or (self.outcome.form is None and self.outcome.tail <= 2)
        # Otherwise a mean that is off in one sample may be noise, as seen from the regressors.
        self.mean_is_known = self.outcome.has_covariance and not self.outcome.hidden

    def verdicts(self) -> dict[str, Verdict]:
        broken = ";".join(self.broken())
        found = {}
        for term in self.simulated:
            exact = self.theory.terms[term]
            verdict, reason = self.decide(term, exact)
            efficiency = nan
            if verdict in ("blue", "inefficient") and exact.efficiency:
                efficiency = 1.0 if verdict == "blue" else exact.efficiency.value
            found[term] = Verdict(verdict, efficiency, self.classical_se(exact), broken, reason)
        return found

    def decide(self, term: str, exact: Exact) -> tuple[str, str]:
        subject = self.subject(term)
        if self.infinite:
            return "undefined", "The errors have infinite variance, so the theorem does not apply."
        if not exact.count and not self.simulated[term].replications:
            return "undefined", f"No sample identifies {subject}: {self.why_unidentified()}."
        if exact.biased and self.mean_is_known:
            assert exact.bias is not None
            cause = self.cause(term)
            if not exact.either_sign or beyond_chance(*exact.bias, exact.count):
                about = "about " if exact.bias.mcse else ""
                return "biased", f"{cause}, so {subject} is biased by {about}{short(exact.bias.value)}."
            average = "though that averages to zero within Monte Carlo error"
            return "biased", f"{cause}, so {subject} is biased given the regressors, {average}."
        if exact.biased is not False:
            if self.shows_bias(term):
                bias, cause = self.simulated[term], self.cause(term)
                evidence = "the evidence is the simulation, beyond four Monte Carlo SEs"
                return "biased", f"{cause}, so {subject} is biased by about {short(bias.value)} ({evidence})."
            return "undetermined", f"{self.obstacle(term, exact)}, and the simulation shows no clear bias."
        if exact.noisy_truth:
            return (
                "undetermined",
                "OLS is unbiased, but the theorem's bound is not for a truth that has noise of its own.",
            )
        if exact.efficiency is None:
            return (
                "undetermined",
                "OLS is unbiased, but the error covariance is too large to compare it with GLS.",
            )
        trouble = listing([words for fact, words in TROUBLES.items() if fact in self.facts])
        if exact.efficiency.value < AT_THE_BOUND:
            share = percent(exact.efficiency.value)
            return (
                "inefficient",
                f"The errors {trouble}, so OLS is unbiased but GLS needs {share} of its variance.",
            )
        if trouble:
            return "blue", f"The errors {trouble}, but for this design OLS equals GLS, so it is still BLUE."
        if self.facts & {"curved", "endogenous", "misfit"}:
            return (
                "blue",
                f"{self.cause(term)}, but that does not reach {subject}, for which OLS is still BLUE.",
            )
        return "blue", "The errors have mean zero, one variance and no correlation, so OLS is BLUE."

    def shows_bias(self, term: str) -> bool:
        return beyond_chance(*self.simulated[term])

    def classical_se(self, exact: Exact) -> str:
        if exact.se_ratio is None or self.infinite or ("misfit" in self.facts and not self.mean_is_known):
            return "unknown"
        return compare_se(exact.se_ratio)

    def broken(self) -> list[str]:
        if self.mean_is_known:
            nonlinear = self.equation.curve != ZERO and bool(self.facts & {"curved", "misfit"})
            biased = any(exact.biased for exact in self.theory.terms.values())
            endogenous = "endogenous" in self.facts or (not nonlinear and (biased or "misfit" in self.facts))
        else:
            nonlinear = self.equation.bent or self.equation.curve != ZERO
            shown = any(map(self.shows_bias, self.simulated))
            endogenous = bool(self.users_of_outcome()) or (shown and not nonlinear)
        failed = {
            "linearity": nonlinear,
            "exogeneity": endogenous,
            "full_rank": "full_rank" not in self.facts,
            "homoscedasticity": "heteroscedastic" in self.facts and not self.infinite,
            "no_correlation": "correlated" in self.facts and not self.infinite,
            "finite_variance": self.infinite,
        }
        return [name for name, fails in failed.items() if fails]

    def subject(self, term: str) -> str:
        if term == INTERCEPT:
            return "the intercept"
        if term not in self.model.names:
            return term
        return (
            "the slope" if len(self.model.names) == 1 + self.model.has_intercept else f"the slope of {term}"
        )

    def why_unidentified(self) -> str:
        names = [term for term, exact in self.theory.terms.items() if not exact.count]
        if "enough_rows" not in self.facts:
            return "there are fewer rows to fit than coefficients"
        if self.model.absorbed:
            return "its column adds nothing to the absorbed effects and the other terms"
        return (
            f"{listing(names)} are perfectly collinear"
            if names[1:]
            else "its column adds nothing to the others"
        )

    def regressors(self) -> dict[str, set[Node]]:
        columns = zip(self.model.names, self.model.columns, strict=True)
        return {name: set(walk([folded(node)])) for name, node in columns}

    def users_of_outcome(self) -> list[str]:
        outcomes = {folded(node) for node in outcome_variables(self.model) if node.draws}
        return [name for name, behind in self.regressors().items() if behind & outcomes]

    def selection(self) -> str:
        """What the choice of rows shares with the error, if anything."""
        behind = set(walk([folded(self.layout.kept)]))
        if any(folded(node) in behind for node in outcome_variables(self.model) if node.draws):
            return "the outcome itself"
        errors = walk(map(folded, self.equation.errors), lambda node: node in self.model.columns)
        shared = [node for node in errors if node.draws and node in behind and node not in self.model.columns]
        return f"{shared[0].data}, which is part of the error" if shared and is_variable(shared[0]) else ""

    def cause(self, term: str) -> str:
        """Why the error's mean is not zero given the regressors."""
        if users := self.users_of_outcome():
            verb = "is" if len(users) == 1 else "are"
            lagged = any(node.op == "lag" for node in self.regressors()[users[0]])
            source = "earlier errors" if lagged else "error"
            return f"{listing(users)} {verb} built from the outcome's own {source}"
        if selection := self.selection():
            return f"Which rows are kept depends on {selection}"
        if self.equation.bent:
            return "The outcome is not a linear function of the regressors plus an error"
        if self.equation.curve != ZERO:
            names = [variable.data for variable in variables_in([self.equation.curve])] or ["the row number"]
            return f"The equation has a part in {listing(names)} that the model's terms leave out"
        if term in self.overruled:
            return f"The equations imply another value than the truth that is given for {term}"
        if self.theory.error_mean:
            return f"The error's mean is {short(self.theory.error_mean)}, not zero"
        errors = [folded(node) for node in self.equation.errors]
        behind_errors = [node for node in walk(errors) if is_variable(node) or node.op == "draw"]
        for name, behind in sorted(self.regressors().items(), key=lambda item: item[0] != term):
            shared = [node for node in behind_errors if node in behind]
            if shared and is_variable(shared[0]) and shared[0].data != name:
                return f"{name} and the error both depend on {shared[0].data}"
            if shared and is_variable(shared[0]):
                return f"The error depends on {name}"
            if shared:
                left_out = [n.data for n in walk(errors) if is_variable(n) and shared[0] in n.draws]
                return f"{name} is correlated with {[*left_out, 'a draw'][0]}, which the model leaves out"
        if self.outcome.form is None:
            return "The error's mean cannot be derived"
        return "The error's mean is not zero in every row"

    def obstacle(self, term: str, exact: Exact) -> str:
        if self.outcome.form is None:
            return "The outcome is not linear in draws with known moments, so the bias cannot be derived"
        if not exact.count:
            return "Too few samples identify the term to derive its bias"
        return f"{self.cause(term)}, so the bias cannot be derived"


TROUBLES = {"heteroscedastic": "have unequal variances", "correlated": "are correlated"}


def compare_se(ratio: Average) -> str:
    gap = ratio.value - 1
    if abs(gap) <= SE_TOLERANCE:
        return "valid"
    if isnan(ratio.mcse) or abs(gap) < 3 * ratio.mcse:
        return "unknown"
    return "too small" if gap < 0 else "too large"


def short(value: float) -> str:
    return f"{value:#.3g}".rstrip(".")


def percent(share: float) -> str:
    """Never rounded to 0% or 100%, which would contradict the verdict."""
    if share < 0.001:
        return "under 0.1%"
    digits = next((d for d in range(7) if 1 <= round(100 * share, d) < 100), 1)
    return f"{100 * share:.{digits}f}%"
