"""Why an estimate or a standard error is absent from one replication."""

from enum import IntEnum


class Failure(IntEnum):
    NONE = 0
    UNIDENTIFIED = 1
    NO_CONVERGENCE = 2
    UNKNOWN_COVARIANCE = 3
    INFINITE_COVARIANCE = 4
    COVARIANCE_TOO_LARGE = 5
    SINGULAR_COVARIANCE = 6
    NO_DF = 7
    ZERO_SE = 8
    FULL_LEVERAGE = 9
    ONE_CLUSTER = 10
    NO_DENSITY = 11
    OVERFLOW = 12


REASONS = {
    Failure.NONE: "ok",
    Failure.UNIDENTIFIED: "the sample does not identify the term",
    Failure.NO_CONVERGENCE: "the fit did not converge",
    Failure.UNKNOWN_COVARIANCE: "the error covariance cannot be derived from the equations",
    Failure.INFINITE_COVARIANCE: "the error variance is infinite",
    Failure.COVARIANCE_TOO_LARGE: "the error covariance is too large to factor",
    Failure.SINGULAR_COVARIANCE: "the error covariance is singular",
    Failure.NO_DF: "no degrees of freedom are left",
    Failure.ZERO_SE: "the standard error is zero up to rounding",
    Failure.FULL_LEVERAGE: "a row has leverage 1",
    Failure.ONE_CLUSTER: "there is only one cluster",
    Failure.NO_DENSITY: "the error density cannot be estimated",
    Failure.OVERFLOW: "the numbers are too large to square",
}
