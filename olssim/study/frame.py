"""A data frame and a formula as a scenario of one sample."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from olssim.core.errors import InputError, Place
from olssim.dgp.language.data import Data
from olssim.study.data import timed_data
from olssim.study.document import Entry, from_python
from olssim.study.grid import Case, Point
from olssim.study.model import Scenario
from olssim.study.scenario import Builder


def frame_scenario(
    formula: str, frame: pd.DataFrame, settings: Mapping[str, Any], seed: int, data: Data | None = None
) -> Scenario:
    """`settings` are those of one estimator in a config. `data` is the frame's, if it has a time."""
    if len(frame) < 1:
        raise InputError("the data has no rows")
    place = Place("olssim.fit")
    top = from_python({"estimators": {"fit": {"method": "ols", **settings}}}, place)
    builder = Builder(top, seed)
    builder.data = data or timed_data(frame, None)
    case = Case(
        None, {"n": Entry(str(len(frame)), place)}, {}, {}, Entry(formula, Place("the formula")), None
    )
    scenario = builder.scenario(1, Point(case, {"n": float(len(frame))}, {}, {}))
    builder.names.check()
    return scenario
