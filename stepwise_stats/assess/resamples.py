"""Resamples and folds as counts of rows. Each is drawn from its own seed, wherever it is worked on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.copies import first_rows, kept_together
from stepwise_stats.features.repeats import evenly_spaced
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.fitting import linalg
from stepwise_stats.search.problem import Problem
from stepwise_stats.settings import is_count

FOLDS = 10
_LADDER, _BUDGET = (200, 100, 50, 20, 10), 5e10
_BOOTSTRAP, _CROSS_VALIDATION, _SHUFFLE = range(3)
_MOST_SHUFFLED_COPIES = 200_000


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
    reads_rows = options.criterion == "auc" or callable(options.criterion) or options.cv is not None
    reads_rows |= bool(options.robust) and options.by_pvalue
    effort = max(1 if problem.family.least_squares else 100, 30 * reads_rows) * max(1, _inner_folds(problem))
    effort *= 100 if options.engine == "statsmodels" else 1
    work = max(data.rows * effort, 50 * data.width) * max(data.width, 20) ** 2
    return next((count for count in _LADDER if count * work <= _BUDGET), _LADDER[-1])


def lanes_at_once(problem: Problem) -> int:
    data = problem.data
    shadows = 1 + _inner_folds(problem)
    return int(np.clip(linalg.MODEST // (shadows * max(4 * data.rows, 4 * data.width**2)), 1, 250))


def _inner_folds(problem: Problem) -> int:
    return 0 if problem.folds is None else len(problem.folds.train)


@dataclass(frozen=True, eq=False)
class Resampler:
    problem: Problem
    seed: int
    copies: np.ndarray | None

    @cached_property
    def units(self) -> np.ndarray | None:
        """Codes of the rows that stay together. They go by first appearance, so that labels have no say."""
        together = kept_together(self.copies, self.problem.data.clusters)
        return None if together is None else pd.factorize(together)[0]

    @cached_property
    def pairs_clusters(self) -> bool:
        """Whether every fold holds out two clusters or more, so that events can be ranked across them."""
        has_clusters = self.problem.data.clusters is not None and self.units is not None and self.units.max() >= 3
        return bool(has_clusters and self.problem.family.outcome.has_events)

    @cached_property
    def folds(self) -> int:
        """Ten, unless there are too few units, rows or rare outcomes to go round."""
        data, units = self.problem.data, self.units
        most = data.nobs[0] if units is None else units.max() + 1
        if self.problem.family.outcome.has_events:
            events = data.gram[0, 0, -1]
            sides = [events, most - events]
            if units is not None:
                sides = [len(np.unique(units[data.y == side])) for side in (0, 1)]
            most = min(*sides, most // 2 if self.pairs_clusters else most)
        return int(np.clip(most, 2, FOLDS))

    def bootstrap_counts(self, numbers: range, given: np.ndarray | None) -> np.ndarray:
        """`given` holds the row positions of just these resamples."""
        data = self.problem.data
        counts = np.empty((len(numbers), data.rows))
        for lane, number in enumerate(numbers):
            rng = np.random.default_rng([self.seed, _BOOTSTRAP, number])
            if given is not None:
                counts[lane] = np.bincount(given[lane], minlength=data.rows)
            elif self.units is not None:
                counts[lane] = _redrawn(rng, int(self.units.max()) + 1)[self.units]
            elif data.counts is None:
                counts[lane] = _redrawn(rng, data.rows)
            else:
                counts[lane] = rng.multinomial(int(data.nobs[0]), data.counts[0] / data.nobs[0])
        by_whole_rows = given is not None or self.units is not None
        return counts * data.counts if by_whole_rows and data.counts is not None else counts

    def split(self, numbers: range) -> tuple[np.ndarray, np.ndarray]:
        """How often each of these folds trains and tests on each row. Folds are numbered on through the repeats."""
        data, folds = self.problem.data, self.folds
        counts = None if data.counts is None else data.counts[0]
        strata = self.problem.family.outcome.strata(data.y)
        parts = {
            repeat: split_rows(
                np.full(folds, 1 / folds),
                np.random.default_rng([self.seed, _CROSS_VALIDATION, repeat]),
                data.rows,
                counts,
                strata,
                self.units,
            )
            for repeat in {number // folds for number in numbers}
        }
        tested = np.array([parts[number // folds][number % folds] for number in numbers], float)
        return (1.0 if counts is None else counts) - tested, tested

    def shuffled(self, numbers: range) -> Problem:
        """The problem with one lane for each shuffle of the response.

        Copies get one response, clusters of responses move together, and a table of counts is written out first.
        """
        data, folds = self.problem.data, self.problem.folds
        if data.counts is not None and self.copies is None:
            rows = evenly_spaced(data.counts[0], max(_MOST_SHUFFLED_COPIES, data.rows))
            data, folds = replace(data, counts=None).take(rows), folds and folds.take(rows)
        copies = np.arange(data.rows) if self.copies is None else self.copies
        first = first_rows(copies)
        clusters = None if data.clusters is None else pd.factorize(data.clusters[first])[0]
        # Each row keeps its own precision, so it is the standardised deviations that move.
        middle = 0 if data.precision is None else np.average(data.y, weights=data.precision)
        scale = 1 if data.precision is None else data.precision[first] ** 0.5
        deviations, responses = (data.y[first] - middle) * scale, np.empty((len(numbers), len(first)))
        for response, number in zip(responses, numbers, strict=True):
            rng = np.random.default_rng([self.seed, _SHUFFLE, number])
            if clusters is None:
                response[:] = rng.permutation(deviations)
            else:
                donors = np.argsort(rng.permutation(clusters.max() + 1)[clusters], kind="stable")
                response[np.argsort(clusters, kind="stable")] = deviations[donors]
        counts = None if data.counts is None else data.counts.repeat(len(numbers), axis=0)
        data = replace(data, counts=counts, responses=(middle + responses / scale).take(copies, axis=1))
        return replace(self.problem, data=data, folds=folds)


def _redrawn(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.bincount(rng.integers(count, size=count), minlength=count)
