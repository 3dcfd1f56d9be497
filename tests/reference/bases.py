"""Inputs for the kernels that work in an orthonormal basis, with NumPy's QR as that basis."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
DATA_SETS = ["clustered", "leverage", "badly_scaled", "heavy_tailed"]


def with_intercept(*columns):
    return np.stack([np.ones(np.shape(columns[0])), *columns], axis=-1)


def in_basis(x, y):
    """The kernels' (q, y, count) for one sample or a batch, and the map from coordinates to coefficients."""
    x, y = np.array(x, float, ndmin=3), np.array(y, float, ndmin=2)
    q, r = np.linalg.qr(x)
    return (q.transpose(0, 2, 1).copy(), y, np.array([y.shape[1]])), np.linalg.inv(r)


def reference(name, method, options=""):
    """A data set's design and outcome, and R's estimates and standard errors for it."""
    data = pd.read_csv(FOLDER / f"{name}.csv")
    values = pd.read_csv(FOLDER / "values.csv").fillna({"options": ""})
    rows = values[(values["data"] == name) & (values["method"] == method) & (values["options"] == options)]
    return with_intercept(data.x1, data.x2, data.x3), data.y, rows.estimate.to_numpy(), rows.se.to_numpy()


def ragged_batch():
    """Samples of 0 to 30 rows, padded with zeros. The second of four columns is dropped from each."""
    rng = np.random.default_rng(5)
    count = np.array([30, 0, 3, 17, 4, 1, 29, 12, 30, 21])
    q, y = np.zeros((len(count), 4, 30)), np.zeros((len(count), 30))
    for b, n in enumerate(count):
        if n:
            columns = np.linalg.qr(with_intercept(*rng.normal(size=(2, n))))[0].T
            q[b, [0, 2, 3][: len(columns)], :n] = columns
            y[b, :n] = rng.standard_t(2, n) * (rng.random(n) < (0.2 if b > 7 else 1))
    return q, y, count
