"""Scores of the current models and of the moves from them: in sample, cross-validated, or leave-one-out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.measuring import measure_fits, measure_named
from stepwise_stats.fitting.nested import CurrentModels, Nested
from stepwise_stats.fitting.ols import least_squares
from stepwise_stats.fitting.protocol import Fits, Moves
from stepwise_stats.options import Options, can_cross_validate
from stepwise_stats.outcomes.measures import Measure
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.folds import Folds
from stepwise_stats.search.problem import Problem
from stepwise_stats.statistics import STATISTICS, Statistic

Name = str | Callable[..., float]


def describe(name: Name, options: Options) -> Statistic:
    """The label, direction and format of a criterion."""
    if name == "pvalue":
        return Statistic("p-value", (), float)
    if isinstance(name, str):
        statistic = STATISTICS[name]
    else:
        label = getattr(name, "__name__", "").strip("_")
        label = label if label.isidentifier() else "error"
        statistic = Statistic(
            label, (), name, decimals=None, penalised=False, needs_predictions=True, magnitude=lambda _: 0
        )
    if options.cv is None or not can_cross_validate(name):
        return statistic
    return replace(statistic, label=f"Cross-validated {statistic.label}", penalised=True)


class Criterion:
    """A score measured on the rows that were fitted."""

    def __init__(self, problem: Problem, name: Name) -> None:
        self.problem, self.name = problem, name
        self.statistic = describe(name, problem.options)
        self.needs_coefficients = self.statistic.needs_predictions or not problem.layout.intercept

    def of_current(self, here: CurrentModels) -> np.ndarray:
        return self._of(here.scorer.current)

    def of_moves(self, nested: Nested) -> np.ndarray:
        return self._of(nested.fits)

    def take(self, moves: Moves) -> None:
        """Follow the search, for a criterion that keeps models of its own."""

    def _of(self, fits: Fits) -> np.ndarray:
        if isinstance(self.name, str):
            return Figures(self.problem, fits)[self.name]
        return measure_fits(self.problem.family, self.measure, self.problem.data, fits.lanes, fits.coef)

    @property
    def measure(self) -> Measure:
        """On all the rows."""
        if isinstance(self.name, str):
            return measure_named(self.problem.family, self.name, self.problem.data.exposure)
        return _OwnError(self.problem, self.name)


def make_criterion(problem: Problem, name: Name, inside: np.ndarray) -> Criterion:
    if problem.options.cv is None or not can_cross_validate(name):
        return Criterion(problem, name)
    folds = problem.folds
    assert folds is not None
    return _CrossValidated(problem, name, folds, inside) if len(folds.train) else _LeaveOneOut(problem, name, folds)


def _inside_after(nested: Nested, which: slice) -> np.ndarray:
    """The candidates in the model after each of these moves: (moves, candidates)."""
    moves = nested.moves.pick(which)
    inside = nested.start.inside[moves.lanes]
    inside[np.arange(len(inside)), moves.candidates] = moves.adding
    return inside


@dataclass(frozen=True)
class _OwnError:
    """A user's `error(y, prediction)` as a measure. It sees repeated rows repeated."""

    problem: Problem
    error: Callable[..., Any]

    def __call__(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        y = np.broadcast_to(y, predictor.shape)
        shift, scores = self.problem.data.shift[-1], np.full(len(predictor), np.nan)
        for model, row in enumerate(predictor):
            rows: Any = slice(None)
            if weights is not None:
                own = weights[model % len(weights)]
                repeats = own.round().astype(int) if self.problem.data.precision is None else own > 0
                rows = np.repeat(np.arange(len(row)), repeats)
            if len(row[rows]):
                scores[model] = self._call(y[model, rows] + shift, self.problem.family.mean(row[rows]) + shift)
        return scores

    def _call(self, y: np.ndarray, prediction: np.ndarray) -> float:
        try:
            return float(self.error(y, prediction))
        except Exception as error:
            raise StepwiseError(
                f"The criterion function failed: {type(error).__name__}: {error}. It is called as "
                "error(y, prediction) with two arrays (on the scale of the response), and must return one number."
            ) from error


class _CrossValidated(Criterion):
    """Each lane's model is shadowed by one for each fold, in a scorer of its own."""

    def __init__(self, problem: Problem, name: Name, folds: Folds, inside: np.ndarray) -> None:
        super().__init__(problem, name)
        self.needs_coefficients = False
        data, self.folds, self.count = problem.data, folds, len(folds.train)
        counts = np.ones((data.lanes, data.rows)) if data.counts is None else data.counts
        training = replace(data, counts=None, own=None).pick(np.arange(data.lanes).repeat(self.count))
        self.training = training.with_counts((counts[:, None] * folds.train).reshape(-1, data.rows))
        if problem.relearning:
            self.training = problem.relearning.applied(self.training)[0]
        self.scorer = problem.scorer(self.training, np.repeat(inside, self.count, axis=0))
        self.tests = [self._test_rows(self._as_learnt(fold), share) for fold, share in enumerate(folds.test)]

    def _as_learnt(self, fold: int) -> ModelData:
        """The lanes, with the columns that this fold of each has learnt."""
        own = self.training.own
        return self.problem.data if own is None else replace(self.problem.data, own=own[fold :: self.count])

    @staticmethod
    def _test_rows(data: ModelData, share: np.ndarray) -> tuple[np.ndarray, ModelData]:
        rows = np.flatnonzero(share)
        test = data.take(rows)
        if test.counts is None and (share[rows] == 1).all():
            return rows, test
        return rows, test.with_counts(share[rows] * (np.ones((data.lanes, 1)) if test.counts is None else test.counts))

    def of_current(self, here: CurrentModels) -> np.ndarray:
        return self._score(here.scorer.current.lanes, self._predicting(self.scorer.current, here.inside))

    def of_moves(self, nested: Nested) -> np.ndarray:
        moves, data = nested.moves, self.problem.data
        scores = np.empty(len(moves.lanes))
        size = linalg.MODEST // max(self.count * data.width, data.rows * self.folds.pooled)
        for some in linalg.blocks(len(scores), size):
            fits = self.scorer.weigh(self._in_folds(moves.pick(some)), coefficients=True)
            scores[some] = self._score(moves.lanes[some], self._predicting(fits, _inside_after(nested, some)))
        return scores

    def _predicting(self, fits: Fits, inside: np.ndarray) -> np.ndarray:
        """The coefficients that score each fold's test rows. `inside` has one row for all the folds of a model."""
        fits = self.problem.estimates(fits, self.training)
        if self.folds.completion is None:
            return fits.coef
        columns = self.problem.layout.columns_inside(inside).repeat(self.count, axis=0)
        return self.folds.completion.complete(self.training, fits, columns)

    def take(self, moves: Moves) -> None:
        self.scorer.take(self._in_folds(moves))

    def _in_folds(self, moves: Moves) -> Moves:
        lanes = (moves.lanes[:, None] * self.count + np.arange(self.count)).ravel()
        return Moves(lanes, np.repeat(moves.candidates, self.count), np.repeat(moves.adding, self.count))

    def _score(self, lanes: np.ndarray, coef: np.ndarray) -> np.ndarray:
        data, measure = self.problem.data, self.measure
        by_fold = coef.reshape(len(lanes), self.count, -1).transpose(1, 0, 2)
        if (scores := self._from_cross_products(by_fold)) is not None:
            return scores
        if self.folds.pooled:
            predictor = np.empty((len(lanes), data.rows))
            for (rows, test), own in zip(self.tests, by_fold, strict=True):
                predictor[:, rows] = test.predictor(own, lanes)
            return measure(data.y_of(lanes), predictor, data.weights_of(lanes))
        by_name = self.name if isinstance(self.name, str) else measure
        scores = np.array(
            [
                measure_fits(self.problem.family, by_name, test, lanes, own)
                for (_, test), own in zip(self.tests, by_fold, strict=True)
            ]
        )
        # A resample may leave a fold without the rows that a measure needs.
        with np.errstate(all="ignore"):
            return np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0)

    @cached_property
    def _test_grams(self) -> np.ndarray:
        return np.concatenate([test.gram for _, test in self.tests])

    def _from_cross_products(self, by_fold: np.ndarray) -> np.ndarray | None:
        """Squared errors are quadratic in the coefficients, so they need no rows unless cancellation tells."""
        if self.name not in ("r2", "rmse") or self.folds.pooled or self.problem.data.lanes > 1:
            return None
        grams = self._test_grams
        signed = np.concatenate([by_fold, np.full((*by_fold.shape[:2], 1), -1.0)], axis=2)
        errors = linalg.dots(signed @ grams, signed)
        spread = grams[:, -1, -1] - grams[:, 0, -1] ** 2 / np.maximum(grams[:, 0, 0], 1e-300)
        sizes = linalg.dots(signed**2, linalg.diagonals(grams)[:, None])
        if not (np.minimum(errors, spread[:, None]) * linalg.DELICATE > sizes).all():
            return None
        per_fold = 1 - errors / spread[:, None] if self.name == "r2" else np.sqrt(errors / grams[:, :1, 0])
        return per_fold.mean(axis=0)


