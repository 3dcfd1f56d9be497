"""Standard errors and bootstraps. Each family's module registers its kinds."""

from olssim.inference.base import KINDS, Request, Setting, Uncertainty, infer
from olssim.registries import import_all

__all__ = ["KINDS", "Request", "Setting", "Uncertainty", "infer"]

import_all(__name__)
