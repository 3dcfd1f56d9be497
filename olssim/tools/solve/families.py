"""A study's scenarios as families, within each of which only one parameter moves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

from olssim.core.errors import InputError, Place, unknown
from olssim.study.builders import ScenarioBuilder
from olssim.study.config import Source, study_of, with_parameters
from olssim.study.document import Entry
from olssim.study.files.spelling import shortest
from olssim.study.parameters import combinations, in_dependency_order
from olssim.study.scenario_grid import Case, Point, points, read_cases
from olssim.study.specification import Scenario, Study, describe

BETWEEN = Place("--between")


@dataclass(frozen=True)
class Family:
    """`values` is what sets it apart from the others, and `entries` has one item for each parameter."""

    builder: ScenarioBuilder
    point: Point
    parameter: str
    entries: dict[str, Entry]
    values: dict[str, float | str]

    def at(self, value: float) -> Scenario:
        entries = self.entries | {self.parameter: Entry(shortest(value), BETWEEN)}
        found, *others = combinations(entries, in_dependency_order(entries), {})
        if others:
            message = f"found a linspace() that depends on {self.parameter}; expected a list of expressions"
            raise InputError(message)
        parameters = {name: found[name] for name in entries}
        return self.builder.scenario(1, replace(self.point, parameters=parameters))


@contextmanager
def where(values: dict[str, float | str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        text = f" (where {describe(values)})" if values and "(where " not in error.message else ""
        raise InputError(error.message + text, error.place) from None


def read_families(source: Source, parameter: str, first: float) -> tuple[Study, list[Family]]:
    """The study at the first value, which validates all of it, and its families."""
    cases = read_cases(source.top)
    if parameter not in (defined := [name for case in cases for name in case.parameters]):
        raise unknown("parameter", parameter, defined, Place("--for"))
    moving = set().union(*(_dependents(case, parameter) for case in cases))
    top = with_parameters(_searchable(source.top, moving), {parameter: shortest(first)})
    try:
        study = study_of(source._replace(top=top))
    except InputError as error:
        if error.place != Place(f"--set {parameter}"):
            raise
        raise InputError(error.message, BETWEEN) from None
    builder = ScenarioBuilder(top, study.seed)
    found = {
        tuple(family.values.items()): family
        for point in points(top)
        if parameter in point.parameters
        for family in _families_of(builder, point, parameter)
    }
    if not found:
        raise InputError(f"`exclude` leaves no scenario that has {parameter}", Place("--for"))
    families = list(found.values())
    names = {name for family in families for name in family.values}
    axes = {name for name in names if len({family.values.get(name) for family in families}) > 1}
    axes |= {"case"} if len(cases) > 1 else set()
    return study, [replace(f, values={k: v for k, v in f.values.items() if k in axes}) for f in families]


def _searchable(top: Entry, moving: set[str]) -> Entry:
    """Without the settings that would make the measure jump or vanish along the range."""
    settings = {k: v for k, v in top.map("a study").items() if k not in ("independent", "precision")}
    if exclude := settings.pop("exclude", None):
        kept = [item for item in exclude.items() if moving.isdisjoint(item.syntax("a condition").names())]
        settings |= {"exclude": Entry(kept, exclude.place)} if kept else {}
    return Entry(settings, top.place)


def _dependents(case: Case, parameter: str) -> set[str]:
    """The parameter, and those that are computed from it."""
    found = {parameter}
    for name in in_dependency_order(case.parameters):
        if any(found & set(item.syntax("a number").names()) for item in case.parameters[name].items()):
            found.add(name)
    return found


def _families_of(builder: ScenarioBuilder, point: Point, parameter: str) -> Iterator[Family]:
    written, moving = point.case.parameters, _dependents(point.case, parameter)
    held = {name: value for name, value in point.values.items() if name not in moving}
    entries = {
        name: entry if name in moving else Entry(repr(point.parameters[name]), entry.place)
        for name, entry in written.items()
    }
    lists = [name for name in written if name in moving and len(written[name].items()) > 1]
    for items in product(*(written[name].items() for name in lists)):
        chosen = dict(zip(lists, items, strict=True))
        labels = {name: item.text() for name, item in chosen.items()}
        yield Family(builder, point, parameter, entries | chosen, held | labels)
