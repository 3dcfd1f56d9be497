"""The lasso, the elastic net, component regressions and backward elimination."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import fit, run
from numpy.testing import assert_allclose
from sklearn.linear_model import enet_path, lars_path

import olssim
from olssim.dgp.sampling.sample import Sample
from olssim.regression.estimators.lasso_kernel import shuffle_rows

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = dict(list(pd.read_csv(REFERENCE / "shrinkage.csv").groupby(["data", "model", "method", "options"])))
DATA = {name: pd.read_csv(REFERENCE / f"{name}.csv") for name, *_ in CASES}
A = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [2.0, 1, 4, 3, 6]})


def correlated(n, k, seed=0):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(n, k)) + rng.normal(size=(n, 1))) * rng.lognormal(size=k) + 3
    frame = pd.DataFrame(x).add_prefix("x")
    y = (x / x.std(axis=0))[:, :3] @ [2, -1, 0.5] + rng.normal(size=n)
    return frame.assign(y=y), "y ~ " + " + ".join(frame), x, y


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_against_r(case):
    name, model, method, option = case
    table = fit(DATA[name], model, method, **dict([option.split("=")]))
    expected = CASES[case].set_index("term")[["estimate", "se"]]
    assert set(expected.index) <= set(table.index)
    expected = expected.reindex(table.index, fill_value=0)
    assert_allclose(table.estimate, expected.estimate, rtol=1e-8)
    if method == "stepwise":
        assert_allclose(table.se, expected.se, rtol=1e-8)


def reference_path(x, y, penalties, ratio):
    """The intercept and slopes, with a column for each penalty."""
    scaled, centred = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()
    if ratio == 1:
        knots, _, path = lars_path(scaled, centred, method="lasso")
        path = np.array([np.interp(penalties, knots[::-1], slope[::-1]) for slope in path])
    else:
        path = enet_path(scaled, centred, l1_ratio=ratio, alphas=penalties, tol=1e-13, max_iter=10**6)[1]
    slopes = path / x.std(axis=0)[:, None]
    return np.vstack([y.mean() - x.mean(axis=0) @ slopes, slopes])


@pytest.mark.parametrize("ratio", [1, 0.5])
@pytest.mark.parametrize(("n", "k"), [(103, 4), (70, 25), (23, 40)])
def test_paths_and_cross_validation_against_scikit_learn(n, k, ratio):
    frame, model, x, y = correlated(n, k)
    largest = np.abs((y - y.mean()) @ (x / x.std(axis=0))).max() / n / ratio
    penalties = largest * np.logspace(0, -3, 100)
    path = reference_path(x, y, penalties, ratio)
    for at in (30, 99):
        table = fit(frame, model, "elastic_net", penalty=penalties[at], l1_ratio=ratio)
        assert_allclose(table.estimate, path[:, at], rtol=1e-6, atol=1e-10)
    [order] = shuffle_rows(Sample(0, n, 0, 1).rng("folds").random((1, n)), np.array([n]))
    assert sorted(order) == list(range(n)) != list(order)
    errors = np.zeros(100)
    for held in (order[fold::5] for fold in range(5)):
        trained = reference_path(np.delete(x, held, axis=0), np.delete(y, held), penalties, ratio)
        errors += ((y[held, None] - trained[0] - x[held] @ trained[1:]) ** 2).sum(axis=0)
    table = fit(frame, model, "elastic_net", folds=5, l1_ratio=ratio)
    assert_allclose(table.estimate, path[:, errors.argmin()], rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("inference", ["classical", "hc3", "cr1(g)"])
def test_pretest_is_least_squares_on_what_survives(name, inference):
    data, terms = DATA[name], ["x1", "x2", "x3", "w", "g"]
    table = fit(data, "y ~ " + " + ".join(terms), "pretest", alpha=0.01, inference=inference)
    while (p := smf.ols(" + ".join(["y ~ 1", *terms]), data).fit(method="qr").pvalues[terms]).max() > 0.01:
        terms.remove(p.idxmax())
    final = fit(data, " + ".join(["y ~ 1", *terms]), inference=inference)
    pd.testing.assert_frame_equal(table.loc[final.index], final, rtol=1e-8, atol=0)
    dropped = table.drop(final.index)
    assert len(dropped)
    assert (dropped[["estimate", "se", "low", "high", "p"]] == [0, 0, 0, 0, 1]).all(axis=None)


@pytest.mark.parametrize("method", ["pretest", "stepwise"])
def test_selection_with_candidates_contrasts_and_absorbed_effects(method):
    data = DATA["leverage"]
    contrasts = {"sum": "x1 + x3", "twice": "2*x3"}
    table = fit(data, "y ~ x1 + x3 + w | g", method, candidates="x3", contrasts=contrasts)[["estimate", "se"]]
    final = fit(data, "y ~ x1 + w + C(g)")[["estimate", "se"]]
    assert_allclose(table.loc[["x1", "w", "sum"]], final.loc[["x1", "w", "x1"]], rtol=1e-9)
    assert (table.loc[["x3", "twice"]] == 0).all(axis=None)


@pytest.mark.parametrize(
    ("method", "options"),
    [("lasso", {"penalty": 1e-12}), ("pcr", {"components": 2}), ("pls", {"components": 2})],
)
@pytest.mark.parametrize("model", ["y ~ x1 + x2 | g", "y ~ x1 + x2 - 1"])
def test_no_shrinkage_is_least_squares(method, options, model):
    data = DATA["clustered"]
    assert_allclose(fit(data, model, method, **options).estimate, fit(data, model).estimate, rtol=1e-9)


@pytest.mark.parametrize("method", ["lasso", "pretest", "stepwise"])
def test_collinear_columns_get_no_estimates(method):
    data = DATA["clustered"].assign(z=lambda d: 2.1 * d.x1)
    table, without = fit(data, "y ~ x1 + x2 + z", method), fit(data, "y ~ x1 + x2", method)
    assert list(table.failure) == ["NONE", "UNIDENTIFIED", "NONE", "UNIDENTIFIED"]
    assert_allclose(table.estimate.dropna(), without.estimate.drop("x1"))


@pytest.mark.parametrize("method", ["pcr", "pls"])
def test_components_beyond_the_rank_fail(method):
    data = A.assign(z=2.1 * A.x + 1e6 / 3)
    assert (fit(data, "y ~ x + z", method, components=2).failure == "UNIDENTIFIED").all()


def test_an_orthogonal_design_has_no_first_principal_component():
    data = {"x": [-1, 1, -1, 1], "z": [-1, -1, 1, 1], "y": [1, 2, 4, 9]}
    assert (fit(data, "y ~ x + z", "pcr", components=1).failure == "UNIDENTIFIED").all()
    for method in ("pcr", "pls"):
        assert_allclose(fit(data, "y ~ x + z", method, components=2).estimate, [4, 1.5, 2.5])


@pytest.mark.parametrize("method", ["pretest", "stepwise"])
def test_an_exact_fit_keeps_just_what_it_needs(method):
    table = fit(DATA["clustered"].assign(y=lambda d: 1 + 2 * d.x1), "y ~ x1 + x2 + x3", method)
    assert_allclose(table.estimate, [1, 2, 0, 0])
    assert list(table.se_failure) == ["ZERO_SE", "ZERO_SE", "NONE", "NONE"]


def test_lasso_on_degenerate_data():
    data = DATA["clustered"]
    assert (fit(A, "y ~ x", "lasso").failure == "TOO_FEW_ROWS").all()
    assert_allclose(fit(data.assign(y=0.1), "y ~ x1", "lasso").estimate, [0.1, 0])
    constant = fit(data.assign(z=0.1), "y ~ x1 + z", "lasso")
    assert list(constant.failure) == ["UNIDENTIFIED", "NONE", "UNIDENTIFIED"]
    assert fit(data.assign(z=1.0 * (data.index == 3)), "y ~ x1 + z", "lasso").estimate.notna().all()


@pytest.mark.parametrize(
    ("model", "method", "options", "message"),
    [
        ("y ~ x1", "lasso", {"folds": 1}, "folds is 1"),
        ("y ~ x1 | g", "lasso", {}, "absorbed effects"),
        ("y ~ x1", "elastic_net", {"l1_ratio": 0}, "l1_ratio is 0"),
        ("y ~ x1", "pcr", {"components": 2}, "at most 1"),
        ("y ~ C(g)", "stepwise", {"candidates": "C(g)[T.2]"}, "part of a term"),
    ],
)
def test_impossible_options(model, method, options, message):
    with pytest.raises(olssim.InputError, match=message):
        fit(DATA["clustered"], model, method, **options)


@pytest.mark.parametrize("method", ["pcr", "pls"])
def test_components_give_a_constant_column_no_estimate(method):
    frame, model, *_ = correlated(30, 8)
    for name in frame.columns[:-1]:
        table = fit(frame.assign(**{name: 0.0}), model, method, components=3)
        assert list(table.index[table.estimate.isna()]) == [name]


def test_a_small_penalty_on_wide_correlated_data_is_not_taken_for_a_tie():
    variables = {"x": "mvnormal(60, corr=0.999)", "y": "x1 + normal()"}
    results = run(n=30, estimators={"lasso": {"penalty": 1e-5}}, replications=30, **variables)
    assert (results.estimates().status == "ok").all()


@pytest.mark.parametrize("gap", [1, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("components", [1, 4, 5])
def test_weak_principal_components_keep_their_digits(gap, components):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 5)) + gap * rng.normal(size=(40, 5))
    y, frame = rng.normal(size=40), pd.DataFrame(x).add_prefix("x")
    scores, values, axes = np.linalg.svd((x - x.mean(axis=0)) / x.std(axis=0), full_matrices=False)
    expected = ((y - y.mean()) @ scores / values)[:components] @ axes[:components] / x.std(axis=0)
    table = fit(frame.assign(y=y), "y ~ " + " + ".join(frame), "pcr", components=components)
    assert_allclose(table.estimate[1:], expected, rtol=0, atol=1e-13 / gap * np.abs(expected).max())


def test_more_components_than_rows_fail():
    frame, model, _, _ = correlated(3, 5)
    assert (fit(frame, model, "pcr", components=4).failure == "UNIDENTIFIED").all()


@pytest.mark.parametrize("seed", range(5))
def test_ridge_takes_the_least_penalty_where_all_tie(seed):
    frame, model, _, _ = correlated(2, 3, seed)
    assert_allclose(fit(frame, model, "ridge").estimate, fit(frame, model, "ridge", penalty=2e-6).estimate)
