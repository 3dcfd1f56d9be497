"""Looking at a study without running it."""

from typing import Any

import numpy as np
import pandas as pd

from olssim.core.errors import InputError
from olssim.dgp.language.data_columns import labels_of
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.sample import Sample, batches, block_size
from olssim.regression.design.design import Design
from olssim.runner.simulate import blaming
from olssim.study.specification import Scenario, Study

TRIAL_REPLICATIONS = 20


def try_drawing(study: Study) -> None:
    """Draw the first few samples of each scenario, to meet impossible values now."""
    for scenario in study.scenarios:
        size = min(block_size(scenario.n), study.replications, TRIAL_REPLICATIONS)
        sample = Sample(study.seed, scenario.n, 0, size)
        with blaming(scenario):
            for node in scenario.variables.values():
                sample[node]
            for estimator in scenario.estimators:
                design = Design(sample, estimator.layout)
                for name, node in zip(
                    estimator.layout.model.names, estimator.layout.model.columns, strict=True
                ):
                    design.defined_column(name, node)


def scenario_numbered(study: Study, number: int) -> Scenario:
    if not 1 <= number <= len(study.scenarios):
        raise InputError(f"there is no scenario {number}; expected 1 to {len(study.scenarios)}")
    return study.scenarios[number - 1]


def sample_numbered(study: Study, scenario: Scenario, replication: int) -> Sample:
    """A batch that ends with this replication."""
    if replication < 1:
        raise InputError(f"there is no replication {replication}; they count from 1")
    [(_, sample)] = batches(study.seed, scenario.n, replication - 1, replication)
    return sample


def one_sample(study: Study, number: int, replication: int) -> pd.DataFrame:
    """The variables of one replication, exactly as a run draws them. Both numbers count from 1."""
    scenario = scenario_numbered(study, number)
    sample = sample_numbered(study, scenario, replication)

    def values(node: Node) -> Any:
        if labels := labels_of(node):
            return pd.Categorical.from_codes(
                np.nan_to_num(sample[node][-1]).astype(int) - 1, pd.Index(labels)
            )
        return sample[node][-1]

    with blaming(scenario):
        return pd.DataFrame({name: values(node) for name, node in scenario.variables.items()})
