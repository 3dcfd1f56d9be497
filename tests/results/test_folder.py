import csv
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import config, pick, value

import olssim
from olssim.runner.preview import one_sample
from olssim.study.config import read_study

STUDY = config(
    x="normal()", y="1 + 2*x + normal()", estimators={"ols": {"inference": ["hc1"]}, "ridge": None}
)


def store(study, folder, **settings):
    return olssim.run(study, folder, report=False, **settings)


def test_stored_results_load_whole(tmp_path):
    results, loaded = store(STUDY, tmp_path / "new"), olssim.load(tmp_path / "new")
    for name in ("summary", "verdicts", "rivals", "checks", "failures"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(results, name))
    pd.testing.assert_frame_equal(loaded.estimates(), olssim.run(STUDY).estimates())
    assert json.loads((tmp_path / "new/manifest.json").read_text())["format_version"] == 1
    written = pd.read_csv(tmp_path / "new/summary.csv")
    assert list(written) == [
        "scenario",
        "n",
        "estimator",
        "inference",
        "term",
        "measure",
        "value",
        "mcse",
        "count",
    ]
    np.testing.assert_allclose(written.value, results.summary.value, rtol=1e-12)


def test_p_values_and_intervals_match_statsmodels():
    sample = one_sample(read_study(STUDY), 1, 7)
    wanted = sm.OLS(sample.y, sm.add_constant(sample.x)).fit(cov_type="HC1", use_t=True)
    found = pick(olssim.run(STUDY | {"level": 0.9}).estimates(), estimator="ols", replication=7)
    np.testing.assert_allclose(found.p, wanted.pvalues)
    np.testing.assert_allclose(found[["low", "high"]], wanted.conf_int(0.1))


def test_failures_are_counted_with_their_reason(tmp_path):
    study = config(n=8, x="bernoulli(0.15)", y="x + normal()", estimators={"ols": {"inference": ["hc3"]}})
    store(study, tmp_path)
    results = olssim.load(tmp_path)
    ones = np.array([one_sample(read_study(study), 1, r).x.sum() for r in range(1, 201)])
    wanted = np.select(
        [ones == 0, ones == 1], ["the sample does not identify the term", "a row has leverage 1"], "ok"
    )
    assert list(pick(results.estimates(), term="x").status) == list(wanted)
    assert list(pick(results.failures, term="x")["count"]) == [sum(ones == 0), sum(ones == 1)]
    assert value(results, "se_failure_rate") == pytest.approx(sum(ones == 1) / sum(ones > 0))


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"parameters": {"n": 41}}, {"variables": {"x": "normal()", "y": "x + normal()"}}]
)
def test_a_changed_study_never_reuses_a_stale_part(tmp_path, change):
    store(STUDY, tmp_path)
    pd.testing.assert_frame_equal(store(STUDY | change, tmp_path).summary, olssim.run(STUDY | change).summary)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(olssim.InputError, match="not a results folder"):
        store(STUDY, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]
    with pytest.raises(olssim.InputError, match="not a results folder"):
        olssim.load(tmp_path)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": "olssim results", "format_version": 99}')
    with pytest.raises(olssim.InputError, match="upgrade"):
        olssim.load(tmp_path)


def test_a_run_without_a_folder_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(olssim.run(STUDY).estimates()) == 800
    assert not list(tmp_path.iterdir())


def test_a_parameter_named_like_a_column_gets_a_suffix():
    results = olssim.run(STUDY | {"parameters": {"n": "count*p", "count": 40, "p": 0.5}})
    assert {"count_parameter", "p", "count"} <= set(results.summary)
    assert {"count", "p_parameter", "p"} <= set(results.estimates())


def test_labels_stay_text_in_a_spreadsheet_and_come_back_as_typed(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-1", "../a"]
    store(STUDY | {"cases": dict.fromkeys(labels)}, tmp_path / "out")
    with (tmp_path / "out/verdicts.csv").open() as file:
        assert {row["case"] for row in csv.DictReader(file)} == {"'=1+1", "'@SUM(A1)", "-1", "../a"}
    assert set(olssim.load(tmp_path / "out").verdicts["case"]) == set(labels)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
