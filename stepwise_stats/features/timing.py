"""Rows in the order of time: each row's period, and the rows that came before it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.factors import Lag
from stepwise_stats.features.labels import Labels
from stepwise_stats.files import dates
from stepwise_stats.messages import Message, Setting

_QUARTER = re.compile(r"(?i)\d{4}\W?[QM]\d\d?|Q\d\W?\d{4}|\d{4}-(0\d|1[0-2])")


class Timeline(NamedTuple):
    """The times of the fitted rows."""

    name: str
    times: pd.Series
    periods: np.ndarray

    @property
    def distinct(self) -> pd.Series:
        """One time for each period, in order."""
        return self.times.iloc[np.unique(self.periods, return_index=True)[1]]


def lone_date(dates_found: Mapping[str, pd.Series]) -> Timeline | None:
    """The one column of dates, if there is just one and it puts every row in order."""
    if len(dates_found) != 1:
        return None
    ((name, times),) = dates_found.items()
    try:
        periods = periods_of(times, name)
    except StepwiseError:
        return None
    return Timeline(name, times, periods) if periods.min() >= 0 and periods.max() > 0 else None


def holds_dates(column: pd.Series | pd.Index) -> bool:
    """Also as text, quarters such as 2024Q1 included."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "fiubm":
        return False
    first = pd.Index(np.asarray(column.array[:20], object)).dropna()
    are_quarters = len(first) > 0 and all(_QUARTER.fullmatch(str(cell).strip()) for cell in first)
    return are_quarters or dates.looks_like_dates(first)


def periods_of(column: pd.Series, name: str) -> np.ndarray:
    """Each row's place among the distinct times, from 0, or -1 for a gap.

    >>> periods_of(pd.Series(["Q1 2025", "Q4 2024", None, "Q1 2025"]), "quarter").tolist()
    [1, 0, -1, 1]
    """
    is_ordered = column.dtype.kind in "fiumM" or isinstance(column.dtype, pd.PeriodDtype)
    if is_ordered or getattr(column.dtype, "ordered", False):
        return pd.factorize(column, sort=True)[0]
    labels = Labels.of(column, name)
    return np.append(_places(labels.categories, name), -1)[labels.codes]


def _places(values: np.ndarray, name: str) -> np.ndarray:
    if pd.api.types.infer_dtype(values) != "string":
        try:
            return pd.factorize(pd.Series(values).infer_objects(), sort=True)[0]
        except TypeError:
            raise _no_order(name, "values of several kinds") from None
    texts = [value.strip() for value in values]
    if dates.looks_like_dates(pd.Index(texts)):
        stamps = dates.stamps_of(name, texts)
        if odd := [text for text, is_odd in zip(texts, stamps.isna(), strict=True) if text and is_odd]:
            raise _no_order(name, f"{odd[0]!r}, among dates")
        return pd.factorize(stamps, sort=True)[0]
    if not (numbers := pd.to_numeric(pd.Series(texts), errors="coerce")).isna().any():
        return pd.factorize(numbers, sort=True)[0]
    keys = [dates.calendar_key(text) for text in texts]
    # Only names of one pattern, such as 2024Q1 or W5, tell their order.
    if len({tuple(word for _, word in parts) for text, (_, parts) in zip(texts, keys, strict=True) if text}) > 1:
        raise _no_order(name, f"labels such as {texts[0]!r} and {texts[-1]!r}")
    places = pd.factorize(pd.Series([(year, *parts) for year, parts in keys]), sort=True)[0]
    return np.where([bool(text) for text in texts], places, -1)


def ticks_of(column: pd.Series, name: str) -> np.ndarray:
    """Times on an even scale, so that a skipped period shows. NaN for a gap, and for labels that have no scale.

    >>> ticks_of(pd.Series(["2024Q4", "Q2 2025", None]), "quarter").tolist()
    [24300.0, 24306.0, nan]
    """
    codes, distinct = pd.factorize(column)
    texts = [str(value).strip() for value in distinct] if distinct.dtype.kind not in "fiumM" else []
    if distinct.dtype.kind in "fiu" or hasattr(distinct.array, "asi8"):
        ticks = np.asarray(getattr(distinct.array, "asi8", distinct), float)
    elif all(map(_QUARTER.fullmatch, texts)):
        numbers = np.array([sorted(map(int, re.findall(r"\d+", text))) for text in texts]).reshape(-1, 2)
        ticks = 12.0 * numbers[:, 1] + numbers[:, 0] * [3 if "q" in text.lower() else 1 for text in texts]
    elif dates.looks_like_dates(pd.Index(texts)):
        ticks = np.asarray((dates.stamps_of(name, texts) - pd.Timestamp(0)).total_seconds())
    else:
        ticks = np.asarray(pd.to_numeric(pd.Index(texts), errors="coerce"), float)
    return np.append(ticks, np.nan)[codes]


def sorts_in_time(column: pd.Series, name: str) -> bool:
    """Whether a database, which puts text in the order of the alphabet, would put these in the order of time."""
    if column.dtype.kind in "fiumM":
        return True
    distinct = column.dropna().drop_duplicates()
    return bool((np.diff(periods_of(distinct, name)[np.argsort([*map(str, distinct)])]) >= 0).all())


def _no_order(name: str, what: str) -> StepwiseError:
    return StepwiseError(
        Message("{} holds {}, so the rows cannot be put in order.", Setting("time", name), what),
        "Give dates, numbers, or an ordered Categorical.",
    )


def earlier_rows(lag: Lag, columns: list[pd.Series], earlier: int = 0) -> np.ndarray:
    """The position of the row that each one lags to, or -1. `columns` are those that `lag` names.

    The first `earlier` rows are a history, and give way to any later one for the same time.
    """
    periods = periods_of(columns[0], lag.time)
    panels = Labels.of(columns[1], str(lag.panel)).codes if lag.panel else np.zeros(len(periods), int)
    keys = panels.astype(np.int64) * (periods.max(initial=0) + 1) + periods
    known = (periods >= 0) & (panels >= 0)
    known[:earlier] &= ~np.isin(keys[:earlier], keys[earlier:][known[earlier:]])
    order = np.flatnonzero(known)[np.argsort(keys[known], kind="stable")]
    if len(twice := np.flatnonzero(np.diff(keys[order]) == 0)):
        raise StepwiseError(
            Message(
                "{} repeats in {}{}, such as at {}, so a lag has no one row to come from.",
                Setting("time", lag.time),
                counted(len(twice), "row"),
                " within a cluster" * bool(lag.panel),
                columns[0].iloc[order[twice[0]]],
            ),
            Message("Keep one row for each time; or if this is a panel, name its units with {}.", Setting("cluster")),
        )
    later, before = order[lag.periods :], order[: max(len(order) - lag.periods, 0)]
    sources = np.full(len(periods), -1)
    sources[later] = np.where(panels[later] == panels[before], before, -1)
    return sources


def last_rows(periods: np.ndarray, sizes: np.ndarray | None, share: float) -> np.ndarray:
    """Which rows are in the whole periods that come nearest to being the last `share` of all."""
    before = np.cumsum(np.bincount(periods, sizes))
    return periods > np.abs(before / before[-1] - (1 - share)).argmin()
