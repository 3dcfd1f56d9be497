"""Between YAML text and entries.

The YAML is only composed, never constructed, so no tag can build an object.
"""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.scanner import Scanner

from olssim.core.errors import InputError, Place, located, suggestion
from olssim.dgp.language.syntax import refuse_number_commas
from olssim.study.document import MAX_BYTES, MAX_NESTING, ConfigSize, Entry, child

TAG = "tag:yaml.org,2002:"
PLAIN_KINDS = ("str", "int", "float", "bool", "null", "map", "seq", "timestamp", "merge", "value")
# Text from a web page has no-break spaces, which YAML does not count as indentation or as a separator.
LINE_START = re.compile(r"^[ \xa0]*(?:\w[\w ]*:[ \xa0]+)?", re.MULTILINE)


def to_yaml(entry: Entry) -> str:
    stream = io.StringIO()
    yaml = YAML(typ="safe", pure=True)
    yaml.width = 1000

    def scalar(text: str | None) -> Node:
        # The tag that the text would get anyway, so that it is written without quotes.
        tag = str(yaml.resolver.resolve(ScalarNode, text or "", (True, False)))
        special = text is not None and tag.endswith((":null", ":merge"))
        style = '"' if text and "\xa0" in text else None  # or reading would take it for a plain space
        return ScalarNode(f"{TAG}str" if special else tag, text or "", style=style)

    def node(entry: Entry) -> Node:
        if isinstance(entry.value, dict):
            pairs = [(scalar(key), node(value)) for key, value in entry.value.items()]
            return MappingNode(f"{TAG}map", pairs, flow_style=False)
        if isinstance(entry.value, list):
            return SequenceNode(f"{TAG}seq", list(map(node, entry.value)), flow_style=True)
        return scalar(entry.value)

    yaml.serialize(node(entry), stream)
    return stream.getvalue()


def from_file(path: Path) -> Entry:
    place = Place(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        nearby = [str(other) for other in path.parent.glob("*.y*ml")]
        raise InputError(f"there is no such file.{suggestion(str(path), nearby)}", place) from None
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


def _composed(text: str, place: Place) -> Any:
    """The library is slow on long lists and deep brackets, so it is stopped as soon as a limit is passed."""
    tally = ConfigSize()

    class Limited(Scanner):
        def fetch_more_tokens(self) -> Any:
            if self.flow_level > MAX_NESTING or self.reader.peek() in ",-:?":
                tally.add(replace(place, line=self.reader.line + 1), self.flow_level)
            return super().fetch_more_tokens()

    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = Limited
    return yaml.compose(text)


def from_text(text: str, place: Place) -> Entry:
    text = LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)
    try:
        root = _composed(text, place)
    except InputError:
        raise
    except MarkedYAMLError as error:
        raise _yaml_error(error, text, place) from None
    except (YAMLError, AssertionError, OverflowError, ValueError) as error:
        # The library lets the last three through, for an unknown %YAML version or an impossible escape.
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}", place) from None
    except RecursionError:
        raise InputError(
            f"has values nested more than {MAX_NESTING} deep, which is the limit", place
        ) from None
    if root is None:
        raise InputError("is empty; expected a study. `olssim init` lists examples", place)
    return YamlReader(text).entry(root, replace(place, line=1), 0)


def _yaml_error(error: MarkedYAMLError, text: str, place: Place) -> InputError:
    lines = re.split(r"\r\n|\r|\n", text.rstrip())
    context, problem = error.context or "", error.problem or ""
    # YAML notices an open bracket or a missing colon only in a later line.
    noticed_late = "flow" in context or "simple key" in context or "quoted" in context
    mark = (error.context_mark if noticed_late else None) or error.problem_mark
    number = min(mark.line, len(lines) - 1)
    line = lines[number]
    key = re.match(r"\s*([\w.]+):", line)
    message = f"{_explanation(line, context, problem)}: {line.strip()[:80]}"
    return InputError(message, Place(place.file, number + 1, key[1] if key else ""))


