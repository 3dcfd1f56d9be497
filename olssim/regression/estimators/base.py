"""What a method declares, and what its fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Floats, Ints
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.formula import Model
from olssim.dgp.language.graph import Node
from olssim.regression.design.qr import QR, Projection

# What a config may say of any estimator, so no method has an option of these names.
COMMON_KEYS = ("method", "model", "truth", "keep", "contrasts", "inference", "statistics")


@dataclass(frozen=True)
class Option:
    """An option of a method, an inference kind or a statistic. By `kind`, its function receives:

    number     a float in `domain`
    flag       a bool
    word       one of `words`, which the other kinds take too, besides their own values
    column     a Node, for `design.column` or `design.groups`; `weights` also drops the rows where it is 0
    terms      `Columns`, from any terms of a formula
    selection  the positions of some of the model's terms
    anything   a number, a flag, a text or a list of those
    sample     `Columns` of every variable; the config does not give it

    `implies(model, positions)` widens a selection to the terms that must go with it.
    """

    kind: Literal["number", "flag", "word", "column", "weights", "terms", "selection", "anything", "sample"]
    default: Any = None
    domain: Domain = Domain.FINITE
    words: tuple[str, ...] = ()
    required: bool = False
    implies: Callable[[Model, tuple[int, ...]], tuple[int, ...]] | None = None


class Columns(NamedTuple):
    names: tuple[str, ...]
    nodes: tuple[Node, ...]


class Variance(NamedTuple):
    """Squared standard errors, their degrees of freedom, and why they fail. All broadcast to (B, t).
    `matrix` gives the whole covariance, (B, t, t), for joint tests."""

    value: Floats
    df: Floats | Ints
    failure: Codes | Failure = Failure.NONE
    matrix: Callable[[], Floats] | None = None


def spherical(qr: QR, sigma2: Floats, df: Floats | Ints) -> Variance:
    """sigma2 (B,) times inverse(X'X), with df (B or 1,)."""

    def matrix() -> Floats:
        return sigma2[:, None, None] * (qr.directions @ qr.directions.transpose(0, 2, 1))

    return Variance(sigma2[:, None] * qr.unit_variance, df[:, None], matrix=matrix)


def from_basis(qr: QR, covariance: Floats, df: Floats | Ints, failure: Codes) -> Variance:
    """From the covariance (B, k, k) of the coordinates in the basis Q, and its failures (B,)."""
    half = qr.directions @ covariance
    value = (half * qr.directions).sum(axis=2)
    return Variance(value, df[:, None], failure[:, None], lambda: half @ qr.directions.transpose(0, 2, 1))


class LeastSquares(NamedTuple):
    """A least-squares solution, as sandwich estimators need it: the estimates are the factor's influence
    times an outcome whose errors the residuals estimate. For a weighted fit, both are after multiplying each
    row by its `roots` (B or 1, n), the square roots of the weights."""

    qr: QR
    projection: Projection
    df: Ints
    roots: Floats | None = None


@dataclass(frozen=True)
class Fit:
    """`estimate` is (B or 1, t), and NaN for a term that is not identified; `failure` adds other reasons,
    and `messages` explains them further, by replication.

    A standard error that is at most `rounding` is zero but for rounding, and fails. A term that the method
    has `dropped` has estimate 0, standard error 0 and no failure. A least-squares method can `solve` for the
    `solution` that sandwiches and diagnostics read.
    """

    estimate: Floats
    failure: Codes | Failure = Failure.NONE
    classical: Callable[[], Variance] | None = None
    rounding: Floats | float = 0.0
    solve: Callable[[], LeastSquares] | None = None
    se_failure: Codes | Failure = Failure.NONE
    dropped: np.ndarray | None = None
    messages: dict[int, str] = field(default_factory=dict)

    @cached_property
    def solution(self) -> LeastSquares | None:
        return self.solve() if self.solve else None


@dataclass(frozen=True)
class Method:
    """`fit(design, **options)` fits a batch.

    formula, df, citation, reference, example: for the reference page. `example` holds options that suit
        the model y ~ x + z, or y ~ x, with weights w, groups g and instruments u and v; tests use it too.
    inference: "robust" if sandwich estimators apply, "classical" if only its own standard error does.
    exact_variance(design, covariance, **options): for a method that is linear in the outcome, the estimates'
        variances given the regressors; None for options that make it nonlinear.
    check(model, **options): raises InputError for a model or options that it cannot fit.
    tail(layout, **options): the order from which its estimates have no moments, whatever the errors.
    quantile(**options): the conditional quantile that it estimates, or None for the equation's coefficients.
    in_time_order: whether its rows are a series, which resampling single rows would destroy.
    by_products: whether its estimates depend on the rows only through the cross-products of the model's
        columns and outcome, if nothing is absorbed. It must not count the rows or look for the intercept.
    linear: whether it is linear in the outcome, where that does not show from an `exact_variance`.
    resists_outliers: whether its estimates have moments even when the errors do not.
    regularised: whether it fits collinear columns, so that a formula's redundant ones stay.
    absorbs: whether it takes absorbed effects.
    sensitive_to: those of "units", "outcome units", "offsets" and "order" (of the rows) to which it is not
        equivariant.
    cost: its time against that of OLS, roughly, for dividing the work.
    version: changes whenever a plug-in's code does.
    """

    name: str
    formula: str
    citation: str
    fit: Callable[..., Fit]
    options: dict[str, Option] = field(default_factory=dict)
    inference: Literal["robust", "classical", "none"] = "classical"
    df: str = "n - k"
    reference: str = ""
    example: dict[str, Any] = field(default_factory=dict)
    exact_variance: Callable[..., Floats | None] | None = None
    check: Callable[..., None] | None = None
    tail: Callable[..., float] | None = None
    quantile: Callable[..., float | None] | None = None
    in_time_order: bool = False
    by_products: bool = False
    linear: bool = False
    resists_outliers: bool = False
    regularised: bool = False
    absorbs: bool = True
    sensitive_to: tuple[str, ...] = ()
    cost: float = 1
    version: str = ""


METHODS: dict[str, Method] = {}


def register(method: Method) -> None:
    METHODS[method.name] = method


def failing(condition: Any, failure: Failure) -> Codes:
    """A failure of every term, in the replications where the condition (B or 1,) holds."""
    return (condition * np.uint8(failure))[:, None]
