"""Random error terms, each with its own mean and covariance given the regressor x and the groups.

The groups are g (consecutive), b (pairs of g), h (crossed with g), r (redrawn) and `one`. f is fixed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf
from theory.dense_algebra import (
    diagonal,
    lag_matrix,
    mean_matrix,
    outer,
    position,
    same,
    times,
    transposed,
    within_groups,
)

DRAWS = {
    "normal(0, 1.5{})": stats.norm(0, 1.5),
    "normal(0.3, var=2{})": stats.norm(0.3, 2**0.5),
    "uniform(-1, 2{})": stats.uniform(-1, 3),
    "t(9{})": stats.t(9),
    "laplace({})": stats.laplace(),
    "logistic({})": stats.logistic(),
    "exponential({})": stats.expon(),
    "chisq(3{})": stats.chi2(3),
    "gamma(2{})": stats.gamma(2),
    "pareto(12{})": stats.pareto(12),
    "lognormal(0.2, 0.4{})": stats.lognorm(0.4, scale=np.exp(0.2)),
    "beta(2, 5{})": stats.beta(2, 5),
    "bernoulli(0.3{})": stats.bernoulli(0.3),
    "binomial(5, 0.4{})": stats.binom(5, 0.4),
    "poisson(2{})": stats.poisson(2),
    "choice([-1, 0, 3], p=[0.5, 0.2, 0.3]{})": stats.rv_discrete(values=([-1, 0, 3], [0.5, 0.2, 0.3])),
    "exp(normal(0, 0.4{}))": stats.lognorm(0.4),
    "normal(0.5, 1{})^2": stats.ncx2(1, 0.25),
    "(normal({}) > 0.5)": stats.bernoulli(stats.norm.sf(0.5)),
    "(uniform({}) < 0.3)": stats.bernoulli(0.3),
}
MEANS_AND_VARIANCES = {text: (float(law.mean()), float(law.var())) for text, law in DRAWS.items()}
SCALES = {
    "exp(x/4)": lambda c: np.exp(c["x"] / 4),
    "(0.5 + abs(x))": lambda c: 0.5 + np.abs(c["x"]),
    "(1 + (x > 0))": lambda c: 1.0 + (c["x"] > 0),
    "sqrt(i/10)": lambda c: np.sqrt(c["i"] / 10),
    "(0.5 + g/4)": lambda c: 0.5 + c["g"] / 4,
}
# With s for a scale: the mean and the variance.
SCALED_DRAWS = {
    "normal(0, {s})": lambda s: (0 * s, s**2),
    "normal({s}, var={s})": lambda s: (s, s),
    "uniform(-{s}, {s})": lambda s: (0 * s, s**2 / 3),
    "(poisson({s}) - {s})": lambda s: (0 * s, s),
    "gamma({s})": lambda s: (s, s),
    "bernoulli(1/(1 + {s}))": lambda s: (1 / (1 + s), s / (1 + s) ** 2),
    "normal(0, {s}*exp(normal(0, 0.3)))": lambda s: (0 * s, s**2 * np.exp(0.18)),
    "(poisson({s}*gamma(2)) - 2*{s})": lambda s: (0 * s, 2 * s + 2 * s**2),
}
# One draw D that is used twice, with other draws at the same level: D's law, the mean and the variance.
REUSED_DRAWS = {
    "(D + D^2)": ("normal({})", 1, 3),
    "D*D": ("normal({})", 1, 2),
    "D*(D + normal({}))": ("normal({})", 1, 3),
    "(D + D*normal(1{}))": ("normal({})", 0, 5),
    "((D > 0.5) + (D > 0.75))": ("uniform({})", 0.75, 0.6875),
    "D*D*3": ("bernoulli(0.5{})", 1.5, 2.25),
    "(D*normal({}) + 3*D)": ("bernoulli(0.5{})", 1.5, 2.75),
    "(where(D, normal(1{}), 0) + D*normal(2{}))": ("bernoulli(0.5{})", 1.5, 3.25),
    "(poisson(1 + 2*D{}) + D)": ("bernoulli(0.5{})", 2.5, 4.25),
    "normal(D, 1 + D{})": ("bernoulli(0.5{})", 0.5, 2.75),
}
ARMAS = [([0.7], []), ([-0.5], []), ([], [0.6]), ([0.5, -0.3], [0.4]), ([], [2, 0.5]), ([0, 0.5], [])]


class Piece(NamedTuple):
    """`moments` takes the columns and gives m and W. A piece with `gaps` is missing in some rows."""

    text: str
    moments: Callable
    gaps: bool = False


def mapped(moments, matrix):
    m, w = moments
    return times(matrix, m), matrix @ w @ transposed(matrix)


def masked(moments, present):
    m, w = moments
    return np.where(present, m, 0), w * outer(present, present)


def presence(column):
    present = np.isfinite(column)
    return present[:1] if (present == present[0]).all() else present


def second_moments(moments):
    m, w = moments
    return w + outer(m, m)


def shuffled(values, labels):
    averages = mean_matrix(labels)
    m, sizes = times(averages, values), same(labels).sum(axis=2)
    spread = times(same(labels), (values - m) ** 2) / np.maximum(sizes - 1, 1)
    return m, spread[:, :, None] * (np.eye(m.shape[1]) - averages)


def argument(name, group):
    return "" if group in ("one", "i") else f", {name}={group}"


def drawn_per(template, group):
    return template.replace("{}", argument("per", group)).replace("(, ", "(")


class Errors:
    """Makes pieces that are independent of each other, and adds the variables that they need."""

    def __init__(self, rng, variables):
        self.rng, self.variables = rng, variables

    def pick(self, options):
        return self.rng.choice(list(options))

    def group(self):
        return self.pick("gggbhhr")

    def series(self):
        return self.pick(["one", self.group()])

    def named(self, piece):
        name = f"e{len(self.variables)}"
        self.variables[name] = piece.text.replace("OWN", name)
        return Piece(name, lambda c: masked(piece.moments(c), presence(c[name])), piece.gaps)

    def any(self, depth):
        if depth and self.rng.random() < 0.7:
            if self.rng.random() < 0.3:
                combine = self.pick([self.mixture, self.mixture, self.product, self.branches, self.sum])
                return combine(self.complete(depth - 1), self.complete(depth - 1))
            return self.transformed(self.any(depth - 1))
        draws = [self.draw, self.effect, self.effect, self.scaled_draw, self.reused_draw]
        return self.pick([*draws, self.arma, self.shuffle, self.assign])()

    def complete(self, depth):
        while (piece := self.any(depth)).gaps:
            pass
        return piece

    def transformed(self, piece, recursive=True):
        operations = [self.scaled, self.lagged, self.difference, self.cumulated, self.averaged]
        return self.pick(operations + [self.own_lags] * recursive)(self.named(piece))

    def law(self, per="i"):
        template = self.pick(DRAWS)
        text = drawn_per(template, per)
        mean, variance = MEANS_AND_VARIANCES[template]
        forms = [(text, mean, variance), (f"({text} - {mean!r})", 0, variance)]
        return self.rng.choices([*forms, (f"standardize({text})", 0, 1)], [1, 2, 2])[0]

    def draw(self, per="i"):
        text, mean, variance = self.law(per)
        return Piece(text, lambda c: (mean * c["one"], variance * same(c[per])))

    def effect(self):
        return self.draw(self.group())

    def scaled_draw(self):
        template, scale = self.pick(SCALED_DRAWS), self.pick(SCALES)

        def moments(c):
            m, variances = SCALED_DRAWS[template](SCALES[scale](c))
            return m, diagonal(variances)

        return Piece(template.format(s=scale), moments)

    def reused_draw(self):
        template, per = self.pick(REUSED_DRAWS), self.pick(["i", self.group()])
        law, mean, variance = REUSED_DRAWS[template]
        name = self.named(Piece(drawn_per(law, per), None)).text
        text = drawn_per(template, per).replace("D", name)
        return Piece(text, lambda c: (mean * c["one"], variance * same(c[per])))

    def arma(self):
        (ar, ma), group, (noise, mean, variance) = self.pick(ARMAS), self.series(), self.law()

        def moments(c):
            lags = arma_acovf(np.r_[1, -np.array(ar)], np.r_[1, ma], c["i"].shape[1], variance)
            return mean * (1 + sum(ma)) / (1 - sum(ar)) * c["one"], within_groups(toeplitz(lags), c[group])

        orders = "".join(f"{name}={values}, " for name, values in [("ar", ar), ("ma", ma)] if values)
        return Piece(f"arma({orders}noise={noise}{argument('within', group)})", moments)

    def shuffle(self):
        values, group = self.pick("ffx"), self.series()
        return Piece(f"shuffle({values}{argument('within', group)})", lambda c: shuffled(c[values], c[group]))

    def assign(self):
        if self.rng.random() < 0.5:
            group = self.pick(["one", "g", "h"])
            text = f"assign(2{argument('within', group)})"
            return Piece(text, lambda c: shuffled(1.0 * (position(c[group]) < 2), c[group]))
        pool = self.pick(["one", "b"])

        def moments(c):
            units = c["g"].max() if pool == "one" else 2
            return c["one"] / units, (same(c["g"]) - same(c[pool]) / units) / units

        return Piece(f"assign(1, per=g{argument('within', pool)})", moments)

    def scaled(self, piece):
        scale, power = self.pick(SCALES), self.pick([1, 1, -1])
        text = f"{piece.text}{'*' if power == 1 else '/'}{scale}"
        return Piece(
            text, lambda c: mapped(piece.moments(c), diagonal(SCALES[scale](c) ** power)), piece.gaps
        )

    def lagged(self, piece):
        k, group, start, now = self.pick([1, 1, 2]), self.series(), self.pick([None, 0, 1]), self.pick([0, 2])

        def moments(c):
            m, w = mapped(piece.moments(c), lag_matrix(c[group], k) + now * diagonal(c["one"]))
            return m + (start or 0) * (position(c[group]) < k), w

        options = argument("within", group) + ("" if start is None else f", start={start}")
        text = f"(lag({piece.text}, {k}{options}){f' + {now}*{piece.text}' if now else ''})"
        return self.named(Piece(text, moments, piece.gaps or start is None))

    def difference(self, piece):
        group = self.series()

        def moments(c):
            return mapped(piece.moments(c), diagonal(c["one"]) - lag_matrix(c[group]))

        return Piece(f"diff({piece.text}{argument('within', group)})", moments, gaps=True)

    def cumulated(self, piece):
        group = self.series()
        text = f"0.3*cumsum({piece.text}{argument('within', group)})"
        return Piece(text, lambda c: mapped(piece.moments(c), 0.3 * np.tril(same(c[group]))), piece.gaps)

    def own_lags(self, piece):
        group, second = self.series(), self.pick([0, -0.3])
        start = 0 if piece.gaps else self.pick([0, 2])
        first = self.rng.choices(["0.6", "1", "(0.3 + 0.4*(x > 0))"], [4, 1, 1])[0]

        def moments(c):
            rho = 0.3 + 0.4 * (c["x"] > 0) if "x" in first else float(first) * c["one"]
            back = diagonal(rho) @ lag_matrix(c[group]) + second * lag_matrix(c[group], 2)
            m, w = piece.moments(c)
            m = m + rho * start * (position(c[group]) == 0)
            return mapped((m, w), np.linalg.inv(diagonal(c["one"]) - back))

        within = argument("within", group)
        text = f"{first}*lag(OWN{within}, start={start}) + {second}*lag(OWN, 2{within}) + {piece.text}"
        return self.named(Piece(text, moments, piece.gaps))

    def averaged(self, piece):
        group, now, summed = self.series(), self.pick([0, 1]), self.rng.random() < 0.3
        share = self.pick([-1, 0.5]) / (4 if summed else 1)

        def moments(c):
            aggregate = same(c[group]) if summed else mean_matrix(c[group], presence(c[piece.text]))
            return mapped(piece.moments(c), now * diagonal(c["one"]) + share * aggregate)

        text = f"{share}*{'sum' if summed else 'mean'}({piece.text}{argument('per', group)})"
        return Piece(f"({piece.text} + {text})" if now else f"({text})", moments, piece.gaps)

    def sum(self, a, b):
        return Piece(f"({a.text} + {b.text})", lambda c: tuple(map(np.add, a.moments(c), b.moments(c))))

    def product(self, a, b):
        def moments(c):
            left, right = a.moments(c), b.moments(c)
            m = left[0] * right[0]
            return m, second_moments(left) * second_moments(right) - outer(m, m)

        return Piece(f"({a.text})*({b.text})", moments)

    def branches(self, a, b):
        def moments(c):
            return tuple(map(np.add, masked(a.moments(c), c["x"] > 0), masked(b.moments(c), c["x"] <= 0)))

        return Piece(f"where(x > 0, {a.text}, {b.text})", moments)

    def mixture(self, a, b):
        p, per = self.pick([0.2, 0.5]), self.pick(["i", "i", self.group()])

        def moments(c):
            left, right = a.moments(c), b.moments(c)
            both = p * p + p * (1 - p) * same(c[per])
            m = (1 - p) * left[0] + p * right[0]
            split = (p - both) * (outer(left[0], right[0]) + outer(right[0], left[0]))
            products = (1 - 2 * p + both) * second_moments(left) + both * second_moments(right) + split
            return m, products - outer(m, m)

        return Piece(f"mixture({a.text}, {b.text}, {p}{argument('per', per)})", moments)
