"""Columns that name rows or people, rather than group or measure them."""

import re

import numpy as np

from stepwise_stats.features.columns import Column

ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(p?id|index|row_?names?|obs|unnamed: 0))$|[a-z]I[dD]$")
_PERSON_NAME = re.compile(r"(^|[\W_]|first|last|sur|full|user)(name|e-?mail)$", re.IGNORECASE)


def names_rows(name: str, column: Column, swept_up: bool) -> bool:
    """A column that `.` has `swept_up` gets less benefit of the doubt than one that the formula names."""
    if column.kind == "number":
        return swept_up and bool(ID_NAME.search(name)) and _are_serial_numbers(column.values)
    if column.kind != "label" or len(column.values.categories) < 5:
        return False
    counts = np.bincount(column.values.codes + 1)[1:]
    distinct, rows = np.count_nonzero(counts), counts.sum()
    if swept_up and distinct >= 15:
        return bool(rows <= distinct * (10 if ID_NAME.search(name) or _PERSON_NAME.search(name) else 3))
    return bool(distinct >= 5 and distinct > rows * (0.5 if distinct > 50 else 0.9))


def _are_serial_numbers(values: np.ndarray) -> bool:
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) > min(10, 0.9 * len(values)) and not (distinct % 1).any()
