"""`time`: the order of a data set's rows, its periods and its gaps."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import olssim
from olssim.core.errors import InputError
from olssim.regression.diagnostics.durbin_watson import quadratic_form_cdf
from olssim.study.time import periods_of

REFERENCE = Path(__file__).parents[1] / "reference"
PANEL = pd.read_csv(REFERENCE / "gaps.csv")
SERIAL = ["durbin_watson", "breusch_godfrey"]


def series(n=40):
    rng = np.random.default_rng(1)
    x, e = rng.normal(size=(2, n)).cumsum(axis=1)
    return pd.DataFrame({"day": pd.bdate_range("2020-01-01", periods=n), "x": x, "y": x + np.sin(e)})


@pytest.mark.parametrize("row", list(pd.read_csv(REFERENCE / "time.csv").itertuples()))
def test_against_fixest(row):
    frame = PANEL if row.rows == "all" else PANEL[PANEL.firm == 1]
    if row.rows == "unbroken":
        frame = frame.dropna().assign(year=lambda own: own.year.rank())
    named = row.model.replace(", within=firm", "")
    for model, time in ((row.model, "year"), (named, "firm,year")):
        fit = olssim.fit(model, frame, inference=row.inference, time=time)
        assert fit.rows_used == row.n
        assert_allclose(fit.table[["estimate", "se"]].iloc[-1], [row.estimate, row.se], rtol=1e-8)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([2010, 2000, 1995], [4, 2, 1]),
        ([2001.833, 2001.917, 2002.0, 2002.167], [1, 2, 3, 5]),
        ([200111, 200112, 200201, 200203], [1, 2, 3, 5]),
        (["2001Q3", "2001Q4", "2002Q2"], [1, 2, 4]),
        (["2001m11", "2001m12", "2002m2"], [1, 2, 4]),
        (pd.period_range("2001-01", periods=4, freq="M").delete(2), [1, 2, 4]),
        (pd.to_datetime(["2020-01-31", "2020-02-28", "2020-03-31", "2020-05-29"]), [1, 2, 3, 5]),
        (pd.to_datetime(["2020-03-31", "2020-06-30", "2020-12-31"]), [1, 2, 4]),
        (pd.to_datetime(["2018-05-01", "2019-07-01", "2021-06-01"]), [1, 2, 4]),
        (pd.to_datetime(["2020-01-03", "2020-01-09", "2020-01-24"]), [1, 2, 4]),
        (pd.to_datetime(["2020-01-02", "2020-01-03", "2020-01-06"]), [1, 2, 3]),
    ],
)
def test_periods(times, expected):
    assert periods_of(pd.Series(times)).tolist() == expected


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ lag(x)", {}),
        ("diff(y) ~ cumsum(x)", {}),
        ("y ~ x", {"inference": "newey_west"}),
        ("y ~ x", {"method": "prais_winsten"}),
        ("y ~ x", {"statistics": SERIAL}),
    ],
)
def test_rows_in_any_order_give_the_sorted_fit_or_a_refusal(model, options):
    expected = olssim.fit(model, series(), **options)
    for frame in (series()[::-1], series().sample(frac=1, random_state=0)):
        fit = pickle.loads(pickle.dumps(olssim.fit(model, frame, time="day", **options)))
        assert_allclose(fit.table, expected.table)
        assert_allclose(fit.diagnostics[["value", "p"]], expected.diagnostics[["value", "p"]])
        for name in ("residuals", "fitted", "leverage"):
            pd.testing.assert_series_equal(getattr(fit, name), getattr(expected, name)[frame.index])
        with pytest.raises(InputError, match="do not follow day"):
            olssim.fit(model, frame, **options)
        undated = olssim.fit(model, frame[["x", "y"]], **options)
        assert_allclose(olssim.fit(model, frame, time="row", **options).table, undated.table)


def test_newey_west_pairs_no_rows_across_a_gap():
    frame = PANEL[PANEL.firm == 1].dropna()
    X, year = np.c_[np.ones(len(frame)), frame.x], frame.year.to_numpy() / 2
    scores = np.linalg.pinv(X)[1] * (frame.y - X @ np.linalg.pinv(X) @ frame.y).to_numpy()
    variance = scores @ np.maximum(1 - abs(year[:, None] - year) / 4, 0) @ scores * len(X) / (len(X) - 2)
    fit = olssim.fit("y ~ x", frame, inference="newey_west(3)", time="year")
    assert fit.table.se["x"] == pytest.approx(np.sqrt(variance))


def test_a_bootstrap_of_units_keeps_their_order():
    def interval(frame):
        return olssim.fit("y ~ x", frame, "prais_winsten", "pairs(firm, 99)", time="year").table

    assert interval(PANEL).notna()[["low", "high"]].all(axis=None)
    assert_allclose(interval(PANEL), interval(PANEL[::-1]))


def test_default_diagnostics_do_not_test_shuffled_rows():
    tests = olssim.fit("y ~ x", series().sample(frac=1, random_state=0)).diagnostics
    assert tests.value[SERIAL].isna().all() and tests.value.drop(SERIAL).notna().all()
    assert "do not follow day" in tests.note["durbin_watson"]


def test_years_with_their_months_are_followed():
    frame = series().assign(year=2000 + np.arange(40) // 12, month=np.arange(40) % 12 + 1).drop(columns="day")
    assert olssim.fit("y ~ lag(x)", frame).rows_used == 39
    with pytest.raises(InputError, match="even steps"):
        olssim.fit("y ~ lag(x)", frame.drop(index=5))


@pytest.mark.parametrize("copies", [1, 2])
def test_serial_methods_pair_only_neighbours_in_time(copies):
    frame = pd.concat([PANEL.assign(firm=PANEL.firm + 10 * j) for j in range(copies)]).dropna()
    firm, year, x, y = (frame[name].to_numpy() for name in ("firm", "year", "x", "y"))
    lag = ((firm[:, None] == firm) & (year[:, None] - 2 == year)).astype(float)
    n, has, X = len(y), lag.sum(axis=1), np.c_[np.ones(len(y)), x]
    M = np.eye(n) - X @ np.linalg.pinv(X)
    e, D = M @ y, np.diag(has) - lag
    found = olssim.fit("y ~ x", frame, time=["firm", "year"], statistics=SERIAL).statistics
    d, roots = (D @ e) @ (D @ e) / (e @ e), np.linalg.eigvalsh(M @ D.T @ D @ M)[2:]
    Z = np.c_[X, lag @ e]
    assert_allclose(found.value, [d, n * (e @ Z @ np.linalg.pinv(Z) @ e) / (e @ e)])
    if n < 100:
        p = quadratic_form_cdf((roots - d)[None])[0]
    else:
        p = stats.norm.cdf(d, roots.mean(), np.sqrt(2 * roots.var() / n))
    assert_allclose(found.p["durbin_watson"], p, rtol=1e-6)
    for _ in range(100):
        rho = e @ lag @ e / ((lag @ e) @ (lag @ e))
        W = np.diag(np.where(has, 1, np.sqrt(1 - rho**2))) - rho * lag
        b = np.linalg.pinv(W @ X) @ W @ y
        e = y - X @ b
    assert_allclose(olssim.fit("y ~ x", frame, "prais_winsten", time="firm,year").table.estimate, b)


@pytest.mark.parametrize(
    ("frame", "model", "options", "message"),
    [
        (PANEL, "y ~ lag(x)", {"time": "year"}, "again in row"),
        (PANEL, "y ~ x", {"time": "year", "inference": "newey_west"}, "UNIT,year"),
        (pd.concat([PANEL, PANEL[:1]]), "y ~ lag(x, within=firm)", {"time": "year"}, "within each firm"),
        (PANEL.sort_values(["firm", "year"]), "y ~ lag(x, within=firm)", {}, "do not follow year"),
        (PANEL, "y ~ 1", {"time": "x"}, "x is missing in row 6"),
        (PANEL.assign(year="spring"), "y ~ x", {"time": "year"}, "does not hold times"),
        (PANEL, "y ~ x", {"time": "yaer"}, "Did you mean 'year'"),
    ],
)
def test_mistakes(frame, model, options, message):
    with pytest.raises(InputError, match=message):
        olssim.fit(model, frame, **options)


def study(y, model, data=(), **more):
    file = {"file": str(REFERENCE / "gaps.csv"), "time": ["firm", "year"], **dict(data)}
    config = {"data": file, "variables": {"z": "normal()", "y": y}, "model": model, "replications": 400}
    return olssim.run(config | more, out=None, jobs=1).summary


@pytest.mark.parametrize(
    ("y", "model", "truth"),
    [
        ("1 + 2*lag(z) + normal()", "y ~ lag(z)", 2),
        ("1 + 2*lag(z, 2) + normal()", "y ~ lag(z, 2)", 2),
        ("1 + 2*z + normal()", "diff(y) ~ diff(z)", 2),
        ("1 + 0.5*lag(y) + normal()", "y ~ lag(y)", 0.5),
        ("arma(0.5)", "y ~ lag(y)", 0.5),
        ("cumsum(normal())", "y ~ lag(y)", 1),
    ],
)
def test_truth_under_gaps(y, model, truth):
    rows = study(y, model).query("term != 'Intercept' and term != '(Intercept)'").set_index("measure").value
    assert rows["truth"] == pytest.approx(truth) and abs(rows["bias"]) < 0.1


def test_exact_variance_of_autocorrelated_errors_under_gaps():
    frame = PANEL.dropna().sort_values(["firm", "year"])
    every = PANEL.sort_values(["firm", "year"])
    spell = ((every.firm.diff() != 0) | (every.year.diff() != 2)).cumsum()[frame.index].to_numpy()
    year = frame.year.to_numpy() / 2
    omega = (spell[:, None] == spell) * 0.8 ** np.abs(year[:, None] - year) / (1 - 0.64)
    a = np.linalg.pinv(np.c_[np.ones(len(frame)), frame.x])[1]
    rows = study("x + arma(0.8)", "y ~ x").query("term == 'x'").set_index("measure")
    assert rows.value["exact_variance"] == pytest.approx(a @ omega @ a)
    assert abs(rows.value["variance"] - a @ omega @ a) < 4 * rows.mcse["variance"]


def test_mistakes_in_a_study():
    with pytest.raises(InputError, match="`time` or `resample`"):
        study("x + normal()", "y ~ x", {"resample": True})
    with pytest.raises(InputError, match="reaches across an absent period"):
        study("0.5*lag(y, 2) + normal()", "y ~ x")


@pytest.mark.parametrize(("cluster_by", "time"), [("firm", "year"), (None, "year"), (None, "firm,year")])
def test_an_audit_goes_by_time(cluster_by, time):
    model = "y ~ lag(x, within=firm)"
    audit = olssim.audit(model, PANEL, cluster_by=cluster_by, time=time, replications=20, jobs=1)
    assert audit.table.estimate.item() == pytest.approx(pd.read_csv(REFERENCE / "time.csv").estimate[0])
    assert "serial" in audit.errors


def balanced_panel():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"firm": np.repeat(range(6), 10), "year": np.tile(range(2001, 2011), 6)})
    x, y, w = rng.normal(size=(3, 60))
    return frame.assign(x=x, y=y, w=np.exp(w), a=frame.firm % 2 + 1, b=frame.firm // 2 + 1)


@pytest.mark.parametrize("options", [{"method": "wls", "weights": "w"}, {"inference": "newey_west(3)"}])
def test_weights_are_not_taken_for_a_panels_units(options):
    with pytest.raises(InputError, match="one row for each time"):
        olssim.fit("y ~ x", balanced_panel(), time="year", **{"inference": "newey_west(3)"} | options)


@pytest.mark.parametrize("time", [None, "year"])
def test_the_kept_rows_of_a_panel_may_be_one_series(time):
    frame = balanced_panel()
    kept = olssim.fit("y ~ x", frame, inference="newey_west(2)", keep="firm == 1", time=time)
    assert_allclose(kept.table, olssim.fit("y ~ x", frame[frame.firm == 1], inference="newey_west(2)").table)


@pytest.mark.parametrize("term", ["lag(x, within={})", "mean(x, per={})"])
def test_a_combination_labels_groups_inside_a_function(term):
    combined, named = (olssim.fit(f"y ~ {term.format(g)}", balanced_panel()).table for g in ("a^b", "firm"))
    assert_allclose(combined, named)


@pytest.mark.parametrize("scale", [1.5, 10_000])
def test_a_measurement_named_after_a_period_is_no_time(scale):
    frame = balanced_panel()[["x", "y"]].assign(sales_last_year=lambda f: (scale * f.x**2).round(2) * 100)
    assert olssim.fit("y ~ lag(x)", frame).rows_used == 59
