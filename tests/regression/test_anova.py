"""Sequential sums of squares, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import olssim

X, Y = np.arange(1.0, 6), np.array([2.0, 1, 4, 3, 6])


def anova(formula, **columns):
    return olssim.fit(formula, pd.DataFrame(columns)).anova.drop(["Model", "Total"])


@pytest.mark.parametrize(
    ("formula", "reference"),
    [
        *((f, f) for f in ["y ~ x", "y ~ z + x", "y ~ x + z - 1", "y ~ z*x", "y ~ C(g) + x + C(g):x"]),
        ("y ~ x | g", "y ~ C(g) + x"),
    ],
)
def test_agrees_with_statsmodels(formula, reference):
    x, u, e = np.random.default_rng(1).normal(size=(3, 40))
    frame = pd.DataFrame({"x": x, "z": x + u, "g": np.arange(40) % 3, "y": 1 + x + u / 2 + e})
    table, expected = anova(formula, **frame), anova_lm(ols(reference, frame).fit())
    np.testing.assert_allclose(table, expected, rtol=1e-9)
    if formula == reference:
        assert list(table.index[:-1]) == list(expected.index[:-1])


@pytest.mark.parametrize("x", [X, X * 1e15, X * 1e-9, X + 1e8])
def test_units_and_aliased_terms_change_nothing(x):
    table = anova("y ~ x + z + zero", y=Y, x=x, z=2 * x, zero=0 * x)
    assert list(table.index) == ["x", "Residuals"]
    np.testing.assert_allclose([*table.sum_sq, table.f["x"]], [10, 4.8, 6.25], rtol=1e-6)


@pytest.mark.parametrize("n", [2, 5])
def test_an_exact_fit_has_no_test(n):
    table = anova("y ~ x", y=1 + 0.3 * X[:n], x=X[:n])
    assert table.sum_sq["Residuals"] == 0
    assert table[["f", "p"]].isna().all().all()
