"""The wild bootstrap's t statistics, from sums within clusters.

An estimate is a'y. The fit that lowers it by d has residuals u = e + d a / a'a. With a weight v for each
cluster, a bootstrap estimate misses the null by the sum of v a'u, and the score of a cluster is its own
v a'u less its a'Q times Q'(v u), where Q is an orthonormal basis of all that is fitted.
"""

import numpy as np
from numpy.random import Generator

from olssim.core.kernels import Flags, Floats, Ints, kernel, shared

# The innermost loops run over this many draws at once.
LANES = 64
BITS = 32
# A t statistic has no units. One that is this close to the sample's is a tie.
TIE = 1e-9


@kernel
def fill_weights(v: Floats, values: Floats, clusters: int, first: int, listed: bool, rng: Generator) -> None:
    """The patterns from number `first` on if they are `listed`, and otherwise random ones."""
    choices = len(values)
    if listed:
        digits = np.arange(first, first + LANES) * 1.0  # floats, since their division is vectorised
        for g in range(clusters):
            for d in range(LANES):
                higher = np.floor(digits[d] / choices)
                v[g, d], digits[d] = values[np.uint64(digits[d] - higher * choices)], higher
    elif choices == 2:
        for g in range(clusters):
            bits = np.int64(rng.random() * 2.0**BITS) | np.int64(rng.random() * 2.0**BITS) << BITS
            for d in range(LANES):
                v[g, d] = 1.0 if bits >> d & 1 else -1.0
    else:
        for g in range(clusters):
            for d in range(LANES):
                v[g, d] = values[np.uint64(rng.random() * choices)]


@kernel
def count_extreme(
    on_residual: Floats,
    on_influence: Floats,
    cell_residual: Floats,
    cell_influence: Floats,
    cells: Ints,
    effects: int,
    occupied: Flags,
    shifts: Floats,
    observed: Floats,
    values: Floats,
    patterns: Ints,
    listed: Flags,
    rng: Generator,
) -> Ints:
    """How many of each replication's `patterns` give an absolute t of at least `observed`, (B, t, nulls).

    on_residual    (B or 1, t + k, G)      each cluster's sums of e times a, and then of e times Q
    on_influence   (B or 1, t, 1 + k, G)   those of a times itself, and then of a times Q
    cells          (B or 1, 2, c)          the cluster, or -1, and the effect of each cell in which they meet
    cell_residual  (B or 1, c)             each cell's sum of e times its effect's unit dummy
    cell_influence (B or 1, t, c)          the same for a
    shifts         (B, t, nulls)           d / a'a, or NaN where there is nothing to test
    """
    batch, terms, nulls = shifts.shape
    k, size = on_influence.shape[2] - 1, on_influence.shape[3]
    extreme = np.zeros(shifts.shape, np.int64)
    weights, fitted = np.empty((size, LANES)), np.empty((effects, LANES))
    miss, squares, varied = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    used = np.empty(k, np.int64)
    label, rank = np.empty(size, np.int64), np.empty(size, np.int64)
    for b in range(batch):
        r, f, o = shared(len(on_residual), b), shared(len(on_influence), b), shared(len(occupied), b)
        cr, cf, c = shared(len(cell_residual), b), shared(len(cell_influence), b), shared(len(cells), b)
        clusters = 0
        for g in range(size):
            label[clusters], rank[g] = g, clusters
            clusters += occupied[o, g]
        m = 0  # columns of zeros are left out, since their number may depend on the batch
        for j in range(k):
            used[m], filled = j, 0
            for g in range(size):
                filled += on_residual[r, terms + j, g] != 0
                for t in range(terms):
                    filled += on_influence[f, t, 1 + j, g] != 0
            m += filled > 0 or j == 0
        # For each null, `overlaps` takes the weights to Q'(v u); `loadings` takes that to the scores' loss.
        own, overlaps = np.empty((terms, nulls, clusters)), np.empty((terms, nulls * m, clusters))
        loadings, coordinates = np.empty((terms, clusters, m)), np.empty((nulls * m, LANES))
        v, lost = weights[:clusters], np.empty((clusters, LANES))
        for t in range(terms):
            for null in range(nulls):
                shift = shifts[b, t, null]
                for g in range(clusters):
                    h = label[g]
                    own[t, null, g] = on_residual[r, t, h] + shift * on_influence[f, t, 0, h]
                    for j in range(m):
                        loadings[t, g, j] = loading = on_influence[f, t, 1 + used[j], h]
                        overlaps[t, null * m + j, g] = on_residual[r, terms + used[j], h] + shift * loading
        for first in range(0, patterns[b], LANES):
            fill_weights(v, values, clusters, first, listed[b], rng)
            for d in range(LANES):
                varied[d] = 0.0
            for g in range(1, clusters):
                for d in range(LANES):
                    varied[d] += abs(v[g, d] - v[0, d])
            for t in range(terms):
                np.dot(overlaps[t], v, coordinates)
                for null in range(nulls):
                    shift = shifts[b, t, null]
                    if np.isnan(shift):
                        continue
                    np.dot(loadings[t], coordinates[null * m : (null + 1) * m], lost)
                    for effect in range(effects):
                        for d in range(LANES):
                            fitted[effect, d] = 0.0
                    for cell in range(cells.shape[2]):
                        if cells[c, 0, cell] >= 0:
                            g, effect = rank[cells[c, 0, cell]], cells[c, 1, cell]
                            overlap = cell_residual[cr, cell] + shift * cell_influence[cf, t, cell]
                            for d in range(LANES):
                                fitted[effect, d] += overlap * v[g, d]
                    for cell in range(cells.shape[2]):
                        if cells[c, 0, cell] >= 0:
                            g, effect = rank[cells[c, 0, cell]], cells[c, 1, cell]
                            overlap = cell_influence[cf, t, cell]
                            for d in range(LANES):
                                lost[g, d] += overlap * fitted[effect, d]
                    for d in range(LANES):
                        miss[d] = squares[d] = 0.0
                    for g in range(clusters):
                        score = own[t, null, g]
                        for d in range(LANES):
                            miss[d] += score * v[g, d]
                            squares[d] += (score * v[g, d] - lost[g, d]) ** 2
                    bar = max(observed[b, t, null] * (1 - TIE) - TIE, 0.0) ** 2
                    reached = 0
                    for d in range(min(LANES, patterns[b] - first)):
                        # Equal weights give the sample's own t, however much rounding there is.
                        reached += (miss[d] * miss[d] >= bar * squares[d]) | (varied[d] == 0)
                    extreme[b, t, null] += reached
    return extreme
