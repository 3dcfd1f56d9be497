"""Standard errors and bootstraps. Each family's module registers its covariance types."""

from olssim.core.registries import import_all
from olssim.regression.inference.covariance_types import COVARIANCE_TYPES, InferenceRequest

__all__ = ["COVARIANCE_TYPES", "InferenceRequest"]

import_all(__name__)
