"""A YAML file or a dict as a tree of texts, lists and maps that know their place.

The YAML is only composed, never constructed: no tag can build an object, and every scalar stays the text
that was typed, for the expression reader to interpret.
"""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from olssim.errors import InputError, Place, located, unknown
from olssim.language.syntax import Syntax, parse

MAX_BYTES = 200_000
MAX_VALUES = 100_000
MAX_NESTING = 20
TAG = "tag:yaml.org,2002:"
PLAIN_TAGS = {TAG + name for name in ["str", "int", "float", "bool", "null", "map", "seq", "timestamp", "merge", "value"]}


@dataclass(frozen=True)
class Entry:
    value: "str | list[Entry] | dict[str, Entry] | None"
    place: Place

    def mismatch(self, expected: str) -> InputError:
        kinds = {list: "a list", dict: "a map", type(None): "nothing"}
        return InputError(
            f"found {kinds.get(type(self.value), repr(self.value))}; expected {expected}", self.place
        )

    def text(self, expected: str = "text") -> str:
        if not isinstance(self.value, str):
            raise self.mismatch(expected)
        return self.value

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

    def to_yaml(self) -> str:
        stream = io.StringIO()
        yaml = YAML(typ="safe", pure=True)
        yaml.width = 1000
        yaml.serialize(self.to_node(yaml), stream)
        return stream.getvalue()

    def to_node(self, yaml: YAML) -> Node:
        if isinstance(self.value, dict):
            pairs = [(Entry(k, self.place).to_node(yaml), v.to_node(yaml)) for k, v in self.value.items()]
            return MappingNode(f"{TAG}map", pairs, flow_style=False)
        if isinstance(self.value, list):
            return SequenceNode(f"{TAG}seq", [item.to_node(yaml) for item in self.value], flow_style=True)
        # The tag that the text would get anyway, so that it is written without quotes.
        tag = str(yaml.resolver.resolve(ScalarNode, self.value or "", (True, False)))
        special = self.value is not None and tag.endswith((":null", ":merge"))
        return ScalarNode(f"{TAG}str" if special else tag, self.value or "")


def child(parent: Place, key: str, line: int | None = None) -> Place:
    return Place(parent.file, line, f"{parent.key}.{key}" if parent.key else key)


def from_python(value: Any, place: Place, depth: int = 0) -> Entry:
    if depth > MAX_NESTING:
        raise InputError(f"found values nested more than {MAX_NESTING} deep, which is the limit", place)
    if isinstance(value, Mapping):
        return Entry(
            {str(k): from_python(v, child(place, str(k)), depth + 1) for k, v in value.items()}, place
        )
    if isinstance(value, list | tuple | range | np.ndarray):
        return Entry([from_python(item, place, depth + 1) for item in value], place)
    if value is None or isinstance(value, str | int | float | np.number | Path):
        return Entry(None if value is None else str(value), place)
    raise InputError(f"found a {type(value).__name__}; expected text, a number, a list or a dict", place)


def from_file(path: Path) -> Entry:
    place = Place(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", place) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"is larger than {MAX_BYTES:,} bytes, which is the limit for a config", place)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            "is not UTF-8 text; save it with the encoding UTF-8", replace(place, line=line)
        ) from None
    return from_text(text, place)


def from_text(text: str, place: Place) -> Entry:
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        raise yaml_error(error, text, place) from None
    except YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}", place) from None
    except RecursionError:
        raise InputError(
            f"has values nested more than {MAX_NESTING} deep, which is the limit", place
        ) from None
    if root is None:
        raise InputError("is empty; expected a study. `olssim init` lists examples", place)
    return Reader(text).entry(root, replace(place, line=1), 0)


def yaml_error(error: MarkedYAMLError, text: str, place: Place) -> InputError:
    lines = text.splitlines() or [""]
    in_brackets = "flow" in (error.context or "")
    mark = error.context_mark if in_brackets or "simple key" in (error.context or "") else error.problem_mark
    number = min(mark.line, len(lines) - 1)
    line = lines[number]
    if "\t" in line:
        problem = "found a tab; expected spaces, since YAML does not allow tabs there"
    elif (
        in_brackets and "(" in line and line.count("[") + line.count("{") == line.count("]") + line.count("}")
    ):
        problem = (
            'YAML splits an expression at its commas inside {...} or [...]; quote it, as in "dot(x, [1, 2])"'
        )
    elif "mapping values" in error.problem:
        problem = "found a colon where none can stand; check the indentation, or quote text that has a colon"
    elif "simple key" in (error.context or ""):
        problem = "found a line without 'name: '; expected a colon and a space after the name"
    elif "block end" in error.problem:
        problem = "this line does not fit under the lines above it; check its indentation, or quote its value"
    else:
        problem = f"this is not valid YAML: {' '.join(filter(None, [error.context, error.problem]))}"
    key = re.match(r"\s*([\w.]+):", line)
    return InputError(f"{problem}: {line.strip()[:80]}", Place(place.file, number + 1, key[1] if key else ""))


