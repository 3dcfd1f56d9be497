"""Given numbers as nodes of the graph."""

from hashlib import sha256

import numpy as np

from olssim.kernels import Floats
from olssim.language.gaps import present, with_gaps
from olssim.language.graph import Node, unwrapped


class Given:
    """A column's values, (1, n). With `labels`, they are the codes 1, 2, ... of a category."""

    def __init__(self, values: Floats, labels: tuple[str, ...] = ()) -> None:
        self.values = np.require(values, float, ["C", "W"])[None]
        self.labels = labels
        self.digest = sha256(self.values.data).hexdigest()

    def __repr__(self) -> str:
        return f"{self.digest} {self.labels}"


def data_column(name: str, values: Floats, labels: tuple[str, ...] = ()) -> Node:
    """NaN is missing."""
    node, absent = Node("data", data=Given(values, labels)), np.isnan(values)
    if absent.any():
        node = with_gaps(Node("data", data=Given(absent.astype(float))), node)
    return Node("variable", (node,), name)


def labels_of(node: Node) -> tuple[str, ...]:
    inner = present(unwrapped(node))
    labels: tuple[str, ...] = inner.data.labels if inner.op == "data" else ()
    return labels
