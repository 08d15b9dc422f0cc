"""Columns that are no candidates as they stand: dates, and labels that name rows or people rather than group them."""

import re
from typing import Literal

import numpy as np

from stepwise_stats.features.columns import Column

Unfit = Literal["date", "identifier", "many labels"]
ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(p?id|index|row_?names?|obs|unnamed: 0))$|[a-z]I[dD]$")
# These three are matched against a name's words, in lower case with spaces between.
_SERIAL_NAME = re.compile(
    r"(^|\w )(no|nr|key)$|^id |id$|^(row|order|serial|seq|record|case|idx)$"
    r"|(row|order|serial|seq|record|case|obs|line|customer|client|patient|subject|member|account|loan|policy|invoice)"
    r" ?(no|nr|num|number|key|index)$"
)
_WORD_IN_ID = re.compile(r"(\b(a|b|m|val)|ac|gr|pa|sol|lip|rap|flu|liqu|hum|hybr|cov|medica|[ilnr]o)id$")
_SCALE_NAME = re.compile(
    r"\b(t|time|trend|period|year|yr|quarter|month|week|day|hour|minute|second|age|dose|wave|trial|rank|count)s?\b"
)
_PERSON_NAME = re.compile(r"(^|[\W_]|first|last|sur|full|user)(name|e-?mail)$", re.IGNORECASE)
# Past this many labels, as of postcodes or free text, a dot offers a factor only if each has as many rows on average.
_MANY = 100


def unfit_as(name: str, column: Column, swept_up: bool, repeats: np.ndarray | None = None) -> Unfit | None:
    """A column that `.` has `swept_up` gets less benefit of the doubt than one that the formula names."""
    if column.kind == "date":
        return "date"
    if column.kind == "number":
        return "identifier" if swept_up and _numbers_rows(name, column.values) else None
    if len(column.values.categories) < 5:
        return None
    counts = np.bincount(column.values.codes + 1, repeats)[1:]
    distinct, rows = np.count_nonzero(counts), counts.sum()
    if not swept_up or distinct < 15:
        return "identifier" if distinct >= 5 and distinct > rows * (0.5 if distinct > 50 else 0.9) else None
    if rows <= distinct * (10 if ID_NAME.search(name) or _PERSON_NAME.search(name) else 3):
        return "identifier"
    return "many labels" if distinct > _MANY and rows < distinct * _MANY else None


def _numbers_rows(name: str, values: np.ndarray) -> bool:
    """Whether these are whole numbers under an identifier's name, or count the rows and are no scale such as time."""
    if ID_NAME.search(name):
        return _distinct_whole(values) > min(10, 0.9 * len(values))
    if len(values) <= 10 or not float(values[0]).is_integer():
        return False
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
    # A lone x is a textbook's predictor, where X is R's name for row numbers. NO is a gas.
    if _SCALE_NAME.search(words) or _WORD_IN_ID.search(words) or re.fullmatch(r"x\d*", name):
        return False
    if _SERIAL_NAME.search(words) and name != "NO":
        return _distinct_whole(values) == len(values)
    return bool(values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1 and (np.diff(values) == 1).all())


def _distinct_whole(values: np.ndarray) -> int:
    """How many distinct values there are, or 0 unless all are whole."""
    distinct = np.unique(values[np.isfinite(values)])
    return 0 if (distinct % 1).any() else len(distinct)
