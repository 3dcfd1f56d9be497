"""The eigenvectors, cross-products and order statistics that the methods' kernels share, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from olssim.core.linalg import cholesky_solve, eigen, gram_cholesky
from olssim.regression.estimators.basis_loops import ranked_sizes


@pytest.mark.parametrize("k", [1, 2, 3, 7, 30])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_eigenvectors(k, unit):
    rng = np.random.default_rng(k)
    plain = rng.normal(size=(60, k, k))
    graded = plain * 10.0 ** rng.integers(-40, 40, (60, k, 1))
    tied = rng.integers(-1, 2, (60, k, k)) * (rng.random((60, k, k)) < 0.3)
    narrow = plain[:, :, : k // 2]
    matrices = np.concatenate([plain + plain.mT, graded @ graded.mT, tied + tied.mT, narrow @ narrow.mT])
    values, axes = eigen(matrices * unit)
    values, size = values / unit, np.abs(matrices).max(axis=(1, 2))[:, None] + 1e-300
    assert_allclose(values / size, np.linalg.eigvalsh(matrices)[:, ::-1] / size, rtol=0, atol=2e-14 * k)
    assert np.abs(axes @ axes.mT - np.eye(k)).max() < 1e-14 * k
    assert np.abs((axes @ matrices - values[:, :, None] * axes) / size[:, None]).max() < 1e-14 * k


def test_a_matrix_that_is_not_finite_spoils_no_other():
    values, _ = eigen(np.array([[[1, np.inf], [np.inf, 1]], [[np.nan, 0], [0, 1]], [[2, 1], [1, 2]]]))
    assert_allclose(values, [[np.nan] * 2, [np.nan] * 2, [3, 1]])


@pytest.mark.parametrize("k", range(1, 11))
def test_weighted_normal_equations(k):
    rng = np.random.default_rng(k)
    q, weights, values, lower = rng.normal(size=(k, 50)), rng.random(50), rng.normal(size=k), np.empty((k, k))
    expected = np.linalg.solve((q * weights)[:, :41] @ q[:, :41].T, values)
    assert gram_cholesky(q, weights, 41, lower) == k
    cholesky_solve(lower, values)
    assert_allclose(values, expected, rtol=1e-10)


@pytest.mark.parametrize("n", [2, 3, 20, 301])
def test_ranked_sizes(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=n)
    for values in (x, x.round(), 0 * x, x * 10.0 ** rng.integers(-300, 300, n), np.where(x > 0, np.inf, x)):
        found = [ranked_sizes(np.r_[values, 0.5], n, rank) for rank in range(1, n)]
        ordered = np.sort(np.abs(values))
        assert_array_equal(found, np.c_[ordered[:-1], ordered[1:]])
