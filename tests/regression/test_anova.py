"""Sequential sums of squares, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from olssim.dgp.sampling.sample import Sample
from olssim.regression.design.design import Design
from olssim.regression.diagnostics.anova import anova, model_terms
from olssim.study.builders import frame_scenario

X, Y = np.arange(1.0, 6), np.array([2.0, 1, 4, 3, 6])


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
    layout = frame_scenario(formula, frame, {"method": "ols"}, 0).estimators[0].layout
    design, model = Design(Sample(0, 40, 0, 1), layout), layout.model
    terms = model_terms(model, design.x()[0], [design.column(node)[0] for node in model.absorbed])
    table, residuals = anova(design.y[0], terms, model.has_intercept or bool(model.absorbed))
    fit = ols(reference, frame).fit()
    np.testing.assert_allclose(table, anova_lm(fit), rtol=1e-9)
    np.testing.assert_allclose(residuals, fit.resid, atol=1e-12)
    if formula == reference:
        assert list(table.index[:-1]) == list(anova_lm(fit).index[:-1])


@pytest.mark.parametrize("x", [X, X * 1e15, X * 1e-9, X + 1e8])
def test_units_and_aliased_terms_change_nothing(x):
    table = anova(Y, {"x": x, "z": 2 * x, "zero": 0 * x}).table
    assert list(table.index) == ["x", "Residuals"]
    np.testing.assert_allclose([*table.sum_sq, table.f["x"]], [10, 4.8, 6.25], rtol=1e-6)


@pytest.mark.parametrize("n", [2, 5])
def test_an_exact_fit_has_no_test(n):
    table = anova(1 + 0.3 * X[:n], {"x": X[:n]}).table
    assert table.sum_sq["Residuals"] == 0
    assert table[["f", "p"]].isna().all().all()
