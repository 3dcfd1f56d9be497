"""Configs as people type and save them."""

import numpy as np
import pytest
from study.examples import TEXT, edited, grid, meaning, refusal

from olssim.cli.bundled import study_files
from olssim.study.config import read_study

SAME = {
    "byte-order mark": "\ufeff" + TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no final newline": TEXT.rstrip(),
    "trailing spaces": TEXT.replace("\n", "  \n"),
    "comments": TEXT.replace("\n", "  # 1,000 (or so\n"),
    "document marker": "---\n" + TEXT,
    "no-break indentation": TEXT.replace("  ", "\xa0\xa0"),
    "no-break space after colons": TEXT.replace(": ", ":\xa0"),
    "no-break spaces everywhere": TEXT.replace(" ", "\xa0"),
    "quoted number": edited("n: 20", 'n: "20"'),
    "list of one": edited("n: 20", "n: [20]"),
    "continued line": edited("2*x + e", "2*x\n     + e"),
    "typographic minus": edited("1 + 2*x", "1 \N{MINUS SIGN} -2*x"),
    "one method": TEXT + "estimators: ols",
    "methods as a map": TEXT + "estimators:\n  ols:",
    "inference without brackets": TEXT + "estimators: {ols: {inference: classical}}",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_other_ways_of_writing_mean_the_same(saved, text):
    assert meaning(read_study(saved(text))) == meaning(read_study(saved(TEXT)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e4", [10000]),
        ("1e-3", [0.001]),
        ("010", [10]),
        (".5", [0.5]),
        ("1_000", [1000]),
        ("[25,100]", [25, 100]),
        ("[100,200,400]", [100, 200, 400]),
        ("[0,0.5,1]", [0, 0.5, 1]),
        ("[0,0.5, 1]", [0, 0.5, 1]),
        ("[0.5,0.05]", [0.5, 0.05]),
        ("[1,2,\n    3,4]", [1, 2, 3, 4]),
        ("[2, 500,]", [2, 500]),
        ("[1 - 0.5, 2-1]", [0.5, 1]),
        ("[max(1, min(2, 3)), 4]", [2, 4]),
        ("\n    - 1  # not 1,000\n    - 2", [1, 2]),
    ],
)
def test_numbers(saved, text, values):
    study = read_study(saved(edited("sigma: 1", f"sigma: {text}")))
    assert grid(study, "sigma") == [(value,) for value in values]


@pytest.mark.parametrize("version", ["", "%YAML 1.1\n---\n"])
def test_words_stay_words(saved, version):
    text = edited("e: normal(0, sigma)", "e: {no: normal(), on: t(3), 010: t(4), null: t(5)}")
    study = read_study(saved(f"{version}{text}title: no\nestimators: {{2sls: {{method: ols}}}}"))
    assert study.title == "no"
    assert grid(study, "e") == [("no",), ("on",), ("010",), ("null",)]
    assert list(study.scenarios[0].variables) == ["g", "x", "e", "y"]
    assert study.scenarios[0].estimators[0].label == "2sls"


@pytest.mark.parametrize(
    "number", ["[1,000]", "[2,500]", "[1, 000]", "[500, 1,500]", "[500,1,000]", "10,000", "0,5", "[0,05]",
               "[0,5, 0,9]", "[1,5, 2,7]", "[1,5; 2,7]", "max(1,000, 2)", "\n    - 1,000"]
)  # fmt: skip
def test_a_comma_inside_a_number_is_named(saved, number):
    error = refusal(saved(edited("sigma: 1", f"sigma: {number}")))
    assert error.place.key == "parameters.sigma"
    assert "found a comma" in error.message


@pytest.mark.parametrize(
    "text",
    [
        edited("n: 20", "n: [1,000]"),
        edited("\n  n: 20\n  sigma: 1", " {n: 20, sigma: 1,000}"),
        edited("normal()", "choice([1,500, 2,500])"),
        TEXT + "replications: 10,000",
        TEXT + "estimators: {ridge: {penalty: 0,5}}",
    ],
)
def test_a_comma_inside_a_number_is_named_anywhere(saved, text):
    assert "found a comma" in refusal(saved(text)).message


@pytest.mark.parametrize("numbers", ["[0.9 -0.5]", "[2 -1, 3]", "\n    -10\n    -20"])
def test_a_lost_comma_is_not_a_subtraction(saved, numbers):
    error = refusal(saved(edited("sigma: 1", f"sigma: {numbers}")))
    assert "expected a comma between the numbers" in error.message


def test_commas_in_calls_do_not_split_lists_or_maps(saved):
    text = edited("normal(0, sigma)", "{wide: normal(0, 2), mixed: mixture(t(3), normal(0, 3), p=0.1)}")
    study = read_study(saved(text + "estimators: {ols: {inference: [cr1(g, df=normal), hc3]}}"))
    assert [s.equations["e"] for s in study.scenarios] == [
        "normal(0, 2)",
        "mixture(t(3), normal(0, 3), p=0.1)",
    ]
    requests = study.scenarios[0].estimators[0].inference
    assert [(r.label, r.df) for r in requests] == [("cr1(g, df=normal)", np.inf), ("hc3", None)]


def test_anchors_and_merges(saved):
    text = TEXT + "estimators:\n  a: &base {method: huber, k: 1}\n  b: {<<: *base, k: 2}"
    estimators = read_study(saved(text)).scenarios[0].estimators
    assert [(e.method, e.options) for e in estimators] == [("huber", (("k", 1),)), ("huber", (("k", 2),))]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (edited("  x:", "\tx:"), 6, "found a tab"),
        (edited("  e:", "  x:"), 7, "'x' is given twice (first in line 6)"),
        (TEXT + "model: y ~ 1", 10, "'model' is given twice (first in line 9)"),
        (edited("  e:", "    e:"), 7, "check the indentation"),
        (edited("  e:", " e:"), 7, "check its indentation"),
        (edited("  e: ", "  e = "), 7, "expected a colon and a space"),
        (edited("n: 20", "n: [20, 30"), 2, "expected ',' or ']'"),
        (edited("x: normal()", 'x: "normal()'), 6, "quoted"),
        (edited("normal(0, sigma)", "{a: choice([1, 2]), b: t(3)}"), 7, "quote it"),
        (edited("1 + 2*x", "- 2*x"), 8, "quote the value"),
        (edited("normal(0, sigma)", "! (x > 0)"), 7, "found the tag !;"),
        (TEXT + "title: OLS: a study", 10, "quote text that has a colon"),
        (TEXT + "estimators: {ridge: {penalty:5}}", 10, "expected a colon and a space"),
        (f"```yaml\n{TEXT}```", 1, "Markdown code fence"),
        (TEXT + "---\n" + TEXT, 10, "single document"),
        ((TEXT + "title: Größe").encode("cp1252"), 10, "not UTF-8"),
        (TEXT.encode("utf-16"), 1, "not UTF-8"),
        ("# nothing yet\n", None, "is empty"),
        ("%YAML 1.3\n---\n" + TEXT, None, "not valid YAML"),
        ("title: &a [*a]", 1, "too large"),
        ("x,y\n1,2\n", 1, "expected a study"),
    ],
)
def test_yaml_slips(saved, text, line, words):
    path = saved(text)
    error = refusal(path)
    assert (error.place.file, error.place.line) == (str(path), line)
    assert words in error.message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("normal()", '__import__("os").mkdir("ran")'),
        ("normal()", 'open("ran", "w")'),
        ("normal()", "i.__class__"),
        ("normal()", '!!python/object/apply:os.mkdir ["ran"]'),
        ("normal()", "!!python/object:os.PathLike {}"),
        ("y ~ x", 'y ~ I(__import__("os").mkdir("ran"))'),
        ("y ~ x", "y ~ i.__class__"),
        ("y ~ x", 'open("ran", "w") ~ x'),
    ],
)
def test_a_config_runs_no_code(saved, tmp_path, monkeypatch, old, new):
    monkeypatch.chdir(tmp_path)
    assert refusal(saved(edited(old, new))).place.key in ("variables.x", "model")
    assert not (tmp_path / "ran").exists()


