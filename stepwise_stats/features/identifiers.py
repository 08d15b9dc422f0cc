"""Columns that are no candidates as they stand: dates, and labels that name rows or people rather than group them."""

import re
from typing import Literal

import numpy as np

from stepwise_stats.features.columns import Column

Unfit = Literal["date", "identifier", "many labels"]
ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(p?id|index|row_?names?|obs|unnamed: 0))$|[a-z]I[dD]$")
_PERSON_NAME = re.compile(r"(^|[\W_]|first|last|sur|full|user)(name|e-?mail)$", re.IGNORECASE)
# Past this many labels, as of postcodes or free text, a dot offers a factor only if each has as many rows on average.
_MANY = 100


def unfit_as(name: str, column: Column, swept_up: bool) -> Unfit | None:
    """A column that `.` has `swept_up` gets less benefit of the doubt than one that the formula names."""
    if column.kind == "date":
        return "date"
    if column.kind == "number":
        return "identifier" if swept_up and ID_NAME.search(name) and _are_serial_numbers(column.values) else None
    if len(column.values.categories) < 5:
        return None
    counts = np.bincount(column.values.codes + 1)[1:]
    distinct, rows = np.count_nonzero(counts), counts.sum()
    if not swept_up or distinct < 15:
        return "identifier" if distinct >= 5 and distinct > rows * (0.5 if distinct > 50 else 0.9) else None
    if rows <= distinct * (10 if ID_NAME.search(name) or _PERSON_NAME.search(name) else 3):
        return "identifier"
    return "many labels" if distinct > _MANY and rows < distinct * _MANY else None


def _are_serial_numbers(values: np.ndarray) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) > min(10, 0.9 * len(values)) and not (distinct % 1).any()
