"""Resamples and folds as counts of rows. Each is drawn from its own seed, wherever it is worked on."""

from dataclasses import replace
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.repeats import evenly_spaced
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.options import is_count
from stepwise_stats.search.folds import Folds
from stepwise_stats.search.problem import Problem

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
    effort = max(1 if problem.family.least_squares else 100, 30 * reads_rows) * (
        1 if problem.folds is None else len(problem.folds.train)
    )
    effort *= 100 if options.engine == "statsmodels" else 1
    work = max(data.rows * effort, 50 * data.width) * max(data.width, 20) ** 2
    return next((count for count in _LADDER if count * work <= _BUDGET), _LADDER[-1])


def lanes_at_once(problem: Problem) -> int:
    data = problem.data
    shadows = 1 if problem.folds is None else 1 + len(problem.folds.train)
    return int(np.clip(linalg.MODEST // (shadows * max(4 * data.rows, 4 * data.width**2)), 1, 250))


def bootstrap_counts(data: ModelData, seed: int, numbers: range, given: np.ndarray | None) -> np.ndarray:
    """`given` holds the row positions of just these resamples."""
    counts = np.empty((len(numbers), data.rows))
    for lane, number in enumerate(numbers):
        rng = np.random.default_rng([seed, _BOOTSTRAP, number])
        if given is not None:
            counts[lane] = np.bincount(given[lane], minlength=data.rows)
        elif data.clusters is not None:
            counts[lane] = _redrawn(rng, int(data.clusters.max()) + 1)[data.clusters]
        elif data.counts is None:
            counts[lane] = _redrawn(rng, data.rows)
        else:
            counts[lane] = rng.multinomial(int(data.nobs[0]), data.counts[0] / data.nobs[0])
    by_whole_rows = given is not None or data.clusters is not None
    return counts * data.counts if by_whole_rows and data.counts is not None else counts


def _redrawn(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.bincount(rng.integers(count, size=count), minlength=count)


def fold_count(problem: Problem) -> int:
    """Ten, unless there are too few clusters, rows or rare outcomes to go round."""
    data = problem.data
    most = data.nobs[0] if data.clusters is None else data.clusters.max() + 1
    if problem.family.outcome.has_events:
        most = min(most, data.gram[0, 0, -1], data.nobs[0] - data.gram[0, 0, -1])
    return int(np.clip(most, 2, FOLDS))


def held_out_counts(problem: Problem, seed: int, numbers: range) -> np.ndarray:
    """The rows that each of these folds holds out. Folds are numbered on through the repeats."""
    data, folds = problem.data, fold_count(problem)
    counts = None if data.counts is None else data.counts[0]
    strata = problem.family.outcome.strata(data.y)
    parts = {
        repeat: split_rows(
            np.full(folds, 1 / folds),
            np.random.default_rng([seed, _CROSS_VALIDATION, repeat]),
            data.rows,
            counts,
            strata,
            data.clusters,
        )
        for repeat in {number // folds for number in numbers}
    }
    return np.array([parts[number // folds][number % folds] for number in numbers], float)


def shuffled(problem: Problem, seed: int, numbers: range) -> Problem:
    """The problem with one lane for each shuffle of the response.

    Repeated rows are written out first, and clusters of responses move together.
    """
    data, folds = problem.data, problem.folds
    if data.counts is not None:
        copies = evenly_spaced(data.counts[0], max(_MOST_SHUFFLED_COPIES, data.rows))
        data = replace(data, counts=None).take(copies)
        folds = folds and Folds(folds.train[:, copies], folds.test[:, copies], folds.pooled)
    # Each row keeps its own precision, so it is the standardised deviations that move.
    middle, scale = (
        (0, 1) if data.precision is None else (np.average(data.y, weights=data.precision), data.precision**0.5)
    )
    deviations, responses = (data.y - middle) * scale, np.empty((len(numbers), data.rows))
    for response, number in zip(responses, numbers, strict=True):
        rng = np.random.default_rng([seed, _SHUFFLE, number])
        if data.clusters is None:
            response[:] = rng.permutation(deviations)
        else:
            donors = np.argsort(rng.permutation(data.clusters.max() + 1)[data.clusters], kind="stable")
            response[np.argsort(data.clusters, kind="stable")] = deviations[donors]
    return replace(problem, data=replace(data, responses=middle + responses / scale), folds=folds)
