"""One table, saved in every form, gives the same frame; a form that could mean two things gives a message."""

import csv
import gzip
import io
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest

from stepwise_stats import StepwiseError, read_table
from stepwise_stats.files import delimited
from stepwise_stats.files.delimited import TOP_ROWS

FORMULA = "weight ~ food + count + région + caught"
SAMPLE = pd.DataFrame(
    {
        "weight": [1512.5, 640.25, 2710.0, 455.75, 980.5, 1203.125, 777.0, 860.5],
        "food": [7.5, np.nan, 12.25, 4.0, 9.5, 10.75, 8.0, 8.5],
        "count": [3, 1200, -4, 0, 17, 25, 8, 12],
        "région": ["North", "Île", "North", "None", "Île", "North", "South, far", "None"],
        "caught": pd.to_datetime([f"2024-03-{day:02d}" for day in (1, 2, 5, 11, 13, 20, 25, 31)]).as_unit("us"),
    }
)


@pytest.fixture(params=[1, TOP_ROWS // 4], ids=["short", "long"])
def table(request):
    """A long file's lower rows go through another parser than its top."""
    return pd.concat([SAMPLE] * request.param, ignore_index=True).copy()


def text_of(frame, **how):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | how)


def recast(frame, sep=",", cell=lambda text: text, joint=None):
    rows = csv.reader(io.StringIO(text_of(frame)))
    quoted = ((f'"{cell(text)}"' if sep in cell(text) else cell(text) for text in row) for row in rows)
    return "".join((joint or sep).join(row) + "\n" for row in quoted)


def formatted(frame, spell, **how):
    spelt = frame.assign(weight=[spell(f"{value:,}") for value in frame["weight"]])
    return text_of(spelt, **how)


def read(tmp_path, content, formula=None, name="fish.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, formula, quiet=True, **options)


SAME = {
    "clean": text_of,
    "semicolons": lambda t: text_of(t, sep=";"),
    "tabs": lambda t: text_of(t, sep="\t"),
    "bars": lambda t: text_of(t, sep="|"),
    "spaces": lambda t: text_of(t, sep=" ", na_rep="NA"),
    "crlf": lambda t: text_of(t, lineterminator="\r\n"),
    "cr": lambda t: text_of(t, lineterminator="\r"),
    "no last line end": lambda t: text_of(t).rstrip(),
    "byte-order mark": lambda t: text_of(t).encode("utf-8-sig"),
    "utf-16": lambda t: text_of(t, sep="\t").encode("utf-16"),
    "cp1252": lambda t: text_of(t).encode("cp1252"),
    "decomposed accents": lambda t: unicodedata.normalize("NFD", text_of(t)),
    "one decomposed accent": lambda t: text_of(t).replace("Île", "I\u0302le", 1),
    "sep line": lambda t: "sep=;\n" + text_of(t, sep=";"),
    "all quoted": lambda t: text_of(t, quoting=csv.QUOTE_ALL),
    "blank rows": lambda t: "\n" + text_of(t).replace("\n860", "\n\n860").replace("\n777", "\n,,,,\n777") + "\n\n",
    "a row of spaces": lambda t: text_of(t).replace("\n860", "\n   \n860"),
    "blank columns": lambda t: "".join(f",{line},\n" for line in text_of(t).splitlines()),
    "spaces around cells": lambda t: recast(t, cell=lambda text: f" {text}\xa0"),
    "spaces after separators": lambda t: recast(t, joint=", "),
    "title rows": lambda t: "Catch of March\nExported,2024-04-02\n\n" + text_of(t),
    "group names above": lambda t: "Measured,,,Place,\n" + text_of(t),
    "remarks below": lambda t: text_of(t) + "\nSource: the harbour log\n,weights are wet,,,\n",
    "two files joined": lambda t: text_of(t[:-3]) + text_of(t[-3:]),
    "row labels": lambda t: text_of(t, index=True),
    "decimal commas": lambda t: text_of(t, sep=";", decimal=","),
    "thousands commas": lambda t: formatted(t, str),
    "thousands points": lambda t: formatted(t, lambda s: s.translate({44: 46, 46: 44}), sep=";", decimal=","),
    "thousands spaces": lambda t: formatted(t, lambda s: s.translate({44: 160, 46: 44}), sep=";", decimal=","),
    "true minus": lambda t: text_of(t).replace(",-4,", ",−4,"),
    "exponents": lambda t: text_of(t, float_format="%.8E"),
    "a label in another case": lambda t: text_of(t).replace("North", "north", 1),
    "day first": lambda t: text_of(t, date_format="%d/%m/%Y"),
    "month first": lambda t: text_of(t, date_format="%m/%d/%y"),
    "dotted dates": lambda t: text_of(t, date_format="%d.%m.%Y"),
    "SAS dates": lambda t: text_of(t, date_format="%d%b%Y:%H:%M:%S"),
    "dates in words": lambda t: text_of(t, date_format="%B %d, %Y"),
    **{f"missing as {mark}": lambda t, mark=mark: text_of(t, na_rep=mark) for mark in ("NA", "n/a", "#N/A", ".")},
}


@pytest.mark.parametrize("formula", [None, FORMULA], ids=["alone", "with a formula"])
@pytest.mark.parametrize("form", SAME)
def test_every_ordinary_form_gives_the_clean_table(tmp_path, table, form, formula):
    pd.testing.assert_frame_equal(read(tmp_path, SAME[form](table), formula), table, check_exact=True)


def test_a_compressed_file_is_read(tmp_path):
    pd.testing.assert_frame_equal(read(tmp_path, gzip.compress(text_of(SAMPLE).encode()), name="a.csv.gz"), SAMPLE)


def test_floats_come_back_to_the_last_bit(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 9, (1000, 2)), columns=["a", "b"])
    pd.testing.assert_frame_equal(read(tmp_path, text_of(frame)), frame, check_exact=True)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Новосибирск"]),
        ("cp932", ["東京のみなと", "大阪のまち"]),
        ("gb18030", ["北京市的中心", "上海市的港口"]),
        ("cp949", ["서울특별시", "부산광역시"]),
        ("cp1252", ["café", "thé"]),
        ("cp1252", ["Genève", "Liège"]),
        ("cp1254", ["İstanbul", "Eskişehir"]),
        ("cp932", ["男性", "女性"]),
        ("cp932", ["①男性", "②女性"]),
        ("cp1250", ["Łódź", "Kraków"]),
    ],
)
def test_the_encoding_is_found_and_told(tmp_path, encoding, words):
    frame = read(tmp_path, text_of(pd.DataFrame({"x": range(10), "town": words * 5})).encode(encoding))
    assert frame["town"].tolist() == words * 5
    assert f"{encoding}, separated by commas" in frame.attrs["notes"][0]
    assert f"gives {words[0]!r} and {words[1]!r}" in frame.attrs["notes"][1]
    assert "encoding=" in frame.attrs["notes"][1]


