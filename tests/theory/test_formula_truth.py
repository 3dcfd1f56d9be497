"""The truth of terms that a formula builds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import olssim
from olssim.study.config import read_study

VARIABLES = {"x": "uniform(1, 3)", "g": "groups(3)", "h": "choice([1, 2])", "d": "bernoulli(0.5)"}


def run(y, model, n=90, **settings):
    config = {"parameters": {"n": n}, "variables": VARIABLES | {"y": y}, "model": model, "replications": 40}
    return olssim.run(config | settings, None, 1, quiet=True)


def measure(results, name):
    return results.summary.query("measure == @name").set_index("term")["value"]


@pytest.mark.parametrize(
    ("y", "model", "truth"),
    [
        ("1 + 2*x + 3*x^2 + normal()", "y ~ poly(x, 2, raw=true)", [1, 2, 3]),
        ("1 + 2*log(x) + normal()", "y ~ log2(x)", [1, 2 * np.log(2)]),
        ("exp(1 + 2*x + normal())", "log10(y) ~ x", np.array([1, 2]) / np.log(10)),
        ("exp(1 + 2*x + normal()) - 1", "log1p(y) ~ x", [1, 2]),
        ("1 + 2*asinh(x) + normal()", "y ~ asinh(x)", [1, 2]),
        ("g + normal()", "y ~ C(g, ref=2)", [2, -1, 1]),
        ("g*h + normal()", "y ~ C(g):C(h)", [6, -5, -4, -3, -4, -2]),
        ("g*x + normal()", "y ~ factor(g)/x", [0, 0, 0, 1, 2, 3]),
        ("(g - 1)*d + normal()", "y ~ d:C(g, ref=1) | g", [1, 2]),
        ("2*x + g*h + normal(per=g) + normal()", "y ~ x | g^h", [2]),
    ],
)
def test_a_constant_truth(y, model, truth):
    results = run(y, model)
    assert_allclose(measure(results, "truth"), truth, atol=1e-12)
    assert set(results.verdicts["verdict"]) == {"blue"}


@pytest.mark.parametrize("right", ["poly(x, 3)", "ns(x, 3)", "scale(x)", "d*center(x)", "d*ns(x, 2)"])
def test_a_truth_that_varies_is_what_a_fit_without_noise_finds(right):
    results = run("1 + 2*x + 0.000001*normal()", f"y ~ {right}")
    assert (measure(results, "rmse") < 1e-5).all() and len(measure(results, "rmse")) > 1
    assert set(results.verdicts["verdict"]) == {"blue"}


def test_a_spline_has_no_truth_for_a_curve_that_it_only_approximates():
    assert dict(measure(run("d + sin(3*x) + normal()", "y ~ d + ns(x, 4)"), "truth")) == {"d": 1}


def test_a_study_names_what_it_drops_and_keeps_cells_that_are_empty_by_chance():
    config = {"parameters": {"n": 90}, "variables": VARIABLES | {"y": "normal()"}, "model": "y ~ C(g):C(h)"}
    [note] = read_study(config).notes
    assert note.endswith(": C(g)[3]:C(h)[2].")
    rates = measure(run("g + d + x + normal()", "y ~ C(g)*C(h)", n=9), "failure_rate")
    assert len(rates) == 6 and 0 < rates["C(g)[T.3]:C(h)[T.2]"] < 1


def test_a_basis_and_its_columns_can_be_named():
    contrasts = {"both": "poly(x, 2, raw=true)[1] + poly(x, 2, raw=true)[2]"}
    terms = ["poly(x,2,raw=true)", "factor(g)"]
    results = run(
        "2*x + 3*x^2 + normal()", "y ~ poly(x, 2, raw=true) + C(g)", terms=terms, contrasts=contrasts
    )
    assert_allclose(measure(results, "truth"), [2, 3, 0, 0, 5], atol=1e-12)
