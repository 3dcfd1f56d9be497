"""How far chance alone, or rounding alone, can move a simulated mean."""

from collections.abc import Mapping
from math import hypot, sqrt

from scipy.special import stdtrit

# As a share of a term's own size.
ROUNDING = 1e-13
# A fit is noiseless if no term's SD is above this share of its largest coefficient.
NOISELESS = 1e-12
# As a share of the largest coefficient. Without noise there is nothing else to hide the rounding of an
# ill-conditioned fit, and no real gap that a wide allowance could hide.
NOISELESS_ROUNDING = 1e-7


def critical_t(alpha: float, count: int) -> float:
    """Two-sided critical value of Student's t for a mean of `count` values: t(1 - alpha / 2; count - 1)."""
    return float(-stdtrit(max(count - 1, 1), alpha / 2))


def margin_of_error(mcse: float, count: int, extreme: float, alpha: float) -> float:
    """Margin of error of a mean of `count` values, to one side: t sqrt(MCSE^2 + (t extreme / count)^2).

    A run that misses a long tail has a mean that is off and an MCSE that is too low, both at once. So the
    MCSE is taken as if there were t^2 more values like the `extreme` deviation seen on that side.
    """
    t = critical_t(alpha, count)
    return t * hypot(mcse, t * extreme / count)


def rounding_errors(terms: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """The error in each term of a fit that is only rounding, from each term's measures by name.

    Terms have units of their own, so one's size says nothing of another's error unless there is no noise.
    """
    sizes = {term: abs(own.get("median", 0.0)) for term, own in terms.items()}
    spreads = [
        sqrt(own["exact_variance"]) if "exact_variance" in own else own.get("sd", 0.0)
        for own in terms.values()
    ]
    largest = max(sizes.values(), default=0.0)
    is_noiseless = all(spread <= NOISELESS * largest for spread in spreads)
    if not any(own.get("truth") for own in terms.values()):
        largest = max(largest, 1.0)  # estimates of zero give no scale
    return {
        term: NOISELESS_ROUNDING * largest
        if is_noiseless or own.get("exact_variance") == 0
        else ROUNDING * sizes[term]
        for term, own in terms.items()
    }