def test_pounds_are_read_though_one_sign_cannot_tell_the_encoding(tmp_path):
    assert read(tmp_path, "x,y\n£1200,1\n£75.50,2\n".encode("cp1252"))["x"].tolist() == [1200, 75.5]


def test_an_accent_far_down_a_file_is_not_garbled(tmp_path):
    frame = read(tmp_path, ("x,town\n" + "1,Paris\n" * 40_000 + "2,Orléans\n").encode("cp1252"))
    assert frame["town"].iloc[-1] == "Orléans"


def test_how_the_file_was_read_goes_to_standard_error(tmp_path, capsys):
    (tmp_path / "a.csv").write_bytes(b"a;b\n1,5;2\n")
    read_table(tmp_path / "a.csv")
    printed = capsys.readouterr()
    assert not printed.out
    assert "utf-8, separated by semicolons" in printed.err
    assert "decimal commas: 'a'" in printed.err


def test_names_take_the_formulas_spelling_where_one_column_fits(tmp_path):
    frame = read(tmp_path, "WEIGHT,Water Temp,x,X,c\n1,2,3,4,5\n", "weight ~ water_temp + C(x)")
    assert list(frame) == ["weight", "water_temp", "x", "X", "c"]


def test_the_formula_tells_which_row_holds_the_names(tmp_path):
    content = "Made by,the lab\nMade on,Monday\nweight,food\n5,1\n7,2\n"
    assert read(tmp_path, content, "weight ~ food").to_dict("list") == {"weight": [5, 7], "food": [1, 2]}
    assert read(tmp_path, content, header=3).to_dict("list") == {"weight": [5, 7], "food": [1, 2]}


