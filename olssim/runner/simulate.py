"""Running one task: draw each batch once, fit every estimator to it, and collect the parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from olssim.design.design import Design
from olssim.errors import InputError
from olssim.estimators import METHODS
from olssim.failures import Failure
from olssim.inference import Uncertainty, infer
from olssim.kernels import Codes, Floats
from olssim.results.columns import column_name, status_column
from olssim.results.store import Part
from olssim.runner.plan import Task
from olssim.sampling.sample import Sample, batches
from olssim.study.model import Estimator, Scenario, describe
from olssim.theory.truth import reported_truths


class Fitted(NamedTuple):
    """`estimate` and `failure` are (B or 1, t)."""

    estimate: Floats
    failure: Codes
    inference: list[Uncertainty]


def fit_batch(estimator: Estimator, sample: Sample) -> Fitted:
    design = Design(sample, estimator.layout)
    fit = METHODS[estimator.method].fit(design, **dict(estimator.options))
    inference = [infer(request, design, fit) for request in estimator.inference]
    estimate, failure = fit.estimate, np.zeros(fit.estimate.shape, np.uint8)
    if np.any(fit.failure) or not np.isfinite(estimate).all():
        own = np.where(np.isinf(estimate), Failure.OVERFLOW, np.isnan(estimate) * Failure.UNIDENTIFIED)
        failure = np.where(fit.failure, fit.failure, own).astype(np.uint8)
        estimate = np.where(failure, np.nan, estimate)
        inference = [
            Uncertainty(np.where(failure, np.nan, se), df, why * (failure == 0)) for se, df, why in inference
        ]
    return Fitted(estimate, failure, inference)


class Buffer:
    """One part as it fills. Layer 0 is the estimates, and each inference has a layer of standard errors."""

    def __init__(self, estimator: Estimator, length: int) -> None:
        self.terms = estimator.layout.terms
        self.labels = ["", *(request.label for request in estimator.inference)]
        self.values = np.empty((len(self.labels), len(self.terms), length))
        self.failures = np.zeros(self.values.shape, np.uint8)
        self.df = np.empty((len(self.labels) - 1, length))
        varying = reported_truths(estimator).items() if estimator.varying_truth else ()
        self.truths = {term: (node, np.empty(length)) for term, node in varying if node.draws}

    def add(self, fitted: Fitted, at: int, skipped: int, sample: Sample) -> None:
        """The first `skipped` replications of the batch belong to an earlier part."""
        place = slice(at, at + sample.size - skipped)

        def wanted(array: np.ndarray) -> np.ndarray:
            return (array[skipped:] if len(array) > 1 else array).T

        layers = [(fitted.estimate, fitted.failure), *((u.se, u.failure) for u in fitted.inference)]
        for layer, (values, failure) in enumerate(layers):
            self.values[layer, :, place] = wanted(values)
            if failure.any():
                self.failures[layer, :, place] = wanted(failure)
        for layer, uncertainty in enumerate(fitted.inference):
            self.df[layer, place] = wanted(uncertainty.df)[0]
        for node, truths in self.truths.values():
            truths[place] = sample[node][skipped:, 0]

    def table(self) -> pa.Table:
        columns = {column_name("truth", term): values for term, (_, values) in self.truths.items()}
        for layer, label in enumerate(self.labels):
            for t, term in enumerate(self.terms):
                columns[column_name("se" if layer else "estimate", label, term)] = self.values[layer, t]
                if self.failures[layer, t].any():
                    columns[column_name("status", label, term)] = status_column(self.failures[layer, t])
            if layer:
                columns[column_name("df", label)] = self.df[layer - 1]
        return pa.table(columns)


@contextmanager
def blaming(scenario: Scenario) -> Iterator[None]:
    """Give an error in a drawn value the line of its variable, and the scenario."""
    try:
        yield
    except InputError as error:
        place = error.place or scenario.places.get(error.variable or "")
        raise InputError(f"{error.message} (where {describe(scenario.values)})", place) from None


def simulate(task: Task) -> list[tuple[Part, pa.Table]]:
    buffers = [Buffer(job.estimator, task.stop - task.start) for job in task.jobs]
    for first, sample in batches(task.seed, task.n, task.start, task.stop):
        skipped = max(task.start - first, 0)
        for job, buffer in zip(task.jobs, buffers, strict=True):
            with blaming(job.scenario):
                fitted = fit_batch(job.estimator, sample)
                buffer.add(fitted, first + skipped - task.start, skipped, sample)
    return [
        (Part(job.key, task.start, task.stop), b.table()) for job, b in zip(task.jobs, buffers, strict=True)
    ]
