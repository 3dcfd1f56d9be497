"""A config as a tree of texts, lists and maps that know their place.

Every scalar stays the text that was typed, for the expression reader to interpret.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from olssim.core.errors import InputError, Place, located, unknown
from olssim.dgp.language.syntax import NAME, Syntax, parse

MAX_BYTES = 200_000
MAX_VALUES = 10_000
MAX_NESTING = 20
FLAGS = {"true": True, "false": False}


@dataclass(frozen=True)
class Entry:
    value: "str | list[Entry] | dict[str, Entry] | None"
    place: Place

    def mismatch(self, expected: str) -> InputError:
        if isinstance(self.value, str):
            found = repr(self.value)
        else:
            found = "nothing" if not self.value else "a list" if isinstance(self.value, list) else "a map"
        return InputError(f"found {found}; expected {expected}", self.place)

    def text(self, expected: str = "text") -> str:
        if not isinstance(self.value, str):
            raise self.mismatch(expected)
        return self.value

    def flag(self) -> bool:
        if (text := self.text("true or false").lower()) not in FLAGS:
            raise self.mismatch("true or false")
        return FLAGS[text]

    def syntax(self, expected: str = "an expression") -> Syntax:
        text = self.text(expected)
        with located(self.place):
            return parse(text)

    def items(self) -> list["Entry"]:
        """A list's items. One value alone is a list of one."""
        if isinstance(self.value, dict) or not self.value:
            raise self.mismatch("a value, or a list of at least one")
        return self.value if isinstance(self.value, list) else [self]

    def map(self, expected: str, keys: Iterable[str] | None = None, kind: str = "key") -> dict[str, "Entry"]:
        """Nothing counts as an empty map."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            error = self.mismatch(expected)
            if isinstance(self.value, str) and re.match(r"\w+ ?[:=]", self.value):
                raise InputError(f"{error.message}, with a colon and a space after each name", self.place)
            raise error
        for key, entry in self.value.items():
            if keys is not None and key not in keys:
                raise unknown(kind, key, keys, entry.place)
        return self.value

    @property
    def children(self) -> Iterable["Entry"]:
        if isinstance(self.value, dict):
            return self.value.values()
        return self.value if isinstance(self.value, list) else ()

    def texts(self) -> Iterator[str]:
        """Every scalar in the tree."""
        if isinstance(self.value, str):
            yield self.value
        for entry in self.children:
            yield from entry.texts()

    def words(self) -> set[str]:
        """Every name in the tree, in its keys too."""
        if isinstance(self.value, str):
            return set(NAME.findall(self.value))
        keys = set(self.value) if isinstance(self.value, dict) else set()
        return keys.union(*(entry.words() for entry in self.children))


def child(parent: Place, key: str, line: int | None = None) -> Place:
    return Place(parent.file, line, f"{parent.key}.{key}" if parent.key else key)


class ConfigSize:
    """The size of a config so far. A value that is shared counts each time that it is used."""

    def __init__(self) -> None:
        self.values = 0
        self.characters = 0

    def add(self, place: Place, depth: int, text: str = "") -> None:
        self.values += 1
        self.characters += len(text)
        for excess, limit in (
            (depth > MAX_NESTING, f"values nested {MAX_NESTING} deep"),
            (self.values > MAX_VALUES, f"{MAX_VALUES:,} values, with aliases written out"),
            (self.characters > MAX_BYTES, f"{MAX_BYTES:,} bytes, with aliases written out"),
        ):
            if excess:
                raise InputError(f"the config is too large; the limit is {limit}", place)


def from_python(value: Any, place: Place, depth: int = 0, tally: ConfigSize | None = None) -> Entry:
    if isinstance(value, Entry):
        return value
    tally = tally or ConfigSize()
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, int) and value.bit_length() > 1024:
        raise InputError("found a whole number of more than 308 digits; expected a smaller one", place)
    text = str(value) if isinstance(value, str | int | float | np.number | Path) else None
    tally.add(place, depth, text or "")
    if isinstance(value, Mapping):
        tally.characters += sum(len(str(key)) for key in value)
        entries = {str(k): from_python(v, child(place, str(k)), depth + 1, tally) for k, v in value.items()}
        return Entry(entries, place)
    if isinstance(value, list | tuple | range | np.ndarray):
        return Entry([from_python(item, place, depth + 1, tally) for item in value], place)
    if value is None or text is not None:
        return Entry(text, place)
    raise InputError(f"found a {type(value).__name__}; expected text, a number, a list or a dict", place)


def refuse_repeats(texts: list[str], entry: Entry) -> None:
    for text, count in Counter(texts).items():
        if count > 1:
            raise InputError(f"'{text}' is given twice; expected it once", entry.place)
