"""Whether a series' errors may be a random walk, which none of the errors that an audit tries is."""

import numpy as np

from olssim.core.kernels import Floats
from olssim.tools.audit.observed_fit import ObservedFit

WALKS = 499
# Low, since a spurious regression that passes costs more than a warning too many.
ALPHA = 0.01
# Under independent errors, the Durbin-Watson statistic is about 2, with an SD of 2 / sqrt(n).
SDS_BELOW_INDEPENDENCE = 3


def _durbin_watson(residuals: Floats) -> float:
    """The Durbin-Watson statistic, d = sum (e[t] - e[t-1])^2 / e'e."""
    return float((np.diff(residuals) ** 2).sum() / (residuals**2).sum())


def may_have_unit_root(observed: ObservedFit) -> bool:
    """Sargan and Bhargava's test: a large Durbin-Watson d rejects a random walk. Its Monte Carlo p-value is
    (1 + #{d* >= d}) / (1 + B), over B walks on this design. Clustered standard errors allow for any
    correlation within a panel's units, so only a single series is tested."""
    if observed.cluster:
        return False
    real = _durbin_watson(observed.residual)
    if not observed.time and real > 2 - SDS_BELOW_INDEPENDENCE * 2 / np.sqrt(observed.n):
        return False  # nothing suggests that the rows are a series
    rng = np.random.default_rng(0)
    walks = (rng.normal(size=(1, observed.n)).cumsum(axis=1) for _ in range(WALKS))
    as_large = sum(_durbin_watson(observed.residuals_of(walk)) >= real for walk in walks)
    return (1 + as_large) / (1 + WALKS) > ALPHA


def unit_root_warning(observed: ObservedFit) -> str:
    if not may_have_unit_root(observed):
        return ""
    start = "The errors" if observed.time else "If the rows are in order of time (give --time), the errors"
    return (
        f"{start} may have a unit root: the residuals' Durbin-Watson statistic, "
        f"{_durbin_watson(observed.residual):.2g}, does not rule out a random walk. The regression may then "
        "be spurious, and no standard error repairs that. Fit the differences, as in diff(y) ~ diff(x), or "
        "show that the series are cointegrated."
    )
