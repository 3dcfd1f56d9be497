"""Performance measures with their Monte Carlo SEs, as pure functions of arrays over replications."""

from olssim.results.measures.estimates import estimate_measures
from olssim.results.measures.intervals import inference_measures
from olssim.results.measures.paired import paired_measures
from olssim.results.measures.registry import MEASURES, Measured

__all__ = ["MEASURES", "Measured", "estimate_measures", "inference_measures", "paired_measures"]
