"""How far chance alone, or rounding alone, can move a simulated mean."""

from math import hypot

from scipy.special import stdtrit

from olssim.theory.exact import Exact

# As shares of a fit's largest estimate. Without noise there is nothing else to hide the rounding of an
# ill-conditioned fit, and no real gap that a wide allowance could hide.
ROUNDING = 1e-13
NOISELESS_ROUNDING = 1e-7


def critical(chance: float, count: int) -> float:
    """The number of Monte Carlo SEs, estimated from `count` values, that a mean strays beyond this often."""
    return float(-stdtrit(max(count - 1, 1), chance / 2))


def margin(mcse: float, count: int, extreme: float, chance: float) -> float:
    """How far the expectation may lie to one side of a mean of `count` values.

    A run that misses a long tail has a mean that is off and an MCSE that is too low, both at once. So the
    MCSE is taken as if there were t^2 more values like the `extreme` deviation seen on that side.
    """
    t = critical(chance, count)
    return t * hypot(mcse, t * extreme / count)


def rounding_of(exact: Exact, size: float) -> float:
    """The error in an estimate that is only rounding, in a fit whose largest estimate is `size`."""
    if exact.variance and exact.variance.value <= (ROUNDING * size) * (ROUNDING * size):
        return NOISELESS_ROUNDING * max(size, 1.0)
    return ROUNDING * size
