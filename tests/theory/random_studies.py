"""Random studies from the whole language, each able to write itself out as dense matrices."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from theory.dense_algebra import (
    Regression,
    as_matrix,
    diagonal,
    dummies,
    lag_matrix,
    mean_matrix,
    same,
    times,
)
from theory.random_errors import Errors, Piece, argument, mapped, masked, presence

FIXED_X = ["sin(i) + i/20 - 1", "fixed(normal())", "fixed(uniform(-2, 2))"]
REDRAWN_X = ["normal()", "uniform(-2, 2)", "arma(ar=0.5)", "0.5*normal(per=g) + normal()", "shuffle(f)"]
FIXED_W = ["fixed(exponential())", "fixed(assign(12))", "cos(i)", "fixed(normal(per=g))", "g > 3"]
REDRAWN_W = [
    "normal(0.5*x)",
    "bernoulli(0.5)",
    "assign(12)",
    "assign(1, within=g)",
    "assign(3, per=g)",
    "assign(1, per=g, within=b)",
    "where(uniform() < 0.1, missing, normal())",
]
BLOCKS = {
    "mvnormal(3, corr=0.4)": 0.4 + 0.6 * np.eye(3),
    "mvnormal(3, decay=0.6)": toeplitz([1, 0.6, 0.36]),
    "mvnormal(cov=[[2, 0.5, -1], [0.5, 1, 0], [-1, 0, 3]])": np.array(
        [[2, 0.5, -1], [0.5, 1, 0], [-1, 0, 3]]
    ),
    "normal(columns=3)": np.eye(3),
}
KEEPS = {
    "i > 3": lambda c: c["i"] > 3,
    "i % 7 != 0 and g != 2": lambda c: (c["i"] % 7 != 0) & (c["g"] != 2),
    "x > -1": lambda c: c["x"] > -1,
    "coin < 0.85": lambda c: c["coin"] < 0.85,
}
WEIGHTS = {
    "1/i": lambda c: 1 / c["i"],
    "exp(-x/2)": lambda c: np.exp(-c["x"] / 2),
    "0.5 + coin": lambda c: 0.5 + c["coin"],
    "i % 5": lambda c: c["i"] % 5,
}


class Term(NamedTuple):
    """`written` is how the outcome's equation spells it."""

    written: str
    column: Callable
    coefficient: float


