"""The two passes over a partitioned table that come before any fit: what its columns are, and what its rows hold."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import Table
from stepwise_stats.features.sources import Sieve, State, side_of
from stepwise_stats.features.tallies import Histogram, Tally, cells_for, holds_numbers, tally
from stepwise_stats.files.partitions import Partitions, joined
from stepwise_stats.sums import added

SAMPLE_ROWS = 100_000
"""A table with no more rows than its sample would have is read into memory."""
_SAMPLE_CELLS, _HEAD_ROWS = 10_000_000, 2000
Key = tuple[str, bool]
"""A column, and whether any numbers in it are counted as labels are."""


@dataclass(frozen=True, eq=False)
class _Head:
    frame: pd.DataFrame

    def __add__(self, other: "_Head") -> "_Head":
        return self if len(self.frame) == _HEAD_ROWS else _Head(joined([self.frame, other.frame]).iloc[:_HEAD_ROWS])


class Survey(NamedTuple):
    partitions: Partitions
    head: pd.DataFrame
    gaps: dict[str, int]
    labels: dict[str, Tally]
    """Of each column that holds neither numbers nor dates."""

    @classmethod
    def of(cls, data: Any, columns: Collection[str]) -> "Survey":
        partitions = Partitions.of(data, columns)
        lengths, head, gaps, labels = partitions.fold(_surveyed)
        return cls(partitions.counted(lengths), head.frame if head else pd.DataFrame(), gaps, labels)

    @property
    def total(self) -> int:
        return int(self.partitions.starts[-1])

    @property
    def sample_size(self) -> int:
        return min(SAMPLE_ROWS, max(SAMPLE_ROWS // 10, _SAMPLE_CELLS // max(self.head.shape[1], 1)))

    def picks(self, seed: int) -> list[np.ndarray]:
        """Each partition's rows in the sample, which has one at random from each of many equal stretches."""
        edges, starts = np.arange(self.sample_size + 1) * self.total // self.sample_size, self.partitions.starts
        rows = np.random.default_rng(seed).integers(edges[:-1], edges[1:])
        return [
            own - start for own, start in zip(np.split(rows, rows.searchsorted(starts[1:-1])), starts, strict=False)
        ]

    def sample(self, seed: int) -> tuple[pd.DataFrame, dict[str, int]]:
        """With each column's checksum."""
        parts, sums = self.partitions.fold(_sampled, self.picks(seed), self.partitions.starts.tolist())
        return joined(parts), sums


def _sampled(frame: pd.DataFrame, picks: np.ndarray, start: int) -> tuple[list[pd.DataFrame], dict[str, int]]:
    """A checksum changes with any cell, and not with how the values are held. Those of the parts add up."""
    places, sums = pd.util.hash_array(np.arange(start, start + len(frame))) | np.uint64(1), {}
    for name, column in Table(frame).items():
        if holds_numbers(column):
            values = column.to_numpy(float, na_value=np.nan) + 0.0
            values[np.isnan(values)] = np.nan
            bits = values.view(np.uint64)
            bits ^= bits >> np.uint64(32)
        else:
            codes, labels = column.factorize()
            bits = np.append(pd.util.hash_array(np.array([*map(str, labels)], object)), np.uint64(0))[codes]
        sums[name] = int(bits @ places)
    return [frame.iloc[picks]], sums


def _surveyed(frame: pd.DataFrame) -> tuple[list[int], _Head | None, dict[str, int], dict[str, Tally]]:
    if not len(frame):
        return [0], None, {}, {}
    table = Table(frame)
    gaps = {name: int(column.isna().sum()) for name, column in table.items()}
    is_plain = {name: holds_numbers(column) or column.dtype.kind in "mMc" for name, column in table.items()}
    labels = {name: Tally.of(table[name], None) for name in table if not is_plain[name]}
    return [len(frame)], _Head(frame.iloc[:_HEAD_ROWS].copy()), gaps, labels


class Counted(NamedTuple):
    """Whether incomplete rows are dropped is not yet known, so rows are counted apart by their state."""

    sizes: list[np.ndarray]
    """For each partition: (states,)."""
    sums: np.ndarray
    """The counts and the weights: (2, states)."""
    gaps: dict[str, np.ndarray]
    """(states,)"""
    tallies: dict[tuple[Key, State], Tally | Histogram]
    sample: list[pd.DataFrame]
    checksums: dict[str, int]
    fitted: list[np.ndarray]
    """How often each row of the sample counts."""

    @classmethod
    def of(
        cls,
        survey: Survey,
        sieve: Sieve,
        wanted: Mapping[Key, State],
        worst: State = State.LOST,
        split: Sequence[np.ndarray] | None = None,
    ) -> "Counted":
        """Each `wanted` column is tallied for the states up to its own. Rows that a `split` holds out do not count."""
        return survey.partitions.fold(
            partial(_counted, sieve, wanted, worst),
            survey.picks(sieve.options.seed),
            survey.partitions.starts.tolist(),
            split,
        )

    def tally(self, key: Key, states: Collection[State]) -> Tally | Histogram:
        return reduce(added, (self.tallies[key, state] for state in states))


def _counted(
    sieve: Sieve,
    wanted: Mapping[Key, State],
    worst: State,
    frame: pd.DataFrame,
    picks: np.ndarray,
    start: int,
    split: Any,
) -> Counted:
    table = Table(frame)
    sieved = sieve(table)
    states, counts, weights = sieved[:3]
    times = side_of(sieved, worst, split)
    if split is not None:
        states = np.where((states <= worst) & (times == 0), State.WEIGHTLESS, states)
        counts, weights = (None, weights) if counts is None else (np.where(states <= worst, times, counts),) * 2
    sums = sieved._replace(counts=counts, weights=weights).sums
    by_state: Callable[..., np.ndarray] = partial(np.bincount, minlength=len(State))
    sizes, most, tallies = by_state(states), cells_for(len(wanted)), {}
    for state in State:
        rows: Any = slice(None) if sizes[state] == len(frame) else np.flatnonzero(states == state)
        for (name, as_labels), last in wanted.items():
            if state <= last:
                own = None if sums is None else sums[:, rows]
                tallies[(name, as_labels), state] = tally(table[name].iloc[rows], own, None if as_labels else most)
    return Counted(
        [sizes],
        np.array([sizes, sizes] if sums is None else [by_state(states, own) for own in sums], float),
        {name: by_state(states[rows]) for name, rows in sieved.gaps.items()},
        tallies,
        *_sampled(frame, picks, start),
        [times[picks]],
    )
