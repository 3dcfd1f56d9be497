"""Crossing cases, parameters and alternatives into the points of a grid."""

import math
from dataclasses import dataclass
from itertools import product

from olssim.errors import InputError
from olssim.language.scope import BUILT_IN, Definition
from olssim.language.syntax import NAME, SPELLINGS
from olssim.study.document import Entry
from olssim.study.exclusion import excluded
from olssim.study.parameters import MAX_SCENARIOS, combinations, in_dependency_order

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
    return [read_case(label, settings, entry) for label, entry in cases.items()]


def read_case(label: str | None, settings: dict[str, Entry], owner: Entry) -> Case:
    layer = {} if label is None else owner.map("a map of settings", CASE_KEYS)

    def merged(key: str) -> dict[str, Entry]:
        maps = [source[key].map("a map of name: value") for source in (settings, layer) if key in source]
        return {name: entry for entries in maps for name, entry in entries.items()}

    model, keep = ((settings | layer).get(key) for key in ("model", "keep"))
    case = Case(label, merged("parameters"), merged("variables"), merged("truth"), model, keep)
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
    if not case.variables:
        raise InputError("found no variables; expected `variables`, a map of name: expression", owner.place)
    if "n" not in case.parameters:
        hint = ", in lower case" if "N" in case.parameters else ""
        place = owner.map("settings").get("parameters", owner).place
        raise InputError(f"found no n; expected the number of rows as n under `parameters`{hint}", place)


def points(top: Entry) -> list[Point]:
    cases = read_cases(top)
    if sum(map(least_size, cases)) > MAX_SCENARIOS:
        raise too_many(top)
    found = []
    for case in cases:
        alternatives = {name: read_alternatives(entry) for name, entry in case.variables.items()}
        for values in combinations(case.parameters, in_dependency_order(case.parameters), {}):
            parameters = {name: values[name] for name in case.parameters}
            for chosen in product(*(options.items() for options in alternatives.values())):
                pairs = dict(zip(alternatives, chosen, strict=True))
                labels = {name: label for name, (label, _) in pairs.items() if label is not None}
                found.append(Point(case, parameters, labels, {name: pair[1] for name, pair in pairs.items()}))
                if len(found) > MAX_SCENARIOS:
                    raise too_many(top)
    exclude = top.map("a study").get("exclude")
    if exclude is None:
        return found
    left_out = excluded([point.values for point in found], exclude)
    return [point for point, out in zip(found, left_out, strict=True) if not out]


def least_size(case: Case) -> int:
    """The number of scenarios, as far as it shows without evaluating anything."""

    def length(item: Entry) -> int:
        syntax = item.syntax("a number")
        count = syntax.parts[-1] if syntax.is_call("linspace") and len(syntax.parts) == 3 else None
        return int(min(float(count.head), 1e9)) if count and count.kind == "number" else 1

    lists = [sum(map(length, entry.items())) for entry in case.parameters.values()]
    return math.prod([*lists, *(len(e.value) for e in case.variables.values() if isinstance(e.value, dict))])


def too_many(top: Entry) -> InputError:
    return InputError(f"the grid has more than {MAX_SCENARIOS:,} scenarios, which is the limit", top.place)


def read_alternatives(entry: Entry) -> dict[str | None, Definition]:
    if isinstance(entry.value, dict) and entry.value:
        return {label: Definition(option.syntax(), option.place) for label, option in entry.value.items()}
    return {None: Definition(entry.syntax("an expression, or a map of label: expression"), entry.place)}
