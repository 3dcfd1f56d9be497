"""A rerun never gives a plug-in's old numbers, and says in one line what it reuses."""

import sys

import numpy as np
import pandas as pd
import pytest
from helpers import config, pick

import olssim
from olssim.core.errors import Halted
from olssim.results.store import Store
from olssim.runner import records

LINE = {"x": "normal()", "y": "1 + 2*x + normal()"}
MINE = config(estimators=["ols", "mine"], replications=50, top={"parameters": {"n": [10, 20]}}, **LINE)
ALL_REUSED = "Reusing 200 stored fits; nothing is new."
DIFFERS = "because the plug-in mine no longer gives the stored numbers."


@pytest.fixture
def rerun(tmp_path, monkeypatch, capsys):
    """Runs a study into one folder, and gives its results and what it said."""
    monkeypatch.chdir(tmp_path)

    def run(study=MINE, **settings):
        results = olssim.run(study, "out", jobs=1, report=False, **settings)
        lines = capsys.readouterr().err.splitlines()
        return results, "\n".join(line for line in lines if not line.startswith("note: "))

    return run


def define(source):
    exec(f"import importlib, os, pathlib, numpy as np, olssim\n{source}", {"__name__": "__main__"})


def assert_new(results, study=MINE):
    pd.testing.assert_frame_equal(results.summary, olssim.run(study, jobs=1).summary)
    pd.testing.assert_frame_equal(olssim.load("out").estimates(), olssim.run(study, jobs=1).estimates())


@pytest.fixture
def set_factor(tmp_path, monkeypatch):
    """Puts a number in every place that a plug-in's code does not show."""
    package = type(sys)("unversioned")
    monkeypatch.setitem(sys.modules, "unversioned", package)

    def put(factor):
        package.FACTOR = factor
        monkeypatch.setenv("FACTOR", str(factor))
        (tmp_path / "factor.txt").write_text(str(factor))

    put(1)
    return put


@pytest.mark.parametrize("kind", ["estimator", "distribution"])
@pytest.mark.parametrize(
    "factor",
    [
        "__import__('unversioned').FACTOR",
        "importlib.import_module('unversioned').FACTOR",
        "globals()['unversioned'].FACTOR",
        "unversioned.FACTOR",
        "float(os.environ['FACTOR'])",
        "float(pathlib.Path('factor.txt').read_text())",
    ],
)
def test_an_input_that_the_code_does_not_show(rerun, set_factor, kind, factor):
    function = "lambda X, y: y[:2]" if kind == "estimator" else "lambda rng, size: rng.random(size)"
    define(f"import unversioned\nolssim.{kind}({function} * {factor}, name='mine')")
    study = MINE if kind == "estimator" else MINE | {"estimators": ["ols", "huber"]}
    if kind == "distribution":
        study["variables"] = {"x": "fixed(mine())", "y": "x + normal()"}
    assert rerun(study)[1] == ""
    assert rerun(study)[1] == ALL_REUSED
    set_factor(2)
    results, said = rerun(study)
    kept = "100 stored fits; computing 100" if kind == "estimator" else "nothing; computing 200"
    assert said == f"Reusing {kept} fits, {DIFFERS}"
    assert_new(results, study)
    assert rerun(study)[1] == ALL_REUSED


def test_a_change_that_shows_in_one_scenario_renews_all(rerun, set_factor):
    define(
        "def mine(X, y):\n"
        "    return y[:2] * (float(os.environ['FACTOR']) if len(y) == 20 or y[0] > 4 else 1)\n"
        "olssim.estimator(mine)"
    )
    rerun()
    set_factor(2)
    assert_new(rerun()[0])


def test_earlier_tables_are_never_paired_with_new_replications(rerun, set_factor):
    define("olssim.estimator(lambda X, y: y[:2] * float(os.environ['FACTOR']), name='mine')")
    first = rerun()[0]
    estimates = first.estimates()
    set_factor(2)
    rerun()
    earlier = olssim.load("out/earlier/1")
    pd.testing.assert_frame_equal(earlier.summary, first.summary)
    assert len(earlier.estimates(estimator="ols"))
    pd.testing.assert_frame_equal(earlier.estimates(), estimates)
    rerun(prune=True)
    with pytest.raises(olssim.InputError, match="have since been pruned"):
        olssim.load("out/earlier/1").estimates(estimator="mine")


def test_a_file_that_is_missing_for_a_while_replaces_nothing(rerun, set_factor, tmp_path):
    define(
        "olssim.estimator(lambda X, y: y[:2] * float(pathlib.Path('factor.txt').read_text()), name='mine')"
    )
    rerun()
    (tmp_path / "factor.txt").unlink()
    with pytest.raises(olssim.InputError, match=r"FileNotFoundError.*--fresh"):
        rerun()
    set_factor(1)
    assert rerun()[1] == ALL_REUSED


def test_precision_never_promises_that_nothing_is_new(rerun, tmp_path):
    study = config(replications=2000, top={"precision": {"bias": 1e-6}}, **LINE)
    rerun(study)
    max((tmp_path / "out/parts").iterdir(), key=lambda path: int(path.name.split("-")[1])).unlink()
    assert rerun(study)[1].endswith("stored fits; computing any more that `precision` needs.")


