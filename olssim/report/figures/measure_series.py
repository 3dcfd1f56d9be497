"""One measure of one term, as a series over the scenarios for each estimator and inference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan, sqrt
from typing import Any, NamedTuple

from matplotlib.colors import to_rgb

from olssim.core.errors import listing
from olssim.report.figures.catalogue import NothingToDraw
from olssim.report.figures.grid import shown_of
from olssim.report.figures.options import Names, Numbers, named, one_named, scenarios_numbered
from olssim.report.figures.style import MARKERS, MOST_ESTIMATORS, Theme, estimator_looks
from olssim.report.truths import different_truths
from olssim.report.view import HEADINGS, Value, View, first_slope, leads_with_median
from olssim.results.manifest import ScenarioRecord

NAMES = HEADINGS | {
    "mse": "MSE",
    "relative_mse": "Relative MSE",
    "median_abs_error": "Median absolute error",
    "mean_se": "Mean SE",
    "sd_se": "SD of the SE",
    "model_se": "Model SE",
    "se_ratio": "Model SE / simulated SD",
    "se_failure_rate": "SE failure rate",
    "width": "Interval width",
    "size": "Test size",
    "rejection": "Rejection rate",
}
DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))]
# How far an estimator's further inference kinds move its colour towards black (below 0) or white.
SHADES = [0, -0.6, 0.35, -0.3]
NO_MOMENTS = ("mean", "bias", "relative_bias", "variance", "sd", "mse", "rmse", "efficiency", "relative_mse")


class Series(NamedTuple):
    """`values` and `exact` are by scenario number."""

    label: str
    style: dict[str, Any]
    values: dict[int, Value]
    exact: dict[int, float]

    def styled(self, **changes: Any) -> dict[str, Any]:
        return self.style | changes


@dataclass(frozen=True)
class Reading:
    """`scenarios` are those with a value, of the `asked` ones."""

    measure: str
    subject: str
    series: list[Series]
    scenarios: list[ScenarioRecord]
    asked: int
    reference: float | None
    caption: list[str]

    @property
    def name(self) -> str:
        return NAMES.get(self.measure, self.measure.replace("_", " ").capitalize())

    @property
    def title(self) -> str:
        return f"{self.name} for {self.subject}"

    @property
    def band_alpha(self) -> float:
        """Paler for many series, whose bands pile up."""
        return min(0.16, 0.6 / len(self.series))

    def values(self, scenarios: Iterable[ScenarioRecord]) -> list[Value]:
        return [one.values[s.number] for s in scenarios for one in self.series if s.number in one.values]

    def legend(self) -> list[tuple[str, dict[str, Any]]]:
        return [(one.label, one.style) for one in self.series]


def reference_of(measure: str, level: float) -> float | None:
    return {
        **dict.fromkeys(("coverage", "debiased_coverage"), level),
        **dict.fromkeys(("size", "rejection"), 1 - level),
        **dict.fromkeys(("miss_below", "miss_above"), (1 - level) / 2),
        **dict.fromkeys(("bias", "relative_bias", "median_bias", "exact_bias"), 0.0),
        **dict.fromkeys(("efficiency", "relative_mse", "se_ratio"), 1.0),
    }.get(measure)


def exact_value(measure: str, known: dict[tuple[str, str], Value]) -> float | None:
    if found := known.get((f"exact_{measure}", "")):
        return found.value
    bias, variance = known.get(("exact_bias", "")), known.get(("exact_variance", ""))
    if measure in ("mse", "rmse") and bias and variance:
        mse = bias.value * bias.value + variance.value
        return mse if measure == "mse" else sqrt(mse)
    return None


def usual_measure(scenarios: Sequence[ScenarioRecord], labels: list[str], intervals: bool) -> list[str]:
    """In order of preference. A study that compares inference kinds is about coverage."""
    fits = [fit for scenario in scenarios for fit in scenario.fits if fit.label in labels]
    heavy = any(fit.lacks_variance for fit in fits)
    errors = ["median_abs_error", "iqr"] if heavy else ["rmse", "sd"]
    intervals = intervals or any(len(fit.inference) > 1 for fit in fits)
    return [*(["coverage"] if intervals else []), *errors, "power", "median", "failure_rate"]


def series_style(colour: str, marker: str, place: int, theme: Theme) -> dict[str, Any]:
    shade = SHADES[place % len(SHADES)]
    mixed = tuple(part + abs(shade) * ((shade > 0) - part) for part in to_rgb(colour))
    return {
        "color": mixed,
        "marker": MARKERS[(MARKERS.index(marker) + place) % len(MARKERS)],
        "markerfacecolor": "white" if place else mixed,
        "markersize": 4.5,
        "linestyle": DASHES[place % len(DASHES)],
        "linewidth": 1.3 * theme.line,
    }


def choose_term(
    view: View, given: str | None, available: list[str], scenarios: Sequence[ScenarioRecord]
) -> tuple[str, dict[str, str]]:
    """The term to draw, and by estimator what stands in for it. Only the unasked focal term has stand-ins."""
    if given is not None:
        return one_named("term", given, view.results.summary["term"].unique()), {}
    if available and view.term not in available:
        return first_slope(available), {}
    fits = [fit for scenario in scenarios for fit in scenario.fits]
    stand_ins = {fit.label: view.focal_term(fit) for fit in fits}
    return view.term, stand_ins | {fit.label: view.term for fit in fits if view.term in fit.terms}


def read_measure(
    view: View,
    theme: Theme,
    measure: str | None,
    term: str | None,
    estimator: Names,
    inference: Names,
    scenario: Numbers,
    most_series: int = MOST_ESTIMATORS,
) -> Reading:
    asked = scenarios_numbered(view, scenario)
    labels = named("estimator", estimator, view.methods)
    summary = view.results.summary
    rows = summary[summary["scenario"].isin([s.number for s in asked]) & summary["estimator"].isin(labels)]
    kinds = named("inference", inference, filter(None, summary["inference"].unique()))
    rows = rows[rows["inference"].isin(["", *kinds])]
    if measure is not None:
        measure = one_named("measure", measure, summary["measure"].unique())
        rows = rows[rows["measure"] == measure]
    term, stand_ins = choose_term(view, term, list(rows["term"].unique()), asked)
    term_of = {label: stand_ins.get(label, term) for label in labels}
    rows = rows[rows["term"] == rows["estimator"].map(term_of).astype(object)]
    present = set(rows["measure"].unique())
    preferred = [measure] if measure else usual_measure(asked, labels, inference is not None)
    chosen = next((name for name in preferred if name in present), None)
    if chosen is None:
        raise NothingToDraw(
            f"the chosen scenarios, estimators and inference have no {preferred[0]} for {term}; "
            "this figure needs a measure that results.summary has for them."
        )
    rows = rows[rows["measure"] == chosen]

    found: dict[str, dict[str, dict[int, Value]]] = {label: {} for label in labels}
    columns = (rows[name].tolist() for name in ("estimator", "inference", "scenario", "value", "mcse"))
    for label, kind, number, value, mcse in zip(*columns, strict=True):
        found[label].setdefault(kind, {})[number] = Value(value, mcse)
    keys = [(label, kind, place) for label in labels for place, kind in enumerate(found[label])]
    # Every estimator gets a line before any gets a second.
    kept = sorted(sorted(keys, key=lambda key: key[2])[:most_series], key=keys.index)
    drawn = list(dict.fromkeys(label for label, _, _ in kept))
    look = estimator_looks(view.methods, drawn)
    series = []
    for label, kind, place in kept:
        values = found[label][kind]
        exact = {n: exact_value(chosen, view.values.get((n, label, term_of[label]), {})) for n in values}
        known = {number: value for number, value in exact.items() if value is not None}
        style = series_style(*look[label], place, theme)
        name = label if term_of[label] == term else f"{label} ({term_of[label]})"
        series.append(Series(f"{name}, {kind}" if kind else name, style, values, known))

    scenarios = [s for s in asked if any(s.number in one.values for one in series)]
    caption = shown_of(len(kept), len(keys), "series")
    if absent := [label for label in labels if not found[label]]:
        caption.append(f"No value for {listing(absent)}.")
    if chosen in ("efficiency", "relative_mse"):
        caption.append("Each is compared with its scenario's first estimator.")
    fits = [(s, fit) for s in scenarios for fit in s.fits if fit.label in drawn]
    caption += different_truths(view, (view.estimate(s, fit, term_of[fit.label]) for s, fit in fits))
    if any(map(leads_with_median, scenarios)):
        heavy = listing(dict.fromkeys(fit.label for _, fit in fits if fit.lacks_variance), most=3)
        if heavy and chosen in NO_MOMENTS:
            caption.append(f"Without a finite variance ({heavy}) this never settles: prefer median and IQR.")
        elif heavy and measure is None and chosen in ("median_abs_error", "iqr"):
            caption.append(f"Quantiles are used, since a finite variance is lacking ({heavy}).")
    if "failure" not in chosen and any(
        view.estimate(s, fit, term_of[fit.label]).is_partial(chosen, kind)
        for s, fit in fits
        for kind in found[fit.label]
    ):
        caption.append("Replications that failed are left out.")
    if any(isnan(value.mcse) for one in series for value in one.values.values()):
        caption.append("Some values have no Monte Carlo SE.")
    subject = view.subject_of(term) if any(term in fit.terms for _, fit in fits) else term
    reference = reference_of(chosen, view.manifest.level)
    return Reading(chosen, subject, series, scenarios, len(asked), reference, caption)
