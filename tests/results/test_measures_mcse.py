"""Over many studies, each reported Monte Carlo SE matches the spread of its measure."""

import math
from collections import defaultdict

import numpy as np
import pytest

from olssim.results.measures.estimates import estimate_measures, paired_measures
from olssim.results.measures.intervals import inference_measures

STUDIES = 1500

# name: (draw, the lowest moment that does not exist)
NOISES = {
    "normal": (lambda rng, size: rng.normal(size=size), math.inf),
    "skewed": (lambda rng, size: rng.exponential(size=size) - 1, math.inf),
    "laplace": (lambda rng, size: rng.laplace(size=size), math.inf),
    "t3": (lambda rng, size: rng.standard_t(3, size), 3),
    "cauchy": (lambda rng, size: rng.standard_cauchy(size), 1),
}


def study(rng, noise, count, varying):
    """A biased estimator, a correlated rival, and an SE that grows with the estimate."""
    draw, tail = NOISES[noise]
    truth = rng.normal(0.9, 0.3, count) if varying else 0.9
    error = draw(rng, count)
    estimate, first = truth + 0.1 + 0.4 * error, truth + 0.3 * (error + draw(rng, count))
    se = 0.3 * np.sqrt(rng.chisquare(7, count) / 7) + 0.05 * np.maximum(error, 0)
    options = {"quantiles": (0.1,), "tail": tail}
    return (
        estimate_measures(estimate, truth, **options)
        + paired_measures(estimate, truth, first, truth, tail=tail)
        + inference_measures(estimate, se, 7.0, truth, level=0.9, **options)
    )


def mcse_over_spread(run):
    """For each measure that varies and has an MCSE: root mean square MCSE over the SD across studies."""
    rng = np.random.default_rng(0)
    results = defaultdict(list)
    for _ in range(STUDIES):
        for name, value, mcse, _ in run(rng):
            results[name].append((value, mcse))
    tables = {name: np.transpose(rows) for name, rows in results.items()}
    return {
        name: np.sqrt(np.mean(mcses**2)) / values.std()
        for name, (values, mcses) in tables.items()
        if np.ptp(values) > 0 and not np.isnan(mcses).all()
    }


def outside(ratios, factor):
    return {name: ratio for name, ratio in ratios.items() if not 1 / factor < ratio < factor}


@pytest.mark.parametrize(("noise", "varying"), [*((noise, False) for noise in NOISES), ("skewed", True)])
def test_many_replications(noise, varying):
    ratios = mcse_over_spread(lambda rng: study(rng, noise, 2000, varying))
    assert len(ratios) >= 12
    assert not outside(ratios, 1.12)


@pytest.mark.parametrize(("noise", "count"), [("normal", 10), ("skewed", 30), ("laplace", 30)])
def test_few_replications(noise, count):
    assert not outside(mcse_over_spread(lambda rng: study(rng, noise, count, False)), 1.35)


@pytest.mark.parametrize(("name", "level"), [("debiased_coverage", 0.8), ("adjusted_power", 0.95)])
def test_estimated_centres_and_cut_offs_are_allowed_for(name, level):
    """Here the binomial formula is far off."""

    def run(rng):
        found = inference_measures(
            rng.exponential(size=2000) + 0.5, np.full(2000, 0.7), 99.0, 1.5, level=level
        )
        measured = next(measured for measured in found if measured.measure == name)
        return [
            measured,
            ("binomial", measured.value, math.sqrt(measured.value * (1 - measured.value) / 2000), 0),
        ]

    ratios = mcse_over_spread(run)
    assert set(outside(ratios, 1.12)) == {"binomial"}, ratios
