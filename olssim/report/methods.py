"""A methods section for a paper, from which the study's config can be written again."""

from math import sqrt
from pathlib import PurePath

from olssim.core.errors import Place
from olssim.report.findings import is_test_only
from olssim.report.methods_estimators import estimators
from olssim.report.methods_process import estimands, process
from olssim.report.methods_prose import Section, Settings, all_of, code, entries, written
from olssim.report.performance import columns_for, split_by_lead
from olssim.report.rounding import level_text, significant
from olssim.report.view import View, leads_with_median
from olssim.report.wording import counted, replications_text
from olssim.results.measures.registry import MEASURES
from olssim.study.yaml_text import from_text


def methods_section(view: View) -> list[Section]:
    if view.manifest.imported:
        return [imported(view), measures(view, {}), replications(view, {}), software(view)]
    # The stored text, and not the study: its plug-ins and data file may be gone.
    config = from_text(view.results.config, Place("config")).map("a study")
    return [
        process(view, config),
        estimands(view, config),
        estimators(view, config),
        measures(view, config),
        replications(view, config),
        software(view),
    ]


def imported(view: View) -> Section:
    text = (
        "The estimates were read from a table, which does not say how the samples were drawn or fitted. "
        "Means, variances and their Monte Carlo SEs assume independent replications, and estimates whose "
        "moments exist; with very heavy tails, read the median and the IQR in "
        f"{_summary_file(view)}."
    )
    return Section("Source", text, [f"`{role}`: {found}." for role, found in view.manifest.imported.items()])


def _summary_file(view: View) -> str:
    return "tables/summary.csv" if view.manifest.partial else "summary.csv"


def measures(view: View, config: Settings) -> Section:
    estimates = view.focal(view.scenarios) + view.others(view.scenarios)
    columns = (columns_for(view, part, lead, in_full=True) for lead, part in split_by_lead(estimates))
    shown = {column.measure for own in columns for column in own} | {"rejection"}
    names = [name for name in MEASURES if name in shown and name != "truth"]
    level = level_text(view.manifest.level)
    text = (
        f"An estimate's error is the estimate less the truth. Intervals have a nominal level of {level}, "
        f"and tests of {level_text(round(1 - view.manifest.level, 12))}. "
    )
    if view.manifest.imported:
        text += "A missing value was counted as a failure"
    else:
        text += "A failed fit was counted and never redrawn"
    text += ", and each measure uses the replications that have it."
    if any(map(leads_with_median, view.scenarios)):
        text += " Where an estimator has no finite variance, we report medians and the interquartile range."
    if any(is_test_only(view, kind) for estimate in estimates for kind in estimate.fit.inference):
        text += " `wild` gives no interval, so its coverage is the share of its tests that accept the truth."
    if "quantiles" in config:
        probabilities = all_of(map(written, config["quantiles"].items()))
        text += f" The quantiles of the estimates and of their t statistics at {probabilities} are in "
        text += f"{_summary_file(view)}."
    names += [name for name in entries(config, "precision") if name not in names and name in MEASURES]
    if not view.results.verdicts.empty:
        text += (
            " Gauss-Markov verdicts were derived from the equations, except where a verdict's reason names "
            "the simulation as its evidence."
        )
    present = set(view.results.summary["measure"].unique())
    return Section("Performance measures", text, [f"`{n}`: {MEASURES[n]}." for n in names if n in present])


def replications(view: View, config: Settings) -> Section:
    manifest, counts = view.manifest, [scenario.replications for scenario in view.scenarios]
    size = replications_text(counts)
    text = f"Each scenario had {size}" + ("." if manifest.imported else f", with seed {manifest.seed}.")
    if precision := entries(config, "precision"):
        targets = all_of(f"{written(entry)} for {code(name)}" for name, entry in precision.items())
        text += (
            f" Replications were added until every Monte Carlo standard error was at most {targets}, "
            f"or until they reached the limit of {manifest.replications:,}."
        )
    if "independent" in config and config["independent"].flag():
        text += " Each scenario had its own, independent random numbers."
    elif len(manifest.scenarios) > 1 and not manifest.imported:
        text += " The scenarios shared their random numbers, so comparisons between them are paired."
    if manifest.partial:
        text += f" The run is unfinished: {manifest.replications:,} were planned."
    points = 100 * sqrt(manifest.level * (1 - manifest.level) / min(counts))
    text += (
        f" With {counted(min(counts), 'replication')}, a coverage of {level_text(manifest.level)} has a "
        f"Monte Carlo standard error of {significant(points, 2)} percentage points."
    )
    estimates = view.focal(view.scenarios)
    reported = estimates + view.others(view.scenarios)
    if any(e.is_partial("coverage", kind) for e in reported for kind in e.fit.inference):
        text += " Where failures left fewer replications, it is larger."
    subject = view.subject.replace(view.term, code(view.term)) if "`" in view.term else view.subject
    for by_median, part in split_by_lead([e for e in estimates if e.term == view.term]):
        measure = "median_bias" if by_median else "bias"
        biases = [estimate.get(measure) for estimate in part]
        if known := [bias.mcse for bias in biases if bias and bias.mcse > 0]:
            text += (
                f" The largest Monte Carlo standard error of a reported {measure.replace('_', ' ')} "
                f"in {subject} was {significant(max(known), 1)}."
            )
    return Section("Replications", text)


def software(view: View) -> Section:
    versions = [f"{name} {version}" for name, version in view.manifest.versions.items()]
    if view.manifest.imported:
        return Section("Software", f"The measures were computed with {all_of(versions)}.")
    text = f"We used {all_of(versions)}. Random numbers came from NumPy's SFC64 generator."
    if files := [code(PurePath(file).name) for file in view.manifest.plugin_files]:
        text += f" Our own functions are defined in {all_of(files)}."
    return Section("Software", text)
