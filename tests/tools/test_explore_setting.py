"""The explorer's numbers, without a browser."""

import numpy as np
import pytest

import olssim
from olssim.cli.bundled import study_files
from olssim.core.errors import InputError
from olssim.report.figures.style import THEMES
from olssim.runner.records import manifest_of
from olssim.study.config import read_study
from olssim.tools.explore.control_values import ControlValues, open_study, simulated
from olssim.tools.explore.fitted_sample import Line, fit_sample
from olssim.tools.explore.sample_figure import sample_figure


def setting_of(name, case=None, **changes):
    opened = open_study(study_files()[name])
    return ControlValues(opened, case or next(iter(opened.cases)), "0", "20", **changes)


@pytest.mark.parametrize("name", study_files())
def test_each_case_is_a_scenario_of_its_study(name):
    whole = {str(s.values): s.fits for s in manifest_of(read_study(study_files()[name])).scenarios}
    for case in open_study(study_files()[name]).cases:
        [scenario] = manifest_of(setting_of(name, case).study()).scenarios
        assert scenario.fits == whole[str(scenario.values)]


@pytest.mark.parametrize(
    ("name", "case", "model", "label", "term", "drop"),
    [
        ("heteroscedastic", None, "", "ols", "x", True),
        ("collinear", None, "", "ols", "x2", False),
        ("selection", "by y", "", "ols", "x", False),
        ("panel", None, "y ~ x | firm", "fixed effects", "x", False),
        ("curve", None, "", "parabola", "x", True),
    ],
)
def test_the_sample_is_the_runs_replication(name, case, model, label, term, drop):
    setting = setting_of(name, case, drop_intercept=drop)
    sample = fit_sample(setting.study(), model, 3)
    row = olssim.run(setting.config()).estimates(replication=3, estimator=label, term=term).iloc[0]
    scatter = sample.scatter(term)
    assert [scatter.ols.slope, sample.coefficients.se[term]] == pytest.approx([row.estimate, row.se])
    assert not (drop and "Intercept" in sample.coefficients.index)
    # The points that are drawn have the line that is drawn, and the table's residuals.
    columns = np.column_stack([scatter.x] if drop else [scatter.x, np.ones_like(scatter.x)])
    assert np.linalg.lstsq(columns, scatter.y)[0][0] == pytest.approx(row.estimate)
    assert scatter.sum_of_squares(scatter.ols) == pytest.approx(sample.anova.sum_sq["Residuals"])


def test_the_figure_gives_both_sums_and_says_what_it_clips():
    sample = fit_sample(setting_of("non_normal", chosen={"e": "cauchy"}).study(), "", 1)
    figure = sample_figure(sample, "x", "residuals", Line(1, 2), THEMES["slides"])
    least, own = (axes.get_title("left").split("squares ")[1].split()[0] for axes in figure.axes)
    assert float(least) == pytest.approx(sample.anova.sum_sq["Residuals"], rel=1e-4)
    assert float(own) == pytest.approx(np.sum((sample.y - 1 - 2 * sample.columns["x"]) ** 2), rel=1e-4)
    low, high = figure.axes[0].get_ylim()
    outside = np.sum((sample.y < low) | (sample.y > high))
    assert figure.legends[0].get_title().get_text().startswith(f"{outside} far point")


@pytest.mark.parametrize(
    ("typed", "message"),
    [({"n": "1e6"}, "limit is 100,000"), ({"gamma": "linspace(0, 1, 3)"}, "several values of gamma")],
)
def test_refusals(typed, message):
    with pytest.raises(InputError, match=message):
        simulated(setting_of("heteroscedastic", typed=typed))


def test_names_that_only_another_case_has_are_left_out(tmp_path):
    (tmp_path / "study.yaml").write_text("""
        parameters: {n: 20}
        variables: {x: normal(), z: normal(), y: x + z + normal()}
        cases: {short: {model: y ~ x}, long: {model: y ~ x + z}}
        terms: [x, z]
        truth: {z: 1}
        contrasts: {both: x + z}
    """)
    opened = open_study(tmp_path / "study.yaml")
    for case, terms in {"short": ("x",), "long": ("x", "z", "both")}.items():
        assert ControlValues(opened, case, "0", "20").study().scenarios[0].estimators[0].layout.terms == terms


def test_a_sample_too_large_to_square_gets_a_message():
    with pytest.raises(InputError, match="values beyond"):
        fit_sample(setting_of("heteroscedastic", typed={"gamma": "200"}).study(), "", 1)
