"""Near the ends of floating point, an estimate is right or it fails."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit
from numpy.testing import assert_allclose

x, z, e = np.random.default_rng(0).normal(size=(3, 36))
g = np.arange(36) % 6
DATA = pd.DataFrame({"x": x, "z": z, "g": g, "y": x + z + np.sin(g) + e})


@pytest.mark.parametrize(
    ("model", "method", "options"),
    [
        ("y ~ x + z | g", "ols", {}),
        ("y ~ x + z | g", "lasso", {"penalty": 0.01}),
        ("y ~ x + z", "random_effects", {"group": "g"}),
    ],
)
def test_groups_do_not_swallow_an_outcome_with_a_large_offset(model, method, options):
    plain, moved = (fit(DATA.assign(y=DATA.y + by), model, method, **options) for by in (0, 1e12))
    assert_allclose(moved.estimate[["x", "z"]], plain.estimate[["x", "z"]], rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_groups_do_not_swallow_an_outcome_that_cannot_be_squared(unit):
    found = fit(DATA.assign(y=DATA.y * unit), "y ~ x + z | g")
    assert_allclose(found.estimate / unit, fit(DATA, "y ~ x + z | g").estimate)


def test_random_effects_need_the_outcomes_squares():
    found = fit(DATA.assign(y=DATA.y * 1e170), "y ~ x + z", "random_effects", group="g")
    assert (found.failure == "OVERFLOW").all()


@pytest.mark.parametrize("model", ["y ~ x + z", "y ~ x + z | g"])
def test_a_regressor_too_large_to_square_is_not_dropped_silently(model):
    assert fit(DATA.assign(x=DATA.x * 1e170), model).estimate.isna().all()
