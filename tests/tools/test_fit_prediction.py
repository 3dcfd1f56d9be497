"""Predictions and their intervals, against statsmodels and against contrasts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import olssim

NEW = pd.DataFrame({"x": [-1, 0.5, 4], "town": ["Rome", "Oslo", "Rome"], "w": [1, 2, 4], "g": 3}, [*"abc"])


@pytest.mark.filterwarnings("ignore:.*covers only the uncertainty")
@pytest.mark.parametrize("formula", ["y ~ x*town", "y ~ x + I(x ** 2) + C(g)", "y ~ x - 1"])
@pytest.mark.parametrize("inference", ["classical", "hc3"])
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_match_statsmodels(data, formula, inference, weighted):
    options = {"method": "wls", "weights": "w"} if weighted else {}
    fit = olssim.fit(formula, data, inference=inference, **options)
    model = smf.wls(formula, data, weights=data.w if weighted else np.ones(len(data)))
    full = model.fit(cov_type="HC3" if inference == "hc3" else "nonrobust", use_t=True)
    wanted = full.get_prediction(NEW, weights=NEW.w.to_numpy() if weighted else 1).summary_frame(0.1)
    for interval, prefix in (("confidence", "mean"), ("prediction", "obs")):
        found = fit.predict(NEW, interval, 0.9)
        assert list(found.index) == [*"abc"]
        assert_allclose(
            found[["estimate", "low", "high"]], wanted[["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]]
        )


@pytest.mark.parametrize(
    "options",
    [
        *({"inference": kind} for kind in ("cr1(g)", "cr1(g, town)", "cr2(g)", "newey_west(2)", "pairs()")),
        {"inference": "hc2(df=satterthwaite)"},
        {"inference": "hc1(df=normal)"},
        *({"method": name} for name in ("huber", "lad", "mm", "fgls", "prais_winsten", "pretest")),
        {"method": "2sls", "endogenous": "x", "instruments": "u"},
    ],
    ids=str,
)
def test_a_confidence_interval_is_that_of_the_contrast(data, options):
    contrasts = {f"at{j}": f"Intercept + {x}*x" for j, x in enumerate(NEW.x)}
    fit = olssim.fit("y ~ x", data, contrasts=contrasts, **options)
    found = fit.predict(NEW, "confidence")
    assert_allclose(found, fit.table.iloc[2:][found.columns])


def test_a_large_offset_costs_no_interval(data):
    plain = olssim.fit("y ~ x", data, inference="hc1").predict(NEW, "confidence")
    moved = olssim.fit("y ~ x", data.assign(x=data.x + 1e9), inference="hc1")
    assert_allclose(moved.predict(NEW.assign(x=NEW.x + 1e9), "confidence"), plain, rtol=1e-4)


def test_aggregates_keep_their_fitted_values(data):
    centred = olssim.fit("y ~ I((x - mean(x)) / sd(x))", data)
    assert_allclose(centred.predict(NEW, "prediction"), olssim.fit("y ~ x", data).predict(NEW, "prediction"))


def test_a_new_row_keeps_its_weight_outside_the_kept_range(data):
    kept = olssim.fit("y ~ x", data, "wls", weights="w", keep="x < 1")
    subset = olssim.fit("y ~ x", data[data.x < 1], "wls", weights="w")
    assert_allclose(kept.predict(NEW, "prediction"), subset.predict(NEW, "prediction"))


def test_a_new_row_with_a_gap_has_no_prediction(data):
    fit = olssim.fit("y ~ x + town", data)
    found = fit.predict(NEW.assign(x=[np.nan, 0.5, 4], town=["Rome", None, "Rome"]), "prediction")
    assert found.iloc[:2].isna().all(axis=None)
    assert_allclose(found.iloc[2], fit.predict(NEW, "prediction").iloc[2])


def test_a_robust_prediction_interval_says_what_it_assumes(data):
    with pytest.warns(UserWarning, match="only the uncertainty of the fitted mean"):
        olssim.fit("y ~ x", data, inference="hc3").predict(NEW, "prediction")


@pytest.mark.parametrize(
    ("formula", "options", "rows", "interval", "words"),
    [
        ("y ~ town", {}, {"town": ["Olso"]}, None, "Did you mean 'Oslo'"),
        ("y ~ town", {"keep": "town != 'Rome'"}, NEW, None, "level of town 'Rome'"),
        ("y ~ C(g)", {}, {"g": [11]}, None, "level of g '11'"),
        ("y ~ z", {}, NEW, None, "no column 'z'"),
        ("y ~ x", {}, {"x": ["high"]}, None, "has text"),
        ("y ~ log(w)", {}, {"w": [-1]}, None, "undefined in row 1"),
        ("y ~ lag(x)", {}, NEW, None, "place or group"),
        ("y ~ mean(x, per=g)", {}, NEW, None, "place or group"),
        ("y ~ x | g", {"method": "huber"}, NEW, None, "absorbed"),
        ("y ~ x + I(2*x)", {}, NEW, None, "no estimate for x"),
        ("y ~ x", {}, NEW, "confidense", "Did you mean 'confidence'"),
        ("y ~ x", {"method": "huber"}, NEW, "prediction", "huber does not give"),
        ("y ~ x", {"method": "lasso"}, NEW, "confidence", "no standard error"),
        ("y ~ x", {"inference": "wild()"}, NEW, "confidence", "no interval"),
        ("y ~ x", {"inference": "pairs()"}, NEW, "prediction", "needs a covariance"),
    ],
)
def test_refusals(data, formula, options, rows, interval, words):
    fit = olssim.fit(formula, data, **options)
    with pytest.raises(olssim.InputError, match=words):
        fit.predict(rows, interval)


@pytest.mark.parametrize("rows", [{"x": 1}, {"x": [1, 2], "z": [1]}, "new.csv", pd.Series({"x": 1})])
def test_new_rows_that_are_no_table_are_refused(data, rows):
    with pytest.raises(olssim.InputError, match=r"not a table|no such file|have no column"):
        olssim.fit("y ~ x", data).predict(rows)


@pytest.mark.parametrize(("fitted", "new"), [(int, [1, 2, np.nan]), (float, [1, 2])])
def test_a_numbered_level_is_the_same_as_an_integer_and_as_a_float(data, fitted, new):
    fit = olssim.fit("y ~ g", data.assign(g=data["g"].astype(fitted).astype("category")))
    assert_allclose(fit.predict({"g": new})["estimate"][:2], data.groupby("g")["y"].mean()[[1, 2]])
