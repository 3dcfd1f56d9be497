"""An estimator in plain Python, which holds the interpreter's lock throughout."""

from statistics import median

import olssim


@olssim.estimator
def theil_sen(X, y):
    points = list(zip(X[:, 1].tolist(), y.tolist(), strict=True))
    slope = median((b - d) / (a - c) for j, (a, b) in enumerate(points) for c, d in points[:j])
    return median(b - slope * a for a, b in points), slope
