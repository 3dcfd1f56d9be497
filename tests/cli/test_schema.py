"""The schema accepts what olssim accepts, as an editor parses it, and catches the usual slips."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML
from typer.testing import CliRunner

from olssim.cli import app
from olssim.cli.bundled import SCHEMA, study_files
from olssim.core.errors import InputError
from olssim.regression.estimators import METHODS
from olssim.runner.precision import check_measures
from olssim.study.config import read_study
from olssim.study.plugins.loading import load_file
from olssim.tools.schema import config_schema

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
STUDY = "parameters: {n: 20}\nvariables: {g: groups(5), x: normal(0, 2), y: x + normal()}\nmodel: y ~ x\n"
VALIDATOR = Draft7Validator(config_schema())


def parsed(text):
    return YAML(typ="safe", pure=True).load(text)


def read(text, folder):
    (folder / "study.yaml").write_text(text, "utf-8")
    check_measures(study := read_study(folder / "study.yaml"))
    return study


def test_the_schema_is_valid_and_describes_every_key():
    schema = config_schema()
    Draft7Validator.check_schema(schema)
    assert all(key["description"] for key in schema["properties"].values())
    assert schema["properties"]["replications"]["default"] == 10000
    assert schema["definitions"]["method.huber"]["properties"]["k"]["default"] == 1.345


@pytest.mark.parametrize("name", study_files())
def test_bundled_studies(name):
    VALIDATOR.validate(parsed(study_files()[name]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_manuals_examples_with_their_pages_plug_ins(page, tmp_path):
    text = page.read_text("utf-8")
    studies = re.findall(r"```yaml\n(.*?)```", text, re.S)
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", text, re.S) if studies else ():
        if "@olssim.estimator" in code:
            (tmp_path / name).write_text(code, "utf-8")
            load_file(tmp_path / name)
    for study in studies:
        Draft7Validator(config_schema()).validate(parsed(study))


def test_every_method_under_its_own_label_and_another():
    for name, method in METHODS.items():
        VALIDATOR.validate({"estimators": {name: method.example, "a": {"method": name, **method.example}}})


@pytest.mark.parametrize(
    "lines",
    [
        "estimators: huber",
        "estimators: {ols: {method: huber, k: n/10}}",
        "estimators: {ols: {inference: [cr1(g, df=normal), hc3], statistics: [wald(Intercept, x), r2]}}",
        "estimators: {ols: {inference: [cr1(groups(4), df=sqrt(n))]}}",
        "estimators: {ols: {inference: cr1(g, df=3), keep: true}, lad: {inference: []}}",
        "replications: 1e4\nquantiles: 0.05\nprecision: {q0.05: 0.1, bias: 1e-2}",
        "cases: {plain: , large: {parameters: {n: 50}}}",
    ],
)
def test_what_olssim_reads_is_valid(lines, tmp_path):
    stored = read(STUDY + lines, tmp_path).config
    VALIDATOR.validate(parsed(STUDY + lines))
    VALIDATOR.validate(parsed(stored))


@pytest.mark.parametrize(
    "lines",
    [
        "replicates: 100",
        "level: 95",
        "estimators: [ols, hubber]",
        "estimators: {ols: {k: 2}}",
        "estimators: {mine: {method: huber, tau: 0.5}}",
        "estimators: {mine: }",
        "estimators: {wls: }",
        "estimators: {quantile: {tau: 50}}",
        "estimators: {ols: {inference: [hc9]}}",
        "estimators: {huber: {inference: [cr1(g)]}}",
        "estimators: {ols: {statistics: [rsquared]}}",
        "precision: {covrage: 0.01}",
        "cases: {a: {seed: 1}}",
        "data: {path: a.csv}",
    ],
)
def test_slips_that_olssim_refuses_are_not(lines, tmp_path):
    assert not VALIDATOR.is_valid(parsed(STUDY + lines))
    with pytest.raises(InputError):
        read(STUDY + lines, tmp_path)


def test_the_command_adds_a_plug_in(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("import olssim\n@olssim.estimator\ndef cut(X, y, share=0.1, most=float('inf')): ...\n")
    printed = CliRunner().invoke(app, ["schema", "--plugin", str(plugin)]).stdout
    validator = Draft7Validator(json.loads(printed, parse_constant=pytest.fail))
    assert validator.is_valid({"estimators": {"cut": {"share": 0.2}}})
    assert not validator.is_valid({"estimators": {"cut": {"shared": 0.2}}})


def test_init_points_a_study_to_the_schema_and_replaces_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(app, ["init", "panel"])
    named = Path("panel.yaml").read_text("utf-8").splitlines()[0].partition("$schema=")[2]
    assert json.loads(Path(named).read_bytes()) == config_schema()
    assert SCHEMA not in CliRunner().invoke(app, ["init", "curve"]).stdout
    Path(SCHEMA).write_text("mine")
    assert "stays as it is" in CliRunner().invoke(app, ["init", "outliers"]).stdout
    assert Path(SCHEMA).read_text() == "mine"
