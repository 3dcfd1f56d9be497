"""Re-expressing a random study transforms its truth by the same algebra, and never makes a sound one biased.

OLSSIM_INVARIANCE_STUDIES sets how many studies are drawn. Each is put in every spelling.
"""

import os
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pytest
from helpers import config

import olssim
from olssim.study.config import read_study
from olssim.theory.estimands import truths

STUDIES = int(os.environ.get("OLSSIM_INVARIANCE_STUDIES", "12"))

# The mean and SD of a z-score, years of school, an income, an interest rate, a year and a height.
UNITS = [(0, 1), (0, 1), (12, 3), (50_000, 15_000), (0.05, 0.01), (1990, 10), (170, 8)]
CONVERSIONS = [(0, 1000), (0, 0.001), (0, 2.54), (32, 1.8), (-5, 1), (100, -1), (-1990, 1)]
SLOPES = [-3, -1, -0.4, 0.25, 0.5, 1, 2, 7]
ERRORS = [
    "normal()",
    "normal(0, 2)",
    "t(5)",
    "(chisq(3) - 3)",
    "(exponential() - 1)",
    "standardize(lognormal())",
    "normal(0, 1 + d)",
    "arma(ar=0.5)",
    "(normal(per=g) + normal())",
]


@dataclass(frozen=True)
class Study:
    """`left` = `intercept` + the sum of b[column]*column + error. `sound` says the error is exogenous."""

    variables: dict[str, str]
    left: str
    intercept: float | None
    b: dict[str, float]
    sound: bool
    absorbed: bool = False
    keep: str | None = None

    def settings(self):
        columns = [x if x.isidentifier() else f"I({x})" for x in self.b]
        if self.intercept is None and not self.absorbed:
            columns.insert(0, "0")
        left = self.left if self.left.isidentifier() else f"I({self.left})"
        model = f"{left} ~ {' + '.join(columns)}" + (" | g" if self.absorbed else "")
        return config(80, model, top={"keep": self.keep} if self.keep else None, **self.variables)

    def wanted(self):
        return [*([] if self.intercept is None else [self.intercept]), *self.b.values()]

    def named(self, name, expression):
        return replace(self, variables=self.variables | {name: expression})


def linear(constant, multiples):
    """As a person would type it: `3 - x + 2*z`."""
    parts = [f"{constant:.12g}"] if constant else []
    for x, c in multiples.items():
        if c:
            factor = x if x.isidentifier() else f"({x})"
            parts.append({1: factor, -1: f"-{factor}"}.get(c, f"{c:.12g}*{factor}"))
    return " + ".join(parts).replace("+ -", "- ")


def regressor(rng, mean, sd, causes):
    if causes:
        return linear(mean, {x: c * sd for x, c in causes.items()}) + f" + normal(0, {sd})"
    return rng.choice(
        [
            f"normal({mean}, {sd})",
            f"uniform({mean - 2 * sd:.12g}, {mean + 2 * sd:.12g})",
            linear(mean, {"exponential()": sd}),
            f"fixed(normal({mean}, {sd}))",
        ]
    )


def random_study(rng, lags=True, dropped=True, absorbed=True):
    (x_mean, x_sd), (z_mean, z_sd), (y_mean, y_sd) = (rng.choice(UNITS) for _ in "xzy")
    variables, left_out, x_causes, z_causes = {"g": "groups(10)"}, {}, {}, {}

    def slope(sd):
        return float(f"{rng.choice(SLOPES) * y_sd / sd:.2g}")

    if rng.random() < 0.25:
        variables["u"] = rng.choice(["normal()", "normal(2, 1)", "bernoulli(0.4)", "normal(per=g)"])
        x_causes["u"], left_out["u"] = 0.7, slope(1)
    if rng.random() < 0.2:
        variables["m"] = linear(rng.choice([0, 3]), {"x": 0.5 / x_sd}) + " + normal()"
        left_out["m"] = slope(1)
    if rng.random() < 0.3:
        z_causes["x"] = 0.5 / x_sd
    variables["x"] = regressor(rng, x_mean, x_sd, x_causes)
    variables["z"] = regressor(rng, z_mean, z_sd, z_causes)
    variables["d"] = rng.choice(["bernoulli(0.4)", "assign(n/2)", "g > 5", f"x > {x_mean + x_sd / 2}"])
    b = {"x": slope(x_sd), "z": slope(z_sd), "d": slope(1)}
    if rng.random() < 0.15:
        b["d*x"] = slope(x_sd)
    if lags and rng.random() < 0.25:
        b |= rng.choice([{"lag(x)": slope(x_sd)}, {"lag(y)": 0.5}])
    sound = not left_out and "lag(y)" not in b

    error = rng.choice(ERRORS)
    if rng.random() < 0.3:
        variables["e"], error = error, "e"
    intercept = y_mean + rng.choice([0, 1, -2]) * y_sd
    # An unwritten constant may be zero or be left to m or u to supply (rule 4): one graph with two meanings.
    if left_out and not intercept:
        intercept = y_sd
    variables["y"] = linear(intercept, b | left_out) + f" + {error}" + (f"*{y_sd}" if y_sd != 1 else "")
    study = Study(variables, "y", intercept, b, sound)

    if absorbed and variables["d"] != "g > 5" and rng.random() < 0.15:
        variables["a"], variables["y"] = f"normal(0, {y_sd}, per=g)", variables["y"] + " + a"
        study = replace(study, intercept=None, absorbed=True)
    if dropped and rng.random() < 0.2:
        study = replace(study, keep=rng.choice([f"x > {x_mean - x_sd / 2}", "i > 10", "bernoulli(0.8)"]))
    if dropped and rng.random() < 0.15:
        study = study.named("seen", "where(bernoulli(0.1), missing, z)")
        study = replace(study, b={"seen" if x == "z" else x: c for x, c in b.items()})
    return study


