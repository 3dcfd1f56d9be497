"""No run loses what its folder holds, unless it is asked to prune."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import config

import olssim

STUDY = "replications: 60\nparameters: {n: 20}\nvariables: {x: normal(), y: 2*x + normal()}\nmodel: y ~ x\n"
OTHER = "replications: 60\nparameters: {n: 20}\nvariables: {z: uniform(), y: z + normal()}\nmodel: y ~ z\n"
RELEASED = Path(__file__).parents[1] / "fixtures/format-1/study"
TRIALS = [{"seed": 1, "replications": 10}, {"seed": 1}, {"replications": 10}, {"parameters": {"n": 9}}]


@pytest.fixture(autouse=True)
def first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("olssim.report.html.draw_figures", lambda view: {})
    return run(saved("a/study.yaml", STUDY))


def run(study, out="out", **changes):
    return olssim.run(study, out, jobs=1, **changes)


def saved(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def files(folder="out"):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def assert_refused(study, out="out", **changes):
    before = files(out)
    with pytest.raises(olssim.InputError, match="--out"):
        run(study, out, **changes)
    assert files(out) == before


def test_another_study_is_refused_however_alike():
    assert_refused(saved("b/study.yaml", OTHER))
    assert_refused(saved("b/study.yaml", STUDY.replace("n: 20", "n: 21")))
    assert_refused(saved("out/mine.yaml", OTHER))
    assert_refused(config(x="normal()", y="2*x + normal()"))


def test_a_copy_runs_but_does_not_take_the_folder_over():
    run(saved("b/study.yaml", STUDY))
    assert_refused(saved("b/study.yaml", OTHER))
    run("out/config.yaml", replications=70)
    assert_refused("b/study.yaml")
    run("a/study.yaml")


def test_an_edited_or_moved_config_resumes():
    parts = files("out/parts")
    Path("a").rename("moved")
    assert_refused(saved("b/study.yaml", OTHER))
    run(saved("moved/study.yaml", STUDY.replace("60", "80") + "estimators: [ols, ridge]\n"))
    assert files("out/parts").items() > parts.items()
    assert_refused(saved("b/study.yaml", STUDY))
    assert run(saved("moved/study.yaml", OTHER)).manifest.scenarios[0].fits[0].model == "y ~ z"


def test_a_copied_project_keeps_its_folder():
    for name in ("a", "out"):
        shutil.copytree(name, f"copy/{name}")
    run(saved("copy/a/study.yaml", OTHER), "copy/out")
    assert_refused("a/study.yaml", "copy/out")


def test_dicts_are_told_apart_by_their_content():
    run(config(x="normal()", y="x + normal()"), "dict")
    run(config(x="normal()", y="3*x + normal()"), "dict")
    assert_refused(config(x="uniform()", y="exp(x) + t(3)"), "dict")
    assert_refused(config(model="y ~ z", x="normal()", z="normal()", y="z + normal()"), "dict")


def test_a_folder_of_the_first_release_resumes_and_is_guarded():
    shutil.copytree(RELEASED, "old")
    assert_refused("a/study.yaml", "old")
    run(saved("c/study.yaml", (RELEASED / "config.yaml").read_text("utf-8")), "old", seed=3, report=False)
    pd.testing.assert_frame_equal(olssim.load("old/earlier/1").estimates(), olssim.load(RELEASED).estimates())


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_a_trial_loses_nothing_and_may_not_prune(first, trial, capsys):
    before = files()
    assert_refused("a/study.yaml", prune=True, **trial)
    run("a/study.yaml", **trial)
    assert str(Path("out/earlier/1")) in capsys.readouterr().err
    kept = {name: text for name, text in before.items() if not name.startswith(("parts/", ".origin"))}
    assert "report.html" in kept and files("out/earlier/1") == kept
    assert_refused("a/study.yaml", prune=True, **trial)
    pd.testing.assert_frame_equal(olssim.load("out/earlier/1").estimates(), first.estimates())


def test_each_earlier_run_is_kept_once_and_is_no_place_to_run():
    run("a/study.yaml")
    assert not Path("out/earlier").exists()
    for seed in (1, 0, 1, 0):
        run("a/study.yaml", seed=seed, report=False)
    assert sorted(path.name for path in Path("out/earlier").iterdir()) == ["1", "2"]
    assert_refused("a/study.yaml", "out/earlier/1")


def test_a_prune_says_what_it_deleted(capsys):
    run("a/study.yaml", prune=True, seed=0)
    assert "deleted nothing" in capsys.readouterr().err
    old = files("out/parts")
    run(saved("a/study.yaml", STUDY + "seed: 1\n"), prune=True, replications=70)
    said = capsys.readouterr().err
    assert f"deleted {len(old)} file(s)" in said and "up to 60 replications of each of 1 fit(s)" in said
    assert files("out/parts").keys().isdisjoint(old)


def test_an_audit_leaves_the_results_of_one_whose_config_has_gone():
    frame = pd.read_csv(Path(__file__).parents[2] / "configs/schools.csv").head(30)
    earlier = olssim.audit("score ~ pretest", frame, replications=20, out="audits", jobs=1)
    before = files(earlier.results.folder)
    for path in Path("audits").glob("audit.*"):
        path.unlink()
    olssim.audit("pretest ~ score", frame, replications=20, out="audits", jobs=1)
    assert files(earlier.results.folder) == before
