from dataclasses import replace

import numpy as np
import pytest
from helpers import pick, run

from olssim.results.measures.estimates import estimate_measures
from olssim.theory.exact import Average, ConditionalMoments, Exact
from olssim.theory.self_check import FALSE_ALARM, SimulatedErrors, compare_with_exact, judge_checks


def compared(errors, bias, variance):
    measures = {measured.measure: measured for measured in estimate_measures(errors, 0.0)}
    reach = errors.mean() - errors.min(), errors.max() - errors.mean()
    exact = Exact(1, Average(bias, 0.0), Average(variance, 0.0))
    return compare_with_exact((1, "ols", "x"), SimulatedErrors(measures, *reach), exact, 0.0)


def test_the_gap_uses_both_mcses():
    results = run(x="normal()", y="1 + 2*x + normal(0, exp(x/2))")
    [check] = pick(results.checks, term="x", measure="variance").itertuples()
    rows = pick(results.summary, term="x", inference="").set_index("measure")
    simulated, exact = rows.loc["variance"], rows.loc["exact_variance"]
    assert exact.mcse > 0
    assert check.gap == pytest.approx((simulated.value - exact.value) / np.hypot(simulated.mcse, exact.mcse))
    assert len(results.checks) == 4
    assert not results.checks["flagged"].any()
    assert not results.notes


@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_planted_error_is_flagged(factor, monkeypatch):
    derive = ConditionalMoments.exact

    def wrong(self, values, term):
        exact = derive(self, values, term)
        variance = Average(factor * exact.variance.value, exact.variance.mcse)
        return replace(exact, variance=variance) if term == "x" else exact

    monkeypatch.setattr(ConditionalMoments, "exact", wrong)
    results = run(x="normal()", y="1 + 2*x + normal()", replications=10_000)
    assert pick(results.checks, flagged=True)[["term", "measure"]].to_numpy().tolist() == [["x", "variance"]]
    assert "flags 1 of 4" in results.notes[0]
    assert "the variance of x for ols in scenario 1" in results.notes[0]


@pytest.mark.parametrize("count", [2, 5, 20, 200, 2000])
def test_skewed_and_heavy_tails_raise_no_false_alarm(count):
    rng = np.random.default_rng(count)
    for _ in range(300):
        found = compared(rng.lognormal(size=count), np.exp(0.5), np.e * (np.e - 1))
        found += compared(rng.standard_t(5, size=count), 0.0, 5 / 3)
        assert not any(check.flagged for check in judge_checks(found))


def test_the_limit_grows_with_the_number_of_comparisons():
    errors = np.random.default_rng(0).normal(size=10_000)
    bias, _ = compared(errors, errors.mean() - 0.04, 1.0)
    assert bias.test(FALSE_ALARM).gap == pytest.approx(4, abs=0.05)
    assert judge_checks([bias])[0].flagged
    assert not any(check.flagged for check in judge_checks([bias] * 100))


def test_no_comparison_without_an_mcse():
    assert set(run(x="normal()", y="x + t(3)").checks["measure"]) == {"bias"}
    assert run(x="normal()", y="x + cauchy()").checks.empty
    assert run(x="normal()", y="x + normal()", replications=1).checks.empty


@pytest.mark.parametrize("x", ["normal()", "fixed(normal())", "normal(1000, 1)"])
@pytest.mark.parametrize("y", ["0.1 + 0.3*x", "1e9 + 0.3*x", "1e-9*x"])
def test_rounding_is_no_gap(x, y):
    results = run(x=x, z="normal()", y=y, model="y ~ x + z", estimators=["ols", "gls"])
    assert len(results.checks) == 12
    assert not results.checks["gap"].any()
    assert not results.checks["flagged"].any()
    assert set(results.rivals["result"]) == {"the same"}
