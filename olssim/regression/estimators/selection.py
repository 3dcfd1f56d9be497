"""Backward elimination, followed by least squares as if the final model had been chosen in advance."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from olssim.core.errors import InputError, listing
from olssim.core.failures import Failure
from olssim.core.kernels import Flags, Floats, Ints, inlined, kernel, shared, sum_of_squares
from olssim.dgp.language.domains import Domain
from olssim.dgp.language.formula import Model
from olssim.regression.design.design import Design
from olssim.regression.design.qr import QR
from olssim.regression.estimators.base import Fit, Method, Option, failing, register
from olssim.regression.estimators.least_squares import Reduction, inverted_qr, reduced_fit

Candidates = tuple[int, ...] | None


@inlined
def constrain(rows: Floats, j: int, start: int, stop: int, coordinates: Floats) -> float:
    """Each coefficient is its row times the coordinates. To set coefficient j to zero, this projects its row
    out of rows `start` to `stop`. Returns the rise in the RSS."""
    k = rows.shape[1]
    squares = estimate = 0.0
    for i in range(k):
        squares += rows[j, i] * rows[j, i]
        estimate += rows[j, i] * coordinates[i]
    for m in range(start, stop):
        if m != j:
            overlap = 0.0
            for i in range(k):
                overlap += rows[m, i] * rows[j, i]
            share = overlap / squares
            for i in range(k):
                rows[m, i] -= share * rows[j, i]
    return (estimate / np.sqrt(squares)) ** 2


@kernel
def _eliminate_backwards(
    directions: Floats,
    coordinates: Floats,
    rss: Floats,
    rounding: Floats,
    removable: Flags,
    starts: Ints,
    inside: Flags,
    discounts: Floats,
) -> Flags:
    """Which columns stay. Term t has the columns from starts[t] to starts[t + 1], and stays while it is
    `inside[t, u]` a term u that does. After d columns have gone, dropping one multiplies the criterion by
    discounts[d], and by the growth of the RSS.
    """
    batch, k = coordinates.shape
    terms = len(starts) - 1
    used, rows, trial = np.ones((batch, k), np.bool_), np.empty((k, k)), np.empty((k, k))
    holds = np.empty(terms, np.int64)
    for b in range(batch):
        f, r, p = shared(len(directions), b), shared(len(removable), b), shared(len(discounts), b)
        outcome, noise = coordinates[b], rounding[b] * rounding[b]
        for j in range(k):
            for i in range(k):
                rows[j, i] = directions[f, j, i]
        for t in range(terms):
            holds[t] = not removable[r, t]
            for u in range(terms):
                holds[t] += inside[t, u]
        squares, gone = max(rss[b], noise), 0
        while gone < k:
            least, worst = 1.0, -1
            for t in range(terms):
                if holds[t]:
                    continue
                for j in range(starts[t], starts[t + 1]):
                    for i in range(k):
                        trial[j, i] = rows[j, i]
                rise = 0.0
                for j in range(starts[t], starts[t + 1]):
                    rise += constrain(trial, j, j + 1, starts[t + 1], outcome)
                change = 1 + rise / squares if not rise <= noise else 1.0
                for _ in range(starts[t], starts[t + 1]):
                    change *= discounts[p, gone]
                if change < least:
                    least, worst = change, t
            if worst < 0:
                break
            for j in range(starts[worst], starts[worst + 1]):
                squares += constrain(rows, j, 0, k, outcome)
                used[b, j] = False
                gone += 1
            for t in range(terms):
                holds[t] += (t == worst) - inside[t, worst]
    return used


def _select_and_refit(
    design: Design, whole: QR, candidates: Candidates, starts: Ints, inside: Flags, prices: Floats
) -> Fit:
    """After d columns have gone, dropping one is worth prices[d] in log RSS."""
    model, targets = design.layout.model, design.layout.targets
    columns = np.arange(len(model.names))
    offered = columns >= model.has_intercept if candidates is None else np.isin(columns, candidates)
    # To drop one of two collinear columns would be an arbitrary choice, so both stay, without estimates.
    removable = np.logical_and.reduceat(offered & ~np.isnan(whole.unit_variance), starts[:-1], axis=1)
    coordinates, residual, rss, rounding = whole.project(design.y)
    used = _eliminate_backwards(
        whole.directions, coordinates, rss, rounding, removable, starts, inside, np.exp(-prices)
    )
    qr = QR.of(whole.triangle * used[:, :, None]).solved_for(targets)
    # A column of zeros has a known coefficient here, so the final model identifies what the whole one does.
    variance = sum_of_squares(qr.directions)
    if not whole.norm_ratio.all():
        variance = np.where(np.isnan(design.qr.unit_variance), np.nan, variance)
    qr = replace(qr, unit_variance=variance)
    reduction = Reduction(lambda columns: columns @ whole.q, lambda: residual, rss, rounding, whole.effects)
    with np.errstate(invalid="ignore"):  # an overflow times a dropped term's zero
        fit = reduced_fit(design, reduction, qr, qr.project(coordinates))
    failure = np.maximum(
        failing(design.count <= whole.rank, Failure.NO_DF), failing(np.isinf(rss), Failure.OVERFLOW)
    )
    return replace(fit, failure=failure, dropped=used.astype(float) @ (targets != 0).T == 0)


def pretest(design: Design, candidates: Candidates, alpha: float) -> Fit:
    """Pretest estimator: drops the column of least |t| while that is not significant (Bancroft 1944)."""
    whole, k = inverted_qr(design), len(design.layout.model.names)
    distinct, position = np.unique(np.maximum(design.count - whole.rank, 1), return_inverse=True)
    df = distinct[:, None] + np.arange(k)
    # Dropping a column multiplies the RSS by 1 + t^2 / df.
    prices = np.log1p(stdtrit(df, alpha / 2) ** 2 / df)[position]
    return _select_and_refit(design, whole, candidates, np.arange(k + 1), np.zeros((k, k), bool), prices)


def _term_starts(model: Model) -> Ints:
    """Where each term's columns start, and then where the last ones end."""
    crossings = model.crossings
    changes = [j for j in range(1, len(crossings)) if crossings[j] != crossings[j - 1]]
    return np.array([0, *changes, len(crossings)], np.int64)


