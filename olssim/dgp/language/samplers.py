"""Drawing from NumPy's Generator, where that can be done in less time than by its own array methods.

numba calls the same Generator one number at a time, which is faster for normals. Logarithms are faster a
column at a time. Either way the numbers are NumPy's, up to rounding.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numpy.random import Generator

from olssim.core.kernels import Floats, aligned, kernel
from olssim.dgp.language.operations import select

Shape = tuple[int, int]

SMALLEST_UNIFORM = 2.0**-53


@structref.register
class HeldType(types.StructRef):
    pass


class Held(structref.StructRefProxy):
    """A Generator in numba's own form. Converting one for each call would cost as much as 3,000 normals."""

    rng: Generator


structref.define_proxy(Held, HeldType, ["rng"])


@lru_cache(maxsize=256)
@kernel
def held(rng: Generator) -> Held:
    return Held(rng)


def sampler(fill: Callable[[Held, Floats], None]) -> Callable[[Generator, Shape], Floats]:
    def sample(rng: Generator, shape: Shape) -> Floats:
        out = aligned(*shape)
        fill(held(rng), out.reshape(-1))
        return out

    return sample


@sampler
@kernel
def normal(source: Held, out: Floats) -> None:
    rng = source.rng
    for i in range(out.size):
        out[i] = rng.standard_normal()


@sampler
@kernel
def uniform(source: Held, out: Floats) -> None:
    rng = source.rng
    for i in range(out.size):
        out[i] = rng.random()


@sampler
@kernel
def exponential(source: Held, out: Floats) -> None:
    rng = source.rng
    for i in range(out.size):
        out[i] = rng.standard_exponential()


@sampler
@kernel
def cauchy(source: Held, out: Floats) -> None:
    rng = source.rng
    for i in range(out.size):
        out[i] = rng.standard_normal() / rng.standard_normal()


@kernel
def fold(u: Floats, side: Floats) -> None:
    """Each uniform becomes twice its distance from the nearer end, and `side` is 1 for the lower end."""
    for i in range(u.size):
        side[i] = 1.0 if u[i] < 0.5 else -1.0
        u[i] = 2 * max(min(u[i], 1 - u[i]), SMALLEST_UNIFORM)


def laplace(rng: Generator, shape: Shape) -> Floats:
    u, side = uniform(rng, shape), aligned(*shape)
    fold(u.reshape(-1), side.reshape(-1))
    return np.multiply(np.log(u, out=u), side, out=u)


@sampler
@kernel
def odds(source: Held, out: Floats) -> None:
    rng = source.rng
    for i in range(out.size):
        u = max(rng.random(), SMALLEST_UNIFORM)
        out[i] = u / (1 - u)


def logistic(rng: Generator, shape: Shape) -> Floats:
    out = odds(rng, shape)
    return np.log(out, out=out)


def pareto(rng: Generator, shape: Shape, a: Any) -> Floats:
    out = exponential(rng, shape)
    with np.errstate(over="ignore"):
        return np.exp(np.divide(out, a, out=out), out=out)


def bernoulli(rng: Generator, shape: Shape, p: Any) -> Floats:
    out = uniform(rng, shape)
    return np.less(out, p, out=out)


def choice(rng: Generator, shape: Shape, *arguments: Any) -> Floats:
    """The arguments are the values and then their probabilities."""
    count = len(arguments) // 2
    position = uniform(rng, shape)
    chosen = arguments[0] if count > 1 else np.full(shape, arguments[0])
    passed = 0.0
    for value, probability in zip(arguments[1:count], arguments[count:-1], strict=True):
        passed = passed + probability
        chosen = select(position >= passed, value, chosen)
    return chosen
