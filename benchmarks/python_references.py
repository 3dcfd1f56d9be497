"""One replication of each job whose reference is a Python library."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
PANEL = pd.MultiIndex.from_product([range(40), range(25)])


def minimax() -> object:
    from scipy.optimize import linprog

    x = np.column_stack([np.ones(100), rng.normal(size=(100, 4))])
    y, ones = 0.2 * x[:, 1:].sum(axis=1) + rng.normal(size=100), np.ones((100, 1))
    return linprog([0, 0, 0, 0, 0, 1], np.block([[x, -ones], [-x, -ones]]), np.r_[y, -y], bounds=(None, None))


def random_effects() -> object:
    from linearmodels import RandomEffects

    x = pd.DataFrame(np.column_stack([np.ones(1000), rng.normal(size=(1000, 2))]), PANEL)
    y = pd.Series(np.repeat(rng.normal(size=40), 25) + rng.normal(size=1000), PANEL)
    return RandomEffects(y, x).fit().std_errors


def liml() -> object:
    from linearmodels import IVLIML

    z, v = rng.normal(size=(200, 5)), rng.normal(size=200)
    x = 0.3 * z.sum(axis=1) + v
    return (
        IVLIML(x + v + rng.normal(size=200), np.ones(200), x, z)
        .fit(cov_type="unadjusted", debiased=True)
        .std_errors
    )


REFERENCES = {reference.__name__: reference for reference in (minimax, random_effects, liml)}