def test_a_truth_follows_an_edited_distribution(rerun, set_factor):
    define(
        "def mine(rng, size):\n"
        "    return rng.integers(2, size=size) if os.environ['FACTOR'] == '1' else rng.normal(size=size)\n"
        "olssim.distribution(mine)"
    )
    study = config(x="mine()", y="1 + x + x^2 + normal()", replications=20)
    assert rerun(study)[0].manifest.scenarios[0].fits[0].truth["x"] == pytest.approx(2)
    set_factor(2)
    assert rerun(study)[0].manifest.scenarios[0].fits[0].truth.get("x") != pytest.approx(2)


def test_rounding_is_no_change(rerun, set_factor):
    define("olssim.estimator(lambda X, y: y[:2] * float(os.environ['FACTOR']), name='mine')")
    rerun()
    set_factor(1 + 1e-13)
    assert rerun()[1] == ALL_REUSED


def test_a_rare_exception_whose_cause_is_gone(rerun, set_factor):
    define(
        "def mine(X, y):\n"
        "    if y[0] > 5 and os.environ['FACTOR'] == '1': raise OSError('no such table')\n"
        "    return y[:2]\n"
        "olssim.estimator(mine)"
    )
    assert len(rerun()[0].failures)
    assert rerun()[1] == ALL_REUSED
    set_factor(2)
    assert rerun()[0].failures.empty


def test_bootstraps_and_random_numbers_repeat_in_any_block(rerun):
    olssim.estimator(lambda X, y, rng: y[:2] + rng.random(), name="mine")
    olssim.distribution(lambda rng, size: rng.normal(size=size), name="noise")
    estimators = {"mine": {"inference": ["pairs(draws=99)"]}, "ols": {"inference": ["hc3", "wild(draws=99)"]}}
    study = config(n=5000, estimators=estimators, replications=15, x="normal()", y="x + noise()")
    rerun(study)
    assert "Reusing 30 stored fits; computing 4" in rerun(study, replications=17)[1]
    assert rerun(study, replications=17)[1] == "Reusing 34 stored fits; nothing is new."


def test_a_plugin_with_its_own_randomness_is_told_of_rng(rerun):
    define("olssim.estimator(lambda X, y: np.random.default_rng().random(2), name='mine')")
    rerun()
    assert "mine gives other numbers at every call (draw from its `rng` argument)" in rerun()[1]


def test_a_memory_error_is_tried_again(rerun, set_factor):
    define(
        "def mine(X, y):\n"
        "    if y[0] > 4 and os.environ['FACTOR'] == '1': raise MemoryError('8 GB')\n"
        "    return y[:2]\n"
        "olssim.estimator(mine)"
    )
    assert pick(rerun()[0].estimates(), estimator="mine").estimate.isna().any()
    set_factor(2)
    results, said = rerun()
    assert said.endswith("because a plug-in ran out of memory last time.")
    assert results.failures.empty
    assert_new(results)


def test_a_memory_error_in_a_bootstrap_is_never_stored(rerun):
    @olssim.estimator
    def mine(X, y):
        if len(np.unique(y)) < len(y):
            raise MemoryError
        return y[:2]

    with pytest.raises(Halted, match="mine ran out of memory"):
        rerun(MINE | {"estimators": {"mine": {"inference": ["pairs"]}}})


def test_each_reason_to_compute(rerun, monkeypatch):
    def reason(**settings):
        return rerun(replications=60, **settings)[1]

    olssim.estimator(lambda X, y: y[:2], name="mine")
    rerun()
    assert reason() == "Reusing 200 stored fits; computing 40 fits, because the config or its data changed."
    olssim.estimator(lambda X, y: y[1:3], name="mine")
    assert reason() == "Reusing 120 stored fits; computing 120 fits, because the plug-in mine changed."
    assert reason(fresh=True) == "Reusing nothing; computing 240 fits, because a fresh run was asked for."
    assert reason(quiet=True) == ""
    monkeypatch.setattr(records, "NUMERICS_VERSION", -1)
    assert reason().endswith("240 fits, because this version of olssim computes differently.")
    monkeypatch.setattr(records.numba, "__version__", "99")
    assert reason().endswith(" to 99.")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "write", lambda *part: 1 / 0)
        reason(fresh=True, quiet=True)
    assert reason().endswith("because the last run did not finish.")
    results = olssim.load("out")
    (results.folder / "parts" / results.store.under(results.manifest.keys)[0].name).write_text("torn")
    assert reason().endswith("because some were damaged.")


def test_the_command_line(rerun, tmp_path, capsys, monkeypatch):
    from olssim.cli import main

    def said(*options):
        monkeypatch.setattr(sys, "argv", ["olssim", "run", "study.yaml", "--no-report", *options])
        with pytest.raises(SystemExit):
            main()
        return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Reusing")]

    text = "replications: 20\nparameters: {n: 9}\nvariables: {y: normal()}\nmodel: y ~ 1\nestimators: [ols]\n"
    (tmp_path / "study.yaml").write_text(text)
    assert said() == []
    assert said() == ["Reusing 20 stored fits; nothing is new."]
    assert said("--quiet") == []
    assert said("--fresh") == ["Reusing nothing; computing 20 fits, because a fresh run was asked for."]
