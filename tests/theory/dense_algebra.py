"""Textbook matrix formulas that share no code with olssim. The first axis of each array is the samples."""

from typing import NamedTuple

import numpy as np

COLLINEAR = 1e-10


def transposed(matrix):
    return matrix.swapaxes(-1, -2)


def times(matrix, vector):
    return (matrix @ vector[..., None])[..., 0]


def outer(a, b):
    return a[:, :, None] * b[:, None, :]


def diagonal(values):
    return values[:, :, None] * np.eye(values.shape[1])


def same(labels):
    return (labels[:, :, None] == labels[:, None, :]).astype(float)


def position(labels):
    """From 0 in each group."""
    return np.tril(same(labels), -1).sum(axis=2).astype(int)


def lag_matrix(labels, k=1):
    place = position(labels)
    return same(labels) * (place[:, :, None] - place[:, None, :] == k)


def within_groups(matrix, labels):
    """A matrix for one series, applied to each group's rows."""
    place = position(labels)
    return same(labels) * matrix[place[:, :, None], place[:, None, :]]


def mean_matrix(labels, present=1.0):
    members = same(labels) * (present * np.ones_like(labels))[:, None, :]
    return members / np.maximum(members.sum(axis=2, keepdims=True), 1)


def dummies(labels):
    return [(labels == level).astype(float) for level in np.unique(labels)]


def as_matrix(columns):
    return np.stack(np.broadcast_arrays(*columns), axis=2)


def pseudo_inverse(matrix):
    return np.linalg.pinv(matrix, rcond=COLLINEAR)


class Conditional(NamedTuple):
    """Of each target in each sample. The mean is NaN where the sample does not identify the target."""

    mean: np.ndarray
    variance: np.ndarray


class Regression:
    """y has mean m and covariance w. `targets` combine x's columns, and `penalised` flags the slopes."""

    def __init__(self, x, m, w, kept, targets, penalised):
        self.x = np.where(kept[:, :, None], x, 0)
        self.m = np.where(kept, m, 0)
        self.w = w * outer(kept, kept)
        self.kept, self.targets, self.penalised = kept, targets, penalised

    def moments(self, design, transform):
        """Of the least-squares fit of transform @ y on the design."""
        influence = self.targets @ pseudo_inverse(design)
        identified = np.abs(influence @ design - self.targets).max(axis=2) < 1e-6
        a = influence @ transform
        mean, variance = np.where(identified, times(a, self.m), np.nan), (a @ self.w * a).sum(axis=2)
        return Conditional(*np.broadcast_arrays(mean, variance))

    def ols(self):
        return self.moments(self.x, diagonal(self.kept))

    def wls(self, weights):
        roots = diagonal(np.sqrt(weights))
        return self.moments(roots @ self.x, roots)

    def gls(self):
        """Rao's unified theory: weighting by the inverse of W + X X' is best also where W is singular."""
        values, vectors = np.linalg.eigh(self.w + self.x @ transposed(self.x) / self.x.shape[1])
        roots = np.where(values > 1e-13 * values[:, -1:], values, np.inf) ** -0.5
        whitener = roots[:, :, None] * transposed(vectors)
        return self.moments(whitener @ self.x, whitener)

    def ridge(self, penalty):
        free = self.x * ~self.penalised
        centred = self.x - free @ (pseudo_inverse(free) @ self.x)
        pull = np.sqrt(penalty * (centred**2).sum(axis=1) / self.kept.sum(axis=1, keepdims=True))
        n, k = self.x.shape[1:]
        return self.moments(np.concatenate([self.x, diagonal(pull)], axis=1), np.eye(n + k, n))

    def expected_classical_variance(self):
        inverse = pseudo_inverse(self.x)
        residual_maker = diagonal(self.kept) - self.x @ inverse
        rss = (residual_maker * (self.w + outer(self.m, self.m))).sum(axis=(1, 2))
        df = np.trace(residual_maker, axis1=1, axis2=2)
        return (rss / df)[:, None] * ((self.targets @ inverse) ** 2).sum(axis=2)

    def is_singular(self):
        values = np.linalg.eigvalsh(self.w + diagonal(~self.kept))
        return bool((values[:, 0] < 1e-9 * values[:, -1]).any())

    def fits_its_mean(self):
        return np.allclose(times(self.x @ pseudo_inverse(self.x), self.m), self.m, rtol=0, atol=1e-9)

    def is_heteroscedastic(self):
        variances = np.where(self.kept, np.einsum("bii->bi", self.w), np.nan)
        return bool((np.nanmax(variances, axis=1) - np.nanmin(variances, axis=1) > 1e-9).any())

    def is_correlated(self):
        return bool(np.abs(np.triu(self.w, 1)).max() > 1e-9)