def _explanation(line: str, context: str, problem: str) -> str:
    balanced = line.count("[") + line.count("{") == line.count("]") + line.count("}")
    if "\t" in line:
        return "found a tab; expected spaces, since YAML does not allow tabs there"
    if line.startswith("```"):
        return "found a Markdown code fence; expected the YAML alone, so delete this line and the closing one"
    if "flow" in context and "(" in line and balanced:
        return (
            'YAML splits an expression at its commas inside {...} or [...]; quote it, as in "dot(x, [1, 2])"'
        )
    if "mapping values" in problem:
        return "found a colon where none can stand; check the indentation, or quote text that has a colon"
    if "simple key" in context:
        return "found a line without 'name: '; expected a colon and a space after the name"
    if start := re.match(r"\s*+[\w ]+: +([-!*%@`])", line):
        return f"found a value that starts with {start[1]}, which YAML reads as its own sign; quote the value"
    if "block end" in problem:
        return "this line does not fit under the lines above it; check its indentation, or quote its value"
    return f"this is not valid YAML: {context} {problem}".replace("  ", " ")


def _unclosed(text: str) -> int:
    return text.count("(") - text.count(")")


class YamlReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tally = ConfigSize()

    def entry(self, node: Node, place: Place, depth: int) -> Entry:
        self.tally.add(place, depth, node.value if isinstance(node, ScalarNode) else "")
        # YAML would drop the ! of `! (x > 0)`, as an empty tag.
        tag = re.match(r"!\S*", self.text[node.start_mark.index : node.start_mark.index + 80])
        if str(node.tag).removeprefix(TAG) not in PLAIN_KINDS or (tag and tag[0] == "!"):
            message = f"found the tag {tag[0] if tag else node.tag}; expected plain data"
            raise InputError(f"{message}. Quote a value that starts with !, or write `not`", place)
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
            self.tally.characters += len(key.value)
            here = child(place, key.value, key.start_mark.line + 1)
            if key.value in entries:
                message = f"'{key.value}' is given twice (first in line {entries[key.value].place.line})"
                raise InputError(f"{message}; expected it once", here)
            if re.search("[:=]", key.value) and value.value == "" and not self.has_colon(key):
                raise InputError(f"found '{key.value}'; expected a colon and a space after the name", here)
            entry = self.entry(value, here, depth + 1)
            if node.flow_style and isinstance(entry.value, str) and value.style is None:
                # YAML reads {e: normal(0, 2)} as two keys, of which the second has no value.
                last, brackets = value, _unclosed(entry.value)
                while pairs and pairs[-1][1].value == "" and (brackets > 0 or self.in_number(pairs[-1][0])):
                    brackets += self.opened(last, last := pairs.pop()[0])
                entry = entry if last is value else self.joined(value, last, here)
            if str(key.tag).endswith(":merge"):
                for parent in entry.value if isinstance(entry.value, list) else [entry]:
                    inherited = parent.map("a map to merge") | inherited
            else:
                entries[key.value] = entry
        return inherited | entries

    def has_colon(self, key: Node) -> bool:
        """Inside {...}, a key may stand alone."""
        return self.text[key.end_mark.index :].lstrip().startswith(":")

    def in_number(self, following: Node) -> bool:
        number = self.text[following.start_mark.index - 2 : following.start_mark.index + 1]
        return bool(re.fullmatch(r"\d,\d", number))

    def opened(self, previous: Node, following: Node) -> int:
        return _unclosed(self.text[previous.end_mark.index : following.end_mark.index])

    def joined(self, first: Node, last: Node, place: Place) -> Entry:
        self.tally.add(place, 0, self.text[first.end_mark.index : last.end_mark.index])
        return Entry(" ".join(self.text[first.start_mark.index : last.end_mark.index].split()), place)

    def sequence(self, node: SequenceNode, place: Place, depth: int) -> list[Entry]:
        items: list[Entry] = []
        spans = []
        nodes = list(node.value)[::-1]
        while nodes:
            first = last = nodes.pop()
            entry = self.entry(first, replace(place, line=first.start_mark.line + 1), depth + 1)
            # YAML reads [cr1(g, df=9)] as two items.
            brackets = _unclosed(entry.value) if node.flow_style and isinstance(entry.value, str) else 0
            while nodes and brackets > 0:
                brackets += self.opened(last, last := nodes.pop())
            items.append(entry if last is first else self.joined(first, last, entry.place))
            spans.append((first.start_mark.index, last.end_mark.index))
        with located(place):
            refuse_number_commas(self.text, spans, is_list=True)
        return items
