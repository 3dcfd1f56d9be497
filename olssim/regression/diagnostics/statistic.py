"""What a statistic declares, what it is computed from, and the p-values of tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, erfc, fdtrc

from olssim.core.errors import listing
from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, Ints
from olssim.dgp.language.formula import Model
from olssim.regression.design.design import Design, Layout
from olssim.regression.estimators.base import Fit, Method, Option
from olssim.regression.inference.covariance_types import InferenceRequest


class Computed(NamedTuple):
    """All broadcast to (B,). A value that is not finite counts as undefined. Only a test has a p-value."""

    value: Floats
    p: Floats | None = None
    failure: Codes | Failure = Failure.NONE


@dataclass(frozen=True)
class Statistic:
    """`compute(context, **options)` gives `Computed` for a batch.

    A `joint` test is computed under each of the estimator's inference kinds that has a covariance, and takes
    that `request` too. With `variadic`, its one option takes all the unnamed arguments.
    `check(method, model, **options)` raises InputError where the statistic does not apply, and
    `caveat(model)` is anything that the reader of its value must be told.
    """

    name: str
    formula: str
    citation: str
    compute: Callable[..., Computed]
    options: dict[str, Option] = field(default_factory=dict)
    is_test: bool = False
    in_time_order: bool = False
    joint: bool = False
    variadic: bool = False
    check: Callable[..., None] | None = None
    reference: str = ""
    caveat: Callable[[Model], str] = lambda model: ""


@dataclass(frozen=True)
class Wanted:
    """One item of an estimator's `statistics`, under one inference kind if it is a joint test."""

    label: str
    statistic: str
    options: tuple[tuple[str, Any], ...] = ()
    request: InferenceRequest | None = None

    @property
    def inference(self) -> str:
        return self.request.label if self.request else ""


class Context:
    """One estimator's work on one batch. `design` and `fit` are for all the model's coefficients, in its
    order, whatever terms the config reports."""

    def __init__(self, method: Method, options: dict[str, Any], design: Design, fit: Fit) -> None:
        self.method = method
        self.options = options
        self.sample = design.sample
        self.layout = design.layout
        self.fits = {design.layout: (design, fit)}

    def fitted(self, positions: tuple[int, ...]) -> tuple[Design, Fit]:
        """The same fit, reporting these of the model's coefficients."""
        layout: Layout = self.layout.reporting(positions)
        if layout not in self.fits:
            design = Design(self.sample, layout)
            self.fits[layout] = design, self.method.fit(design, **self.options)
        return self.fits[layout]

    @cached_property
    def whole(self) -> tuple[Design, Fit]:
        return self.fitted(tuple(range(len(self.layout.model.names))))

    @property
    def design(self) -> Design:
        return self.whole[0]

    @property
    def fit(self) -> Fit:
        return self.whole[1]


STATISTICS: dict[str, Statistic] = {}


def register(statistic: Statistic) -> None:
    STATISTICS[statistic.name] = statistic


def caveats(method: Method, statistics: Sequence[Wanted], model: Model) -> list[str]:
    found = [STATISTICS[wanted.statistic].caveat(model) for wanted in statistics]
    on_residuals = [w.label for w in statistics if STATISTICS[w.statistic].is_test and not w.request]
    if on_residuals and not method.has_known_weights:
        found.append(
            f"The p-values of {listing(on_residuals)} assume least-squares residuals with known weights, so "
            f"after {method.name} they need not have their nominal size."
        )
    return list(dict.fromkeys(filter(None, found)))


def chi_squared_tail(df: Ints, value: Floats) -> Floats:
    df, value = np.broadcast_arrays(df, value)
    p, one = np.empty(value.shape), df == 1
    p[one] = erfc(np.sqrt(value[one] / 2))  # here chdtrc takes several times as long as a small fit
    p[~one] = chdtrc(df[~one], value[~one])
    return p


def f_tail(count: Ints, df: Floats | Ints, value: Floats) -> Floats:
    """On `count` and `df` degrees of freedom, of which the second may be infinite."""
    count, df, value = np.broadcast_arrays(count, df, value)
    p: Floats = fdtrc(count, df, value)
    limit = np.isinf(df)
    p[limit] = chi_squared_tail(count[limit], count[limit] * value[limit])
    return p
