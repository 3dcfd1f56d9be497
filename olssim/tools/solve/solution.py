"""What solving gives, and its sentences."""

from dataclasses import dataclass
from math import inf, isfinite, isnan

import pandas as pd

from olssim.core.errors import InputError
from olssim.report.rounding import ROUGH, at_place, place_of, significant, trimmed
from olssim.tools.solve.search import CONFIDENCE, Crossing, Search


@dataclass(frozen=True, eq=False)
class Answer:
    """For one scenario of the other axes. `value` is NaN if the range does not bracket the target.

    A limit of `interval` is infinite if the range does not hold it, and NaN without a Monte Carlo SE.
    `points` has the measure at each value that was tried.
    """

    scenario: dict[str, float | str]
    estimator: str
    inference: str
    term: str
    value: float
    interval: tuple[float, float]
    points: pd.DataFrame
    sentence: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class SolvedParameter:
    """`value`, `interval` and `points` are those of the only answer, where the config has no other axis."""

    answers: tuple[Answer, ...]

    @property
    def only(self) -> Answer:
        if len(self.answers) > 1:
            raise InputError(f"there are {len(self.answers)} scenarios; read `answers` or `table`")
        return self.answers[0]

    @property
    def value(self) -> float:
        return self.only.value

    @property
    def interval(self) -> tuple[float, float]:
        return self.only.interval

    @property
    def points(self) -> pd.DataFrame:
        return self.only.points

    @property
    def table(self) -> pd.DataFrame:
        own = pd.DataFrame(
            [(a.estimator, a.inference, a.term, a.value, *a.interval) for a in self.answers],
            columns=["estimator", "inference", "term", "value", "low", "high"],
        )
        axes = pd.DataFrame([answer.scenario for answer in self.answers])
        return axes.rename(columns={name: f"{name}_parameter" for name in own.columns}).join(own)

    def __repr__(self) -> str:
        return "\n".join(answer.sentence for answer in self.answers)


def answer_text(parameter: str, target: float, crossing: Crossing, search: Search) -> str:
    """What follows the measure's name."""
    value, low, high = (number_text(number, crossing, search) for number in crossing)
    verb = ("first " if search.whole else "") + ("rises to" if search.sign > 0 else "falls to")
    found = f"{verb} {target:.12g} at {parameter} = {value}"
    if isnan(crossing.low):
        return f"{found}; there is no interval, as the measure has no Monte Carlo SE there."
    if all(search.gaps[near].mcse == 0 for near in search.around(crossing.value)):
        return f"{found}, without Monte Carlo error."
    low = f"{search.first:.12g} or less" if crossing.low == -inf else low
    high = f"{search.last:.12g} or more" if crossing.high == inf else high
    return f"{found} ({CONFIDENCE:.0%} Monte Carlo interval: {low} to {high})."


def number_text(number: float, crossing: Crossing, search: Search) -> str:
    if search.whole or not isfinite(number):
        return f"{number:.0f}"
    if isnan(crossing.low):
        return ROUGH + significant(number, 2)
    width = min(crossing.high, search.last) - max(crossing.low, search.first)
    return at_place(number, place_of(width) - 1) if width > 1e-5 * abs(number) else trimmed(number, 6)
