"""The population stability index: the sum over bins of (new - old) ln(new / old), on shares of the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Kind, read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.labels import Labels, objects, plain, spelling
from stepwise_stats.features.repeats import order_statistics
from stepwise_stats.messages import Message, Name

UNSEEN, MISSING = "(unseen)", "(missing)"
_BINS = 10
# Beside a heap, no bin is made thinner than this: PSI would be large by chance.
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.005
# Numbers tie if they differ by this share of their spread, since two ways to compute a score round differently.
_TIE = 1e-7
_SECONDS_A_DAY = 86_400

Interval = tuple[float | None, float | None]
"""Above the first number and up to the second. None is an open end."""


def quantile_edges(values: np.ndarray, counts: np.ndarray, bins: int = _BINS) -> np.ndarray:
    """The upper ends of all bins but the last, for `np.searchsorted`."""
    shares = np.arange(1, bins) / bins
    if (counts == 1).all():
        return np.unique(np.quantile(values, shares, method="inverted_cdf"))
    return np.unique(order_statistics(values, counts, np.ceil(shares * counts.sum() - 1e-9) - 1))


@dataclass(frozen=True)
class Baseline:
    """How one column, or the score, was spread in training. It needs no data once it is made.

    >>> baseline = Baseline.of("owner", pd.Series([1] * 95 + [0] * 5), "number")
    >>> new = pd.Series([0, 1] * 50)
    >>> baseline.shares(new).to_dict(), round(baseline.psi(new), 3)
    ({'0': 0.5, '1': 0.5, '(unseen)': 0.0, '(missing)': 0.0}, 1.325)
    """

    name: str
    kind: Kind
    bins: tuple[Any, ...]
    """The levels, or else ascending `Interval`s: of days since 1970 for dates, and of days for durations."""
    labels: tuple[str, ...]
    """One for each bin; then one for what falls in none, and one for gaps."""
    training: tuple[float, ...]
    """The share of the training rows under each label."""
    rows: float

    @classmethod
    def of(cls, name: str, column: pd.Series, kind: Kind, counts: np.ndarray | None = None) -> "Baseline":
        """`counts` says how often each row occurs."""
        counts = np.ones(len(column)) if counts is None else counts
        column, counts = column[counts > 0], counts[counts > 0]
        kind = "number" if kind == "date" and column.dtype.kind == "m" else kind
        if kind == "label":
            bins: list[Any] = list(dict.fromkeys(map(plain, Labels.of(column, name).present())))
            labels = list(map(spelling, bins))
            if len({*labels, UNSEEN, MISSING}) < len(labels) + 2:
                labels = list(map(repr, bins))
        else:
            values = _numbers(name, column, kind)
            bins, labels = _intervals(values[np.isfinite(values)], counts[np.isfinite(values)], kind)
        blank = cls(name, kind, tuple(bins), (*labels, UNSEEN, MISSING), (), float(counts.sum()))
        return replace(blank, training=tuple(blank.shares(column, counts).tolist()))

    def positions(self, column: pd.Series) -> np.ndarray:
        """Each row's position among the labels."""
        if self.kind == "label":
            given = Labels.of(column, self.name)
            found = replace(given, categories=objects(list(map(plain, given.categories)))).among(self.bins)
            return np.where(given.codes < 0, len(self.bins) + 1, np.where(found < 0, len(self.bins), found))
        values = _numbers(self.name, column, self.kind)
        # NaN stands for an open end: it sorts last, and no comparison with it holds.
        low, high = np.array([*self.bins, (None, None)], float).T
        found = np.searchsorted(high, values)
        return np.where(np.isnan(values), len(self.bins) + 1, np.where(values <= low[found], len(self.bins), found))

    def sizes(self, column: pd.Series, counts: np.ndarray | None = None) -> np.ndarray:
        """The rows of a raw column under each label. Those of a table's parts add up."""
        return np.bincount(self.positions(column), counts, len(self.labels)).astype(float)

    def shares(self, column: pd.Series, counts: np.ndarray | None = None) -> pd.Series:
        """The share of a raw column's rows under each label."""
        sizes = pd.Series(self.sizes(column, counts), self.labels, name=self.name)
        return sizes / sizes.sum()

    def psi(self, column: pd.Series, counts: np.ndarray | None = None) -> float:
        return self.psi_of_sizes(self.sizes(column, counts))

    def psi_of_sizes(self, sizes: np.ndarray) -> float:
        if not sizes.any():
            return math.nan
        before = np.array(self.training) * self.rows
        # A bin that one side lacks gets half a row there, which keeps the logarithm finite.
        old, new = (np.where(side > 0, side, 0.5)[before + sizes > 0] / side.sum() for side in (before, sizes))
        return float((new - old) @ np.log(new / old))

    def to_json(self) -> dict[str, Any]:
        bins = list(self.bins if self.kind == "label" else map(list, self.bins))
        return vars(self) | {"bins": bins, "labels": list(self.labels), "training": list(self.training)}

    @classmethod
    def from_json(cls, members: Any) -> "Baseline":
        """Raises ValueError unless `to_json` could have written it."""
        match members:
            case {"name": str(name), "kind": kind, "bins": [*bins], "labels": [*labels], "training": [*shares]}:
                rows = members.get("rows")
                if (
                    _are_bins(bins, kind)
                    and all(isinstance(label, str) for label in labels)
                    and len(set(labels)) == len(labels) == len(shares) == len(bins) + 2
                    and all(_is_number(value) and value >= 0 for value in (*shares, rows))
                    and math.isclose(sum(shares), 1)
                    and rows
                ):
                    own = bins if kind == "label" else map(tuple, bins)
                    return cls(name, kind, tuple(own), tuple(labels), tuple(shares), rows)
        raise ValueError("The training shares are malformed.")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= float(np.finfo(float).max)


