"""Instrumental and feasible GLS methods, which all rest on an earlier regression."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import config, fit, pick, value
from numpy.testing import assert_allclose

import olssim
from olssim.regression.estimators import METHODS
from olssim.runner.preview import one_sample
from olssim.study.config import read_study

REFERENCE = Path(__file__).parent.parent / "reference"
VALUES = pd.concat(pd.read_csv(REFERENCE / f"two_step_{source}.csv") for source in ("r", "linearmodels"))
CASES = dict(
    iter(VALUES.fillna({"options": ""}).groupby(["data", "model", "method", "options", "inference"]))
)
INSTRUMENTS = pd.read_csv(REFERENCE / "instruments.csv", index_col="data")
NUMBERS = ["estimate", "se", "df"]
IV = {"endogenous": "x1", "instruments": "z1 + z2 + z3"}
OPTIONS = {"2sls": IV, "liml": IV, "fgls": {}, "prais_winsten": {}, "random_effects": {"group": "g"}}
INSTRUMENTAL = pytest.mark.parametrize("method", ["2sls", "liml"])


def load(name="clustered"):
    return pd.read_csv(REFERENCE / f"{name}.csv").join(INSTRUMENTS.loc[name].reset_index(drop=True))


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_agrees_with_the_reference(case):
    data, model, method, options, inference = case
    settings = dict(option.split("=") for option in options.split(", ") if option)
    table = fit(load(data), model, method, inference=[inference], **settings)
    expected = CASES[case][NUMBERS]
    if "|" in model and inference == "hc1":  # estimatr counts lone rows in the n of n / (n - k)
        expected = expected.assign(se=expected.se * np.sqrt(load(data).duplicated("g", keep=False).mean()))
    assert_allclose(table[NUMBERS], expected, rtol=1e-8)


@pytest.mark.parametrize("method", OPTIONS)
def test_an_exact_fit_keeps_its_estimates(method):
    data = load()
    table = fit(data.assign(y=1 + 2 * data.x1), "y ~ x1", method, **OPTIONS[method])
    assert_allclose(table.estimate, [1, 2])
    assert set(table.se_failure) == {"ZERO_SE"}


@pytest.mark.parametrize("method", OPTIONS)
def test_collinear_terms_fail_and_leave_the_others(method):
    data = load()
    table = fit(data.assign(twice=2 * data.x2), "y ~ x1 + x2 + twice", method, **OPTIONS[method])
    assert list(table.failure) == ["NONE", "NONE", "UNIDENTIFIED", "UNIDENTIFIED"]
    assert_allclose(table[NUMBERS][:2], fit(data, "y ~ x1 + x2", method, **OPTIONS[method])[NUMBERS][:2])


@pytest.mark.parametrize("method", OPTIONS)
def test_a_contrast_is_a_coefficient_of_the_model_rewritten(method):
    data, options = load(), OPTIONS[method] | {"inference": ["hc3"]}
    table = fit(data, "y ~ x1 + x2", method, contrasts={"sum": "Intercept + 3*x1"}, **options)
    moved = fit(data.assign(x1=data.x1 - 3), "y ~ x1 + x2", method, **options)
    assert_allclose(table[NUMBERS].loc["sum"], moved[NUMBERS].loc["Intercept"])


@pytest.mark.parametrize("method", OPTIONS)
@pytest.mark.parametrize("fixed", ["", "z", "zxg", "zy"])
def test_shared_columns_and_batch_length_change_nothing(method, fixed):
    variables = {"z": "normal()", "x": "z + normal()", "g": "poisson(9)", "y": "z + sin(i) + normal()"}
    variables |= {name: f"fixed({variables[name]})" for name in fixed}
    options = {"endogenous": "x", "instruments": "z + I(z^3)"} if OPTIONS[method] is IV else OPTIONS[method]
    study = config(70, estimators={method: options | {"inference": ["classical", "hc3"]}}, **variables)
    short, long = (olssim.run(study, replications=count, jobs=1).estimates() for count in (1, 40))
    pd.testing.assert_frame_equal(short, long[long.replication == 1].reset_index(drop=True), check_exact=True)
    last = one_sample(read_study(study), 1, 40)
    alone = fit(last, "y ~ x", method, inference=["hc3"], **options)
    assert_allclose(pick(long, replication=40, inference="hc3")[NUMBERS], alone[NUMBERS], rtol=1e-8)


@pytest.mark.parametrize("method", ["2sls", "liml", "fgls"])
@pytest.mark.parametrize("inference", ["classical", "hc2"])
def test_absorbed_effects_equal_dummies(method, inference):
    data = load("leverage")
    options = (OPTIONS[method] or {"variance": "x1 + x2"}) | {"inference": [inference]}
    absorbed = fit(data, "y ~ x1 + x2 | g", method, **options)[NUMBERS]
    assert_allclose(absorbed, fit(data, "y ~ x1 + x2 + C(g)", method, **options).loc[["x1", "x2"], NUMBERS])


@INSTRUMENTAL
@pytest.mark.parametrize(
    ("endogenous", "instruments", "message"),
    [
        ("x1 + x2", "z1", "too few instruments: 1 "),
        ("x1", "x2", "too few instruments: 0 "),
        ("x1", "x1 + z1", "both endogenous and an instrument"),
        ("Intercept", "z1", "only slopes"),
    ],
)
def test_impossible_instruments_are_refused(method, endogenous, instruments, message):
    with pytest.raises(olssim.InputError, match=message):
        fit(load(), "y ~ x1 + x2", method, endogenous=endogenous, instruments=instruments)


@INSTRUMENTAL
def test_redundant_instruments_change_nothing(method):
    more = IV | {"instruments": "x2 + z1 + I(2*z1) + z2 + z3"}
    one, other = (
        olssim.fit("y ~ x1 + x2", load(), method, statistics=["first_stage_f"], **o) for o in (IV, more)
    )
    assert_allclose(one.table, other.table)
    assert_allclose(one.statistics.value, other.statistics.value)


@INSTRUMENTAL
def test_collinear_endogenous_terms_leave_the_others(method):
    data = load().assign(twice=lambda data: 2 * data.x1)
    table = fit(data, "y ~ x2 + x1 + twice", method, **IV | {"endogenous": "x1 + twice"})
    assert list(table.failure[2:]) == ["UNIDENTIFIED"] * 2
    assert_allclose(table[NUMBERS][:2], fit(data, "y ~ x2 + x1", method, **IV)[NUMBERS][:2])


@INSTRUMENTAL
def test_an_instrument_orthogonal_to_the_regressor_identifies_nothing(method):
    data = pd.DataFrame({"x": [-0.3, -0.1, 0.1, 0.3], "z": [0.7, 0.1, 0.1, 0.7], "y": [2, 1, 4, 3]})
    table = fit(data, "y ~ x", method, endogenous="x", instruments="z")
    assert table.failure["x"] == "UNIDENTIFIED"
    assert table.se.isna().all()


def test_as_many_instruments_as_rows():
    data = load()[:4]
    assert_allclose(fit(data, "y ~ x1", "2sls", **IV)[NUMBERS], fit(data, "y ~ x1")[NUMBERS])
    assert set(fit(data, "y ~ x1", "liml", **IV).failure) == {"TOO_FEW_ROWS"}


@INSTRUMENTAL
def test_first_stage_f_is_the_smallest(method):
    data, options = load("leverage"), IV | {"endogenous": "x1 + x2", "statistics": ["first_stage_f"]}
    tests = [
        smf.ols(f"{x} ~ x3 + z1 + z2 + z3", data).fit().compare_f_test(smf.ols(f"{x} ~ x3", data).fit())[0]
        for x in ("x1", "x2")
    ]
    assert_allclose(
        olssim.fit("y ~ x1 + x2 + x3", data, method, **options).statistics.value, min(tests), 1e-8
    )


def test_first_stage_f_needs_instruments():
    with pytest.raises(olssim.InputError, match="expected 2sls or liml"):
        fit(load(), "y ~ x1", statistics=["first_stage_f"])


@pytest.mark.parametrize(("method", "count", "tail"), [("2sls", 1, 1), ("2sls", 3, 3), ("liml", 3, 1)])
def test_tail(method, count, tail):
    variables = {"z": f"normal(columns={count})", "w": "normal()", "x": "z1 + normal()", "y": "x + normal()"}
    study = config(40, "y ~ x + w", {method: {"endogenous": "x", "instruments": "z + w"}}, **variables)
    [estimator] = read_study(study).scenarios[0].estimators
    assert METHODS[method].tail(estimator.layout, **dict(estimator.options)) == tail


def test_the_bundled_study_shows_what_it_says():
    results = olssim.run(
        Path(__file__).parents[2] / "configs/weak_instruments.yaml", replications=1000, jobs=1
    )

    def measure(name, estimator, count=15, strength=15):
        return value(results, name, estimator=estimator, K=count, strength=strength)

    assert measure("median_bias", "ols") > measure("median_bias", "2sls") > 0.3
    assert measure("median_bias", "2sls", count=3) < 0.15
    assert abs(measure("median_bias", "2sls", strength=300)) < 0.05
    assert abs(measure("median_bias", "liml")) < 0.06
    assert measure("iqr", "liml") > 2 * measure("iqr", "2sls")
    assert measure("coverage", "2sls") < 0.5


def test_fgls_fails_on_a_zero_residual():
    data = pd.DataFrame({"x": [0, 0, 0, 0, 1], "y": [1, 2, 3, 4, 10]})
    assert set(fit(data, "y ~ x", "fgls").failure) == {"ZERO_RESIDUAL"}


def test_fgls_models_the_variance_with_an_intercept_where_the_model_has_none():
    data = load()
    logs = np.log(smf.ols("y ~ x1 - 1", data).fit().resid ** 2)
    data["w"] = np.exp(-smf.ols("logs ~ x1", data.assign(logs=logs)).fit().fittedvalues)
    assert_allclose(
        fit(data, "y ~ x1 - 1", "fgls")[NUMBERS], fit(data, "y ~ x1 - 1", "wls", weights="w")[NUMBERS]
    )


@pytest.mark.parametrize("y", [3.0 ** np.arange(12) * (-1) ** np.arange(12), np.tile([1.0, -1.0], 6)])
def test_prais_winsten_fails_outside_the_stationary_range(y):
    assert list(fit(pd.DataFrame({"y": y}), "y ~ 1", "prais_winsten").failure) == ["EXPLOSIVE_AR"]


def test_prais_winsten_joins_the_rows_that_are_kept():
    data = load()
    gaps = data.assign(y=data.y.where(data.index % 7 > 0))
    one, other = (fit(frame, "y ~ x1", "prais_winsten")[NUMBERS] for frame in (gaps, gaps.dropna()))
    assert_allclose(one, other)


@pytest.mark.parametrize(("size", "failure"), [(30, "TOO_FEW_GROUPS"), (1, "TOO_FEW_ROWS")])
def test_random_effects_needs_both_variances(size, failure):
    data = load().assign(g=np.arange(60) // size)
    assert set(fit(data, "y ~ x1", "random_effects", group="g").failure) == {failure}
