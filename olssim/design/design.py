"""A sample and a model as the arrays that estimators fit."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from olssim.design.factor import Factor
from olssim.design.rows import Rows
from olssim.kernels import Floats, Ints
from olssim.language.formula import Model
from olssim.language.graph import ONE, Node
from olssim.sampling.groups import Groups
from olssim.sampling.sample import Sample, require_defined

Result = TypeVar("Result")


@dataclass(frozen=True)
class Layout:
    """What to fit. Each reported term is a row of `weights` times the model's coefficients.
    `kept` is 1 in the rows that the fit uses, and `extras` are the other columns that the method reads."""

    model: Model
    terms: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    kept: Node = ONE
    extras: tuple[Node, ...] = ()

    @cached_property
    def targets(self) -> Floats:
        return np.array(self.weights, float)

    @cached_property
    def regressors(self) -> Node:
        """One node that stands for all that the factorisation depends on."""
        return Node("regressors", (*self.model.columns, self.kept), self.weights)


class Design:
    def __init__(self, sample: Sample, layout: Layout, y: Floats | None = None) -> None:
        self.sample = sample
        self.layout = layout
        self.rows = sample.once(
            ("rows", layout.kept), layout.kept.draws, lambda: Rows(sample[layout.kept] == 1)
        )
        self.y = self.checked(layout.model.outcome_name, layout.model.outcome) if y is None else y

    @property
    def count(self) -> Ints:
        return self.rows.count

    def once(self, what: Hashable, nodes: Sequence[Node], compute: Callable[[], Result]) -> Result:
        """Share a result that depends on these nodes and the kept rows, between estimators and scenarios."""
        nodes = (self.layout.kept, *nodes)
        return self.sample.once((what, *nodes), any(node.draws for node in nodes), compute)

    def column(self, node: Node) -> Floats:
        if self.rows.complete:
            return self.sample[node]
        return self.once("column", [node], lambda: self.rows.compact(self.sample[node]))

    def checked(self, name: str, node: Node) -> Floats:
        """A column of the model, which must be defined in the kept rows. Variables check themselves."""
        if node.op not in ("variable", "constant"):
            require_defined(self.sample, node, name, self.rows.kept)
        return self.column(node)

    def groups(self, node: Node) -> Groups:
        def move() -> Groups:
            whole = self.sample.groups(node)
            return Groups(self.rows.compact(whole.codes.astype(float)).astype(np.int64), whole.size)

        return self.sample.groups(node) if self.rows.complete else self.once("groups", [node], move)

    def x(self) -> Floats:
        """A new array of the regressors, (B or 1, k, n)."""
        columns = list(map(self.checked, self.layout.model.names, self.layout.model.columns))
        stacked = np.empty((max(map(len, columns)), len(columns), self.sample.n))
        for j, column in enumerate(columns):
            stacked[:, j] = column
        return stacked

    @property
    def factor(self) -> Factor:
        return self.once("factor", [self.layout.regressors], lambda: Factor.of(self.x(), self.layout.targets))

    def transformed(self, key: Node, transform: Callable[[Floats], Floats]) -> tuple[Factor, Floats]:
        """The factor and the outcome after a linear map of the rows, which `key` identifies."""
        nodes = [self.layout.regressors, key]
        factor = self.once("transformed", nodes, lambda: Factor.of(transform(self.x()), self.layout.targets))
        return factor, transform(self.y[:, None])[:, 0]
