"""Rows that are alone in an absorbed group, terms built from endogenous variables, and weighted IV."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import olssim
from olssim.core.errors import InputError
from olssim.runner.preview import one_sample
from olssim.study.config import read_study

REFERENCE = Path(__file__).parents[1] / "reference"
PANEL = pd.read_csv(REFERENCE / "sparse_panel.csv")
SHARED = PANEL.iloc[:52]
FIXEST = pd.read_csv(REFERENCE / "lone_rows.csv", keep_default_na=False)
PREDICTIONS = pd.read_csv(REFERENCE / "lone_predictions.csv")
IV = {"endogenous": "e", "instruments": ["z", "z2", "z:f"]}


def fit_of(effects, iv, weighted, inference="classical"):
    options = (IV if iv else {}) | ({"weights": "w"} if weighted else {})
    method = "2sls" if iv else "wls" if weighted else "ols"
    return olssim.fit(f"y ~ e*f {effects}", PANEL, method=method, inference=inference, **options)


def test_fits_agree_with_fixest():
    for key, expected in FIXEST.groupby(["effects", "iv", "weighted", "inference"]):
        fit, columns = fit_of(*key), ["estimate", "se", "df"]
        found = fit.table.loc[expected["term"], columns]
        np.testing.assert_allclose(found, expected[columns], rtol=1e-7, err_msg=str(key))
        whole = expected[["rows", "r2", "adj_r2"]].iloc[0]
        np.testing.assert_allclose([fit.rows_used, fit.r2, fit.adj_r2], whole, rtol=1e-7, err_msg=str(key))


@pytest.mark.parametrize(
    "inference", ["hc3", "hc4", "cr2(firm)", "cr3(firm)", "cr1(firm, year)", "wild(firm)", "pairs(firm)"]
)
def test_lone_rows_change_no_inference(inference):
    whole, shared = (olssim.fit("y ~ e | firm + year", d, inference=inference) for d in (PANEL, SHARED))
    assert whole.table["p"].notna().all()
    pd.testing.assert_frame_equal(whole.table, shared.table)
    pd.testing.assert_frame_equal(whole.anova, shared.anova)
    assert whole.dropped == {"the row is alone in an absorbed group": 5}


def test_a_row_is_alone_once_the_rest_of_its_group_is_dropped():
    data = PANEL.assign(y=PANEL["y"].where(PANEL.index != 55))
    assert olssim.fit("y ~ e | firm", data).dropped == {
        "y is missing": 1,
        "the row is alone in an absorbed group": 3,
    }


def test_a_study_drops_the_lone_rows_of_each_sample():
    config = {
        "parameters": {"n": 24},
        "variables": {"g": "poisson(20)", "x": "normal()", "y": "x + normal()"},
        "model": "y ~ x | g",
        "estimators": {"ols": {"inference": "cr1(g)"}},
        "replications": 6,
    }
    stored = olssim.run(config, out=None, jobs=1).estimates()
    for replication, row in enumerate(stored.dropna(subset="se").itertuples(), 1):
        data = one_sample(read_study(config), 1, replication)
        shared = data[data.duplicated("g", keep=False)]
        assert len(shared) < len(data)
        assert row.df == shared["g"].nunique() - 1
        assert row.se == pytest.approx(olssim.fit("y ~ x | g", shared, inference="cr1(g)").table["se"]["x"])
    assert replication == 6


def test_predictions_have_the_effects_of_lone_rows():
    for (effects, weighted), expected in PREDICTIONS.groupby(["effects", "weighted"]):
        found = fit_of(effects, False, weighted).predict(expected, "confidence")
        np.testing.assert_allclose(found[["estimate", "se"]], expected[["estimate", "se"]], rtol=1e-8)


@pytest.mark.parametrize("options", [{"method": "2sls", "weights": "w", **IV}, {"method": "fgls"}])
def test_predictions_of_the_fitted_rows_are_the_fitted_values(options):
    fit = olssim.fit("y ~ e*f | firm + year", PANEL, **options)
    np.testing.assert_allclose(fit.predict(PANEL)["estimate"], fit.fitted.fillna(PANEL["y"]), atol=1e-9)


def test_predictions_that_the_data_cannot_give_are_refused():
    data = PANEL.assign(big=PANEL["firm"] > 5, era=PANEL["year"] + 10 * (PANEL["firm"] > 5))
    fit = olssim.fit("y ~ e + I(1*big) | firm + era", data)
    row = {"e": [1.0], "big": [False], "firm": [1], "era": [2]}
    plain = olssim.fit("y ~ e | firm + era", data).predict(row, "prediction")
    pd.testing.assert_frame_equal(fit.predict(row, "prediction"), plain)
    assert fit.predict(row | {"firm": [np.nan]}, "confidence").isna().all(axis=None)
    for change, message in [
        ({"firm": [99]}, "no effect for the firm"),
        ({"era": [12]}, "no chain of fitted rows"),
        ({"big": [True]}, "no estimate beside the absorbed effects"),
    ]:
        with pytest.raises(InputError, match=message):
            fit.predict(row | change)
    with pytest.raises(InputError, match="classical inference"):
        olssim.fit("y ~ e | firm", data, inference="cr1(firm)").predict(row, "confidence")


def test_weighted_liml_is_liml_of_the_weighted_rows():
    root = np.sqrt(PANEL["w"])
    scaled = PANEL.mul(root, axis=0).assign(one=root)
    options = {"method": "liml", "endogenous": "e", "instruments": ["z", "z2"], "inference": "hc1"}
    options["statistics"] = ["first_stage_f", "sigma2"]
    weighted = olssim.fit("y ~ e + f", PANEL, weights="w", **options)
    by_hand = olssim.fit("y ~ one + e + f - 1", scaled, **options)
    np.testing.assert_allclose(weighted.table, by_hand.table)
    np.testing.assert_allclose(weighted.statistics, by_hand.statistics)
    np.testing.assert_allclose(weighted.leverage, by_hand.leverage)


@pytest.mark.parametrize(
    "right, listed, instrumented",
    [
        ("e*f", "e", "e and e:f"),
        ("e*f", ["e", "e:f"], "e and e:f"),
        ("e + I((e - mean(e))^2) + f", "e", "e and I((e - mean(e))^2)"),
        ("exp(e) + e:f + f", "exp(e)", "exp(e) and e:f"),
        ("e*f", "e:f", "e:f"),
        ("e + I(f - mean(e))", "e", "e"),
    ],
)
def test_terms_built_from_an_endogenous_variable_are_instrumented(right, listed, instrumented):
    fit = olssim.fit(f"y ~ {right}", PANEL, method="2sls", endogenous=listed, instruments=["z", "z:f"])
    assert f"Instrumented in y ~ {right}: {instrumented}, by z and z:f." in fit.notes


def test_a_study_follows_variables_without_a_draw_of_their_own():
    variables = dict.fromkeys(("z", "f", "v"), "normal()")
    variables |= {"e": "z + v", "ef": "e*f", "m": "e + normal()", "past": "lag(e)", "y": "e + v + normal()"}
    config = {"parameters": {"n": 30}, "variables": variables, "model": "y ~ e + f + ef + m + past"}
    config |= {"estimators": {"2sls": {"endogenous": "e", "instruments": "z"}}, "replications": 4}
    with pytest.raises(InputError, match=r"too few instruments.* e and ef; .*endogenous too"):
        olssim.run(config, out=None, jobs=1)
    config["estimators"]["2sls"] |= {"instruments": ["z", "z:f"], "weights": "1 + f^2"}
    assert "e and ef, by z and z:f." in str(olssim.run(config, out=None, jobs=1).notes)


def test_an_audit_drops_and_names_the_terms_that_the_effects_swallow():
    data = PANEL.assign(tr=1 * (PANEL["firm"] > 5), post=1 * (PANEL["year"] > 3))
    formula = "y ~ tr*post | firm + year"
    audit = olssim.audit(formula, data, replications=20, jobs=1)
    expected = olssim.fit("y ~ tr:post + C(firm) + C(year)", data).table["estimate"]["tr:post"]
    assert audit.table["estimate"].to_dict() == {"tr:post": pytest.approx(expected)}
    assert "52 rows (5 dropped as alone in an absorbed group)" in audit.design
    assert "absorbed effects: tr and post." in audit.design
    with pytest.raises(InputError, match="explain all of tr; expected tr:post"):
        olssim.audit(formula, data, terms=["tr"])
    with pytest.raises(InputError, match="explain all of tr and post"):
        olssim.audit("y ~ tr + post | firm + year", data)


def small_panel():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"id": np.repeat(np.arange(8), 4), "t": np.tile(np.arange(4), 8)})
    x, y = rng.normal(size=(2, 32))
    return data.assign(treated=data.id // 4, region=rng.choice(["b", "c", "d"], 32), x=x, y=y)


@pytest.mark.parametrize("level", ["a", "z"])
def test_a_level_of_lone_rows_is_no_level(level):
    data = small_panel()
    lone = pd.DataFrame({"id": [8, 9], "region": [level, "c"], "x": 1.0, "y": 2.0})
    fit = olssim.fit("y ~ x + region | id", pd.concat([data, lone], ignore_index=True))
    dummies = olssim.fit("y ~ x + region + C(id)", data).table
    pd.testing.assert_frame_equal(fit.table, dummies.loc[["x", "region[T.c]", "region[T.d]"]])
    assert "Read 34 rows." in repr(fit)
    assert "region (3 levels, base b)" in repr(fit)
    assert fit.predict(lone.iloc[1:]).estimate.item() == pytest.approx(2)
    # That group's effect cannot be told from its level's.
    with pytest.raises(InputError, match="no effect for the id"):
        fit.predict(lone.iloc[:1].assign(region="b"))


def test_a_category_does_not_hide_that_every_row_is_alone():
    fit = olssim.fit("y ~ t + region | x", small_panel())
    assert fit.dropped == {"the row is alone in an absorbed group": 32}


def test_effects_that_no_rows_link_cost_only_their_rank():
    data = small_panel()
    cells = pd.get_dummies(pd.DataFrame({"id": data.id, "cell": 4 * data.treated + data.t}).astype(str))
    x = np.column_stack([data.x, cells]).astype(float)
    b, _, rank, _ = np.linalg.lstsq(x, data.y, rcond=1e-10)
    se = np.sqrt(((data.y - x @ b) ** 2).sum() / (32 - rank) * np.linalg.pinv(x.T @ x, 1e-10)[0, 0])
    table = olssim.fit("y ~ x | id + treated^t", data).table
    assert rank == 1 + 8 + 8 - 2
    assert table.loc["x", ["estimate", "se", "df"]].tolist() == pytest.approx([b[0], se, 32 - rank])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x", "Numbers: y and x. Groups: id."),
        ("y ~ x | treated^t", "Numbers: y and x. Groups: treated, t and id."),
        ("y ~ x:t | t", "Numbers: y, x and t. Groups: id."),
        ("y ~ x | I(t > 1)", "Numbers: y, x and t. Groups: id."),
    ],
)
def test_numbers_that_only_label_groups_are_read_as_groups(formula, expected):
    assert expected in repr(olssim.fit(formula, small_panel(), inference="cr1(id)"))