@pytest.mark.parametrize("cells", [["alpha beta", "gamma delta", "eta rho"], [1.5, 2.5, 4.5]])
def test_one_column_is_not_split(tmp_path, cells):
    assert read(tmp_path, "the value\n" + "\n".join(map(str, cells)))["the value"].tolist() == cells


def test_years_can_be_names(tmp_path):
    assert list(read(tmp_path, "town,2020,2021\na,5,9\nb,6,2\n")) == ["town", "2020", "2021"]


def test_a_last_row_with_gaps_is_still_data(tmp_path):
    assert len(read(tmp_path, "g,a,b,c\nx,1,2,3\ny,4,5,7\nx,,,\n")) == 3


def test_the_word_total_in_a_label_makes_no_row_of_totals(tmp_path):
    assert len(read(tmp_path, "film,minutes\nAlien,117\nHeat,170\nJaws,124\nTotal Recall,113\n")) == 4


def test_dates_as_serial_numbers_get_a_note(tmp_path):
    frame = read(tmp_path, "start_date,income\n45352,45352\n45360,45360\n")
    assert frame.attrs["notes"][1:] == ["'start_date' may hold dates as serial numbers. They were read as numbers."]


def test_a_cell_may_hold_a_line_break(tmp_path, table):
    table.loc[len(table) - 2, "région"] = "Up the river,\npast oaks, elms, ashes, limes, yews, firs\nto the mill"
    pd.testing.assert_frame_equal(read(tmp_path, text_of(table)), table)


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["EU", "NA", "APAC"], {}, ["EU", "NA", "APAC"]),
        (["EU", "NA", "APAC"], {"na": "NA"}, ["EU", None, "APAC"]),
        (["rent", "NA", "own"], {}, ["rent", None, "own"]),
        (["rent", "NA", "own"], {"text": "g"}, ["rent", "NA", "own"]),
        (["M", "NA", "F"], {}, ["M", None, "F"]),
        (["YES", "NA", "NO"], {}, ["YES", None, "NO"]),
        (["None", "Mild", ""], {}, ["None", "Mild", None]),
        (["AA", "Aa", "aa"], {}, ["AA", "Aa", "aa"]),
        (["North", "north", "North"], {"label_case": "keep"}, ["North", "north", "North"]),
        (["M", "m", "M"], {"label_case": "merge"}, ["M", "M", "M"]),
        (["TRUE", "false", ""], {}, [True, False, None]),
        (["007", "12", "3+"], {"text": ["G"]}, ["007", "12", "3+"]),
        (["18-24", "25-64", "65+"], {}, ["18-24", "25-64", "65+"]),
        (["5", "-999.0", "?"], {"na": [-999, "?"]}, [5, None, None]),
    ],
)
def test_labels_and_missing_values_are_told_apart(tmp_path, labels, options, expected):
    column = read(tmp_path, "x,g\n" + "".join(f"1,{label}\n" for label in labels), **options)["g"]
    assert [None if pd.isna(value) else value for value in column] == expected


