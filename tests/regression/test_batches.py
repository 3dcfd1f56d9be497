"""A replication's numbers are the same, bit for bit, in any batch."""

import numpy as np
import pytest
from helpers import config
from numpy.testing import assert_array_equal

from olssim.dgp.sampling.sample import ResumedSample, Sample
from olssim.runner.fitting import fit_batch
from olssim.study.config import read_study


@pytest.mark.parametrize(
    ("method", "effects"), [("ols", "g + h"), ("huber", "g"), ("lad", "g"), ("minimax", "g")]
)
def test_with_a_drawn_number_of_absorbed_groups(method, effects):
    variables = {"g": "poisson(3)", "h": "poisson(6)", "x": "normal()", "y": "x + normal()"}
    study = read_study(config(n=60, model=f"y ~ x | {effects}", estimators=[method], **variables))

    def estimates(sample):
        return fit_batch(study.scenarios[0].estimators[0], sample, 0.95)[0].values["estimate"]

    alone = [estimates(ResumedSample(Sample(0, 60, 0, b + 1), b)) for b in range(20)]
    assert_array_equal(np.concatenate(alone), estimates(Sample(0, 60, 0, 20)))
