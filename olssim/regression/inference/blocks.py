"""The residuals' covariance under independent errors of variance 1, cluster by cluster. It gives the
corrections of cr2 and cr3, and the degrees of freedom of cr2 and hc2."""

from dataclasses import dataclass

import numpy as np

from olssim.core.kernels import Flags, Floats, Ints, kernel, shared, sum_of_squares
from olssim.dgp.sampling.groups import Groups
from olssim.regression.design.absorb import Absorber, dummies, stacked
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR
from olssim.regression.inference.block_inverse import apply_inverse
from olssim.regression.inference.moments import pair_moments
from olssim.regression.inference.products import products
from olssim.regression.inference.spectral import whitening


@dataclass(frozen=True)
class Clusters:
    """Cluster g is the rows `order[starts[g] : starts[g + 1]]`. `ordered` labels the rows in that order."""

    groups: Groups
    ordered: Groups
    starts: Ints

    @staticmethod
    def of(groups: Groups) -> "Clusters":
        sizes = groups.sums(np.ones((1, 1, groups.codes.shape[1])))[:, 0].astype(np.int64)
        ordered = Groups(np.take_along_axis(groups.codes, groups.order, axis=1), groups.size)
        return Clusters(groups, ordered, np.pad(sizes.cumsum(axis=1), [(0, 0), (1, 0)]))

    def arranged(self, columns: Floats) -> Floats:
        """(B or 1, k, n), cluster by cluster."""
        columns = np.ascontiguousarray(columns)
        in_order = np.array_equal(self.groups.codes, self.ordered.codes) and len(self.starts) == 1
        return columns if in_order else gather(columns, self.groups.order)


@dataclass(frozen=True)
class Blocks:
    """(I - H)(I - H)' = I + Z'CZ, for the hat matrix H. `columns` is Z, (B or 1, m, n), and `middle` is C,
    or empty for -I. Z, and every array of rows that the methods take or give, is arranged by cluster."""

    clusters: Clusters
    columns: Floats
    middle: Floats

    @staticmethod
    def of(design: Design, qr: QR, clusters: Clusters, roots: Floats | None = None) -> "Blocks":
        """With `roots`, H is that of the rows before they were weighted."""
        q = whole_basis(design, qr, clusters.groups if roots is None else None)
        m = q.shape[1]
        if roots is None:
            return Blocks(clusters, clusters.arranged(q), np.empty((1, 0, 0)))
        left, right = unweighted(q, roots), q * roots[:, None]  # H = left' right
        middle = np.zeros((len(right), 2 * m, 2 * m))
        middle[:, :m, :m] = products(right)
        middle[:, :m, m:] = middle[:, m:, :m] = -np.eye(m)
        return Blocks(clusters, clusters.arranged(stacked([left, right])), middle)

    def corrected(self, influence: Floats, root: bool) -> tuple[Floats, Floats]:
        """`influence` (B or 1, t, n) times each block's inverse, or its square root; and the squared length
        (B or 1, t) that a singular block removed."""
        shape = max(len(influence), len(self.columns)), *influence.shape[1:]
        influence = np.array(np.broadcast_to(influence, shape), order="C")
        lost = np.zeros(influence.shape[:2])
        apply_inverse(influence, lost, self.columns, self.middle, self.clusters.starts, root)
        return influence, lost

    def moments(self, influence: Floats, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        pairs = np.stack([first, second], axis=1)
        return pair_moments(influence, pairs, self.columns, self.middle, self.clusters.starts)

    def satterthwaite(self, influence: Floats) -> Floats:
        """For each term, the df of the scaled chi-square with the mean and variance of its squared SE."""
        terms = np.arange(influence.shape[1])
        mean, variance = self.moments(normalised(influence), terms, terms)
        return 2 * mean**2 / variance

    def hotelling(self, influence: Floats, tested: Flags) -> Floats:
        """The df (B,) of the Wishart with the mean and total variance of the tested terms' covariance."""
        t = influence.shape[1]
        first, second = np.triu_indices(t)
        influence = np.where(tested[:, :, None], normalised(influence), 0.0)
        mean = np.empty((len(influence), t, t))
        mean[:, first, second] = mean[:, second, first] = self.moments(influence, first, second)[0]
        _, spread = self.moments(whitening(mean, tested)[0] @ influence, first, second)
        count = tested.sum(axis=1)
        return count * (count + 1) / (spread * np.where(first == second, 1, 2)).sum(axis=1)


def unweighted(columns: Floats, roots: Floats) -> Floats:
    return columns / np.where(roots > 0, roots, 1)[:, None]


def normalised(influence: Floats) -> Floats:
    """Of length 1, since fourth powers in the data's units could overflow."""
    return influence * (1 / np.sqrt(sum_of_squares(influence)))[:, :, None]


def whole_basis(design: Design, qr: QR, clusters: Groups | None) -> Floats:
    """The basis Q with that of the absorbed effects. Dummies that are nested in the `clusters` are
    left out: within each cluster they are orthogonal to everything else, and change nothing."""
    if (effects := qr.effects) is None:
        return qr.q
    assert isinstance(effects, Absorber)
    parts = [qr.q, effects.basis]
    crossed = ~effects.groups.nested_in(clusters, design.rows.present) if clusters else np.ones(1, bool)
    if crossed.any():
        parts.append(dummies(effects.groups, design.rows) * (effects.unit * crossed[:, None])[:, None])
    return stacked(parts)


@kernel
def gather(columns: Floats, order: Ints) -> Floats:
    out = np.empty((max(len(columns), len(order)), columns.shape[1], columns.shape[2]))
    for b in range(len(out)):
        c, o = shared(len(columns), b), shared(len(order), b)
        for j in range(out.shape[1]):
            for i in range(out.shape[2]):
                out[b, j, i] = columns[c, j, np.uint64(order[o, i])]
    return out
