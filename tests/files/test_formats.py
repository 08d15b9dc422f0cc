"""Workbooks, Parquet, SAS, SPSS and Stata."""

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from stepwise_stats import StepwiseError, datasets, read_table

LOANS = datasets.loans(60)[["default", "income", "utilization", "housing", "date"]]
LOANS = LOANS.rename(columns={"utilization": "used"}).astype({"date": "datetime64[us]"})
LABELS = {"income": "Yearly income", "used": "Share of limit used"}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".xlsx", lambda path: LOANS.to_excel(path, index=False)),
        (".xlsx", lambda path: LOANS.to_excel(path, startrow=2, startcol=1)),
        (".parquet", LOANS.to_parquet),
        (".feather", LOANS.to_feather),
        (".dta", lambda path: LOANS.rename(columns={"default": "Default"}).to_stata(path, write_index=False)),
        (".sav", lambda path: pyreadstat.write_sav(LOANS, str(path))),
        (".xpt", lambda path: pyreadstat.write_xport(LOANS, str(path))),
    ],
)
def test_every_format_gives_the_same_table(tmp_path, suffix, write):
    write(tmp_path / f"loans{suffix}")
    path = (tmp_path / f"loans{suffix}").rename(tmp_path / f"saved{suffix.upper()}")
    frame = read_table(path, "default ~ .", quiet=True)
    assert frame["date"].dtype.kind == "M"
    pd.testing.assert_frame_equal(frame.astype({"date": "datetime64[us]"}), LOANS, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_variable_labels_are_kept_under_the_formulas_names(tmp_path, suffix):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    write(LOANS[["income", "used"]], str(tmp_path / f"a.{suffix}"), column_labels=LABELS)
    frame = read_table(tmp_path / f"a.{suffix}", "Income ~ used", quiet=True)
    assert frame.attrs["labels"] == {"Income": "Yearly income", "used": "Share of limit used"}


def test_value_labels_make_factors_and_user_defined_missing_values_are_missing(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"size": [2, 1, 9, 3], "age": [30, 99, 41, 85], "sold": [0, 1, 1, 0]}),
        str(path),
        variable_value_labels={
            "size": {1: "small", 2: "medium", 3: "large", 9: "refused"},
            "age": {85: "85 or more"},
            "sold": {0: "kept", 1: "sold"},
        },
        missing_ranges={"size": [9], "age": [99]},
    )
    frame = read_table(path, quiet=True)
    assert list(frame["size"].cat.categories) == ["small", "medium", "large"]
    assert frame["size"].cat.codes.tolist() == [1, 0, -1, 2]
    assert frame["age"].fillna(-1).tolist() == [30, -1, 41, 85]
    assert frame.attrs["events"] == {"sold": "sold"}
    assert "factors, from their value labels: 'size' and 'sold'" in frame.attrs["notes"][1]
    assert "85 is '85 or more'" in frame.attrs["notes"][2]
    assert read_table(path, quiet=True, value_labels=False)["sold"].tolist() == [0, 1, 1, 0]


def test_statas_lettered_missing_values_are_missing(tmp_path):
    frame = pd.DataFrame({"x": [1.0, "a", 3.0]})
    pyreadstat.write_dta(frame, str(tmp_path / "a.dta"), missing_user_values={"x": ["a"]})
    assert read_table(tmp_path / "a.dta", quiet=True)["x"].fillna(-1).tolist() == [1, -1, 3]


