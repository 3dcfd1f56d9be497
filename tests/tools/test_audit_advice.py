"""What an audit recommends, and what it warns of."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import olssim
from olssim.report.text.findings import findings
from olssim.report.view import View
from olssim.tools.audit.advice import on_rivals
from olssim.tools.audit.audit_config import ErrorProcesses
from olssim.tools.audit.audit_tables import print_audit
from olssim.tools.audit.observed_fit import may_have_unit_root, observed_fit


def walks(seed, n=100):
    x, y = np.random.default_rng(seed).normal(size=(2, n)).cumsum(axis=1)
    return pd.DataFrame({"x": x, "y": y, "t": np.arange(n)})


@pytest.mark.parametrize("time", ["t", None])
def test_random_walks_are_told_from_stationary_errors(time):
    def warned(formula, frames):
        return sum(may_have_unit_root(observed_fit(formula, frame, None, time)) for frame in frames)

    frames = [walks(seed) for seed in range(20)]
    assert warned("y ~ x", frames) >= 18  # a test at 1% misses more than 2 of 20 once in 1,000
    assert warned("diff(y) ~ diff(x)", frames) == 0
    assert warned("y ~ x", (f.assign(y=f.x + f.y.diff()) for f in frames)) == 0  # cointegrated


def test_a_unit_root_comes_first_and_a_cap_is_no_estimate(capsys):
    frame = walks(3, 1000)
    assert ErrorProcesses(observed_fit("y ~ x", frame, None, "t"), ["x"]).parameters["rho"] == 0.98
    audit = olssim.audit("y ~ x", frame, time="t", replications=20, jobs=1)
    assert "as estimated" not in audit.errors["serial"] and "strongest" in audit.errors["serial"]
    assert audit.recommendation.startswith("Rule out a unit root first")
    assert audit.results.manifest.description.startswith("The errors may have a unit root")
    print_audit(audit)
    text = capsys.readouterr().out
    assert text.index("unit root") < text.index("Errors tried")


def test_an_sd_in_proportion_to_x():
    x = (rng := np.random.default_rng(2)).lognormal(size=200)
    audit = olssim.audit("y ~ x", {"x": x, "y": 1 + x + x * rng.normal(size=200)}, replications=1000, jobs=1)
    [suggested] = [note for note in audit.notes if note.startswith("Consider")]
    assert suggested.startswith("Consider fgls") and audit.estimators["worst"]["fgls"] > 0.925
    assert audit.estimators["worst"]["huber"] < 0.5
    assert any(note.startswith("Do not rely on huber") for note in audit.notes)
    assert f"{audit.ranking['worst'].min():.1%}" in audit.recommendation


def test_a_large_saving_on_the_data_s_own_errors_outweighs_a_small_cost():
    rivals = pd.DataFrame(
        {"normal": [1.0, 1.12, 1.12], "heavy": [0.8, 1.0, 0.3], "fitted": [1.0, 0.3, 1.0]},
        ["modest", "best", "lucky"],
    ).assign(inference="hc3", worst=0.94, keeps=True)
    notes = on_rivals(rivals, ["normal", "heavy", "fitted"])
    assert [note.split()[1] for note in notes] == ["best", "modest"]
    assert "at most 12.0% more" in notes[0]


def test_sound_clustered_kinds_rank_first():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    data = {"x": x, "y": y, "g": np.arange(200) // 2}
    audit = olssim.audit("y ~ x", data, cluster_by="g", replications=1000, jobs=1)
    assert audit.ranking["keeps"]["hc3"] and audit.recommended.startswith("cr")


def test_a_rare_outcome_is_simulated_as_binary():
    d = np.arange(400) < 20
    y = np.r_[np.arange(20) < 1, np.arange(380) < 19]
    audit = olssim.audit("y ~ d", {"d": d * 1.0, "y": y * 1.0}, replications=2000, jobs=1)
    treated, others = np.arange(21)[:, None], np.arange(381)
    p, q = treated / 20, others / 380
    half = stats.t.ppf(0.975, 398) * np.sqrt(p * (1 - p) / 19 + q * (1 - q) / 379)
    chances = stats.binom.pmf(treated, 20, 0.05) * stats.binom.pmf(others, 380, 0.05)
    assert audit.ranking["binary"]["hc2"] == pytest.approx(chances[np.abs(p - q) < half].sum(), abs=0.035)
    assert audit.recommended != "hc2"


def test_the_page_s_findings_lead_with_the_worst_coverage():
    audit = olssim.audit("y ~ x", walks(0), time="t", replications=200, jobs=1)
    coverages = audit.results.measures("coverage")
    worst = coverages[coverages.value == coverages.value.min()]
    [first] = [own.sentences[0] for own in findings(View(audit.results)) if own.topic == "Intervals"]
    assert any(f"{row.inference} intervals of {row.estimator}" in first for row in worst.itertuples())


def test_a_cluster_share_at_its_floor_is_no_estimate():
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=60), rng.normal(size=30)
    frame = pd.DataFrame({"g": np.arange(60) // 2, "x": x, "y": x + np.column_stack([e, -e]).ravel()})
    errors = ErrorProcesses(observed_fit("y ~ x", frame, "g", None), ["x"])
    assert errors.parameters["icc"] == 0
    assert "as estimated" not in errors.meanings["clustered"] and "lowest" in errors.meanings["clustered"]
