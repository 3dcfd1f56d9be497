"""Standard errors. Importing a family's module registers its kinds."""

from olssim.inference import sandwich  # noqa: F401
from olssim.inference.base import KINDS, Request, Uncertainty, infer

__all__ = ["KINDS", "Request", "Uncertainty", "infer"]
