"""One scenario's rows of the result tables, from its stored replications and its theory."""

from dataclasses import astuple, dataclass, field
from math import inf
from typing import Any

import numpy as np

from olssim.errors import listing
from olssim.failures import REASONS, Failure
from olssim.kernels import Floats
from olssim.noise.covariance import DENSE_LIMIT, VARYING_DENSE_LIMIT
from olssim.results.columns import Replications
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.measures import Measured, estimate_measures, inference_measures, paired_measures
from olssim.results.results import replications_of
from olssim.results.store import Store
from olssim.study.model import Scenario
from olssim.theory.exact import Exact, Theory
from olssim.theory.verdict import Judge, Simulated

Row = tuple[Any, ...]


@dataclass
class Rows:
    summary: list[Row] = field(default_factory=list)
    verdicts: list[Row] = field(default_factory=list)
    failures: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Summariser:
    def __init__(self, manifest: Manifest, record: ScenarioRecord, store: Store) -> None:
        self.manifest = manifest
        self.record = record
        self.store = store
        self.first = record.fits[0]
        self.baseline = replications_of(store, self.first, manifest.replications)
        self.rows = Rows()

    def summarise(self, scenario: Scenario, theories: dict[str, Theory]) -> Rows:
        for estimator, fit in zip(scenario.estimators, self.record.fits, strict=True):
            count = self.manifest.replications
            stored = self.baseline if fit is self.first else replications_of(self.store, fit, count)
            theory = theories.get(fit.label)
            exacts = theory.terms if theory else {}
            biases = {term: self.add_term(fit, term, stored, exacts.get(term)) for term in fit.terms}
            if fit.method == "ols" and theory:
                judge = Judge(
                    estimator, theory, {term: biases[term] for term in fit.terms if term in fit.truth}
                )
                for term, verdict in judge.verdicts().items():
                    self.rows.verdicts.append((self.record.number, fit.label, term, *astuple(verdict)))
            self.add_notes(fit, theory)
        return self.rows

    def add(self, fit: FitRecord, inference: str, term: str, measures: list[Measured]) -> None:
        self.rows.summary += [(self.record.number, fit.label, inference, term, *row) for row in measures]

    def count_failures(self, fit: FitRecord, inference: str, term: str, stored: Replications) -> None:
        for reason, count in stored.failures(inference, term).items():
            self.rows.failures.append((self.record.number, fit.label, inference, term, reason, count))

    def add_term(self, fit: FitRecord, term: str, stored: Replications, exact: Exact | None) -> Simulated:
        estimate, truth = stored.estimate(term), fit.truth.get(term)
        settings: dict[str, Any] = {"quantiles": self.manifest.quantiles, "tail": fit.tail or inf}
        measures = estimate_measures(estimate, truth, **settings)
        by_name = {measured.measure: measured for measured in measures}
        if truth is not None and "truth" not in by_name:
            measures.insert(0, Measured("truth", truth, 0.0, 0))
        self.add(fit, "", term, [*measures, *self.paired(fit, term, estimate), *exact_measures(exact)])
        if by_name["failure_rate"].value:
            self.count_failures(fit, "", term, stored)
        for inference in fit.inference:
            se, df = stored.se(inference, term), stored.df(inference)
            measures = inference_measures(estimate, se, df, truth, level=self.manifest.level, **settings)
            self.add(fit, inference, term, measures)
            if any(measured.measure == "se_failure_rate" and measured.value for measured in measures):
                self.count_failures(fit, inference, term, stored)
            del se, df
        return Simulated(*by_name["bias"][1:]) if "bias" in by_name else Simulated()

    def paired(self, fit: FitRecord, term: str, estimate: Floats) -> list[Measured]:
        if term not in self.first.terms:
            return []
        first = estimate if fit is self.first else self.baseline.estimate(term)
        tail = min(fit.tail or inf, self.first.tail or inf)
        return paired_measures(estimate, fit.truth.get(term), first, self.first.truth.get(term), tail=tail)

    def add_notes(self, fit: FitRecord, theory: Theory | None) -> None:
        notes = self.rows.notes
        notes += missing_truth_notes(fit)
        always = (REASONS[Failure.UNIDENTIFIED], self.manifest.replications)
        if lost := [
            row[3] for row in self.rows.failures if row[1:3] == (fit.label, "") and row[4:] == always
        ]:
            notes.append(
                f"No estimates for {listing(lost)} in {fit.model}: in every sample "
                + (
                    "these columns are collinear."
                    if len(lost) > 1
                    else "this column is collinear with the rest."
                )
            )
        if fit.lacks_variance:
            notes.append(
                "With errors this heavy-tailed, or rows this few, linear estimators have no finite variance. "
                "Their simulated SD and RMSE never settle, so read the median and the IQR."
            )
        exacts = theory.terms.values() if theory and fit.method == "ols" else ()
        if any(exact.variance and exact.variance.value and not exact.efficiency for exact in exacts):
            notes.append(
                "The Gauss-Markov bound and gls are left out: this error covariance has to be factored in "
                f"full, which is done up to n = {DENSE_LIMIT:,}, or n = {VARYING_DENSE_LIMIT} if it changes "
                "between samples."
            )


def missing_truth_notes(fit: FitRecord) -> list[str]:
    terms = [term for term in fit.terms if term not in fit.truth]
    if not terms:
        return []
    return [
        f"The equation gives no truth for {listing(terms)} in {fit.model}, so bias and coverage are left "
        f"out. To have them, add `truth: {{{terms[0]}: VALUE}}` to the config."
    ]


def exact_measures(exact: Exact | None) -> list[Measured]:
    if exact is None:
        return []
    named = {"exact_bias": exact.bias, "exact_variance": exact.variance}
    return [
        Measured(name, *value, exact.count)
        for name, value in named.items()
        if value and np.isfinite(value[0])
    ]
