import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.bases import DATA_SETS, in_basis, ragged_batch, reference, with_intercept
from scipy.optimize import linprog
from scipy.stats import norm

from olssim.core.failures import Failure
from olssim.regression.estimators.quantile_kernel import quantile, quantile_covariance

DESIGNS = {
    "continuous": lambda rng, n: with_intercept(*rng.standard_t(2, (3, n))),
    "discrete": lambda rng, n: with_intercept(*rng.integers(0, 3, (2, n))),
    "years": lambda rng, n: with_intercept(2000 + rng.integers(0, 5, n), np.arange(n) % 2),
    "groups": lambda rng, n: np.eye(4)[np.arange(n) % 4],
    "duplicated": lambda rng, n: np.tile(with_intercept(*rng.normal(size=(2, n // 2))), (2, 1)),
    "no intercept": lambda rng, n: rng.integers(-1, 2, (n, 2)),
}
ERRORS = {
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "rounded": lambda rng, n: np.round(rng.normal(size=n)),
    "duplicated": lambda rng, n: np.tile(rng.normal(size=n // 2), 2),
    "mostly zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.3),
    "none": lambda rng, n: np.zeros(n),
}


def coefficients(x, y, tau=0.5):
    inputs, back = in_basis(x, y)
    coordinates, status = quantile(*inputs, tau)
    assert not status.any()
    return (back @ coordinates[..., None])[..., 0]


def standard_errors(x, y, tau=0.5):
    inputs, back = in_basis(x, y)
    covariance, status = quantile_covariance(*inputs, tau, quantile(*inputs, tau)[0])
    return np.sqrt(np.diag(back[0] @ covariance[0] @ back[0].T)), status[0]


def assert_minimises(x, y, tau):
    residuals = y - x @ coefficients(x, y, tau)[0]
    dual = linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(tau - 1, tau))
    assert_allclose(residuals @ (tau - (residuals < 0)), -dual.fun, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("name", DATA_SETS)
def test_agrees_with_rq(name):
    x, y, estimate, se = reference(name, "lad")
    assert_allclose(coefficients(x, y)[0], estimate, rtol=1e-9)
    assert_allclose(standard_errors(x, y)[0], se, rtol=1e-6)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("errors", ERRORS)
def test_loss_equals_the_linear_programme(design, errors):
    rng = np.random.default_rng(3)
    for n, tau in itertools.product([12, 24, 40, 120], [0.5, 0.25, 0.9, 0.001]):
        x = DESIGNS[design](rng, n)
        assert_minimises(x, x.sum(axis=1) + ERRORS[errors](rng, n), tau)


def test_a_large_degenerate_design():
    rng = np.random.default_rng(4)
    assert_minimises(with_intercept(*rng.integers(0, 2, (29, 1000))), rng.poisson(2, 1000), 0.5)


def test_group_dummies_give_the_usual_medians():
    y = np.round(3 * np.random.default_rng(5).normal(size=(500, 10)))
    first, second = np.median(y[:, :4], axis=1), np.median(y[:, 4:], axis=1)
    x = with_intercept(np.repeat([0, 1], [4, 6]))
    assert_allclose(coefficients(x, y), np.c_[first, second - first], atol=1e-12)
    assert_allclose(coefficients(x[:, :1], y)[:, 0], np.median(y, axis=1), atol=1e-12)


@pytest.mark.parametrize("tau", [0.5, 0.25])
def test_ties_favour_no_direction(tau):
    rng = np.random.default_rng(6)
    x, y = with_intercept(*rng.integers(0, 3, (2, 3000, 16))), np.round(rng.normal(size=(3000, 16)))
    estimate = coefficients(x, y, tau)
    assert_allclose(coefficients(x, -y, 1 - tau), -estimate, atol=1e-10)
    assert_allclose(coefficients(x, y + x @ [7, -2, 0.3], tau) - [7, -2, 0.3], estimate, atol=1e-10)
    assert_allclose(coefficients(x * [1, -5, 1e9], y, tau) * [1, -5, 1e9], estimate, atol=1e-10)


def test_the_size_of_an_outlier_does_not_matter():
    x, y, _, _ = reference("clustered", "lad")
    wild, mild = np.r_[1e60, y[1:]], np.r_[1e3, y[1:]]
    assert_allclose(coefficients(x, wild), coefficients(x, mild), rtol=1e-10)
    assert_allclose(standard_errors(x, wild)[0], standard_errors(x, mild)[0], rtol=1e-10)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(*[st.integers(-2, 2)] * 3), max_size=12), st.sampled_from([0.2, 1 / 3, 0.5]))
def test_minimises_on_a_lattice(rows, tau):
    x1, x2, y = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), *rows], float).T
    assert_minimises(with_intercept(x1, x2), y, tau)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.integers(-100, 100), st.floats(-1e6, 1e6))
