"""A column of any pandas type as one of three plain kinds: numbers, labels or dates."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from stepwise_stats.errors import StepwiseError, suggestion
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.labels import Labels
from stepwise_stats.features.timing import earlier_rows, holds_dates
from stepwise_stats.files.dates import looks_like_dates

Kind = Literal["number", "label", "date"]
Positions = np.ndarray | slice

# From pandas 3 on, data that is shared is copied when either side edits it.
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy that edits cannot pass through."""
    return frame.copy(deep=not _COPIES_ON_WRITE)


class Table(Mapping[str, pd.Series]):
    """The caller's frame by column name. Keeps a snapshot of each column that is read.

    A level of the index can be asked for by name too, and "index" if it has none.
    """

    def __init__(self, frame: pd.DataFrame, history: pd.DataFrame | None = None) -> None:
        """Lags may reach back into the rows of `history`."""
        self.index, self._history = frame.index, history
        self._levels = {"index" if name is None else str(name): at for at, name in enumerate(frame.index.names)}
        self.names = [str(name) for name in frame.columns.tolist()]
        self.kept: dict[str, pd.Series] = {}
        # Numbered and without attrs, since pandas looks up the name and deep-copies attrs for every column taken.
        self._frame = frame.copy(deep=False)
        self._frame.attrs, self._frame.columns = {}, pd.RangeIndex(len(self.names))
        self._keys = {name: position for position, name in enumerate(self.names)}
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self._keys or name in self._levels

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self.kept and name not in self._keys and name in self._levels:
            self.kept[name] = pd.Series(self.index.get_level_values(self._levels[name]), self.index)
        if name not in self.kept:
            if name not in self._keys:
                raise StepwiseError(f"The data has no column {name!r}. {suggestion(name, self.names)}")
            if name in self._repeated:
                raise StepwiseError(f"The data has more than one column named {name!r}. Rename or drop one.")
            series = self._frame[self._keys[name]]
            self.kept[name] = series if _COPIES_ON_WRITE else series.copy()
        return self.kept[name]

    def dates(self) -> dict[str, pd.Series]:
        """The columns that hold dates; or if none does, such levels of the index."""
        kinds = zip(self.names, self._frame.dtypes.tolist(), strict=True)
        others = (name for name, dtype in kinds if dtype.kind not in "fiub" and name not in self._repeated)
        found = {name: self._frame[self._keys[name]] for name in others}
        if not (found := {name: column for name, column in found.items() if holds_dates(column)}):
            levels = {name: self.index.get_level_values(at) for name, at in self._levels.items()}
            found = {name: pd.Series(own, self.index) for name, own in levels.items() if holds_dates(own)}
        return found

    def read(self, ref: ColumnRef, learned: Kind | None = None) -> "Column":
        """`learned` is the kind that it had when the model was fitted."""
        if ref.lag is None:
            return read(self[ref.column], ref, learned)
        columns, earlier = [self[name] for name in (ref.column, *ref.lag.columns)], 0
        if self._history is not None:
            before, earlier = (self._history[name] for name in (ref.column, *ref.lag.columns)), len(self._history)
            columns = [pd.concat(pair, ignore_index=True) for pair in zip(before, columns, strict=True)]
        return read(columns[0], ref, learned).taken_or_gaps(earlier_rows(ref.lag, columns[1:], earlier)[earlier:])


