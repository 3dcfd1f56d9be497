"""Whatever is typed gives a study or an InputError that has a place."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from study.examples import TEXT, meaning
from study.fuzzing import generated, mutated, outcome

from olssim.core.errors import InputError
from olssim.dgp.language.calls import FUNCTIONS
from olssim.runner.preview import try_drawing
from olssim.study.config import read_study

FUZZ = settings(
    max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
ATOMS = ["0", "1", "2", "0.5", "-1", "1e300", "n", "i", "x", "g", "z", "z1", "[]", "[0.5, 0.5]", "'a'"]
OPERATORS = ["+", "-", "*", "/", "%", "^", ":", "<", "==", "&", "|"]
KEYWORDS = ["", "", "", "", "per=", "columns=", "p=", "ar=", "noise=", "cov=", "sizes="]
FRAGMENTS = [*"\n\t :,-[]{}()#&*!|>'\"%~=.019e²\xa0", ": ", "\n  ", "null", "<<: ", "- ", "1e400", "---\n"]
FULL = f"""{TEXT}truth: {{x: 2*sigma}}
exclude: n > 30 & case == "b"
cases:
  a:
  b: {{parameters: {{n: [10, 40], r: linspace(0, 0.5, 2)}}, variables: {{e: {{u: arma(r), v: t(3)}}}}}}
estimators:
  ols: {{inference: [cr1(g, df=normal), hc3]}}
  ridge: {{penalty: 1, model: y ~ x*g}}
"""


def compounds(inner):
    arguments = st.lists(st.builds("{}{}".format, st.sampled_from(KEYWORDS), inner), max_size=3).map(
        ", ".join
    )
    return st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(["", "I", "linspace", *sorted(FUNCTIONS)]), arguments),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), compounds, max_leaves=5) | st.text(max_size=12)
EDITS = st.tuples(st.integers(0, len(FULL)), st.integers(0, 6), st.sampled_from(["", *FRAGMENTS]))


def study_or_none(config):
    try:
        study = read_study(config)
        try_drawing(study)
    except InputError as error:
        assert error.place is not None, error
        return None
    return study


@FUZZ
@given(EXPRESSIONS)
def test_any_expression(text):
    variables = {"x": "normal()", "g": "groups(2)", "z": "mvnormal(2)", "y": "x + normal()"}
    config = {"parameters": {"n": 6}, "variables": variables, "model": "y ~ x"}
    study_or_none(config | {"variables": variables | {"w": text}})
    study_or_none(config | {"parameters": {"n": 6, "a": text}})
    study_or_none(config | {"model": f"y ~ {text}"})
    study_or_none(config | {"exclude": text})


@FUZZ
@given(st.lists(EDITS, min_size=1, max_size=2))
def test_any_mutated_config(saved, edits):
    text = FULL
    for at, removed, inserted in edits:
        text = text[:at] + inserted + text[at + removed :]
    if study := study_or_none(saved(text)):
        assert meaning(read_study(saved(study.config))) == meaning(study)


def test_the_config_that_is_mutated_is_valid(saved):
    assert len(read_study(saved(FULL)).scenarios) == 5


def test_generated_expressions_run_or_are_refused():
    found = [outcome(generated(seed)) for seed in range(100)]
    assert found.count("ran") > 10
    assert found.count("refused") > 10


@pytest.mark.parametrize("first", [0, 20])
def test_mutated_bundled_configs_are_read_or_refused(saved, first):
    found = {outcome(saved(mutated(seed)), run=False) for seed in range(first, first + 20)}
    assert found == {"read", "refused"}


@pytest.mark.parametrize(
    ("y", "truth", "expected"),
    [
        ("sum(1e300)", {}, "ran"),
        ("x + normal(0, 1e300)", {}, "ran"),
        ("x", {"x": 1e300}, "ran"),
        ("1e400*x", {}, "refused"),
    ],
)
def test_numbers_whose_squares_overflow(y, truth, expected):
    variables = {"x": "normal()", "y": y}
    assert (
        outcome({"parameters": {"n": 9}, "variables": variables, "model": "y ~ x", "truth": truth})
        == expected
    )
