"""One point of the grid as a scenario."""

from functools import reduce

from olssim.design.design import Layout
from olssim.errors import InputError, Place, located, unknown
from olssim.language.calls import as_number
from olssim.language.formula import Model, read_model, spelling
from olssim.language.graph import ONE, Node, apply, constant, unwrapped
from olssim.language.scope import Scope
from olssim.study.document import Entry
from olssim.study.estimators import Draft
from olssim.study.grid import Point
from olssim.study.model import Estimator, Scenario

MAX_CELLS = 200_000_000


class Names:
    """Term names that the config mentions. One need not be in every model, but must be in some model."""

    def __init__(self) -> None:
        self.mentioned: dict[Place, str] = {}
        self.matched: set[Place] = set()
        self.known: dict[str, None] = {}

    def match(self, entries: dict[str, Entry], names: tuple[str, ...]) -> dict[str, Entry]:
        self.known |= dict.fromkeys(names)
        by_spelling = {spelling(name): name for name in names} if entries else {}
        found = {}
        for name, entry in entries.items():
            self.mentioned[entry.place] = name
            if by_spelling.get(spelling(name)) in found:
                raise InputError(f"the term '{name}' is given twice; expected it once", entry.place)
            if spelling(name) in by_spelling:
                self.matched.add(entry.place)
                found[by_spelling[spelling(name)]] = entry
        return found

    def check(self) -> None:
        for place, name in self.mentioned.items():
            if place not in self.matched:
                raise unknown("term", name, self.known, place)


def build_scenario(number: int, point: Point, drafts: list[Draft], names: Names) -> Scenario:
    scope = Scope(point.parameters, point.definitions)
    variables = scope.columns()
    places = {name: definition.place for name, definition in point.definitions.items() if definition.place}
    for name, value in scope.values.items():
        places |= {} if isinstance(value, Node) else {column.data: places[name] for column in value}
    models: dict[Place, Model] = {}
    estimators = []
    for draft in drafts:
        entry = draft.settings.get("model", point.case.model)
        if entry is None:
            raise InputError(
                f"found no model for {draft.label}; expected one such as `model: y ~ x`", draft.place
            )
        if entry.place not in models:
            with located(entry.place):
                models[entry.place] = read_model(entry.text("a formula such as y ~ x"), scope)
        model = models[entry.place]
        estimator = build_estimator(draft, model, point, scope, names)
        places = dict.fromkeys([model.outcome_name, *model.names], entry.place) | places
        places = option_places(draft, estimator) | places
        estimators.append(estimator)
    width = max(len(variables), *(len(model.columns) for model in models.values()))
    if scope.n * width > MAX_CELLS:
        message = (
            f"{scope.n:,} rows of {width:,} columns are more than {MAX_CELLS:,} cells, which is the limit"
        )
        raise InputError(message, point.case.parameters["n"].place)
    equations = {name: definition.syntax.source for name, definition in point.definitions.items()}
    return Scenario(number, scope.n, point.values, equations, variables, tuple(estimators), places)


def option_places(draft: Draft, estimator: Estimator) -> dict[str, Place]:
    """Where each column that an option names is written, for errors that show only once it is drawn."""
    written = [(value, draft.settings.get(name, draft).place) for name, value in estimator.options]
    for entry, request in zip(draft.inference, estimator.inference, strict=True):
        written += [(value, entry.place) for _, value in request.options]
    return {value.data: place for value, place in written if isinstance(value, Node)}


def build_estimator(draft: Draft, model: Model, point: Point, scope: Scope, names: Names) -> Estimator:
    options = draft.options(scope)
    conditions = [
        apply(">", value, 0)
        for name, value in options
        if draft.method.options[name].kind == "weights" and unwrapped(value).op != "constant"
    ]
    kept = reduce(lambda a, b: apply("&", a, b), conditions) if conditions else ONE
    k = len(model.names)
    weights = tuple(tuple(float(i == j) for j in range(k)) for i in range(k))
    extras = tuple(value for _, value in options if isinstance(value, Node))
    layout = Layout(model, model.names, weights, kept, extras)
    own = draft.settings["truth"].map("a map of term: value") if "truth" in draft.settings else {}
    given = names.match(point.case.truth, model.names) | names.match(own, model.names)
    truth = {}
    for term, entry in given.items():
        with located(entry.place):
            truth[term] = constant(as_number(f"the truth of {term}", scope.column("truth", entry.syntax())))
    return Estimator(draft.label, draft.method.name, options, layout, draft.requests(scope), truth)
