"""Labels that are too long for a figure."""

import pytest
from matplotlib.text import Text

from olssim.report.figures.catalogue import plots
from olssim.report.figures.labels import fitted_apart, text_width

SHARED = "a long stretch of words that every label has in common " * 2


@pytest.mark.parametrize("width", [0.3, 0.65, 1.7, 4.5])
@pytest.mark.parametrize("lines", [1, 2])
def test_labels_that_differ_still_do(width, lines):
    labels = [f"{SHARED}{a} {SHARED}{b}" for a in ("huber", "ols") for b in ("hc1", "hc3", "hc3 too")]
    labels += ["x" * 90 + end for end in ("", "1", "2")] + ["ols"]
    shown = fitted_apart([*labels, labels[0]], width, lines)
    assert len(set(shown)) == len(labels) and shown[-1] == shown[0] and shown[-2] == "ols"
    assert all(text_width(text) <= width and text.count("\n") < lines for text in shown)


def test_the_difference_is_what_is_kept():
    first, second = fitted_apart([f"{SHARED}huber {SHARED}", f"{SHARED}ols {SHARED}"], 2.5, 1)
    assert first.startswith("a long") and "huber" in first and "ols" in second


@pytest.fixture(scope="module")
def twins(run):
    return run(
        replications=40,
        parameters={"n": [20, 40]},
        cases={f"{SHARED}{end}": {} for end in ("Y", "Z")},
        estimators={f"{SHARED}Q": {"method": "ols"}, f"{SHARED}J": {"method": "wls", "weights": "1 + x*x"}},
    )


@pytest.mark.parametrize("kind", [plot.name for plot in plots() if plot.name != "verdicts"])
def test_each_figure_shows_what_tells_the_estimators_apart(twins, kind):
    texts = [text.get_text() for text in twins.plot(kind).findobj(Text)]
    for letter in "QJ":
        assert any(letter in text and len(text) < len(SHARED) + 30 for text in texts), texts


@pytest.mark.parametrize("kind", ["verdicts", "heatmap", "nested_loop"])
def test_cases_without_a_scenario_number_are_told_apart(twins, kind):
    text = " ".join(text.get_text() for text in twins.plot(kind).findobj(Text))
    assert "Y" in text and "Z" in text
