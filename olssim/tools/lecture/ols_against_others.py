"""OLS against other estimators: unbiased linear ones, and ridge."""

import numpy as np
from matplotlib.figure import Figure

from olssim.core.kernels import Floats
from olssim.dgp.language.formula import INTERCEPT
from olssim.report.figures.style import INK, MUTED, Theme, looks
from olssim.report.rounding import is_exact, rounded, significant
from olssim.report.tables.verdict_tables import verdict_name
from olssim.report.view import Estimate, Value
from olssim.runner.replication_fit import with_method
from olssim.tools.lecture.board import (
    CONTRAST,
    NO_VARIANCE,
    OLS,
    board,
    central,
    left_out,
    number,
    scatter,
    short,
    spread,
)
from olssim.tools.lecture.lecture_figure import LectureFigure, line_study, register
from olssim.tools.lecture.taught_scenario import TaughtScenario

RIVALS = {"ols": ("OLS", "-"), "split_means": ("Split means", "--"), "endpoints": ("Endpoints", "-.")}
RIVALS_STUDY = line_study(20, "10*i/n", "2 + 0.6*x + normal(0, 1.5)", seed=3)
RIDGE_STUDY = {
    "parameters": {"n": 30},
    "variables": {"x": "normal()", "z": "0.7*x + normal(0, 0.7)", "y": "1 + x + 0.5*z + normal(0, 3)"},
    "model": "y ~ x + z",
}
PENALTIES = np.logspace(-3, 2, 31)  # times n
RIDGE_REPLICATIONS = 2000


def _theory_text(sd: Value | None) -> str:
    if sd is None:
        return ""
    if is_exact(*sd):
        return f" (theory {number(sd.value)})"
    if np.isnan(sd.mcse):
        return f" (theory roughly {significant(sd.value, 2)})"
    return f" (theory {rounded(*sd)} ± {significant(sd.mcse, 1)})"


def _gauss_markov(taught: TaughtScenario, theme: Theme) -> Figure:
    x, _ = taught.points()
    view = taught.run([with_method(taught.estimator, method) for method in RIVALS])
    estimates = view.focal(view.scenarios)
    truth, heavy = taught.truth(estimates[0]), estimates[0].fit.lacks_variance
    draws = np.array([taught.draws(view, estimate) for estimate in estimates])
    bounds = [truth, *(end for values in draws for end in central(values, 1.5))]
    limits = min(bounds), max(bounds)
    verdict = next(verdict for verdict in view.verdicts[1] if verdict.term == view.term)
    blue = verdict.verdict == "blue"
    theory = [_theory_text(None if heavy else estimate.get("exact_sd")) for estimate in estimates]
    figure = board(
        theme,
        "No linear unbiased estimator varies less than OLS"
        if blue
        else f"OLS against two linear rivals (verdict: {verdict_name(verdict)})",
        "Split means joins the means of the left and right halves; endpoints joins the outermost points.",
        f"Slopes are from {draws.shape[1]:,} samples, with the truth dotted.",
        "Theory averages over draws of x; ± is its Monte Carlo SE." if "±" in "".join(theory) else "",
        NO_VARIANCE if heavy else "" if blue else verdict.reason,
        left_out(draws, limits, "slopes"),
        taught.setting,
    )
    grid = figure.add_gridspec(3, 2, width_ratios=[2, 3])
    sample, ends = figure.add_subplot(grid[:, 0]), np.array([x.min(), x.max()])
    scatter(sample, taught)
    # A wide rival must not leave the narrowest with a handful of bars.
    narrowest = min(np.ptp(central(values, 1.5)) for values in draws)
    bins = int(np.clip(20 * np.ptp(limits) / narrowest, 70, 300)) if narrowest else 70
    histograms = [np.histogram(values[np.isfinite(values)], bins, limits) for values in draws]
    tallest = max(counts.max() for counts, _ in histograms)
    for row, (estimate, values) in enumerate(zip(estimates, draws, strict=True)):
        method = estimate.fit.method
        (name, dashes), colour = RIVALS[method], looks(view.methods)[method].colour
        line = taught.coefficients(method)
        sample.plot(ends, line[0] + line[1] * ends, dashes, color=colour, lw=1.4 * theme.line, label=name)
        axes = figure.add_subplot(grid[row, 1], xlim=limits, ylim=(0, 1.05 * tallest), yticks=[])
        axes.stairs(*histograms[row], fill=True, color=colour, alpha=0.8)
        axes.axvline(truth, color=INK, ls=":", lw=theme.line)
        summary = spread(values, heavy) + theory[row]
        axes.set_title(f"{name}: {summary}", size=10, loc="left")
        axes.spines.left.set_visible(False)
        axes.tick_params(labelbottom=row == 2)
    axes.set_xlabel(f"Slope (truth {number(truth)})")
    sample.set_title("One sample", size=10, loc="left")
    low, high = sample.get_ylim()
    sample.set_ylim(low, high + 0.3 * (high - low))
    sample.legend(loc="upper left", fontsize=9)
    return figure


