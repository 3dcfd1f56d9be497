"""What `run` and `check` print."""

from olssim.report import plan
from olssim.report.messages import at_most, check_messages, failure_messages, note_messages
from olssim.report.performance import performance_tables, range_tables
from olssim.report.rivals import rival_messages
from olssim.report.screen import Screen
from olssim.report.statistics import statistics_tables
from olssim.report.verdicts import brief_verdicts, verdict_counts, why_no_verdict
from olssim.report.view import View
from olssim.report.wording import study_size
from olssim.results.folder import Folder
from olssim.results.manifest import Manifest
from olssim.results.results import Results

MOST_SCENARIOS = 12
MOST_ROWS = 60
# Below this many scenarios, ranges take about as many lines as the values themselves.
FEWEST_CONDENSED = 7
MOST_MESSAGES = 10
MOST_RIVALS = 5


def print_results(results: Results) -> None:
    view, screen, manifest = View(results), Screen(), results.manifest
    estimates = view.focal(view.scenarios)
    few_scenarios = len(view.scenarios) <= MOST_SCENARIOS
    screen.paragraph(manifest.title, "bold")
    screen.paragraph(study_size(manifest))

    if not manifest.imported:
        screen.line()
        if results.verdicts.empty:
            screen.paragraph(why_no_verdict(view))
        else:
            screen.table(brief_verdicts(view) if few_scenarios else verdict_counts(view))
    if few_scenarios and (len(estimates) <= MOST_ROWS or len(view.scenarios) < FEWEST_CONDENSED):
        tables = performance_tables(view, estimates, view.subject, with_mcse=bool(manifest.imported))
    else:
        tables = range_tables(view)
    screen.line()
    for table in tables:
        screen.table(table)
    shown = view.selection(view.scenarios, MOST_SCENARIOS if few_scenarios else FEWEST_CONDENSED // 2)
    for table in statistics_tables(view, shown, with_mcse=False):
        screen.line()
        screen.table(table)
        if not few_scenarios:
            screen.paragraph("The summary table has the statistics of the other scenarios.")

    rivals = at_most(rival_messages(view), MOST_RIVALS, "the rivals table")
    failures = at_most(failure_messages(results), MOST_MESSAGES, "the failures table")
    notes = at_most(note_messages(manifest, manifest.notes), MOST_MESSAGES, manifest.notes_place)
    if messages := rivals + check_messages(results) + failures + notes:
        screen.line()
    for message in messages:
        screen.paragraph(message, rest="  ")
    if results.folder is not None:
        screen.line()
        # A path stays on one line, so that it can be copied.
        if "report.html" in manifest.report_files:
            page = Folder(results.folder).for_report(manifest.partial).path / "report.html"
            screen.line(f"{'Partial report' if manifest.partial else 'Results and report'}: {page}")
        else:
            screen.line(f"Results: {results.folder}")


def print_plan(manifest: Manifest) -> None:
    screen = Screen()
    screen.paragraph(manifest.title, "bold")
    screen.paragraph(f"The study is valid: {study_size(manifest)}.")
    screen.section("Scenarios", plan.scenario_lines(manifest))
    screen.section("Estimators", plan.estimator_lines(manifest))
    screen.section("Truth", plan.truth_lines(manifest))
    screen.section("Terms without a truth", note_messages(manifest, manifest.notes))
