"""Types that a file or frame declares, and the line that says how columns were read."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import statsmodels.formula.api as smf

import olssim
from olssim import InputError
from olssim.dgp.language.data_columns import calendar_of
from olssim.study.columns_read import describe_columns
from olssim.study.dataset import column_of
from olssim.study.files.data_frames import read_table

RNG = np.random.default_rng(8)
FRAME = pd.DataFrame({"y": RNG.normal(size=24), "x": RNG.normal(size=24), "g": ["06", "6", "36"] * 8})
WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "parquet": pd.DataFrame.to_parquet,
}


def saved(folder, frame, suffix, **options):
    WRITERS[suffix](frame, path := str(folder / f"d.{suffix}"), **options)
    return path


def estimates(formula, data, **options):
    return olssim.fit(formula, data, **options).table.estimate.to_dict()


def expected(formula, frame):
    return pytest.approx(smf.ols(formula, frame).fit().params.to_dict())


def said(formula, data, **options):
    return describe_columns([olssim.fit(formula, data, **options).estimation.estimator])


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_files_text_is_a_category(tmp_path, suffix):
    assert estimates("y ~ x + g", saved(tmp_path, FRAME, suffix)) == expected("y ~ x + g", FRAME)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_frames_text_is_a_category(dtype):
    frame = FRAME.astype({"g": dtype})
    assert estimates("y ~ x + g", frame) == expected("y ~ x + g", FRAME)
    assert frame["g"].dtype == dtype


def test_a_polars_frame_is_fitted_and_predicted():
    frame = pl.DataFrame(FRAME.to_dict("list"))
    found = olssim.fit("y ~ x + g", frame).predict(frame)["estimate"].to_numpy()
    assert found == pytest.approx(smf.ols("y ~ x + g", FRAME).fit().fittedvalues)


@pytest.mark.parametrize("suffix", WRITERS)
def test_dates(tmp_path, suffix):
    frame = FRAME.assign(day=pd.date_range("1959-12-20", periods=24, freq="3D"))
    days = FRAME.assign(day=-3665 + 3 * np.arange(24))
    assert estimates("y ~ day", saved(tmp_path, frame, suffix)) == expected("y ~ day", days)


def test_stata_days_and_missing_text(tmp_path):
    frame = pd.DataFrame({"day": pd.to_datetime(["1959-12-20", None]), "s": ["NA", ""]})
    frame.to_stata(tmp_path / "d.dta", convert_dates={"day": "td"}, write_index=False)
    found = read_table(tmp_path / "d.dta")
    assert found.loc[1].tolist() == [pd.Timestamp("1959-12-20"), "NA"]
    assert found.loc[2].isna().all()


@pytest.mark.parametrize(
    ("shown", "first", "unit", "base"),
    [
        ("%ty", 1990, "year", "1990"),
        ("%th", 61, "half-year", "1990h2"),
        ("%tq", -3, "quarter", "1959q2"),
        ("%-tmCCYY-NN", 362, "month", "1990m3"),
        ("%tw", 103, "week", "1961w52"),
    ],
)
def test_stata_periods_count_in_their_own_units(tmp_path, shown, first, unit, base):
    frame = FRAME.assign(t=first + np.arange(24) // 2)
    path = saved(tmp_path, frame, "dta", variable_format={"t": shown})
    assert estimates("y ~ t", path, keep=f"t > {first}") == expected("y ~ t", frame[2:])
    assert calendar_of(column_of(read_table(path), "t")).unit == unit
    assert f"t (12 levels, base {base})" in said("y ~ C(t)", path)


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D"])
def test_pandas_periods_count_in_their_own_units(tmp_path, frequency):
    frame = FRAME.assign(t=pd.period_range("1990-01-01", periods=24, freq=frequency))
    frame.loc[3, "t"] = pd.NaT
    slope = np.polyfit(np.delete(np.arange(24), 3), FRAME.y.drop(3), 1)[0]
    for data in (frame, saved(tmp_path, frame, "parquet")):
        assert estimates("y ~ t", data)["t"] == pytest.approx(slope)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    frame = FRAME.assign(s=[1, 2, 10] * 8, q=[1, 2, 8, 9] * 6, age=[*range(20, 43), 97])
    labels = {"s": {1: "low", 10: "high"}, "q": {1: "yes", 2: "no", 8: "?", 9: "?"}, "age": {97: "97+"}}
    path = saved(tmp_path, frame, suffix, variable_value_labels=labels)
    for name, levels in {"s": ["2", "high"], "q": ["no", "? (8)", "? (9)"]}.items():
        found = estimates(f"y ~ {name}", path)
        assert list(found) == ["Intercept", *(f"{name}[T.{level}]" for level in levels)]
        assert list(found.values()) == pytest.approx(smf.ols(f"y ~ C({name})", frame).fit().params.tolist())
    assert estimates("y ~ age", path, keep="age < 97") == expected("y ~ age", frame[:-1])
    assert said("y ~ age + s", path) == (
        "Read 24 rows. Numbers: y and age (97 is '97+'). Categories: s (3 levels, base low)."
    )


def test_user_defined_missing_values_are_missing(tmp_path):
    frame = FRAME.assign(x=[-9, 98, 99, *FRAME.x[3:]])
    labels, ranges = {"x": {99: "refused"}}, {"x": [-9, {"lo": 98, "hi": 99}]}
    path = saved(tmp_path, frame, "sav", variable_value_labels=labels, missing_ranges=ranges)
    assert estimates("y ~ x", path) == expected("y ~ x", frame[3:])


def test_a_named_range_index_and_decimals_in_parquet(tmp_path):
    frame = FRAME.assign(x=FRAME.x.round(2)).set_axis(pd.RangeIndex(5, 53, 2, name="t"))
    path = saved(tmp_path, frame.assign(x=[Decimal(f"{x:.2f}") for x in frame.x]), "parquet")
    assert estimates("y ~ x + t", path) == expected("y ~ x + t", frame.reset_index())


def test_an_unused_column_refuses_nothing(tmp_path):
    frame = FRAME.assign(lists=[[1, 2]] * 24, empty=None, raw=b"\xff", kg=["3 kg", *["4.5"] * 23])
    for data in (frame, saved(tmp_path, frame, "parquet")):
        assert estimates("y ~ x", data) == expected("y ~ x", FRAME)
        with pytest.raises(InputError, match="several values in a cell"):
            olssim.fit("y ~ lists", data)
        with pytest.raises(InputError, match="3 kg"):
            olssim.fit("y ~ kg", data)


def test_the_base_is_the_level_without_a_dummy():
    assert "g (2 levels, base 36)" in said("y ~ g", FRAME, keep='g != "06"')
    assert "g (3 levels)" in said("y ~ 0 + g", FRAME)
    assert "g (3 levels)" in said("y ~ x | g", FRAME)


def test_a_workbooks_text_codes_are_a_category(tmp_path):
    frame = FRAME.assign(g=["06", "48", "36"] * 8, k=np.arange(24))
    frame.astype({"k": str}).to_excel(tmp_path / "d.xlsx", index=False)
    assert estimates("y ~ k + g", tmp_path / "d.xlsx") == expected("y ~ k + g", frame)


def test_new_rows_must_count_time_as_the_fit_did(tmp_path):
    fit = olssim.fit("y ~ t", saved(tmp_path, FRAME.assign(t=range(24)), "dta", variable_format={"t": "%tm"}))
    with pytest.raises(InputError, match="expected months since 1960"):
        fit.predict({"t": pd.period_range("1961-01", periods=2, freq="M")})


def test_a_lag_steps_by_one_stata_month(tmp_path):
    frame = FRAME.assign(t=np.delete(np.arange(360, 385), 10))
    path = saved(tmp_path, frame[::-1], "dta", variable_format={"t": "%tm"})
    lagged = frame.assign(x=frame.x.shift().where(frame.t.diff() == 1))
    found = estimates("y ~ lag(x)", path, time="t")["lag(x)"]
    assert found == pytest.approx(smf.ols("y ~ x", lagged).fit().params["x"])


def test_unconverted_text_in_a_stata_file(tmp_path):
    path = tmp_path / "d.dta"
    FRAME.assign(town=["Genf", "Zuri"] * 12).to_stata(path, version=118, write_index=False)
    path.write_bytes(path.read_bytes().replace(b"Zuri", "Züri".encode("latin1")))
    assert list(estimates("y ~ town", path)) == ["Intercept", "town[T.Züri]"]


@pytest.mark.parametrize("suffix", [*WRITERS, "xlsx"])
def test_an_option_reads_text_as_numbers(tmp_path, suffix):
    path = tmp_path / "d.xlsx"
    if suffix == "xlsx":
        FRAME.to_excel(path, index=False)
    else:
        path = saved(tmp_path, FRAME, suffix)
    assert estimates("y ~ g", path, number="g") == expected("y ~ g", FRAME.astype({"g": int}))


def test_text_that_is_no_number_is_named(tmp_path):
    path = saved(tmp_path, FRAME.assign(g=["a", "b", "1"] * 8), "dta")
    with pytest.raises(InputError, match="'a' in row 1"):
        olssim.fit("y ~ g", path, number="g")


def test_a_missing_mark_holds_in_declared_text(tmp_path):
    path = saved(tmp_path, FRAME, "dta")
    assert estimates("y ~ g", path, missing="36") == expected("y ~ g", FRAME[FRAME.g != "36"])


def test_prices_in_declared_text_never_become_categories(tmp_path):
    path = saved(tmp_path, FRAME.assign(p=[f"CHF {k}.50" for k in range(24)]), "parquet")
    with pytest.raises(InputError, match=r"CHF 0\.50"):
        olssim.fit("y ~ p", path)
    assert estimates("y ~ p", path, unit="CHF") == expected("y ~ p", FRAME.assign(p=np.arange(24) + 0.5))


def test_parquet_columns_that_share_a_name(tmp_path):
    table = pa.Table.from_pandas(FRAME.assign(h=1)).replace_schema_metadata()
    pq.write_table(table.rename_columns(["y", "x", "g", "g"]), path := tmp_path / "d.parquet")
    assert list(read_table(path)) == ["y", "x", "g_3", "g_4"]
    assert estimates("y ~ x", path) == expected("y ~ x", FRAME)
