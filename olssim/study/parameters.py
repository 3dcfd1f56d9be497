"""The values of a case's parameters, and their combinations."""

import math
import re
from collections.abc import Iterator

import numpy as np

from olssim.core.errors import InputError, located
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.scope import Scope
from olssim.dgp.language.syntax import Syntax
from olssim.study.document import Entry, refuse_repeats

MAX_SCENARIOS = 100_000
MAX_ROWS = 10_000_000
FOREIGN_LISTS = ("c", "list", "seq", "range", "arange")


def in_dependency_order(parameters: dict[str, Entry]) -> list[str]:
    """The written order, except that a parameter follows those that it uses: a case may add them later."""
    uses = {
        name: {used for used in names_in(entry) if used in parameters} for name, entry in parameters.items()
    }
    order: dict[str, None] = {}
    waiting = list(parameters)
    while waiting:
        ready = next((name for name in waiting if uses[name] <= order.keys()), None)
        if ready is None:
            message = f"'{waiting[0]}' is defined in a circle; expected an expression in earlier parameters"
            raise InputError(message, parameters[waiting[0]].place)
        order[ready] = None
        waiting.remove(ready)
    return list(order)


def names_in(entry: Entry) -> set[str]:
    return set().union(*(item.syntax("a number").names() for item in entry.items()))


def combination_count(entries: dict[str, Entry], most: int) -> int:
    """As written, and counted no further than past `most`. Only what sets a count is evaluated."""
    items = {name: [(i.syntax("a number"), i.place) for i in e.items()] for name, e in entries.items()}
    counts = {
        name: [(s.parts[2], place) for s, place in own if s.is_call("linspace") and len(s.parts) == 3]
        for name, own in items.items()
    }
    order = in_dependency_order(entries)
    needed = set().union(*(count.names() for own in counts.values() for count, _ in own))
    for name in reversed(order):
        needed |= names_in(entries[name]) if name in needed else set()

    def length(name: str, known: dict[str, float]) -> int:
        found = len(items[name]) - len(counts[name])
        for count, place in counts[name]:
            with located(place):
                found += _linspace_count(Scope(known).number("an argument of linspace()", count))
        return found

    total = 0
    for known in combinations(entries, [name for name in order if name in needed], {}):
        total += math.prod(length(name, known) for name in order if name not in needed)
        if total > most:
            break
    return total


def combinations(
    entries: dict[str, Entry], order: list[str], known: dict[str, float]
) -> Iterator[dict[str, float]]:
    for position, name in enumerate(order):
        values = _parameter_values(name, entries[name], known)
        if len(values) > 1:
            for value in values:
                yield from combinations(entries, order[position + 1 :], known | {name: value})
            return
        known = known | {name: values[0]}
    yield known


def _parameter_values(name: str, entry: Entry, known: dict[str, float]) -> list[float]:
    scope = Scope(known)
    values: list[float] = []
    for item in entry.items():
        syntax = item.syntax("a number")
        if name == "n":
            refuse_thousands_point(item)
        with located(item.place):
            if syntax.kind == "call" and syntax.head in FOREIGN_LISTS:
                expected = "a list such as [10, 20], or linspace(first, last, count)"
                raise InputError(f"found '{syntax.source}'; expected {expected}")
            values += _linspace(syntax, scope) if syntax.is_call("linspace") else [scope.number(name, syntax)]
        if len(values) > MAX_SCENARIOS:
            raise InputError(f"found more than {MAX_SCENARIOS:,} values, which is the limit", entry.place)
    if name == "n":
        with located(entry.place):
            values = [_row_count(value) for value in values]
    refuse_repeats([item.text() for item in entry.items()], entry)
    # Different expressions may agree in some scenarios, as [10, n] does where n is 10.
    return list(dict.fromkeys(values))


def refuse_thousands_point(count: Entry) -> None:
    if re.fullmatch(r"\d{1,3}\.000", count.text("a whole number")):
        raise InputError(
            f"found '{count.value}'; write a count without a point, as in 10 or 10000", count.place
        )


def _row_count(value: float) -> float:
    value = Domain.COUNT.check("n", value)
    if value == 1:
        raise InputError("n is 1; expected at least 2 rows. Write thousands without a comma")
    if value > MAX_ROWS:
        raise InputError(f"n is {value:,.0f}; the limit is {MAX_ROWS:,}")
    return float(value)


def _linspace_count(count: float) -> int:
    if Domain.COUNT.check("count in linspace()", count) > MAX_SCENARIOS:
        raise InputError(f"linspace() makes more than {MAX_SCENARIOS:,} scenarios, which is the limit")
    return round(count)


def _linspace(syntax: Syntax, scope: Scope) -> list[float]:
    if len(syntax.parts) != 3 or syntax.keywords:
        raise InputError(f"found '{syntax.source}'; expected linspace(first, last, count)")
    first, last, count = (scope.number("an argument of linspace()", part) for part in syntax.parts)
    count = _linspace_count(count)
    Domain.FINITE.check("the range of linspace()", last - first)
    # Without rounding, the middle of linspace(-0.9, 0.9, 7) would not be exactly zero.
    digits = 13 - math.ceil(math.log10(max(abs(first), abs(last)) or 1))
    values = np.linspace(first, last, int(count)).tolist()
    return [value if value in (first, last) else round(value, digits) + 0.0 for value in values]
