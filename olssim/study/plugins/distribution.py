"""A researcher's sampler as a function of the expression language."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.random import Generator

from olssim.core.errors import InputError
from olssim.core.kernels import Floats
from olssim.dgp.language.calls import FUNCTIONS
from olssim.dgp.language.data_columns import Data
from olssim.dgp.language.distributions import DISTRIBUTIONS, UNKNOWN, Distribution, Shape
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.draws import standard
from olssim.dgp.language.graph import Node, constant
from olssim.dgp.language.scope import Scope
from olssim.dgp.language.syntax import parse
from olssim.study.plugins.loading import Plugin, define, describe_error

Moment = float | str | None


def distribution(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    mean: Moment = None,
    variance: Moment = None,
) -> Any:
    """Make `function(rng, size, ...)` usable as a draw. See docs/plugins.md.

    `mean` and `variance` are numbers, or expressions in its arguments. Theory needs them and trusts them.
    """
    if function is None:
        return lambda function: distribution(function, name=name, mean=mean, variance=variance)
    name = name or function.__name__
    arguments = list(signature(function).parameters.values())[2:]
    if len(signature(function).parameters) < 2 or any(a.name in ("per", "columns") for a in arguments):
        raise InputError(f"the distribution '{name}' must be a function of rng, size and its own arguments")
    names = [argument.name for argument in arguments]

    def sample(rng: Generator, shape: Shape, *values: Any) -> Floats:
        try:
            drawn = np.asarray(function(rng, shape, **dict(zip(names, values, strict=True))), float)
        except Exception as error:
            raise ValueError(describe_error(error)) from None
        if drawn.shape != shape:
            raise ValueError(f"it returned shape {drawn.shape}; expected size={shape}")
        return np.array(drawn, order="C")

    def moment(written: Moment) -> Callable[..., Node]:
        def of(*nodes: Node) -> Node:
            if not isinstance(written, str):
                return UNKNOWN if written is None else constant(written)
            arguments = Data(names, lambda key: nodes[names.index(key)])
            return Scope({}, data=arguments).column(f"a moment of {name}", parse(written))

        of(*(Node("argument", data=key) for key in names))  # a slip in it shows now
        return of

    tail = 2 if variance == np.inf else np.inf
    domains = dict.fromkeys(names, Domain.FINITE)
    described = Distribution(sample, moment(mean), moment(variance), domains, lambda *nodes: tail)
    defaults = {a.name: a.default for a in arguments if a.default is not Parameter.empty}
    define(
        Plugin(
            "distribution", name, (function, mean, variance), partial(_install, name, described, defaults)
        ),
        FUNCTIONS,
    )
    return function


def _install(name: str, described: Distribution, defaults: dict[str, float], version: str) -> None:
    DISTRIBUTIONS[name] = replace(described, version=version)
    FUNCTIONS[name] = standard(name, defaults)
