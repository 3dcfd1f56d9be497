"""Why the Gauss-Markov theorem does not cover a rival of OLS."""

from olssim.dgp.language.graph import ONE, Node, variables_in, walk
from olssim.regression.design.design import Layout
from olssim.regression.estimators import METHODS
from olssim.study.specification import Estimator

NONLINEAR = "is not linear in the outcome"
PLUG_IN = "is a plug-in, so it may be biased, nonlinear in the outcome, or use more than the regressors"
ANOTHER_OUTCOME = "fits another outcome"
OTHER_ROWS = "uses other rows"
MORE_INFORMATION = "uses information beyond the regressors of OLS"
ANOTHER_MODEL = "fits another model, so given the regressors it is unbiased only for some coefficient values"
ANOTHER_CONTRAST = "estimates another contrast, so it is unbiased only for some coefficient values"
BIASED = "is biased given the regressors"
SHRINKS = "shrinks the coefficients, so it is unbiased only for some of their values"


def unmet_condition(ols: Estimator, rival: Estimator, term: str, is_biased: bool) -> str:
    """Words that follow the rival's label. Empty if it is linear and unbiased on what OLS sees."""
    own, other = ols.layout, rival.layout
    method, options = METHODS[rival.method], dict(rival.options)
    inputs = _inputs_beyond(own, other)
    if method.is_plugin:
        return PLUG_IN
    if not method.is_linear(options):
        return NONLINEAR
    if other.model.outcome != own.model.outcome:
        return ANOTHER_OUTCOME
    if not inputs.isdisjoint(variables_in([own.model.outcome])) and other.model == own.model:
        return NONLINEAR  # it weights or picks its rows by the outcome
    if _conditions(own.kept) - _conditions(other.kept):
        return OTHER_ROWS
    if any(node.op == "draw" and node.draws for node in inputs):
        return MORE_INFORMATION
    if _fitted(own) - _fitted(other):
        return ANOTHER_MODEL
    if _contrast(own, term) != _contrast(other, term):
        return ANOTHER_CONTRAST
    if not method.is_unbiased(options):
        return BIASED if is_biased else SHRINKS
    return ""


def _conditions(kept: Node) -> set[Node]:
    """What a row must meet to be kept."""
    return {node for node in walk([kept], lambda node: node.op != "&") if node.op != "&"} - {ONE}


def _fitted(layout: Layout) -> set[Node]:
    """Absorbed effects hold an intercept."""
    model = layout.model
    return {*model.columns, *model.absorbed, *([ONE] if model.absorbed else [])}


def _contrast(layout: Layout, term: str) -> dict[Node, float]:
    weights = zip(layout.model.columns, layout.weights[layout.terms.index(term)], strict=True)
    return {column: weight for column, weight in weights if weight}


def _inputs_beyond(own: Layout, other: Layout) -> set[Node]:
    """What the other's columns, weights and choice of rows are built from, besides what OLS sees."""
    seen = _fitted(own) | _conditions(own.kept)
    seen |= set(variables_in(seen))
    used = [*_fitted(other), *other.extras, *_conditions(other.kept)]
    return set(walk(used, seen.__contains__)) - seen