def _measured(estimates: list[Estimate], measure: str) -> Floats:
    return np.array([found.value if (found := e.get(measure)) else np.nan for e in estimates])


def _tradeoff(taught: TaughtScenario, theme: Theme) -> Figure:
    if taught.terms == (INTERCEPT,):
        raise taught.needs("a slope to shrink", "only an intercept")
    penalties = taught.scenario.n * PENALTIES
    ridges = [
        with_method(taught.estimator, "ridge", f"ridge {i}", penalty=float(p))
        for i, p in enumerate(penalties)
    ]
    view = taught.run([with_method(taught.estimator, "ols"), *ridges], RIDGE_REPLICATIONS)
    estimates = view.focal(view.scenarios)
    taught.truth(estimates[0])
    taught.draws(view, estimates[0])
    if estimates[0].fit.lacks_variance:
        raise taught.needs("estimates with a finite variance", "errors whose tails are too heavy for one")
    bias, variance = _measured(estimates, "exact_bias"), _measured(estimates, "exact_variance")
    source = "Values are exact given the regressors, averaged over any draws of them."
    if not np.isfinite(bias + variance).all():
        bias, variance = _measured(estimates, "bias"), _measured(estimates, "variance")
        source = f"Simulated, from {estimates[0].scenario.replications:,} samples."
    ols, mse = bias[0] ** 2 + variance[0], (bias**2 + variance)[1:]
    best, top = mse.argmin(), min(1.1 * max(mse.max(), ols), 3 * ols)
    if not ols > 0:
        raise taught.needs("an outcome with some error", "a perfect fit")
    gain = 1 - mse[best] / ols
    figure = board(
        theme,
        "Ridge trades variance for bias",
        f"For the coefficient of {view.term}, MSE = squared bias + variance.",
        f"The best penalty drawn, {number(penalties[best], 2)}, has an MSE {gain:.0%} below that of OLS."
        if gain >= 0.005
        else "No penalty drawn lowers the MSE of OLS by as much as 0.5%.",
        source,
        "Curves are cut at the top." if mse.max() > top else "",
        taught.setting,
    )
    axes = figure.add_subplot(xscale="log", xlim=penalties[[0, -1]], ylim=(0, top))
    axes.plot(penalties, mse, color=INK, lw=2 * theme.line, label="MSE", zorder=3)
    axes.plot(penalties, variance[1:], "--", color=OLS, lw=1.5 * theme.line, label="Variance")
    axes.plot(penalties, bias[1:] ** 2, "-.", color=CONTRAST, lw=1.5 * theme.line, label="Squared bias")
    axes.axhline(ols, color=MUTED, ls=":", lw=theme.line, label=f"MSE of OLS, {number(ols)}")
    if gain >= 0.005:
        axes.plot(penalties[best], mse[best], "*", color=INK, ms=13, label=f"Least MSE, {number(mse[best])}")
    # The default labels of a log axis are mathematical text, which the house style does not parse.
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel="Ridge penalty (log scale)", ylabel=f"Squared error for {short(view.term)}")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


register(LectureFigure("gauss_markov", "OLS against linear unbiased rivals", _gauss_markov, RIVALS_STUDY, 10))
ABOUT = "Bias, variance and MSE along the ridge penalty"
register(LectureFigure("tradeoff", ABOUT, _tradeoff, RIDGE_STUDY, 11, one_sample=False))
