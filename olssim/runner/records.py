"""A study's manifest: what will be stored, under which keys."""

from hashlib import blake2b
from math import isfinite

import numba
import numpy as np

from olssim.inference import KINDS
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.study.model import Estimator, Scenario, Study
from olssim.theory.exact import tail_index
from olssim.theory.truth import reported_truths

# Raise this with any change to the streams or to a stored number, so that no run mixes old and new parts.
NUMERICS_VERSION = 1


def manifest_of(study: Study) -> Manifest:
    scenarios = [
        ScenarioRecord(s.number, s.values, s.equations, [fit_record(study, s, e) for e in s.estimators])
        for s in study.scenarios
    ]
    settings = study.seed, study.replications, study.level, list(study.quantiles), study.axes
    files = list(dict.fromkeys(plugin.file for plugin in study.plugins if plugin.file))
    return Manifest(study.name, study.title, study.description, *settings, scenarios, plugin_files=files)


def fit_record(study: Study, scenario: Scenario, estimator: Estimator) -> FitRecord:
    # NumPy promises the same random numbers only within one version.
    inputs: tuple[object, ...] = (NUMERICS_VERSION, np.__version__, numba.__version__)
    inputs += (study.seed, scenario.n, estimator.digest)
    layout, truths = estimator.layout, reported_truths(estimator)
    if any(KINDS[request.kind].bootstrap for request in estimator.inference):
        inputs += (study.level, truths)
    tail = tail_index(estimator, scenario.n)
    return FitRecord(
        estimator.label,
        estimator.method,
        layout.model.text,
        blake2b(repr(inputs).encode(), digest_size=16).hexdigest(),
        list(layout.terms),
        [request.label for request in estimator.inference],
        {term: None if node.draws else node.data for term, node in truths.items()},
        tail if isfinite(tail) else None,
        [[wanted.inference, wanted.label] for wanted in estimator.statistics],
    )
