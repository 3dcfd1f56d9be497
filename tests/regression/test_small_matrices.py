"""The kernels behind the corrected covariances and the joint tests, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import olssim
from olssim.core.linalg import diagonalise, multiply_rows
from olssim.regression.diagnostics.statistic import chi_squared_tail, f_tail
from olssim.regression.inference.spectral import inverse_root


@pytest.mark.parametrize("size", [1, 2, 3, 10, 41])
def test_eigenvectors_rebuild_the_matrix(size):
    rng = np.random.default_rng(size)
    for trial in range(200):
        basis = np.linalg.qr(rng.normal(size=(size, size)))[0] if trial % 10 else np.eye(size)
        repeated, graded = rng.choice([0, 0.5, 1], size), 10 ** rng.uniform(-14, 6, size)
        values = [rng.random(size), repeated, graded, 1 - 1e-13 * rng.random(size)][trial % 4]
        matrix = basis * values @ basis.T
        found, vectors = (matrix + matrix.T) / 2, np.empty((size, size))
        diagonalise(found, vectors, size, np.empty((2, size)))
        assert_allclose(vectors @ vectors.T, np.eye(size), atol=1e-13)
        assert_allclose(vectors.T * np.diag(found) @ vectors, matrix, atol=1e-13 * max(values.max(), 1))


def test_multiply_rows_fills_the_leading_block_alone():
    rng = np.random.default_rng(0)
    for rows, columns, n in rng.integers(12, size=(300, 3)):
        left, right = rng.normal(size=(2, 12, 12))
        for other, count in ((right, columns), (left, rows)):
            found, expected = np.zeros((2, 12, 12))
            multiply_rows(found, left, other, rows, count, n, other is left)
            expected[:rows, :count] = left[:rows, :n] @ other[:count, :n].T
            assert_allclose(found, expected, atol=1e-13)


def test_inverse_root_inverts_the_tested_terms_in_any_units_and_finds_singular_ones():
    scores = np.random.default_rng(0).normal(size=(300, 5, 3)) * np.logspace(-40, 40, 5)[:, None]
    covariance, tested = scores @ scores.mT, np.array([[True, False, True, False, True]])
    root, singular = inverse_root(covariance, tested)
    assert not singular.any()
    assert_allclose((root @ covariance @ root.mT)[:, ::2, ::2], np.tile(np.eye(3), (300, 1, 1)), atol=1e-7)
    assert inverse_root(covariance, np.arange(5)[None] > 0)[1].all()


@pytest.mark.parametrize("far", [1, 30, 3000])
def test_satterthwaite_keeps_its_digits_beside_rows_of_high_leverage(far):
    x, z, y = np.random.default_rng(1).normal(size=(3, 15))
    x[3], z[8] = far, -far
    columns = np.column_stack([np.ones(15), x, z])
    rest = np.linalg.qr(columns, "complete")[0][:, 3:]
    expected = []
    for influence in np.linalg.pinv(columns):
        values = np.linalg.eigvalsh(rest.T * (influence**2 / (rest**2).sum(axis=1)) @ rest)
        expected.append(values.sum() ** 2 / (values**2).sum())
    fit = olssim.fit("y ~ x + z", {"x": x, "z": z, "y": y}, inference="hc2(df=satterthwaite)")
    assert_allclose(fit.table.df, expected, rtol=1e-8)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tails_agree_with_scipy(count):
    value, counts = np.r_[0, np.logspace(-8, 2.5, 50)], np.full(1, count)
    assert_allclose(chi_squared_tail(counts, value), stats.chi2.sf(value, count), rtol=1e-11)
    for df in (0.7, 5, 2000):
        assert_allclose(f_tail(counts, np.full(1, df), value), stats.f.sf(value, count, df), rtol=1e-10)
    with np.errstate(invalid="ignore"):
        limit = f_tail(counts, np.full(1, np.inf), value)
    assert_allclose(limit, stats.chi2.sf(count * value, count), rtol=1e-11)