class RandomStudy:
    """`has_moments` is false where the regressors or the choice of rows use the outcome's own noise."""

    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.n = self.rng.randrange(32, 45)
        self.redrawn = self.chance(0.55)
        self.variables, self.settings = {}, {}
        self.errors = Errors(self.rng, self.variables)
        self.terms, self.formula, self.pieces = {}, [], []
        self.has_moments, self.truth_shift = True, lambda c: np.zeros(1)
        self.add_groups()
        self.add_regressors()
        self.add_errors()
        self.add_outcome()
        self.add_fits()

    def chance(self, p):
        return self.rng.random() < p

    def pick(self, options):
        return self.errors.pick(options)

    def add_groups(self):
        sizes = [3] * self.pick([6, 8])
        groups = f"groups({len(sizes)})"
        if self.chance(0.5):
            for group in self.rng.choices(range(len(sizes)), k=self.n - sum(sizes)):
                sizes[group] += 1
            groups = f"groups(sizes={sizes})"
        self.variables |= {
            "g": groups,
            "b": "floor((g + 1)/2)",
            "h": self.pick(["i % 4", "min(position(g), 3)"]),
            "r": self.pick(["choice([1, 2, 3, 4])", "shuffle(b)"]),
            "f": "fixed(normal())",
            "coin": "uniform()" if self.redrawn else "fixed(uniform())",
        }

    def add_term(self, name, column=None, written=None, listed=True):
        coefficient = self.pick([-1.5, -0.5, 0.5, 1, 2])
        self.terms[name] = Term(written or name, column or (lambda c: c[name]), coefficient)
        self.formula += [name] * listed

    def add_regressors(self):
        self.absorbed = self.pick(["g", "g", "h", "b", "r", "gh", "hg", "rh", "gb"]) * self.chance(0.35)
        if not self.absorbed:
            if self.chance(0.9):
                self.add_term("Intercept", lambda c: c["one"], "1", listed=False)
            else:
                self.formula.append("0")
        self.variables["x"] = self.pick(REDRAWN_X if self.redrawn else FIXED_X)
        self.add_term("x")
        others = [self.add_second, self.add_second, self.add_block, self.add_category, self.add_function_of_x]
        for add in dict.fromkeys(self.rng.sample(others, self.pick([0, 1, 1, 2]))):
            add()

    def add_second(self):
        self.variables["w"] = self.pick(REDRAWN_W if self.redrawn else FIXED_W)
        self.add_term("w")
        if self.chance(0.3) and "assign(1," not in self.variables["w"]:
            self.add_term("x:w", lambda c: c["x"] * c["w"], "x*w")

    def add_block(self):
        block, omits = self.pick(BLOCKS), self.chance(0.5)
        self.variables["z"] = block if self.redrawn else f"fixed({block})"
        for name in ["z1", "z2", "z3"][: 3 - omits]:
            self.add_term(name, listed=omits)
        self.formula += ["z"] * (not omits)
        cov = BLOCKS[block]
        slopes = np.linalg.solve(cov[:2, :2], cov[:2, 2])

        def omitted(c):
            if not self.redrawn:
                return c["z3"], 0 * same(c["i"])
            return slopes[0] * c["z1"] + slopes[1] * c["z2"], (cov[2, 2] - slopes @ cov[:2, 2]) * same(c["i"])

        self.pieces += [Piece("z3", omitted)] * omits

    def add_category(self):
        if "0" in self.formula:
            return
        self.variables["k"] = self.pick(["1 + i % 3", *["choice([1, 2, 3])"] * self.redrawn])
        self.formula.append("C(k)")
        for level in (2, 3):
            column = lambda c, level=level: 1.0 * (c["k"] == level)  # noqa: E731
            self.add_term(f"C(k)[T.{level}]", column, f"(k == {level})", listed=False)

    def add_function_of_x(self):
        def lagged(c, group):
            back = lag_matrix(c[group])
            return np.where(back.any(axis=2), times(back, c["x"]), np.nan)

        name, written, column = self.pick(
            [
                ("I(x^2)", "x^2", lambda c: c["x"] ** 2),
                ("abs(x)", None, lambda c: np.abs(c["x"])),
                ("lag(x)", None, lambda c: lagged(c, "one")),
                ("diff(x, within=g)", None, lambda c: c["x"] - lagged(c, "g")),
                ("mean(x, per=g)", None, lambda c: times(mean_matrix(c["g"]), c["x"])),
            ]
        )
        self.add_term(name, column, written)

    def add_confounder(self):
        self.variables["x"] = "0.5*u + normal()"
        self.variables["u"] = self.pick(["normal()", "normal()", "laplace()", "normal(per=g)"])

        if has_proxy := self.chance(0.3):
            self.variables["proxy"] = "u + normal()"
            self.add_term("proxy")

        def moments(c):
            # Only a normal draw is partly free, given x: Bayes's rule over the rows that share it.
            if self.variables["u"] == "laplace()":
                return c["u"], 0 * same(c["i"])
            shared = same(c["g" if "per" in self.variables["u"] else "i"])
            precision = 1 + (0.25 + has_proxy) * shared.sum(axis=2)
            evidence = times(shared, 0.5 * c["x"] + c.get("proxy", 0))
            return evidence / precision, shared / precision[:, :, None]

        piece = Piece("u", moments)
        self.pieces.append(self.errors.transformed(piece, recursive=False) if self.chance(0.4) else piece)

    def add_random_slope(self):
        per = self.pick("igh")
        self.variables["spread"] = f"normal(0, 0.5{argument('per', per)})"
        self.pieces.append(
            Piece("spread*x", lambda c: mapped((0 * c["i"], same(c[per]) / 4), diagonal(c["x"])))
        )
        if self.chance(0.4):
            self.settings["truth"] = {"x": f"{self.terms['x'].coefficient} + mean(spread)"}

    def add_errors(self):
        self.pieces += [self.errors.any(self.pick([0, 1, 1, 2, 3])) for _ in range(self.pick([0, 1, 1, 2]))]
        if not self.pieces or self.chance(0.7):
            self.pieces.append(self.errors.draw())
        if self.redrawn and self.chance(0.25):
            self.add_confounder()
        if self.chance(0.1):
            self.pieces.append(Piece("0.5*sin(x)", lambda c: (0.5 * np.sin(c["x"]), 0 * same(c["i"]))))
        if self.chance(0.15):
            self.add_random_slope()
        elif self.chance(0.07):
            self.settings["truth"] = {"x": f"{self.terms['x'].coefficient} + 0.1*sd(x)"}
            self.truth_shift = lambda c: 0.1 * c["x"].std(axis=1, ddof=1)
        self.pieces = [self.errors.named(p) if p.gaps or self.chance(0.5) else p for p in self.pieces]

    def add_outcome(self):
        parts = [f"{term.coefficient}*{term.written}".removesuffix("*1") for term in self.terms.values()]
        parts += [piece.text for piece in self.pieces]
        self.own_lag = self.errors.series() if self.chance(0.12) else None
        if self.own_lag:
            lag = f"lag(y{argument('within', self.own_lag)})"
            parts.append(f"0.5*{lag}")
            if self.chance(0.5):
                self.formula.append(lag)
                self.has_moments = False
        self.variables["y"] = " + ".join(parts)
        self.outcome = "y"
        if self.chance(0.15):
            self.outcome = "seen"
            self.variables["seen"] = f"where({self.pick(['uniform() < 0.1', 'x > 1.2'])}, missing, y)"
        elif self.chance(0.1):
            self.outcome = "log(level)"
            self.variables["level"] = "exp(y)"
        self.keep = self.pick(KEEPS) if self.chance(0.25) else None
        if self.chance(0.03):
            self.keep, self.has_moments = "y > mean(y) - sd(y)", False
        self.settings |= {"keep": self.keep} if self.keep else {}

    def add_fits(self):
        self.targets = {name: {name: 1} for name in self.terms}
        if len(self.terms) > 1 and self.chance(0.4):
            first, second = self.rng.sample(list(self.terms), 2)
            self.targets["gap"] = {first: 1, second: -2.5}
            self.settings["contrasts"] = {"gap": f"{first} - 2.5*{second}"}
        if self.chance(0.1):
            self.targets = {name: self.targets[name] for name in ("x", "gap") if name in self.targets}
            self.settings["terms"] = list(self.targets)
        self.weights, self.penalty = self.pick(WEIGHTS), self.pick([0.5, 10])
        self.settings["estimators"] = {
            "ols": None,
            "gls": None,
            "wls": {"weights": self.weights},
            "ridge": {"penalty": self.penalty},
        }

    def config(self, replications):
        absorbed = f" | {' + '.join(self.absorbed)}" if self.absorbed else ""
        return {
            "seed": self.seed,
            "replications": replications,
            "parameters": {"n": self.n},
            "variables": self.variables,
            "model": f"{self.outcome} ~ {' + '.join(self.formula)}{absorbed}",
        } | self.settings

    def outcome_moments(self, c):
        parts = [piece.moments(c) for piece in self.pieces]
        line = sum(term.coefficient * term.column(c) for term in self.terms.values())
        moments = masked((line + sum(m for m, _ in parts), sum(w for _, w in parts)), presence(c["y"]))
        if not self.own_lag:
            return moments
        back = 0.5 * lag_matrix(c[self.own_lag])
        return mapped(moments, np.linalg.inv(diagonal(c["one"]) - back))

    def regression(self, c):
        effects = [column for group in self.absorbed for column in dummies(c[group])]
        x = as_matrix([*(term.column(c) for term in self.terms.values()), *effects])
        kept = presence(c.get("seen", c["y"])) & (KEEPS[self.keep](c) if self.keep else True)
        for _ in range(x.shape[1] if self.absorbed else 0):  # each pass may leave other rows alone
            before = kept
            for group in self.absorbed:
                kept = kept & ((same(c[group]) * kept[:, None, :]).sum(axis=2) > 1)
            if (kept == before).all():
                break
        padding = [0] * len(effects)
        targets = [
            [weights.get(name, 0) for name in self.terms] + padding for weights in self.targets.values()
        ]
        penalised = np.array([name != "Intercept" for name in self.terms] + padding, bool)
        return Regression(x, *self.outcome_moments(c), kept, np.array(targets, float), penalised)

    def fits(self, c, regression):
        return {
            "ols": regression.ols(),
            "gls": regression.gls(),
            "wls": regression.wls(WEIGHTS[self.weights](c)),
            "ridge": regression.ridge(self.penalty),
        }

    def truth(self, c, target):
        weights = self.targets[target]
        written = sum(weight * self.terms[name].coefficient for name, weight in weights.items())
        return written + weights.get("x", 0) * self.truth_shift(c)
