"""Which rows of the long table are wanted."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from olssim.core.errors import InputError, listing, suggestion, unknown
from olssim.results.manifest import FitRecord, Manifest, ScenarioRecord
from olssim.results.tables import LONG_COLUMNS, value_names
from olssim.study.specification import shown

COUNTERS = ("scenario", "replication")
LABELS = ("estimator", "inference", "term")
SPAN = re.compile(r"(\d{1,18})\s*[-:]\s*(\d{1,18})")
SEVERAL = " For several values, give a list in Python, or repeat --where."


class Series(NamedTuple):
    """What has one row in each replication of a fit. A statistic's name is its `term`."""

    inference: str
    term: str
    is_statistic: bool


def series_of(fit: FitRecord) -> list[Series]:
    terms = [Series(inference, term, False) for inference in fit.inference or [""] for term in fit.terms]
    return terms + [Series(inference, name, True) for inference, name in fit.statistics]


class Spans:
    """Whole numbers as inclusive ranges, so that millions of them take no room."""

    def __init__(self, spans: list[tuple[int, int]]) -> None:
        self.firsts, lasts = np.array([(0, -1), *sorted(spans)]).T
        self.lasts = np.maximum.accumulate(lasts)

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        return numbers <= self.lasts[np.searchsorted(self.firsts, numbers, side="right") - 1]


@dataclass(frozen=True)
class Selection:
    """A name that `labels` lacks is not filtered, and neither are replications that are None."""

    scenarios: list[ScenarioRecord]
    labels: dict[str, set[Any]]
    replications: Spans | None

    def allows(self, name: str, label: str) -> bool:
        return name not in self.labels or label in self.labels[name]

    def series(self, fit: FitRecord) -> list[Series]:
        found = series_of(fit) if self.allows("estimator", fit.label) else []
        return [s for s in found if self.allows("inference", s.inference) and self.allows("term", s.term)]

    def numbers(self, start: int, stop: int) -> np.ndarray:
        """The wanted ones among replications start + 1 to stop."""
        numbers = np.arange(start + 1, stop + 1)
        return numbers if self.replications is None else numbers[self.replications.holds(numbers)]


def select(manifest: Manifest, where: Mapping[str, Any]) -> Selection:
    """A row must match every name, and any one of that name's values."""
    everyone = scenarios = manifest.scenarios
    columns = value_names(dict.fromkeys(name for s in everyone for name in s.values), LONG_COLUMNS)
    parameters = {column: name for name, column in columns.items()} | {name: name for name in columns}
    labels, replications = {}, None
    for name, given in where.items():
        if name == "scenario":
            kept = spans_of(name, given, len(everyone)).holds(np.array([s.number for s in scenarios], int))
            scenarios = [s for s, keep in zip(scenarios, kept, strict=True) if keep]
        elif name == "replication":
            replications = spans_of(name, given, max(s.replications for s in everyone))
        elif name in LABELS:
            labels[name] = matching(name, given, labels_in(manifest, name))
        elif name in parameters:
            own = parameters[name]
            wanted = matching(name, given, (s.values[own] for s in everyone if own in s.values))
            scenarios = [s for s in scenarios if s.values.get(own) in wanted]
        else:
            raise unknown("filter", name, [*COUNTERS, *LABELS, *columns.values()])
    return Selection(scenarios, labels, replications)


def labels_in(manifest: Manifest, name: str) -> Iterable[str]:
    fits = (fit for scenario in manifest.scenarios for fit in scenario.fits)
    if name == "estimator":
        return (fit.label for fit in fits)
    return (getattr(series, name) for fit in fits for series in series_of(fit))


def several(name: str, given: Any) -> list[Any]:
    if isinstance(given, np.ndarray):
        given = given.tolist()
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if not values:
        raise InputError(f"found no value for the filter {name}; expected one or more")
    return values


def number_of(value: Any) -> float | None:
    if isinstance(value, str | Real) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


def matching(name: str, given: Any, present: Iterable[float | str]) -> set[Any]:
    """Without an exact match a number matches to 12 digits, so that 0.3 finds a grid's 0.1 + 0.2."""
    valid = dict.fromkeys(present)
    rounded: dict[str, list[float | str]] = {}
    for value in valid:
        rounded.setdefault(shown(value), []).append(value)
    found: set[Any] = set()
    for value in several(name, given):
        number = number_of(value)
        if isinstance(value, str) and value in valid:
            found.add(value)
        elif number is not None and number in valid:
            found.add(number)
        elif number is not None and shown(number) in rounded:
            found.update(rounded[shown(number)])
        else:
            expected = listing((text or "''" for text in rounded), "or", most=24)
            hint = SEVERAL if "," in str(value) else nearest(value, valid)
            raise InputError(f"found {name} '{value}'; expected one of {expected}.{hint}")
    return found


def nearest(value: Any, valid: Iterable[float | str]) -> str:
    number, numbers = number_of(value), [v for v in valid if not isinstance(v, str)]
    if number is not None and np.isfinite(number) and numbers:
        return f" The nearest is {shown(min(numbers, key=lambda v: abs(v - number)))}."
    return suggestion(str(value), map(shown, valid))


def spans_of(name: str, given: Any, most: int) -> Spans:
    if isinstance(given, range) and given and given.step == 1:
        given = f"{given[0]}-{given[-1]}"
    spans = []
    for value in several(name, given):
        if isinstance(value, str) and (match := SPAN.fullmatch(value)):
            first, last = int(match[1]), int(match[2])
        else:
            number = number_of(value)
            first = last = int(number) if number is not None and number.is_integer() else 0
        if not 1 <= first <= last <= most:
            expected = f"expected a whole number from 1 to {most}, or a range such as 1-{most}."
            raise InputError(f"found {name} '{value}'; {expected}{SEVERAL if ',' in str(value) else ''}")
        spans.append((first, last))
    return Spans(spans)
