import re
from html import unescape

import matplotlib
import pandas as pd
import pytest

import olssim
from olssim.report.html import report_page
from olssim.report.html.report_page import write_report
from olssim.results.folder import Folder


def page_of(results):
    write_report(results)
    return (results.folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_the_page_and_its_files(mixed, plain_figures):
    Folder(mixed.folder).remove_report()  # other tests write one there too
    before = files_in(mixed.folder)
    page = page_of(mixed)
    assert set(olssim.load(mixed.folder).manifest.report_files) == files_in(mixed.folder) - before - {
        ".report"
    }
    assert re.findall(r'(?:src|href)="(?!#|data:,)(.{14})', page) == ["data:image/png"] * 2
    assert files_in(mixed.folder / "figures") == {"verdicts.png", "plain.png"}
    assert {"coverage.csv", "coverage.md", "coverage.tex"} <= files_in(mixed.folder / "tables")
    text = words(page)
    assert "2. shifted ols Intercept 1 biased right size, wrong centre exogeneity" in text
    assert re.search(r"Exact variance 1\. textbook ols 2 -?0\.\d+ \(0\.0\d+\) 0 0\.0\d+ \(", text)
    assert "Median bias IQR Median abs. error classical hc3 3. wild ols" in text
    assert "because the error variance is infinite" in text
    assert "e: cauchy()" in text

    moments = pd.read_csv(mixed.folder / "tables/bias_variance.csv").query(
        "estimator == 'ols' and term == 'x'"
    )
    expected = mixed.summary.query("scenario < 3 and estimator == 'ols' and term == 'x' and measure == 'sd'")
    assert moments[["sd", "sd_mcse"]].to_numpy() == pytest.approx(expected[["value", "mcse"]].to_numpy())
    assert set(pd.read_csv(mixed.folder / "tables/median_iqr.csv")["case"]) == {"wild"}


def test_labels_stay_text(labelled, labels, plain_figures):
    page = page_of(labelled)
    assert page.count("<script") == 1
    assert all(f"{number}. {label}" in words(page) for number, label in enumerate(labels, 1))
    assert [path.name for path in labelled.folder.parent.iterdir()] == ["out"]
    assert all(re.fullmatch(r"(\w+/)?\w+\.\w+", name) for name in labelled.manifest.report_files)
    coverage = pd.read_csv(labelled.folder / "tables/coverage.csv")
    assert "'=1+1" in set(coverage["case"]) & set(coverage["estimator"])


def test_a_table_that_is_cut_says_so_and_keeps_its_extremes(sixty, plain_figures, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_ROWS", 20)
    table = page_of(sixty).split("<h3>Estimates of the coefficient of x;")[1].split("</table>")[0]
    assert "Only 20 of 60 rows are here" in table.split("<table>")[0]
    kept = {float(value) for value in re.findall('data-value="(.*?)"', table)}
    for measure in ("bias", "sd", "rmse", "coverage"):
        values = sixty.measures(measure, term="x")["value"]
        assert {values.min(), values.max()} <= kept


def test_a_big_grid_is_summarised_and_whole(grid, plain_figures):
    text = words(page_of(grid))
    assert "rows are here" not in text
    assert all(f" {number}. n=" in text for number in range(1, 46))
    assert "Wherever gamma = 0." in text
    assert pd.read_csv(grid.folder / "tables/bias_variance.csv")["scenario"].nunique() == 45


def test_no_estimates_give_no_figures(run, tmp_path):
    results = run(tmp_path, variables={"x": "normal()", "y": "x + cauchy()"}, estimators=["gls"])
    page = page_of(results)
    assert "<img" not in page
    assert "gls failed" in page


def test_matplotlib_settings_neither_change_nor_matter(run, tmp_path):
    results = run(tmp_path)
    plain = page_of(results)
    settings = {"font.size": 30, "text.usetex": True, "savefig.dpi": 10, "figure.facecolor": "black"}
    with matplotlib.rc_context(settings):
        before = matplotlib.rcParams.copy()
        assert page_of(results) == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_report_needs_a_folder(run):
    with pytest.raises(olssim.InputError, match="no folder"):
        write_report(run())


def test_rivals_and_the_self_check(beaten, faulty, plain_figures):
    text = words(page_of(beaten))
    assert "OLS is BLUE for x but loses to huber" in text
    assert "ols x gls the same MSE 1 " in text
    assert re.search(r"ols x huber OLS loses MSE 0\.\d+ \(0\.\d+\) huber is not linear", text)
    assert "no gap is beyond chance" in text
    assert "self-check flags" not in text
    assert "self-check flags" in words(page_of(faulty)).split("Gauss-Markov verdicts")[0]
    assert pd.read_csv(faulty.folder / "tables/checks.csv")["flagged"].sum() == 2
