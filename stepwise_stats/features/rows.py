"""The one set of rows that every model of a search is fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.features.columns import Column, Positions, Table, read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.labels import Labels
from stepwise_stats.features.repeats import order_statistics
from stepwise_stats.features.timing import periods_of
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options

Gaps = Mapping[str, np.ndarray]
"""Where each column is missing."""
_MOST_DROPPED, _MOST_OF_A_TAIL = 0.05, 0.10
_TAIL, _UNLIKELY = 0.1, 1e-3


@dataclass(frozen=True)
class Census:
    """How many rows there are, in memory or not."""

    total: int
    count: int
    nobs: int
    lost: int
    mean_among_lost: float | None = None
    """Of the response, if the lost rows are not at hand."""


@dataclass(frozen=True)
class RowSet:
    """Of partitioned data, it holds a sample. Only `census`, `missing` and `weightless` then count all rows."""

    total: int
    """Rows in the data as given."""
    kept: Positions
    count: int
    lost: np.ndarray
    """Positions of the rows dropped for missing values."""
    missing: dict[str, int]
    """For each column that cost rows, how many it lacks."""
    weightless: int
    precision: np.ndarray | None
    """What multiplies each row's likelihood: precision weights, or sampling weights scaled to a mean of 1."""
    counts: np.ndarray | None
    clusters: np.ndarray | None
    """Codes from 0 in the order of the labels, one for each kept row."""
    policy: str
    """The option `missing`, with "auto" resolved."""
    periods: np.ndarray | None = None
    """Codes from 0 in the order of `time`."""
    is_sample: bool = False
    """Whether `precision` holds sampling weights."""
    weight_unit: float = 1.0
    """The mean of those as they were given."""
    whole: Census | None = None

    @property
    def census(self) -> Census:
        return self.whole or Census(self.total, self.count, self.nobs, len(self.lost))

    @property
    def positions(self) -> np.ndarray:
        return np.arange(self.total)[self.kept]

    @property
    def weights(self) -> np.ndarray | None:
        return self.counts if self.precision is None else self.precision

    @property
    def representing(self) -> np.ndarray | None:
        """How much of the population each row stands for, which a precision weight does not say."""
        return self.precision if self.is_sample else self.counts

    @property
    def nobs(self) -> int:
        return self.count if self.counts is None else int(self.counts.sum())

    def as_sample(self, weight_unit: float) -> "RowSet":
        assert self.precision is not None
        return replace(self, precision=self.precision / weight_unit, is_sample=True, weight_unit=weight_unit)

    def with_counts(self, counts: np.ndarray) -> "RowSet":
        """The rows that still occur when each is counted this many times."""
        left = np.flatnonzero(counts)
        return replace(
            self,
            kept=self.positions[left],
            count=len(left),
            precision=None if self.precision is None else self.precision[left],
            counts=None if self.counts is None else counts[left].astype(float),
            clusters=_recoded(self.clusters, left),
            periods=_recoded(self.periods, left),
        )


def _recoded(codes: np.ndarray | None, rows: Positions) -> np.ndarray | None:
    return None if codes is None else pd.factorize(codes[rows], sort=True)[0]


