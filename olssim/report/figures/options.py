"""The options of a figure that name terms, estimators, inference kinds, axes and scenarios."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from olssim.core.errors import InputError, unknown
from olssim.report.figures.catalogue import NothingToDraw
from olssim.report.view import View
from olssim.results.manifest import ScenarioRecord

Names = str | Iterable[str] | None
Numbers = int | Iterable[int] | None


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def named(kind: str, given: Any, valid: Iterable[str]) -> list[str]:
    """The names that an option gives, or all the valid ones."""
    known = list(dict.fromkeys(valid))
    if given is None:
        return known
    names = list(dict.fromkeys(map(str, as_list(given))))
    for name in names or [""]:
        if name not in known:
            raise unknown(kind, name, known)
    return names


def one_named(kind: str, given: Any, valid: Iterable[str]) -> str:
    names = named(kind, given, valid)
    if len(names) > 1:
        raise InputError(f"found {len(names)} names for the {kind}; expected one, such as '{names[0]}'.")
    return names[0]


def is_count(number: object, most: int) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool) and 1 <= int(number) <= most


def scenarios_numbered(view: View, given: Numbers) -> list[ScenarioRecord]:
    """Those that have replications, in the order given."""
    scenarios = view.scenarios
    if given is not None:
        numbers, count = as_list(given), len(view.manifest.scenarios)
        for number in numbers or [0]:
            if not is_count(number, count):
                raise InputError(f"there is no scenario {number!r}; expected a number from 1 to {count:,}")
        known = {scenario.number: scenario for scenario in scenarios}
        scenarios = [known[number] for number in dict.fromkeys(numbers) if number in known]
    if not scenarios:
        raise NothingToDraw("no such scenario has any replications yet; this figure needs at least one.")
    return scenarios
