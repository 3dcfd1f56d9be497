"""What a fitted model computes on demand, against statsmodels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.outliers_influence import variance_inflation_factor

import olssim
from olssim.regression.diagnostics import STATISTICS
from olssim.tools.fit.residual_tests import MEANINGS


def assert_sequential(table, terms, data, weights):
    """Each row is the fall in the residual sum of squares from one more term."""
    fits = [
        smf.wls(f"y ~ {' + '.join(['1', *terms[:j]])}", data, weights=weights).fit()
        for j in range(len(terms) + 1)
    ]
    rss, df, full = np.array([f.ssr for f in fits]), np.array([f.df_resid for f in fits]), fits[-1]
    assert_allclose(table.sum_sq, [*-np.diff(rss), full.ess, full.ssr, full.centered_tss])
    assert list(table.df) == [*-np.diff(df), full.df_model, full.df_resid, full.nobs - 1]
    assert_allclose(table.loc["Model", ["f", "p"]], [full.fvalue, full.f_pvalue])
    assert_allclose(table.iloc[-4][["f", "p"]], full.compare_f_test(fits[-2])[:2])
    return full


@pytest.mark.parametrize("options", [{}, {"method": "wls", "weights": "w"}])
@pytest.mark.parametrize(
    ("formula", "terms"),
    [("y ~ x*town + z", ["x", "town", "z", "x:town"]), ("y ~ x + z | town + g", ["town", "C(g)", "x", "z"])],
)
def test_sums_of_squares_and_rows(data, formula, terms, options):
    fit, used = olssim.fit(formula, data, **options), data.dropna()
    weights = used.w if options else np.ones(len(used))
    full = assert_sequential(fit.anova, terms, used, weights)
    assert_allclose([fit.r2, fit.adj_r2, fit.residual_se**2], [full.rsquared, full.rsquared_adj, full.scale])
    pd.testing.assert_series_equal(fit.residuals, full.resid.reindex(data.index), check_names=False)
    assert_allclose(fit.fitted, full.fittedvalues.reindex(data.index))
    assert_allclose(fit.leverage.dropna(), (np.linalg.qr(full.model.wexog)[0] ** 2).sum(axis=1))


@pytest.mark.parametrize("seed", range(8))
def test_the_table_adds_up_in_any_units(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rng.integers(6, 40), 4)), columns=[*"abcy"])
    scaled = frame * 10.0 ** rng.integers(-9, 9, 4)
    plain, table = (olssim.fit("y ~ a + b + c", f).anova for f in (frame, scaled))
    assert_allclose(table.sum_sq["Total"], scaled.y.var() * (len(frame) - 1))
    assert_allclose(table.p, plain.p)


def test_without_an_intercept_the_total_is_about_zero():
    fit = olssim.fit("y ~ x - 1", {"x": [1, 2, 3, 4, 5], "y": [10, 11, 9, 10, 10]})
    assert_allclose(fit.anova.loc["Total", ["df", "sum_sq"]], [5, 502])
    assert fit.r2 == pytest.approx(0.804, abs=5e-4)


def test_vif_and_tests(data):
    fit, full = olssim.fit("y ~ x + z + u", data), smf.ols("y ~ x + z + u", data).fit()
    x, tests = full.model.exog, fit.diagnostics
    assert_allclose(fit.vif, [variance_inflation_factor(x, j) for j in (1, 2, 3)])
    assert_allclose(tests.p["breusch_pagan"], diagnostic.het_breuschpagan(full.resid, x)[1])
    assert_allclose(tests.p["white"], diagnostic.het_white(full.resid, x)[1])
    assert_allclose(tests.p["jarque_bera"], stattools.jarque_bera(full.resid)[1])
    assert_allclose(tests.value["durbin_watson"], stattools.durbin_watson(full.resid))
    assert list(tests.index) == list(MEANINGS)
    assert set(MEANINGS) == {s.name for s in STATISTICS.values() if s.is_test and not s.joint}


def test_a_costly_test_is_left_out():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 61))).add_prefix("x")
    tests = olssim.fit(f"x0 ~ {' + '.join(frame.columns[1:])}", frame).diagnostics
    assert "too costly" in tests.note["white"]
    assert list(tests.index[tests.p.isna()]) == ["white"]


@pytest.mark.parametrize(
    "options", [{"method": "huber"}, {"method": "2sls", "endogenous": "x", "instruments": "u"}]
)
def test_other_methods_have_their_own_residuals_and_no_anova(data, options):
    fit = olssim.fit("y ~ x", data, **options)
    assert_allclose(
        fit.residuals, data.y - fit.table.estimate["Intercept"] - fit.table.estimate["x"] * data.x
    )
    with pytest.raises(olssim.InputError, match="no ANOVA table"):
        _ = fit.anova


def test_collinear_columns_are_named(data):
    fit = olssim.fit("y ~ x + u + twice", data.assign(twice=2 * data.x))
    assert "x and twice" in fit.notes[0]
    assert list(np.isinf(fit.vif)) == [True, False, True]
    assert_allclose(fit.anova, olssim.fit("y ~ x + u", data).anova)


def test_labels_that_differ_in_case_get_a_note(data):
    data.loc[110, "town"] = "oslo"
    assert "'Oslo' and 'oslo'" in olssim.fit("y ~ town", data).notes[0]


def test_why_rows_are_dropped(data):
    data.loc[[120, 121], "w"] = 0
    fit = olssim.fit("y ~ x + lag(z)", data, "wls", weights="w", keep="g != 5")
    assert fit.dropped == {
        "y is missing": 1,
        "x is missing": 1,
        "keep: g != 5 is false": 6,
        "the weight is 0": 2,
        "a term, such as a lag, has no value": 1,
    }
    assert fit.rows_dropped == 11


def test_a_fit_can_be_pickled_and_ignores_later_edits(data):
    fit, wanted = olssim.fit("y ~ x", data), smf.ols("y ~ x", data).fit()
    data.loc[110, "y"] = 1e6
    assert fit.r2 == pytest.approx(wanted.rsquared)
    assert pickle.loads(pickle.dumps(fit)).adj_r2 == pytest.approx(wanted.rsquared_adj)
