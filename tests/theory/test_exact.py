"""Exact moments and the bound against dense algebra, with covariances written out independently."""

import numpy as np
import pytest
from helpers import measured, run, value, verdict
from pytest import approx
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf

from olssim.regression.covariance import covariance

N = 24
ROW = np.arange(1.0, N + 1)
X = np.column_stack([np.ones(N), np.sin(ROW) + ROW / 10])
x, EYE = X[:, 1], np.eye(N)


def same(labels):
    return np.equal.outer(labels, labels).astype(float)


def arma(ar=(), ma=()):
    return toeplitz(arma_acovf(np.r_[1, -np.array(ar)], np.r_[1, ma], N))


CONSECUTIVE, INTERLEAVED = same((ROW - 1) // 6), same(ROW % 5)
ERRORS = {
    "normal(0, 3)": 9 * EYE,
    "normal(0, exp(x))": np.diag(np.exp(2 * x)),
    "uniform(-1, 1) + x*t(5)": np.diag(1 / 3 + x**2 * 5 / 3),
    "mixture(normal(), normal(0, 5*abs(x)), 0.1)": np.diag(0.9 + 2.5 * x**2),
    "poisson(exp(x)) - exp(x)": np.diag(np.exp(x)),
    "where(uniform() < 0.2, normal(0, 3), laplace())": (0.2 * 9 + 0.8 * 2) * EYE,
    "normal(0, exp(normal(0, 0.5)))": np.exp(0.5) * EYE,
    "normal()^2 - 1": 2 * EYE,
    "normal(per=g) + normal()": CONSECUTIVE + EYE,
    "normal(per=h) + normal(0, abs(x))": INTERLEAVED + np.diag(x**2),
    "normal(per=g) + x*normal(per=g) + normal()": CONSECUTIVE * (1 + np.outer(x, x)) + EYE,
    "normal(per=g) + normal(per=groups(2)) + normal()": CONSECUTIVE + same(ROW > 12) + EYE,
    "normal(per=g) + normal(per=h) + normal()": CONSECUTIVE + INTERLEAVED + EYE,
    "normal(per=g)*normal()": EYE,
    "arma(ar=0.8)": arma([0.8]),
    "arma(ar=[0.5, -0.3], ma=0.6, noise=standardize(chisq(3)))": arma([0.5, -0.3], [0.6]),
    "arma(ma=[2, 0.5])": arma(ma=[2, 0.5]),
    "x*arma(ar=0.6) + normal()": np.outer(x, x) * arma([0.6]) + EYE,
    "arma(ar=0.6, within=g) + normal(per=g)": CONSECUTIVE * (arma([0.6]) + 1),
    "arma(ar=0.6) + arma(ma=-0.4) + normal(per=h)": arma([0.6]) + arma(ma=[-0.4]) + INTERLEAVED,
}


def study(error, **settings):
    variables = {"x": "sin(i) + i/10", "g": "groups(4)", "h": "i % 5", "y": f"1 + 2*x + {error}"}
    return run(n=N, **variables, **settings)


@pytest.mark.parametrize("error", ERRORS)
def test_variances_and_the_bound(error):
    w = ERRORS[error]
    estimators = {"ols": None, "gls": None, "wls": {"weights": "1/i"}, "ridge": {"penalty": 3}}
    results = study(error, estimators=estimators, replications=4000)
    centred = x - x.mean()
    slopes = {
        "ols": np.linalg.pinv(X)[1],
        "gls": np.linalg.solve(X.T @ np.linalg.solve(w, X), np.linalg.solve(w, X).T)[1],
        "wls": np.linalg.solve(X.T / ROW @ X, X.T / ROW)[1],
        "ridge": centred / (centred @ centred + 3 * x.var()),
    }
    for name, a in slopes.items():
        assert value(results, "exact_variance", estimator=name) == approx(a @ w @ a, rel=1e-9)
        assert value(results, "exact_bias", estimator=name) == approx(a @ (1 + 2 * x) - 2, abs=1e-10)
        simulated = measured(results, "variance", estimator=name)
        assert abs(simulated["value"] - a @ w @ a) < 4.5 * simulated["mcse"]
    variance, bound = (slopes[name] @ w @ slopes[name] for name in ("ols", "gls"))
    expected_classical = np.trace((EYE - X @ np.linalg.pinv(X)) @ w) / (N - 2) / (centred @ centred)
    ratio = expected_classical / variance
    found = verdict(results)
    assert found.efficiency == approx(bound / variance, rel=1e-8)
    assert found.verdict == ("blue" if bound > variance * (1 - 1e-9) else "inefficient")
    assert found.classical_se == (
        "valid" if abs(ratio - 1) < 0.01 else "too small" if ratio < 1 else "too large"
    )
    assert ("homoscedasticity" in found.broken) == (np.ptp(np.diag(w)) > 1e-9)
    assert ("no_correlation" in found.broken) == (np.abs(w - np.diag(np.diag(w))).max() > 1e-9)


def test_redrawn_regressors_match_the_closed_form():
    exact = measured(run(n=30, x="normal()", y="1 + 2*x + normal(0, 2)"), "exact_variance")
    assert exact["count"] == 2000
    assert 0 < exact["mcse"] < 0.01 * exact["value"]
    assert abs(exact["value"] - 4 / 27) < 4 * exact["mcse"]


def test_the_exact_variance_includes_that_of_the_conditional_bias():
    results = run(x="normal()", y="1 + 2*x + x^2 + normal(0, 0.1)", replications=20000)
    exact, simulated = measured(results, "exact_variance"), measured(results, "variance")
    assert abs(exact["value"] - simulated["value"]) < 4 * np.hypot(exact["mcse"], simulated["mcse"])
    assert verdict(results).verdict == "conditionally_biased"
    assert "no average bias detected" in verdict(results).reason


def test_a_singular_covariance_has_a_bound_in_the_limit():
    assert verdict(study("normal(per=g)")).efficiency == approx(0, abs=1e-9)
    trial = run(g="groups(8)", x="g > 4", y="x + normal(per=g)", estimators=["ols", "gls"])
    assert verdict(trial).verdict == "blue"
    assert value(trial, "se_failure_rate", estimator="gls") == 1


def test_past_the_dense_limit_the_run_finishes_and_says_what_is_missing(monkeypatch):
    monkeypatch.setattr(covariance, "DENSE_LIMIT", N - 1)
    error = "normal(per=g) + normal(per=h) + normal()"
    results = study(error, estimators=["ols", "gls"])
    a = np.linalg.pinv(X)[1]
    assert value(results, "exact_variance") == approx(a @ ERRORS[error] @ a)
    assert (verdict(results).verdict, verdict(results).broken) == ("undetermined", "no_correlation")
    assert value(results, "failure_rate", estimator="gls") == 1
    assert any("bound and gls are left out" in note for note in results.notes)


@pytest.mark.parametrize(
    ("error", "absent", "present"),
    [("cauchy()", ["bias", "variance"], ["median", "iqr"]), ("t(3)", ["variance", "mse"], ["bias"])],
)
def test_no_monte_carlo_se_where_its_moments_do_not_exist(error, absent, present):
    results = study(error)
    assert all(np.isnan(measured(results, name)["mcse"]) for name in absent)
    assert all(measured(results, name)["mcse"] > 0 for name in present)
