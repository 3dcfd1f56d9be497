"""What an inference kind declares, and the checks that every standard error passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from olssim.design.design import Design
from olssim.estimators.base import Fit, Option, Variance
from olssim.failures import Failure
from olssim.kernels import Codes, Floats
from olssim.language.domains import Domain

DF = Option("number", None, Domain.POSITIVE, words=("normal",))


@dataclass(frozen=True)
class Kind:
    """`variance(design, fit, **options)`. A robust kind needs a least-squares solution."""

    name: str
    formula: str
    df: str
    citation: str
    variance: Callable[..., Variance]
    options: dict[str, Option] = field(default_factory=dict)
    robust: bool = True


@dataclass(frozen=True)
class Request:
    """One item of an estimator's `inference`. `df` replaces the kind's own degrees of freedom."""

    label: str
    kind: str
    options: tuple[tuple[str, Any], ...] = ()
    df: float | None = None


class Uncertainty(NamedTuple):
    """`se` and `failure` are (B or 1, t), and `df` broadcasts to that."""

    se: Floats
    df: Floats
    failure: Codes


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    KINDS[kind.name] = kind


def infer(request: Request, design: Design, fit: Fit) -> Uncertainty:
    if fit.classical is None:  # the fit failed as a whole
        return Uncertainty(fit.estimate, np.full((1, 1), np.nan), np.zeros(fit.estimate.shape, np.uint8))
    with np.errstate(all="ignore"):
        variance = KINDS[request.kind].variance(design, fit, **dict(request.options))
        se = np.sqrt(variance.value)
    failure = np.zeros(se.shape, np.uint8)
    sound = (se > fit.rounding) & (se < np.inf)
    if not sound.all():
        failure[~sound] = Failure.ZERO_SE
        failure[np.isinf(se)] = Failure.OVERFLOW
    for reason in (variance.failure, fit.se_failure):
        if np.any(reason):
            failure = np.where(reason, reason, failure).astype(np.uint8)
    if failure.any():
        se = np.where(failure, np.nan, se)
    df = np.asarray(variance.df, float) if request.df is None else np.full((1, 1), request.df)
    return Uncertainty(se, df, failure)


def classical(design: Design, fit: Fit) -> Variance:
    assert fit.classical is not None
    return fit.classical()


register(
    Kind(
        "classical",
        "The method's usual standard error; for least squares, RSS / (n - k) times inverse(X'X).",
        "n - k",
        "Gauss 1823",
        classical,
        robust=False,
    )
)
