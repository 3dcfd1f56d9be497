"""What the reference claims of lmtest and vcovCL."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import olssim

R = pd.read_csv(Path(__file__).parents[1] / "reference" / "weighted.csv", index_col="name")["value"]
ROW = np.arange(1, 25)
X = np.sin(ROW) + ROW / 10
DATA = {"x": X, "w": 1 + ROW % 5, "g": ROW % 6, "y": 1 + X + np.cos(ROW**2)}


@pytest.mark.parametrize(
    ("options", "names"),
    [({}, ["resettest", "bgtest"]), ({"method": "wls", "weights": "w"}, ["anova", "bgtest_scaled"])],
)
def test_lmtest_ignores_the_weights_that_olssim_uses(options, names):
    fit = olssim.fit("y ~ x", DATA, statistics=["reset", "breusch_godfrey"], **options)
    assert fit.statistics["value"].to_numpy() == pytest.approx(R[names].to_numpy(), rel=1e-8)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("cr0(g)", "vcovCL_HC0_unadjusted"), ("cr0(g, adjust=true)", "vcovCL_HC0"), ("cr1(g)", "vcovCL")],
)
def test_each_form_of_vcovcl(kind, name):
    assert olssim.fit("y ~ x", DATA, "wls", kind, weights="w").table.se["x"] == pytest.approx(
        R[name], rel=1e-8
    )
