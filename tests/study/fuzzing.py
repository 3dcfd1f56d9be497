"""Random configs, and all that a user would do with one. Each is a function of its seed."""

import random
import re
import warnings
from inspect import Parameter
from pathlib import Path

import olssim
from olssim.core.errors import InputError
from olssim.dgp.language.calls import FUNCTIONS
from olssim.runner.records import manifest_of
from olssim.study.config import read_study

CONFIGS = [path.read_text() for path in sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))]
NUMBERS = ["0", "1", "2", "3", "0.5", "-1", "1e300", "1e-300", "1e19", "1e5", "1e400", "(0/0)"]
ATOMS = [*NUMBERS, *["x", "g", "normal()"] * 4, "n", "i", "z", "z1", "lag(w)", "missing", "[]", "[0.5, 0.5]"]
OPERATORS = [*"++--**/%^<>&|", "==", "!="]
PIECES = [*"\n :,-[]{}()#&*!|>'\"~=", "", "null", "<<: ", *ATOMS]
INFERENCE = ["hc3", "cr1(g)", "cr2({})", "hac({})", "hc1(df={})", "wild(draws={})", "pairs(draws={})"]


def expression(rng, depth=3):
    kind = rng.random()
    if depth == 0 or kind < 0.2:
        return rng.choice(ATOMS)
    if kind < 0.45:
        return f"({expression(rng, depth - 1)} {rng.choice(OPERATORS)} {expression(rng, depth - 1)})"
    function = FUNCTIONS[rng.choice(sorted(FUNCTIONS))]
    names = [k for k, p in function.parameters.items() if p.default is Parameter.empty or rng.random() < 0.3]
    names += ["columns"] * (function.random and rng.random() < 0.1)
    return f"{function.name}({', '.join(f'{k}={expression(rng, rng.randrange(depth))}' for k in names)})"


def generated(seed):
    rng = random.Random(seed)
    text = expression(rng)
    variables = {"x": "normal()", "g": "groups(3)", "z": "mvnormal(2)", "w": "t(5)", "y": "x + w + normal()"}
    config = {"parameters": {"n": 12}, "variables": variables, "model": "y ~ x"}
    terms = rng.choice(["w", "x*w", "x + C(w)", "x | g + w", "w - 1", "C(g):w", "(x + w + z)^2"])
    inference = rng.choice(INFERENCE).format(rng.choice(ATOMS))
    return config | rng.choice(
        [
            {"variables": variables | {"w": text}},
            {"variables": variables | {"w": text}, "model": f"y ~ {terms}"},
            {"variables": variables | {"y": text}, "model": rng.choice(["y ~ x", "log(y) ~ x + C(g)"])},
            {"model": f"y ~ x + I({text})"},
            {"parameters": {"n": 12, "a": rng.choice([text, f"linspace(0, {text}, 2)"])}},
            {rng.choice(["keep", "exclude", "seed", "level", "quantiles"]): text},
            {rng.choice(["truth", "contrasts"]): {rng.choice("xc"): text}},
            {"estimators": {"ols": {"inference": [inference]}}},
        ]
    )


def mutated(seed):
    rng = random.Random(seed)
    text = rng.choice(CONFIGS)
    start = text.index("parameters:")
    pattern, pieces = rng.choice([(r"\b[\d.]+", NUMBERS), (r"\b[\d.]+", NUMBERS), (r"\w+|\W", PIECES)])
    spot = rng.choice(list(re.compile(pattern).finditer(text, start)))
    return text[: spot.start()] + rng.choice(pieces) + text[spot.end() :]


def outcome(config, run=True):
    """Any exception but an InputError, and any warning but that of an unused name, is raised."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*nothing uses")
        try:
            study = read_study(config)
            manifest_of(study)
            if not run or sum(scenario.n for scenario in study.scenarios) > 5000:
                return "read"
            olssim.run(config, jobs=1, replications=3)
        except InputError:
            return "refused"
    return "ran"
