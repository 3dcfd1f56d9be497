"""A replication's results depend on the seed and its own definitions, and on nothing else."""

import copy

import numpy as np
import pandas as pd
import pytest
from helpers import config, pick

import olssim
from olssim.runner import plan
from olssim.runner.preview import one_sample
from olssim.study.config import read_study

STUDY = {
    "replications": 700,
    "parameters": {"n": 200, "s": [0, 0.5]},
    "variables": {
        "g": "choice([1, 2, 3, 4, 5, 6, 7, 8, 9])",
        "x": "normal() + fixed(uniform())",
        "y": "1 + 2*x + normal(0, exp(s*x)) + t(5, per=g) + mixture(poisson(2), gamma(2), 0.3)",
    },
    "model": "y ~ x",
    "estimators": {
        "ols": {"inference": ["hc3", "cr1(g)"]},
        "gls": None,
        "ridge": None,
        "huber": None,
        "lad": None,
    },
}
KEYS = ["s", "estimator", "inference", "term", "replication"]


def numbers(results):
    return results.estimates().set_index(KEYS)[["estimate", "se", "df"]].sort_index()


@pytest.fixture(scope="module")
def baseline():
    return olssim.run(STUDY, jobs=1)


@pytest.mark.parametrize("jobs", [2, 4])
def test_workers_and_the_division_of_work_change_nothing(baseline, jobs, monkeypatch):
    monkeypatch.setattr(plan, "PART_SECONDS", 1e-6)
    monkeypatch.setattr(plan, "TASK_SECONDS", 1e-6)
    results = olssim.run(STUDY, jobs=jobs)
    pd.testing.assert_frame_equal(numbers(results), numbers(baseline), check_exact=True)
    pd.testing.assert_frame_equal(results.summary, baseline.summary, check_exact=True)
    pd.testing.assert_frame_equal(results.verdicts, baseline.verdicts, check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda study: study["parameters"].update(s=[1, 0.5, 0]),
        lambda study: study.update(variables={"a": "normal()"} | study["variables"]),
        lambda study: study.update(estimators={"wls": {"weights": "exp(x)"}} | study["estimators"]),
        lambda study: study.update(replications=983),
    ],
    ids=["scenario added and grid reversed", "variable", "estimator", "replications"],
)
def test_additions_change_nothing(baseline, change):
    study = copy.deepcopy(STUDY)
    change(study)
    before = numbers(baseline)
    pd.testing.assert_frame_equal(numbers(olssim.run(study)).loc[before.index], before, check_exact=True)


def test_a_longer_run_in_the_same_folder_adds_only_the_new_replications(baseline, tmp_path):
    olssim.run(STUDY, tmp_path, replications=328, report=False)
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "parts").iterdir()}
    results = olssim.run(STUDY, tmp_path, report=False)
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert all(
        int(path.name.split("-")[1]) > 328 for path in set((tmp_path / "parts").iterdir()) - set(written)
    )
    pd.testing.assert_frame_equal(numbers(results), numbers(baseline), check_exact=True)


def test_samples_are_distinct_and_seeds_unrelated(baseline):
    first, other = (
        pick(results.estimates(), s=0, inference="hc3", term="x").estimate.to_numpy()
        for results in (baseline, olssim.run(STUDY, seed=1))
    )
    assert len({*first, *other}) == 1400
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.15


def test_a_printed_sample_is_the_one_that_was_fitted(baseline):
    sample = one_sample(read_study(STUDY), 2, 655)
    stored = pick(baseline.estimates(), scenario=2, replication=655, inference="hc3", term="x")
    assert stored.estimate.item() == pytest.approx(np.polyfit(sample.x, sample.y, 1)[0], rel=1e-10)


def test_fixed_draws_are_the_same_in_every_replication_and_follow_the_seed():
    study = config(n=5000, x="fixed(normal())", y="x + normal()")
    first, late = (one_sample(read_study(study), 1, replication) for replication in (1, 99))
    assert first.x.equals(late.x) and not first.y.equals(late.y)
    assert not first.x.equals(one_sample(read_study(study, seed=1), 1, 1).x)


def test_slow_estimators_give_the_same_numbers_when_their_work_starts_inside_a_block(monkeypatch):
    estimators = {"mm": {"statistics": ["prediction_error"]}, "ols": {"inference": ["pairs(draws=49)"]}}
    study = config(
        20, estimators=estimators, replications=7, x="normal()", y="x + t(3)", top={"keep": "x > -1"}
    )
    whole = olssim.run(study).estimates()
    monkeypatch.setattr(plan, "PART_SECONDS", 1e-9)
    split = olssim.run(study)
    assert all(len(parts) == 7 for parts in split.store.parts.values())
    pd.testing.assert_frame_equal(split.estimates(), whole, check_exact=True)
