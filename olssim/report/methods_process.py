"""The methods section's account of the scenarios, their equations and their estimands."""

from pathlib import PurePath

from olssim.report.findings import grouped
from olssim.report.methods_notation import expression_key, model_key
from olssim.report.methods_prose import (
    Section,
    Settings,
    all_of,
    code,
    entries,
    equation,
    fitting_clauses,
    quoted,
    sentence,
    written,
)
from olssim.report.rounding import trimmed
from olssim.report.view import View
from olssim.report.wording import counted
from olssim.results.manifest import FitRecord
from olssim.study.dataset import data_settings
from olssim.study.files.file_options import OPTIONS

MOST_TRUTHS = 6
NOT_EXPRESSIONS = ("title", "description", "data")


def process(view: View, config: Settings) -> Section:
    cases = {label: case.map("settings") for label, case in entries(config, "cases").items()}
    layers = [config, *cases.values()]
    text = f"We simulated {counted(len(view.manifest.scenarios), 'scenario')}"
    if len(view.manifest.scenarios) > 1 or "exclude" in config:
        text += ": every combination of the values and alternatives given here"
        if cases:
            text += ", within each case"
    if "exclude" in config:
        conditions = all_of((code(written(item)) for item in config["exclude"].items()), "or")
        text += f", except those with {conditions}"
    text += ". Each sample had `n` rows."
    if parameters := _parameters(config):
        text += f" {sentence(parameters)}"
    if any(
        "linspace" in entry.words() for layer in layers for entry in entries(layer, "parameters").values()
    ):
        text += " `linspace` gives evenly spaced values from its first argument to its second; its third is"
        text += " their number."
    if "data" in config:
        text += f" {_data(data_settings(config['data']))}"
    items = [sentence([clause]) for clause in _variables(config)]
    if items or cases:
        text += " The variables were generated as follows."
    if cases:
        text += " What a case sets replaces the general setting of that name."
    for label, case in cases.items():
        changes = [*_parameters(case), *_variables(case), *fitting_clauses(case)]
        items.append(f"In the case {quoted(label)}, {'; '.join(changes) or 'nothing was changed'}.")
    if key := expression_key(_expressions(config)):
        items.append(
            "Notation: each mention of a distribution is a new, independent draw for each row; "
            f"{'; '.join(key)}."
        )
    return Section("Data-generating process", text, items)


def _expressions(config: Settings) -> list[str]:
    return [text for key, entry in config.items() if key not in NOT_EXPRESSIONS for text in entry.texts()]


def _parameters(layer: Settings) -> list[str]:
    clauses = []
    for name, entry in entries(layer, "parameters").items():
        values = [written(item) for item in entry.items()]
        if len(values) == 1 and "linspace" not in entry.words():
            clauses.append(f"we set {code(f'{name} = {values[0]}')}")
        else:
            shown = [value if _is_number(value) else code(value) for value in values]
            clauses.append(f"{code(name)} took the values {all_of(shown)}")
    return clauses


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _variables(layer: Settings) -> list[str]:
    clauses = []
    for name, entry in entries(layer, "variables").items():
        if isinstance(entry.value, dict):
            options = [f"{equation(name, own)} ({quoted(label)})" for label, own in entry.value.items()]
            clauses.append(f"in turn, {all_of(options)}")
        else:
            clauses.append(equation(name, entry))
    return clauses


_READING_WORDS = {"decimal": "decimal mark", "short_rows": "short rows", "sha256": "SHA-256"}


def _data(data: Settings) -> str:
    details = []
    for key in (key for key in (*OPTIONS, "sha256") if key in data):
        values = data[key].items() if isinstance(data[key].value, list) else [data[key]]
        details.append(f"{_READING_WORDS.get(key, key)} {' and '.join(code(written(x)) for x in values)}")
    text = f"The columns of the file {code(PurePath(data['file'].text()).name)}"
    if details:
        text += f" ({', '.join(details)})"
    if "resample" in data and data["resample"].flag():
        return f"{text} were variables, and each sample drew `n` of its rows with replacement."
    text += " were variables, held fixed in every sample."
    if "time" in data and written(data["time"]) == "row":
        text += " The file's order was taken as the order in time."
    elif "time" in data:
        columns = " and ".join(code(written(item)) for item in data["time"].items())
        text += (
            f" The rows were ordered by {columns}. Lags counted periods, a lag to an absent period had no "
            "value, and any autoregression started afresh after one."
        )
    return text


def estimands(view: View, config: Settings) -> Section:
    fits = [fit for scenario in view.scenarios for fit in scenario.fits]
    layers = [case.map("settings") for case in entries(config, "cases").values()]
    layers += estimator_settings(config).values()
    sentences = []
    if clauses := fitting_clauses(config):
        sentences.append(sentence(clauses))
    if any(fitting_clauses(layer) for layer in layers):
        sentences.append("Where an estimator has its own setting, or else a case has, that one applied.")
    key = ["a model has an intercept unless it says `- 1` or `0 +`", *model_key([fit.model for fit in fits])]
    sentences.append(sentence(key))
    if "terms" in config:
        terms = all_of(code(written(item)) for item in config["terms"].items())
        sentences.append(f"Of the models' terms, we report {terms}.")
    if any(entries(layer, "truth") for layer in [config, *layers]):
        sentences.append(
            "A true value that is set is computed before any rows are dropped; any other follows from the "
            "equations."
        )
    else:
        sentences.append("The true values follow from the equations.")
    sentences.append(f"The main estimand is that for {code(view.term)}.")
    return Section("Estimands", " ".join(sentences), [_truths(term, fits) for term in view.terms])


def _truths(term: str, fits: list[FitRecord]) -> str:
    by_label = grouped((fit for fit in fits if term in fit.terms), lambda fit: fit.label)
    by_truth = grouped(by_label, lambda label: _truth(term, by_label[label]))
    if len(by_truth) == 1:
        return f"{code(term)}: the true value is {next(iter(by_truth))}."
    parts = [f"{truth} for {all_of(map(code, labels))}" for truth, labels in by_truth.items()]
    return f"{code(term)}: the true value is {'; '.join(parts)}."


def _truth(term: str, fits: list[FitRecord]) -> str:
    known = sorted({truth for fit in fits if (truth := fit.truth.get(term)) is not None})
    truths = list(dict.fromkeys(trimmed(truth, 6) for truth in known))
    several = len(truths) > 1
    if len(truths) > MOST_TRUTHS:
        truths = [f"between {truths[0]} and {truths[-1]}"]
    if any(fit.truth_varies(term) for fit in fits):
        truths.append("different in each sample")
    if any(term not in fit.truth for fit in fits):
        truths.append("unknown")
    return all_of(truths, "or") + (" (by scenario)" if several or len(truths) > 1 else "")


def estimator_settings(config: Settings) -> dict[str, Settings]:
    """By label. Empty where `estimators` is only a list of names."""
    section = config.get("estimators")
    if section is None or not isinstance(section.value, dict):
        return {}
    return {label: entry.map("options") for label, entry in section.value.items()}