def test_a_missing_file_suggests_its_neighbour(saved):
    path = saved(TEXT)
    assert f"Did you mean '{path}'?" in refusal(path.with_suffix("")).message


@pytest.mark.parametrize(
    "text",
    ["<script>", "$x_1 & 5%$", "=1+1", "../a", "null", "<<", "1e3", "a: b # c", "! é 壁", "a\nb", "a:\xa0b"],
)
def test_text_stays_text_through_the_stored_config(saved, text):
    config = {"title": text, "parameters": {"n": 9}, "variables": {"y": {text: "t(3)"}}, "model": "y ~ 1"}
    again = read_study(saved(read_study(config).config))
    assert (again.title, again.scenarios[0].values["y"]) == (text, text)


@pytest.mark.parametrize("name", study_files())
def test_the_stored_config_is_the_same_study(saved, name):
    study = read_study(study_files()[name], replications=50, seed=7, parameters={"n": "[100, 200]"})
    assert meaning(read_study(saved(study.config))) == meaning(study)
    assert study.notes == ()


def test_the_stored_config_has_the_defaults(saved):
    stored = read_study(saved(TEXT, "lecture 3.yaml")).config
    assert stored.startswith("title: lecture 3\nseed: 0\nreplications: 10000\nlevel: 0.95\n")


def test_a_dict_means_the_same_as_a_file(saved):
    config = {
        "parameters": {"n": np.int64(20), "sigma": np.array([1.0])},
        "variables": {"g": "groups(4)", "x": "normal()", "e": "normal(0, sigma)", "y": "1 + 2*x + e"},
        "model": "y ~ x",
    }
    assert meaning(read_study(config)) == meaning(read_study(saved(TEXT)))
    assert str(refusal(config | {"model": print})).startswith("config, model: found a builtin")
