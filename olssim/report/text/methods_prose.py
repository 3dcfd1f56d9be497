"""What the parts of the methods section share. Backticks enclose code, as in Markdown."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from olssim.core.errors import listing
from olssim.study.document import Entry

Settings = dict[str, Entry]
CODE = re.compile(r"(`` .+? ``|`[^`]+`)")


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    items: list[str] = field(default_factory=list)


def code(text: str) -> str:
    """Double backticks hold an expression that has a backquoted name."""
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def spans(text: str) -> list[tuple[str, bool]]:
    """The pieces of a text, each with whether it is code."""
    found = []
    for position, piece in enumerate(CODE.split(text)):
        if position % 2:
            found.append((piece[3:-3] if piece.startswith("``") else piece[1:-1], True))
        else:
            found.append((piece, False))
    return found


def quoted(label: str) -> str:
    return code(label) if "`" in label else f"“{label}”"


def all_of(names: Iterable[str], conjunction: str = "and") -> str:
    """A list that is never cut short."""
    items = list(names)
    return listing(items, conjunction, most=len(items))


def entries(settings: Settings, key: str) -> Settings:
    return settings[key].map("a map") if key in settings else {}


def written(entry: Entry) -> str:
    """As it was typed, on one line."""
    if isinstance(entry.value, list):
        return f"[{', '.join(map(written, entry.value))}]"
    return "null" if entry.value is None else re.sub(r"\s*\n\s*", " ", entry.text().strip())


def equation(name: str, entry: Entry) -> str:
    return code(f"{name} = {written(entry)}")


def fitting_clauses(settings: Settings) -> list[str]:
    """The keys that the study, a case and an estimator can each have."""
    clauses = []
    if "model" in settings:
        clauses.append(f"the model was {code(written(settings['model']))}")
    if "keep" in settings:
        condition = written(settings["keep"])
        if condition.lower() == "true":
            clauses.append("no rows were selected out (the condition for keeping a row was `true`)")
        else:
            clauses.append(f"only the rows with {code(condition)} were fitted")
    for label, entry in entries(settings, "contrasts").items():
        clauses.append(f"the contrast {code(label)} was {code(written(entry))} in the terms' coefficients")
    for term, entry in entries(settings, "truth").items():
        clauses.append(f"the true value for {code(term)} was set to {code(written(entry))}")
    return clauses


def sentence(clauses: list[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[:1].upper()}{text[1:]}."
