"""A data frame and a formula as a scenario of one sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from olssim.errors import InputError, Place
from olssim.language.data import data_column
from olssim.language.graph import Node
from olssim.language.syntax import NAME
from olssim.study.document import Entry, from_python
from olssim.study.grid import Case, Point
from olssim.study.model import Scenario
from olssim.study.scenario import Builder


def frame_scenario(formula: str, frame: pd.DataFrame, settings: Mapping[str, Any], seed: int) -> Scenario:
    """`settings` are those of one estimator in a config."""
    if len(frame) < 1:
        raise InputError("the data has no rows")
    place = Place("olssim.fit")
    top = from_python({"estimators": {"fit": settings}}, place)
    mentioned = {*NAME.findall(formula), *top.words()}
    builder = Builder(top, seed)
    whole = any(option.kind == "sample" for option in builder.drafts[0].method.options.values())
    builder.data = {
        str(name): column_of(frame, name) for name in frame.columns if whole or str(name) in mentioned
    }
    builder.unused_columns = [str(name) for name in frame.columns]
    case = Case(None, {"n": Entry(str(len(frame)), place)}, {}, {}, Entry(formula, place), None)
    scenario = builder.scenario(1, Point(case, {"n": float(len(frame))}, {}, {}))
    builder.names.check()
    return scenario


def column_of(frame: pd.DataFrame, name: Any) -> Node:
    series = frame[name]
    if isinstance(series, pd.DataFrame):
        raise InputError(f"the data has several columns named '{name}'; expected one")
    if pd.api.types.is_complex_dtype(series):
        raise InputError(f"the column '{name}' has complex numbers; expected real ones")
    series = series.infer_objects()
    if pd.api.types.is_numeric_dtype(series):
        return data_column(str(name), series.to_numpy(float, na_value=np.nan))
    refuse_stray_text(series, str(name))
    categories = pd.Categorical(series)
    codes = np.where(categories.codes < 0, np.nan, categories.codes + 1.0)
    return data_column(str(name), codes, tuple(map(str, categories.categories)))


def refuse_stray_text(series: pd.Series, name: str) -> None:
    """Numbers that were read as text must not become a category with a level for each."""
    if isinstance(series.dtype, pd.CategoricalDtype) or not (pd.api.types.is_string_dtype(series.dtype)):
        return
    present = series.dropna()
    is_number = pd.to_numeric(present, errors="coerce").notna().to_numpy()
    if is_number.sum() > len(present) / 2:
        odd = f"such as {present.iloc[is_number.argmin()]!r} in row {present.index[int(is_number.argmin())]}"
        found = "numbers stored as text" if is_number.all() else f"numbers and also text, {odd}"
        raise InputError(f"the column '{name}' has {found}; convert it to numbers, or to a pandas category")
