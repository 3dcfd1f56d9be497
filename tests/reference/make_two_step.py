"""Writes two_step_linearmodels.csv beside this script. Run make_two_step.R first, for the instruments."""

from pathlib import Path

import numpy as np
import pandas as pd
from linearmodels import IV2SLS, IVLIML, RandomEffects

FOLDER = Path(__file__).parent
TERMS = ["Intercept", "x1", "x2", "x3"]
INSTRUMENTS = {"x1": "z1", "x2": "z2 + z3 + z4", "x1 + x2": "z1 + z2 + z3 + z4"}


def rows(method, options, inference, fit, data, back):
    df = data.g.nunique() - 1 if inference == "cr1(g)" else len(data) - len(TERMS)
    labels = {"model": "y ~ x1 + x2 + x3", "method": method, "options": options, "inference": inference}
    estimates, covariance = back @ fit.params[TERMS].values, back @ fit.cov.loc[TERMS, TERMS].values @ back.T
    for j, term in enumerate(TERMS):
        yield labels | {"term": term, "estimate": estimates[j], "se": np.sqrt(covariance[j, j]), "df": df}


def instrumental(data, back):
    kinds = {
        "classical": {"cov_type": "unadjusted", "debiased": True},
        "hc0": {"cov_type": "robust", "debiased": False},
        "hc1": {"cov_type": "robust", "debiased": True},
        "newey_west(3)": {"cov_type": "kernel", "kernel": "bartlett", "bandwidth": 3, "debiased": True},
        "cr1(g)": {"cov_type": "clustered", "clusters": data.g, "debiased": True},
    }
    for endogenous, instruments in INSTRUMENTS.items():
        inside, options = endogenous.split(" + "), f"endogenous={endogenous}, instruments={instruments}"
        exogenous = [term for term in TERMS if term not in inside]
        columns = data.y, data[exogenous], data[inside], data[instruments.split(" + ")]
        for inference, settings in kinds.items():
            yield from rows("liml", options, inference, IVLIML(*columns).fit(**settings), data, back)
        fit = IV2SLS(*columns).fit(**kinds["newey_west(3)"])
        yield from rows("2sls", options, "newey_west(3)", fit, data, back)


def random_effects(data, back):
    panel = data.set_index([data.g.rename("entity"), data.groupby("g").cumcount()])
    kinds = {
        "classical": {},
        "hc1": {"cov_type": "robust"},
        "cr1(g)": {"cov_type": "clustered", "cluster_entity": True, "group_debias": True},
    }
    for inference, settings in kinds.items():
        fit = RandomEffects(panel.y, panel[TERMS]).fit(small_sample=False, debiased=True, **settings)
        yield from rows("random_effects", "group=g", inference, fit, data, back)


values = []
for name, instruments in pd.read_csv(FOLDER / "instruments.csv").groupby("data"):
    data = pd.read_csv(FOLDER / f"{name}.csv").join(instruments.reset_index(drop=True).drop(columns="data"))
    # linearmodels inverts cross-products, so it is given standardised columns; `back` undoes that.
    means, sds = data.mean(), data.std()
    back = np.diag([1, *(1 / sds[TERMS[1:]])])
    back[0, 1:] = -(means / sds)[TERMS[1:]]
    data = ((data - means) / sds).assign(Intercept=1.0, y=data.y, g=data.g)
    values += [{"data": name} | row for fits in (instrumental, random_effects) for row in fits(data, back)]
pd.DataFrame(values).to_csv(FOLDER / "two_step_linearmodels.csv", index=False, float_format="%.13g")
