from pathlib import Path

import pandas as pd
import pytest
from helpers import fit
from numpy.testing import assert_allclose

REFERENCE = Path(__file__).parent.parent / "reference"
VALUES = pd.read_csv(REFERENCE / "values.csv").fillna({"options": "", "inference": ""})
CASES = dict(iter(VALUES.groupby(["data", "method", "options", "inference"])))


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case))
def test_agrees_with_r(case):
    data, method, options, inference = case
    settings = dict(option.split("=") for option in options.split(", ") if option)
    settings |= {"inference": [inference]} if inference else {}
    table = fit(pd.read_csv(REFERENCE / f"{data}.csv"), "y ~ x1 + x2 + x3", method, **settings)
    wanted = CASES[case].set_index("term")
    for column in ["estimate", "se", "df"] if inference else ["estimate"]:
        assert_allclose(table[column], wanted[column], rtol=1e-5 if method in ("huber", "lad") else 1e-8)


ABSORBED = dict(iter(pd.read_csv(REFERENCE / "absorbed.csv").groupby(["model", "method", "inference"])))


@pytest.mark.parametrize("case", ABSORBED, ids=lambda case: " ".join(case))
def test_absorbed_effects_agree_with_r(case):
    model, method, inference = case
    weights = {"weights": "w"} if method == "wls" else {}
    table = fit(pd.read_csv(REFERENCE / "panel.csv"), model, method, inference=[inference], **weights)
    assert_allclose(table[["estimate", "se", "df"]], ABSORBED[case][["estimate", "se", "df"]], rtol=1e-8)
