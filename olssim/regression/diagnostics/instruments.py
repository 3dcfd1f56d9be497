"""The strength of the instruments."""

from olssim.core.errors import InputError
from olssim.core.failures import Failure
from olssim.core.kernels import sum_of_squares
from olssim.dgp.language.formula import Model
from olssim.regression.diagnostics.base import Computed, Context, Statistic, register
from olssim.regression.estimators.base import Method, failing, methods_that
from olssim.regression.estimators.first_stage import first_stage


def first_stage_f(context: Context) -> Computed:
    design, _ = context.fits[context.layout]
    stage = first_stage(design, **context.options)
    ratios = sum_of_squares(stage.fitted[:, :, stage.p :].copy()) / sum_of_squares(stage.noise.triangle)
    value = ratios.min(axis=1) * stage.df / stage.excluded_rank
    return Computed(value, failure=failing(stage.df <= 0, Failure.NO_DF)[:, 0])


def require_instruments(method: Method, model: Model) -> None:
    if not method.has_instruments:
        expected = methods_that(lambda other: other.has_instruments)
        raise InputError(f"first_stage_f does not apply to {method.name}; expected {expected}")


register(
    Statistic(
        "first_stage_f",
        "The classical F statistic of the excluded instruments, in the regression of an endogenous regressor "
        "on all the instruments, with any weights. With several endogenous regressors, the smallest, which "
        "can be large even where the instruments cannot tell them apart.",
        "Staiger and Stock 1997",
        first_stage_f,
        check=require_instruments,
        reference="R `anova` of the two first-stage fits",
    )
)
