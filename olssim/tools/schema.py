"""A JSON Schema of configs, for editors. It checks keys and names; `olssim check` checks the rest."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from olssim.dgp.language.domains import Domain
from olssim.regression.diagnostics import STATISTICS
from olssim.regression.diagnostics.statistic import Statistic
from olssim.regression.estimators import METHODS
from olssim.regression.estimators.base import COMMON_KEYS, Method, Option
from olssim.regression.inference import COVARIANCE_TYPES
from olssim.regression.inference.covariance_types import CovarianceType
from olssim.results.measures.registry import MEASURES, QUANTILES
from olssim.study import dataset
from olssim.study.config import DEFAULTS, KEYS
from olssim.study.estimator_config import usable_kinds
from olssim.study.files.file_options import OPTIONS
from olssim.study.scenario_grid import CASE_KEYS

Schema = dict[str, Any]

SCALAR: Schema = {"type": ["string", "number", "boolean"]}
TEXT: Schema = {"type": ["string", "number", "boolean", "null"]}
FLAG: Schema = {"type": "boolean"}
BOUNDS: dict[Domain, Schema] = {
    Domain.POSITIVE: {"exclusiveMinimum": 0},
    Domain.NON_NEGATIVE: {"minimum": 0},
    Domain.PROBABILITY: {"minimum": 0, "maximum": 1},
    Domain.SHARE: {"exclusiveMinimum": 0, "exclusiveMaximum": 1},
    Domain.WHOLE: {"minimum": 0, "multipleOf": 1},
    Domain.COUNT: {"minimum": 1, "multipleOf": 1},
}
OPTION_KINDS = {
    "flag": "true or false",
    "column": "a variable or an expression",
    "weights": "an expression for the inverse variances",
    "terms": "terms, as on the right of a formula",
    "selection": "some of the model's terms",
    "anything": "a number, a text or a list",
}

# An editor splits [cr1(g, df=9)] and {x: normal(0, 2)} at their commas, where olssim does not. The pieces
# have brackets that do not balance.
BALANCED = r"^([^()]|\(([^()]|\([^()]*\))*\))*$"
SPLIT_LIST: Schema = {"type": "array", "contains": {"type": "string", "not": {"pattern": BALANCED}}}
SPLIT_KEYS: Schema = {r"\)": TEXT}


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def about(description: str, schema: Schema, default: Any = None) -> Schema:
    return {"description": description, **schema} | ({} if default is None else {"default": default})


def number(domain: Domain) -> Schema:
    """Or an expression."""
    return {"type": ["number", "string"], **BOUNDS.get(domain, {})}


def one_or_more(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def map_of(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value, "patternProperties": SPLIT_KEYS}


def only(properties: Schema) -> Schema:
    return map_of({}) | {"properties": properties, "additionalProperties": False}


def names(entries: Iterable[Method | CovarianceType | Statistic]) -> list[Schema]:
    return [about(f"{entry.formula} ({entry.citation})", {"const": entry.name}) for entry in entries]


def calls(entries: Mapping[str, CovarianceType | Statistic]) -> Schema:
    """Items such as hc3 and cr1(g)."""
    with_arguments = {"type": "string", "pattern": rf"^({'|'.join(entries)})\s*\("}
    item = {"anyOf": [*names(entries.values()), with_arguments]}
    return {"anyOf": [*one_or_more(item)["anyOf"], SPLIT_LIST]}


def option_schema(option: Option) -> Schema:
    value = {
        "number": number(option.domain),
        "flag": FLAG,
        "word": {"enum": list(option.words)},
        "terms": one_or_more(SCALAR),
        "selection": one_or_more(SCALAR),
        "anything": {},
    }.get(option.kind, SCALAR)
    kind = option.domain.value if option.kind == "number" else OPTION_KINDS.get(option.kind)
    description = " or ".join(filter(None, [kind, *option.words]))
    examples = {"examples": list(option.words)} if option.words else {}
    # A plug-in's default may be any object, or infinite, which JSON cannot hold.
    finite = isinstance(option.default, int | float) and abs(option.default) < float("inf")
    default = option.default if finite or isinstance(option.default, str) else None
    return about(f"{description[0].upper()}{description[1:]}.", value | examples, default)


def method_schema(method: Method, shared: Schema) -> Schema:
    own = {name: option for name, option in method.options.items() if option.kind != "sample"}
    default = "classical" if method.has_own_se else None
    inference = {"allOf": [ref(f"inference.{method.standard_errors}")]}
    common = shared | {
        "method": ref("method"),
        "inference": about("Standard errors or bootstraps, such as [hc3, cr1(g)].", inference, default),
        "statistics": ref("statistics"),
    }
    schema = only({name: option_schema(o) for name, o in own.items()} | {k: common[k] for k in COMMON_KEYS})
    required = [name for name, option in own.items() if option.required]
    return schema | ({"type": "object", "required": required} if required else {})


def estimators_schema() -> Schema:
    has_method = {"type": "object", "required": ["method"]}
    labelled = {
        name: about(method.formula, {"if": has_method, "then": ref("chosen"), "else": ref(f"method.{name}")})
        for name, method in METHODS.items()
    }
    by_label = {"type": "object", "properties": labelled, "additionalProperties": ref("chosen")}
    return {"anyOf": [by_label, *one_or_more(ref("method"))["anyOf"]]}


def chosen_schema() -> Schema:
    """An estimator that names its method."""
    branches = [
        {
            "if": {"properties": {"method": {"const": name}}, "required": ["method"]},
            "then": ref(f"method.{name}"),
        }
        for name in METHODS
    ]
    return {
        "type": "object",
        "required": ["method"],
        "properties": {"method": ref("method")},
        "allOf": branches,
    }


def data_schema() -> Schema:
    keys = {
        "file": about("The file's path, from the config's folder.", SCALAR),
        "resample": about("Draw n rows with replacement in each replication.", FLAG, False),
        "time": about(
            "The column that orders the rows, a panel's unit and time, or row.", one_or_more(SCALAR)
        ),
        "sha256": about("The digest that the file must have.", SCALAR),
    }
    for name, option in OPTIONS.items():
        keys[name] = about(option.metadata["about"], one_or_more(SCALAR) if option.default == () else SCALAR)
    settings = only({key: keys[key] for key in dataset.KEYS}) | {"type": "object", "required": ["file"]}
    return {"anyOf": [{"type": "string"}, settings]}


def precision_schema() -> Schema:
    wanted = number(Domain.POSITIVE)
    measures = {name: about(text, wanted) for name, text in MEASURES.items() if name not in QUANTILES}
    return only(measures) | {"patternProperties": {r"^(t_)?q\d": wanted}}


def key_schemas() -> Schema:
    parameters = map_of(one_or_more(number(Domain.FINITE)))
    parameters["properties"] = {"n": about("The number of rows.", one_or_more(number(Domain.FINITE)))}
    keys = {
        "title": about("The report's title; by default the file's name.", TEXT),
        "description": about("Text for the report.", TEXT),
        "seed": about("The seed of every random stream.", number(Domain.WHOLE)),
        "replications": about("Samples drawn in each scenario.", number(Domain.COUNT)),
        "level": about("The confidence level; tests reject at 1 - level.", number(Domain.SHARE)),
        "data": about("A table file whose columns are variables.", data_schema()),
        "parameters": about("name: a number or an expression. Lists are crossed into scenarios.", parameters),
        "variables": about(
            "name: an expression, or a map of label: expression.", map_of({"anyOf": [SCALAR, map_of(SCALAR)]})
        ),
        "exclude": about("Scenarios that meet a condition are left out.", one_or_more(SCALAR)),
        "keep": about("A condition; the other rows are dropped before fitting.", SCALAR),
        "model": about("A formula, such as y ~ x + z.", {"type": "string"}),
        "truth": about("term: its true value; by default read off the equation.", map_of(SCALAR)),
        "contrasts": about("label: a sum of multiples of terms, reported like a term.", map_of(SCALAR)),
        "terms": about("The terms to report; by default all.", one_or_more(SCALAR)),
        "quantiles": about("Probabilities at which to report estimates.", one_or_more(number(Domain.SHARE))),
        "estimators": about("A list of methods, or label: options.", estimators_schema(), ["ols"]),
        "precision": about("measure: the Monte Carlo SE wanted.", precision_schema()),
        "independent": about("Give each scenario its own random numbers.", FLAG, False),
    }
    case = only({key: keys[key] for key in CASE_KEYS})
    cases = {"type": ["object", "null"], "additionalProperties": case}
    keys["cases"] = about("label: settings that replace the top-level ones, name by name.", cases)
    for key, text in DEFAULTS.items():
        keys[key] |= {"default": int(text) if text.isdecimal() else float(text)} if text else {}
    return {key: keys[key] for key in KEYS}


def config_schema() -> Schema:
    """With the methods of the plug-ins that are loaded. Draft 7 is the one that editors all know."""
    keys = key_schemas()
    definitions = {
        "method": about("The method; by default the label.", {"anyOf": names(METHODS.values())}),
        "statistics": about("Statistics and tests of the whole model.", calls(STATISTICS)),
        "chosen": chosen_schema(),
    }
    for name, method in METHODS.items():
        definitions[f"method.{name}"] = method_schema(method, keys)
        definitions[f"inference.{method.standard_errors}"] = calls(
            {k: COVARIANCE_TYPES[k] for k in usable_kinds(method)}
        )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "olssim study",
        **only(keys),
        "type": "object",
        "definitions": definitions,
    }


def schema_text() -> str:
    return json.dumps(config_schema(), indent=1) + "\n"
