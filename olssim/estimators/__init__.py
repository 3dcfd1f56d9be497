"""The estimators. Each family's module registers its methods."""

from olssim.estimators.base import METHODS
from olssim.registries import import_all

__all__ = ["METHODS"]

import_all(__name__)
