"""Cells that differ as text label different groups, and the commands say how they read them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from typer.testing import CliRunner

import olssim
from olssim.cli import app
from olssim.study.dataset import identifiers
from olssim.study.files.data_frames import read_table

RNG = np.random.default_rng(4)
FRAME = pd.DataFrame({"y": RNG.normal(size=40), "x": RNG.normal(size=40), "code": [1, 2, 3, 4, 5] * 8})
IDS = {"decimals": ["1.1", "1.10", "1.2", "2.1", "2.10"], "zeros": ["01", "1", "2", "003", "3"]}


@pytest.fixture(params=IDS)
def path(request, tmp_path):
    FRAME.assign(g=IDS[request.param] * 8).to_csv(tmp_path / "d.csv", index=False)
    return tmp_path / "d.csv"


def test_clusters(path):
    expected = smf.ols("y ~ x", FRAME).fit(cov_type="cluster", cov_kwds={"groups": FRAME.code})
    found = olssim.fit("y ~ x", path, inference="cr1(g)").table
    assert found.se.tolist() == pytest.approx(expected.bse.tolist())
    assert set(found.df) == {4}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x | {}",
        "y ~ x + C({})",
        "y ~ x + mean(x, per={})",
        "y ~ x + lag(x, within={})",
        "y ~ x + position({})",
    ],
)
def test_groups_in_a_formula(path, formula):
    found, expected = (olssim.fit(formula.format(name), path).table for name in ("g", "code"))
    assert found.loc["x"].tolist() == pytest.approx(expected.loc["x"].tolist())


def test_as_a_regressor_they_are_numbers(path):
    expected = smf.ols("y ~ g", pd.read_csv(path)).fit().params.to_dict()
    assert olssim.fit("y ~ g", path, inference="cr1(g)").table.estimate.to_dict() == pytest.approx(expected)


def test_long_whole_numbers_stay_apart():
    frame = FRAME.assign(g=2**60 + FRAME.code)
    assert set(olssim.fit("y ~ x", frame, inference="cr1(g)").table.df) == {4}


def test_the_commands_say_how_they_read(path, tmp_path):
    config = tmp_path / "s.yaml"
    config.write_text("data: d.csv\nvariables: {h: g, z: 'x + normal(per=h)'}\nmodel: z ~ x\n")
    audit = ["--cluster-by", "g", "--replications", "50", "--jobs", "1", "--out", tmp_path]
    for arguments, numbers in (
        (["fit", path, "y ~ x", "--inference", "cr1(g)"], "y and x"),
        (["audit", path, "y ~ x", *audit], "y and x"),
        (["check", config], "x"),
    ):
        printed = " ".join(CliRunner().invoke(app, list(map(str, arguments))).output.split())
        assert f"Read 40 rows. Numbers: {numbers}. Categories: g (5 levels)." in printed


@pytest.mark.parametrize("role", ["estimator", "by"])
def test_labels_in_summarize(path, role):
    pd.read_csv(path, dtype=str)[["y", "g"]].to_csv(path, index=False)
    summary = olssim.summarize(path, estimate="y", truth=0, **{role: "g"})
    biases = summary.query("measure == 'bias'").value
    assert sorted(biases) == pytest.approx(sorted(FRAME.groupby("code").y.mean()))


@pytest.mark.parametrize("other", ["07", "7.0", "+7", "7e0"])
def test_one_other_spelling_among_many_repeats_and_gaps_is_its_own_group(other, tmp_path):
    cells = [*map(str, range(500)), "NA", ""] * 3 + [other]
    pd.DataFrame({"y": 0.5, "g": cells}).to_csv(tmp_path / "d.csv", index=False)
    assert identifiers(read_table(tmp_path / "d.csv").g).nunique() == 501
