"""What a study will do, as lines of text."""

from olssim.core.errors import listing
from olssim.report.rounding import trimmed
from olssim.report.wording import axis_values, counted, numbered, scenario_label, values_text, where_in_grid
from olssim.results.manifest import FitRecord, Manifest, Note
from olssim.results.notes import missing_truth_notes
from olssim.study.specification import Study

MOST_SCENARIOS = 24
MOST_TRUTHS = 6

# A number, or words for a truth that is not one number.
Truth = float | str


def scenario_lines(manifest: Manifest) -> list[str]:
    """Each scenario or, for a big grid, each axis."""
    if len(manifest.scenarios) <= MOST_SCENARIOS:
        return [scenario_label(manifest, scenario) for scenario in manifest.scenarios]
    axes = {axis: axis_values(manifest.scenarios, axis) for axis in manifest.axes}
    return [
        f"{axis} = {values_text(values, values, 'and')} ({counted(len(values), 'value')})"
        for axis, values in axes.items()
    ]


def estimator_lines(manifest: Manifest) -> list[str]:
    found: dict[str, dict[str, list[int]]] = {}
    for scenario in manifest.scenarios:
        for fit in scenario.fits:
            name = fit.label if fit.label == fit.method else f"{fit.label} ({fit.method})"
            name += f", with {listing(fit.inference, most=20)} SEs" if fit.inference else ""
            found.setdefault(name, {}).setdefault(fit.model, []).append(scenario.number)
    lines = []
    for name, models in found.items():
        places = [model + unless_everywhere(manifest, numbers) for model, numbers in models.items()]
        lines.append(f"{name}: {'; '.join(places)}")
    return lines


def unless_everywhere(manifest: Manifest, numbers: list[int]) -> str:
    if len(numbers) == len(manifest.scenarios):
        return ""
    listed = len(manifest.scenarios) <= MOST_SCENARIOS
    return f" in {numbered(numbers)}" if listed else f" {where_in_grid(manifest, numbers)}"


def truth_of(fit: FitRecord, term: str) -> Truth:
    truth = fit.truth.get(term, "none")
    return "varies by sample" if truth is None else truth


def truth_lines(manifest: Manifest) -> list[str]:
    """A line for each term, and for each estimator where estimators disagree about it."""
    found: dict[str, dict[str, dict[int, Truth]]] = {}
    for scenario in manifest.scenarios:
        for fit in scenario.fits:
            for term in fit.terms:
                found.setdefault(term, {}).setdefault(fit.label, {})[scenario.number] = truth_of(fit, term)
    lines = []
    for term, by_estimator in found.items():
        alike: dict[tuple[tuple[int, Truth], ...], list[str]] = {}
        for label, truths in by_estimator.items():
            alike.setdefault(tuple(truths.items()), []).append(label)
        for pairs, labels in alike.items():
            subject = term if len(alike) == 1 else f"{term}, for {listing(labels)}"
            lines.append(f"{subject}: {truths_text(manifest, dict(pairs))}")
    return lines


def truths_text(manifest: Manifest, truths: dict[int, Truth]) -> str:
    known = {truth for truth in truths.values() if not isinstance(truth, str)}
    scenarios: dict[str, list[int]] = {}
    span = f"from {trimmed(min(known), 10)} to {trimmed(max(known), 10)}" if len(known) > MOST_TRUTHS else ""
    for number, truth in truths.items():
        text = truth if isinstance(truth, str) else span or trimmed(truth, 10)
        scenarios.setdefault(text, []).append(number)
    return "; ".join(text + unless_everywhere(manifest, numbers) for text, numbers in scenarios.items())


def truth_notes(study: Study) -> list[Note]:
    found: dict[str, list[int]] = {}
    for scenario in study.scenarios:
        for text in dict.fromkeys(text for own in scenario.estimators for text in missing_truth_notes(own)):
            found.setdefault(text, []).append(scenario.number)
    return [Note(text, numbers) for text, numbers in found.items()]
