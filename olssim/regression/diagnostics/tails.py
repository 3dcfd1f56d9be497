"""The p-values of tests."""

import numpy as np
from scipy.special import chdtrc, erfc, fdtrc

from olssim.core.kernels import Floats, Ints


def chi_squared_tail(df: Ints, value: Floats) -> Floats:
    df, value = np.broadcast_arrays(df, value)
    p, one = np.empty(value.shape), df == 1
    p[one] = erfc(np.sqrt(value[one] / 2))  # here chdtrc takes several times as long as a small fit
    p[~one] = chdtrc(df[~one], value[~one])
    return p


def f_tail(count: Ints, df: Floats | Ints, value: Floats) -> Floats:
    """On `count` and `df` degrees of freedom, of which the second may be infinite."""
    count, df, value = np.broadcast_arrays(count, df, value)
    p: Floats = fdtrc(count, df, value)
    limit = np.isinf(df)
    p[limit] = chi_squared_tail(count[limit], count[limit] * value[limit])
    return p
