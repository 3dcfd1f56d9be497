"""What a histogram can show, and what each quantity is compared with."""

from collections.abc import Callable
from functools import partial
from math import pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from olssim.core.kernels import Floats
from olssim.report.figures.choice import Series
from olssim.report.figures.replicated import against_truth, finite, simulated
from olssim.report.view import View

# From an axis's limits to points on it and the density there.
Curve = Callable[[float, float], tuple[Floats, Floats]]


class Row(NamedTuple):
    series: Series
    values: Floats
    mark: float | None = None
    curve: Curve | None = None


class Quantity(NamedTuple):
    """`mark` and `curve` name a row's in the legend."""

    title: str
    plural: str
    needs: str
    row: Callable[[View, Series], Row]
    mark: str = ""
    curve: str = ""
    remarks: tuple[str, ...] = ()
    curve_remarks: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None


def normal_curve(mean: float, sd: float, low: float, high: float) -> tuple[Floats, Floats]:
    z = np.linspace(max(-4, (low - mean) / sd), min(4, (high - mean) / sd), 120)
    return mean + sd * z, np.exp(-z * z / 2) / (sd * sqrt(2 * pi))


def t_curve(df: float, low: float, high: float) -> tuple[Floats, Floats]:
    if np.isinf(df):
        return normal_curve(0, 1, low, high)
    t = np.linspace(max(low, -12), min(high, 12), 200)
    return t, np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - betaln(0.5, df / 2)) / sqrt(df)


def uniform_curve(low: float, high: float) -> tuple[Floats, Floats]:
    return np.array([low, high]), np.ones(2)


def estimates(view: View, series: Series) -> Row:
    estimate = series.estimate
    truth, bias, sd = estimate.mean_truth, estimate.get("exact_bias"), estimate.get("exact_sd")
    row = Row(series, finite(simulated(view, estimate)), truth)
    if truth is None or bias is None or sd is None or sd.value <= 0:
        return row
    return row._replace(curve=partial(normal_curve, truth + bias.value, sd.value))


def standard_errors(view: View, series: Series) -> Row:
    sd = None if series.estimate.fit.lacks_variance else series.estimate.get("sd")
    return Row(series, finite(against_truth(view, series)["se"]), sd.value if sd else None)


def t_statistics(view: View, series: Series) -> Row:
    found = against_truth(view, series)
    usable = np.isfinite(found["t"])
    if not usable.any():
        return Row(series, np.empty(0))
    df = float(np.quantile(found["df"][usable], 0.5, method="lower"))
    return Row(series, found["t"][usable], 0.0, partial(t_curve, df))


def p_values(view: View, series: Series) -> Row:
    return Row(series, finite(against_truth(view, series)["p"]), curve=uniform_curve)


QUANTITIES = {
    "estimate": Quantity(
        "Sampling distributions",
        "estimates",
        "an estimator that gave some",
        estimates,
        mark="truth",
        curve="normal with the exact mean and variance",
        curve_remarks=("The estimates need not be normal.",),
    ),
    "se": Quantity(
        "Standard errors",
        "standard errors",
        "an `inference` that gives them",
        standard_errors,
        mark="SD of the estimates, which they should match",
    ),
    "t": Quantity(
        "t statistics",
        "t statistics",
        "a term with a truth, and an `inference` that is not a bootstrap",
        t_statistics,
        mark="zero",
        curve="the t distribution that the test assumes",
        remarks=("t is (estimate - truth) / SE.",),
        curve_remarks=("The curve has the median degrees of freedom.",),
    ),
    "p": Quantity(
        "P-values",
        "p-values",
        "a term with a truth, and an `inference` that tests it",
        p_values,
        curve="uniform, as for a valid test",
        remarks=("Each p-value tests the true value, not zero. A bar is 0.05 wide.",),
        limits=(0.0, 1.0),
    ),
}
