"""Covariance matrices from scores, and their inverse roots.

Sums stop at a row's last entry that is not zero. The zeros after it stand for groups that only other
replications have, and would make the order of summation depend on the batch.
"""

import numpy as np

from olssim.kernels import Flags, Floats, kernel

# A correlation matrix with an eigenvalue this small is singular but for rounding.
SINGULAR = 1e-12


@kernel
def squares(scores: Floats) -> Floats:
    """(B, t, m) to (B, t)."""
    out = np.empty(scores.shape[:2])
    for b in range(len(scores)):
        for t in range(scores.shape[1]):
            stop, total = scores.shape[2], 0.0
            while stop and scores[b, t, stop - 1] == 0:
                stop -= 1
            for i in range(stop):
                total += scores[b, t, i] * scores[b, t, i]
            out[b, t] = total
    return out


@kernel
def products(scores: Floats) -> Floats:
    """(B, t, m) to (B, t, t)."""
    out = np.empty((len(scores), scores.shape[1], scores.shape[1]))
    for b in range(len(scores)):
        for t in range(scores.shape[1]):
            stop = scores.shape[2]
            while stop and scores[b, t, stop - 1] == 0:
                stop -= 1
            for s in range(t + 1):
                total = 0.0
                for i in range(stop):
                    total += scores[b, s, i] * scores[b, t, i]
                out[b, s, t] = out[b, t, s] = total
    return out


def whitening(covariance: Floats, tested: Flags) -> tuple[Floats, Flags]:
    """W (B, t, t) with W'W the inverse of the covariance of the tested terms, and whether that is singular.
    Works on correlations, so units do not matter. The other terms count as independent, with variance 1."""
    identity = np.eye(covariance.shape[1])
    covariance = np.where(tested[:, :, None] & tested[:, None], covariance, identity)
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    correlation = covariance / sd[:, :, None] / sd[:, None]
    defined = np.asarray(np.isfinite(correlation).all(axis=(1, 2)))
    values, vectors = np.linalg.eigh(np.where(defined[:, None, None], correlation, identity))
    root = vectors.transpose(0, 2, 1) / np.sqrt(values)[:, :, None] / sd[:, None]
    return np.ascontiguousarray(root), ~defined | (values[:, 0] <= SINGULAR)