def test_equivariant_to_units_and_offsets(seed, exponent, offset):
    rng = np.random.default_rng(seed)
    x, y, unit = with_intercept(rng.normal(size=30)), rng.standard_t(2, 30), 10.0**exponent
    moved = unit * (y + offset)
    assert_allclose(coefficients(x, moved, 0.3) / unit - [offset, 0], coefficients(x, y, 0.3), atol=1e-6)
    assert_allclose(standard_errors(x, moved, 0.3)[0] / unit, standard_errors(x, y, 0.3)[0], rtol=1e-5)


def test_a_bandwidth_beyond_zero_is_halved():
    y, tau = np.arange(25.0) ** 2, 0.1
    z = norm.ppf(tau)
    bandwidth = (1.5 * norm.ppf(0.975) ** 2 * norm.pdf(z) ** 2 / (25 * (2 * z**2 + 1))) ** (1 / 3) / 2
    assert bandwidth < tau < 2 * bandwidth
    low, high = np.quantile(y, [tau - bandwidth, tau + bandwidth], method="inverted_cdf")
    expected = np.sqrt(tau * (1 - tau) / 25) * (high - low) / (2 * bandwidth)
    assert_allclose(standard_errors(np.ones((25, 1)), y, tau)[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.arange(20), 1 + 0.1 * np.arange(20)),
        (np.arange(20), np.zeros(20)),
        (np.arange(40), np.arange(40) == 20),
        ([1, 2], [3, 5]),
        (np.arange(40) % 2, np.arange(40) % 2 * np.arange(40)),  # one group is constant
    ],
)
def test_no_density_where_the_neighbouring_fits_coincide(x, y):
    se, status = standard_errors(with_intercept(x), y)
    assert status == Failure.NO_DENSITY
    assert np.isnan(se).all()


def everything(q, y, count):
    coordinates, status = quantile(q, y, count, 0.4)
    return coordinates, status, *quantile_covariance(q, y, count, 0.4, coordinates)


def test_padding_and_dropped_columns_change_nothing():
    q, y, count = ragged_batch()
    coordinates, status, covariance, covariance_status = everything(q, y, count)
    assert not status.any()
    assert not coordinates[~q.any(axis=2)].any()
    assert not covariance[covariance_status == 0][:, 1].any()
    kept = [0, 2, 3]
    for b in np.flatnonzero(count >= 3):
        bare = everything(q[[b]][:, kept, : count[b]].copy(), y[[b], : count[b]].copy(), count[[b]])
        assert_allclose(coordinates[b, kept], bare[0][0], atol=1e-10)
        assert_allclose(covariance[b][np.ix_(kept, kept)], bare[2][0], atol=1e-10)


def test_a_replication_does_not_depend_on_its_batch():
    q, y, count = ragged_batch()
    together = everything(q, y, count)
    for given_array, fresh in zip((q, y, count), ragged_batch(), strict=True):
        assert_array_equal(given_array, fresh)
    assert_array_equal(together[0], quantile(q, y, count, 0.4)[0])
    for b in range(len(y)):
        for whole, alone in zip(together, everything(q[[b]], y[[b]], count[[b]]), strict=True):
            assert_array_equal(whole[b], alone[0])
    first = [0] * len(y)
    assert_array_equal(everything(q[:1], y, count[:1])[2], everything(q[first], y, count[first])[2])


def test_an_undefined_outcome_fails_alone():
    q, y, count = ragged_batch()
    y[0, 3] = np.nan
    coordinates, status, _, covariance_status = everything(q, y, count)
    assert status[0] == covariance_status[0] == Failure.NO_CONVERGENCE and not status[1:].any()
    assert np.isnan(coordinates[0]).all()
