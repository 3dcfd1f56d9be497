"""Categories, products and bases, against R's lm and fixest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import olssim
from olssim.core.errors import InputError

FOLDER = Path(__file__).parents[1] / "reference"
FILE = FOLDER / "formula_data.csv"
DATA = pd.read_csv(FILE)
REFERENCE = dict(iter(pd.read_csv(FOLDER / "formulas.csv", keep_default_na=False).groupby(["model", "keep"])))
NEW = DATA[:4].assign(x=[0.01, 0.7, 2, 9], gappy=[0.01, 0.7, 2, 9], heap=[-1, 0.2, 4.9, 7])


def names(formula, data=DATA):
    return list(olssim.fit(formula, data).table.index)


@pytest.mark.parametrize(("model", "keep"), REFERENCE)
def test_terms_agree_with_r(model, keep):
    r = {what: rows["value"].to_numpy() for what, rows in REFERENCE[model, keep].groupby("what")}
    fit = olssim.fit(model, FILE, **({"keep": keep} if keep else {}))
    assert_allclose(fit.table["estimate"], r["estimate"], rtol=1e-7)
    assert_allclose(fit.table["se"], r["se"], rtol=1e-7)
    assert any("redundant" in note for note in fit.notes) == bool(r["dropped"][0])
    if "prediction" in r:
        assert_allclose(fit.predict(NEW)["estimate"], r["prediction"], rtol=1e-7)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("C(g, ref=2)", ["C(g)[T.1]", "C(g)[T.3]"]),
        ("factor(g) + as.factor(g) + C(g)", ["C(g)[T.2]", "C(g)[T.3]"]),
        ("x:C(h, ref=b)", ["x:C(h)[T.a]", "x:C(h)[T.c]"]),
        ("C(f, ref=TRUE)", ["C(f)[T.0]"]),
        ("x:f", ["x:f[FALSE]", "x:f[TRUE]"]),
        ("x*f", ["x", "f", "x:f"]),
        ("x:tr", ["x:tr"]),
        ("poly(x, 2, raw=true)", ["poly(x, 2, raw=true)[1]", "poly(x, 2, raw=true)[2]"]),
    ],
)
def test_names(right, expected):
    assert names(f"y ~ {right}") == ["Intercept", *expected]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("C(g, ref=7)", "level of C"),
        ("C(h, ref=1)", "level of C"),
        ("C(g, base=1)", "at most ref="),
        ("poly(h, 2)", "text column"),
        ("poly(x, 0)", "at least 1"),
        ("poly(x, 99)", "at most 15"),
        ("poly(x, 2, raw=3)", "true or false"),
        ("ns(2, 3)", "one number"),
        ("I(ns(x, 3) + 1)", "term of a formula"),
        ("x | g^2", "label groups"),
    ],
)
def test_bad_terms_are_refused(right, message):
    with pytest.raises(InputError, match=message):
        olssim.fit(f"y ~ {right}", DATA)


def test_a_degree_that_the_values_cannot_carry_has_no_estimate():
    estimates = olssim.fit("y ~ poly(g, 4)", DATA).table["estimate"]
    assert list(estimates.isna()) == [False, False, False, True, True]
    assert_allclose(estimates[:3], olssim.fit("y ~ poly(g, 2)", DATA).table["estimate"])


@pytest.mark.parametrize("term", ["poly(z, 15)", "ns(gappy, 50)"])
def test_the_largest_bases_predict_their_own_rows(term):
    fit = olssim.fit(f"id ~ {term}", DATA)
    assert_allclose(fit.predict(DATA)["estimate"], fit.fitted, rtol=1e-7)


def test_a_basis_is_one_term_of_the_anova():
    table = olssim.fit("y ~ poly(x, 3) + ns(z, 2)", DATA).anova
    assert dict(table["df"][:2]) == {"poly(x, 3)": 3, "ns(z, 2)": 2}


def test_an_empty_cell_is_named_and_has_no_prediction():
    fit = olssim.fit("y ~ C(g)*k", DATA)
    assert any(note.endswith(": C(g)[T.2]:k[T.b].") for note in fit.notes)
    with pytest.raises(InputError, match="cannot estimate"):
        fit.predict({"g": [1, 2], "k": ["b", "b"]})


def test_collinear_numbers_are_not_dropped():
    assert np.isnan(olssim.fit("y ~ x + I(2*x) + C(g):h", DATA).table["estimate"]["I(2*x)"])


def test_a_logical_column_with_gaps_is_logical_in_any_file(tmp_path):
    data = DATA.assign(f=DATA["f"].astype("boolean").mask(DATA["id"] == 2))
    data.to_csv(tmp_path / "d.csv", index=False)
    data.to_parquet(tmp_path / "d.parquet")
    DATA.query("id != 2").to_parquet(tmp_path / "whole.parquet")
    expected = olssim.fit("y ~ x:f", data.dropna(subset="f")).table
    for source in (data, tmp_path / "d.csv", tmp_path / "d.parquet", tmp_path / "whole.parquet"):
        assert_allclose(olssim.fit("y ~ x:f", source).table["estimate"], expected["estimate"])


def test_the_point_passes_over_row_names(tmp_path):
    DATA[["y", "x"]].to_csv(file := tmp_path / "d.csv")
    assert names("y ~ .", file) == names("y ~ .", pd.read_csv(file)) == ["Intercept", "x"]
    assert names("y ~ . - column1", file) == ["Intercept", "x"]
    assert names("y ~ . + column1", file) == ["Intercept", "column1", "x"]
    numbered = DATA[["x", "z", "y"]].set_axis(["column1", "column2", "column3"], axis=1)
    assert names("column3 ~ .", numbered) == ["Intercept", "column1", "column2"]


def test_a_combination_is_one_variable_of_groups():
    data = DATA.assign(both=DATA["g"].astype(str) + DATA["h"], g=DATA["g"].mask(DATA["id"] == 1))
    combined = olssim.fit("y ~ x | g^h", data, inference="cr1(g^h)").table
    assert_allclose(combined, olssim.fit("y ~ x | both", data.query("id > 1"), inference="cr1(both)").table)


@pytest.mark.parametrize(
    ("absorbed", "dummies"),
    [
        ("x | g^h", "x + C(g):h"),
        ("tr:C(t) | id + t", "C(id) + C(t) + tr:C(t)"),
        ("C(g):k | t", "C(g):k + C(t)"),
    ],
)
def test_predictions_with_absorbed_effects_are_those_with_dummies(absorbed, dummies):
    found, expected = (
        olssim.fit(f"y ~ {right}", DATA).predict(NEW[1:], "confidence") for right in (absorbed, dummies)
    )
    assert_allclose(found, expected)


def test_absorbed_effects_predict_no_combination_that_the_data_lacks():
    with pytest.raises(InputError, match="cannot estimate"):
        olssim.fit("y ~ C(g)*k | t", DATA).predict({"g": [2], "k": ["b"], "t": [1]})
    with pytest.raises(InputError, match="no effect for"):
        olssim.fit("y ~ x | g^k", DATA).predict({"g": [2], "k": ["b"], "x": [1]})


@pytest.mark.parametrize("method", ["ridge", "lasso", "elastic_net", "pcr", "pls"])
def test_a_regularised_method_keeps_every_cell(method):
    option = {"components": 8} if method in ("pcr", "pls") else {"penalty": 0.1}
    assert olssim.fit("y ~ C(g):h", DATA, method=method, **option).table["estimate"].count() == 10


def test_a_bootstrap_keeps_the_basis():
    data = DATA.assign(s=(DATA["x"] - DATA["x"].mean()) / DATA["x"].std() / np.sqrt(len(DATA) - 1))
    found, expected = (olssim.fit(f"y ~ {x}", data, inference="pairs").table for x in ("poly(x, 1)", "s"))
    assert_allclose(found, expected)
