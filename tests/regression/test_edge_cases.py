import numpy as np
import pandas as pd
import pytest
from helpers import fit, pick, run, value
from numpy.testing import assert_allclose
from pytest import approx

from olssim import InputError

A = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [2.0, 1, 4, 3, 6]})


def noisy_data(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 41))
    columns = {"x": x, "z": z, "w": rng.uniform(1, 3, 41), "g": rng.integers(0, 7, 41)}
    return pd.DataFrame(columns | {"y": 1 + x - z + rng.standard_t(3, 41)})


@pytest.mark.parametrize("unit", [1, 1e15, 1e-9])
def test_the_units_of_x_change_neither_the_intercept_nor_t(unit):
    table = fit(A.assign(x=A.x * unit))
    assert table.estimate["Intercept"] == approx(0.2)
    assert table.estimate["x"] / table.se["x"] == approx(2.5)


@pytest.mark.parametrize("method", ["ols", "huber", "lad"])
def test_collinear_columns_get_no_estimates_and_the_others_do(method):
    table = fit(A.assign(z=2 * A.x), "y ~ x + z", method)
    assert list(table.failure) == ["NONE", "UNIDENTIFIED", "UNIDENTIFIED"]
    assert table.estimate["Intercept"] == approx(fit(A, method=method).estimate["Intercept"])


def test_a_message_names_collinear_columns():
    results = run(x="normal()", z="2*x", y="1 + x + normal()", model="y ~ x + z")
    assert "No estimates for x and z" in results.notes[0]
    assert value(results, "failure_rate") == 1
    assert value(results, "mean") is None


@pytest.mark.parametrize("kind", ["hc2", "hc3", "hc4", "hc5"])
def test_leverage_one_fails_the_standard_error_and_keeps_the_estimate(kind):
    table = fit({"x": [0, 0, 0, 0, 1], "y": [1, 2, 3, 4, 10]}, inference=[kind]).loc["x"]
    assert (table.estimate, table.se_failure) == (approx(7.5), "FULL_LEVERAGE")
    assert np.isnan(table.se)


def test_degenerate_clusters_fail_rather_than_reject():
    table = fit({"x": [0, 0, 0, 1, 1, 1], "y": [1, 2, 3, 2, 4, 6]}, inference=["cr1(x)"]).loc["x"]
    assert (table.estimate, table.se_failure) == (approx(2), "ZERO_SE")


def test_a_study_without_noise_gives_the_slope_and_no_standard_error():
    results = run(x="normal()", y="1 + 2*x + normal(0, 0)", estimators=["ols", "gls", "huber", "lad"])
    assert_allclose(pick(results.summary, term="x", measure="mean").value, [2] * 4)
    assert list(pick(results.summary, term="x", measure="se_failure_rate").value) == [1] * 4


def test_a_model_without_intercept():
    table = fit({"x": [1, 2, 3, 4, 5], "y": [10, 11, 9, 10, 10]}, "y ~ x - 1")
    assert table.estimate.to_dict() == {"x": approx(149 / 55)}


def test_as_many_rows_as_coefficients_leave_no_standard_error():
    table = fit({"x": [1, 2], "y": [1, 4]}).loc["x"]
    assert (table.estimate, table.se_failure) == (approx(3), "NO_DF")


def test_gls_weights_by_the_variance_and_not_the_sd():
    estimators = {"gls": None, "wls": {"weights": "1/x^4"}}
    estimates = run(x="uniform(1, 3)", y="1 + 2*x + normal(0, x^2)", estimators=estimators).estimates()
    gls, wls = (pick(estimates, estimator=name)[["estimate", "se"]] for name in estimators)
    assert_allclose(gls, wls, rtol=1e-9)


def test_rows_of_weight_zero_do_not_count():
    data = noisy_data(1).assign(w=lambda frame: frame.w * (frame.g > 1))
    for kind in ["classical", "hc3", "cr1(g)", "newey_west"]:
        whole, part = (fit(d, method="wls", weights="w", inference=[kind]) for d in (data, data[data.w > 0]))
        assert_allclose(whole[["estimate", "se", "df"]], part[["estimate", "se", "df"]])


def test_one_estimators_failure_does_not_touch_another():
    results = run(x="normal()", y="1 + 2*x + cauchy()", estimators=["gls", "lad"])
    assert value(results, "failure_rate", estimator="gls") == 1
    assert value(results, "failure_rate", estimator="lad") == 0
    assert set(pick(results.failures, estimator="gls").reason) == {"the error variance is infinite"}


def test_negative_weights_are_an_error():
    with pytest.raises(InputError, match="weights is -"):
        run(x="normal()", y="x + normal()", estimators={"wls": {"weights": "x"}})


def test_the_wild_bootstrap_covers_a_dropped_term_whose_truth_is_zero():
    estimators = {"pretest": {"inference": ["wild(draws=99)"]}}
    results = run(x="normal()", z="normal()", y="z + normal()", model="y ~ x + z", estimators=estimators)
    assert value(results, "se_failure_rate", estimator="pretest") == 0
    assert value(results, "coverage", estimator="pretest") > 0.9


def test_single_rows_of_a_series_are_not_resampled():
    with pytest.raises(InputError, match="destroys the order"):
        fit(A, method="prais_winsten", inference="pairs")
