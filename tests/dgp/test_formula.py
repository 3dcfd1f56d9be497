import numpy as np
import pytest
from numpy.testing import assert_allclose
from study.examples import scenario_of

from olssim.core.errors import InputError
from olssim.dgp.sampling.sample import Sample

VARIABLES = dict.fromkeys("abcdy", "uniform(1, 2)") | {"x": "uniform(1, 2, columns=2)"}


def model_of(formula):
    return scenario_of(model=formula, **VARIABLES).estimators[0].layout.model


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("1", "Intercept"),
        ("b + a + b", "Intercept b a"),
        ("a - 1", "a"),
        ("0 + a", "a"),
        ("-1 + a", "a"),
        ("a + 0", "a"),
        ("a - 1 + 1", "Intercept a"),
        ("a*b + c", "Intercept a b c a:b"),
        ("a*b*c", "Intercept a b c a:b a:c b:c a:b:c"),
        ("b:a + a", "Intercept a b:a"),
        ("a + b:a + a:b", "Intercept a a:b"),
        ("a*b:c", "Intercept a b:c a:b:c"),
        ("(a + b)*(c + d)", "Intercept a b c d a:c a:d b:c b:d"),
        ("(a + b):c", "Intercept a:c b:c"),
        ("(a + b + c)^2", "Intercept a b c a:b a:c b:c"),
        ("(a + b + c)^3 - b:a - 1", "a b c a:c b:c a:b:c"),
        ("a*b - a", "Intercept b a:b"),
        ("log(a) + I(a^2) + I(a ** 2)", "Intercept log(a) I(a^2)"),
        ("x", "Intercept x1 x2"),
        ("x2 + x", "Intercept x2 x1"),
        ("x - x1", "Intercept x2"),
        ("a*x", "Intercept a x1 x2 a:x1 a:x2"),
        ("log(x) + I(x^2)", "Intercept log(x1) log(x2) I(x1^2) I(x2^2)"),
    ],
)
def test_terms_are_named_and_ordered_as_in_r(right, names):
    assert model_of(f"y ~ {right}").names == tuple(names.split())


def test_the_outcome_may_be_inside_i():
    assert model_of("I(y - a) ~ b").outcome == model_of("y - a ~ b").outcome


def test_columns_hold_what_their_names_say():
    scenario = scenario_of(model="log(y) ~ a:b + I(a^2 - 1) + I(b > 1.5) + sqrt(x)", **VARIABLES)
    sample, model = Sample(0, 6, 0, 1), scenario.estimators[0].layout.model
    a, b, y, x1, x2 = (sample[scenario.variables[name]] for name in ("a", "b", "y", "x1", "x2"))
    assert_allclose(sample[model.outcome], np.log(y))
    expected = [np.ones_like(a), a**2 - 1, b > 1.5, np.sqrt(x1), np.sqrt(x2), a * b]
    assert_allclose([sample[column] for column in model.columns], expected)


@pytest.mark.parametrize(
    "term", ["a^2", "a**2", "(a + 1)^2", "(a - 1)^2", "(a + b)^0.5", "(a - 1)*b", "2*a", "a/2", "log(a)^2"]
)
def test_arithmetic_is_never_silently_a_term(term):
    with pytest.raises(InputError) as caught:
        model_of(f"y ~ c + {term}")
    assert f"write I({term})" in caught.value.message


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a + a*a", "write a square as I(x^2)"),
        ("y ~ a:a", "write a square as I(x^2)"),
        ("y ~ a - b", "removes b, which is not among the terms"),
        ("y ~ (a - b)^2", "removes b, which is not among the terms"),
        ("y = a", "expected a formula such as y ~ x"),
        ("~ a", "expected a formula such as y ~ x"),
        ("y ~ 0", "has no terms"),
        ("y ~ a + y", "outcome on both sides"),
        ("n ~ a", "is one number"),
        ("y ~ a + n", "is one number"),
        ("x ~ a", "a block of 2 columns"),
        ("y ~ normal()", "found a random draw"),
        ("y ~ I(a, b)", "one expression inside I()"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(InputError) as caught:
        model_of(formula)
    assert words in caught.value.message
