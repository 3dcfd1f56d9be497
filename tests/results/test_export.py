"""Filters on the long table, and exporting it."""

import csv
import errno
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import olssim
from olssim.cli import app
from olssim.results.long_table import LongTable
from olssim.results.store import Store

STUDY = {
    "parameters": {"n": 8, "p": [0.2, "0.1 + 0.2"]},
    "variables": {"x": "bernoulli(p)", "y": {"=1+1": "x + normal()", 'a, "b"': "x + t(5)"}},
    "model": "y ~ x",
    "estimators": {"ols": {"inference": ["hc3", "hc0(df=normal)"], "statistics": ["r2"]}, "ridge": None},
    "replications": 30,
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored") / "study"
    olssim.run(STUDY, folder, jobs=1, replications=10, report=False)  # so that each fit has two parts
    return olssim.run(STUDY, folder, jobs=1, report=False)


@pytest.fixture
def export(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(stored.folder, "study")
    return lambda *more: CliRunner().invoke(app, ["export", "study", *more], catch_exceptions=False).output


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"scenario": [4, 2], "term": "x"}, "scenario in [2, 4] and term == 'x'"),
        ({"estimator": "ols", "inference": ""}, "term == 'r2'"),
        ({"inference": {"hc3"}, "y": "=1+1"}, "inference == 'hc3' and y == '=1+1'"),
        ({"replication": range(9, 13)}, "9 <= replication <= 12"),
        ({"replication": ["1-20", 3, "30"]}, "replication <= 20 or replication == 30"),
        ({"replication": np.array([11, 2, 2])}, "replication in [2, 11]"),
        ({"p": 0.3, "n": "8"}, "p_parameter > 0.25"),
        ({"p_parameter": "2e-1"}, "p_parameter < 0.25"),
    ],
)
def test_a_filter_gives_those_rows_of_the_whole_table(stored, where, query):
    wanted = stored.estimates().query(query).reset_index(drop=True)
    assert len(wanted)
    pd.testing.assert_frame_equal(stored.estimates(**where), wanted)


def test_filters_that_exclude_each_other_give_the_columns_and_no_rows(stored):
    pd.testing.assert_frame_equal(stored.estimates(estimator="ridge", term="r2"), stored.estimates()[:0])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"estimater": "ols"}, "Did you mean 'estimator'?"),
        ({"estimator": ["ols", "rigde"]}, "Did you mean 'ridge'?"),
        ({"p": 0.21}, "expected one of 0.2 or 0.3. The nearest is 0.2."),
        ({"p": "0.2,0.3"}, "repeat --where"),
        ({"scenario": 5}, "from 1 to 4"),
        ({"replication": range(5)}, "from 1 to 30"),
        ({"replication": 1.5}, "whole number"),
        ({"replication": True}, "whole number"),
        ({"term": None}, "found term 'None'"),
        ({"term": []}, "no value"),
    ],
)
def test_a_bad_filter_is_explained(stored, where, message):
    with pytest.raises(olssim.InputError, match=re.escape(message)):
        stored.estimates(**where)


def test_only_the_wanted_parts_and_columns_are_read(stored, monkeypatch):
    reads, read = [], Store.read
    monkeypatch.setattr(Store, "read", lambda *given: reads.append(given[1:]) or read(*given))
    stored.estimates(scenario=2, estimator="ols", inference="hc3", term="x", replication=20)
    [(part, columns)] = reads
    assert part == (stored.manifest.scenarios[1].fits[0].key, 10, 30)
    assert "se|hc3|x" in columns
    assert not re.search("Intercept|hc0|r2", " ".join(columns))


def test_small_batches_make_the_same_file(stored, export, monkeypatch):
    whole = stored.estimates()
    monkeypatch.setattr("olssim.results.long_table.BATCH_ROWS", 50)
    monkeypatch.setattr("olssim.results.long_table.WHOLE_CELLS", 0)
    assert export("--format", "parquet") == f"Wrote {len(whole):,} rows to study-estimates.parquet\n"
    pd.testing.assert_frame_equal(pd.read_parquet("study-estimates.parquet"), whole)
    metadata = pq.read_metadata("study-estimates.parquet")
    assert max(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)) < 70


def test_csv_keeps_labels_as_text_and_every_digit(stored, export):
    export("--where", "term=x", "--where", "inference=hc3", "--where", "inference=hc0(df=normal)")
    with open("study-estimates.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    wanted = stored.estimates(term="x", estimator="ols")
    assert {row["y"] for row in rows} == {"'=1+1", 'a, "b"'}
    assert {row["se"] for row in rows if row["status"] != "ok"} == {""}
    for name in ("estimate", "se", "df", "p", "low", "high"):
        np.testing.assert_array_equal([float(row[name] or "nan") for row in rows], wanted[name])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_r_reads_missing_values_and_an_infinite_df(stored, export):
    export()
    script = "d <- read.csv('study-estimates.csv'); cat(sum(is.na(d$se)), sum(is.infinite(d$df)), nrow(d))"
    printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    whole = stored.estimates()
    assert list(map(int, printed.split())) == [whole.se.isna().sum(), np.isinf(whole.df).sum(), len(whole)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out mine.csv", "already exists"),
        ("--out study/summary.csv --force", "results folder"),
        ("--out study/../study/manifest.json --format csv --force", "results folder"),
        ("--out study/unfinished.yaml --format csv", "results folder"),
        ("--out study/parts/new.parquet", "results folder"),
        ("--out study --format csv --force", "is a folder"),
        ("--out absent/a.csv", "does not exist"),
        ("--out a.dta", "ending in .csv or .parquet"),
        ("--out a.csv --format parquet", "ends in .csv"),
        ("--format parqet", "Did you mean 'parquet'"),
        ("--where term", "expected NAME=VALUE"),
        ("--where estimator=ridge --where term=r2", "no stored row"),
    ],
)
def test_a_refused_export_changes_nothing(export, arguments, message):
    Path("mine.csv").write_text("mine")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    with pytest.raises(olssim.InputError, match=message):
        export(*arguments.split())
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


def test_force_replaces_a_file_only_with_a_complete_one(export, monkeypatch):
    def filling_the_disk(table, batches=LongTable.batches):
        yield from batches(table)
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("mine.csv").write_text("mine")
    with monkeypatch.context() as patch, pytest.raises(olssim.InputError, match="No space"):
        patch.setattr(LongTable, "batches", filling_the_disk)
        export("--out", "mine.csv", "--force")
    assert sorted(path.name for path in Path().iterdir()) == ["mine.csv", "study"]
    assert Path("mine.csv").read_text() == "mine"
    export("--out", "mine.csv", "--force")
    assert Path("mine.csv").read_text().startswith('"scenario"')


def test_a_missing_part_is_an_error_unless_the_run_is_unfinished(stored, export):
    Path(f"study/parts/{stored.manifest.scenarios[0].fits[0].key}-11-30.parquet").unlink()
    with pytest.raises(olssim.InputError, match="missing or damaged"):
        export()
    shutil.copy("study/config.yaml", "study/unfinished.yaml")
    assert "partial: the run is unfinished, with 100 of up to 120" in export("--out", "study/all.parquet")
    wanted = stored.estimates().query("scenario > 1 or replication <= 10").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet("study/all.parquet"), wanted.assign(olssim_partial=True))
    export("--out", "all.csv")
    assert pd.read_csv("all.csv")["olssim_partial"].all()
    assert pq.read_schema("study/all.parquet").metadata[b"olssim_partial"] == b"true"
