"""The lasso and the elastic net for a batch, with the penalty given or cross-validated."""

import numpy as np

from olssim.core.failures import Failure
from olssim.core.kernels import Codes, Flags, Floats, Ints, kernel, shared
from olssim.core.linalg import weighted_gram
from olssim.regression.estimators.lasso_path import solve_path

PENALTIES = 100
SMALLEST_SHARE = 1e-3
# A final solution with a pivot below this has too few correct digits.
SOUND_PIVOT = 1e-10
# A column is constant in the training rows when they hold this share of its variance, or less.
CONSTANT = 1e-12
NO_CONVERGENCE, TOO_FEW_ROWS = int(Failure.NO_CONVERGENCE), int(Failure.TOO_FEW_ROWS)


@kernel
def validation_errors(
    columns: Floats, whole: Floats, order: Ints, folds: int, intercept: bool, penalties: Floats, ratio: float
) -> Floats:
    """The sum of squared held-out errors at each penalty, or NaN if a fit fails. `columns` has y last,
    `whole` has their cross-products, and the rows in `order` are dealt to the folds in turn."""
    k, n = len(columns) - 1, len(order)
    most = n // folds + 1
    held, ones, sums = np.empty((k + 1, most)), np.ones(most), np.empty(k + 1)
    gram, tested = np.empty((k + 1, k + 1)), np.empty((k + 1, k + 1))
    means, factors = np.zeros(k + 1), np.ones(k + 1)
    path, tied = np.full((k + 1, len(penalties)), -1.0), np.empty(k, np.bool_)
    errors, partial = np.zeros(len(penalties)), np.empty(len(penalties))
    for fold in range(folds):
        size = (n - fold + folds - 1) // folds
        share = 1 / (n - size)
        for j in range(k + 1):
            total = 0.0
            for i in range(size):
                held[j, i] = columns[j, np.uint64(order[np.uint64(fold + i * folds)])]
            for i in range(size):
                total += held[j, i]
            sums[j], means[j] = total, -total * share if intercept else 0.0  # each whole column sums to zero
        weighted_gram(held, ones, size, tested)
        for j in range(k):
            variance = (whole[j, j] - tested[j, j]) * share - means[j] * means[j]
            factors[j] = 1 / np.sqrt(variance) if variance > CONSTANT else 0.0
        for j in range(k + 1):
            for m in range(k + 1):
                scale, product = factors[j] * factors[m], means[j] * means[m]
                gram[j, m] = ((whole[j, m] - tested[j, m]) * share - product) * scale
                tested[j, m] = (
                    tested[j, m] - sums[j] * means[m] - means[j] * sums[m] + size * product
                ) * scale
        if solve_path(gram, penalties, ratio, path, tied) < 0:
            errors[0] = np.nan
            break
        # The squared errors are a quadratic form in the slopes and -1, which is the path's last row.
        for j in range(k + 1):
            entry = tested[j, j]
            for at in range(len(penalties)):
                partial[at] = entry * path[j, at]
            for m in range(j):
                entry = 2 * tested[j, m]
                for at in range(len(penalties)):
                    partial[at] += entry * path[m, at]
            for at in range(len(penalties)):
                errors[at] += partial[at] * path[j, at]
    return errors


@kernel
def shuffled(uniforms: Floats, count: Ints) -> Ints:
    """A random order of each replication's rows, from one uniform draw a row."""
    order = np.zeros(uniforms.shape, np.int64)
    for b in range(len(order)):
        for i in range(count[shared(len(count), b)]):
            other = int(uniforms[b, i] * (i + 1))
            order[b, i] = order[b, other]
            order[b, other] = i
    return order


@kernel
def fit_slopes(
    x: Floats,
    y: Floats,
    count: Ints,
    order: Ints,
    intercept: bool,
    penalty: float,
    folds: int,
    ratio: float,
    slopes: Floats,
    tied: Flags,
    failure: Codes,
) -> None:
    """For standardised x and centred y. With no `folds` it takes the given penalty. Outputs start at 0."""
    k = x.shape[1]
    columns, whole, gram = np.empty((k + 1, x.shape[2])), np.empty((k + 1, k + 1)), np.empty((k + 1, k + 1))
    penalties, path, ones = np.full(PENALTIES, penalty), np.zeros((k, PENALTIES)), np.ones(x.shape[2])
    for b in range(len(slopes)):
        f, o, n = shared(len(x), b), shared(len(y), b), count[shared(len(count), b)]
        if n < max(folds, 1):
            failure[b] = TOO_FEW_ROWS
            continue
        for j in range(k):
            for i in range(n):
                columns[j, i] = x[f, j, i]
        for i in range(n):
            columns[k, i] = y[o, i]
        weighted_gram(columns, ones, n, whole)
        for j in range(k + 1):
            for m in range(k + 1):
                gram[j, m] = whole[j, m] / n
        best = 0
        if folds:
            largest = 0.0
            for j in range(k):
                largest = max(largest, abs(gram[k, j]) / ratio)
            for at in range(PENALTIES):
                penalties[at] = largest * SMALLEST_SHARE ** (at / (PENALTIES - 1))
            errors = validation_errors(columns, whole, order[b, :n], folds, intercept, penalties, ratio)
            if np.isnan(errors[0]):
                failure[b] = NO_CONVERGENCE
                continue
            for at in range(PENALTIES):
                best = at if errors[at] < errors[best] else best
        if solve_path(gram, penalties[: best + 1], ratio, path, tied[b]) < SOUND_PIVOT:
            failure[b] = NO_CONVERGENCE
        for j in range(k):
            slopes[b, j] = path[j, best]
