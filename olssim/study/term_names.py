"""The terms that a config mentions by name: in `truth`, `terms` and `contrasts`."""

import math
import re

from olssim.core.errors import InputError, Place, located, unknown
from olssim.dgp.language.calls import CallContext, as_node
from olssim.dgp.language.formula import Model, spelling
from olssim.dgp.language.graph import Node
from olssim.dgp.language.scope import Scope
from olssim.dgp.language.syntax import parse
from olssim.study.document import Entry

Weights = tuple[float, ...]


def matching(text: str, names: tuple[str, ...], blocks: dict[str, list[str]]) -> list[str]:
    """A block or a category stands for all its columns."""
    wanted = {spelling(name) for name in blocks.get(text, [text])}
    return [name for name in names if wanted & {spelling(name), spelling(re.sub(r"\[[^]]*]", "", name))}]


class TermMentions:
    """A name need not be in every model, but must be in some model."""

    def __init__(self) -> None:
        self.unmatched: dict[tuple[Place, str], InputError | None] = {}
        self.matched: set[tuple[Place, str]] = set()
        self.known: dict[str, None] = {}

    def note(self, entry: Entry, name: str, matched: bool, error: InputError | None = None) -> None:
        if matched:
            self.matched.add((entry.place, name))
        else:
            self.unmatched.setdefault((entry.place, name), error)

    def check(self) -> None:
        for (place, name), error in self.unmatched.items():
            if (place, name) not in self.matched:
                raise error or unknown("term", name, self.known, place)

    def match(self, entries: dict[str, Entry], names: tuple[str, ...]) -> dict[str, Entry]:
        """The entries whose keys are among the names, by the names' own spelling."""
        self.known |= dict.fromkeys(names)
        by_spelling = {spelling(name): name for name in names} if entries else {}
        found: dict[str, Entry] = {}
        for name, entry in entries.items():
            term = by_spelling.get(spelling(name))
            if term in found:
                raise InputError(f"the term '{name}' is given twice; expected it once", entry.place)
            self.note(entry, name, term is not None)
            if term:
                found[term] = entry
        return found

    def select(self, listed: Entry, names: tuple[str, ...], blocks: dict[str, list[str]]) -> set[str]:
        self.known |= dict.fromkeys(names)
        found: set[str] = set()
        for item in listed.items():
            text = item.text("a term's name")
            own = matching(text, names, blocks)
            self.note(item, text, bool(own))
            found.update(own)
        return found

    def contrasts(self, entries: dict[str, Entry], model: Model, scope: Scope) -> dict[str, Weights]:
        """Those whose terms the model has."""
        found = {}
        for label, entry in entries.items():
            if spelling(label) in map(spelling, model.names):
                raise InputError(
                    f"'{label}' is also a term of {model.text}; expected another label", entry.place
                )
            try:
                with located(entry.place):
                    found[label] = _read_contrast(entry.text("a sum of terms, such as x1 + x2"), model, scope)
                self.note(entry, label, matched=True)
            except InputError as error:
                self.note(entry, label, matched=False, error=error)
        return found


class CoefficientScope(Scope):
    """Parameters, and a stand-in for each coefficient."""

    def __init__(self, scope: Scope, stand_ins: dict[str, Node], model: Model) -> None:
        super().__init__(scope.parameters)
        self.stand_ins = stand_ins
        self.model = model

    def lookup(self, name: str) -> Node:
        if name not in (*self.stand_ins, *self.parameters, "pi"):
            raise unknown("term", name, self.model.names)
        return self.stand_ins.get(name) or as_node(name, super().lookup(name))


def _read_contrast(text: str, model: Model, scope: Scope) -> Weights:
    # A term's name, such as C(g)[T.2] or a:b, is no expression, so each is swapped for a plain name first.
    positions = {spelling(name): j for j, name in enumerate(model.names)}
    factors = sorted({factor for name in model.names for factor in name.split(":")}, key=len, reverse=True)
    factor = "|".join(r"\s*".join(map(re.escape, "".join(name.split()))) for name in factors)
    pattern = rf"(?<![\w.])(?:{factor})(?:\s*:\s*(?:{factor}))*(?![\w(\[])"

    def swap(match: re.Match[str]) -> str:
        if spelling(match[0]) not in positions:
            raise unknown("term", match[0], model.names)
        return f"_term{positions[spelling(match[0])]}_"

    stand_ins = {f"_term{j}_": Node("coefficient", data=j) for j in range(len(model.names))}
    complaint = InputError(
        f"found '{text}'; expected a sum of multiples of the terms {', '.join(model.names[:9])}"
    )
    try:
        syntax = parse(re.sub(pattern, swap, text.replace("**", "^")))
    except InputError:
        raise complaint from None
    node = as_node(
        "a contrast", CoefficientScope(scope, stand_ins, model).value(syntax, CallContext("", scope.n))
    )
    weights = [0.0] * len(model.names)
    if not _add_weights(weights, node, 1.0) or not any(weights) or not all(map(math.isfinite, weights)):
        raise complaint
    return tuple(weights)


def _add_weights(weights: list[float], node: Node, scale: float) -> bool:
    """False if the node is not a sum of multiples of coefficients."""
    if node.op == "coefficient":
        weights[node.place] += scale
        return True
    if node.op == "/" and node.args[1].op == "constant" and node.args[1].value:
        return _add_weights(weights, node.args[0], scale / node.args[1].value)
    if node.op != "sum" or node.offset:
        return False
    return all(
        _add_weights(weights, arg, scale * c) for c, arg in zip(node.coefficients, node.args, strict=True)
    )