def choose_rows(table: Table, costly: Gaps, fillable: Gaps, outcome: Column, options: Options) -> RowSet:
    """Keep the rows that are complete in the weights, clusters, time and each column whose gaps are not filled."""
    gaps = dict(costly)
    total = len(table.index)
    weights = read_weights(table, options)
    labels = None if options.cluster is None else Labels.of(table[str(options.cluster)], str(options.cluster)).codes
    if weights is not None and np.isnan(weights).any():
        gaps[str(options.weight_column)] = np.isnan(weights)
    if labels is not None and (labels < 0).any():
        gaps[str(options.cluster)] = labels < 0
    periods = None if (time := options.time_column) is None else periods_of(table[time], time)
    if periods is not None and (periods < 0).any():
        gaps[str(time)] = periods < 0
    weightless = np.zeros(total, bool) if weights is None else weights == 0
    policy = options.missing
    if policy == "auto":
        usable = ~(_any(gaps, total) | weightless)
        sizes = usable if weights is None or options.freq_weights is None else np.where(usable, weights, 0)
        policy = "flag" if fillable and is_dear(_any(fillable, total), sizes, outcome) else "drop"
    if policy != "flag":
        gaps |= fillable
    incomplete = _any(gaps, total) & ~weightless
    missing = worst_first({name: int((mask & incomplete).sum()) for name, mask in gaps.items()})
    count = total - int((incomplete | weightless).sum())
    check_enough(count, total, missing, options)
    kept = slice(None) if count == total else np.flatnonzero(~(incomplete | weightless))
    weights = None if weights is None else weights[kept]
    precision, counts = (weights, None) if options.freq_weights is None else (None, weights)
    clusters, periods = _recoded(labels, kept), _recoded(periods, kept)
    if periods is not None and periods.max() == 0:
        raise StepwiseError(Message("{} has one value, so it orders nothing. Leave it out.", Setting("time", time)))
    if clusters is not None and clusters.max() == 0:
        raise StepwiseError(
            Message("{} has one value. Clustered errors need many clusters.", Setting("cluster", options.cluster))
        )
    lost = np.flatnonzero(incomplete)
    return RowSet(
        total, kept, count, lost, missing, int(weightless.sum()), precision, counts, clusters, policy, periods
    )


def is_dear(dropped: np.ndarray, sizes: np.ndarray, outcome: Column) -> bool:
    """Whether these rows are many, or take more than chance would from one outcome or one tail of the response."""
    share = sizes[dropped].sum() / max(sizes.sum(), 1)
    if share > _MOST_DROPPED or not share or outcome.kind == "date":
        return bool(share > _MOST_DROPPED)
    used = sizes > 0
    y, sizes, dropped = getattr(outcome.values, "codes", outcome.values)[used].astype(float), sizes[used], dropped[used]
    least, low, high, most = order_statistics(
        y, sizes, np.round(np.array([0, _TAIL, 1 - _TAIL, 1]) * (sizes.sum() - 1))
    )
    tails = ((y < low) | (y == least), (y > high) | (y == most))
    counts = ((int(sizes[tail & dropped].sum()), int(sizes[tail].sum())) for tail in tails)
    return any(
        lost > _MOST_OF_A_TAIL * rows and special.bdtrc(lost - 1, rows, share) < _UNLIKELY for lost, rows in counts
    )


def worst_first(lacking: Mapping[str, int]) -> dict[str, int]:
    return {name: rows for name, rows in sorted(lacking.items(), key=lambda item: -item[1]) if rows}


def _any(gaps: Gaps, total: int) -> np.ndarray:
    return reduce(np.logical_or, gaps.values(), np.zeros(total, bool))


def read_weights(table: Table, options: Options) -> np.ndarray | None:
    option, name = str(options.weight_option), options.weight_column
    if name is None:
        return None
    column = read(table[name], ColumnRef(name))
    if column.kind != "number":
        raise StepwiseError(Message("{} holds {}s. Give a column of numbers.", Setting(option, name), column.kind))
    weights = np.array(column.values, dtype=float)
    if wrong := int(((weights < 0) | np.isinf(weights)).sum()):
        raise StepwiseError(
            Message("{} is negative or infinite in {}. Correct them.", Setting(option, name), counted(wrong, "row"))
        )
    if option == "freq_weights" and (wrong := int((np.abs(weights - weights.round()) > 1e-9).sum())):
        raise StepwiseError(
            Message("{} is not a whole number in {}.", Setting(option, name), counted(wrong, "row")),
            Message(
                "It counts repeats of a row. Sampling weights go in {}, and precision weights for OLS in {}.",
                Setting("sample_weights"),
                Setting("weights"),
            ),
        )
    return weights.round() if option == "freq_weights" else weights


def check_enough(count: int, total: int, missing: dict[str, int], options: Options) -> None:
    culprits = listing(f"{name} ({rows:,})" for name, rows in missing.items())
    if missing and options.missing == "raise":
        raise StepwiseError(
            f"Values are missing in {culprits}.", Message("Use {} or 'flag', or fill them.", Setting("missing", "drop"))
        )
    if count < 2:
        why = Message("Values are missing in {}: leave out the worst, or use {}.", culprits, Setting("missing", "flag"))
        raise StepwiseError(
            f"Only {count} of {counted(total, 'row')} can be used, and a model needs more.", why if missing else ""
        )
