"""What is held fixed when the theorem says "given the regressors"."""

from collections.abc import Iterable, Sequence

import numpy as np

from olssim.language.distributions import is_draw
from olssim.language.folding import summands
from olssim.language.gaps import present
from olssim.language.graph import ONE, WRAPPERS, Node, combination, constant, in_same_row, is_variable, walk
from olssim.language.linear import Form, Noise, Path

INVERTIBLE = ("exp", "log", "sqrt", "expit", "pnorm")
NEGLIGIBLE = 1e-12


def random_summands(node: Node) -> dict[Node, float]:
    return {part: weight for part, weight in summands(node).items() if part.draws}


class Conditions:
    """The nodes behind some roots. Normal draws that reach a root only as a sum are held as that sum, which
    leaves the rest of them free: Gaussian conditioning. `known` maps each held node to its parts."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.known: dict[Node, list[Node]] = {}
        self.sums: dict[Node, dict[Node, dict[Node, float]]] = {}
        for root in roots:
            self.hold(root)

    def hold(self, node: Node) -> None:
        if node in self.known or not node.draws:
            return
        if node.op not in (*WRAPPERS, "sum") and not is_draw(node, "normal"):
            self.known[node] = [arg for arg in node.args if arg.draws]
            for arg in node.args:
                self.hold(arg)
            return
        parts = self.known[node] = []
        levels: dict[Node, dict[Node, float]] = {}
        for part, weight in random_summands(node).items():
            if is_draw(part, "normal"):
                levels.setdefault(part.args[-1], {})[part] = weight
            else:
                parts.append(part)
                self.hold(part)
        for per, weights in levels.items():
            self.hold(per)
            held = combination(0, [(weight, draw) for draw, weight in weights.items()])
            self.sums.setdefault(per, {})[held] = weights
            self.known.setdefault(held, [])
            parts.append(held)

    def observed(self, regressors: Sequence[Node], outcome: Node) -> set[Node]:
        """The held nodes whose values can be worked out from the regressors."""
        # A formula's variables count as seen, unless it uses only their other rows, or they hold the outcome.
        named = in_same_row(regressors)
        seen = {*regressors, *(node for node in named if is_variable(node) and node != outcome)}
        size = 0
        while size < len(seen):
            size = len(seen)
            for node in list(seen):
                parts = [part for part in self.known.get(node, ()) if part not in seen]
                if node.op in WRAPPERS:
                    seen.add(node.args[0])
                seen.add(present(node))
                if len(parts) == 1 and is_invertible(node):
                    seen.add(parts[0])
        return seen

    def seeds(self, roots: Sequence[Node], observed: set[Node]) -> dict[Node, Form]:
        """The form of each held node, and of each partly held normal draw that the roots use."""
        forms = {node: Form(node) for node in self.known}
        for node in observed:
            forms[node] = Form(node)
        used = {node for node in walk(roots, forms.__contains__) if node not in forms}
        for per, sums in self.sums.items():
            if any(draw in used for weights in sums.values() for draw in weights):
                in_order = dict(sorted(sums.items(), key=lambda item: item[0] not in observed))
                forms = given_sums(in_order, per, used) | forms
        return forms


def is_invertible(node: Node) -> bool:
    scaled = node.op == "/" and node.args[1].op == "constant"
    return scaled or node.op in (*WRAPPERS, "sum", *INVERTIBLE)


def given_sums(sums: dict[Node, dict[Node, float]], per: Node, wanted: set[Node]) -> dict[Node, Form]:
    """Independent standard normals Z, given C Z, are pinv(C) C Z plus new normals in C's null space."""
    draws = list(dict.fromkeys(draw for weights in sums.values() for draw in weights))
    held, rows, lengths = [], [], []
    basis = np.zeros((0, len(draws)))
    for node, weights in sums.items():
        row = np.array([weights.get(draw, 0.0) for draw in draws])
        length = float(np.hypot.reduce(row, initial=0.0))  # its square may overflow
        rest = row / length - (basis @ row / length) @ basis
        if np.linalg.norm(rest) > 1e-10:
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
            held.append(node)
            rows.append(row / length)
            lengths.append(length)
    left, singular, right = np.linalg.svd(np.array(rows))
    explained = (right[: len(rows)].T / singular) @ left.T
    free = [frozenset([Node("free", (per,), j)]) for j in range(len(draws) - len(rows))]
    paths = [Path(Noise(name, per, ONE, name, normal=True)) for name in free]
    forms = {}
    for draw, shares, loadings in zip(draws, explained, right[len(rows) :].T, strict=True):
        if draw in wanted:
            pairs = zip(shares, lengths, held, strict=True)
            known = combination(0, [(s / length, node) for s, length, node in pairs if abs(s) > NEGLIGIBLE])
            noise = {p: constant(w) for p, w in zip(paths, loadings, strict=True) if abs(w) > NEGLIGIBLE}
            forms[draw] = Form(known, noise)
    return forms
