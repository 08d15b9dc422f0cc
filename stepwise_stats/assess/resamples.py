"""Resamples and folds as counts of rows. Each is drawn from its own seed, wherever it is worked on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess import draws
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.copies import first_rows, kept_together
from stepwise_stats.features.repeats import evenly_spaced
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.search.criteria import describe
from stepwise_stats.search.problem import Problem
from stepwise_stats.settings import is_count

FOLDS = 10
_LADDER, _BUDGET = (200, 100, 50, 20, 10), 5e10
_MOST_SHUFFLED_COPIES = 200_000
# The shares of the rows on which the folds of a time series train.
_ORIGINS = np.linspace(0.5, 0.8, FOLDS)


def read_resamples(problem: Problem, resamples: Any) -> tuple[int, np.ndarray | None]:
    """How many resamples, and their row positions if the caller gave them."""
    if isinstance(resamples, str):
        return automatic_count(problem), None
    if is_count(resamples):
        return int(resamples), None
    positions = np.asarray(resamples)
    if positions.min() < 0 or positions.max() >= problem.data.rows:
        raise StepwiseError(
            f"resamples holds positions from {positions.min()} to {positions.max()}. They count the "
            f"{counted(problem.data.rows, 'row')} that the search used, from 0."
        )
    return len(positions), positions


def automatic_count(problem: Problem) -> int:
    """From the size of the problem alone, so that a rerun on any machine gives the same figures."""
    data, options = problem.data, problem.options
    reads_rows = describe(options.criterion, options).needs_predictions or options.cv is not None
    reads_rows |= bool(options.robust) and options.by_pvalue
    effort = max(
        1 if problem.family.least_squares else 100 if problem.family.canonical and problem.family.by_row else 400,
        30 * reads_rows,
    ) * max(1, _inner_folds(problem))
    effort *= 100 if options.engine == "statsmodels" else 1
    work: float = max(data.rows * effort, 50 * data.width) * max(data.width, 20) ** 2
    # Each sample refits the transformer and gets a design of its own.
    work = max(work, _BUDGET / 50, data.rows * data.width * 2e3) if options.prepare is not None else work
    return next((count for count in _LADDER if count * work <= _BUDGET), _LADDER[-1])


def lanes_at_once(problem: Problem) -> int:
    data = problem.data
    if data.is_partitioned:
        return FOLDS
    shadows = 1 + _inner_folds(problem)
    per_row = max(4, data.width // 6) if problem.options.bins or problem.options.prepare is not None else 4
    # Least squares reads the rows once for all lanes, which is worth as much room again as the rows take.
    room = max(linalg.MODEST, min(data.width, 4 * FOLDS) * data.rows * problem.family.least_squares)
    return int(np.clip(room // (shadows * max(per_row * data.rows, 4 * data.width**2)), 1, 250))


def _inner_folds(problem: Problem) -> int:
    return 0 if problem.folds is None else len(problem.folds.train)


@dataclass(frozen=True, eq=False)
class Resampler:
    problem: Problem
    seed: int
    copies: np.ndarray | None
    periods: np.ndarray | None = None
    """If the rows are a time series. Folds then train on the past, and resamples are made of blocks of time."""
    is_long: bool = False
    """Whether the table has too many rows to need exact balance. It is then drawn from as partitions are."""

    @property
    def by_position(self) -> bool:
        is_plain = self.problem.data.counts is None and self.units is None and self.periods is None
        return self.is_long and is_plain and self.problem.family.by_row

    @cached_property
    def units(self) -> np.ndarray | None:
        """Codes of the rows that stay together. They go by first appearance, so that labels have no say."""
        data = self.problem.data
        sets = data.exposure.matched_sets(data.nobs[0]) if data.clusters is None else data.clusters
        together = kept_together(self.copies, sets)
        return None if together is None else pd.factorize(together)[0]

    @cached_property
    def holds_out_strata(self) -> bool:
        """Whether each stratum stays together, so that a row which is left out has no baseline hazard."""
        strata, units = self.problem.data.exposure.strata, self.units
        if strata is None or units is None or self.periods is not None:
            return False
        return len(np.unique(strata * len(units) + units)) == strata.max() + 1

    @cached_property
    def pairs_clusters(self) -> bool:
        """Whether every fold holds out two clusters or more, so that events can be ranked across them."""
        has_clusters = self.problem.data.clusters is not None and self.units is not None and self.units.max() >= 3
        return bool(has_clusters and self.problem.family.outcome.has_events)

    @cached_property
    def folds(self) -> int:
        """Ten, unless there are too few units, periods, rows or rare outcomes to go round."""
        if self.periods is not None:
            return len(self.origins)
        data, units = self.problem.data, self.units
        most = data.nobs[0] if units is None else units.max() + 1
        if self.problem.family.outcome.is_timed:
            most = min(data.events[0], most // 2)
        if self.problem.family.outcome.has_events:
            events = data.events[0]
            sides = [events, most - events]
            if units is not None and not data.is_partitioned:
                sides = [len(np.unique(units[data.y == side])) for side in (0, 1)]
            most = min(*sides, most // 2 if self.pairs_clusters else most)
        return int(np.clip(most, 2, FOLDS))

    @cached_property
    def origins(self) -> np.ndarray:
        """The first period that each fold tests on. It tests on all later ones too: over a short stretch, any
        persistent series predicts any other."""
        assert self.periods is not None
        counts = self.problem.data.counts
        before = np.cumsum(np.bincount(self.periods, None if counts is None else counts[0]))
        return np.unique(np.abs(before[:-1, None] / before[-1] - _ORIGINS).argmin(axis=0) + 1)

    @cached_property
    def naive_forecasts(self) -> np.ndarray | None:
        """What each fold's R² is set against in a time series: the mean of the past or its last value, whichever does
        better over all folds. The mean alone is too easily beaten when the response wanders."""
        data = self.problem.data
        if self.periods is None or not self.problem.family.least_squares:
            return None
        weights = np.ones(data.rows) if data.weights is None else data.weights[0]
        y = data.y - data.exposure.offset_in()
        sizes, sums = (np.bincount(self.periods, own) for own in (weights, weights * y))
        forecasts = np.array([sums.cumsum() / sizes.cumsum(), sums / sizes])[:, self.origins - 1]
        later_sizes, later_sums = (own[::-1].cumsum()[::-1][self.origins] for own in (sizes, sums))
        return forecasts[((forecasts - later_sums / later_sizes) ** 2 @ later_sizes).argmin()]

    @cached_property
    def block_length(self) -> int | None:
        """How many consecutive periods a resample draws at a time. A wide panel is drawn by unit instead."""
        clusters = self.problem.data.clusters
        if self.periods is None or (clusters is not None and clusters.max() > self.periods.max()):
            return None
        return max(1, round(1.5 * (int(self.periods.max()) + 1) ** (1 / 3)) - int(self.periods.max() < 9))

    def bootstrap_counts(self, numbers: range, given: np.ndarray | None) -> np.ndarray:
        """`given` holds the row positions of just these resamples."""
        data = self.problem.data
        if self.by_position and given is None:
            return draws.redrawn(self.seed, numbers, range(data.rows), None)
        counts = np.empty((len(numbers), data.rows))
        for lane, number in enumerate(numbers):
            rng = np.random.default_rng([self.seed, draws.BOOTSTRAP, number])
            if given is not None:
                counts[lane] = np.bincount(given[lane], minlength=data.rows)
            elif self.periods is not None and self.block_length:
                counts[lane] = _redrawn_in_blocks(rng, int(self.periods.max()) + 1, self.block_length)[self.periods]
            elif self.units is not None:
                counts[lane] = _redrawn(rng, int(self.units.max()) + 1)[self.units]
            elif data.counts is None:
                counts[lane] = _redrawn(rng, data.rows)
            else:
                counts[lane] = rng.multinomial(int(data.nobs[0]), data.counts[0] / data.nobs[0])
        by_whole_rows = given is not None or self.units is not None or self.periods is not None
        return counts * data.counts if by_whole_rows and data.counts is not None else counts

    def split(self, numbers: range) -> tuple[np.ndarray, np.ndarray]:
        """How often each of these folds trains and tests on each row. Folds are numbered on through the repeats."""
        data, folds = self.problem.data, self.folds
        counts = None if data.counts is None else data.counts[0]
        if self.periods is not None:
            is_past = self.periods < self.origins[numbers, None]
            return is_past * (1.0 if counts is None else counts), ~is_past * (1.0 if counts is None else counts)
        strata = self.problem.family.outcome.strata(data.y)
        parts = {
            repeat: draws.dealt(self.seed, repeat, folds, range(data.rows), None)
            if self.by_position
            else split_rows(
                np.full(folds, 1 / folds),
                np.random.default_rng([self.seed, draws.CROSS_VALIDATION, repeat]),
                data.rows,
                counts,
                strata,
                self.units,
            )
            for repeat in {number // folds for number in numbers}
        }
        tested = np.array([parts[number // folds][number % folds] for number in numbers], float)
        return (1.0 if counts is None else counts) - tested, tested

    @property
    def rows_written_out(self) -> np.ndarray | None:
        """The row of each copy that a shuffle moves, if the data is a table of counts."""
        data = self.problem.data
        if data.counts is None or self.copies is not None:
            return None
        return evenly_spaced(data.counts[0], max(_MOST_SHUFFLED_COPIES, data.rows))

    def written_out(self, rows: np.ndarray) -> "Resampler":
        problem = self.problem
        problem = replace(
            problem,
            data=replace(problem.data, counts=None).take(rows),
            folds=problem.folds and problem.folds.take(rows),
            relearning=problem.relearning and problem.relearning.take(rows),
        )
        return replace(self, problem=problem, periods=None if self.periods is None else self.periods[rows])

    def shuffled(self, numbers: range) -> Iterator[tuple[ModelData, range]]:
        """The data with one lane for each shuffle of the response, and the numbers of those lanes."""
        data, donors = self.problem.data, np.array([*map(self._donors, numbers)])
        if self.problem.options.sample_weights is not None or not data.exposure.is_empty:
            # A sampling weight, an offset or a time goes with its outcome. Lanes cannot differ in those.
            for own, number in zip(donors, numbers, strict=True):
                precision, exposure = None if data.precision is None else data.precision[own], data.exposure.take(own)
                moved = replace(data, responses=data.y[own][None], precision=precision, exposure=exposure)
                yield moved, range(number, number + 1)
            return
        # Each row keeps its own precision, so it is the standardised deviations that move.
        middle = 0 if data.precision is None else np.average(data.y, weights=data.precision)
        scale = 1 if data.precision is None else data.precision**0.5
        counts = None if data.counts is None else data.counts.repeat(len(numbers), axis=0)
        yield replace(data, counts=counts, responses=middle + ((data.y - middle) * scale)[donors] / scale), numbers

    def _donors(self, number: int) -> np.ndarray:
        """The row whose response each row gets. Copies get one response, clusters of responses move together, and a
        series is rotated in time, which keeps its persistence."""
        data, rng = self.problem.data, np.random.default_rng([self.seed, draws.SHUFFLE, number])
        copies = np.arange(data.rows) if self.copies is None else self.copies
        first = first_rows(copies)
        donors = np.empty(len(first), int)
        if self.periods is not None and self.block_length:
            order = np.argsort(self.periods[first], kind="stable")
            starts = np.flatnonzero(np.diff(self.periods[first][order], prepend=-1))
            turn = starts[int(len(starts) * rng.uniform(0.15, 0.85))]
            donors[order] = np.roll(order, -turn)[:: rng.choice([1, -1])]
        elif data.clusters is None:
            donors = rng.permutation(len(first))
        else:
            clusters = pd.factorize(data.clusters[first])[0]
            moved = np.argsort(rng.permutation(clusters.max() + 1)[clusters], kind="stable")
            donors[np.argsort(clusters, kind="stable")] = moved
        return first[donors][copies]


def _redrawn(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.bincount(rng.integers(count, size=count), minlength=count)


def _redrawn_in_blocks(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    """Blocks wrap round the end, so that every period is as likely to be drawn."""
    starts = rng.integers(count, size=-(-count // length))
    return np.bincount((starts[:, None] + np.arange(length)).ravel()[:count] % count, minlength=count)