def is_open(text: str) -> bool:
    return text.count("(") > text.count(")")


class Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.count = 0

    def entry(self, node: Node, place: Place, depth: int) -> Entry:
        self.count += 1
        if self.count > MAX_VALUES or depth > MAX_NESTING:
            limit = f"{MAX_VALUES:,} values, aliases expanded, nested at most {MAX_NESTING} deep"
            raise InputError(f"the config is too large; the limit is {limit}", place)
        if str(node.tag) not in PLAIN_TAGS:
            raise InputError(
                f"found the tag {node.tag}; expected plain data. Quote text that starts with !", place
            )
        if isinstance(node, MappingNode):
            return Entry(self.map(node, place, depth), place)
        if isinstance(node, SequenceNode):
            return Entry(self.sequence(node, place, depth), place)
        return Entry(None if str(node.tag).endswith(":null") else node.value, place)

    def map(self, node: MappingNode, place: Place, depth: int) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        inherited: dict[str, Entry] = {}
        pairs = list(node.value)[::-1]
        while pairs:
            key, value = pairs.pop()
            if not isinstance(key, ScalarNode):
                message = "found a list or a map as a key; expected a name. Quote a value that has a comma"
                raise InputError(message, replace(place, line=key.start_mark.line + 1))
            here = child(place, key.value, key.start_mark.line + 1)
            if key.value in entries:
                message = f"'{key.value}' is given twice (first in line {entries[key.value].place.line})"
                raise InputError(f"{message}; expected it once", here)
            entry = self.entry(value, here, depth + 1)
            if node.flow_style and isinstance(entry.value, str) and value.style is None:
                # YAML reads {e: normal(0, 2)} as two keys, of which the second has no value.
                while pairs and pairs[-1][1].value == "" and self.continues(pairs[-1][0], entry):
                    entry = Entry(self.between(value, pairs.pop()[0]), here)
            if str(key.tag).endswith(":merge"):
                for parent in entry.value if isinstance(entry.value, list) else [entry]:
                    inherited = parent.map("a map to merge") | inherited
            else:
                entries[key.value] = entry
        return inherited | entries

    def continues(self, following: Node, entry: Entry) -> bool:
        number = self.text[following.start_mark.index - 2 : following.start_mark.index + 1]
        return is_open(entry.text()) or bool(re.fullmatch(r"\d,\d", number))

    def between(self, first: Node, last: Node) -> str:
        return " ".join(self.text[first.start_mark.index : last.end_mark.index].split())

    def sequence(self, node: SequenceNode, place: Place, depth: int) -> list[Entry]:
        items: list[Entry] = []
        nodes = list(node.value)[::-1]
        while nodes:
            first = nodes.pop()
            entry = self.entry(first, replace(place, line=first.start_mark.line + 1), depth + 1)
            # YAML reads [cr1(g, df=9)] as two items.
            while node.flow_style and nodes and isinstance(entry.value, str) and is_open(entry.value):
                entry = Entry(self.between(first, nodes.pop()), entry.place)
            items.append(entry)
        if node.flow_style and not any(isinstance(item.value, list | dict) for item in items):
            refuse_number_commas(self.text[node.start_mark.index : node.end_mark.index], place)
        return items


def refuse_number_commas(source: str, place: Place) -> None:
    """[25,100] is two numbers, but in [1,000], [500, 1,500] and [0,5; 0,9] a comma is inside a number."""
    source = re.sub(r"#.*|\([^()]*\)|\"[^\"]*\"", " ", source)
    spaced = re.search(r",\s+[-\d.]|;", source)
    found = re.search(
        r"\d+,(0\d+| 000)(?![\d.])|(?<![\d.])\d{1,3},\d{3}(?![\d.])" if spaced else r"\d+,0\d+", source
    )
    found = found or (spaced and re.search(r"(?<![\d.])0,\d+(?![\d.])", source))
    if found:
        message = f"found a comma in '{found[0]}'; write numbers as 1000 or 0.5, and put a space after a list's commas"
        raise InputError(message, place)