def with_columns(study, columns, named):
    """The model on new columns, given as expression: truth."""
    b = {}
    for j, (x, c) in enumerate(columns.items()):
        if named and x not in study.b:
            study, x = study.named(f"w{j}", x), f"w{j}"
        b[x] = c
    return replace(study, b=b)


def with_left(study, expression, named):
    if named:
        return replace(study.named("outcome", expression), left="outcome")
    return replace(study, left=expression)


def affine(study, shifts, matrix, named):
    """The columns shifts + matrix X have the slopes inverse(matrix') b."""
    slopes = np.linalg.solve(np.transpose(matrix), list(study.b.values()))
    columns = [
        linear(shift, dict(zip(study.b, row, strict=True))) for shift, row in zip(shifts, matrix, strict=True)
    ]
    if study.intercept is not None:
        study = replace(study, intercept=study.intercept - float(slopes @ shifts))
    return with_columns(study, dict(zip(columns, slopes.tolist(), strict=True)), named)


def as_written(rng, named):
    study = random_study(rng)
    return with_columns(study, {f"({x})": c for x, c in study.b.items()}, named)


def mixed_columns(rng, named):
    study = random_study(rng)
    k = len(study.b)
    matrix = np.eye(k)
    for _ in range(rng.randint(1, 3)):
        to, of = rng.sample(range(k), 2)
        matrix[to] += rng.choice([-1, 1, 2, 0.5]) * matrix[of]
    return affine(study, np.zeros(k), matrix, named)


def units_on_the_right(rng, named):
    study = random_study(rng)
    shifts, scales = zip(*(rng.choice([(0, 1), rng.choice(CONVERSIONS)]) for _ in study.b), strict=True)
    return affine(study, shifts, np.diag(scales), named)


def units_on_the_left(rng, named):
    study, (shift, scale) = random_study(rng), rng.choice(CONVERSIONS)
    intercept = None if study.absorbed else shift + scale * study.intercept
    study = replace(study, intercept=intercept, b={x: scale * c for x, c in study.b.items()})
    return with_left(study, linear(shift, {"y": scale}), named)


def regressor_on_the_left(rng, named):
    study = random_study(rng)
    # `outcome: y + 3*x` is also how a direct effect of 3 beside a mediator y is written: inline only.
    x, c = rng.choice(list(study.b)), rng.choice([-1, -1, -0.5, -2] + ([] if named else [1, 3]))
    return with_left(replace(study, b=study.b | {x: study.b[x] + c}), linear(0, {"y": 1, x: c}), named)


