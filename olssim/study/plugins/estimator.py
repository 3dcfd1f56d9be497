"""A researcher's function as a method."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from inspect import Parameter, getdoc, signature
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator

from olssim.core.errors import InputError
from olssim.core.failures import Failure
from olssim.core.kernels import Floats
from olssim.regression.design.design import Design
from olssim.regression.design.targets import target_sums
from olssim.regression.estimators import METHODS
from olssim.regression.estimators.base import COMMON_KEYS, Columns, Fit, Method, Option, Variance, register
from olssim.study.plugins.loading import Plugin, define, describe_error

SUPPLIED = ("data", "rng", "terms")
# A replication's index or, for a function of a batch, an array of them.
Chosen = Any


def estimator(function: Any = None, *, name: str | None = None, batch: bool = False) -> Any:
    """Make a function, or a scikit-learn regressor, usable as a method. See docs/plugins.md.

    The function takes X (n, k) and y (n,), and returns the k coefficients, or those and their standard
    errors. With `batch`, each has one more axis in front, for the replication.
    """
    if function is None:
        return lambda function: estimator(function, name=name, batch=batch)
    is_regressor = hasattr(function, "get_params")
    name = name or (type(function).__name__ if is_regressor else getattr(function, "__name__", ""))
    if is_regressor and isinstance(function, type):
        raise InputError(
            f"found the class {function.__name__}; expected a regressor, as in {function.__name__}()"
        )
    call = _as_function(function) if is_regressor else function
    options = _regressor_options(function) if is_regressor else _options_of(function, name)
    supplied = tuple(key for key in SUPPLIED if key in signature(call).parameters)

    about = (getdoc(function) or "A plug-in.").partition("\n")[0]
    fit, cost = partial(_fit_with, call, name, supplied, batch), 3 if batch else 50
    method = Method(
        name, about, "", fit, options, absorbs=False, cost=cost, can_start_mid_block=True, is_plugin=True
    )
    define(Plugin("estimator", name, (function, batch), partial(_install, method)), METHODS)
    return function


def _install(method: Method, version: str) -> None:
    register(replace(method, version=version))


def _fit_with(
    function: Callable[..., Any],
    name: str,
    supplied: tuple[str, ...],
    batch: bool,
    design: Design,
    /,
    **options: Any,
) -> Fit:
    return PluginCaller(function, name, supplied, batch, design, options).fit()


def _options_of(function: Callable[..., Any], name: str) -> dict[str, Option]:
    if not callable(function) or len(parameters := list(signature(function).parameters.values())) < 2:
        raise InputError(f"the estimator '{name}' must be a function of X and y")
    options = {"data": Option("sample")} if any(p.name == "data" for p in parameters[2:]) else {}
    for parameter in parameters[2:]:
        if parameter.name in COMMON_KEYS:
            raise InputError(
                f"every estimator has the key '{parameter.name}'; rename that argument of {name}"
            )
        if parameter.name not in SUPPLIED and parameter.kind not in (
            Parameter.VAR_POSITIONAL,
            Parameter.VAR_KEYWORD,
        ):
            options[parameter.name] = Option("anything", ..., required=parameter.default is Parameter.empty)
    return options


def _regressor_options(regressor: Any) -> dict[str, Option]:
    own = [key for key in regressor.get_params() if key not in (*COMMON_KEYS, *SUPPLIED, "fit_intercept")]
    return {key: Option("anything", ...) for key in own}


def _as_function(regressor: Any) -> Callable[..., Any]:
    def fit(X: Floats, y: Floats, terms: tuple[str, ...], rng: Generator, **options: Any) -> Floats:
        from sklearn.base import clone

        own, intercept = clone(regressor).set_params(**options), terms[0] == "Intercept"
        for key, value in own.get_params().items():
            if key.endswith("fit_intercept"):
                own.set_params(**{key: intercept})
            elif key.endswith("random_state") and value is None:
                own.set_params(**{key: int(rng.integers(2**31))})
        x = X[:, 1:] if intercept else X
        own.fit(x, y)
        return _coefficients_of(own, x, intercept)

    return fit


def _coefficients_of(regressor: Any, x: Floats, intercept: bool) -> Floats:
    """Read from its predictions, since `coef_` and `intercept_` may be for centred or scaled columns."""
    centre, step = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1.0)
    predicted = np.ravel(regressor.predict(np.vstack([centre, centre + np.diag(step), x])))
    slopes = (predicted[1 : len(step) + 1] - predicted[0]) / step
    constant = predicted[0] - centre @ slopes
    fitted, linear = predicted[len(step) + 1 :], constant + x @ slopes if intercept else x @ slopes
    if np.abs(linear - fitted).max() > 1e-6 * np.abs(predicted).max():
        raise ValueError("its predictions are not linear in the model's terms, so it has no coefficients")
    return np.r_[constant, slopes] if intercept else slopes


class PluginCaller:
    """Calls the function on each sample of one batch, or on all that have the same number of rows."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        supplied: tuple[str, ...],
        batch: bool,
        design: Design,
        options: dict[str, Any],
    ) -> None:
        self.function = function
        self.name = name
        self.supplied = supplied
        self.batch = batch
        self.design = design
        self.variables: Columns | None = options.pop("data", None)
        # An option that the config leaves out keeps the function's own default.
        self.options = {key: value for key, value in options.items() if value is not ...}
        x, self.size = design.x(), design.sample.size
        self.k = x.shape[1]
        self.x = np.broadcast_to(x, (self.size, *x.shape[1:]))
        self.y = np.broadcast_to(design.y, (self.size, x.shape[2]))
        self.count = np.broadcast_to(design.count, self.size)
        self.coefficients = np.full((self.size, self.k), np.nan)
        self.covariance = np.full((self.size, self.k, self.k), np.nan)
        self.variances = np.einsum("bjj->bj", self.covariance)  # a view of the diagonals
        self.messages: dict[int, str] = {}
        self.seeds = design.sample.seeds(name) if "rng" in supplied else None

    def fit(self) -> Fit:
        turns: Iterable[Chosen] = range(self.size)
        if self.batch and self.seeds is None:
            turns = (np.flatnonzero(self.count == count) for count in np.unique(self.count))
        elif self.batch:
            turns = np.arange(self.size)[:, None]
        with np.errstate(all="ignore"):
            for chosen in turns:
                self.attempt(chosen)
        failure = np.zeros((self.size, 1), np.uint8)
        failure[list(self.messages)] = Failure.EXCEPTION
        targets = self.design.layout.targets
        estimate = target_sums(self.coefficients, targets)
        return Fit(estimate, failure, self.classical, messages=self.messages)

    def attempt(self, chosen: Chosen) -> None:
        """An exception in a batch is traced to its own samples, so that the others keep their results."""
        try:
            self.store(chosen, self.call(chosen))
        except Exception as error:
            if np.size(chosen) == 1:
                self.messages[np.asarray(chosen).item()] = describe_error(error)
            for half in np.array_split(chosen, 2) if np.size(chosen) > 1 else ():
                self.attempt(half)

    def call(self, chosen: Chosen) -> Any:
        first = chosen[0] if self.batch else chosen
        n = self.count[first]
        arguments: dict[str, Any] = dict(self.options)
        # The function may overwrite what it gets. Indexing by an array copies already.
        x, y = self.x[chosen, :, :n], self.y[chosen, :n]
        x, y = (x, y) if self.batch else (x.copy(), y.copy())
        if self.variables is not None:
            import pandas as pd  # a worker process starts faster without it

            columns = zip(self.variables.names, map(self.design.column, self.variables.nodes), strict=True)
            data = {name: np.broadcast_to(values, self.y.shape)[chosen, :n] for name, values in columns}
            arguments["data"] = data if self.batch else pd.DataFrame(data, copy=True)
        if self.seeds is not None:
            arguments["rng"] = Generator(SFC64(self.seeds[first]))
        if "terms" in self.supplied:
            arguments["terms"] = self.design.layout.model.names
        return self.function(x.mT, y, **arguments)

    def store(self, chosen: Chosen, result: Any) -> None:
        front = (len(chosen),) if self.batch else ()
        is_pair = isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]) > 0
        coefficients, spread = result if is_pair else (result, None)
        coefficients = np.array(coefficients, float, copy=None, ndmin=1)
        if result is None or coefficients.shape != (*front, self.k):
            found = "nothing" if result is None else f"coefficients of shape {coefficients.shape}"
            terms = ", ".join(self.design.layout.model.names[:9])
            raise ValueError(f"{self.name} returned {found}; expected shape {(*front, self.k)}, for {terms}")
        if spread is not None:
            spread = np.asarray(spread, float)
            if spread.shape == (*front, self.k, self.k):
                self.covariance[chosen] = spread
            elif spread.shape == coefficients.shape:
                self.variances[chosen] = np.where(spread >= 0, spread**2, np.nan)
            else:
                raise ValueError(
                    f"{self.name} returned standard errors of shape {spread.shape}; expected one each"
                )
        self.coefficients[chosen] = coefficients

    def classical(self) -> Variance:
        """From standard errors alone, a sum of coefficients has none."""
        targets = self.design.layout.targets
        matrix = target_sums(target_sums(self.covariance, targets).mT, targets).mT
        variance = np.diagonal(matrix, axis1=1, axis2=2)
        df = (self.count - self.k)[:, None]
        failure = np.where(np.isnan(variance), Failure.NO_SE, Failure.NONE).astype(np.uint8)
        return Variance(variance, df, failure, lambda: matrix)
