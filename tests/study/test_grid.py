"""Parameters, alternatives, cases, exclusions and changes from the command line."""

import pytest
from study.examples import TEXT, edited, grid, refusal

from olssim.study.config import read_study

BASE = {"variables": {"x": "normal()", "y": "x + normal()"}, "model": "y ~ x"}
CASES = BASE | {
    "parameters": {"n": [10, 20]},
    "cases": {
        "plain": None,
        "two tails": {"variables": {"y": {"light": "x + normal()", "heavy": "x + t(3)"}}},
        "one-sided": {"parameters": {"n": 30, "b": [1, 2]}, "variables": {"y": "b*x"}, "model": "y ~ x - 1"},
    },
}
ALL = [
    ("plain", 10, None, None),
    ("plain", 20, None, None),
    ("two tails", 10, "light", None),
    ("two tails", 10, "heavy", None),
    ("two tails", 20, "light", None),
    ("two tails", 20, "heavy", None),
    ("one-sided", 30, None, 1),
    ("one-sided", 30, None, 2),
]


def with_parameters(**parameters):
    return BASE | {"parameters": parameters}


def test_lists_are_crossed_with_the_last_changing_fastest():
    study = read_study(with_parameters(n=[10, 20], a=[0, 1], b=3))
    assert grid(study, "n", "a", "b") == [(10, 0, 3), (10, 1, 3), (20, 0, 3), (20, 1, 3)]
    assert [scenario.number for scenario in study.scenarios] == [1, 2, 3, 4]
    assert study.axes == ["n", "a"]


def test_a_derived_parameter_follows_those_it_uses():
    study = read_study(with_parameters(n="m*G", G=[2, 5], m=[5, "G"]))
    assert grid(study, "G", "m", "n") == [(2, 5, 10), (2, 2, 4), (5, 5, 25)]


def test_a_count_may_be_off_by_rounding():
    assert read_study(with_parameters(n="0.07*100")).scenarios[0].n == 7


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("linspace(-0.9, 0.9, 7)", [-0.9, -0.6, -0.3, 0, 0.3, 0.6, 0.9]),
        ("linspace(n, 0, 3)", [10, 5, 0]),
        ("linspace(1e-20, 1, 3)", [1e-20, 0.5, 1]),
        (["linspace(0, 1, 3)", 5], [0, 0.5, 1, 5]),
    ],
)
def test_linspace(text, values):
    assert grid(read_study(with_parameters(n=10, a=text)), "a") == [(value,) for value in values]


def test_cases_are_laid_over_the_top_level_name_by_name():
    study = read_study(CASES)
    assert grid(study, "case", "n", "y", "b") == ALL
    assert study.scenarios[-1].equations == {"x": "normal()", "y": "b*x"}
    assert [s.estimators[0].layout.terms for s in study.scenarios[5:7]] == [("Intercept", "x"), ("x",)]


@pytest.mark.parametrize(
    ("condition", "gone"),
    [
        ("n == 10", [0, 2, 3]),
        ("n > 10 & y == heavy", [5]),
        ("n == 10 and y == 'light' or b == 2", [2, 7]),
        ('case == "two tails"', [2, 3, 4, 5]),
        ("case == one-sided", [6, 7]),
        ('not case == "plain"', [2, 3, 4, 5, 6, 7]),
        ("b != 1", [7]),
        ('y != "light"', [3, 5]),
        ("n*b > 40", [7]),
        (["n == 20", "b == 1"], [1, 4, 5, 6]),
    ],
)
def test_exclude(condition, gone):
    study = read_study(CASES | {"exclude": condition})
    assert grid(study, "case", "n", "y", "b") == [point for j, point in enumerate(ALL) if j not in gone]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ('y == "haevy"', "Did you mean 'heavy'?"),
        ("N == 10", "Did you mean 'n'?"),
        ("n = 10", "Compare with =="),
        ("y > 1", 'expected y == "label"'),
        ("i > 1", "expected a condition on the parameters"),
        ("n > 0", "leaves out every scenario"),
    ],
)
def test_bad_exclude(condition, words):
    error = refusal(CASES | {"exclude": condition})
    assert error.place.key == "exclude"
    assert words in error.message


def test_an_excluded_scenario_may_be_impossible(saved):
    study = read_study(saved(edited("sigma: 1", "sigma: [-1, 1]") + "exclude: sigma < 0"))
    assert grid(study, "sigma") == [(1,)]


def test_a_change_reaches_cases_and_derived_parameters():
    assert {s.n for s in read_study(CASES, parameters={"n": "50"}).scenarios} == {50}
    for value in ("[3, 4]", [3, 4], "linspace(3, 4, 2)"):
        assert grid(read_study(with_parameters(G=2, n="5*G"), parameters={"G": value}), "n") == [(15,), (20,)]


def test_settings_and_their_defaults(saved):
    study = read_study(saved(TEXT))
    assert (study.title, study.seed, study.replications, study.level) == ("study", 0, 10000, 0.95)
    path = saved(TEXT + "seed: 12345678901234567891\nreplications: 1e3\nlevel: 0.9\nquantiles: [0.05, 0.95]")
    study = read_study(path)
    assert (study.seed, study.replications, study.level) == (12345678901234567891, 1000, 0.9)
    assert study.quantiles == (0.05, 0.95)
    study = read_study(path, replications="50", seed=0)
    assert (study.seed, study.replications) == (0, 50)


def test_options_and_truth_follow_the_parameters():
    estimators = {
        "ridge": {"penalty": "n/10"},
        "own": {"method": "ols", "model": "y ~ x*i", "truth": {"i:x": 3}},
    }
    study = read_study(with_parameters(n=[10, 20]) | {"truth": {"x": "n/2"}, "estimators": estimators})
    assert [s.estimators[0].options for s in study.scenarios] == [(("penalty", 1),), (("penalty", 2),)]
    assert {term: node.data for term, node in study.scenarios[1].estimators[1].truth.items()} == {
        "x": 10,
        "x:i": 3,
    }


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (edited("normal(0, sigma)", "normal()"), "line 3, parameters.sigma: nothing uses 'sigma'"),
        (TEXT + "cases: {a: , b: {parameters: {N: 5}}}", "'N', so it changes no result. Did you mean 'n'?"),
        (
            TEXT + "cases: {a: , b: {variables: {ee: t(3)}}}",
            "'ee', so it changes no result. Did you mean 'e'?",
        ),
        (edited("groups(4)", "{few: groups(2), many: groups(5)}"), "nothing uses 'g'"),
    ],
)
def test_a_setting_that_changes_nothing_gets_a_note(saved, text, note):
    [found] = read_study(saved(text)).notes
    assert note in found


def test_a_block_is_used_through_its_columns(saved):
    text = TEXT + "cases: {a: {variables: {z: mvnormal(2), x: z1 + z2}}}"
    assert read_study(saved(text)).notes == ()