def _are_bins(bins: list[Any], kind: Any) -> bool:
    if kind == "label":
        return all(isinstance(level, str | bool) or _is_number(level) for level in bins)
    if kind not in ("number", "date") or not all(isinstance(pair, list) and len(pair) == 2 for pair in bins):
        return False
    ends = [end for pair in bins for end in pair]
    closed = [end for place, end in enumerate(ends) if end is not None or 0 < place < len(ends) - 1]
    return all(map(_is_number, closed)) and closed == sorted(closed)


def _numbers(name: str, column: pd.Series, kind: Kind) -> np.ndarray:
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float, na_value=np.nan) / _SECONDS_A_DAY
    if kind == "date":
        stamps = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
        stamps = pd.to_datetime(stamps, errors="coerce", utc=True, format="mixed").dt.tz_localize(None)
        return (stamps.to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(_SECONDS_A_DAY, "s")
    found = read(column, ColumnRef(name), "number")
    if found.kind != "number" and column.notna().any():
        raise StepwiseError(
            Message("{} holds {}s, but held numbers in training.", Name(name), found.kind), "Convert it."
        )
    return found.values.astype(float) if found.kind == "number" else np.full(len(column), np.nan)


def _intervals(values: np.ndarray, counts: np.ndarray, kind: Kind) -> tuple[list[Interval], list[str]]:
    """The bins of these values, and their labels. A value has a bin to itself if it fills a tenth, or is one of
    a few that repeat. Stretches with no value are left out."""
    if not len(values):
        return [], []
    distinct, position = np.unique(values, return_inverse=True)
    sizes = np.bincount(position, counts)
    deciles = quantile_edges(distinct, sizes)
    slack = _TIE * (np.ptp(deciles) or np.ptp(distinct)) + 1e-13 * np.abs(deciles).max() or _TIE
    # Each value stands for those within rounding above it.
    starts = np.flatnonzero(np.diff(distinct, prepend=-np.inf) > 2 * slack)
    distinct, tops, sizes = distinct[starts], np.maximum.reduceat(distinct, starts), np.add.reduceat(sizes, starts)
    few = len(distinct) <= min(_BINS, sizes.sum() / _BINS)
    own = np.flatnonzero(few | (sizes >= max(sizes.sum() / _BINS, 5)))
    ends = np.unique([*own, *_ends_between(own, sizes)])
    shown = _shown(distinct[ends], kind)
    bins: list[Interval] = []
    labels = []
    for place, end in enumerate(ends):
        above = float(tops[ends[place - 1]] + slack) if place else None
        if end in own:
            bins.append((float(distinct[end] - slack), float(tops[end] + slack)))
            labels.append(shown[place])
        elif place + 1 == len(ends):
            bins.append((above, None))
            labels.append(f"> {shown[place - 1]}" if place else "any")
        else:
            bins.append((above, float(distinct[end + 1] - slack if end + 1 in own else tops[end] + slack)))
            closing = f"< {shown[place + 1]}" if end + 1 in own else f"≤ {shown[place]}"
            labels.append(f"> {shown[place - 1]}, {closing}" if place else closing)
    return bins, labels


def _ends_between(heaps: np.ndarray, sizes: np.ndarray) -> Iterator[int]:
    """The last position in each bin of the other values. The stretches between the heaps share the bins that those
    leave over, and each is cut at its own quantiles."""
    total, rest = sizes.sum(), np.delete(sizes, heaps).sum()
    bins = max(_BINS * rest / total, min(_BINS - len(heaps), rest // max(_FEWEST_ROWS, _LEAST_SHARE * total)))
    for before, after in pairwise([-1, *heaps, len(sizes)]):
        if len(stretch := np.arange(before + 1, after)):
            own = max(1, round(bins * sizes[stretch].sum() / rest))
            yield from (*quantile_edges(stretch, sizes[stretch], own).astype(int), after - 1)


def _shown(values: np.ndarray, kind: Kind) -> list[str]:
    """With enough digits to tell them apart."""
    if kind == "date":
        stamps = (values * _SECONDS_A_DAY).round().astype("datetime64[s]")
        tries = (np.datetime_as_string(stamps, unit).tolist() for unit in ("D", "s"))
    else:
        tries = (
            [f"{v:z.0f}" if 1e3 <= abs(v) < 1e15 and d == 4 else f"{v:z.{d}g}" for v in values] for d in range(4, 18)
        )
    return next(texts for texts in tries if len(set(texts)) == len(texts))
