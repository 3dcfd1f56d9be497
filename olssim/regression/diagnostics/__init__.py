"""Statistics and tests of a whole fit. Each family's module registers its own."""

from olssim.core.registries import import_all
from olssim.regression.diagnostics.statistic import STATISTICS

__all__ = ["STATISTICS"]

import_all(__name__)
