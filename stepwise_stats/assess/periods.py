"""New rows in periods: by the values of a column, or by the months, quarters or years of its dates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.drift import MISSING
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Table
from stepwise_stats.features.labels import Labels, objects, spelling
from stepwise_stats.files import dates
from stepwise_stats.messages import Message, Setting
from stepwise_stats.settings import one_of

_LENGTHS = {"month": "M", "quarter": "Q", "year": "Y"}
# Dates take the shortest length that gives no more periods than this.
_ENOUGH = 36
_MOST = 400


@dataclass(frozen=True)
class Periods:
    codes: np.ndarray
    """(rows,): positions among the values."""
    values: list[Any]
    by: str | None = None
    every: str | None = None
    """What dates were grouped by."""

    @classmethod
    def of(cls, table: Table, by: Any, every: Any) -> "Periods":
        check_every(by, every)
        if by is None:
            return cls(np.zeros(len(table.index), int), ["all"])
        if not np.isscalar(by):
            raise StepwiseError(Message("{} must be the name of one column.", Setting("by")))
        labels = Labels.of(table[str(by)], str(by))
        stamps = _as_dates(str(by), labels.categories, every)
        if stamps is not None:
            labels, every = _grouped(labels, stamps, every)
        elif every:
            raise StepwiseError(Message("{} groups dates, and {!r} holds none.", Setting("every", every), by))
        elif table[str(by)].dtype != "category" and pd.api.types.infer_dtype(labels.categories) == "string":
            order = sorted(range(len(labels.categories)), key=lambda at: dates.calendar_key(labels.categories[at]))
            labels = Labels(np.append(np.argsort(order), -1)[labels.codes], labels.categories[order])
        occurring, codes = np.unique(
            np.where(labels.codes < 0, len(labels.categories), labels.codes), return_inverse=True
        )
        if len(occurring) > _MOST:
            raise StepwiseError(
                Message("{} gives {:,} periods, past the limit of {}.", Setting("by", by), len(occurring), _MOST),
                "Name a column of dates, or one with fewer values.",
            )
        gaps = MISSING
        while gaps in labels.categories.tolist():
            gaps = f"({gaps})"
        return cls(codes, objects([*labels.categories, gaps])[occurring].tolist(), str(by), every)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.values, name="period", tupleize_cols=False)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows of each."""
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(np.bincount(self.codes))[:-1])

    @cached_property
    def labels(self) -> list[str]:
        return [str(value.date()) if isinstance(value, pd.Timestamp) else spelling(value) for value in self.values]


def check_every(by: Any, every: Any) -> None:
    if every is not None:
        one_of([*_LENGTHS])("every", every)
    if every and by is None:
        raise StepwiseError(Message("{} needs {}, a column of dates.", Setting("every", every), Setting("by")))


def _as_dates(name: str, values: np.ndarray, every: str | None) -> pd.DatetimeIndex | None:
    """These distinct values as dates on their own clock, or None if they are anything else."""
    kind = pd.api.types.infer_dtype(values)
    if kind == "period" and every:
        return pd.PeriodIndex(values).to_timestamp()
    if kind in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(values).tz_localize(None)
    are_dates = kind == "string" and dates.looks_like_dates(pd.Index(values))
    if kind != "string" or not (every or are_dates):
        return None
    cells = [value.strip() for value in values]
    stamps = dates.stamps_of(name, cells)
    odd = [cell for cell, is_odd in zip(cells, stamps.isna(), strict=True) if cell and is_odd]
    if odd and are_dates and every:
        raise StepwiseError(f"Column {name!r} holds {odd[0]!r}, among dates.", "Correct it, or make it missing.")
    return None if odd else stamps


def _grouped(labels: Labels, stamps: pd.DatetimeIndex, every: str | None) -> tuple[Labels, str | None]:
    sizes = {length: stamps.to_period(code).nunique() for length, code in _LENGTHS.items()}
    # With one date to a month at most, as month-end snapshots have, each is a period already.
    if every is None and sizes["month"] == stamps.nunique():
        codes, order = pd.factorize(stamps, sort=True)
        values = [labels.categories[np.argmax(codes == place)] for place in range(len(order))]
    else:
        every = every or next((length for length, size in sizes.items() if size <= _ENOUGH), "year")
        codes, order = pd.factorize(stamps.to_period(_LENGTHS[every]), sort=True)
        values = list(map(str, order))
    return Labels(np.append(codes, -1)[labels.codes], objects(values)), every
