"""Crossing cases, parameters and alternatives into the points of a grid."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from olssim.errors import InputError, located, unknown
from olssim.language.domains import Domain
from olssim.language.scope import BUILT_IN, Definition, Scope
from olssim.language.syntax import NAME, SPELLINGS, Syntax
from olssim.study.document import Entry

MAX_SCENARIOS = 100_000
MAX_ROWS = 10_000_000
CASE_KEYS = ("parameters", "variables", "model", "truth", "keep")
RESERVED = (*BUILT_IN, "missing", "case", "Intercept", *(word for word in SPELLINGS if word.isalpha()))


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
    layers = {label: entry.map("a map of settings", CASE_KEYS) for label, entry in cases.items()}
    found = []
    for label, layer in layers.items() or [(None, {})]:

        def merged(key: str, layer: dict[str, Entry] = layer) -> dict[str, Entry]:
            maps = [source[key].map("a map of name: value") for source in (settings, layer) if key in source]
            return {name: entry for entries in maps for name, entry in entries.items()}

        model, keep = ((settings | layer).get(key) for key in ("model", "keep"))
        case = Case(label, merged("parameters"), merged("variables"), merged("truth"), model, keep)
        check_names(case, top if label is None else cases[label])
        found.append(case)
    return found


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
        raise InputError(
            f"found no n; expected the number of rows as n under `parameters`{hint}", owner.place
        )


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
    return found if exclude is None else without_excluded(found, exclude)


def least_size(case: Case) -> int:
    """The number of scenarios, as far as it shows without evaluating anything."""

    def length(item: Entry) -> int:
        syntax = item.syntax("a number")
        count = syntax.parts[-1] if syntax.head == "linspace" and len(syntax.parts) == 3 else None
        return int(min(float(count.head), 1e9)) if count and count.kind == "number" else 1

    lists = [sum(map(length, entry.items())) for entry in case.parameters.values()]
    return math.prod([*lists, *(len(e.value) for e in case.variables.values() if isinstance(e.value, dict))])


def too_many(top: Entry) -> InputError:
    return InputError(f"the grid has more than {MAX_SCENARIOS:,} scenarios, which is the limit", top.place)


def read_alternatives(entry: Entry) -> dict[str | None, Definition]:
    if isinstance(entry.value, dict) and entry.value:
        return {label: Definition(option.syntax(), option.place) for label, option in entry.value.items()}
    return {None: Definition(entry.syntax("an expression, or a map of label: expression"), entry.place)}


def in_dependency_order(parameters: dict[str, Entry]) -> list[str]:
    """The written order, except that a parameter follows those that it uses: a case may add them later."""
    uses = {
        name: set().union(*(item.syntax("a number").names() for item in entry.items())) & set(parameters)
        for name, entry in parameters.items()
    }
    order: list[str] = []
    while waiting := [name for name in parameters if name not in order]:
        ready = next((name for name in waiting if uses[name] <= set(order)), None)
        if ready is None:
            message = f"'{waiting[0]}' is defined in a circle; expected an expression in earlier parameters"
            raise InputError(message, parameters[waiting[0]].place)
        order.append(ready)
    return order


def combinations(
    entries: dict[str, Entry], order: list[str], known: dict[str, float]
) -> Iterator[dict[str, float]]:
    for position, name in enumerate(order):
        values = parameter_values(name, entries[name], known)
        if len(values) > 1:
            for value in values:
                yield from combinations(entries, order[position + 1 :], known | {name: value})
            return
        known = known | {name: values[0]}
    yield known


def parameter_values(name: str, entry: Entry, known: dict[str, float]) -> list[float]:
    scope = Scope(known)
    values: list[float] = []
    for item in entry.items():
        syntax = item.syntax("a number")
        if name == "n":
            refuse_thousands_point(item)
        with located(item.place):
            values += linspace(syntax, scope) if syntax.head == "linspace" else [scope.number(name, syntax)]
    with located(entry.place):
        if name == "n":
            values = [row_count(value) for value in values]
        written = {item.value for item in entry.items()}
        if len(written) < len(entry.items()):
            raise InputError("found one value twice in the list; expected each once")
    return list(dict.fromkeys(values))


def refuse_thousands_point(count: Entry) -> None:
    if re.fullmatch(r"\d{1,3}\.000", count.text("a whole number")):
        raise InputError(
            f"found '{count.value}'; write a count without a point, as in 10 or 10000", count.place
        )


def row_count(value: float) -> float:
    value = Domain.COUNT.check("n", value)
    if value == 1:
        raise InputError("n is 1; expected at least 2 rows. Write thousands without a comma")
    if value > MAX_ROWS:
        raise InputError(f"n is {value:,.0f}; the limit is {MAX_ROWS:,}")
    return float(value)


def linspace(syntax: Syntax, scope: Scope) -> list[float]:
    if len(syntax.parts) != 3 or syntax.keywords:
        raise InputError(f"found '{syntax.source}'; expected linspace(first, last, count)")
    first, last, count = (scope.number("an argument of linspace()", part) for part in syntax.parts)
    if Domain.COUNT.check("count in linspace()", count) > MAX_SCENARIOS:
        raise InputError(f"linspace() has more than {MAX_SCENARIOS:,} values, which is the limit")
    # Without rounding, the middle of linspace(-0.9, 0.9, 7) would not be exactly zero.
    digits = 13 - math.ceil(math.log10(max(abs(first), abs(last)) or 1))
    return [round(float(value), digits) + 0.0 for value in np.linspace(first, last, round(count))]


def without_excluded(grid: list[Point], exclude: Entry) -> list[Point]:
    labels: dict[str, set[str]] = {}
    for point in grid:
        for name, value in point.values.items():
            labels.setdefault(name, set()).update([value] if isinstance(value, str) else [])
    absent = dict.fromkeys(labels, math.nan)

    def holds(syntax: Syntax, point: Point) -> bool:
        """A comparison with a parameter that the point's case lacks is false."""
        if syntax.kind == "operator" and syntax.head in ("&", "|", "!"):
            parts = [holds(part, point) for part in syntax.parts]
            return not parts[0] if syntax.head == "!" else all(parts) if syntax.head == "&" else any(parts)
        if syntax.kind == "operator" and syntax.head in ("==", "!="):
            for axis, label in (syntax.parts, syntax.parts[::-1]):
                if axis.kind == "name" and labels.get(axis.head):
                    if label.head not in labels[axis.head]:
                        raise unknown(f"label of {axis.head}", label.head, sorted(labels[axis.head]))
                    return (point.values.get(axis.head) == label.head) == (syntax.head == "==")
        for name in syntax.names():
            if labels.get(name):
                raise InputError(
                    f'found \'{syntax.source}\'; expected {name} == "label" or {name} != "label"'
                )
        value = Scope(absent | point.parameters).column("exclude", syntax)
        if value.op != "constant":
            raise InputError(f"found '{syntax.source}'; expected a condition on the parameters and labels")
        return bool(value.data) and not math.isnan(value.data)

    conditions = [item.syntax("a condition") for item in exclude.items()]
    with located(exclude.place):
        kept = [point for point in grid if not any([holds(condition, point) for condition in conditions])]
        if not kept:
            raise InputError("this leaves out every scenario; expected at least one to stay")
    return kept
