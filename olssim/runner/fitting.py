"""Fitting one estimator to one batch, with all its inference and statistics."""

from typing import NamedTuple

import numpy as np

from olssim.core.errors import Halted
from olssim.core.failures import OUT_OF_MEMORY, Failure, any_of
from olssim.core.kernels import Codes, Floats
from olssim.dgp.sampling.sample import Sample
from olssim.regression.design.design import Design
from olssim.regression.diagnostics import STATISTICS
from olssim.regression.diagnostics.statistic import Context, Wanted
from olssim.regression.estimators import METHODS
from olssim.regression.estimators.base import Fit
from olssim.regression.inference import BootstrapSetting, infer
from olssim.study.specification import Estimator
from olssim.theory.estimands import reported_truths


class Layer(NamedTuple):
    """The results for some terms under one inference kind, or under none. `failure` and the `values` are
    (B or 1, t), but a df may be (B or 1, 1). A value is NaN wherever there is a failure."""

    inference: str
    terms: tuple[str, ...]
    values: dict[str, Floats]
    failure: Codes
    messages: dict[int, str]


def fit_batch(estimator: Estimator, sample: Sample, level: float) -> list[Layer]:
    """The estimates, then a layer for each inference kind, then one for each statistic."""
    design, method, options = (
        Design(sample, estimator.layout),
        METHODS[estimator.method],
        dict(estimator.options),
    )
    terms, fit = design.layout.terms, method.fit(design, **options)

    def refit(other: Design) -> Fit:
        """A refit's failure leaves no message in the store, so no later run would know to try it again."""
        again = method.fit(other, **options)
        if OUT_OF_MEMORY in again.messages.values() and OUT_OF_MEMORY not in fit.messages.values():
            raise Halted(f"{estimator.label} ran out of memory in a refit; run again, with fewer --jobs")
        return again

    failure = failures_of(fit)
    layers = [Layer("", terms, blanked({"estimate": fit.estimate}, failure), failure, fit.messages)]
    setting = BootstrapSetting(
        refit, lambda: truth_values(estimator, sample), level, method.depends_only_on_cross_products
    )
    for request in estimator.inference:
        values, why = infer(request, design, fit, setting)
        if any_of(failure):
            values, why = blanked(values, failure), why * (failure == 0)
        layers.append(Layer(request.label, terms, blanked(values, why), why, {}))
    context = Context(method, options, design, fit)
    return layers + [statistic_layer(wanted, context, fit) for wanted in estimator.statistics]


def failures_of(fit: Fit) -> Codes:
    if not any_of(fit.failure) and np.isfinite(fit.estimate).all():
        return np.zeros(fit.estimate.shape, np.uint8)
    own = np.where(np.isinf(fit.estimate), Failure.OVERFLOW, np.isnan(fit.estimate) * Failure.UNIDENTIFIED)
    return np.where(fit.failure, fit.failure, own).astype(np.uint8)


def blanked(values: dict[str, Floats], failure: Codes) -> dict[str, Floats]:
    if not any_of(failure):
        return values
    return {name: x if name == "df" else np.where(failure, np.nan, x) for name, x in values.items()}


def truth_values(estimator: Estimator, sample: Sample) -> Floats:
    truths = reported_truths(estimator)
    columns = [sample[truths[t]][:, 0] if t in truths else np.full(1, np.nan) for t in estimator.layout.terms]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def statistic_layer(wanted: Wanted, context: Context, fit: Fit) -> Layer:
    """A statistic fails wherever the fit as a whole does."""
    whole = np.broadcast_to(fit.failure, fit.estimate.shape).min(axis=1).astype(np.uint8)
    values, failure = {}, whole
    if not whole.all():
        joint = {"request": wanted.request} if wanted.request else {}
        with np.errstate(all="ignore"):
            value, p, own = STATISTICS[wanted.statistic].compute(context, **joint, **dict(wanted.options))
        values = {"statistic": value} | ({} if p is None else {"p": p})
        undefined = ~np.isfinite(value if p is None else value + p) * np.uint8(Failure.UNDEFINED_STATISTIC)
        failure = np.where(whole, whole, np.where(own, own, undefined)).astype(np.uint8)
    columns = {name: np.asarray(x, float)[:, None] for name, x in values.items()}
    return Layer(
        wanted.inference, (wanted.label,), blanked(columns, failure[:, None]), failure[:, None], fit.messages
    )
