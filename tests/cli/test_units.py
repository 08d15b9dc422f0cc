"""New rows are held to the marks that the numbers had in training."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss

DRAW = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "term": DRAW.choice([12, 36, 60], 200),
        "pay": DRAW.integers(10**6, 2 * 10**6, 200),
        "fee": DRAW.integers(1, 900, 200),
    }
).assign(y=lambda d: d.term / 10 + d.pay / 1e5 + d.fee / 100 + DRAW.normal(size=200))
WRITTEN = CLEAN.assign(term=CLEAN.term.map("{} months".format), pay=CLEAN.pay.map("{:,}".format))
FIT = smf.ols("y ~ term + pay + fee", CLEAN).fit()
RUN = "run", "data.csv", "y ~ ."


@pytest.fixture(autouse=True)
def saved(cli):
    WRITTEN.to_csv("data.csv", index=False)
    cli(*RUN, "--save", "run.json")


@pytest.mark.parametrize(
    "words",
    [
        ("score", "run.json", "new.csv", "-o", "out.csv"),
        ("score", "run.json", "new.parquet", "-o", "out.csv"),
        ("monitor", "run.json", "new.csv"),
        (*RUN, "--predict", "new.csv", "--predictions", "out.csv"),
        (*RUN, "--holdout", "new.csv"),
    ],
)
def test_another_unit_is_refused_with_its_cause(cli, words):
    WRITTEN.assign(term="3 years").to_csv("new.csv", index=False)
    WRITTEN.assign(term="3 years").to_parquet("new.parquet")
    assert "'term' holds numbers with 'years', but had 'months' in training" in cli(*words, status=1).err
    assert not Path("out.csv").exists()


def test_frames_that_were_read_from_files_are_held_to_it_too():
    WRITTEN.assign(term="3 years").to_csv("new.csv", index=False)
    data, new = (ss.read_table(name, quiet=True) for name in ("data.csv", "new.csv"))
    result, record = ss.stepwise("y ~ .", data), ss.load("run.json")
    for use in (result.predict, record.predict, record.monitor, lambda new: ss.stepwise("y ~ .", data, holdout=new)):
        with pytest.raises(ss.StepwiseError, match="had 'months' in training"):
            use(new)
    assert ss.stepwise("y ~ pay", data).predict(new).notna().all()


@pytest.mark.parametrize("term", ["1 months", "1 Month", "1"])
def test_the_same_unit_or_none_is_scored_and_training_settles_a_comma(cli, term):
    Path("new.csv").write_text(f'term,pay,fee\n{term},"900,000",5\n')
    cli("score", "run.json", "new.csv", "-o", "out.csv")
    expected = FIT.predict({"term": [1], "pay": [900_000], "fee": [5]})
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, expected)


def test_a_mark_that_training_lacked_is_refused_and_the_advice_works(cli):
    Path("new.csv").write_text("term,pay,fee\n1,2,5%\n")
    words = "score", "run.json", "new.csv", "-o", "out.csv"
    assert "had no mark in training" in cli(*words, status=1).err
    cli(*words, "--strip", "%")
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, FIT.predict({"term": [1], "pay": [2], "fee": [5]}))


@pytest.mark.parametrize("declared", ["TEXT", "REAL", ""])
def test_sqlite_gives_null_for_text_that_is_no_plain_number(cli, declared):
    done = cli("sql", "run.json", "--table", "t", "--dialect", "sqlite")
    assert "must hold plain numbers" in done.err and "term (without 'months')" in done.err
    cells = [36, "36", " 36.0", "3.6e1", "$36", "36 months", "3,600", "", None]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t (term {declared}, pay, fee)")
        database.executemany("INSERT INTO t VALUES (?, 2, 5)", [[cell] for cell in cells])
        scores = [row[-1] for row in database.execute(done.out)]
    assert scores == [pytest.approx(FIT.predict({"term": [36], "pay": [2], "fee": [5]})[0])] * 4 + [None] * 5


def test_several_cells_were_taken_as_missing():
    Path("new.csv").write_text("a,b\n1,1\n#VALUE!,2\n#REF!,3\n4,4\n")
    assert "'#VALUE!' and '#REF!' were taken as missing" in ss.read_table("new.csv", quiet=True).attrs["notes"][-1]
