"""The folder for estimates that were simulated elsewhere: summary.csv and a report, but no parts."""

from io import BytesIO
from pathlib import Path

import pandas as pd

from olssim.core.errors import InputError
from olssim.report.html.report_page import write_report
from olssim.results.folder import (
    LITTER,
    REPORT_LIST,
    Folder,
    check_origin,
    is_reserved,
    origin_of,
    record_origin,
)
from olssim.results.results import ResultTables
from olssim.results.tables import csv_bytes
from olssim.results.writing import replacing

SUMMARY = "summary.csv"
REPORT_FOLDERS = ("figures", "tables")


def check_folder(out: Path, source: Path | None = None) -> None:
    """It must be new or empty, or hold an earlier summary and nothing else where a file may be written."""
    folder, real = Folder(out), out.resolve()

    def refuse(found: str) -> InputError:
        return InputError(f"{found}; choose another with --out", folder.place)

    if folder.holds_results or is_reserved(out):
        raise refuse("belongs to a study's results")
    if not out.exists():
        return
    if not out.is_dir():
        raise refuse("is a file, where a folder is expected")
    if not (out / REPORT_LIST).exists() and any(path.name not in LITTER for path in out.iterdir()):
        raise refuse("is not empty and holds no earlier summary")
    own = {real / name for name in folder.report_files()}
    if source is not None and source.resolve() in own:
        raise refuse(f"holds {source.name}, which would be replaced")
    within = (path for name in REPORT_FOLDERS for path in (real / name).glob("*"))
    for path in (real / SUMMARY, real / "report.html", *within):
        if path.exists() and path not in own and path.name not in LITTER:
            raise refuse(f"holds {path.relative_to(real)}, which no summary wrote")


def write_summary(results: ResultTables, out: Path, source: Path | None) -> None:
    """Into a folder that `check_folder` has passed. `source` is the estimates' file, if they have one."""
    folder, summary = Folder(out), csv_bytes(results.summary)
    if old := folder.contents([SUMMARY]).get(SUMMARY):
        check_origin(folder, source, old == summary, _alike(old, summary))
        folder.keep_earlier({SUMMARY: summary}, [])
    out.mkdir(parents=True, exist_ok=True)
    results.folder = out
    write_report(results)
    folder.list_report([*results.manifest.report_files, SUMMARY])
    with replacing(out / SUMMARY) as path:
        path.write_bytes(summary)
    if not old or origin_of(folder) is None:
        record_origin(folder, source)


def _alike(old: bytes, new: bytes) -> bool:
    """Whether the new summary has all the old one's columns, estimators and terms."""
    try:
        before, after = (pd.read_csv(BytesIO(text), dtype=str, na_filter=False) for text in (old, new))
    except ValueError:  # as after a spreadsheet saved it in its own way
        return False
    labels = ("estimator", "term")
    return list(before) == list(after) and all(set(before[name]) <= set(after[name]) for name in labels)
