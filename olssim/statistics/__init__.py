"""Statistics and tests of a whole fit. Each family's module registers its own."""

from olssim.registries import import_all
from olssim.statistics.base import STATISTICS

__all__ = ["STATISTICS"]

import_all(__name__)
