import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stepwise_stats import StepwiseError
from stepwise_stats.files.frames import as_frame

COLUMNS = {"x": [1.5, None, 3.0], "g": ["b", "a", "b"]}


def test_a_pandas_frame_is_not_copied():
    frame = pd.DataFrame(COLUMNS)
    assert as_frame(frame) is frame


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pa.table, pa.RecordBatch.from_pydict])
def test_other_tables_become_the_same_frame(make):
    pd.testing.assert_frame_equal(as_frame(make(COLUMNS)), pd.DataFrame(COLUMNS))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_dates_stay_dates(make):
    assert as_frame(make({"day": [datetime.date(2024, 2, 1)]}))["day"].dtype.kind == "M"


def test_polars_levels_keep_the_order_polars_gives_them():
    text = ["b", "c", "a"]
    table = pl.DataFrame([pl.Series("free", text, pl.Categorical), pl.Series("fixed", text, pl.Enum(["c", "a", "b"]))])
    frame = as_frame(table)
    assert list(frame["free"].cat.categories) == ["a", "b", "c"]
    assert list(frame["fixed"].cat.categories) == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("data", "way_out"),
    [
        ("fish.csv", r"read_table\('fish.csv'\)"),
        (Path("fish.csv"), "read_table"),
        (np.zeros((3, 2)), "pandas.DataFrame"),
        (pd.Series([1, 2]), "not Series"),
        (None, "not NoneType"),
        (pl.LazyFrame(COLUMNS), r"collect\(\)"),
        ({"x": [1, 2], "y": [1]}, "same length"),
    ],
)
def test_anything_else_is_refused_with_the_way_out(data, way_out):
    with pytest.raises(StepwiseError, match=way_out):
        as_frame(data)
