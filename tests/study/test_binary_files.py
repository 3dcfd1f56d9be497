import datetime
import struct

import numpy as np
import openpyxl
import pandas as pd
import pytest

from olssim.core.errors import InputError
from olssim.study.files.cells import numbers_or_categories
from olssim.study.files.data_frames import read_table


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def test_a_sheet_with_a_title_dates_and_numbers_stored_as_text(tmp_path):
    days = [datetime.date(2024, 2, 1), datetime.datetime(2024, 1, 2, 6)]
    rows = [["Title"], [], [None, "day", "x", "y", "b"], [None, days[0], 1.234, "1,5", True]]
    frame = read_table(workbook(tmp_path, data=[*rows, [None, days[1], -2.5e-9, 1.234, False]]))
    expected = {"day": list(map(pd.Timestamp, days)), "x": [1.234, -2.5e-9], "y": [1.5, 1.234], "b": [1, 0]}
    assert frame.to_dict("list") == expected
    assert list(frame.index) == [4, 5]


def test_real_numbers_do_not_settle_the_mark_of_text(tmp_path):
    path = workbook(tmp_path, data=[["x"], [0.5], ["1,234"]])
    with pytest.raises(InputError, match="'1,234' in row 3"):
        numbers_or_categories(read_table(path)["x"])
    assert list(read_table(path, decimal="comma")["x"]) == [0.5, 1.234]
    assert list(read_table(path, decimal="comma", missing=0.5)["x"].isna()) == [True, False]


def test_a_sheet_is_never_guessed(tmp_path):
    path = workbook(tmp_path, first=[["x"], [1]], second=[["x"], [2]])
    with pytest.raises(InputError, match=r"'first' and 'second'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read_table(path, sheet="secnod")
    assert list(read_table(path, sheet="second")["x"]) == [2]


def test_stata_labels_and_extended_missing_values(tmp_path):
    path = tmp_path / "data.dta"
    data = pd.DataFrame({"g": [2, 1, 2], "age": [30, 99, 41], "x": [0.1, 7.75, 0.3], "s": ["NA", "", "US"]})
    data.to_stata(path, write_index=False, value_labels={"g": {1: "low", 2: "high"}, "age": {99: "refused"}})
    dot_a = struct.pack("<Q", 0x7FE0010000000000)
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 7.75), dot_a))
    frame = read_table(path)
    assert list(frame["g"]) == ["high", "low", "high"]
    assert list(frame["g"].cat.categories) == ["low", "high"]
    assert list(frame["s"].isna()) == [False, True, False]
    np.testing.assert_array_equal(frame["x"], [0.1, np.nan, 0.3])
    assert list(frame["age"]) == [30, 99, 41]


def test_parquet(tmp_path):
    days = [datetime.date(2024, 2, 1), datetime.date(2024, 1, 2)]
    data = {"x": [0.1, 1 / 3], "g": ["b", "a"], "b": [True, None], "day": days, "id": [2**60, 2**60 + 1]}
    pd.DataFrame(data, index=pd.Index([7, 3], name="firm")).to_parquet(tmp_path / "data.parquet")
    frame = read_table(tmp_path / "data.parquet")
    assert list(frame["x"]) == data["x"]
    assert list(frame["firm"]) == [7, 3]
    assert list(frame["day"]) == list(map(pd.Timestamp, days))
    assert frame["g"].dtype == "category"
    assert list(frame["id"]) == data["id"]
    np.testing.assert_array_equal(frame["b"].astype(float), [1, np.nan])


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "dta", "parquet", "sav", "por", "xpt", "sas7bdat"])
@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n"])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix, content):
    path = tmp_path / f"data.{suffix}"
    path.write_bytes(content)
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)
