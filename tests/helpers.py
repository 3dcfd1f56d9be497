"""Short ways to run a study, fit given data and look up a number."""

import numpy as np
import pandas as pd

import olssim
from olssim.failures import Failure
from olssim.runner.simulate import fit_batch
from olssim.sampling.sample import Sample
from olssim.study.reader import read_study


def config(n=40, model="y ~ x", estimators=None, replications=200, top=None, **variables):
    study = {"parameters": {"n": n}, "variables": variables, "model": model, "replications": replications}
    return study | ({"estimators": estimators} if estimators else {}) | (top or {})


def run(**settings):
    return olssim.run(config(**settings), jobs=1)


def pick(frame, **where):
    for column, wanted in where.items():
        frame = frame[frame[column] == wanted]
    return frame


def measured(results, measure, term="x", estimator="ols", **where):
    """The one row of the summary that fits, or None."""
    rows = pick(results.summary, measure=measure, term=term, estimator=estimator, **where)
    assert len(rows) <= 1
    return rows.iloc[0] if len(rows) else None


def value(results, measure, **where):
    row = measured(results, measure, **where)
    return None if row is None else row["value"]


def verdict(results, term="x", **where):
    rows = pick(results.verdicts, term=term, **where)
    assert len(rows) <= 1
    return rows.iloc[0] if len(rows) else None


def fit(data, model="y ~ x", method="ols", **options):
    """Estimates, standard errors and failures for one data set, by the runner's own code."""
    data = pd.DataFrame(data)
    stand_ins = dict.fromkeys(data, "normal()")
    [scenario] = read_study(config(len(data), model, {method: options}, **stand_ins)).scenarios
    sample = Sample(0, len(data), 0, 1)
    sample.current = {node: np.array(data[name], float)[None] for name, node in scenario.variables.items()}
    [estimator] = scenario.estimators
    fitted = fit_batch(estimator, sample)
    table = pd.DataFrame(index=list(estimator.layout.terms))
    table["estimate"] = fitted.estimate[0]
    table["failure"] = [Failure(code).name for code in fitted.failure[0]]
    for se, df, failure in fitted.inference[:1]:
        table["se"], table["df"] = se[0], np.broadcast_to(df, se.shape)[0]
        table["se_failure"] = [Failure(code).name for code in failure[0]]
    return table