def test_a_stray_word_in_a_typed_file_is_a_message_too(tmp_path):
    pd.DataFrame({"x": ["1.5", "2.5", "lost", "4"]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(StepwiseError, match="'lost' in row 3"):
        read_table(tmp_path / "a.parquet")


def test_a_named_parquet_index_is_a_column(tmp_path):
    LOANS.set_index("housing").to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", quiet=True)["housing"].tolist() == LOANS["housing"].tolist()


def test_notes_above_and_below_a_sheets_table_are_left_out(tmp_path):
    table = [["name", "trade", "age", "retired"], *([f"n{age}", "smith", age, age > 64] for age in range(60, 70))]
    above = [["Staff list"], ["kept", "by", None, "the office"]]
    workbook(tmp_path / "a.xlsx", staff=[*above, *table, ["Some"], [None, None, "ages are", "guessed"]])
    frame = read_table(tmp_path / "a.xlsx", quiet=True)
    assert [list(frame), *frame.to_numpy().tolist()] == table
    assert "rows 14 and 15" in frame.attrs["notes"][2]


def test_several_sheets_with_data_need_a_choice(tmp_path):
    path = tmp_path / "a.xlsx"
    workbook(path, About=[["Made in May"]], Spring=[["y", "x"], [1, 2]], Autumn=[["y", "z"], [3, 4]])
    for formula in (None, "y ~ ."):
        with pytest.raises(StepwiseError, match=r"'Spring' and 'Autumn' all hold data.*sheet="):
            read_table(path, formula)
    for choice in ({"sheet": "autumn"}, {"sheet": 3}, {"sheet": "3"}, {"formula": "y ~ z"}):
        assert read_table(path, quiet=True, **choice).to_dict("list") == {"y": [3], "z": [4]}
    with pytest.raises(StepwiseError, match="Did you mean 'Spring'"):
        read_table(path, sheet="Sprng")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_sheets_own_numbers_never_depend_on_the_decimal_mark(tmp_path, options):
    workbook(tmp_path / "a.xlsx", data=[["real", "typed"], [1.234, "2,5"], [12.345, "3,25"]])
    frame = read_table(tmp_path / "a.xlsx", quiet=True, **options)
    assert frame.to_dict("list") == {"real": [1.234, 12.345], "typed": [2.5, 3.25]}


def test_a_cell_merged_downwards_holds_for_each_of_its_rows(tmp_path):
    book = workbook(tmp_path / "a.xlsx", data=[["site", "y"], ["east", 1], [None, 5], ["west", 2], [None, 9]])
    book["data"].merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", quiet=True)["site"].fillna("").tolist() == ["east", "east", "west", ""]


def test_a_file_is_read_by_its_content_when_the_suffix_misleads(tmp_path):
    (tmp_path / "text.xls").write_bytes(b"a\tb\n1\t2\n")
    workbook(tmp_path / "book.csv", data=[["a", "b"], [1, 2]])
    for name in ("text.xls", "book.csv"):
        assert read_table(tmp_path / name, quiet=True).to_dict("list") == {"a": [1], "b": [2]}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("na", [9, "9", 9.0, "no answer", "No Answer"])
def test_a_labelled_code_is_made_missing_by_its_number_or_its_label(tmp_path, suffix, na):
    path, labels = tmp_path / f"a.{suffix}", {"sold": {0: "kept", 1: "sold", 9: "no answer"}, "kids": {9: "no answer"}}
    survey = pd.DataFrame({"sold": [0, 9, 1], "kids": [2, 0, 9]})
    getattr(pyreadstat, f"write_{suffix}")(survey, str(path), variable_value_labels=labels)
    frame = read_table(path, quiet=True, na=[na])
    assert (list(frame["sold"].cat.categories), frame["sold"].cat.codes.tolist()) == (["kept", "sold"], [0, -1, 1])
    assert frame["kids"].fillna(-1).tolist() == [2, 0, -1]
    assert frame.attrs["events"] == {"sold": "sold"}
    assert read_table(path, quiet=True, na=[na], value_labels=False)["sold"].fillna(-1).tolist() == [0, -1, 1]


def test_a_stored_category_can_be_made_missing(tmp_path):
    pd.DataFrame({"g": pd.Categorical(["a", "none"]), "n": pd.Categorical([9, 1])}).to_feather(tmp_path / "a.feather")
    frame = read_table(tmp_path / "a.feather", quiet=True, na=["none", 9])
    assert frame.isna().to_dict("list") == {"g": [False, True], "n": [True, False]}


@pytest.mark.parametrize(
    ("write", "shown", "stored", "date"),
    [
        ("dta", "%tdDD/NN/CCYY", 18_282, "2010-01-20"),
        ("dta", "%-tdMon_dd,_CCYY", -1, "1959-12-31"),
        ("dta", "%tcDDmonCCYY_HH:MM", 1_579_598_122_000, "2010-01-20 09:15:22"),
        ("dta", "%tw", 2_601, "2010-01-08"),
        ("dta", "%tm", 601, "2010-02-01"),
        ("dta", "%tmCCYY-NN", -1, "1959-12-01"),
        ("dta", "%tq", 201, "2010-04-01"),
        ("dta", "%th", 101, "2010-07-01"),
        ("sav", "MOYR8", 13_481_683_200, "2010-01-01"),
        ("xport", "MONYY7", 18_282, "2010-01-20"),
    ],
)
def test_a_number_shown_as_a_date_is_a_date(tmp_path, write, shown, stored, date):
    path = tmp_path / f"a.{write.replace('xport', 'xpt')}"
    stored = pd.DataFrame({"t": [stored, None], "x": [stored, 1]}, dtype=float)
    getattr(pyreadstat, f"write_{write}")(stored, str(path), variable_format={"t": shown})
    frame = read_table(path, quiet=True)
    assert frame["t"].tolist() == [pd.Timestamp(date), pd.NaT]
    assert frame["x"].equals(stored["x"])
