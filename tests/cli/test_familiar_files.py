"""The files that people try first need no flag but --event."""

from pathlib import Path

import pandas as pd
import pytest

import stepwise_stats as ss
from tests.cli import tables


@pytest.mark.parametrize(
    ("write", "formula"), [(tables.titanic, "Survived ~ ."), (tables.ames, "SalePrice ~ ."), (tables.hmeq, "BAD ~ .")]
)
def test_they_are_read_as_pandas_reads_them(tmp_path, write, formula):
    write(path := tmp_path / "a.csv")
    expected = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
    expected = expected.apply(lambda column: column if column.dtype.kind in "if" else column.str.strip())
    frame = ss.read_table(path, formula, quiet=True)
    pd.testing.assert_frame_equal(frame.astype(expected.dtypes), expected, check_exact=True)


def test_lending_club_is_read_without_its_titles_totals_and_units(tmp_path):
    tables.lending_club(tmp_path / "a.csv")
    frame = ss.read_table(tmp_path / "a.csv", "loan_status ~ .", quiet=True)
    assert frame.shape == (1500, 29)
    assert f"code 1: {frame['loan_amnt'].sum()}\n" in (tmp_path / "a.csv").read_text()
    assert set(frame["term"]) == {36, 60}
    assert frame["int_rate"].between(4, 25).all()
    assert frame["revol_util"].max() > 99
    assert (frame["emp_length"].nunique(), frame["issue_d"].max()) == (11, pd.Timestamp("2011-12-01"))
    assert frame["zip_code"].str.endswith("xx").all()


def report(cli, write, formula, *flags):
    write("a.csv")
    cli("run", "a.csv", formula, *flags, "--resamples", "2", "-o", "a.html", "--save", "a.json")
    return ss.load("a.json"), Path("a.html").read_text(encoding="utf-8")


def test_titanic(cli):
    record, page = report(cli, tables.titanic, "Survived ~ .")
    assert (record.nobs, record.selected[:3]) == (891, ["Sex", "Pclass", "Age"])
    assert not {"PassengerId", "Name", "Ticket", "Cabin"} & {*record.selected}
    assert not any(name in page for name in pd.read_csv("a.csv")["Name"])


def test_ames(cli):
    record, _ = report(cli, tables.ames, "SalePrice ~ .", "--max-steps", "3")
    assert (record.nobs, {*record.selected}) == (1460, {"OverallQual", "GrLivArea", "Neighborhood"})


def test_hmeq(cli):
    record, _ = report(cli, tables.hmeq, "BAD ~ .")
    assert (record.nobs, {*record.selected[:4]}) == (2000, {"DEBTINC", "DELINQ", "DEROG", "CLAGE"})


def test_lending_club(cli):
    record, page = report(cli, tables.lending_club, "loan_status ~ .", "--event", "Charged Off")
    assert (record.nobs, record.selected[:2]) == (1500, ["int_rate", "term"])
    assert not any(text in page for text in ("Borrower added", "My loan", "loanDetail", "Firm "))
