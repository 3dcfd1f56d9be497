import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from study.examples import columns

from olssim.core.errors import InputError

ROW = np.arange(1.0, 7)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + two*3", 7),
        ("(1 + two)*3", 9),
        ("10 - two - 3", 5),
        ("10 - (two - 3)", 11),
        ("12/two/3", 2),
        ("12/two*3", 18),
        ("-two^2", -4),
        ("-two**2", -4),
        ("(-two)^2", 4),
        ("two^3^2", 512),
        ("two^-1*3", 1.5),
        ("3*two^2", 12),
        ("1 - -two", 3),
        ("-7 % two", 1),
        ("1 + 7 % two", 2),
        ("1 + two > 2", 1),
        ("(two > 1) + (two >= 2) + (two != 2)", 2),
        ("-(two > 1)", -1),
        ("two > 1 & two < 2", 0),
        ("two > 1 | two > 3 & two > 4", 1),
        ("two > 1 or two > 3 and two > 4", 1),
        ("not two > 3", 1),
        ("not two > 1 or two == 2", 1),
        ("two & 4", 1),
    ],
)
@pytest.mark.parametrize("by_row", [False, True])
def test_precedence(text, value, by_row):
    found = columns(two="i/i + 1", a=text) if by_row else columns(parameters={"two": 2}, a=text)
    assert_array_equal(found["a"], value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("exp(i) + log(i) + sqrt(i)", np.exp(ROW) + np.log(ROW) + np.sqrt(ROW)),
        ("sin(pi*i/n) + 2*cos(i)", np.sin(np.pi * ROW / 6) + 2 * np.cos(ROW)),
        ("abs(i - 3) + sign(i - 3)", [1, 0, 0, 2, 3, 4]),
        ("floor(-i/2)", [-1, -1, -2, -2, -3, -3]),
        ("round(i/2)", [0, 1, 2, 2, 2, 3]),
        ("round(i/3, 1)", [0.3, 0.7, 1, 1.3, 1.7, 2]),
        ("round(7*i, -1)", [10, 10, 20, 30, 40, 40]),
        ("min(i, 7 - i, 2) + max(i, 5)", [6, 7, 7, 7, 7, 7]),
        ("clip(i, 2, 4)", [2, 2, 3, 4, 4, 4]),
        ("clip(3, i, 6)", [3, 3, 3, 4, 5, 6]),
        ("where(i > 3, log(i - 3), -1)", [-1, -1, -1, 0, np.log(2), np.log(3)]),
        ("expit(i) + pnorm(i - 3)", 1 / (1 + np.exp(-ROW)) + stats.norm.cdf(ROW - 3)),
        ("groups(3)", [1, 1, 2, 2, 3, 3]),
        ("groups(sizes=[1, 3, 2])", [1, 2, 2, 2, 3, 3]),
    ],
)
def test_functions(text, expected):
    assert_allclose(columns(a=text)["a"][0], expected, rtol=1e-14)


def test_uneven_groups_are_consecutive_and_within_one_in_size():
    labels = columns(n=23, g="groups(5)")["g"][0]
    assert (np.diff(labels) >= 0).all()
    assert sorted(np.bincount(labels.astype(int))[1:]) == [4, 4, 5, 5, 5]


def test_values_may_have_the_names_of_functions():
    parameters = {"gamma": 1, "beta": 2, "t": 3, "sd": 0, "lambda": 4, "β": 5}
    found = columns(parameters=parameters, a="gamma + beta*t + lambda + β + normal(sd=sd)*t(t)")
    assert_array_equal(found["a"], 16)


def test_the_order_of_variables_does_not_matter():
    forward, backward = columns(x="normal()", y="x + normal()"), columns(y="x + normal()", x="normal()")
    assert_array_equal(forward["y"], backward["y"])


def test_blocks():
    found = columns(a="dot(x, [1, 2, i])", x="uniform(columns=3)", b="dot(x, 2)", c="x2", z="2*log(x) + i")
    x = np.array([found[f"x{j}"] for j in (1, 2, 3)])
    assert list(found) == ["a", "x1", "x2", "x3", "b", "c", "z1", "z2", "z3"]
    assert_allclose(found["a"], x[0] + 2 * x[1] + ROW * x[2])
    assert_allclose(found["b"], 2 * x.sum(axis=0))
    assert_array_equal(found["c"], x[1])
    assert_allclose(found["z3"], 2 * np.log(x[2]) + ROW)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"a": "x4"}, "expected x1 to x3"),
        ({"a": "dot(x, [1, 2])"}, "3 columns and 2 coefficients"),
        ({"a": "x + mvnormal(2)"}, "blocks of 2 and 3 columns"),
        ({"x2": "normal()"}, "also the name of a block's column"),
        ({"a": "2i"}, "Multiply with *"),
        ({"a": "0 < i < 3"}, "chain of comparisons"),
        ({"a": "i > 1 && i < 3"}, "Write & once"),
        ({"a": "1 \N{EN DASH} i"}, "en dash"),
        ({"a": "exp(i"}, "found the end in 'exp(i'; expected ')'"),
        ({"a": "normal(sd=1, sd=2)"}, "sd= twice"),
        ({"a": "normal(sd=0,5)"}, "a decimal as 0.5"),
        ({"a": "(" * 500 + "i" + ")" * 500}, "nested more than"),
    ],
)
def test_refusals(variables, words):
    with pytest.raises(InputError) as caught:
        columns(x="mvnormal(3)", **variables)
    assert words in caught.value.message
