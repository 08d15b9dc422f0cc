"""How a column's values are spread, in a form that adds up over partitions to the same whatever they are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import Moments
from stepwise_stats.files.partitions import joined

MOST_LABELS, FEWEST_CELLS = 20_000, 2**12
_MOST_WRITTEN_OUT = 1_000_000


class Points(NamedTuple):
    """A few rows that stand for a column."""

    values: pd.Series
    counts: np.ndarray
    """How many rows each stands for, with repeats."""
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Tally:
    """Each distinct value in order of appearance, a gap included. Past `MOST_LABELS`, the later ones are dropped."""

    values: pd.Series
    sums: np.ndarray
    """(sums, values): the count, the weight, and whatever else was added up."""

    @classmethod
    def of(cls, column: pd.Series, sums: np.ndarray | None) -> "Tally":
        """`sums` is (sums, rows), or None where each row has a count and a weight of 1."""
        codes, distinct = column.factorize(use_na_sentinel=False)
        totals = [np.bincount(codes, own, len(distinct)) for own in ([None] * 2 if sums is None else sums)]
        return cls(pd.Series(distinct[:MOST_LABELS], dtype=column.dtype), np.array(totals, float)[:, :MOST_LABELS])

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.of(joined([self.values, other.values]), np.hstack([self.sums, other.sums]))

    @property
    def is_cut(self) -> bool:
        return len(self.values) == MOST_LABELS

    @property
    def points(self) -> Points:
        return Points(self.values, *self.sums[:2])

    @property
    def written_out(self) -> Points:
        """Every value, with counts that add up to a million at most."""
        return Points(self.values, *[_thinned(self.sums[0])] * 2)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Numbers that differ only in their last `shift` bits share a cell. That is the least shift which leaves `most`
    cells, so a column with no more values than that is held exactly."""

    low: np.ndarray
    high: np.ndarray
    """The least and the greatest value in each cell, ascending."""
    sums: np.ndarray
    """As in a `Tally`, with the gaps last: (sums, cells + 1)."""
    moments: Moments
    most: int
    shift: int = 0

    @classmethod
    def of(cls, column: pd.Series, sums: np.ndarray | None, most: int) -> "Histogram":
        values = column.to_numpy(float, na_value=np.nan) + 0.0
        if sums is None:
            values.sort()
        else:
            values, sums = values[order := np.argsort(values)], sums[:, order]
        known = values[: values.searchsorted(np.nan)]
        moments = Moments.of(known, None if sums is None else sums[0, : len(known)])
        return cls._merged(known, known, sums, len(values), moments, most, 0)

    @classmethod
    def _merged(
        cls,
        low: np.ndarray,
        high: np.ndarray,
        sums: np.ndarray | None,
        end: int,
        moments: Moments,
        most: int,
        shift: int,
    ) -> "Histogram":
        """`sums` runs on past the known values, over the gaps, to `end`."""
        differences = low.view(np.uint64)[1:] ^ low.view(np.uint64)[:-1]
        if len(differences) >= most:
            shift = max(shift, int(np.partition(differences, -most)[-most]).bit_length())
        starts = np.flatnonzero(np.append(True, differences >> np.uint64(shift) > 0))[: len(low)]
        edges = np.append(starts, len(low))
        if sums is None:
            totals = np.array([np.diff(edges, append=end)] * 2, float)
        else:
            totals = np.add.reduceat(np.pad(sums, ((0, 0), (0, 1))), edges, axis=1)
        return cls(low[starts], np.maximum.reduceat(high, starts), totals, moments, most, shift)

    def __add__(self, other: "Histogram") -> "Histogram":
        low, high = np.append(self.low, other.low), np.append(self.high, other.high)
        order = np.argsort(low, kind="stable")
        sums = np.hstack([self.sums[:, :-1], other.sums[:, :-1]])[:, order]
        sums, shift = np.hstack([sums, self.sums[:, -1:] + other.sums[:, -1:]]), max(self.shift, other.shift)
        return self._merged(low[order], high[order], sums, 0, self.moments + other.moments, self.most, shift)

    @property
    def points(self) -> Points:
        """Values that occur: the least in each cell, but the greatest in the last."""
        values, occur = np.concatenate([self.low[:-1], self.high[-1:], [np.nan]]), self.sums[0] > 0
        return Points(pd.Series(values[occur]), *self.sums[:2, occur])

    @property
    def written_out(self) -> Points:
        """At most a million rows, evenly spread within their cells; then each cell's ends, which count for none."""
        copies, low, high = _thinned(self.sums[0]), np.append(self.low, np.nan), np.append(self.high, np.nan)
        cell = np.repeat(np.arange(len(copies)), copies.astype(int))
        along = (np.arange(len(cell)) - (copies.cumsum() - copies)[cell]) / np.maximum(copies - 1, 1)[cell]
        with np.errstate(invalid="ignore"):
            values = np.where(low[cell] < high[cell], low[cell] * (1 - along) + high[cell] * along, low[cell])
        if known := int(copies[:-1].sum()):
            values[[0, known - 1]] = self.low[0], self.high[-1]
        ends = np.concatenate([self.low, self.high, [np.nan] * bool(self.sums[0, -1])])
        return Points(pd.Series(np.append(values, ends)), *[np.repeat([1.0, 0.0], [len(values), len(ends)])] * 2)


def tally(column: pd.Series, sums: np.ndarray | None, most: int | None) -> Tally | Histogram:
    """Numbers go into so many cells at `most`; with None, they are counted as labels are."""
    return Histogram.of(column, sums, most) if most and holds_numbers(column) else Tally.of(column, sums)


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def cells_for(columns: int) -> int:
    """How many each of so many histograms may have."""
    return int(np.clip(2**19 // max(columns, 1), FEWEST_CELLS, 2**17))


def _thinned(counts: np.ndarray) -> np.ndarray:
    return np.diff(np.round(counts.cumsum() * min(1, _MOST_WRITTEN_OUT / max(counts.sum(), 1))), prepend=0)
