"""The report's tables for other programs: every scenario and term, and no rounding."""

from math import nan

import pandas as pd

from olssim.report.statistics import MEASURES, statistics_in
from olssim.report.truths import any_truths_differ
from olssim.report.view import Estimate, View, leads_with_median
from olssim.results.tables import PARTIAL_COLUMN, with_values

BY_MEAN = ["mean", "bias", "exact_bias", "variance", "exact_variance", "sd", "rmse", "failure_rate"]
BY_MEDIAN = ["median", "median_bias", "iqr", "failure_rate"]


def spreadsheets(view: View) -> dict[str, pd.DataFrame]:
    """By file name. A table without rows is left out."""
    every = [view.estimate(s, fit, term) for s in view.scenarios for fit in s.fits for term in fit.terms]
    by_inference = [(estimate, kind) for estimate in every for kind in estimate.fit.inference]
    checks = view.results.checks
    frames = {
        "verdicts": _with_truth(view, view.results.verdicts),
        "bias_variance": wide(view, [(e, "") for e in every if not leads_with_median(e.scenario)], BY_MEAN),
        "median_iqr": wide(view, [(e, "") for e in every if leads_with_median(e.scenario)], BY_MEDIAN),
        "coverage": wide(view, by_inference, ["coverage", "se_failure_rate"]),
        "rivals": view.results.rivals,
        "checks": _with_truth(view, checks) if any_truths_differ(view, every) else checks,
        "statistics": wide(view, statistics_in(view, view.scenarios), [*MEASURES, "failure_rate"]),
        "failures": view.results.failures,
    }
    # Each form of a table has its own mark for a partial run.
    unmarked = {name: frame.drop(columns=PARTIAL_COLUMN, errors="ignore") for name, frame in frames.items()}
    return {name: frame for name, frame in unmarked.items() if not frame.empty}


def _with_truth(view: View, frame: pd.DataFrame) -> pd.DataFrame:
    """With a last column for the truth of each row's term."""
    places = zip(*(frame[name].tolist() for name in ("scenario", "estimator", "term")), strict=True)
    truths = [view.values[place].get(("truth", ""), (nan, nan))[0] for place in places]
    return frame.assign(truth=truths)


def wide(view: View, estimates: list[tuple[Estimate, str]], measures: list[str]) -> pd.DataFrame:
    """A row for each estimate and inference, with a column for each measure and one for its MCSE."""
    rows = [
        [e.scenario.number, e.fit.label, inference, e.term, nan if e.mean_truth is None else e.mean_truth]
        + [number for measure in measures for number in e.get(measure, inference) or (nan, nan)]
        for e, inference in estimates
    ]
    if not rows:
        return pd.DataFrame()
    numbers = [name for measure in measures for name in (measure, f"{measure}_mcse")]
    frame = pd.DataFrame(rows, columns=["scenario", "estimator", "inference", "term", "truth", *numbers])
    if not any(inference for _, inference in estimates):
        frame = frame.drop(columns="inference")
    return with_values(frame, view.scenarios)
