"""What a method declares, and what its fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from olssim.design.factor import Factor, Projection
from olssim.failures import Failure
from olssim.kernels import Codes, Floats, Ints
from olssim.language.domains import Domain


@dataclass(frozen=True)
class Option:
    """An option of a method or of an inference kind. `words` are what it takes besides its kind of value."""

    kind: Literal["number", "flag", "column", "weights"]
    default: float | str | None = None
    domain: Domain = Domain.FINITE
    words: tuple[str, ...] = ()
    required: bool = False


class Variance(NamedTuple):
    """Squared standard errors, their degrees of freedom, and why they fail. All broadcast to (B, t)."""

    value: Floats
    df: Floats | Ints
    failure: Codes | Failure = Failure.NONE


class Solution(NamedTuple):
    """A least-squares solution, as sandwich estimators need it."""

    factor: Factor
    projection: Projection
    df: Ints


@dataclass(frozen=True)
class Fit:
    """`estimate` is (B or 1, t), and NaN for a term that is not identified; `failure` adds other reasons.
    A standard error that is at most `rounding` is zero but for rounding."""

    estimate: Floats
    failure: Codes | Failure = Failure.NONE
    classical: Callable[[], Variance] | None = None
    rounding: Floats | float = 0.0
    solution: Solution | None = None
    se_failure: Codes | Failure = Failure.NONE


@dataclass(frozen=True)
class Method:
    """`fit(design, **options)` fits a batch.

    `inference` is "robust" if sandwich estimators apply, "classical" if only its own standard error does.
    A method that is linear in the outcome has `exact_variance(design, covariance, **options)`, which gives
    the estimates' variances given the regressors, or None for options that make it nonlinear.
    `cost` is its time against that of OLS, roughly, for dividing the work.
    """

    name: str
    formula: str
    citation: str
    fit: Callable[..., Fit]
    options: dict[str, Option] = field(default_factory=dict)
    inference: Literal["robust", "classical", "none"] = "classical"
    exact_variance: Callable[..., Floats | None] | None = None
    cost: float = 1


METHODS: dict[str, Method] = {}


def register(method: Method) -> None:
    METHODS[method.name] = method


def failing(condition: Any, failure: Failure) -> Codes:
    """A failure of every term, in the replications where the condition (B or 1,) holds."""
    return (condition * np.uint8(failure))[:, None]
