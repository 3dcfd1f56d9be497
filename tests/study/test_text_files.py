"""One table, saved in many ways, against its values as typed here."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import olssim
from olssim.cli import app
from olssim.core.errors import InputError, Place
from olssim.study.dataset import DataFile
from olssim.study.document import from_python
from olssim.study.files.cells import numbers_or_categories
from olssim.study.files.data_frames import read_table

NAMES = ["región", "net income", "x"]
REGIONS = ["North East", "Süd", "West, far", "Süd", "North East"]
INCOMES = [1250.5, 1234567.25, 980, 4100, 77.5]
XS = [-0.25, 1.5, np.nan, 2.125, 1e-7]


def saved(separator=",", number=repr, missing="", quoting=csv.QUOTE_MINIMAL, extra=()):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerow([*NAMES, *extra])
    for region, *values in zip(REGIONS, INCOMES, XS, strict=True):
        writer.writerow([region, *(missing if np.isnan(v) else number(v) for v in values), *extra])
    return stream.getvalue()


def localized(between, mark):
    return lambda value: f"{value:,}".translate({ord(","): between, ord("."): mark})


def with_row_names(text, separator, header):
    first, *rows = text.splitlines()
    return "\n".join([header + first, *(f'"{k}"{separator}{row}' for k, row in enumerate(rows, 1))])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


SAVINGS = {
    **{f"separator {s!r}": saved(s) for s in ",;\t|"},
    **{f"decimal comma {s!r}": saved(s, localized("", ",")) for s in ",;\t|"},
    **{f"thousands {t!r}": saved(";", localized(t, m)) for t, m in [",.", ".,", " ,", "\u202f,", "'."]},
    **{f"missing {m}": saved(missing=m) for m in ["NA", ".", ".a", ".z", "#N/A", "NaN", "n/a"]},
    **{code: saved().encode(code) for code in ["utf-8-sig", "utf-16", "cp1252"]},
    **{f"line end {end!r}": saved().replace("\n", end) for end in ["\r\n", "\r", "\n\n", "\r\r\n", "\n,,\n"]},
    **{f"row names {s!r}": with_row_names(saved(s, missing="NA"), s, "") for s in ",;\t "},
    "unnamed row names": with_row_names(saved(), ",", '"",'),
    "missing between spaces": saved(" ", missing="NA"),
    "aligned": "  "
    + saved("|", missing="NA", quoting=csv.QUOTE_ALL).replace("|", "    ").replace("\n", " \n "),
    "declared separator": "sep=;\r\n" + saved(";"),
    "quoted": saved(quoting=csv.QUOTE_ALL, missing="NA"),
    "padded": saved("|").replace("|", "  |  "),
    "space before quotes": saved("|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "empty columns": saved(extra=["", ""]),
    "separator ends each data row": saved().replace("\n", ",\n").replace("x,\n", "x\n"),
    "titles": "Survey, wave 2\n# 5 rows\n\n" + saved(),
    "padded titles": "Survey;;\nRows;5;\n;;\n" + saved(";"),
    "title as wide as the table": "Survey, wave 2, final\n\n" + saved(),
    "footers": saved() + "\nSource: a survey,,\nFor questions, write to us\n",
    "unicode minus": saved().replace("-", "\u2212"),
    "decomposed accents": saved().replace("ó", "o\u0301").replace("ü", "u\u0308", 1),
    "no-break space": saved().replace("North East", "North\xa0East", 1),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_table(read, saving):
    frame = read(SAVINGS[saving])
    assert list(frame) == ["column1"] * ("row names" in saving) + NAMES
    assert frame["región"].dtype == "category"
    assert list(frame["región"]) == REGIONS
    np.testing.assert_array_equal(frame[NAMES[1:]].to_numpy().T, [INCOMES, XS])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: found '3 . 4 . 5', a row of 3; expected 2 cells"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4: .*a row of 2"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "line 2: .*a row of 3"),
        ("x;y\n0.5;2;5\n1.5;3;5\n", "line 2: .*a row of 3"),
        ("x,y\n1,2\n#3,4,5\n5,6\n", "line 3: .*a row of 3"),
        ("1,2\n3,4\n", "line 1: .*expected a header row"),
        ("a,1,2\nb,3,4\n", "line 1: .*expected a header row"),
        ("x,y\nm,kg\n1,2\n3,4\n", "line 2: found 'm . kg' below the column names"),
        ("g,y\na,1\nb,2\nTotal,3\n", "line 4: .*totals.*'Total'"),
        ("x,y\n1,5\n2,6\n3,7\n4,9\n10,27\n", "line 6: .*totals.*sum of the column 'x'"),
        ('x,g\n1,a\n2,"b\n3,c\n4,d\n', "line 3: found 'b' after a quote"),
        ("x,y\n", "no rows"),
        ("\n\n", "is empty"),
        ("", "is empty"),
        (b"\x89PNG\0\0\x81\x8d", "is not text"),
        (",".join(["1"] * 5001), "the limit is 5,000 columns"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1;1,234\n2;5\n", {"decimal": "comma"}, [1.234, 5]),
        ("x;y\n1;1,234\n2;5\n", {"decimal": "point"}, [1234, 5]),
        ("x;y\n0,5;1.234\n2;5\n", {"decimal": "comma"}, [1234, 5]),
        ('x,y\n"0,5",1.234\n2,5\n', {"decimal": "point"}, [1.234, 5]),
        ("x y\n1 1.234\n2 5\n", {}, [1.234, 5]),
        ("x,x,x_1,y\n1,2,3,4\n", {}, [4]),
        ("x,y\n1,1.234\n2,5\n", {}, [1.234, 5]),
        ("y\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("My title\n\ny\n1.5\n2.25\n", {}, [1.5, 2.25]),
        ('"","y"\n"1",1.5\n"2",3\n', {}, [1.5, 3]),
        ("y\n1\n2\n3\n4\n10\n", {}, [1, 2, 3, 4, 10]),
        ("x,y\n0,1\n0,2\n0,3\n0,4\n1,10\n", {}, [1, 2, 3, 4, 10]),
        ("x,y\nNA,NA\n1,2\n3,4\n", {}, [np.nan, 2, 4]),
        ("x,y,z\n,,7\n1,2,3\n3,4,5\n", {}, [np.nan, 2, 4]),
        ("x,,y\n1,2,3\n4,5,6\n", {}, [3, 6]),
        ("x,2020,y\n1,2,3\n4,5,6\n", {}, [3, 6]),
        ("x,y\n1,-99.0\n2,3.5\n", {"missing": -99}, [np.nan, 3.5]),
        ("x,y\n1,TRUE\n2,FALSE\n3,NA\n", {}, [1, 0, np.nan]),
        ("note,y\na;b;c,1\nd;e;f,2\n", {}, [1, 2]),
        ('note,y\n"two\nlines",1\nb,2\n', {}, [1, 2]),
        ("mass, in kg;y\n1,5;2,5\n2,5;3,5\n", {}, [2.5, 3.5]),
    ],
)
def test_small_files(read, content, options, expected):
    y = read(content, **options)["y"]
    np.testing.assert_array_equal(y.astype(float) if y.dtype == "boolean" else y, expected)


@pytest.mark.parametrize("stray", ["oops", "#DIV/0!", "<0.1", "(2.5)", "2,5", "2,345", "1 2"])
def test_a_stray_cell_is_refused_only_when_used_and_names_its_row(read, stray):
    frame = read(f"Title\nx;y\n1;0.125\n\n2;{stray}\n3;4.5\n")
    assert list(frame["y"]) == ["0.125", stray, "4.5"]
    assert list(numbers_or_categories(frame["x"])) == [1, 2, 3]
    with pytest.raises(InputError) as error:
        numbers_or_categories(frame["y"])
    assert f"'{stray}' in row 5" in str(error.value)


def test_a_stray_word_in_the_first_row_is_not_a_header(read):
    assert list(read(",y\na,oops\nb,3\nc,4\n")["y"]) == ["oops", "3", "4"]


@pytest.mark.parametrize("form", ["{}%", "${}", "{},5 €", "{}.5 kg", "{} kg", "R {}.50", "{}.5 m2"])
def test_numbers_with_units_never_become_categories(read, form):
    frame = read("x;y\n" + "".join(f"{k};{form.format(k)}\n" for k in range(3)))
    with pytest.raises(InputError, match="in row 2"):
        numbers_or_categories(frame["y"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"g","x"\n"NA",1\nNA,2\n"None",3\n', ["NA", None, "None"]),
        ('"g","x"\n"NA","1"\n"US","2"\n', [None, "US"]),
        ("x, g\n1, NA\n2, US\n3, .\n4, null\n", [None, "US", None, "null"]),
        ("g,x\n90071992547409921,1\n90071992547409922,2\n", ["90071992547409921", "90071992547409922"]),
    ],
)
def test_labels(read, content, expected):
    assert [None if pd.isna(label) else label for label in read(content)["g"]] == expected


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%F %T"]
)
def test_dates_that_have_one_reading(read, form):
    dates = pd.to_datetime(["2024-02-01", "2023-11-25"])
    frame = read("x,day\n" + "".join(f"1,{day:{form}}\n" for day in dates) + "2,\n")
    assert list(frame["day"]) == [*dates, pd.NaT]


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,", "\t,", " ."])
def test_random_numbers_come_back_exactly(read, separator, mark):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(1500, 3)) * 10.0 ** rng.integers(-300, 300, size=(1500, 3))
    text = pd.DataFrame(values, columns=list("abc")).to_csv(sep=separator, decimal=mark, index=False)
    np.testing.assert_array_equal(read(text), values)


def test_a_missing_file_suggests_its_neighbour(read, tmp_path):
    read("x\n1\n")
    with pytest.raises(InputError, match=r"no such file. Did you mean '.*data.csv'"):
        read_table(tmp_path / "date.csv")


def values(frame, name):
    return numbers_or_categories(frame[name]).tolist()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y,λ\n1,2\n2,5\n", {"y": [1, 2], "λ": [2, 5]}),
        ("g,x\nplain,\u22122\nplain,5\n", {"g": ["plain"] * 2, "x": [-2, 5]}),
        ("a\tb c\n1  2\t3\n4  5\t6\n", {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
        ("golf\nfar (feet), hit, made\nx n y\n2 9 8\n3 7 5\n", {"x": [2, 3], "n": [9, 7], "y": [8, 5]}),
        ("t n r\n1 2,500 0.5\n2 2,750 1.5\n", {"t": [1, 2], "n": [2500, 2750], "r": [0.5, 1.5]}),
        ("x,note\n1,a;1\n2,b;2\n", {"x": [1, 2], "note": ["a;1", "b;2"]}),
        ("Output\nland,1999,2000\na,1,2\nb,3,4\n", {"land": ["a", "b"], "1999": [1, 3], "2000": [2, 4]}),
        ("m,b\nols,1.1\nmedian,1.3\nmean,2.9\n", {"m": ["ols", "median", "mean"], "b": [1.1, 1.3, 2.9]}),
        ("x,y,x\n1,2,3\n", {"x_1": [1], "y": [2], "x_3": [3]}),
    ],
)
def test_layouts_that_need_no_option(read, content, expected):
    frame = read(content)
    assert {name: values(frame, name) for name in frame} == expected


@pytest.mark.parametrize("mark", ["?", "n.a.", "N/A", ".."])
def test_mostly_missing_numbers_and_dates(read, mark):
    frame = read(f"k,y,day\n1,{mark},2024-01-05\n2,{mark},{mark}\n3,1.5,2024-03-01\n4,{mark},2024-03-02\n")
    np.testing.assert_array_equal(frame["y"], [np.nan, np.nan, 1.5, np.nan])
    assert frame["day"].dt.day.fillna(0).tolist() == [5, 0, 1, 2]


FEBRUARY = [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-03")]


@pytest.mark.parametrize(
    ("content", "cell", "options", "expected"),
    [
        ("x;y\n1;1,234\n2;5,678\n", "'1,234' in row 2", {"decimal": "point"}, [1234, 5678]),
        ('x,y\n1,"1,234"\n2,7\n', "'1,234' in row 2", {"decimal": "comma"}, [1.234, 7]),
        ("m;x;y\n01.2023;1;700\n02.2023;2;1.300\n", "'1.300' in row 3", {"decimal": "comma"}, [700, 1300]),
        ("v;x;y\n1,1;1;700\n1,2;2;1.300\n", "'1.300' in row 3", {"decimal": "comma"}, [700, 1300]),
        ("x y\n1 1,234\n2 5,678\n", "'1,234' in row 2", {"decimal": "comma"}, [1.234, 5.678]),
        ("v;x;y\n1.1;1;700\n1.2;2;1.300\n", "'1.300' in row 3", {"decimal": "comma"}, [700, 1300]),
        ("v\tx\ty\n1.1\t1\t700\n1.2\t2\t1.300\n", "'1.300' in row 3", {"decimal": "comma"}, [700, 1300]),
        ("x,y\n1,€ 2.50\n2,€ 4.00\n", "'€ 2.50' in row 2", {"unit": "€"}, [2.5, 4]),
        ("x,y\n1,CHF 2.50\n2,CHF 4.00\n", "'CHF 2.50' in row 2", {"unit": "CHF"}, [2.5, 4]),
        ("x,y\n1,3 kg\n2,12 kg\n", "'3 kg' in row 2", {"unit": "kg"}, [3, 12]),
        ("x,y\n1,3 kg\n2,12 kg\n", "'3 kg' in row 2", {"category": "y"}, ["3 kg", "12 kg"]),
        ("x,y\n1,5\n2,(2.5)\n", "'.2.5.' in row 3", {"negative": "brackets"}, [5, -2.5]),
        ("x,y\n1,5\n2,refused\n", "'refused' in row 3", {"missing": "refused"}, [5, np.nan]),
        ("x,y\n1,01/02/2024\n2,03/02/2024\n", "'01/02/2024' in row 2", {"dates": "dmy"}, FEBRUARY),
        ("x,y\n1,2/1/24\n2,2/3/24\n", "'2/1/24' in row 2", {"dates": "mdy"}, FEBRUARY),
    ],
)
def test_a_doubt_waits_for_its_column_and_names_the_cell_and_the_option(
    read, content, cell, options, expected
):
    frame = read(content)
    assert values(frame, "x") == [1, 2]
    with pytest.raises(InputError, match=f"{cell}.*--{next(iter(options))}"):
        values(frame, "y")
    np.testing.assert_equal(values(read(content, **options), "y"), expected)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("g,x\na,1\nb,2\nTotal,3\n", {"rows": "2-3"}, [1, 2]),
        ("g,x\na,1\nb,3\nMean,2\n", {"rows": "2-4"}, [1, 3, 2]),
        ("w,x\nm,kg\n1,2\n3,4\n", {"rows": "3-"}, [2, 4]),
        ("w,x\n1,2\n3,4,5\n6,7\n", {"rows": "2,4-"}, [2, 7]),
        ("w,x\n1,2\n3\n6,7\n", {"short_rows": "fill"}, [2, np.nan, 7]),
        ("10,20,x\n1,2,3\n4,5,6\n", {"header": 1}, [3, 6]),
        ("1,2\n3,4\n", {"header": 0}, [2, 4]),
        ('g,x\na,1\n"b,2\nc,3\n', {"quote": "none"}, [1, 2, 3]),
        ("ž,x\n1,2\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [2]),
    ],
)
def test_a_refused_file_names_the_option_that_reads_it(read, content, options, expected):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read(content)
    np.testing.assert_array_equal(read(content, **options).iloc[:, -1], expected)


def test_identifiers_keep_their_text_and_their_value(read):
    frame = read("g,x\n1.1,1\n1.10,2\n01,3\n1,4\n")
    assert list(frame["g"]) == ["1.1", "1.10", "01", "1"]
    assert values(frame, "g") == [1.1, 1.1, 1, 1]


def test_commands_configs_and_python_take_the_same_options(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text("x:y\n1:1.000\n2:3.000\n3:-99\n4:7.000\n5:9.000\n")
    options = {"separator": ":", "decimal": "comma", "missing": ["-99"]}
    assert olssim.fit("y ~ x", path, **options).table["estimate"].tolist() == pytest.approx([-1000, 2000])
    flags = ["--separator", ":", "--decimal", "comma", "--missing=-99"]
    assert "2000" in CliRunner().invoke(app, ["fit", str(path), "y ~ x", *flags]).output.replace(",", "")
    entry = from_python({"file": str(path), "sha256": "0", **options}, Place("config"))
    np.testing.assert_array_equal(DataFile(entry).frame["y"], [1000, 3000, np.nan, 7000, 9000])
    with pytest.raises(InputError, match="found 'soon' for rows"):
        read_table(path, rows="soon")


def test_a_random_table_in_a_random_dialect_is_read_back_or_refused(read):
    rng, read_back = random.Random(1), 0
    for _ in range(150):
        separator, n = rng.choice(",;\t| "), rng.randint(3, 9)
        between, mark = rng.choice([("", "."), ("", ","), (",", "."), (".", ","), ("'", "."), ("\xa0", ",")])
        mark, between = (".", "") if separator == "," and between == "." else (mark, between)
        form = rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
        absent = rng.choice(["NA", "?", "n.a.", "."] + ([] if separator == " " else [""]))
        table, texts = {}, {}
        for name in "x", "net pay":
            digits, scale = rng.choice([0, 1, 2, 3]), rng.choice([3, 900, 5000, 3e6])
            table[name] = [round(rng.uniform(-0.2, 1) * scale, digits) + 0 for _ in range(n)]
            spelling = {ord(","): between, ord("."): mark}
            texts[name] = [f"{value:,.{digits}f}".translate(spelling) for value in table[name]]
        table["x"][1], texts["x"][1] = np.nan, absent
        table["größe"] = texts["größe"] = rng.choices(["a;1", "b, c", "Süd", 'say "d"', "e|f"], k=n)
        table["day"] = [pd.Timestamp("2024-01-01") + pd.Timedelta(days=rng.randrange(99)) for _ in range(n)]
        texts["day"] = [f"{day:{form}}" for day in table["day"]]
        stream, names = io.StringIO(), rng.sample(list(table), 4)
        stream.write(rng.choice(["", "Survey\n", "Survey, wave 2\n\n"]))
        quoting, end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
        writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=end)
        writer.writerows([names, *zip(*(texts[name] for name in names), strict=True)])
        stream.write(rng.choice(["", "\nSource: us\n"]))
        content = stream.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        try:
            frame = read(content)
            found = {name: values(frame, name) for name in frame}
            read_back += 1
        except InputError:
            order = "mdy" if form.startswith("%m") else "dmy"
            frame = read(content, decimal=mark, dates=order)
            found = {name: values(frame, name) for name in frame}
        np.testing.assert_equal(found, table, err_msg=stream.getvalue())
    assert read_back > 100


def test_a_point_beside_decimal_commas_is_not_taken_for_a_decimal(tmp_path):
    path = tmp_path / "umsatz.csv"
    path.write_text('umsatz,preis\n1.234,"1,5"\n2.500,"2,25"\n3.100,"3,5"\n')
    with pytest.raises(InputError, match="--decimal"):
        olssim.fit("umsatz ~ preis", path)
    assert olssim.fit("umsatz ~ 1", path, decimal="comma").table.estimate.item() == pytest.approx(2278)
