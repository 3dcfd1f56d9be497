"""What was asked for is given, or its absence is explained."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import typer

import olssim
from olssim import InputError
from olssim.cli import app, main
from olssim.report.text.findings import findings
from olssim.report.view import View
from olssim.tools.fit.fit_tables import print_fit

X, Z, E = np.random.default_rng(0).normal(size=(3, 40))
FRAME = pd.DataFrame({"x": X + Z, "z": Z, "y": X + E, "g": np.arange(40) % 8})
ONE_VALUE = [
    (name, option.opts[0], option.nargs)
    for name, command in typer.main.get_command(app).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not (option.multiple or option.is_flag)
]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["olssim", *words])
        with pytest.raises(SystemExit):
            main()
        return " ".join("".join(capsys.readouterr()).split())

    return run


def test_no_repeated_option_is_dropped(command):
    assert len(ONE_VALUE) > 40
    for name, option, count in ONE_VALUE:
        assert f"found {option} 2 times" in command(name, option, *"1" * count, option, *"2" * count)


def test_each_inference_is_printed(command):
    FRAME.assign(g=FRAME.g.where(FRAME.index > 0)).to_csv("d.csv", index=False)
    text = command("fit", "d.csv", "y ~ x", "--inference", "classical", "--inference", "hc3")
    for kind, name in {"classical": "nonrobust", "hc3": "HC3"}.items():
        cells = text.split(f"Coefficients, with {kind}")[1].split(" x ")[1].split()
        assert float(cells[1]) == pytest.approx(smf.ols("y ~ x", FRAME).fit(cov_type=name).bse["x"])
    assert text.count("Analysis of variance") == 1 and "all slopes zero (hc3)" in text
    text = command("fit", "d.csv", "y ~ x", "--inference", "hc3", "--inference", "cr1(g)")
    assert "hc3. 40 rows used" in text and "cr1(g). 39 rows used" in text


def mine(X, y):
    return np.linalg.pinv(X) @ y, np.full(X.shape[1], 0.5)


def test_a_plugin_with_no_rows_to_spare_takes_the_df_given():
    olssim.estimator(mine)
    study = {
        "parameters": {"n": 2},
        "variables": {"x": "normal()", "z": "normal()", "y": "x + z + normal()"},
        "model": "y ~ x + z",
        "estimators": {"mine": {"inference": ["classical", "classical(df=8)"]}},
    }
    results = olssim.run(study, replications=20, jobs=1)
    given = results.estimates(inference="classical(df=8)")
    assert (given.se == 0.5).all() and (given.df == 8).all()
    assert results.estimates(inference="classical").se.isna().all()
    table = repr(results.table("bias", "coverage"))
    assert "Coverage, classical(df=8)" in table and "want of any value: Coverage, classical." in table
    assert "want of any value: Coverage." in repr(results.table("bias", "coverage", inference="classical"))
    assert any("the plug-in's own standard errors" in note for note in results.notes)
    [intervals] = [own.sentences for own in findings(View(results)) if own.topic == "Intervals"]
    assert "self-reported (“classical(df=8)”)" in intervals[0]


def test_a_plugin_s_standard_errors_are_called_its_own(capsys):
    olssim.estimator(mine)
    print_fit(olssim.fit("y ~ x", FRAME, "mine"))
    assert "Inference: mine's own." in capsys.readouterr().out


def test_an_instrument_after_the_bar_gets_a_hint():
    for frame in (FRAME, FRAME.round(1), (FRAME * 1000).round()):
        assert any("2sls" in note for note in olssim.fit("y ~ x | z", frame).notes)
    assert not olssim.fit("y ~ x | g", FRAME).notes
    with pytest.raises(InputError, match="If it is an instrument"):
        olssim.audit("y ~ x | z", FRAME)
    variables = {"z": "normal()", "x": "z + normal()", "y": "x + normal()"}
    study = {"parameters": {"n": 30}, "variables": variables, "model": "y ~ x | z"}
    assert any("2sls" in note for note in olssim.run(study, replications=10, jobs=1).notes)