def logs(rng, named):
    """A Cobb-Douglas function, in levels or logs, with K^p L^q for K and with Y^r / L^s for Y."""
    scale, alpha, beta = rng.choice([1, 2.5, 300]), rng.choice([0.3, 0.5, 1]), rng.choice([0.7, 0.4, -1])
    sound = rng.random() < 0.7
    variables = {
        "g": "groups(10)",
        "d": "bernoulli(0.4)",
        "u": "normal()",
        "L": rng.choice(["lognormal(3, 0.5)", "uniform(10, 500)", "1 + poisson(20)"]),
        "K": rng.choice(["lognormal(10, 1)", "L^0.5*lognormal(2, 1)"]) + ("" if sound else "*exp(u)"),
    }
    error = rng.choice(ERRORS) + "/10" + ("" if sound else " + 0.3*u")
    variables["Y"] = rng.choice(
        [
            f"{scale}*K^{alpha}*L^({beta})*exp(0.2*d + {error})",
            f"exp(log({scale}) + {linear(0, {'log(K)': alpha, 'log(L)': beta})} + 0.2*d + {error})",
        ]
    )
    capital, k, p, q = rng.choice(
        [
            ("K", 1, 1, 0),
            ("K/L", 1, 1, -1),
            ("K*L", 1, 1, 1),
            ("K^2", 1, 2, 0),
            ("sqrt(K/L)", 1, 0.5, -0.5),
            ("K/1000", 0.001, 1, 0),
        ]
    )
    output, c, r, s = rng.choice(
        [("Y", 1, 1, 0), ("Y/L", 1, 1, 1), ("Y^2", 1, 2, 0), ("100*Y/L", 100, 1, 1), ("L/Y", 1, -1, -1)]
    )
    if named and rng.random() < 0.5:
        variables |= {"capital": capital, "output": output}
        capital, output, named = "capital", "output", False
    slope = r * alpha / p
    intercept = np.log(c) + r * np.log(scale) - slope * np.log(k)
    study = with_left(Study(variables, "", intercept, {"d": 0}, sound), f"log({output})", named)
    return with_columns(
        study, {f"log({capital})": slope, "log(L)": r * beta - s - slope * q, "d": r * 0.2}, named
    )


def transformed(study, template, named, **changes):
    """The same linear operation on both sides leaves the slopes as they are."""
    study = with_left(replace(study, **changes), template.format("y"), named)
    return with_columns(study, {template.format(x): c for x, c in study.b.items()}, named)


def differenced(rng, named):
    study = random_study(rng, absorbed=False)
    template = rng.choice(["diff({0})", "{0} - lag({0})", "diff({0}, within=g)"])
    if study.variables["d"] == "g > 5":
        template = "diff({0})"
    return transformed(study, template, named, intercept=0)


def demeaned(rng, named):
    # Means over different rows would not be one operation, so nothing is missing or lagged.
    study = random_study(rng, lags=False, dropped=False)
    by_group = study.absorbed or (study.variables["d"] != "g > 5" and rng.random() < 0.5)
    template = "{0} - mean({0}, per=g)" if by_group else "{0} - mean({0})"
    return transformed(study, template, named, intercept=rng.choice([0, None]), absorbed=False)


def weighted(rng, named):
    study = random_study(rng, absorbed=False).named("h", rng.choice(["uniform(1, 4)", "1 + i/n", "1 + d"]))
    template = rng.choice(["{0}/h", "{0}/sqrt(h)", "{0}*h"])
    return transformed(study, template, named, intercept=None, b={"1": study.intercept} | study.b)


def lagged(rng, named):
    study = random_study(rng, absorbed=False)
    if rng.random() < 0.5:
        return transformed(study, "lag({0})", named)
    # Not the outcome's own coefficient: that left side would be the equation itself, in levels.
    return transformed(study, "{0} - 0.75*lag({0})", named, intercept=study.intercept / 4)


SPELLINGS = [
    as_written,
    mixed_columns,
    units_on_the_right,
    units_on_the_left,
    regressor_on_the_left,
    logs,
    differenced,
    demeaned,
    weighted,
    lagged,
]


def wrong_truths(study):
    [estimator] = read_study(study.settings()).scenarios[0].estimators
    found = {
        name: node.data if node.op == "constant" else node.op for name, node in truths(estimator).items()
    }
    wanted = dict(zip(estimator.layout.model.names, study.wanted(), strict=True))
    rounding = 1e-11 * max(map(abs, wanted.values()))
    return {
        name: {"got": found.get(name), "wanted": b}
        for name, b in wanted.items()
        if found.get(name) != pytest.approx(b, rel=1e-6, abs=rounding)
    }


def false_verdicts(study):
    verdicts = olssim.run(study.settings() | {"replications": 30}, jobs=1).verdicts
    biased = verdicts[verdicts.verdict.isin(["biased", "conditionally_biased"])]
    return dict(zip(biased.term, biased.reason, strict=True))


def spelt(spelling, named, seed):
    return spelling(Random(f"{spelling.__name__} {seed}"), named)


every_spelling = pytest.mark.parametrize("spelling", SPELLINGS)
inline_and_named = pytest.mark.parametrize("named", [False, True], ids=["inline", "named"])


@every_spelling
@inline_and_named
def test_the_truth_follows_the_algebra(spelling, named):
    for seed in range(STUDIES):
        study = spelt(spelling, named, seed)
        assert not wrong_truths(study), study.settings()


@every_spelling
@inline_and_named
def test_a_sound_model_is_never_called_biased(spelling, named):
    studies = (spelt(spelling, named, seed) for seed in range(100 * STUDIES))
    sound = (study for study in studies if study.sound)
    for _ in range(1 + STUDIES // 8):
        study = next(sound)
        assert not false_verdicts(study), study.settings()
