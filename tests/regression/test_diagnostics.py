"""Measures of fit and tests of residuals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import config, run, value
from numpy.testing import assert_allclose
from scipy import stats

import olssim
from olssim.dgp.sampling.sample import Sample
from olssim.regression.diagnostics.durbin_watson import quadratic_form_cdf
from olssim.runner.fitting import fit_batch
from olssim.runner.preview import one_sample
from olssim.study.config import read_study

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = dict(list(pd.read_csv(REFERENCE / "diagnostics.csv").groupby(["data", "model", "method"])))
TESTS = ["breusch_pagan", "white", "durbin_watson", "breusch_godfrey(2)", "reset", "jarque_bera"]
UNITLESS = ["r2", "adj_r2", "max_vif", "selected", *TESTS]


def read(name):
    if name == "long":
        return pd.concat([read("clustered"), read("heavy_tailed")], ignore_index=True)
    return pd.read_csv(REFERENCE / f"{name}.csv")


def computed(data, names, model="y ~ x1 + x2 + x3", method="ols", **options):
    return olssim.fit(model, data, method, statistics=list(names), **options).statistics


@pytest.mark.parametrize(("name", "model", "method"), sorted(CASES))
def test_against_r(name, model, method):
    rows = CASES[name, model, method]
    found = computed(
        read(name), rows.statistic, model, method, **({"weights": "w"} if method == "wls" else {})
    )
    assert_allclose(found.value, rows.value, rtol=1e-8)
    assert_allclose(found.p, rows.p, rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("method", ["ols", "huber", "ridge"])
def test_residuals_come_from_the_methods_coefficients(method):
    data = read("heavy_tailed")
    fitted = olssim.fit("y ~ x1", data, method, statistics=["r2", "sigma2", "jarque_bera", "breusch_pagan"])
    e = data.y - np.c_[np.ones(80), data.x1] @ fitted.table.estimate
    normality = stats.jarque_bera(e)
    expected = [1 - e @ e / (79 * data.y.var()), e @ e / 78, normality[0], 80 * data.x1.corr(e**2) ** 2]
    assert_allclose(fitted.statistics.value, expected, rtol=1e-10)
    assert_allclose(fitted.statistics.p.jarque_bera, normality[1], rtol=1e-8)


def test_r2_without_an_intercept_is_uncentred():
    data = {"x": [1, 2, 3, 4, 5], "y": [10, 11, 9, 10, 10]}
    assert computed(data, ["r2"], "y ~ x - 1").value.item() == pytest.approx(0.804, abs=5e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1e15, 0), (1e-9, 0), (1, 1e7)])
def test_units_and_offsets(unit, offset):
    data = read("clustered").assign(x3=lambda d: (d.x3 > 1) * 1.0)
    changed = data.assign(x1=data.x1 * unit + offset, x3=data.x3 / unit + offset, y=data.y * unit - offset)
    assert_allclose(computed(changed, UNITLESS), computed(data, UNITLESS), rtol=1e-5)


def test_redundant_terms_take_no_df():
    data = read("clustered")
    white = computed(data.assign(x1=data.x1 + 5000), ["white"], "y ~ x1 + I(x1^2)").loc["white"]
    assert white.p == pytest.approx(stats.chi2.sf(white.value, 4))
    binary = data.assign(x1=(data.x1 > 0) * 1.0, y=data.y + 1e8)
    assert computed(binary, ["reset"], "y ~ x1").value.isna().all()


def test_the_exact_distribution_keeps_its_digits_in_the_tail():
    for above, below, ratio in [
        (1, 1, 0.3),
        (1, 60, 0.01),
        (90, 3, 0.2),
        (40, 41, 1),
        (2, 1, 1e-6),
        (1, 1, 1e6),
    ]:
        weights = np.array([[1.0] * above + [-ratio] * below])
        assert_allclose(
            quadratic_form_cdf(weights), stats.f.cdf(ratio * below / above, above, below), rtol=1e-9
        )


@pytest.mark.parametrize("trouble", ["exact", "constant", "saturated", "no rows"])
def test_nothing_to_test_is_a_counted_failure(trouble):
    data = read("clustered")
    outcome = {"exact": 2 * data.x1 + 1e6, "constant": 0.1, "saturated": data.y[:4], "no rows": np.nan}[
        trouble
    ]
    fitted = olssim.fit("y ~ x1 + x2 + x3", data.assign(y=outcome), statistics=[*UNITLESS, "sigma2"])
    assert set(TESTS) <= set(fitted.failures)
    assert ("r2" in fitted.failures) == (trouble in ("constant", "no rows"))


def test_a_collinear_column_changes_only_what_is_about_the_columns():
    data = read("clustered").assign(z=lambda d: 2 * d.x1)
    names = ["r2", "adj_r2", "sigma2", *TESTS]
    assert_allclose(computed(data, names, "y ~ x1 + z + x2 + x3"), computed(data, names), rtol=1e-9)
    assert computed(data, ["max_vif", "selected"], "y ~ x1 + z").value.isna().all()


@pytest.mark.parametrize("x", ["normal()", "fixed(normal())"])
def test_a_batch_drops_rows_as_a_fit_does(x):
    estimators, top = {"ols": {"statistics": UNITLESS}}, {"keep": "x < 1.2"}
    study = read_study(config(112, "y ~ x + i", estimators, top=top, x=x, y="x + t(5)"))
    short, long = (
        fit_batch(study.scenarios[0].estimators[0], Sample(0, 112, 0, b), 0.95)[2:] for b in (1, 6)
    )
    for one, many in zip(short, long, strict=True):
        assert all(one.values[name][0] == many.values[name][0] for name in one.values)
    for b in range(6):
        data = one_sample(study, 1, b + 1).assign(row=np.arange(112.0)).query("x < 1.2")
        alone = computed(data, UNITLESS, "y ~ x + row")
        for name, column in (("statistic", alone.value), ("p", alone.p)):
            found = [np.resize(layer.values.get(name, np.nan), 6)[b] for layer in long]
            assert_allclose(found, column, rtol=1e-9)


def test_prediction_error_keeps_rows_by_the_same_rule():
    estimators, top = {"ols": {"statistics": ["prediction_error"]}}, {"keep": "i <= 20"}
    y = "x + normal(0, where(i <= 20, 1, 50))"
    results = run(estimators=estimators, replications=20000, top=top, x="fixed(normal())", y=y)
    assert value(results, "mean", term="prediction_error") == pytest.approx(1 + 2 / 20, abs=0.012)


@pytest.mark.parametrize(
    ("name", "model", "method"),
    [
        ("prediction_error", "y ~ x1", "ols"),
        ("max_vif", "y ~ 1", "ols"),
        ("white", "y ~ x1 | g", "ols"),
        ("durbin_watson", "y ~ x1", "lad"),
        ("reset", "y ~ x1", "ridge"),
    ],
)
def test_refusals(name, model, method):
    with pytest.raises(olssim.InputError, match="expected"):
        computed(read("clustered"), [name], model, method)


def test_an_intercept_alone_explains_exactly_nothing():
    for seed in range(10):
        data = {"y": np.random.default_rng(seed).normal(3, size=31)}
        assert list(computed(data, ["r2", "adj_r2"], "y ~ 1").value) == [0, 0]


def test_a_joint_test_fails_where_hotellings_df_are_zero():
    """With one residual df, eta is 2 for three slopes, and the df are eta - 2."""
    options = {"inference": ["hc2(df=satterthwaite)"], "statistics": ["f_test"]}
    variables = {"x": "normal(columns=3)", "y": "normal()"}
    study = read_study(config(n=5, model="y ~ x", estimators={"ols": options}, **variables))
    assert fit_batch(study.scenarios[0].estimators[0], Sample(0, 5, 0, 50), 0.95)[-1].failure.all()


def test_serial_correlation_is_not_tested_on_rounding():
    x = np.random.default_rng(0).normal(size=30)
    fit = olssim.fit("y ~ x", {"x": x, "y": 1 + 2 * x}, "ridge", penalty=5, statistics=["breusch_godfrey"])
    assert fit.statistics.isna().all(axis=None) and "breusch_godfrey" in fit.failures
