"""Other libraries' tables as pandas frames."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.partitions import is_partitioned


def as_frame(data: Any) -> pd.DataFrame:
    """Take a pandas, Polars or Arrow table, or a dict of columns. A pandas frame is returned as it is.

    >>> as_frame({"x": [1, 2, 3], "y": [2.0, 4.1, 5.9]}).shape
    (3, 2)
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, str | PathLike):
        raise StepwiseError(
            f"The data must be a table, not text or a path. Read a file with read_table({str(data)[:80]!r})."
        )
    library, kind = type(data).__module__.partition(".")[0], type(data).__name__
    if is_partitioned(data):
        raise StepwiseError(
            "This takes no Dask DataFrame. A search, its holdouts, replay() and predict() do.", "Pass data.compute()."
        )
    if (library, kind) == ("polars", "LazyFrame"):
        raise StepwiseError("The data is a Polars LazyFrame. Pass data.collect().")
    if (library, kind) == ("polars", "DataFrame"):
        return _from_polars(data)
    if hasattr(data, "__arrow_c_stream__") and kind not in ("Series", "ChunkedArray"):
        return pa.table(data).to_pandas(date_as_object=False)
    raise StepwiseError(
        f"The data must be a pandas, Polars or Arrow table, or a dict of columns, not {kind}. "
        "Name the columns with pandas.DataFrame(data, columns=[...])."
    )


def is_one_row(data: Any) -> bool:
    """Whether this is a dict of single values."""
    return isinstance(data, dict) and bool(data) and all(np.isscalar(v) or not np.ndim(v) for v in data.values())


def as_rows(data: Any) -> pd.DataFrame:
    """A table, a dict of columns, or one row."""
    if isinstance(data, pd.Series) or is_one_row(data):
        return pd.DataFrame([data]).infer_objects()
    return as_frame(data)


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(columns))
    except (ValueError, TypeError) as error:
        raise StepwiseError(
            f"The dict is not a table ({error}). Give each name one column, all of the same length."
        ) from error


def _from_polars(table: Any) -> pd.DataFrame:
    frame = table.to_pandas()
    # Polars sorts a Categorical by its text but hands the levels over as first seen, which would move the
    # reference level. An Enum keeps its own order.
    for name, column in frame.select_dtypes("category").items():
        if type(table.schema[name]).__name__ != "Enum":
            frame[name] = column.cat.reorder_categories(sorted(column.cat.categories))
    return frame
