from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from olssim.report.figures import distributions as module
from olssim.report.figures.by_scenario import bias_and_variance, median_and_iqr
from olssim.report.figures.distributions import distributions
from olssim.report.figures.style import house_style, looks
from olssim.report.view import View


@pytest.fixture(autouse=True)
def styled():
    with house_style():
        yield


def texts(figure):
    inside = [text for axes in figure.axes for text in [*axes.texts, *axes.get_xticklabels()]]
    return [*figure.texts, *inside]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in texts(figure)).split())


@pytest.mark.parametrize("study", ["mixed", "grid", "labelled", "awkward"])
@pytest.mark.parametrize("draw", [distributions, bias_and_variance])
def test_no_text_overlaps_or_is_cut_off(study, draw, request):
    figure = draw(View(request.getfixturevalue(study))).figure
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [(text.get_text(), text.get_window_extent(renderer)) for text in texts(figure)]
    assert not [text for text, box in boxes if not all(figure.bbox.contains(*at) for at in box.corners())]
    assert not [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
    assert all(len(axes.get_xticks()) for axes in figure.axes)


def test_the_curve_has_the_exact_mean_and_variance(run):
    results = run(variables={"u": "normal()", "x": "u + normal()", "y": "2*x + u + normal()"})
    rows = results.summary.query("term == 'x' and inference == ''").set_index("measure")["value"]
    axes = distributions(View(results)).figure.axes[0]
    x, y = max(axes.lines, key=lambda line: len(line.get_xdata())).get_data()
    a, b, _ = np.polyfit(x, np.log(y), 2)
    assert -b / (2 * a) == pytest.approx(2.5)
    assert -1 / (2 * a) == pytest.approx(rows["exact_variance"])
    left, height = axes.patches[0].get_xy().T
    assert np.trapezoid(height, left) == pytest.approx(np.trapezoid(y, x), rel=0.02)


def test_cauchy_tails_are_clipped_and_it_says_so(mixed):
    view = View(mixed)
    figure = distributions(view).figure
    low, high = figure.axes[2].get_xlim()
    estimates = mixed.replications(scenario := mixed.manifest.scenarios[2], scenario.fits[0]).estimate("x")
    beyond = np.mean((estimates < low) | (estimates > high))
    assert 0.02 < beyond < 0.15
    assert f"{beyond:.0%} beyond the axis" in words(figure)
    assert "wild" not in words(bias_and_variance(view).figure)
    assert "3. wild" in words(median_and_iqr(view).figure)


def test_what_is_left_out_is_stated(grid, monkeypatch):
    monkeypatch.setattr(module, "MOST_REPLICATIONS", 20)
    view = View(grid)
    figure = distributions(view).figure
    assert len(figure.axes) == 12
    assert "12 of 45 scenarios" in words(figure)
    assert "first 20 replications" in words(figure)
    assert "ols: BLUE" in words(figure)
    assert len(module.simulated(view, view.focal(view.scenarios)[0])) == 20


def test_labels_stay_text(labelled, labels):
    figure = bias_and_variance(View(labelled)).figure
    assert set(labels) <= {text.get_text() for text in figure.texts}
    assert not any(text.get_parse_math() for text in figure.texts)


def test_a_method_keeps_its_colour():
    crowded = looks({"tuned": "ridge", "other": "ols", "ridge": "ridge", "ols": "ols"})
    assert crowded["ols"] == looks({"ols": "ols"})["ols"]
    assert crowded["ridge"] == looks({"ridge": "ridge"})["ridge"]
    assert len({look.colour for look in crowded.values()}) == 4


def test_a_truth_that_varies_is_taken_out_of_the_spread(varying):
    view = View(varying)
    [estimate] = view.focal(view.scenarios)
    drawn = module.simulated(view, estimate)
    assert drawn.mean() == pytest.approx(estimate.get("mean").value)
    assert drawn.std(ddof=1) == pytest.approx(estimate.get("sd").value)
    assert drawn.std() < 0.3
    for draw in (distributions, bias_and_variance):
        assert "estimate - truth" in words(draw(view).figure)
