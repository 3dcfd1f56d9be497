"""The `estimators` section: checked once against the registries, then filled in for each scenario."""

import math
from dataclasses import dataclass
from typing import Any

from olssim.errors import InputError, Place, listing, located, unknown
from olssim.estimators import METHODS
from olssim.estimators.base import Method, Option
from olssim.inference import KINDS, Request
from olssim.inference.base import DF
from olssim.language.domains import Domain
from olssim.language.graph import Node
from olssim.language.scope import Scope
from olssim.language.syntax import Syntax
from olssim.study.document import Entry, refuse_repeats

COMMON_KEYS = ("method", "model", "truth", "keep", "contrasts", "inference")
FLAGS = {"true": True, "false": False}


@dataclass(frozen=True)
class Draft:
    """An estimator as written."""

    label: str
    method: Method
    settings: dict[str, Entry]
    inference: list[Entry]
    place: Place

    def options(self, scope: Scope) -> tuple[tuple[str, Any], ...]:
        values = []
        for name, option in self.method.options.items():
            entry = self.settings.get(name)
            with located(entry.place if entry else self.place):
                values.append((name, option_value(name, option, entry.syntax() if entry else None, scope)))
        return tuple(values)

    def requests(self, scope: Scope) -> tuple[Request, ...]:
        return tuple(read_request(entry, scope) for entry in self.inference)


def read_drafts(section: Entry | None, place: Place) -> list[Draft]:
    if section is None:
        return [read_draft("ols", Entry(None, place))]
    if isinstance(section.value, dict) and section.value:
        return [read_draft(label, entry) for label, entry in section.value.items()]
    labels = [
        item.text("a method's name. To give options, write `estimators` as a map") for item in section.items()
    ]
    refuse_repeats(labels, section)
    return [
        read_draft(label, Entry(None, item.place))
        for label, item in zip(labels, section.items(), strict=True)
    ]


def read_draft(label: str, entry: Entry) -> Draft:
    chosen = entry.map("a map of options, such as {method: ols}").get("method")
    name = chosen.text("a method's name") if chosen else label
    if name not in METHODS:
        error = unknown("method", name, METHODS, (chosen or entry).place)
        hint = "" if chosen else " A label of your own needs `method`, as in {method: ols}."
        hint = " Write a list in square brackets, as in [ols, gls]." if "," in name else hint
        raise InputError(error.message + hint, error.place)
    method = METHODS[name]
    settings = entry.map("a map of options", [*method.options, *COMMON_KEYS], f"option of {name}")
    default = [] if method.inference == "none" else [Entry("classical", entry.place)]
    given = settings.get("inference")
    inference = default if given is None else [] if given.value == [] else given.items()
    for item in inference:
        syntax = item.syntax("an inference kind, such as hc3")
        if syntax.kind not in ("name", "call") or syntax.head not in KINDS:
            raise unknown(
                "inference", syntax.head if syntax.kind == "call" else syntax.source, KINDS, item.place
            )
        if method.inference == "none" or (KINDS[syntax.head].robust and method.inference != "robust"):
            expected = "no `inference`" if method.inference == "none" else "classical"
            raise InputError(f"{syntax.head} does not apply to {name}; expected {expected}", item.place)
    refuse_repeats([item.text() for item in inference], given or entry)
    return Draft(label, method, settings, inference, entry.place)


def read_request(entry: Entry, scope: Scope) -> Request:
    syntax = entry.syntax()
    kind = KINDS[syntax.head]
    with located(entry.place):
        if len(syntax.parts) > len(kind.options):
            expected = listing([*kind.options, "df=..."])
            raise InputError(
                f"'{syntax.source}' has {len(syntax.parts)} unnamed arguments; expected {expected}"
            )
        given = dict(zip(kind.options, syntax.parts, strict=False))
        for name, value in syntax.keywords:
            if name in given:
                raise InputError(f"'{syntax.source}' has {name} twice; expected it once")
            if name not in (*kind.options, "df"):
                raise unknown(f"argument of {kind.name}", name, [*kind.options, "df"])
            given[name] = value
        options = tuple(
            (k, option_value(k, option, given.get(k), scope)) for k, option in kind.options.items()
        )
        df = option_value("df", DF, given.get("df"), scope)
    return Request(syntax.source, kind.name, options, math.inf if df == "normal" else df)


def option_value(name: str, option: Option, syntax: Syntax | None, scope: Scope) -> Any:
    if syntax is None:
        if option.required:
            expected = "a variable that labels the groups" if option.kind == "column" else "an expression"
            raise InputError(f"found no {name}, which is required; expected {expected}")
        return option.default
    word = syntax.head if syntax.kind in ("name", "text") else ""
    if word in option.words:
        return word
    if option.kind == "flag":
        if word.lower() not in FLAGS:
            raise InputError(f"{name} is '{syntax.source}'; expected true or false")
        return FLAGS[word.lower()]
    if option.kind == "number":
        if word and word not in scope.parameters and word not in scope.definitions and word != "pi":
            raise unknown(f"value of {name}", word, [*option.words, *scope.parameters])
        return float(option.domain.check(name, scope.number(name, syntax)))
    column = scope.column(name, syntax)
    if option.kind == "column" and column.op == "constant":
        raise InputError(f"{name} is the number {column.data:g}; expected a variable, such as groups(10)")
    if option.kind == "weights" and column.op == "constant":
        Domain.POSITIVE.check(name, column.data)
    return Node("variable", (option.domain.guard(name, column),), f"{name}={syntax.source}")
