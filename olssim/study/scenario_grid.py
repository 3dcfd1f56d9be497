"""Crossing cases, parameters and alternatives into the points of a grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from olssim.core.errors import InputError, located, unknown
from olssim.dgp.language.scope import BUILT_IN, Definition, Scope
from olssim.dgp.language.syntax import NAME, SPELLINGS, Syntax
from olssim.study.document import Entry
from olssim.study.parameters import MAX_SCENARIOS, combination_count, combinations, in_dependency_order

MAX_CASE_SETTINGS = 100_000
MAX_GRID_SETTINGS = 5_000_000
CASE_KEYS = ("parameters", "variables", "model", "truth", "keep")
RESERVED = (*BUILT_IN, "case", "Intercept", *(word for word in SPELLINGS if word.isalpha()))
Values = Mapping[str, float | str]


@dataclass(frozen=True)
class Case:
    """The top-level settings with one case laid over them. A study without cases has one, without a label."""

    label: str | None
    parameters: dict[str, Entry]
    variables: dict[str, Entry]
    truth: dict[str, Entry]
    model: Entry | None
    keep: Entry | None


@dataclass(frozen=True)
class Point:
    case: Case
    parameters: dict[str, float]
    labels: dict[str, str]
    definitions: dict[str, Definition]

    @property
    def values(self) -> dict[str, float | str]:
        case = {} if self.case.label is None else {"case": self.case.label}
        return {**case, **self.parameters, **self.labels}


def read_cases(top: Entry) -> list[Case]:
    settings = top.map("a study")
    cases = settings["cases"].map("a map of label: settings") if "cases" in settings else {}
    if not cases:
        return [_read_case(None, settings, top)]
    shared = sum(
        len(settings[key].map("a map of name: value"))
        for key in CASE_KEYS
        if key in settings and key not in ("model", "keep")
    )
    if len(cases) * shared > MAX_CASE_SETTINGS:
        message = f"found {len(cases):,} cases of {shared:,} shared settings each"
        raise InputError(f"{message}; the limit is {MAX_CASE_SETTINGS:,} in all", settings["cases"].place)
    return [_read_case(label, settings, entry) for label, entry in cases.items()]


def _read_case(label: str | None, settings: dict[str, Entry], owner: Entry) -> Case:
    layer = {} if label is None else owner.map("a map of settings", CASE_KEYS)

    def merged(key: str) -> dict[str, Entry]:
        maps = [source[key].map("a map of name: value") for source in (settings, layer) if key in source]
        return {name: entry for entries in maps for name, entry in entries.items()}

    model, keep = ((settings | layer).get(key) for key in ("model", "keep"))
    case = Case(label, merged("parameters"), merged("variables"), merged("truth"), model, keep)
    if not case.variables and "data" not in settings:
        raise InputError("found no variables; expected `variables`, a map of name: expression", owner.place)
    _check_names(case, owner)
    return case


def _check_names(case: Case, owner: Entry) -> None:
    for name, entry in [*case.parameters.items(), *case.variables.items()]:
        if not NAME.fullmatch(name):
            raise InputError(f"found the name '{name}'; expected letters, digits and _", entry.place)
        if name in RESERVED:
            raise InputError(f"'{name}' has a meaning of its own; expected another name", entry.place)
        if name in case.parameters and name in case.variables:
            raise InputError(f"'{name}' is a parameter and a variable; expected one of the two", entry.place)
    if "n" not in case.parameters:
        hint = ", in lower case" if "N" in case.parameters else ""
        place = owner.map("settings").get("parameters", owner).place
        raise InputError(f"found no n; expected the number of rows as n under `parameters`{hint}", place)


def points(top: Entry) -> list[Point]:
    cases = read_cases(top)
    _check_size(cases, top)
    found = []
    for case in cases:
        alternatives = {name: _read_alternatives(entry) for name, entry in case.variables.items()}
        for values in combinations(case.parameters, in_dependency_order(case.parameters), {}):
            parameters = {name: values[name] for name in case.parameters}
            for chosen in product(*(options.items() for options in alternatives.values())):
                pairs = dict(zip(alternatives, chosen, strict=True))
                labels = {name: label for name, (label, _) in pairs.items() if label is not None}
                found.append(Point(case, parameters, labels, {name: pair[1] for name, pair in pairs.items()}))
    exclude = top.map("a study").get("exclude")
    if exclude is None:
        return found
    left_out = _excluded([point.values for point in found], exclude)
    return [point for point, out in zip(found, left_out, strict=True) if not out]


def _check_size(cases: list[Case], top: Entry) -> None:
    scenarios = settings = 0
    for case in cases:
        count = math.prod(len(e.value) or 1 for e in case.variables.values() if isinstance(e.value, dict))
        count *= combination_count(case.parameters, (MAX_SCENARIOS - scenarios) // count)
        scenarios += count
        settings += count * (len(case.parameters) + len(case.variables))
        if scenarios > MAX_SCENARIOS:
            raise InputError(
                f"the grid has more than {MAX_SCENARIOS:,} scenarios, which is the limit", top.place
            )
    if settings > MAX_GRID_SETTINGS:
        message = f"the scenarios have {settings:,} parameters and variables in all"
        raise InputError(f"{message}; the limit is {MAX_GRID_SETTINGS:,}", top.place)


def _read_alternatives(entry: Entry) -> dict[str | None, Definition]:
    if isinstance(entry.value, dict) and entry.value:
        return {label: Definition(option.syntax(), option.place) for label, option in entry.value.items()}
    return {None: Definition(entry.syntax("an expression, or a map of label: expression"), entry.place)}


def _excluded(grid: Sequence[Values], exclude: Entry) -> list[bool]:
    """For each point, whether it meets the condition, or any of a list of conditions."""
    conditions = [item.syntax("a condition") for item in exclude.items()]
    reader = ExclusionReader(grid)
    with located(exclude.place):
        # Each condition is tried on each point, so that a slip in one cannot hide behind another.
        results = [[reader.holds(condition, point) for condition in conditions] for point in grid]
        if all(map(any, results)):
            raise InputError("this leaves out every scenario; expected at least one to stay")
    return list(map(any, results))


class ExclusionReader:
    """Evaluates `exclude`, whose conditions may compare labels as well as numbers."""

    def __init__(self, grid: Sequence[Values]) -> None:
        self.labels: dict[str, set[str]] = {}
        for point in grid:
            for name, value in point.items():
                labels = self.labels.setdefault(name, set())
                if isinstance(value, str):
                    labels.add(value)

    def holds(self, syntax: Syntax, point: Values) -> bool:
        """A comparison with an axis that the point's case lacks is false."""
        if syntax.is_operator("&", "|", "!"):
            parts = [self.holds(part, point) for part in syntax.parts]
            return not parts[0] if syntax.head == "!" else all(parts) if syntax.head == "&" else any(parts)
        if syntax.is_operator("==", "!="):
            for axis, other in (syntax.parts, syntax.parts[::-1]):
                if axis.kind == "name" and self.labels.get(axis.head):
                    label = other.head if other.kind == "text" else other.source
                    if label not in self.labels[axis.head]:
                        raise unknown(f"label of {axis.head}", label, sorted(self.labels[axis.head]))
                    return axis.head in point and (point[axis.head] == label) == (syntax.head == "==")
        return self.holds_of_numbers(syntax, point)

    def holds_of_numbers(self, syntax: Syntax, point: Values) -> bool:
        for name in sorted(syntax.names()):
            if self.labels.get(name):
                raise InputError(
                    f'found \'{syntax.source}\'; expected {name} == "label" or {name} != "label"'
                )
        numbers = {name: value for name, value in point.items() if not isinstance(value, str)}
        value = Scope(dict.fromkeys(self.labels, math.nan) | numbers).column("exclude", syntax)
        if value.op != "constant":
            raise InputError(f"found '{syntax.source}'; expected a condition on the parameters and labels")
        return bool(value.value) and not math.isnan(value.value)
