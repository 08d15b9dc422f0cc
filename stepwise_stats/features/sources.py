"""Some rows of a partitioned table: those that are complete enough, and on one side of a split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import Table
from stepwise_stats.features.rows import read_weights
from stepwise_stats.features.tallies import FEWEST_CELLS, Histogram, Tally, tally
from stepwise_stats.files.partitions import Combine, Partitions
from stepwise_stats.options import Options
from stepwise_stats.sums import added

T = TypeVar("T")
_CELLS_AT_ONCE = 2**22


class State(IntEnum):
    """Of a row, from the best to the worst."""

    COMPLETE = 0
    FILLABLE = 1
    LOST = 2
    WEIGHTLESS = 3


class Sieved(NamedTuple):
    states: np.ndarray
    counts: np.ndarray | None
    """How often each row occurs."""
    weights: np.ndarray | None
    """Of whatever kind."""
    gaps: dict[str, np.ndarray]

    @property
    def sums(self) -> np.ndarray | None:
        """The counts and the weights, as a tally takes them."""
        if self.weights is None:
            return None
        return np.nan_to_num([np.ones(len(self.weights)) if self.counts is None else self.counts, self.weights])


@dataclass(frozen=True)
class Sieve:
    costly: Sequence[str]
    fillable: Sequence[str]
    """The columns that have gaps anywhere."""
    options: Options

    def __call__(self, table: Table) -> Sieved:
        states, weights = np.zeros(len(table.index), np.int8), read_weights(table, self.options)
        gaps = {name: table[name].isna().to_numpy() for name in (*self.fillable, *self.costly)}
        for name, rows in gaps.items():
            states[rows] = State.LOST if name in self.costly else np.maximum(states[rows], State.FILLABLE)
        if weights is not None:
            states[weights == 0] = State.WEIGHTLESS
        return Sieved(states, None if self.options.freq_weights is None else weights, weights, gaps)


def packed(fitted: np.ndarray, are_counts: bool) -> np.ndarray:
    """One partition's share of a split, for the rows that are kept: a bit each, unless they are counts."""
    return fitted if are_counts else np.packbits(fitted > 0)


def side_of(sieved: Sieved, worst: State, split: np.ndarray | None, is_held: bool = False) -> np.ndarray:
    """How often each row is on this side. `split` is `packed`."""
    kept = sieved.states <= worst
    times = kept.astype(float) if sieved.counts is None else np.where(kept, sieved.counts, 0)
    if split is not None:
        fitted = np.unpackbits(split, count=int(kept.sum())) if sieved.counts is None else split
        times[kept] = times[kept] - fitted if is_held else fitted
    return times


@dataclass(frozen=True, eq=False)
class Source:
    partitions: Partitions
    sizes: np.ndarray
    """How many of each partition's rows it has."""
    checksums: dict[str, int]
    """Of the whole table's columns."""
    sieve: Sieve | None = None
    worst: State = State.LOST
    split: Sequence[np.ndarray] | None = None
    is_held: bool = False

    def fold(self, work: Callable[[pd.DataFrame, int], T], combine: Combine = added, whole: bool = False) -> T:
        """Combine `work` on some rows at a time, or on `whole` partitions. It gets the position of the first."""
        combine = partial(_of_any, combine)
        job = partial(_in_pieces, work, combine, self.sieve, self.worst, self.is_held, whole)
        return self.partitions.fold(job, (np.cumsum(self.sizes) - self.sizes).tolist(), self.split, combine=combine)

    def histograms(self) -> dict[str, Tally | Histogram]:
        return self.fold(partial(_histograms, self.sieve), whole=True)


def _histograms(sieve: Sieve | None, frame: pd.DataFrame, start: int) -> dict[str, Tally | Histogram]:
    table = Table(frame)
    sums = sieve(table).sums if sieve else None
    return {name: tally(column, sums, FEWEST_CELLS) for name, column in table.items()}


def _of_any(combine: Combine, one: Any, other: Any) -> Any:
    return other if one is None else one if other is None else combine(one, other)


def _in_pieces(
    work: Callable[[pd.DataFrame, int], T],
    combine: Combine,
    sieve: Sieve | None,
    worst: State,
    is_held: bool,
    whole: bool,
    frame: pd.DataFrame,
    start: int,
    split: np.ndarray | None,
) -> Any:
    rows, size = np.arange(len(frame)), len(frame) if whole else max(1024, _CELLS_AT_ONCE // frame.shape[1])
    if sieve:
        rows = np.flatnonzero(times := side_of(sieve(Table(frame)), worst, split, is_held))
        if split is not None and sieve.options.freq_weights is not None:
            frame = frame.rename(columns=str).assign(**{str(sieve.options.freq_weights): times})

    def pieces() -> Iterator[T]:
        for at in range(0, len(rows), size):
            yield work(
                frame.iloc[slice(at, at + size) if len(rows) == len(frame) else rows[at : at + size]], start + at
            )

    return reduce(combine, pieces()) if len(rows) else None
