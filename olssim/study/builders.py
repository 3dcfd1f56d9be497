"""One point of the grid as a scenario."""

from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from olssim.core.errors import InputError, Place, located
from olssim.dgp.language.calls import CallContext, as_node, as_number
from olssim.dgp.language.data_columns import Data, has_data
from olssim.dgp.language.formula import LevelFinder, Model, read_model
from olssim.dgp.language.graph import ONE, Node, apply, constant, indicator, unwrapped, walk
from olssim.dgp.language.missing import any_missing
from olssim.dgp.language.scope import Scope
from olssim.dgp.sampling.sample import Sample
from olssim.regression.design.design import Layout, Timeline
from olssim.regression.inference import COVARIANCE_TYPES
from olssim.study.dataset import DataFile, timed_data
from olssim.study.document import Entry, from_python
from olssim.study.estimator_config import EstimatorConfig, OptionReader, nodes_in, read_estimators
from olssim.study.levels import levels_of, without_redundant
from olssim.study.scenario_grid import Case, Point
from olssim.study.specification import Estimator, Scenario
from olssim.study.term_names import TermMentions, Weights
from olssim.study.time import timeline_of

MAX_CELLS = 200_000_000
FIT_CALL = Place("olssim.fit")


class ScenarioBuilder:
    """What the scenarios of one study have in common."""

    def __init__(self, top: Entry, seed: int, samples_only: bool = False) -> None:
        self.settings = top.map("a study")
        self.seed = seed
        self.drafts = [] if samples_only else read_estimators(self.settings.get("estimators"), top.place)
        self.names = TermMentions()
        self.samples_only = samples_only
        self.data = Data()
        self.file = DataFile(self.settings["data"]) if "data" in self.settings else None
        self.independent = "independent" in self.settings and self.settings["independent"].flag()

    def scenario(self, number: int, point: Point) -> Scenario:
        salt = repr(sorted(point.values.items())) if self.independent else ""
        place = point.case.parameters["n"].place
        data = self.file.columns(int(point.parameters["n"]), salt, place) if self.file else self.data
        scope = Scope(point.parameters, point.definitions, salt, data)
        variables = scope.columns(with_data=self.samples_only)
        check_cells(scope.n, sample_width(variables.values()), place)
        filler = EstimatorBuilder(self, point, scope)
        estimators = tuple(map(filler.estimator, self.drafts))
        for estimator in estimators:
            check_cells(scope.n, fit_width(estimator.layout, scope.n, self.seed), place)
        equations = {name: definition.syntax.source for name, definition in point.definitions.items()}
        return Scenario(number, scope.n, point.values, equations, variables, estimators, filler.places)


