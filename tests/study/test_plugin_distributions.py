import numpy as np
import pytest
from helpers import pick, run, value, verdict

import olssim
from olssim.study.plugins.loading import load_file


def triangle(rng, size, width=1):
    return width * (rng.random(size) + rng.random(size))


def test_stated_moments_reach_the_theory():
    olssim.distribution(triangle, mean="width", variance="width^2/6")
    results = run(x="i/n", y="1 + 2*x + triangle(3)", replications=4000)
    assert value(results, "exact_bias", term="Intercept") == pytest.approx(3)
    assert value(results, "exact_variance") == pytest.approx(1.5 / (40 * np.var(np.arange(40) / 40)))
    assert not results.checks.flagged.any()
    assert verdict(run(x="i/n", y="x + standardize(triangle(1 + x))")).verdict == "blue"


def test_without_moments_nothing_is_guessed():
    olssim.distribution(triangle)
    assert verdict(run(x="normal()", y="1 + 2*x + triangle()")).verdict == "undetermined"
    assert run(x="uniform()", y="triangle(1 + x)").verdicts.empty


def test_a_replication_does_not_depend_on_how_many_there_are():
    olssim.distribution(triangle)
    study = {"x": "uniform()", "g": "groups(4)", "y": "x + triangle(1 + x) + triangle(per=g)"}
    short, long = (pick(run(replications=count, **study).estimates(), term="x").estimate for count in (3, 50))
    assert list(short) == list(long[:3])


def test_a_failing_sampler_names_the_variable():
    olssim.distribution(lambda rng, size: rng.random(3), name="short")
    with pytest.raises(
        olssim.InputError, match=r"variables\.y: short\(\) cannot be drawn: it returned shape"
    ):
        run(x="normal()", y="x + short()")


@pytest.mark.parametrize(
    ("source", "words"),
    [("\n1/0", "line 2: ZeroDivisionError"), ("def f(:", "line 1: SyntaxError"), ("", "no plug-in")],
)
def test_a_broken_file_gets_its_line(tmp_path, source, words):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(olssim.InputError, match=words):
        load_file(tmp_path / "mine.py")
