"""What is drawn, against scipy.stats and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, signal, stats
from study.examples import columns

LEAST_P = 1e-4
CONTINUOUS = {
    "normal()": stats.norm(),
    "normal(1, 3)": stats.norm(1, 3),
    "normal(1, var=4)": stats.norm(1, 2),
    "uniform()": stats.uniform(),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "t(3)": stats.t(3),
    "t(2.5)": stats.t(2.5),
    "cauchy()": stats.cauchy(),
    "laplace()": stats.laplace(),
    "logistic()": stats.logistic(),
    "exponential()": stats.expon(),
    "chisq(3)": stats.chi2(3),
    "gamma(0.5)": stats.gamma(0.5),
    "pareto(3)": stats.pareto(3),
    "lognormal()": stats.lognorm(1),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "beta(2, 5)": stats.beta(2, 5),
}
DISCRETE = {
    "bernoulli(0.2)": stats.bernoulli(0.2),
    "binomial(6, 0.3)": stats.binom(6, 0.3),
    "poisson(2.5)": stats.poisson(2.5),
    "choice([1, 2, 3])": stats.randint(1, 4),
    "choice([5, 1, 2], p=[0.5, 0.2, 0.3])": stats.rv_discrete(values=([1, 2, 5], [0.2, 0.3, 0.5])),
}
WITH_VARIANCE = {text: law for text, law in (CONTINUOUS | DISCRETE).items() if text != "cauchy()"}


def draws(text, n=100, replications=300, **others):
    return columns(n, replications, x=text, **others)["x"]


def assert_mean(values, expected):
    """Over the first axis, to within 4.5 standard errors."""
    error = values.std(axis=0) / np.sqrt(len(values))
    assert (np.abs(values.mean(axis=0) - expected) <= 4.5 * error + 1e-12).all()


def assert_moments(values, mean, covariance):
    assert_mean(values, mean)
    centred = values - mean
    assert_mean(centred[:, :, None] * centred[:, None, :], covariance)


@pytest.mark.parametrize("text", CONTINUOUS)
def test_continuous(text):
    assert stats.kstest(draws(text).ravel(), CONTINUOUS[text].cdf).pvalue > LEAST_P


@pytest.mark.parametrize("text", DISCRETE)
def test_discrete(text):
    assert_mean(draws(text).reshape(-1, 1) == np.arange(8), DISCRETE[text].pmf(np.arange(8)))


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("normal(i, i^2)", lambda i: stats.norm(i, i**2)),
        ("uniform(-i, 2*i)", lambda i: stats.uniform(-i, 3 * i)),
        ("t(i)", stats.t),
        ("beta(i, 2)", lambda i: stats.beta(i, 2)),
    ],
)
def test_arguments_by_row(text, law):
    positions = law(np.arange(1, 5)).cdf(draws(text, 4, 5000))
    assert min(stats.kstest(row, "uniform").pvalue for row in positions.T) > LEAST_P


@pytest.mark.parametrize("text", WITH_VARIANCE)
def test_standardize_uses_the_population_moments(text):
    law = WITH_VARIANCE[text]
    assert_allclose(
        draws(f"standardize({text})", 9, 2), (draws(text, 9, 2) - law.mean()) / law.std(), atol=1e-12
    )


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("mixture(normal(), normal(5, 2), 0.2)", 1, 0.8 + 0.2 * 29 - 1),
        ("3 + 2*uniform() - exponential()", 3, 4 / 12 + 1),
        ("chisq(i)", np.arange(1, 10), 2 * np.arange(1, 10)),
        ("arma(ar=0.5, noise=chisq(2))", 4, 4 / 0.75),
    ],
)
def test_standardize_of_compounds(text, mean, variance):
    expected = (draws(text, 9, 2) - mean) / np.sqrt(variance)
    assert_allclose(draws(f"standardize({text})", 9, 2), expected, atol=1e-12)


def test_a_mixture_takes_its_second_part_with_probability_p():
    values = draws("mixture(normal(), normal(5, 2), 0.2)").ravel()
    assert (
        stats.kstest(values, lambda x: 0.8 * stats.norm.cdf(x) + 0.2 * stats.norm.cdf(x, 5, 2)).pvalue
        > LEAST_P
    )


def test_each_call_is_a_new_draw():
    found = columns(2, 10000, a="normal()", b="normal()", c="normal() - normal()", d="normal(columns=2)")
    assert_moments(np.hstack(list(found.values())), 0, np.diag([1, 1, 1, 1, 2, 2, 1, 1, 1, 1]))


def test_fixed_depends_on_the_seed_alone():
    found = columns(5000, 3, x="fixed(normal(1, 2))", y="x + normal()")
    assert found["x"].shape == (1, 5000)
    assert stats.kstest(found["x"][0], stats.norm(1, 2).cdf).pvalue > LEAST_P
    assert (found["y"][0] != found["y"][1]).all()
    assert_array_equal(columns(5000, 1, x="fixed(normal(1, 2))")["x"], found["x"])
    assert (columns(5000, 1, seed=2, x="fixed(normal(1, 2))")["x"] != found["x"]).all()


@pytest.mark.parametrize(("groups", "labels"), [("groups(3)", [1, 1, 2, 2, 3, 3]), ("i % 2", [1, 0] * 3)])
def test_per_draws_once_a_group(groups, labels):
    values, together = draws("normal(g, 2, per=g)", 6, 5000, g=groups), np.equal.outer(labels, labels)
    assert_array_equal(values[0, :, None] == values[0], together)
    assert_moments(values, np.array(labels), 4 * together)


def test_per_follows_random_groups():
    found = columns(8, 50, g="choice([1, 2, 7])", x="uniform(per=g)")
    g, x = found["g"], found["x"]
    assert_array_equal(x[:, :, None] == x[:, None], g[:, :, None] == g[:, None])


@pytest.mark.parametrize(
    ("text", "covariance"),
    [
        ("mvnormal(2)", np.eye(2)),
        ("mvnormal(3, corr=0.6)", linalg.toeplitz([1, 0.6, 0.6])),
        ("mvnormal(3, corr=-0.5)", linalg.toeplitz([1, -0.5, -0.5])),
        ("mvnormal(2, corr=1)", np.ones((2, 2))),
        ("mvnormal(3, decay=-0.5)", linalg.toeplitz([1, -0.5, 0.25])),
        ("mvnormal(cov=[[4, -1], [-1, 0.5]])", np.array([[4, -1], [-1, 0.5]])),
    ],
)
def test_mvnormal(text, covariance):
    values = np.column_stack([column.ravel() for column in columns(100, 300, x=text).values()])
    assert_moments(values, 0, covariance)
    assert stats.kstest(values[:, -1], stats.norm(0, np.sqrt(covariance[-1, -1])).cdf).pvalue > LEAST_P


def arma_covariance(ar, ma, n):
    weights = signal.lfilter([1, *ma], [1, *(-a for a in ar)], signal.unit_impulse(2000))
    return linalg.toeplitz([weights[lag:] @ weights[: 2000 - lag] for lag in range(n)])


@pytest.mark.parametrize(("noise", "mean", "variance"), [("normal()", 0, 1), ("chisq(2)", 2, 4)])
@pytest.mark.parametrize(
    ("ar", "ma"), [([0.9], []), ([-0.5], []), ([], [0.7]), ([], [2]), ([1.2, -0.5], []), ([0.6], [0.4, -0.3])]
)
def test_arma_is_stationary_from_the_first_row(ar, ma, noise, mean, variance):
    values = draws(f"arma(ar={ar}, ma={ma}, noise={noise})", 5, 20000)
    assert_moments(values, mean * (1 + sum(ma)) / (1 - sum(ar)), variance * arma_covariance(ar, ma, 5))


def test_arma_starts_afresh_in_each_group():
    block = arma_covariance([0.8], [], 3)
    assert_moments(draws("arma(0.8, within=g)", 6, 20000, g="groups(2)"), 0, np.kron(np.eye(2), block))
    assert_moments(draws("arma(0.8, within=g)", 6, 20000, g="i % 2"), 0, np.kron(block, np.eye(2)))


@pytest.mark.parametrize("text", ["corr=0.5", "corr=-0.02", "decay=0.9", "decay=-0.3", "cov"])
def test_many_correlated_columns_are_the_cholesky_factor_times_the_independent_ones(text):
    k, distance = 27, linalg.toeplitz(np.arange(27))
    kind, _, value = text.partition("=")
    if kind == "cov":
        covariance = 1 / (1 + distance)
        text = f"cov={covariance.tolist()}"
    else:
        covariance = float(value) ** (distance if kind == "decay" else distance > 0)
    independent, correlated = (
        np.array([block[f"x{j + 1}"][0] for j in range(k)])
        for block in (columns(5, 1, x=f"mvnormal({k})"), columns(5, 1, x=f"mvnormal({k}, {text})"))
    )
    assert_allclose(correlated, np.linalg.cholesky(covariance) @ independent, atol=1e-12)
