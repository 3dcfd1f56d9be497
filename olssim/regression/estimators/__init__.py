"""The estimators. Each family's module registers its methods."""

from olssim.core.registries import import_all
from olssim.regression.estimators.base import METHODS

__all__ = ["METHODS"]

import_all(__name__)
