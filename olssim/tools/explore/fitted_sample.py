"""One sample, and OLS on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, listing
from olssim.core.kernels import Floats
from olssim.dgp.language.formula import INTERCEPT
from olssim.regression.diagnostics.anova import anova_table
from olssim.regression.estimators import METHODS
from olssim.report.view import first_slope
from olssim.runner.preview import one_sample
from olssim.study.specification import Estimator, Study
from olssim.theory.estimands import truths
from olssim.tools.fit.fitted_model import fit_frame

LARGEST = 1e100


class Line(NamedTuple):
    intercept: float
    slope: float

    def at(self, x: Floats) -> Floats:
        return self.intercept + self.slope * x


class Scatter(NamedTuple):
    """`y` is the outcome less the fitted part of any other terms, so that the residuals from `ols` are the
    whole model's, and no other line has a smaller sum of squares."""

    x: Floats
    y: Floats
    x_label: str
    y_label: str
    ols: Line
    truth: Line | None

    def sum_of_squares(self, line: Line) -> float:
        return float(np.sum((self.y - line.at(self.x)) ** 2))


@dataclass(frozen=True)
class FittedSample:
    """`coefficients` is the table of `olssim.fit`, with each term's truth."""

    estimator: Estimator
    replication: int
    level: float
    columns: dict[str, Floats]
    y: Floats
    residuals: Floats
    coefficients: pd.DataFrame
    anova: pd.DataFrame
    notes: list[str]

    @property
    def can_shift(self) -> bool:
        """Whether the model lets a line miss the origin."""
        model = self.estimator.layout.model
        return model.has_intercept or bool(model.absorbed)

    def scatter(self, term: str) -> Scatter:
        model, table = self.estimator.layout.model, self.coefficients
        term = term if term in model.names and term != INTERCEPT else first_slope(model.names)
        slope = table["estimate"][term]
        intercept = table["estimate"].get(INTERCEPT, 0.0)
        if np.isnan(slope + intercept):
            raise InputError(f"this sample has no OLS line for {term}. {' '.join(self.notes)}")
        if term == INTERCEPT:
            rows = np.arange(1.0, len(self.y) + 1)
            return Scatter(rows, self.y, "Row", model.outcome_name, Line(intercept, 0.0), None)
        x, ols = self.columns[term], Line(intercept, slope)
        if others := [name for name in self.anova.index[:-1] if name != term]:
            label = f"{model.outcome_name}, less the fitted part of "
            label += others[0] if len(others) == 1 and term in self.anova.index else "the other terms"
            return Scatter(x, ols.at(x) + self.residuals, term, label, ols, None)
        truth = Line(table["truth"].get(INTERCEPT, np.nan), table["truth"][term])
        return Scatter(x, self.y, term, model.outcome_name, ols, None if np.isnan(sum(truth)) else truth)


def models(study: Study) -> dict[str, Estimator]:
    """Each distinct model and choice of rows, by its text."""
    found: dict[str, Estimator] = {}
    for estimator in sorted(study.scenarios[0].estimators, key=lambda e: not METHODS[e.method].is_ols):
        text = estimator.layout.model.text
        if text not in found:
            found[text] = estimator
        elif METHODS[estimator.method].is_ols and estimator.layout.kept != found[text].layout.kept:
            found[f"{text} ({estimator.label})"] = estimator
    return found


def fit_sample(study: Study, model_text: str, replication: int) -> FittedSample:
    choices = models(study)
    estimator = choices.get(model_text) or next(iter(choices.values()))
    model = estimator.layout.model
    # The model's own columns are drawn, since its formula may use parameters, blocks and dropped rows.
    regressors = {f"x{j}": node for j, node in enumerate(model.columns)}
    groups = {f"g{j}": node for j, node in enumerate(model.absorbed)}
    known = {f"truth of {term}": node for term, node in truths(estimator).items()}
    variables = {"y": model.outcome, "kept": estimator.layout.used} | regressors | groups | known
    scenario = replace(study.scenarios[0], variables=variables)
    drawn = one_sample(replace(study, scenarios=(scenario,)), 1, replication)
    frame = drawn.loc[drawn["kept"] == 1, ["y", *regressors, *groups]]
    frame = frame.assign(
        **{str(name): own.cat.codes for name, own in frame.select_dtypes("category").items()}
    )
    if frame.empty:
        raise InputError("this sample keeps no rows; redraw it, or keep more")
    if not np.isfinite(frame.to_numpy()).all():
        raise InputError(f"{model.text} is not defined in every row of this sample")
    if frame.abs().to_numpy().max() > LARGEST:
        raise InputError(f"this sample has values beyond {LARGEST:g}, whose squares are too large to add up")

    slopes = " + ".join(list(regressors)[model.has_intercept :]) or "1"
    ending = f" | {' + '.join(groups)}" if groups else "" if model.has_intercept else " - 1"
    fit = fit_frame(f"y ~ {slopes}{ending}", frame, {}, study.level, 0)
    names = dict(zip(fit.table.index, model.names, strict=True))
    truth = [drawn[key].iloc[0] if (key := f"truth of {name}") in known else np.nan for name in model.names]
    columns = [frame[name].to_numpy() for name in regressors]
    y = frame["y"].to_numpy()
    table = anova_table(fit.estimation.context, model)
    table = pd.concat([table.iloc[:-3], table.iloc[[-2]]])  # without Model and Total
    residuals = fit.residuals.to_numpy() if table["sum_sq"].iloc[-1] else np.zeros(len(y))
    notes = [
        f"{listing(names[term] for term, own in fit.failures.items() if own == why)}: {why}."
        for why in dict.fromkeys(fit.failures.values())
    ]
    if len(frame) < len(drawn):
        notes.append(f"The model uses {len(frame):,} of the {len(drawn):,} rows.")
    coefficients = fit.table.rename(index=names).assign(truth=truth)
    by_name = dict(zip(model.names, columns, strict=True))
    return FittedSample(
        estimator, replication, study.level, by_name, y, residuals, coefficients, table, notes
    )
