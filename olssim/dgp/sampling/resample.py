"""Bootstrap samples of one replication, as a batch that any estimator can fit."""

from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from olssim.core.kernels import Floats, Ints, kernel
from olssim.dgp.language.graph import Node
from olssim.dgp.sampling.groups import Groups, looked_up
from olssim.dgp.sampling.sample import Sample


class Pool:
    """The kept rows of replication b, by cluster. Without labels, each row is its own cluster."""

    def __init__(self, sample: Sample, b: int, kept: Node, labels: Node | None) -> None:
        self.sample = sample
        self.b = b
        self.by_row = labels is None
        random = kept.draws or (labels is not None and labels.draws)
        arrange = partial(self.arranged, kept, labels)
        self.rows, self.sizes = arrange() if random else sample.once(("pool", kept, labels), False, arrange)
        self.starts = self.sizes.cumsum() - self.sizes
        self.equal = len(self.rows) == len(self.sizes) * self.sizes.max(initial=0)

    def arranged(self, kept: Node, labels: Node | None) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(self.own(self.sample[kept]) == 1)
        if labels is None:
            return rows, np.ones(len(rows), np.int64)
        codes = self.own(self.sample[labels])[rows]
        return rows[np.argsort(codes, kind="stable")], np.unique(codes, return_counts=True)[1]

    def own(self, values: Floats) -> Floats:
        row: Floats = values[min(self.b, len(values) - 1)]
        return row

    def column(self, node: Node) -> Floats:
        return self.own(self.sample[node])[self.rows]

    def contains(self, labels: Node) -> bool:
        """Whether each of these groups lies within one cluster."""
        if self.by_row:
            return False
        clusters = np.repeat(np.arange(len(self.sizes)), self.sizes)
        groups, present = Groups.of(self.column(labels)[None]), np.ones((1, len(self.rows)), bool)
        return bool(groups.nested_in(Groups(clusters[None], len(self.sizes)), present)[0])


@kernel
def places_of(chosen: Ints, starts: Ints, sizes: Ints, longest: int) -> Ints:
    """The rows of each sample's chosen clusters, and then -1."""
    places = np.full((len(chosen), longest), -1)
    for b in range(len(chosen)):
        at = np.uint64(0)
        for g in chosen[b]:
            for row in range(starts[g], starts[g] + sizes[g]):
                places[b, at] = row
                at += np.uint64(1)
    return places


class Resample(Sample):
    """Each sample draws as many clusters as the pool has. All columns are zero after its last row, the one
    that marks the kept rows too. Nothing is evaluated again: a lag moves with its row."""

    def __init__(self, pool: Pool, size: int, rng: Generator) -> None:
        self.pool = pool
        self.chosen = rng.integers(len(pool.sizes), size=(size, len(pool.sizes)))
        n = len(pool.rows) if pool.equal else int(pool.sizes[self.chosen].sum(axis=1).max())
        super().__init__(int(rng.integers(2**63)), n, 0, size)

    @cached_property
    def places(self) -> Ints:
        pool = self.pool
        return self.chosen if pool.by_row else places_of(self.chosen, pool.starts, pool.sizes, self.n)

    def __getitem__(self, node: Node) -> Floats:
        return self.once(node, True, lambda: looked_up(self.pool.column(node)[None, None], self.places)[:, 0])

    def most_groups(self, node: Node) -> int:
        return self.groups(node).size

    def groups(self, node: Node) -> Groups:
        """Groups within a cluster are new ones each time that it is drawn. Others, such as years, are not."""

        def relabel() -> Groups:
            original = Groups.of(self.pool.column(node)[None])
            codes = np.append(original.codes[0], original.size)[self.places]
            if self.pool.contains(node):
                # A cluster's first row starts a new turn.
                turns = np.cumsum(np.isin(self.places, self.pool.starts), axis=1) - 1
                codes = codes + (original.size + 1) * np.where(self.places < 0, len(self.pool.sizes), turns)
            return Groups.of(codes.astype(float))

        return self.once(("groups", node), True, relabel)

    def preserves(self, groupings: set[Node], ordered: bool) -> bool:
        has_gaps = len(self.pool.rows) < self.pool.sample.n
        return len(groupings) <= 1 and all(map(self.pool.contains, groupings)) and not (ordered and has_gaps)
