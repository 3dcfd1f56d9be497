"""A config's `data`, and the names of real columns."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import olssim
from olssim import InputError
from olssim.runner.preview import one_sample
from olssim.study.config import read_source, study_of

RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        "x": RNG.lognormal(size=40),
        "z": RNG.normal(size=40),
        "kind": list("abcd") * 10,
        "y": RNG.normal(size=40),
    }
)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "project").mkdir()
    FRAME.to_csv(tmp_path / "project" / "d.csv", index=False)

    def write(data="d.csv", y="1 + 2*x + normal(0, x)", model="y ~ x", more=""):
        path = tmp_path / "project" / "s.yaml"
        path.write_text(f"data: {data}\nreplications: 2000\nvariables:\n  y: {y}\nmodel: {model}\n{more}")
        return path

    return write


def values(results, measure):
    return results.summary.query("measure == @measure").set_index("term").value


def test_fixed_regressors_have_the_sandwich_as_their_exact_variance(study):
    results = olssim.run(study())
    influence = np.linalg.pinv(np.column_stack([np.ones(40), FRAME.x]))
    assert values(results, "exact_variance").to_numpy() == pytest.approx(influence**2 @ FRAME.x**2)
    assert values(results, "truth").to_dict() == {"Intercept": 1, "x": 2}
    assert set(results.verdicts.verdict) == {"inefficient"}


def test_resampling_draws_whole_rows_evenly(study):
    path = study("{file: d.csv, resample: true}", more="parameters: {n: 40000}")
    whole, other = (one_sample(study_of(read_source(path), samples_only=True), 1, r) for r in (1, 2))
    assert not whole.x.equals(other.x)
    counts = whole.groupby(["x", "z", "kind"], observed=True).size()
    assert sorted(counts.index) == sorted(FRAME[["x", "z", "kind"]].itertuples(index=False, name=None))
    assert counts.between(850, 1150).all()


def test_resampled_theory_agrees_with_its_simulation(study):
    results = olssim.run(study("{file: d.csv, resample: true}", "1 + 2*z + normal()", "y ~ z + x"))
    assert values(results, "truth").to_dict() == {"Intercept": 1, "z": 2, "x": 0}
    assert set(results.verdicts.verdict) == {"blue"}
    assert values(results, "variance").to_numpy() == pytest.approx(
        values(results, "exact_variance"), rel=0.12
    )


def test_a_label_in_the_equation_is_its_category_coefficient(study):
    results = olssim.run(study(y='5 + 2*(kind == "a") + 3*(kind == "c") + normal()', model="y ~ kind"))
    assert values(results, "truth").tolist() == [7, -2, 1, -2]


@pytest.mark.parametrize("data", ["d.csv", "{file: d.csv, resample: true}"])
def test_a_column_that_may_stand_in_for_another_has_no_truth(study, data):
    assert "x" not in values(olssim.run(study(data, "1 + z + normal()")), "truth")


def test_a_changed_file_is_simulated_again(study, tmp_path):
    path, out = study(), tmp_path / "out"
    before = olssim.run(path, out, report=False).summary
    FRAME.assign(x=FRAME.x[::-1].to_numpy()).to_csv(path.with_name("d.csv"), index=False)
    with pytest.raises(InputError, match="has changed"):
        olssim.run(out / "config.yaml")
    with pytest.raises(InputError, match="has changed"):
        olssim.load(out).plot("sample")
    after = olssim.run(path, out, report=False).summary
    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, olssim.run(path).summary)


def test_a_project_moves_whole_and_its_results_name_no_machine_path(study, tmp_path):
    path = study()
    first = olssim.run(path, path.parent / "results" / "s")
    assert str(tmp_path) not in (first.folder / "report.html").read_text("utf-8")
    moved = shutil.move(path.parent, tmp_path / "elsewhere") / "results" / "s"
    pd.testing.assert_frame_equal(olssim.run(moved / "config.yaml").summary, first.summary)
    assert olssim.load(moved).plot("sample").axes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": "e.csv"}, "line 1, data: found no file"),
        ({"data": "{file: d.csv, resampel: true}"}, "Did you mean 'resample'"),
        ({"more": "parameters: {n: 30}"}, "n is 30, and the data has 40 rows"),
        ({"more": "parameters: {x: 30}"}, "'x' is a parameter and a column"),
        ({"model": "z ~ x"}, "every replication would be the same"),
        ({"y": 'normal() + (kind == "e")'}, "unknown value of kind 'e'"),
        ({"y": "normal() + kind"}, "computes with the text column"),
    ],
)
def test_mistakes(study, changes, message):
    with pytest.raises(InputError, match=message):
        olssim.run(study(**changes))


@pytest.mark.parametrize(
    "formula", ["`Größe (cm)` ~ Sepal.Length + `a b`", "größe_cm ~ sepal_length + A_B", "GRÖßE_CM ~ . - ab"]
)
def test_ways_to_name_a_column(formula):
    frame = pd.DataFrame({"Größe (cm)": FRAME.y, "Sepal.Length": FRAME.x, "a b": FRAME.z, "ab": FRAME.x**2})
    expected = smf.ols("y ~ x + z", FRAME).fit().params.to_numpy()
    assert olssim.fit(formula, frame).table.estimate.to_numpy() == pytest.approx(expected)


def test_columns_with_alike_names_are_never_confused():
    frame = pd.DataFrame({"y": FRAME.y, "a b": FRAME.x, "ab": FRAME.z, "A-B": FRAME.x**2})
    assert list(olssim.fit("y ~ .", frame).table.index) == ["Intercept", "a b", "ab", "A-B"]
    with pytest.raises(InputError, match="could be several columns"):
        olssim.fit("y ~ a_b", frame)
    with pytest.raises(InputError, match="two terms named Intercept"):
        olssim.fit("y ~ .", frame.rename(columns={"ab": "Intercept"}))


def test_a_level_that_only_incomplete_rows_have_is_no_column():
    frame = FRAME.assign(y=FRAME.y.where(FRAME.kind != "a"))
    expected = smf.ols("y ~ kind + x", frame.dropna()).fit().params
    assert olssim.fit("y ~ kind + x", frame).table.estimate.to_dict() == pytest.approx(expected.to_dict())


def test_a_date_is_a_count_of_days_whose_levels_read_as_dates():
    frame = FRAME.assign(day=pd.to_datetime(["2024-01-01", "2024-01-03"] * 20))
    trend, step = (olssim.fit(formula, frame).table.estimate for formula in ("y ~ day", "y ~ C(day)"))
    assert step["C(day)[T.2024-01-03]"] == pytest.approx(2 * trend["day"])
