"""One replication drawn again, from the config that its results keep."""

from pathlib import Path

from olssim.core.errors import InputError, Place
from olssim.dgp.language.graph import Node, budget, walk
from olssim.dgp.language.operations import ELEMENTWISE
from olssim.dgp.sampling.sample import Sample, batches
from olssim.report.figures.catalogue import NothingToDraw
from olssim.results.results import ResultTables
from olssim.study.builders import ScenarioBuilder
from olssim.study.dataset import pin_data_file
from olssim.study.plugins.loading import refresh
from olssim.study.scenario_grid import points
from olssim.study.specification import Estimator
from olssim.study.yaml_text import from_text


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


def follows(column: Node, x: Node) -> bool:
    """Whether a column is a function of x alone, such as its square or a constant."""
    parts = walk([column], lambda node: node == x)
    return all(
        node == x or node.is_one_of("constant", "variable") or node.op in ELEMENTWISE for node in parts
    )
