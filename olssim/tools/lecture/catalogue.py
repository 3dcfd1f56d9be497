"""The lecture figures. Each family's module registers its own."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from matplotlib.figure import Figure

from olssim.core.errors import InputError, unknown
from olssim.core.registries import import_all
from olssim.report.figures.style import Theme, house_style, theme_named
from olssim.study.config import Config, read_study
from olssim.tools.lecture.lesson import Lesson


@dataclass(frozen=True)
class Lecture:
    """`study` is the default config. Only a figure of `one_sample` lets the user choose the replication."""

    name: str
    about: str
    draw: Callable[[Lesson, Theme], Figure]
    study: dict[str, Any]
    rank: int
    one_sample: bool = True
    frames: Callable[[Lesson, Theme], Iterator[Figure]] | None = None

    def lesson(
        self,
        config: Config | None = None,
        scenario: int | None = None,
        replication: int = 1,
        seed: int | str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> Lesson:
        for name, value in (("scenario", 1 if scenario is None else scenario), ("replication", replication)):
            if not isinstance(value, Integral):
                raise InputError(f"{name} is {value!r}; expected a whole number, from 1")
        if replication != 1 and not self.one_sample:
            raise InputError(f"the figure {self.name} shows many replications; for others, change the seed")
        study = read_study(self.study if config is None else config, None, seed, parameters)
        return Lesson(self.name, study, scenario, int(replication))

    def figure(self, lesson: Lesson, theme: str) -> Figure:
        with house_style():
            return self.draw(lesson, theme_named(theme))


LECTURES: dict[str, Lecture] = {}


def register(lecture: Lecture) -> None:
    LECTURES[lecture.name] = lecture


def lectures() -> dict[str, Lecture]:
    import_all("olssim.tools.lecture")
    return dict(sorted(LECTURES.items(), key=lambda item: item[1].rank))


def lecture_named(name: str) -> Lecture:
    if name not in lectures():
        raise unknown("figure", name, lectures())
    return LECTURES[name]


def line_study(n: int, x: str, y: str, seed: int = 0) -> dict[str, Any]:
    return {"seed": seed, "parameters": {"n": n}, "variables": {"x": x, "y": y}, "model": "y ~ x"}
