import pandas as pd
import pytest
from helpers import config, pick

import olssim


def study(precision, replications=100_000, sd=(1, 4)):
    top = {"parameters": {"n": 40, "s": list(sd)}, "precision": precision}
    return config(x="i/n", y="x + normal(0, s)", replications=replications, top=top)


def counts(results):
    return [scenario.replications for scenario in results.manifest.scenarios]


def test_each_scenario_doubles_until_it_gets_there(tmp_path):
    # The slope's SD is 0.548 s, so an MCSE of 0.015 takes 1,334 s^2 replications.
    results = olssim.run(study({"bias": 0.015}), tmp_path, report=False)
    assert counts(results) == counts(olssim.load(tmp_path)) == [2000, 32_000]
    assert pick(results.summary, measure="bias").mcse.max() <= 0.015
    assert len(results.estimates()) == 2 * 34_000
    plain = olssim.run(study(None, 2000, sd=[1]))
    pd.testing.assert_frame_equal(pick(results.summary, scenario=1), plain.summary)


def test_stored_replications_beyond_those_needed_change_nothing(tmp_path):
    olssim.run(study(None, 5000), tmp_path, report=False)
    assert counts(olssim.run(study({"bias": 0.015}, 5000), tmp_path, report=False)) == [2000, 5000]


def test_a_rate_of_zero_is_not_taken_for_certain():
    assert counts(olssim.run(study({"failure_rate": 0.0005}))) == [4000, 4000]


def test_a_note_says_where_the_limit_came_first():
    [note] = olssim.run(study({"bias": 0.015}, 3000)).manifest.notes
    assert note.scenarios == [2] and "bias is not reached in 3,000" in note.text


@pytest.mark.parametrize(("precision", "words"), [({"covrage": 0.1}, "'coverage'"), ({"bias": 0}, "above 0")])
def test_slips(precision, words):
    with pytest.raises(olssim.InputError, match=words):
        olssim.run(study(precision))
