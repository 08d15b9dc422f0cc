"""A procedure takes training rows to a model that scores other rows. Validation judges procedures, not models.

It is handed a batch of training samples, as lanes. The search and the full model fit all lanes at once on the
design's matrix. `OnRows` makes a procedure of anything else, such as one that learns its columns from the response.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from stepwise_stats.fitting.completion import Completion
from stepwise_stats.fitting.data import Index, ModelData
from stepwise_stats.fitting.null import null_model
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.search.choosing import chosen_steps
from stepwise_stats.search.log import Position, Stop
from stepwise_stats.search.loop import search
from stepwise_stats.search.problem import Problem


class Tested(NamedTuple):
    """Rows to score: their positions among those that the search used, and their columns."""

    rows: Index
    data: ModelData
    with_baseline: bool = True
    """Whether a baseline hazard is part of the predictor."""


class Models(Protocol):
    def predictor(self, which: Index, tested: Tested, /) -> np.ndarray:
        """Linear predictors (models, rows), less the response's shift; NaN for a lane that has no model."""


class Linear(NamedTuple):
    coef: np.ndarray
    """(models, width)"""
    lanes: np.ndarray
    data: ModelData
    """What they were fitted on, which has the columns that each lane learnt."""
    levels: np.ndarray | None = None
    """What each model's baseline hazard adds to each row: (models, rows)."""

    def predictor(self, which: Index, tested: Tested) -> np.ndarray:
        if self.data.own is None:
            predictor = tested.data.predictor(self.coef[which])
        else:
            predictor = self.data.predictor(self.coef[which], self.lanes[which])[:, tested.rows]
        if self.levels is None or not tested.with_baseline:
            return predictor
        return predictor + self.levels[which][:, tested.rows]


class Rerun(NamedTuple):
    """The search in each lane. The arrays lead with the lanes."""

    path: list[Position]
    sound: np.ndarray
    """False where the starting model could not be scored."""
    chosen: np.ndarray
    last: np.ndarray
    """The step after which the lane stood still."""


@dataclass(frozen=True, eq=False)
class Training:
    """A batch of training samples, with the work that procedures share."""

    problem: Problem
    completion: Completion

    @cached_property
    def rerun(self) -> Rerun:
        problem, path, stop = self.problem, [], np.empty(0)
        for round_ in search(problem, whole_log=False):
            path.append(round_.position)
            stop = round_.verdict.stop
        sound = (stop != Stop.UNFIT) & (problem.options.by_pvalue | ~np.isnan(path[0].score))
        last = np.diff([position.inside for position in path], axis=0).any(axis=2).sum(axis=0)
        return Rerun(path, sound, np.minimum(chosen_steps(problem, path), last), last)

    def at(self, steps: np.ndarray, lanes: np.ndarray) -> tuple[np.ndarray, Fits]:
        """The candidates inside and the fits, at these steps of these lanes."""
        path, places = self.rerun.path, steps * self.problem.data.lanes + lanes
        inside = np.concatenate([position.inside for position in path])
        return inside[places], Fits.stack([position.fits for position in path]).pick(places)

    def predicting(self, inside: np.ndarray, fits: Fits) -> np.ndarray:
        """The coefficients (models, width) with which these fits score new rows."""
        problem = self.problem
        return self.completion.complete(problem.data, problem.estimates(fits), problem.layout.columns_inside(inside))

    @cached_property
    def choice(self) -> tuple[np.ndarray, Fits]:
        return self.at(self.rerun.chosen, np.arange(self.problem.data.lanes))

    @cached_property
    def coef(self) -> np.ndarray:
        """Of each lane's final model: (lanes, width)."""
        return self.predicting(*self.choice)

    @property
    def sound(self) -> np.ndarray:
        return self.rerun.sound

    @property
    def chosen(self) -> dict[str, np.ndarray]:
        """What each lane's search ended with."""
        inside, fits = self.choice
        return {"inside": inside, "n_terms": inside.sum(axis=1), "kept": fits.kept, "coef": self.coef}

    def _linear(self, coef: np.ndarray, only_ranks: bool = False) -> Models:
        """From the same number of models for each lane, in order."""
        family, data = self.problem.family, self.problem.data
        lanes = np.arange(data.lanes).repeat(len(coef) // data.lanes)
        return Linear(
            coef, lanes, data, None if family.by_row or only_ranks else family.levels(data, lanes, data.predictor(coef))
        )

    def final(self) -> Models:
        return self._linear(self.coef)

    def full(self) -> Models:
        problem = self.problem
        data, everything = problem.data, problem.offered
        if data.width >= data.nobs.min():
            return self._linear(np.full((data.lanes, data.width), np.nan))
        fits = self.rerun.path[0].fits if problem.start.all() else problem.fitted(everything)
        return self._linear(self.predicting(everything, fits))

    def columns(self, lane: int) -> np.ndarray:
        """The candidates as this lane learnt them: (rows, columns)."""
        return self.problem.data.columns(slice(1, -1), lane).T

    def along(self, count: int) -> Models:
        """Lane by lane, the model after each of so many steps, the last being where the lane ended."""
        rerun = self.rerun
        steps = np.minimum(np.append(np.arange(count - 1), len(rerun.path)), rerun.last[:, None])
        coef, others = self.coef[:, None].repeat(count, axis=1), steps != rerun.chosen[:, None]
        if others.any():
            coef[others] = self.predicting(*self.at(steps[others], np.nonzero(others)[0]))
        return self._linear(coef.reshape(-1, coef.shape[2]), only_ranks=True)

    @cached_property
    def baseline(self) -> np.ndarray:
        """The intercept of each lane's model with no term."""
        return null_model(self.problem.family, self.problem.data).intercept


Procedure = Callable[[Training], Models]


def the_search(training: Training) -> Models:
    return training.final()


def the_full_model(training: Training) -> Models:
    return training.full()


Scoring = Callable[[Any], Any]
"""Takes some rows of a table to their linear predictors, with NaN for any that it cannot score."""


@dataclass(frozen=True, eq=False)
class OnRows:
    """The procedure that fits each training sample on its own, from a table of the rows that the search used."""

    fit: Callable[[Any, np.ndarray, np.ndarray], Scoring]
    """Takes the sample's rows of the table, their positions in it, and how often each counts."""
    table: pd.DataFrame | np.ndarray | None
    """None takes the columns that each sample learnt."""

    def __call__(self, training: Training) -> Models:
        data = training.problem.data
        tables = [training.columns(lane) if self.table is None else self.table for lane in range(data.lanes)]
        scorings = []
        for table, counts in zip(tables, np.ones((1, data.rows)) if data.counts is None else data.counts, strict=True):
            rows = np.flatnonzero(counts)
            scorings.append(self.fit(rows_of(table, rows), rows, counts[rows]))
        return _Scorings(scorings, tables, training.baseline)


class _Scorings(NamedTuple):
    scorings: list[Scoring]
    tables: list[pd.DataFrame | np.ndarray]
    baseline: np.ndarray

    def predictor(self, lanes: Index, tested: Tested) -> np.ndarray:
        """A row that a model cannot score gets the training mean, so that every procedure meets every row."""
        lanes = np.arange(len(self.scorings))[lanes]
        scores = np.array([self.scorings[lane](rows_of(self.tables[lane], tested.rows)) for lane in lanes], float)
        scores -= tested.data.shift[-1]
        return np.where(np.isnan(scores), self.baseline[lanes, None] + tested.data.exposure.offset_in(), scores)


def rows_of(table: Any, rows: Index) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]