@dataclass(frozen=True)
class Moments:
    """Of some numbers. Those of a column's parts add up."""

    count: float
    mean: float
    squares: float = 0.0
    """About the mean."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, values: np.ndarray, counts: np.ndarray | None = None) -> "Moments":
        if not (count := len(values) if counts is None else counts.sum()):
            return cls(0, 0.0)
        mean = float(np.average(values, weights=counts))
        return cls(count, mean, float(np.average((values - mean) ** 2, weights=counts) * count))

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1)
        return Moments(count, self.mean + gap * share, self.squares + other.squares + gap * gap * self.count * share)


@dataclass(frozen=True)
class Column:
    kind: Kind
    values: Any
    """An array of numbers with NaN for gaps, `Labels`, or a pandas array of dates."""
    finite: bool = False
    """Known to be numbers with no gap and no infinity."""
    from_text: bool = False

    def take(self, rows: Positions) -> "Column":
        return self if isinstance(rows, slice) else Column(self.kind, self.values[rows], self.finite)

    def taken_or_gaps(self, rows: np.ndarray) -> "Column":
        """These rows, with a gap for each -1."""
        if self.kind == "label":
            values = replace(self.values, codes=np.append(self.values.codes, -1)[rows])
        else:
            values = pd.api.extensions.take(self.values, rows, allow_fill=True)
        return Column(self.kind, values, from_text=self.from_text)

    def gaps(self) -> np.ndarray | None:
        """Where values are missing, or None if nowhere."""
        if self.finite:
            return None
        missing = self.values.codes < 0 if self.kind == "label" else np.asarray(pd.isna(self.values))
        return missing if missing.any() else None

    def filled(self, value: Any) -> "Column":
        if (gaps := self.gaps()) is None:
            return self
        return Column(
            self.kind, self.values.filled(value) if self.kind == "label" else np.where(gaps, value, self.values)
        )


def read(series: pd.Series, ref: ColumnRef, learned: Kind | None = None) -> Column:
    """Read a column. `learned` is the kind it had when the model was fitted."""
    dtype = series.dtype
    if ref.reading == "levels" or learned == "label":
        return Column("label", Labels.of(series, ref.column))
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        values = np.asarray(series.values)
        return Column("number", values, dtype.kind != "f" or math.isfinite(np.vdot(values, values)))
    if types.is_complex_dtype(dtype):
        raise StepwiseError(f"Column {ref.column!r} holds complex numbers. Give its real part or modulus.")
    if types.is_numeric_dtype(dtype) and not types.is_bool_dtype(dtype):
        return Column("number", series.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        return Column("date", series.array)
    labels = Labels.of(series, ref.column)
    is_text = not isinstance(dtype, pd.CategoricalDtype) and ref.reading == "auto"
    if learned == "number" or (is_text and not labels.are_truths):
        if learned != "number" and _are_dates(labels.categories):
            return Column("date", series.array)
        numbers = _as_numbers(labels, ref.column, series.index, certain=learned == "number")
        if numbers is not None:
            return Column("number", numbers, from_text=True)
    return Column("label", labels)


def _are_dates(levels: np.ndarray) -> bool:
    if types.infer_dtype(levels) in ("date", "datetime", "datetime64", "time", "timedelta", "period"):
        return True
    return looks_like_dates(pd.Index(levels[:: len(levels) // 100 + 1], dtype=object, tupleize_cols=False))


def _as_numbers(labels: Labels, name: str, index: pd.Index, certain: bool) -> np.ndarray | None:
    """The numbers that these labels spell, or None if they are words."""
    levels = labels.categories
    sample = levels[:: len(levels) // 200 + 1]
    if not certain and len(sample) and sum(_number(level) is not None for level in sample) < len(sample) / 2:
        return None
    numbers = [_number(level) for level in levels]
    words = [position for position, number in enumerate(numbers) if number is None]
    if not words:
        if not certain and _would_merge(labels, numbers):
            return None
        return np.array([*numbers, np.nan])[labels.codes]
    # A few codes such as 1, 2, 3+ are labels; a word among many numbers is a slip.
    if not certain and (len(levels) - len(words) <= 10 or len(words) > len(levels) / 5):
        return None
    row = np.flatnonzero(np.isin(labels.codes, words))[0]
    raise StepwiseError(
        f"Column {name!r} holds numbers, but row {index[row]} has {levels[labels.codes[row]]!r}. "
        f"Correct it or make it missing; if the values are labels, write C({name})."
    )


def _would_merge(labels: Labels, numbers: list[float | None]) -> bool:
    """Whether these are codes such as 1.1 and 1.10, and not measurements typed with uneven decimals."""
    spellings = {
        level.strip(): number
        for level, number in zip(labels.categories, numbers, strict=True)
        if isinstance(level, str)
    }
    return len(set(spellings.values())) < len(spellings) <= len(labels) / 5


def _number(level: Any) -> float | None:
    if isinstance(level, str) and not level.strip():
        return np.nan
    try:
        return None if isinstance(level, str) and "_" in level else float(level)
    except (TypeError, ValueError):
        return None
