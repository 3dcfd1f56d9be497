"""Crossing cases, parameters and alternatives into the points of a grid."""

import math
from dataclasses import dataclass
from itertools import product

from olssim.core.errors import InputError
from olssim.dgp.language.scope import BUILT_IN, Definition
from olssim.dgp.language.syntax import NAME, SPELLINGS
from olssim.study.document import Entry
from olssim.study.exclusion import excluded
from olssim.study.parameters import MAX_SCENARIOS, combination_count, combinations, in_dependency_order

MAX_CASE_SETTINGS = 100_000
MAX_GRID_SETTINGS = 5_000_000
CASE_KEYS = ("parameters", "variables", "model", "truth", "keep")
RESERVED = (*BUILT_IN, "case", "Intercept", *(word for word in SPELLINGS if word.isalpha()))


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
        return [read_case(None, settings, top)]
    shared = sum(
        len(settings[key].map("a map of name: value"))
        for key in CASE_KEYS
        if key in settings and key not in ("model", "keep")
    )
    if len(cases) * shared > MAX_CASE_SETTINGS:
        message = f"found {len(cases):,} cases of {shared:,} shared settings each"
        raise InputError(f"{message}; the limit is {MAX_CASE_SETTINGS:,} in all", settings["cases"].place)
    return [read_case(label, settings, entry) for label, entry in cases.items()]


def read_case(label: str | None, settings: dict[str, Entry], owner: Entry) -> Case:
    layer = {} if label is None else owner.map("a map of settings", CASE_KEYS)

    def merged(key: str) -> dict[str, Entry]:
        maps = [source[key].map("a map of name: value") for source in (settings, layer) if key in source]
        return {name: entry for entries in maps for name, entry in entries.items()}

    model, keep = ((settings | layer).get(key) for key in ("model", "keep"))
    case = Case(label, merged("parameters"), merged("variables"), merged("truth"), model, keep)
    if not case.variables and "data" not in settings:
        raise InputError("found no variables; expected `variables`, a map of name: expression", owner.place)
    check_names(case, owner)
    return case


def check_names(case: Case, owner: Entry) -> None:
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
    check_size(cases, top)
    found = []
    for case in cases:
        alternatives = {name: read_alternatives(entry) for name, entry in case.variables.items()}
        for values in combinations(case.parameters, in_dependency_order(case.parameters), {}):
            parameters = {name: values[name] for name in case.parameters}
            for chosen in product(*(options.items() for options in alternatives.values())):
                pairs = dict(zip(alternatives, chosen, strict=True))
                labels = {name: label for name, (label, _) in pairs.items() if label is not None}
                found.append(Point(case, parameters, labels, {name: pair[1] for name, pair in pairs.items()}))
    exclude = top.map("a study").get("exclude")
    if exclude is None:
        return found
    left_out = excluded([point.values for point in found], exclude)
    return [point for point, out in zip(found, left_out, strict=True) if not out]


def check_size(cases: list[Case], top: Entry) -> None:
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


def read_alternatives(entry: Entry) -> dict[str | None, Definition]:
    if isinstance(entry.value, dict) and entry.value:
        return {label: Definition(option.syntax(), option.place) for label, option in entry.value.items()}
    return {None: Definition(entry.syntax("an expression, or a map of label: expression"), entry.place)}