class _LeaveOneOut(Criterion):
    """Least squares without a row predicts it with the error e / (1 - h), where h is its leverage."""

    def __init__(self, problem: Problem, name: Name, folds: Folds) -> None:
        super().__init__(problem, name)
        self.needs_coefficients = True
        self.copies, self.completion = folds.copies, folds.completion
        self.without: dict[tuple[int, int], ModelData] = {}

    def of_current(self, here: CurrentModels) -> np.ndarray:
        return self._score(here.scorer.current, here.leverage, here.inside)

    def of_moves(self, nested: Nested) -> np.ndarray:
        scores = np.empty(len(nested.df))
        for some in linalg.blocks(len(scores), linalg.MODEST // self.problem.data.rows):
            part = Nested(nested.start, nested.moves.pick(some), nested.fits.pick(some))
            scores[some] = self._score(part.fits, part.leverage(), _inside_after(nested, some))
        return scores

    def _score(self, fits: Fits, leverage: np.ndarray, inside: np.ndarray) -> np.ndarray:
        data, copies = self.problem.data, self.copies
        # Copies of a row leave together, as do a resample's repeats. A table's counts are rows of their own.
        if data.counts is not None and (self.problem.options.freq_weights is None or copies is not None):
            leverage = leverage * data.counts[fits.lanes]
        if copies is not None:
            leverage = np.array([np.bincount(copies, own)[copies] for own in leverage])
        weights = data.weights_of(fits.lanes)
        alone = (leverage > 1 - 1e-8) & (True if weights is None else weights > 0)
        y = data.y_of(fits.lanes)
        residual = y - data.predictor(fits.coef)
        predictor = y - residual / np.where(leverage > 1 - 1e-8, 1, 1 - leverage)
        for model, row in zip(*np.nonzero(alone), strict=True):
            without = self._sample_without(fits.lanes[model], row)
            refit = least_squares(without, 0, np.flatnonzero(fits.kept[model]))
            columns = self.problem.layout.columns_inside(inside[[model]])
            coef = refit.coef if self.completion is None else self.completion.complete(without, refit, columns)
            predictor[model, row] = data.take(np.array([row])).predictor(coef)[0, 0]
        return self.measure(y, predictor, weights)

    def _sample_without(self, lane: int, row: int) -> ModelData:
        """For a row that alone determines a coefficient, such as the only one of its level."""
        if (lane, row) not in self.without:
            data = self.problem.data
            counts = np.ones((1, data.rows)) if data.counts is None else data.counts[[lane]]
            counts[0, row if self.copies is None else self.copies == self.copies[row]] = 0
            self.without[lane, row] = data.pick(np.array([lane])).with_counts(counts)
        return self.without[lane, row]
