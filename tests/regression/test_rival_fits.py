"""mm, quantile, minimax, tls, endpoints and split_means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit, measured, run, value
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import olssim

REFERENCE = Path(__file__).parent.parent / "reference"
VALUES = pd.read_csv(REFERENCE / "robust.csv").fillna({"options": ""})
CASES = dict(iter(VALUES.groupby(["data", "method", "options"])))
LINES = ["endpoints", "split_means"]


def frame(**columns):
    return pd.DataFrame(columns, dtype=float)


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_agrees_with_r(case):
    data, method, options = case
    model = "y ~ x1" if method in LINES else "y ~ x1 + x2 + x3"
    settings = dict([options.split("=")] if options else [])
    table = fit(pd.read_csv(REFERENCE / f"{data}.csv"), model, method, **settings)
    for column in ["estimate", "se"]:
        assert_allclose(table[column], CASES[case][column], rtol=1e-8 if table.se.isna().all() else 1e-5)


def test_mm_without_residual_scale():
    table = fit(frame(x=range(1, 8), y=[2, 4, 6, 8, 10, 12, 50]), method="mm")
    assert_allclose(table.estimate, [0, 2], atol=1e-12)
    assert set(table.se_failure) == {"ZERO_SE"}


def test_mm_converges_one_row_short_of_an_exact_fit():
    table = fit(frame(x=range(1, 9), y=[0, 1, 0, 0, 1, 0, 1, 0]), method="mm")
    assert set(table.failure) == set(table.se_failure) == {"NONE"}


@pytest.mark.parametrize("method", ["mm", "minimax", "tls", *LINES])
def test_a_study_without_noise(method):
    results = run(estimators=[method], replications=20, x="normal()", y="1 + 2*x + normal(0, 0)")
    estimates = results.estimates()
    assert_allclose(estimates.estimate, np.where(estimates.term == "x", 2, 1), rtol=1e-12)


@pytest.mark.parametrize("n", [100, 2500])
@pytest.mark.parametrize("wild", [-20, 1e12, 1e200])
def test_mm_ignores_outliers_of_high_leverage(n, wild):
    x, e = np.random.default_rng(0).normal(size=(2, n))
    bad = np.arange(n) < 0.3 * n
    slope = fit(frame(x=x + 8 * bad, y=np.where(bad, wild, 2 * x + e)), method="mm").loc["x"]
    assert abs(slope.estimate - 2) < 3 * slope.se < 5 / np.sqrt(n)


@pytest.mark.parametrize("method", ["mm", "minimax"])
def test_absorbed_effects_are_dummies(method):
    data = pd.read_csv(REFERENCE / "clustered.csv")
    data = data[data.duplicated("g", keep=False)]  # dummies would keep a lone row
    absorbed, dummies = (fit(data, model, method).loc["x1"] for model in ("y ~ x1 | g", "y ~ x1 + C(g)"))
    assert_allclose([absorbed.estimate, absorbed.se], [dummies.estimate, dummies.se], rtol=1e-6)


@pytest.mark.parametrize("kind", ["continuous", "discrete x", "all discrete"])
@pytest.mark.parametrize(("n", "k"), [(6, 1), (12, 3), (40, 4), (300, 12)])
def test_minimax_solves_the_linear_programme_and_favours_no_direction(kind, n, k):
    rng = np.random.default_rng(n)
    names = [f"x{j}" for j in range(k)]
    model = "y ~ " + " + ".join(names)
    for _ in range(3):
        x = (
            rng.normal(size=(n, k))
            if kind == "continuous"
            else rng.permuted(np.indices((n, k))[0] % 3, axis=0)
        )
        y = rng.integers(0, 3, n) if kind == "all discrete" else rng.standard_t(3, n)
        data, x = pd.DataFrame(x, columns=names).assign(y=y), np.column_stack([np.ones(n), x])
        estimate = fit(data, model, "minimax").estimate
        bounds = np.column_stack([np.vstack([x, -x]), -np.ones(2 * n)])
        best = linprog(np.eye(k + 2)[-1], bounds, np.r_[y, -y], bounds=(None, None)).fun
        assert_allclose(np.abs(y - x @ estimate).max(), best, rtol=1e-9)
        mirrored = fit(data.assign(y=-y).sample(frac=1, random_state=1), model, "minimax").estimate
        assert_allclose(-mirrored, estimate, atol=1e-9)


def test_minimax_gives_each_group_its_midrange():
    data = frame(g=[1, 1, 1, 2, 2, 2, 3, 3, 3, 4], y=[0, 1, 10, 3, 4, 7, 1, 1, 2, 9])
    assert_allclose(fit(data, "y ~ C(g) - 1", "minimax").estimate, [5, 5, 1.5, 9])


@pytest.mark.parametrize("height", [1, 2], ids=["round", "upright"])
@pytest.mark.parametrize("offset", [0, 1000.1])
def test_tls_fails_where_no_slope_is_best(height, offset):
    data = frame(x=[-1, 1, 0, 0], y=[0, 0, -height, height]) + offset
    assert set(fit(data, method="tls").failure) == {"NO_FINITE_FIT"}


def test_tls_runs_from_ols_to_the_reverse_regression():
    data = frame(x=[1, 2, 3, 4, 5], y=[2, 1, 4, 3, 6])
    slopes = [fit(data, method="tls", ratio=ratio).estimate["x"] for ratio in (1e30, 1e-30)]
    assert_allclose(slopes, [1, 1.48], rtol=1e-12)


def test_tls_with_absorbed_effects_is_tls_within_groups():
    data = pd.read_csv(REFERENCE / "clustered.csv")
    within = data - data.groupby("g").transform("mean")
    wanted = fit(within, "y ~ x1 + x2 - 1", "tls").estimate
    assert_allclose(fit(data, "y ~ x1 + x2 | g", "tls").estimate, wanted, rtol=1e-10)


@pytest.mark.parametrize(("method", "wanted"), [("endpoints", [-1, 3]), ("split_means", [-1.32, 4.24 / 1.2])])
def test_tied_rows_count_alike(method, wanted):
    # The halves' means are (1.2, 2.92) and (2.4, 7.16): the two rows at x = 2 are a quarter in the lower.
    data = frame(x=[1, 1, 2, 2, 3], y=[1, 3, 6, 7.2, 8])
    for rows in (data, data[::-1]):
        assert_allclose(fit(rows, method=method).estimate, wanted)


@pytest.mark.parametrize("method", LINES)
@pytest.mark.parametrize("model", ["y ~ x + z", "y ~ 1", "y ~ x + z - 1", "y ~ x | z"])
def test_lines_need_an_intercept_and_one_slope(method, model):
    with pytest.raises(olssim.InputError, match="expected"):
        fit(frame(x=[1, 2, 4], z=[0, 1, 1], y=[1, 2, 3]), model, method)


def test_exact_moments_of_the_lines():
    results = run(n=10, estimators=LINES, replications=2000, x="i", y="1 + 2*x + normal(0, i)")
    for method, variance in [("endpoints", (1 + 100) / 9**2), ("split_means", 385 / 25**2)]:
        assert_allclose(value(results, "exact_variance", estimator=method), variance)
        simulated = measured(results, "variance", estimator=method)
        assert abs(simulated["value"] - variance) < 4 * simulated["mcse"]


def test_the_lines_are_unbiased_with_ties_and_dropped_rows():
    x = "1e6 + choice([1, 2, 4])"
    results = run(n=9, estimators=LINES, top={"keep": "uniform() < 0.7"}, x=x, y="1 + 2*x + normal()")
    for method in LINES:
        for term in ("Intercept", "x"):
            assert value(results, "exact_bias", term=term, estimator=method) == 0
