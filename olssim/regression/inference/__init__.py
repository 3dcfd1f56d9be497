"""Standard errors and bootstraps. Each family's module registers its kinds."""

from olssim.core.registries import import_all
from olssim.regression.inference.base import KINDS, Request, Setting, Uncertainty, infer

__all__ = ["KINDS", "Request", "Setting", "Uncertainty", "infer"]

import_all(__name__)
