"""One replication drawn and fitted again, from the config that its results keep."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from olssim.core.errors import InputError, Place
from olssim.core.kernels import Floats
from olssim.dgp.language.graph import Node, budget, walk
from olssim.dgp.language.operations import ELEMENTWISE
from olssim.dgp.sampling.sample import Sample, batches
from olssim.regression.design.design import Design
from olssim.regression.estimators import METHODS
from olssim.report.figures.catalogue import NothingToDraw
from olssim.results.results import ResultTables
from olssim.study.builders import ScenarioBuilder
from olssim.study.dataset import pin_data_file
from olssim.study.plugins.loading import refresh
from olssim.study.scenario_grid import points
from olssim.study.specification import Estimator
from olssim.study.yaml_text import from_text
from olssim.theory.estimands import truths


class Refit(NamedTuple):
    """`coefficients` and `truth` have all the model's terms, with NaN for one that is unknown."""

    design: Design
    coefficients: Floats
    truth: Floats

    def rows(self, node: Node) -> Floats:
        """A column, in the rows that this fit uses."""
        values: Floats = self.design.sample[node][-1][self.design.rows.kept[-1]]
        return values

    def residuals(self) -> Floats:
        design = self.design
        residuals = design.y[-1] - self.coefficients @ design.x()[-1]
        if absorber := design.absorber():
            residuals = absorber(residuals[None, None])[-1, 0]
        kept: Floats = residuals[: design.count[-1]]
        return kept


def redraw(results: ResultTables, number: int, replication: int) -> tuple[Sample, dict[str, Estimator]]:
    """A batch that ends with this replication. Only the one scenario is built."""
    if results.manifest.imported:
        raise NothingToDraw("a sample needs a study's config, and these estimates were read from a table")
    seed = results.manifest.seed
    try:
        top = pin_data_file(from_text(results.config, Place("the stored config")), results.folder or Path())
        refresh(top.words())
        with budget():
            scenario = ScenarioBuilder(top, seed).scenario(number, points(top)[number - 1])
    except InputError as error:
        raise NothingToDraw(f"a sample needs the study's config, data and plug-ins: {error}") from None
    [(_, sample)] = batches(seed, scenario.n, int(replication) - 1, int(replication))
    return sample, {estimator.label: estimator for estimator in scenario.estimators}


def refit(sample: Sample, estimator: Estimator) -> Refit:
    names = estimator.layout.model.names
    design = Design(sample, estimator.layout.reporting(range(len(names))))
    with np.errstate(all="ignore"):
        fit = METHODS[estimator.method].fit(design, **dict(estimator.options))
    known = truths(estimator)
    truth = [sample[known[name]][-1, 0] if name in known else np.nan for name in names]
    return Refit(design, np.where(fit.failure, np.nan, fit.estimate)[-1], np.array(truth))


def follows(column: Node, x: Node) -> bool:
    """Whether a column is a function of x alone, such as its square or a constant."""
    parts = walk([column], lambda node: node == x)
    return all(
        node == x or node.is_one_of("constant", "variable") or node.op in ELEMENTWISE for node in parts
    )
