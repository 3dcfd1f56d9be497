"""The estimators. Importing a family's module registers its methods."""

from olssim.estimators import least_squares, ridge, robust  # noqa: F401
from olssim.estimators.base import METHODS

__all__ = ["METHODS"]
