import numpy as np
import pytest
from helpers import config, pick, run
from ruamel.yaml import YAML

from olssim.study.config import read_study
from olssim.theory.gauss_markov import unmet_condition
from olssim.theory.paired_comparison import PairedComparison, judge_rivals, paired_losses


def against(rival, ols=None, **settings):
    settings = {"x": "normal()", "z": "normal()", "y": "1 + 2*x + normal()", "replications": 1000} | settings
    results = run(estimators={"ols": ols, "other": {"method": "ols"} | rival}, **settings)
    return results, pick(results.rivals, estimator="ols", term="x")


CLOSE_Z = {"z": "x + normal(0, 0.2)", "model": "y ~ x + z"}


@pytest.mark.parametrize(
    ("rival", "settings", "words"),
    [
        ({"method": "huber"}, {"y": "1 + 2*x + laplace()"}, "not linear"),
        ({"method": "ridge"}, CLOSE_Z | {"y": "x + z + normal()"}, "not linear"),
        ({"method": "ridge", "penalty": 2}, CLOSE_Z | {"y": "x + z + normal()"}, "is biased"),
        ({"method": "ridge", "penalty": 9}, {"y": "1 + normal()"}, "shrinks"),
        ({"model": "y ~ x"}, CLOSE_Z, "another model"),
        ({"model": "y ~ x + z"}, {"y": "1 + 2*x + 2*z + normal()"}, "information beyond"),
        ({"model": "I(y - z) ~ x", "truth": {"x": 2}}, {"y": "2*x + z + normal()"}, "another outcome"),
        ({"method": "wls", "weights": "exp(-2*z)"}, {"y": "2*x + normal(0, exp(z))"}, "information beyond"),
        ({}, {"ols": {"keep": "x > 0"}}, "other rows"),
        ({"keep": "abs(y - 2*x) < 1"}, {"y": "2*x + normal()"}, "not linear"),
    ],
)
def test_a_loss_has_the_right_reason(rival, settings, words):
    [row] = against(rival, **settings)[1].itertuples()
    assert row.result == "OLS loses"
    assert row.reason.startswith("other ")
    assert words in row.reason


@pytest.mark.parametrize(
    ("rival", "result"),
    [
        ({"method": "gls"}, "the same"),
        ({"method": "ridge", "penalty": 0}, "the same"),
        ({"method": "lad"}, "OLS wins"),
        ({"method": "wls", "weights": "exp(x)"}, "OLS wins"),
        ({"method": "wls", "weights": "exp(x/1000)"}, "too close to call"),
    ],
)
def test_the_other_results(rival, result):
    [row] = against(rival)[1].itertuples()
    assert (row.result, row.reason) == (result, "")


@pytest.mark.parametrize(
    ("error", "measure", "power"), [("normal()", "mse", 2), ("t(3)", "mean_abs_error", 1)]
)
def test_the_ratio_is_of_paired_losses(error, measure, power):
    results, rows = against({"method": "huber"}, y=f"2*x + {error}")
    estimates = pick(results.estimates(), term="x")
    losses = ((estimates["estimate"] - 2).abs() ** power).groupby(estimates["estimator"]).mean()
    assert rows["measure"].item() == measure
    assert rows["ratio"].item() == pytest.approx(losses["other"] / losses["ols"])


def test_only_blue_terms_with_the_same_truth_are_compared():
    assert against({"method": "gls"}, y="2*x + normal(0, exp(x))")[1].empty
    assert against({"method": "lad", "truth": {"x": 3}})[1].empty


@pytest.mark.parametrize(
    "rival",
    [
        {"method": "wls", "weights": "exp(x) + i"},
        {"keep": "x > 0"},
        {"model": "y ~ x + I(x^2)"},
        {"method": "gls"},
    ],
)
def test_a_linear_unbiased_rival_never_wins(rival):
    estimators = {"ols": None, "other": {"method": "ols"} | rival}
    study = config(estimators=estimators, top={"keep": "x > -1"}, x="normal()", y="x + normal()")
    study = study if "keep" not in rival else {key: study[key] for key in study if key != "keep"}
    why = unmet_condition(*read_study(study).scenarios[0].estimators, "x", False)
    errors = np.random.default_rng(0).normal(size=1000)
    lucky = paired_losses(errors, errors / 2, np.inf, 0.0)
    assert (
        judge_rivals([PairedComparison((1, "ols", "other", "x"), lucky, why)])[0].result
        == "too close to call"
    )


def test_failed_samples_leave_the_pair():
    losses = paired_losses(np.array([1, np.nan, 2, 9]), np.array([2, 7, -4, np.nan]), np.inf, 0.0)
    assert (losses.ratio.value, losses.ratio.count) == (4, 2)


def test_a_truth_that_varies():
    results, rows = against(
        {"method": "lad"},
        b="2 + 5*sqrt(n)*mean(x)",
        y="b*x + normal()",
        top={"truth": {"x": "mean(b)"}},
    )
    estimates = pick(results.estimates(), term="x", estimator="ols")
    assert estimates["truth"].std() == pytest.approx(5, rel=0.1)
    [check] = pick(results.checks, term="x", measure="variance").itertuples()
    assert check.simulated == pytest.approx((estimates["estimate"] - estimates["truth"]).var())
    assert not check.flagged
    assert rows["result"].item() == "OLS wins"
    assert rows["ratio"].item() == pytest.approx(np.pi / 2, rel=0.15)


@pytest.mark.parametrize("term", ["C(g)[T.2]", "x:z", "both, summed"])
def test_the_suggested_truth_is_accepted(term):
    top = {"terms": [term], "contrasts": {"both, summed": "x + z"} if "," in term else {}}
    variables = {"g": "groups(2)", "x": "normal()", "z": "normal()", "y": "exp(g + x*z + x + z) + normal()"}
    [note] = run(model="y ~ C(g) + x*z", top=top, **variables).notes
    top |= YAML(typ="safe").load(note.split("`")[1].replace("VALUE", "1"))
    assert not run(model="y ~ C(g) + x*z", top=top, **variables).notes