ROWS = "".join(f"{'ab'[n % 2]},{n},{n * n}\n" for n in range(1, 8))
DOUBTS = {
    "1,234": ('x,y\n"1,234",1\n"2,500",2\n', r"'1,234' in row 2.*decimal=.*thousands=", {"thousands": ","}, 1234),
    "1,234 as a fraction": ("x;y\n1,234;1\n2,500;2\n", "1234 or 1.234", {"decimal": ","}, 1.234),
    "1.234 beside 0,5": ("x;y\n1.234;0,5\n2.500;2\n", "1.234 or 1234", {"thousands": "."}, 1234),
    "a stray word": ("x,y\n3,1\n\nabsent,2\n4,2\n", r"'x' holds 'absent' in row 4", {"na": "absent"}, 3),
    "None among numbers": ("x,y\n3,1\nNone,2\n4,2\n", r"'None' in row 3", {"na": "None"}, 3),
    "a units row": ("x,y\nkg,cm\n3,1\n4,2\n", r"skip_rows=\[2\].*units", {"skip_rows": 2}, 3),
    "a totals row": (f"g,x,y\n{ROWS}Total,28,140\n", r"Row 9 holds totals", {"skip_rows": [9]}, 1),
    "bare totals": (f"g,x,y\n{ROWS},28,140\n", r"Row 9 holds totals", {"skip_rows": [9]}, 1),
    "a subtotal": (f"g,x,y\n{ROWS}a total,28,140\nb,1,1\n", r"Row 9 holds totals", {"skip_rows": [9]}, 1),
    "a row of means": (f"g,x,y\n{ROWS}Mean,4,20\n", r"Row 9 holds totals or averages", {"skip_rows": [9]}, 1),
    "short codes": ("x,g\n1,M\n2,m\n", "'M' and 'm'.*label_case", {"label_case": "keep"}, 1),
    "day or month": (
        "x\n01/02/2024\n03/04/2024\n",
        "01/02/2024.*date_order",
        {"date_order": "mdy"},
        pd.Timestamp("2024-01-02"),
    ),
    "a word among dates": ("x\n2024-01-02\nsoon\n2024-01-05\n", "row 3", {"na": "soon"}, pd.Timestamp("2024-01-02")),
    "a long row": (f"g,x,y\n{ROWS * 40}a,1,5,2\n{ROWS}", "Row 282 has 4 fields", {"skip_rows": 282}, 1),
    "a short row": (f"g,x,y\n{ROWS * 40}a,1", "Row 282 has 2 fields", {"skip_rows": 282}, 1),
    "another separator": (f"g,x,y\n{ROWS * 40}a;1;2\n{ROWS}", "Row 282 has 1 field,", {"skip_rows": 282}, 1),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_a_message_and_its_option_settles_it(tmp_path, doubt):
    content, message, options, first = DOUBTS[doubt]
    with pytest.raises(StepwiseError, match=message):
        read(tmp_path, content)
    assert read(tmp_path, content, **options)["x"].iloc[0] == first


@pytest.mark.parametrize(
    "formula", ["y ~ z", "y ~ . - x", "y ~ . - (z + x)", "y ~ . - Q('x')", "y ~ . - `x`", "y ~ f(z, x='x')"]
)
def test_a_doubt_about_an_unused_column_is_no_error(tmp_path, formula):
    assert read(tmp_path, "x,y,z\n12%,1,2\n$7,2,3\n", formula)["x"].tolist() == ["12%", "$7"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .",
        "y ~ I(z - x + 1)",
        "y ~ Q('x')",
        "y ~ z:`x`",
        "y ~ . - x:z",
        "y ~ x.shift(1)",
        "y ~ .**2 - x",
        "y ~ . - np.log(x)",
    ],
)
def test_a_doubt_about_a_used_column_is_an_error(tmp_path, formula):
    with pytest.raises(StepwiseError, match=r"'\$7' in row 3"):
        read(tmp_path, "x,y,z\n12%,1,2\n$7,2,3\n", formula)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (",,\n \n", {}, "is empty"),
        ("a,b\n", {}, "no rows of data"),
        ("1.5,2\n3,4\n", {}, "should hold the column names"),
        ("a,a,b\n1,2,3\n", {}, "More than one column is named 'a'"),
        ("a;b\n1,5;1\n2.25;2\n3,5;1\n", {}, "'2.25' in row 3, but the decimal mark is ','"),
        (f'g,x,y\n{ROWS}a,1,"2\n{ROWS}', {}, "quote in row 9 is not closed"),
        (bytes(range(256)) * 4, {}, "does not look like text"),
        ("a,b\né,1\n".encode("cp1252"), {"encoding": "utf-8"}, "cannot be read as utf-8"),
        ("a,b\n1,2\n", {"encoding": "utf-99"}, "utf-99"),
        ("a,b\n1,2\n", {"sheet": 1}, "sheet=1 has no use"),
        ("a,b\n1,2\n", {"seperator": ";"}, "no file option 'seperator'"),
        ("a,b\n1,2\n", {"sep": ";;"}, "one ASCII character"),
        ("a,b\n1,2\n", {"header": 0}, "counting from 1"),
        ("a,b\n1,2\n", {"header": 7}, "past the end"),
        ("a,b\n1,2\n", {"skip_rows": 7}, "past the end"),
        ("a,b\n1,2\n", {"text": "c"}, "not a column"),
        ("a,b\n1,2\n", {"decimal": ",", "thousands": ","}, "another mark"),
        ("{}", {"name": "a.json"}, ".json is not read"),
        (b"PK\x03\x04 cut short", {"name": "a.xlsx"}, "cannot be opened as a workbook"),
        *((b"nonsense", {"name": f"a.{suffix}"}, "cannot be read as") for suffix in ("parquet", "sav", "dta", "xpt")),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, options, message):
    with pytest.raises(StepwiseError, match=message):
        read(tmp_path, content, **options)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "fish.csv").touch()
    with pytest.raises(StepwiseError, match=r"no such file\. Did you mean '.*fish\.csv'"):
        read_table(tmp_path / "fsh.csv")
    with pytest.raises(StepwiseError, match="is a folder"):
        read_table(tmp_path)


