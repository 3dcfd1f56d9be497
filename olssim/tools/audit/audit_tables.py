"""What `audit` prints."""

from math import isnan

import pandas as pd

from olssim.report.rounding import ABSENT, level_text, significant
from olssim.report.tables.table import Row, Table
from olssim.report.text.screen import Screen
from olssim.tools.audit.audit import Audit
from olssim.tools.audit.ranking import coverage_mcse, lowest_kept


def print_audit(audit: Audit) -> None:
    screen, manifest = Screen(), audit.results.manifest
    screen.paragraph(manifest.title, "bold")
    if audit.warning:
        screen.line()
        screen.paragraph(f"Warning. {audit.warning}", "bold")
        screen.line()
    screen.paragraph(audit.reading)
    screen.paragraph(f"{audit.design} {manifest.replications:,} replications, seed {manifest.seed}.")
    screen.section("Errors tried", [f"{label}: {meaning}" for label, meaning in audit.errors.items()])
    for table in (_ranking_table(audit), _estimator_table(audit), _data_table(audit)):
        if table.rows:
            screen.line()
            screen.table(table)
    screen.line()
    screen.paragraph(audit.recommendation, "bold")
    for note in audit.notes:
        screen.line()
        screen.paragraph(note)
    screen.line()
    screen.line(f"The study, to edit and run again: {audit.config}")
    screen.line(f"Its results; for a page, run: olssim report {audit.results.folder}")


def _ratio(value: float) -> str:
    return ABSENT if isnan(value) else f"{value:.2f}"


def _ranking_table(audit: Audit) -> Table:
    labels, results = list(audit.errors), audit.results
    rows = [
        Row(
            str(kind),
            [
                "keeps" if row["keeps"] else "rejected",
                *(f"{row[label]:.1%}" for label in [*labels, "worst"]),
                _ratio(row["width"]),
            ],
        )
        for kind, row in audit.ranking.iterrows()
    ]
    terms = audit.table.index
    subject = terms[0] if len(terms) == 1 else f"the worst of {len(terms):,} terms"
    return Table(
        f"Coverage of OLS's {level_text(results.manifest.level)} intervals for {subject}, best first",
        ["Inference", "", *labels, "worst", "width"],
        rows,
        1,
        [
            f"Monte Carlo SEs are about {100 * coverage_mcse(results):.1f} points. A kind is rejected below "
            f"{lowest_kept(results):.1%}. Width is a multiple of classical's; wild gives tests alone."
        ],
    )


def _estimator_table(audit: Audit) -> Table:
    rows = [
        Row(
            str(name),
            [row["inference"], *(_ratio(row[label]) for label in audit.errors), f"{row['worst']:.1%}"],
        )
        for name, row in audit.estimators.iterrows()
    ]
    headers = ["Estimator", "Inference", *audit.errors, "coverage"]
    others = [f"{name} with {text}" for name, text in audit.estimators["others"].items() if text]
    notes = [f"Worst coverage of the other kinds tried: {'; '.join(others)}."] if others else []
    return Table(
        "Root mean squared error, as a multiple of OLS's, and the worst coverage", headers, rows, 1, notes
    )


def _data_table(audit: Audit) -> Table:
    table = audit.table[["estimate", "se", "low", "high", "p"]].dropna(axis=1, how="all")
    rows = [
        Row(str(term), [ABSENT if pd.isna(value) else significant(value, 4) for value in row])
        for term, row in table.iterrows()
    ]
    return Table(f"Your data, with {audit.ranking.index[0]}", ["Term", *table.columns], rows, 0)
