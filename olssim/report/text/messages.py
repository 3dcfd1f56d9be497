"""Failures and notes, as sentences."""

from olssim.core.errors import listing
from olssim.report.wording import counted, which_scenarios
from olssim.results.manifest import Manifest, Note
from olssim.results.results import ResultTables


def failure_messages(results: ResultTables) -> list[str]:
    """One for each estimator, reason and kind of standard error; those that fail alike share one.
    The highest share of failures comes first."""
    manifest = results.manifest
    statistics = {
        name for scenario in manifest.scenarios for fit in scenario.fits for _, name in fit.statistics
    }
    kinds: dict[tuple[str, str, str], list[str]] = {}
    by = ["estimator", "inference", "reason", results.failures["term"].isin(statistics).rename("statistic")]
    counts = {scenario.number: scenario.replications for scenario in manifest.scenarios}
    failures = results.failures.assign(
        share=results.failures["count"] / results.failures["scenario"].map(counts)
    )
    cells = ["scenario", "estimator", "term"]
    unestimated = set(failures.loc[failures["inference"] == "", cells].itertuples(index=False))
    for key, rows in sorted(failures.groupby(by, sort=False), key=lambda group: -group[1]["share"].max()):
        estimator, inference, reason = map(str, key[:3])
        fewest, most = rows["count"].min(), rows["count"].max()
        share = f"{fewest:,} of" if fewest == most else f"{fewest:,} to {most:,} of"
        totals = [counts[number] for number in rows["scenario"]]
        share = (
            ("any of the" if len(set(totals)) == 1 else "any of") if list(rows["count"]) == totals else share
        )
        among = counted(totals[0], "replication") if len(set(totals)) == 1 else "their replications"
        if inference and unestimated.intersection(rows[cells].itertuples(index=False)):
            among += f" (besides those without {'a value' if key[3] else 'an estimate'})"
        what = "value" if key[3] else "SE" if inference else "estimate"
        end = (
            f"{what} of {listing(rows['term'].unique(), 'or', most=4)} "
            f"in {share} {among}, because {reason.rstrip('.')}."
        )
        kinds.setdefault((estimator, which_scenarios(manifest, rows["scenario"]), end), []).append(inference)
    estimators: dict[str, list[str]] = {}
    for (estimator, scenarios, end), own in kinds.items():
        text = " ".join(filter(None, [f"failed in {scenarios}: no", listing(own, "or"), end]))
        estimators.setdefault(text, []).append(estimator)
    return [f"{listing(own, most=len(own))} {text}" for text, own in estimators.items()]


def check_messages(results: ResultTables) -> list[str]:
    """Only where all agree: a flag is among the notes."""
    if results.checks.empty or results.checks["flagged"].any():
        return []
    count = counted(len(results.checks), "comparison")
    return [f"Self-check: in {count} with exact values, no gap is beyond chance."]


def note_messages(manifest: Manifest, notes: list[Note]) -> list[str]:
    if len(manifest.scenarios) == 1:
        return [f"Note: {note.text}" for note in notes]
    return [f"Note on {which_scenarios(manifest, note.scenarios)}: {note.text}" for note in notes]


def at_most(messages: list[str], most: int, where: str) -> list[str]:
    if len(messages) <= most:
        return messages
    return [*messages[: most - 1], f"And {len(messages) - most + 1:,} more, in {where}."]