class EstimatorBuilder:
    """Fills in each estimator for one scenario. `places` collects where each column is written, for errors
    that show only once it is drawn."""

    def __init__(self, builder: ScenarioBuilder, point: Point, scope: Scope) -> None:
        self.builder = builder
        self.case = point.case
        self.scope = scope
        self.blocks = scope.blocks
        self.places = {
            column: definition.place
            for name, definition in point.definitions.items()
            for column in self.blocks.get(name, [name])
            if definition.place
        }
        self.models: dict[tuple[Place, Node], Model] = {}

    def estimator(
        self, draft: EstimatorConfig, rows: Node | None = None, reduced: Model | None = None
    ) -> Estimator:
        """A category has the levels that it shows in `rows`, by default those of `keep`.
        `reduced` is the model once its redundant columns are known."""
        keep = self.keep(draft.settings.get("keep", self.case.keep))
        model = reduced or self.model(draft, rows or keep)
        reader = OptionReader(self.scope, model, keep, self.level_finder(rows or keep))
        options, requests = draft.options(reader), draft.requests(reader)
        statistics = draft.wanted(reader, requests)
        extras = nodes_in(options, draft.method.options)
        columns = [*extras]
        labels = tuple(pair for pair in options if draft.method.options[pair[0]].kind == "column")
        groups = nodes_in(labels, draft.method.options)
        for name, value in options:
            self.note_places(
                nodes_in(((name, value),), draft.method.options), draft.settings.get(name, draft).place
            )
        for entry, request in zip(draft.inference, requests, strict=True):
            columns += (own := nodes_in(request.options, COVARIANCE_TYPES[request.kind].options))
            groups += own
            self.note_places(own, entry.place)
        weights = [value for name, value in options if value and draft.method.options[name].kind == "weights"]
        kept = kept_rows(keep, (model.outcome, *model.columns, *model.absorbed, *columns), weights)
        if rows is None and model.categories:
            used = self._used_rows(model, kept)
            if used != keep and has_data(used):
                return self.estimator(draft, used)
        if model.products and not reduced and not draft.method.regularised:
            check_cells(self.scope.n, len(model.names), self.case.parameters["n"].place)
            return self.estimator(
                draft, rows, without_redundant(model, kept, self.builder.seed, self.scope.n)
            )
        targets = self.targets(draft, model)
        timeline = self.timeline(draft, model, groups, keep)
        layout = Layout(model, tuple(targets), tuple(targets.values()), kept, tuple(extras), timeline)
        truth = self.truth(draft, tuple(dict.fromkeys([*model.names, *targets])))
        seed, n = self.builder.seed, self.scope.n
        return Estimator(
            draft.label, draft.method.name, options, layout, requests, truth, seed, n, statistics
        )

    def _used_rows(self, model: Model, kept: Node) -> Node:
        """Less the data's lone rows. If every row is alone, the fit is left to say so."""
        used = Layout(model, (), (), kept).used
        if model.absorbed and has_data(used) and Sample(self.builder.seed, self.scope.n, 0, 1)[used].any():
            return used
        return kept

    def timeline(
        self, draft: EstimatorConfig, model: Model, groups: list[Node], keep: Node
    ) -> Timeline | None:
        found = timeline_of(self.scope.data, model, groups, keep)
        if not isinstance(found, str):
            return found
        for name, place in draft.serial_parts():
            raise InputError(f"{name} depends on the order of the rows, but {found}", place)
        return None

    def note_places(self, nodes: list[Node], place: Place) -> None:
        self.places = dict.fromkeys((node.name for node in nodes), place) | self.places

    def level_finder(self, keep: Node) -> LevelFinder:
        return lambda node: levels_of(node, keep, self.builder.seed, self.scope.n, self.scope.data.empty())

    def keep(self, entry: Entry | None) -> Node:
        if entry is None or entry.value is None or str(entry.value).lower() == "true":
            return ONE
        syntax = entry.syntax("a condition, such as x > 0")
        with located(entry.place):
            site = CallContext("keep", self.scope.n, self.scope.salt)
            condition = indicator(as_node("keep", self.scope.value(syntax, site)))
            if condition.op == "constant" and condition != ONE:
                raise InputError(f"'{syntax.source}' keeps no rows; expected a condition that some rows meet")
        self.places[f"keep: {syntax.source}"] = entry.place
        return condition if condition == ONE else Node("variable", (condition,), f"keep: {syntax.source}")

    def model(self, draft: EstimatorConfig, keep: Node) -> Model:
        entry = draft.settings.get("model", self.case.model)
        if entry is None:
            message = f"found no model for {draft.label}; expected one such as `model: y ~ x`"
            raise InputError(message, draft.place)
        if (entry.place, keep) not in self.models:
            with located(entry.place):
                model = read_model(entry.text("a formula such as y ~ x"), self.scope, self.level_finder(keep))
            if self.builder.file and not any(node.draws for node in (model.outcome, *model.columns, keep)):
                raise InputError(
                    f"nothing in {model.text} is drawn, so every replication would be the same; define "
                    f"{model.outcome_name} under `variables`, or fit the data once with `olssim fit`",
                    entry.place,
                )
            names = [model.outcome_name, *model.names, *(node.name for node in model.absorbed)]
            self.places = dict.fromkeys(names, entry.place) | self.places
            self.models[entry.place, keep] = model
        return self.models[entry.place, keep]

    def targets(self, draft: EstimatorConfig, model: Model) -> dict[str, Weights]:
        """The terms to report, and then the contrasts."""
        settings, names = self.builder.settings, self.builder.names
        entries: dict[str, Entry] = {}
        for source in (settings, draft.settings):
            entries |= (
                source["contrasts"].map("a map of label: sum of terms") if "contrasts" in source else {}
            )
        contrasts = names.contrasts(entries, model, self.scope)
        shown = set(model.names)
        if "terms" in settings:
            shown = names.select(settings["terms"], (*model.names, *contrasts), self.blocks)
        k = len(model.names)
        targets = {
            name: (0.0,) * i + (1.0,) + (0.0,) * (k - i - 1)
            for i, name in enumerate(model.names)
            if name in shown
        }
        if not targets and not contrasts:
            message = f"{model.text} has none of these terms; expected one of {', '.join(model.names[:9])}"
            raise InputError(message, settings["terms"].place)
        return targets | contrasts

    def truth(self, draft: EstimatorConfig, terms: tuple[str, ...]) -> dict[str, Node]:
        names = self.builder.names
        own = draft.settings["truth"].map("a map of term: value") if "truth" in draft.settings else {}
        truth = {}
        for term, entry in (names.match(self.case.truth, terms) | names.match(own, terms)).items():
            what = f"the truth of {term}"
            with located(entry.place):
                node = self.scope.column("truth", entry.syntax())
                if not is_one_number(node):
                    message = f"{what} varies by row; expected a number, a parameter or an aggregate"
                    raise InputError(f"{message} such as mean({entry.value})")
                if not node.draws and node.op != "constant":
                    node = constant(Sample(self.builder.seed, self.scope.n, 0, 1)[node][0, 0])
                truth[term] = node if node.draws else constant(as_number(what, node))
        return truth