def stepwise(design: Design, candidates: Candidates, criterion: str) -> Fit:
    """Backward selection by n log(RSS / n) + c k, with c = 2 (Akaike 1974) or log n (Schwarz 1978)."""
    model, n = design.layout.model, np.maximum(design.count, 1)[:, None]
    starts = _term_starts(model)
    terms = [set(model.crossings[j]) for j in starts[:-1]]
    inside = np.array([[term < other for other in terms] for term in terms])
    prices = np.repeat((2 if criterion == "aic" else np.log(n)) / n, len(model.names), axis=1)
    return _select_and_refit(design, inverted_qr(design), candidates, starts, inside, prices)


def refuse_split_terms(model: Model, candidates: Candidates, criterion: str) -> None:
    offered = {model.crossings[j] for j in candidates or ()}
    absent = [j for j, term in enumerate(model.crossings) if term in offered and j not in (candidates or ())]
    if absent:
        raise InputError(
            f"candidates has part of a term, without {listing(model.names[j] for j in absent)}; "
            "expected whole terms, since stepwise drops a term's columns together"
        )


AFTERWARDS = (
    " Candidates are all the slopes by default; one that is not identified stays. Inference treats the final "
    "model as given, and a dropped term has estimate 0, interval [0, 0] and p = 1."
)

register(
    Method(
        "pretest",
        "Drops the candidate column with the largest p-value in a two-sided classical t test, and refits, "
        "while that p-value is above `alpha`. Each column is tested by itself, dummies and interactions too."
        + AFTERWARDS,
        "Bancroft 1944",
        pretest,
        {"candidates": Option("selection"), "alpha": Option("number", 0.05, Domain.SHARE)},
        has_scores=True,
        is_least_squares=True,
        selects_terms=True,
        can_start_mid_block=True,
        df="n - k of the final model",
        reference="repeated least squares in statsmodels",
        cost=1.5,
    )
)
register(
    Method(
        "stepwise",
        "From the whole model, drops the candidate term that most lowers n log(RSS / n) + 2 k (`aic`) or + "
        "k log n (`bic`), until none lowers it. A category's columns go together, a term stays while an "
        "interaction that contains it does, and no term returns or is recoded." + AFTERWARDS,
        "Akaike 1974; Schwarz 1978; Hastie and Pregibon 1992",
        stepwise,
        {"candidates": Option("selection"), "criterion": Option("word", "aic", words=("aic", "bic"))},
        has_scores=True,
        is_least_squares=True,
        selects_terms=True,
        can_start_mid_block=True,
        df="n - k of the final model",
        reference='R `step(direction = "backward")`',
        check=refuse_split_terms,
        cost=1.5,
    )
)
