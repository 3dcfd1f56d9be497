"""One scenario of a study, as the lecture figures use it: a sample, fits to it, and replications."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, listing
from olssim.core.kernels import Flags, Floats
from olssim.dgp.sampling.sample import Sample, batches
from olssim.regression.design.design import Design
from olssim.regression.estimators import METHODS
from olssim.report.view import Estimate, View
from olssim.results.store import Store
from olssim.runner.preview import sample_numbered, scenario_numbered
from olssim.runner.run import Run, Settings
from olssim.runner.simulate import blaming
from olssim.study.specification import Estimator, Scenario, Study
from olssim.tools.fit.fitted_model import fit_frame

MOST_REPLICATIONS = 10_000
MOST_POINTS = 5_000


@dataclass(frozen=True)
class TaughtScenario:
    """`name` is the figure's, and `number` the scenario that was asked for, if any."""

    name: str
    study: Study
    number: int | None
    replication: int

    @cached_property
    def scenario(self) -> Scenario:
        return scenario_numbered(self.study, 1 if self.number is None else self.number)

    @cached_property
    def estimator(self) -> Estimator:
        """The one whose model is drawn: the first OLS, or else the first of all."""
        return min(self.scenario.estimators, key=lambda estimator: not METHODS[estimator.method].is_ols)

    @property
    def outcome(self) -> str:
        return self.estimator.layout.model.outcome_name

    @property
    def terms(self) -> tuple[str, ...]:
        return self.estimator.layout.model.names

    @property
    def setting(self) -> str:
        """A sentence that says which scenario this is, where there are several."""
        described = self.study.describe(self.scenario)
        return f"Scenario {self.scenario.number}: {described}." if described else ""

    def needs(self, expected: str, found: str) -> InputError:
        return InputError(f"the figure {self.name} needs {expected}; found {found}")

    def require_slopes(self, count: int) -> None:
        model = self.estimator.layout.model
        if not model.has_intercept or len(model.names) != count + 1 or model.absorbed:
            slopes = "one slope, as in y ~ x" if count == 1 else "two slopes, as in y ~ x + z"
            found = f"the model {model.text}, with the terms {listing(model.names)}"
            raise self.needs(f"an intercept and {slopes}", found)

    def design(self, sample: Sample) -> tuple[Floats, Floats, Flags]:
        """The columns (k, B, n), the outcome (B, n), and the places that hold a kept row."""
        with blaming(self.scenario):
            design = Design(sample, self.estimator.layout)
            *columns, y, present = np.broadcast_arrays(
                *design.x().swapaxes(0, 1), design.y, design.rows.present
            )
        return np.array(columns), y, present

    def pooled(self, count: int) -> tuple[Floats, Floats]:
        """The columns and the outcome of enough samples to draw about this many rows, end to end."""
        n = self.scenario.n
        parts = [self.design(sample) for _, sample in batches(self.study.seed, n, 0, count // n + 1)]
        return np.hstack([x[:, kept] for x, _, kept in parts]), np.hstack([y[kept] for _, y, kept in parts])

    def rows(self, replication: int) -> tuple[Floats, Floats]:
        """The model's columns, (k, n), and the outcome, in the rows that the fit keeps."""
        x, outcomes, kept = self.design(sample_numbered(self.study, self.scenario, replication))
        return x[:, -1, kept[-1]], outcomes[-1, kept[-1]]

    @cached_property
    def sample(self) -> tuple[Floats, Floats]:
        columns, y = self.rows(self.replication)
        if not len(columns) < len(y) <= MOST_POINTS:
            raise self.needs(f"a sample of {len(columns) + 1} to {MOST_POINTS:,} rows", f"{len(y):,}")
        return columns, y

    def points(self) -> tuple[Floats, Floats]:
        """x and y, for a figure of one line."""
        self.require_slopes(1)
        columns, y = self.sample
        return columns[1], y

    def coefficients(self, method: str = "ols") -> Floats:
        columns, y = self.sample
        constant = self.estimator.layout.model.has_intercept
        slopes = {f"x{j}": column for j, column in enumerate(columns[int(constant) :])}
        formula = f"y ~ {' + '.join(slopes) or 1}{'' if constant else ' - 1'}"
        fit = fit_frame(formula, pd.DataFrame(slopes | {"y": y}), {"method": method}, self.study.level, 0)
        estimates = fit.table["estimate"].to_numpy()
        if not np.isfinite(estimates).all():
            why = listing(dict.fromkeys(fit.failures.values()))
            raise self.needs(f"a sample that {method} can fit", f"{why} in replication {self.replication}")
        return estimates

    def residuals(self) -> Floats:
        """Of OLS, for a figure that has nothing to show without them."""
        columns, y = self.sample
        residuals = y - self.coefficients() @ columns
        if np.abs(residuals).max() <= 1e-12 * np.abs(y).max():
            raise self.needs("an outcome with some error", "a perfect fit")
        return residuals

    def fitted_by(self, method: str, label: str = "", **options: Any) -> Estimator:
        """The same model and rows under another method, reporting every coefficient."""
        layout = replace(self.estimator.layout, extras=()).reporting(range(len(self.terms)))
        truth = {term: node for term, node in self.estimator.truth.items() if term in self.terms}
        seed, n = self.estimator.seed, self.estimator.n
        return Estimator(label or method, method, tuple(options.items()), layout, (), truth, seed, n)

    def run(self, estimators: list[Estimator], most: int = MOST_REPLICATIONS) -> View:
        """This scenario alone, on the samples that a run of the whole study draws."""
        scenario = replace(self.scenario, number=1, estimators=tuple(estimators))
        count = min(self.study.replications, most)
        study = replace(self.study, scenarios=(scenario,), replications=count, precision={})
        return View(Run(study, Store(None), None, Settings(jobs=1)).results())

    def truth(self, estimate: Estimate) -> float:
        value = estimate.fit.truth.get(estimate.term)
        if value is None:
            found = "one that varies by sample" if estimate.truth_varies else "none; give it under `truth`"
            raise self.needs(f"one true value of {estimate.term}", found)
        return value

    def draws(self, view: View, estimate: Estimate) -> Floats:
        """One estimate for each replication, which is NaN where it failed."""
        values = view.results.replications(estimate.scenario, estimate.fit).estimate(estimate.term)
        if (count := np.isfinite(values).sum()) < 10:
            raise self.needs(f"at least 10 replications that {estimate.fit.label} can fit", str(count))
        return values
