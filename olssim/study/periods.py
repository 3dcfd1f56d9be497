"""A column of times as whole periods, and the columns that evidently hold time."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from olssim.core.errors import InputError
from olssim.core.kernels import Floats
from olssim.dgp.language.data_columns import plain_name
from olssim.study.files.cells import dates_of, numbers_or_categories

_YEARS = ("year", "yr", "fyear", "jahr", "année", "annee", "año", "ano", "anno")
_CALENDAR = (*_YEARS, "date", "datum", "fecha", "quarter", "qtr", "month", "week", "yearmonth", "yyyymm")
# These may also name a treatment or a duration.
_COUNTERS = ("t", "time", "period", "wave", "day")
_PARTS_OF_YEAR = {"month": 12, "quarter": 4, "qtr": 4}
# The share of a step by which a rounded time, such as 2001.083 for February, may be off.
_ROUNDING = 0.15


def periods_of(column: pd.Series) -> Floats | None:
    """Each row's period, counted from 1, and NaN where it has none. None if these are not times."""
    if pd.api.types.is_string_dtype(column):
        with suppress(InputError):
            column = numbers_or_categories(column)
    codes, distinct = pd.factorize(column)
    times = _as_times(pd.Index(np.asarray(distinct, object) if distinct.dtype == "category" else distinct))
    if times is None or len(times) == 0:
        return None
    ordered = times.unique().sort_values()
    counts = _of_dates(ordered) if isinstance(ordered, pd.DatetimeIndex) else _steps(ordered.to_numpy(float))
    if counts is None:
        counts = np.arange(len(ordered), dtype=float)
    periods: Floats = np.append(counts[ordered.get_indexer(times)] + 1, np.nan)[codes]
    return periods


def _as_times(values: pd.Index) -> pd.Index | None:
    """Numbers or dates. 202401, 20240131, 2024-01 and 2024Q1 are dates."""
    values = values.infer_objects()
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if isinstance(values, pd.DatetimeIndex):
        return values
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float)
        for form, scale in (("%Y%m", 100), ("%Y%m%d", 10_000)):
            if ((numbers % 1 == 0) & (numbers > 1800 * scale) & (numbers < 2200 * scale)).all():
                with suppress(ValueError):
                    return pd.to_datetime(numbers.astype(int).astype(str), format=form)
        return pd.Index(numbers) if np.isfinite(numbers).all() else None

    def first_month(quarter: re.Match[str]) -> str:
        return f"-{3 * int(quarter[1]) - 2:02}"

    with suppress(ValueError):
        texts = values.astype(str).str.replace(r"[- ]?[Qq]([1-4])$", first_month, regex=True)
        return pd.to_datetime(texts.str.replace(r"[Mm](?=\d\d?$)", "-", regex=True), format="ISO8601")
    return dates_of(values.astype(str))


def _steps(times: Floats) -> Floats | None:
    """How many common steps each of these rising numbers is from the first, if they have such a step."""
    apart = np.diff(times)
    if len(apart) == 0:
        return np.zeros(1)
    if (times % 1 == 0).all():
        return np.asarray((times - times[0]) / np.gcd.reduce(apart.astype(np.int64)))
    steps = apart / apart[apart < 1.5 * apart.min()].mean()
    if np.abs(steps - steps.round()).max() > _ROUNDING:
        return None
    return np.append(0.0, steps.round().cumsum())


def _of_dates(dates: pd.DatetimeIndex) -> Floats | None:
    """By the longest calendar unit that holds no two of the dates, if as a rule they follow each other."""
    for unit in "YQMW":
        ordinals = dates.tz_localize(None).to_period(unit).asi8.astype(float)
        if (np.diff(ordinals) > 0).all():
            counts = _steps(ordinals)
            assert counts is not None
            if 2 * np.count_nonzero(np.diff(counts) == 1) >= len(counts) - 1:
                return counts
    return None


def _is_measurement(name: str, values: Floats) -> bool:
    """Whether numbers under a name such as `time` or `sales_last_year` are no times after all."""
    if name in (*_CALENDAR, *_COUNTERS):
        return _steps(values.astype(float)) is None
    is_year = (values >= 1000) & (values <= 2200)
    is_date = isinstance(_as_times(pd.Index(values)), pd.DatetimeIndex)
    return not is_date and not ((values % 1 == 0).all() and (is_year.all() or (values <= 53).all()))


def evident_times(frame: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """The columns that hold time by their type or their name, each with its periods."""
    by_name = {}
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        plain = plain_name(str(name))
        is_dated = dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)
        is_dated = is_dated or name in frame.attrs.get("stata_units", {})
        is_calendar = is_dated or plain.rpartition("_")[2] in _CALENDAR
        if not is_calendar and plain not in _COUNTERS:
            continue
        column = frame.iloc[:, position]
        if not is_dated and dtype.kind in "fiu" and _is_measurement(plain, np.unique(column.dropna())):
            continue
        periods = periods_of(column)
        if periods is not None and np.nanmax(periods) >= (2 if is_calendar else 3):
            by_name[plain] = column
            yield str(name), periods
    numbers = {name: column for name, column in by_name.items() if pd.api.types.is_numeric_dtype(column)}
    for year in numbers.keys() & _YEARS:
        for part in numbers.keys() & _PARTS_OF_YEAR:
            periods = periods_of(numbers[year] * float(_PARTS_OF_YEAR[part]) + numbers[part])
            if periods is not None:
                yield f"{year} and {part}", periods
