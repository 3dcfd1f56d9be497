"""A fit that is not least squares reaches the sandwiches through its scores alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import olssim
from olssim.core.errors import InputError
from olssim.regression.design.qr import QR
from olssim.regression.estimators import METHODS
from olssim.regression.estimators.base import Fit, Method, Scores

REFERENCE = Path(__file__).parents[1] / "reference"
DATA = pd.read_csv(REFERENCE / "clustered.csv").assign(d=lambda data: 1.0 * (data.y > data.y.median()))
EXPECTED = pd.read_csv(REFERENCE / "logit_se.csv").groupby("inference").se
MODEL = "d ~ x1 + x2"


def logit_scores(x, y, targets):
    b = np.zeros(len(x))
    for _ in range(25):
        p = expit(b @ x)
        b += np.linalg.solve(x * p * (1 - p) @ x.T, x @ (y - p))
    roots = np.sqrt(p * (1 - p))
    qr = QR.of((x * roots)[None]).solved_for(targets)
    return b, Scores(qr, ((y - p) / roots)[None], np.full(1, np.inf))


def logit(design):
    b, scores = logit_scores(design.x()[0], design.y[0], design.layout.targets)
    return Fit((design.layout.targets @ b)[None], score=lambda: scores)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METHODS, "logit", Method("logit", "", "", logit, has_own_se=False, has_scores=True))


@pytest.mark.parametrize("inference", EXPECTED.groups)
def test_a_logit_agrees_with_r(inference):
    table = olssim.fit(MODEL, DATA, "logit", inference).table
    assert_allclose(table.se, EXPECTED.get_group(inference), rtol=1e-8)
    assert (table.df == (DATA.g.nunique() - 1 if "(g)" in inference else np.inf)).all()


def test_hc0_is_bread_meat_bread():
    x = np.array([np.ones(len(DATA)), DATA.x1, DATA.x2])
    _, scores = logit_scores(x, DATA.d.to_numpy(), np.eye(3))
    bread, estfun = scores.bread()[0], scores.estfun()[0]
    meat = estfun @ estfun.T
    assert_allclose(np.diag(bread @ meat @ bread.T), EXPECTED.get_group("hc0") ** 2, rtol=1e-8)
    assert_allclose(scores.influence_function()[0], bread @ estfun, atol=1e-14)


@pytest.mark.parametrize("inference", ["cr2(g)", "cr3(g)", "wild", "hc2(df=satterthwaite)"])
def test_what_needs_least_squares_is_refused(inference):
    with pytest.raises(InputError, match=r"does not apply to logit|needs least squares"):
        olssim.fit(MODEL, DATA, "logit", inference)
