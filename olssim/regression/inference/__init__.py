"""Standard errors and bootstraps. Each family's module registers its covariance types."""

from olssim.core.registries import import_all
from olssim.regression.inference.covariance_types import (
    COVARIANCE_TYPES,
    BootstrapSetting,
    InferenceRequest,
    Uncertainty,
    infer,
)

__all__ = ["COVARIANCE_TYPES", "BootstrapSetting", "InferenceRequest", "Uncertainty", "infer"]

import_all(__name__)
