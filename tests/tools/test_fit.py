"""olssim.fit on data frames."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular

import olssim

NIST = Path(__file__).parents[3] / "shared" / "data" / "nist"


@pytest.fixture
def frame():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=50), "town": rng.choice(["Oslo", "Bern", "Rome"], 50)})
    frame = frame.assign(y=frame.x + rng.normal(size=50), flag=frame.x > 1, note=[[]] * 50)
    frame.loc[3, "x"] = frame.loc[7, "town"] = np.nan
    return frame


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x*town", "y ~ C(town) - 1", "y ~ I(x ** 2)"])
def test_the_table_matches_statsmodels(frame, formula):
    fitted, wanted = olssim.fit(formula, frame, level=0.9), smf.ols(formula, frame).fit()
    columns = [wanted.params, wanted.bse, wanted.pvalues, wanted.conf_int(0.1)]
    assert list(fitted.table) == ["estimate", "se", "df", "p", "low", "high"]
    assert_allclose(fitted.table.drop(columns="df"), pd.concat(columns, axis=1).loc[fitted.table.index])
    assert (fitted.rows_used, fitted.rows_dropped) == (wanted.nobs, 50 - wanted.nobs)


def test_text_labels_groups(frame):
    absorbed, dummies = (
        olssim.fit(f, frame, inference="cr0(town)").table for f in ("y ~ x | town", "y ~ x + town")
    )
    assert_allclose(absorbed.loc["x"], dummies.loc["x"])


@pytest.mark.parametrize(
    ("formula", "settings", "words"),
    [
        ("y ~ flagg", {}, "Did you mean 'flag'"),
        ("y ~ log(town)", {}, "text column 'town'"),
        ("town ~ x", {}, "is text"),
        ("y ~ x", {"method": "gls"}, "true error covariance"),
        ("y ~ x", {"method": "huber", "kk": 2}, "Did you mean 'k'"),
        ("y ~ x", {"inference": ["hc1", "hc3"]}, "expected one"),
        ("y ~ x", {"method": "wls", "weights": "town"}, "text column 'town'"),
        ("y ~ stray", {}, "'n/a' in row 4"),
        ("y ~ endless", {}, "'endless' is undefined in row 1"),
    ],
)
def test_slips(frame, formula, settings, words):
    frame = frame.assign(stray=["n/a" if i == 4 else str(i) for i in range(50)], endless=np.inf)
    with pytest.raises(olssim.InputError, match=words):
        olssim.fit(formula, frame, **settings)


def test_a_column_may_be_called_n_or_i(frame):
    renamed = olssim.fit("n ~ i", frame.rename(columns={"x": "i", "y": "n"}))
    assert_allclose(renamed.table, olssim.fit("y ~ x", frame).table)


@pytest.mark.skipif(not NIST.is_dir(), reason="NIST's reference data is not in ../shared/data")
@pytest.mark.parametrize("path", sorted(NIST.glob("*.dat")), ids=lambda path: path.stem)
def test_as_accurate_as_householder_on_nist_data(path):
    lines = path.read_text().splitlines()
    certified = np.array([float(line.split()[1]) for line in lines[:60] if re.match(r"\s*B\d+\s", line)])
    data = np.loadtxt(lines[60:])
    y, x = data[:, 0], data[:, 1:]
    intercept = "NoInt" not in path.stem
    x = x ** np.arange(1, len(certified)) if x.shape[1] == 1 and intercept else x
    frame = pd.DataFrame(x).add_prefix("x")
    ours = olssim.fit(f"y ~ {int(intercept)} + {' + '.join(frame)}", frame.assign(y=y)).table.estimate
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), x]) if intercept else x)
    errors = [np.abs(found / certified - 1).max() for found in (ours, solve_triangular(r, q.T @ y))]
    assert errors[0] <= 100 * max(errors[1], 1e-15)


def test_r_squared_without_an_intercept_is_labelled_as_uncentred():
    fitted = olssim.fit("y ~ x - 1", {"x": [1, 2, 3, 4, 5], "y": [10, 11, 9, 10, 10]}, statistics=["r2"])
    assert fitted.statistics.value["r2"] == pytest.approx(0.804, abs=5e-4)
    assert "uncentred" in repr(fitted)