def is_one_number(node: Node) -> bool:
    def is_aggregate(part: Node) -> bool:
        return part.op == "total" and part.args[1] == ONE

    parts = [part for part in walk([node], is_aggregate) if not is_aggregate(part)]
    return not any(
        part.is_one_of("row", "groups", "draw", "data", "position", "lag", "filter") for part in parts
    )


def kept_rows(keep: Node, columns: tuple[Node, ...], weights: list[Node]) -> Node:
    conditions = [keep, apply("==", any_missing(columns), 0)]
    conditions += [apply(">", node, 0) for node in weights if unwrapped(node).op != "constant"]
    return reduce(lambda a, b: apply("&", a, b), [node for node in conditions if node != ONE] or [ONE])


def check_cells(n: int, width: int, place: Place) -> None:
    if n * width > MAX_CELLS:
        message = f"{n:,} rows of {width:,} columns are more than {MAX_CELLS:,} cells, which is the limit"
        raise InputError(message, place)


def sample_width(variables: Collection[Node]) -> int:
    """A block takes memory even where it has no name, as in dot(normal(columns=100), 1)."""
    return max(len(variables), len(frozenset().union(*(node.draws for node in variables))))


def fit_width(layout: Layout, n: int, seed: int) -> int:
    """Each absorbed effect but the largest is built as dummies."""
    width, absorbed = len({*layout.model.columns, *layout.extras}), layout.model.absorbed
    if len(absorbed) < 2 or n * (width + n * len(absorbed)) <= MAX_CELLS:
        return width
    return width + sum(sorted(group_count(node, n, seed) for node in absorbed)[:-1])


def group_count(labels: Node, n: int, seed: int) -> int:
    inner = unwrapped(labels)
    if inner.op == "groups":
        return inner.grouping if isinstance(inner.grouping, int) else len(inner.grouping)
    return len(np.unique(Sample(seed, n, 0, 1)[labels]))


def frame_scenario(
    formula: str,
    frame: pd.DataFrame,
    settings: Mapping[str, Any],
    seed: int,
    data: Data | None = None,
    place: Place = FIT_CALL,
) -> Scenario:
    """`settings` are those of one estimator in a config, written at `place` unless an Entry has its own.
    `data` is the frame's, if it has a time."""
    if len(frame) < 1:
        raise InputError("the data has no rows")
    top = from_python({"estimators": {"fit": from_python({"method": "ols", **settings}, place)}}, place)
    builder = ScenarioBuilder(top, seed)
    builder.data = data or timed_data(frame, None)
    case = Case(
        None, {"n": Entry(str(len(frame)), place)}, {}, {}, Entry(formula, Place("the formula")), None
    )
    scenario = builder.scenario(1, Point(case, {"n": float(len(frame))}, {}, {}))
    builder.names.check()
    return scenario