def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(StepwiseError, match=r"SPSS files needs the extra \[readstat\]"):
        read(tmp_path, b"", name="a.sav")


def test_plain_ascii_is_not_given_the_name_of_a_code_page(tmp_path):
    assert "(utf-8, " in read(tmp_path, "x,town\n" + "1,New_Town\n2,OLD+TOWN\n" * 20_000).attrs["notes"][0]


def test_a_heading_with_spaces_becomes_the_label_of_its_respelt_column(tmp_path):
    frame = read(tmp_path, "Sale price,ROOMS\n5,2\n7,3\n", "sale_price ~ rooms")
    assert frame.attrs["labels"] == {"sale_price": "Sale price"}


def test_a_long_file_is_read_on_threads_as_its_top_is_without(tmp_path):
    rows = ["1.5,North,5%,TRUE,2024-01-31,a", "2.25,north,7%,NA,2024-02-29,NA", "NA,South,9%,FALSE,2024-03-31,b"]
    short, long = (tmp_path / "short.csv", tmp_path / "long.csv")
    for path, times in ((short, 10), (long, 7000)):
        path.write_text("\n".join(["y,side,rate,flag,day,kind", *rows * times]))
    top, whole = read_table(short, quiet=True), read_table(long, quiet=True)
    pd.testing.assert_frame_equal(whole[:30], top)
    assert whole.attrs["notes"][1:] == top.attrs["notes"][1:] and len(top.attrs["notes"]) > 3
    assert whole.attrs["number_marks"] == {"rate": {"unit": "%"}}
    for frame in (top, whole):
        frame.loc[0, ["y", "rate"]] = 0
        assert frame.y[0] == frame.rate[0] == 0


@pytest.mark.parametrize("form", SAME)
def test_it_does_not_matter_where_a_file_is_cut_into_parts(tmp_path, monkeypatch, form):
    monkeypatch.setattr(delimited, "_PART_BYTES", 700)
    monkeypatch.setattr(delimited, "_PART_BYTES_A_COLUMN", 1)
    table = pd.concat([SAMPLE] * (TOP_ROWS // 4), ignore_index=True)
    pd.testing.assert_frame_equal(read(tmp_path, SAME[form](table)), table, check_exact=True)


@pytest.mark.parametrize("size", [10, 50, 170])
def test_a_cut_within_a_quoted_cell_is_found_though_a_stray_quote_upsets_the_count(tmp_path, monkeypatch, size):
    monkeypatch.setattr(delimited, "_PART_BYTES", size)
    monkeypatch.setattr(delimited, "_PART_BYTES_A_COLUMN", 1)
    content = "x,note\n" + '1,a 5" pipe\n2,"one\n3,two"\n4,plain\n' * TOP_ROWS
    assert read(tmp_path, content)["note"].tolist() == ['a 5" pipe', "one\n3,two", "plain"] * TOP_ROWS


def test_a_row_may_be_longer_than_any_cell(tmp_path):
    frame = pd.DataFrame({f"x{n}": ["long" * 1000 + "a", "long" * 1000 + "b"] for n in range(40)})
    pd.testing.assert_frame_equal(read(tmp_path, text_of(frame)), frame)
