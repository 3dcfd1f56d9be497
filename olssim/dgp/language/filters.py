"""Linear filters along the rows, in the one state-space form that sampling and theory both run.

With a state of r numbers that starts at zero, and t counting rows within a group:

    state[j] <- ar[j] * state[0] + state[j + 1] + gains[t, j] * input[t];    output[t] = state[0]
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from olssim.core.kernels import Floats

MAX_ORDER = 100


class Filter(NamedTuple):
    """output[t] = sum of ar[j] * output[t - 1 - j] + sum of ma[j] * input[t - j].

    A stationary filter changes its gains in the first rows, so that white noise comes out with the
    stationary covariance from the start: it is the Cholesky factor of that covariance.
    """

    ar: tuple[float, ...]
    ma: tuple[float, ...] = (1.0,)
    stationary: bool = False


def companion(ar: Floats) -> Floats:
    matrix = np.eye(len(ar), k=1)
    matrix[:, 0] = ar
    return matrix


def largest_root(ar: tuple[float, ...]) -> float:
    return float(np.abs(np.linalg.eigvals(companion(np.array(ar)))).max()) if ar else 0.0


@lru_cache(maxsize=256)
def state_space(spec: Filter, n: int) -> tuple[Floats, Floats]:
    """`ar` of length r, and `gains` of shape (at most n, r), whose last row serves all later rows."""
    order = max(len(spec.ar), len(spec.ma))
    ar, ma = (np.pad(np.array(values, float), (0, order - len(values))) for values in (spec.ar, spec.ma))
    if not spec.stationary:
        return ar, ma[None]
    transition, shock = companion(ar), np.outer(ma, ma)
    covariance, power = shock, transition
    for _ in range(64):  # each pass doubles the number of past shocks that are summed
        covariance, power = covariance + power @ covariance @ power.T, power @ power
    gains: list[Floats] = []
    while len(gains) < n:
        gain = covariance[0] / np.sqrt(covariance[0, 0])
        if len(gains) > order and np.abs(gain - gains[-order:]).max() <= 1e-15 * np.abs(gain).max():
            break
        gains.append(gain)
        covariance = transition @ (covariance - np.outer(gain, gain)) @ transition.T + shock
    return ar, np.array(gains)
