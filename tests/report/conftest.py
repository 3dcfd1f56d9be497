from dataclasses import replace

import pytest

import olssim
from olssim.report.figures import catalogue
from olssim.report.figures.style import new_figure
from olssim.theory.exact import Average, ConditionalMoments

BASE = {
    "replications": 400,
    "parameters": {"n": 30},
    "variables": {"x": "normal()", "e": "normal()", "y": "1 + 2*x + e"},
    "model": "y ~ x",
}


@pytest.fixture(scope="session")
def run():
    """Runs the base study with some of its keys replaced."""

    def run_study(out=None, **changes):
        return olssim.run(BASE | changes, out, jobs=1, report=False)

    return run_study


@pytest.fixture(scope="session")
def mixed(run, tmp_path_factory):
    errors = {"textbook": "normal()", "shifted": "normal(3, 1)", "wild": "cauchy()"}
    return run(
        tmp_path_factory.mktemp("mixed"),
        cases={label: {"variables": {"e": error}} for label, error in errors.items()},
        estimators={"ols": {"inference": ["classical", "hc3"]}, "gls": None},
    )


@pytest.fixture(scope="session")
def grid(run, tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("grid"),
        replications=50,
        parameters={"n": [20, 30, 40], "gamma": "linspace(0, 1.4, 15)"},
        variables={"x": "fixed(normal())", "y": "1 + 2*x + normal(0, exp(gamma*x))"},
    )


@pytest.fixture(scope="session")
def sixty(run, tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("sixty"),
        replications=30,
        parameters={"n": 20, "b": [-2, -0.25, 0.25, 0.5], "gamma": "linspace(0, 4.2, 15)"},
        variables={"x": "normal()", "y": "1 + b*x + normal(0, exp(gamma*x))"},
    )


@pytest.fixture(scope="session")
def wide(run, tmp_path_factory):
    """Twelve intervals, and long labels that differ only near their ends."""
    inference = ["classical", *(f"hc{j}" for j in range(6)), *(f"newey_west(lags={j})" for j in range(1, 6))]
    start = "least_squares_with_a_very_long_name_that_goes_on and then goes on for a good while longer still"
    case = "errors whose spread grows with the regressor, in a sample that is really rather small"
    return run(
        tmp_path_factory.mktemp("wide"),
        replications=40,
        parameters={"n": [20, 40]},
        cases={f"{case}, {j}": {"variables": {"e": f"normal(0, exp({j}*x))"}} for j in (0, 1)},
        estimators={
            f"{start}, first": {"method": "ols", "inference": inference},
            f"{start}, second": {"method": "ols", "inference": ["classical", "hc3"]},
        },
    )


@pytest.fixture(scope="session")
def labels():
    return ["<script>", "$x_1 & 5%$", "=1+1", "../a", "[bold]x[/bold]", "_:smile:"]


@pytest.fixture(scope="session")
def labelled(run, labels, tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("labelled") / "out",
        title="<script>alert(1)</script>",
        cases=dict.fromkeys([*labels, "a long label that goes on " * 5]),
        estimators={label: {"method": "ols"} for label in labels},
    )


@pytest.fixture(scope="session")
def awkward(run, tmp_path_factory):
    cases = {
        "tiny": {"variables": {"y": "1e-9*(1 + 2*x + e)"}},
        "offset": {"variables": {"y": "1e9*x + e"}},
        "noiseless": {"variables": {"y": "1 + 2*x"}},
        "rounded": {"variables": {"y": "round(1 + 2*x + cumsum(t(5))/5)"}},
        "collinear": {"variables": {"z": "2*x"}, "model": "y ~ x + z"},
        "rare": {"variables": {"x": "bernoulli(0.05)"}},
        "other": {
            "parameters": {"b": [1, 2]},
            "variables": {"w": "normal()", "y": "b*w + e"},
            "model": "y ~ w",
        },
    }
    inference = ["classical", "hc0", "hc1", "hc2", "hc3", "hc4", "hc5", "newey_west"]
    return run(tmp_path_factory.mktemp("awkward"), cases=cases, estimators={"ols": {"inference": inference}})


@pytest.fixture(scope="session")
def beaten(run, tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("beaten"),
        variables={"x": "normal()", "y": "1 + 2*x + mixture(normal(), normal(0, 8), p=0.1)"},
        estimators={"ols": None, "gls": None, "huber": None, "near": {"method": "wls", "weights": "100 + x"}},
    )


@pytest.fixture(scope="session")
def faulty(run, tmp_path_factory):
    """A run whose theory is wrong."""
    derive = ConditionalMoments.exact
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ConditionalMoments, "exact", lambda *args: replace(derive(*args), variance=Average(0.01, 0.0))
        )
        return run(tmp_path_factory.mktemp("faulty"))


@pytest.fixture(scope="session")
def varying(run, tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("varying"),
        variables={"x": "normal()", "b": "normal(2, 5, per=groups(1))", "y": "1 + b*x + normal()"},
        truth={"x": "mean(b)"},
    )


@pytest.fixture
def plain_figures(monkeypatch):
    """Quick stand-ins for the figures: two that are drawn, one that does not suit and one that is empty."""

    def draw(view, theme):
        figure = new_figure(theme, 1, layout=None)
        figure.text(0.5, 0.5, view.subject)
        return figure

    def refuse(view, theme):
        raise catalogue.NothingToDraw("needs more")

    catalogue.plots()
    kinds = [
        ("verdicts", draw, True),
        ("plain", draw, True),
        ("unsuited", draw, False),
        ("empty", refuse, True),
    ]
    plots = {name: catalogue.Plot(name, name, how, lambda _, s=suits: s, 0) for name, how, suits in kinds}
    monkeypatch.setattr(catalogue, "PLOTS", plots)
