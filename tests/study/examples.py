"""Small configs, and ways to look at what they mean."""

import pytest

from olssim.core.errors import InputError
from olssim.dgp.sampling.sample import Sample
from olssim.runner.preview import try_drawing
from olssim.study.config import read_study

TEXT = """\
parameters:
  n: 20
  sigma: 1
variables:
  g: groups(4)
  x: normal()
  e: normal(0, sigma)
  y: 1 + 2*x + e
model: y ~ x
"""


def edited(old, new):
    assert TEXT.count(old) == 1
    return TEXT.replace(old, new)


def meaning(study):
    """All that the numbers depend on."""
    scenarios = [
        (s.n, s.values, s.variables, [(e.label, e.digest, e.truth) for e in s.estimators])
        for s in study.scenarios
    ]
    return study.seed, study.replications, study.level, study.quantiles, scenarios


def grid(study, *names):
    return [tuple(scenario.values.get(name) for name in names) for scenario in study.scenarios]


def scenario_of(n=6, model=None, parameters=None, **variables):
    config = {"parameters": {"n": n, **(parameters or {})}, "variables": variables, "model": model or "i ~ 1"}
    return read_study(config).scenarios[0]


def columns(n=6, replications=1, seed=1, parameters=None, **variables):
    """Each variable's values, with a row for each replication unless it is the same in all."""
    sample = Sample(seed, n, 0, replications)
    return {
        name: sample[node] for name, node in scenario_of(n, None, parameters, **variables).variables.items()
    }


def refusal(config, **changes):
    """The error that reading a config, or drawing its first samples, must raise."""
    with pytest.raises(InputError) as caught:
        try_drawing(read_study(config, **changes))
    return caught.value
