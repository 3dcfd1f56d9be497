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
    monkeypatch.setattr("olssim.report.html.report_page.draw_figures", lambda view: {})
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
    if trial != {"replications": 10}:  # which leaves nothing to prune
        assert_refused("a/study.yaml", prune=True, **trial)
    run("a/study.yaml", **trial)
    assert str(Path("out/earlier/1")) in capsys.readouterr().err
    shared = ("parts/", ".origin", ".inputs")
    kept = {name: text for name, text in before.items() if not name.startswith(shared)}
    assert "report.html" in kept and files("out/earlier/1") == kept
    if trial != {"replications": 10}:  # which leaves nothing to prune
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


def test_a_fresh_trial_may_not_replace_more_than_it_computes():
    assert_refused("a/study.yaml", fresh=True, replications=10)
    run("a/study.yaml", fresh=True, replications=10, seed=1)
    run("a/study.yaml", fresh=True, replications=70)


def test_an_earlier_config_finds_its_data_and_is_kept_once():
    saved("d/wages.csv", "x\n1\n2\n4\n8\n")
    study = saved("d/study.yaml", "data: wages.csv\nvariables: {y: x + normal()}\nmodel: y ~ x\n")
    runs = [run(study, "wages", replications=20, seed=seed, report=False) for seed in (0, 1, 0, 1)]
    assert sorted(path.name for path in Path("wages/earlier").iterdir()) == ["1", "2"]
    pd.testing.assert_frame_equal(run("wages/earlier/1/config.yaml", None).summary, runs[0].summary)


def test_trials_say_how_to_clear_earlier_runs_whose_numbers_keep_their_order(capsys):
    for seed in (1, 2):
        run("a/study.yaml", seed=seed, report=False)
    assert "holds 2 runs; delete those that you do not need" in capsys.readouterr().err
    shutil.rmtree("out/earlier/1")
    run("a/study.yaml", seed=3, report=False)
    assert {path.name: olssim.load(path).manifest.seed for path in Path("out/earlier").iterdir()} == {
        "2": 1,
        "3": 2,
    }


def test_a_pruned_run_never_takes_a_plug_ins_later_numbers_for_its_own():
    @olssim.estimator
    def from_a_file(X, y):
        return [0, float(Path("a/slope").read_text())]

    saved("a/slope", "1")
    study = saved("a/study.yaml", STUDY + "estimators: [from_a_file]\n")
    run(study, "mine", report=False)
    run(saved(study, STUDY), "mine", prune=True, report=False)
    saved("a/slope", "2")
    later = run(saved(study, STUDY + "estimators: [from_a_file]\n"), "mine", report=False)
    assert set(olssim.load("mine").estimates(term="x")["estimate"]) == {2}
    earlier = olssim.load("mine/earlier/1")
    assert not earlier.summary.equals(later.summary)
    with pytest.raises(olssim.InputError, match="have since been pruned"):
        earlier.estimates()


def test_a_record_has_its_replications_again_when_the_same_results_return(first):
    run(saved("a/study.yaml", STUDY + "seed: 1\n"), prune=True, report=False)
    run(saved("a/study.yaml", STUDY), report=False)
    run("a/study.yaml", seed=1, report=False)
    pd.testing.assert_frame_equal(olssim.load("out/earlier/1").estimates(), first.estimates())


def test_an_audit_in_python_prints_nothing_when_run_again(capsys):
    frame = pd.read_csv(Path(__file__).parents[2] / "configs/schools.csv").head(30)
    for _ in range(2):
        olssim.audit("score ~ pretest", frame, replications=20, out="audits", jobs=1)
    assert capsys.readouterr() == ("", "")


def stop(study, monkeypatch, out="out", **changes):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("olssim.results.store.Store.write", lambda *part: 1 / 0)
        run(study, out, **changes)


def test_a_stopped_fresh_run_leaves_the_finished_one_whole(first, monkeypatch):
    estimates = first.estimates()
    for _ in range(2):
        stop("a/study.yaml", monkeypatch, fresh=True)
        pd.testing.assert_frame_equal(olssim.load("out").estimates(), estimates)
    run("a/study.yaml")
    assert not Path("out/replaced-parts").exists()
    pd.testing.assert_frame_equal(olssim.load("out").estimates(), estimates)


def test_a_stopped_rerun_whose_data_changed_does_not_hide_the_finished_run(monkeypatch):
    saved("d/wages.csv", "x\n1\n2\n4\n8\n")
    study = saved("d/study.yaml", "data: wages.csv\nvariables: {y: x + normal()}\nmodel: y ~ x\n")
    finished = run(study, "wages", replications=20, report=False)
    stop(study, monkeypatch, "wages", replications=30)
    saved("d/wages.csv", "x\n1\n2\n4\n9\n")
    loaded = olssim.load("wages")
    pd.testing.assert_frame_equal(loaded.summary, finished.summary)
    assert "cannot be opened" in loaded.manifest.notes[0].text


def test_a_trials_stored_config_may_not_prune():
    run("a/study.yaml", seed=1, replications=10, report=False)
    assert_refused("out/config.yaml", prune=True)


def test_a_prune_that_deletes_nothing_is_allowed_and_may_be_quiet(capsys):
    parts = files("out/parts")
    run("a/study.yaml", replications=10, prune=True, quiet=True, report=False)
    assert files("out/parts") == parts and capsys.readouterr().err == ""


@pytest.mark.parametrize("inside", ["partial", "figures/mine", "earlier/7", "replaced-parts"])
def test_no_run_goes_into_a_reserved_subfolder(inside):
    assert_refused("a/study.yaml", f"out/{inside}")


def test_an_edit_of_the_stored_config_is_not_taken_for_the_old_results(first):
    saved("out/config.yaml", first.config.replace("2*x", "7*x"))
    assert olssim.load("out").config == first.config
    assert "7*x" in run("out/config.yaml", report=False).config
    assert olssim.load("out/earlier/1").config == first.config
