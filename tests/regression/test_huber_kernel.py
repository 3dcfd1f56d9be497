import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.bases import DATA_SETS, in_basis, ragged_batch, reference, with_intercept

from olssim.core.failures import Failure
from olssim.regression.estimators.huber_kernel import huber

K = 1.345


def fit(x, y, k=K):
    """Coefficients and standard errors of one sample."""
    inputs, back = in_basis(x, y)
    coordinates, scale, status = huber(*inputs, k)
    assert status[0] == Failure.NONE
    return back[0] @ coordinates[0], scale[0] * np.linalg.norm(back[0], axis=1)


def reweighted(q, y, k, steps=400):
    """The definition: coordinates after plain reweighting, and whether they have settled."""
    coordinates = np.einsum("bkn,bn->bk", q, y)
    for _ in range(steps):
        residuals = y - np.einsum("bk,bkn->bn", coordinates, q)
        clip = k * np.median(np.abs(residuals), axis=1, keepdims=True) / 0.6745 + 1e-12
        weighted = q * (clip / np.maximum(np.abs(residuals), clip))[:, None]
        move = np.linalg.solve(weighted @ q.transpose(0, 2, 1), weighted @ residuals[..., None])[..., 0]
        coordinates = coordinates + move
    return coordinates, np.abs(move).max(axis=1) < 1e-10


@pytest.mark.parametrize("name", DATA_SETS)
@pytest.mark.parametrize(("options", "k"), [("", K), ("k=2", 2)])
def test_agrees_with_rlm(name, options, k):
    x, y, estimate, se = reference(name, "huber", options)
    assert_allclose(fit(x, y, k), [estimate, se], rtol=1e-8)


@pytest.mark.parametrize(("n", "slopes", "k"), [(10, 1, K), (10, 4, K), (25, 2, 0.5), (60, 4, K)])
def test_reaches_the_limit_of_reweighting(n, slopes, k):
    rng = np.random.default_rng(n + slopes)
    x = with_intercept(*rng.standard_t(3, (slopes, 200, n)))
    (q, y, count), _ = in_basis(x, rng.standard_cauchy((200, n)))
    expected, settled = reweighted(q, y, k)
    assert settled.mean() > 0.9
    assert_allclose(huber(q, y, count, k)[0][settled], expected[settled], atol=1e-7, rtol=1e-7)


def test_stops_where_reweighting_does_when_the_loss_is_flat():
    group = np.repeat([0, 1], [16, 4])
    y = np.r_[np.linspace(-1, 1, 16), -30, -9, 8, 70]
    (q, y, count), _ = in_basis(with_intercept(group), y)
    assert_allclose(huber(q, y, count, K)[0], reweighted(q, y, K)[0], atol=1e-8)


def test_converges_in_small_cauchy_samples():
    rng = np.random.default_rng(1)
    inputs, _ = in_basis(with_intercept(*rng.normal(size=(2, 20_000, 10))), rng.standard_cauchy((20_000, 10)))
    coordinates, scale, status = huber(*inputs, K)
    assert not status.any()
    assert np.isfinite(coordinates).all() and np.isfinite(scale).all()


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (range(1, 8), [2, 4, 6, 8, 10, 12, 14], [0, 2]),
        (range(1, 8), [2, 4, 6, 50, 10, 12, 14], [0, 2]),
        (range(1, 8), [2, 4, 6, 8, 10, 12, 50], [0, 2]),
        (range(1, 8), [0, 0, 0, 0, 0, 0, 0], [0, 0]),
        (range(1, 8), [0, 0, 5, 0, 0, 0, 0], [0, 0]),
        ([1, 2], [3, 5], [1, 2]),
        ([0, 0, 0, 0, 0, 1, 1, 1], [1, 1, 1, 1, 1, 2, 4, 30], [1, 3]),  # the second group's median
    ],
)
def test_without_residual_scale(x, y, expected):
    estimate, se = fit(with_intercept(list(x)), y)
    assert_allclose(estimate, expected, atol=1e-10)
    assert_array_equal(se, 0)


def test_the_size_of_a_clipped_outcome_does_not_matter():
    x, y, _, _ = reference("clustered", "huber")
    assert_allclose(fit(x, np.r_[1e30, y[1:]]), fit(x, np.r_[1e3, y[1:]]), rtol=1e-8)


def test_a_huge_k_gives_least_squares():
    x, y, _, _ = reference("leverage", "huber")
    estimate, squares, _, _ = np.linalg.lstsq(x, y)
    se = np.sqrt(squares / (len(y) - 4) * np.diag(np.linalg.inv(x.T @ x)))
    assert_allclose(fit(x, y, 1e6), [estimate, se], rtol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.integers(-100, 100), st.sampled_from([-1, 1]), st.floats(-1e6, 1e6))
def test_equivariant_to_units_and_offsets(seed, exponent, sign, offset):
    rng = np.random.default_rng(seed)
    x, y, unit = with_intercept(rng.normal(size=20)), rng.standard_t(2, 20), sign * 10.0**exponent
    estimate, se = fit(x, y)
    moved, moved_se = fit(x, unit * (y + offset))
    assert_allclose(moved / unit - [offset, 0], estimate, atol=1e-6)
    assert_allclose(moved_se / abs(unit), se, rtol=1e-6)


def test_padding_and_dropped_columns_change_nothing():
    q, y, count = ragged_batch()
    coordinates, scale, status = huber(q, y, count, K)
    assert not status.any()
    assert not coordinates[~q.any(axis=2)].any()
    for b in np.flatnonzero(count >= 3):
        bare = huber(q[[b]][:, [0, 2, 3], : count[b]].copy(), y[[b], : count[b]].copy(), count[[b]], K)
        assert_allclose(coordinates[b, [0, 2, 3]], bare[0][0], atol=1e-9)
        assert_allclose(scale[b], bare[1][0], atol=1e-9)


def test_a_replication_does_not_depend_on_its_batch():
    q, y, count = ragged_batch()
    together = huber(q, y, count, K)
    for given_array, fresh in zip((q, y, count), ragged_batch(), strict=True):
        assert_array_equal(given_array, fresh)
    for b in range(len(y)):
        for whole, alone in zip(together, huber(q[[b]], y[[b]], count[[b]], K), strict=True):
            assert_array_equal(whole[b], alone[0])
    assert_array_equal(huber(q[:1], y, count[:1], K)[0], huber(q[[0] * len(y)], y, count[[0] * len(y)], K)[0])


def test_an_undefined_outcome_fails_alone():
    q, y, count = ragged_batch()
    y[0, 3] = np.nan
    coordinates, _, status = huber(q, y, count, K)
    assert status[0] == Failure.NO_CONVERGENCE and not status[1:].any()
    assert np.isnan(coordinates[0]).all()
