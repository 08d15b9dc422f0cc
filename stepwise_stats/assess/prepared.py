"""A search with `prepare`, rerun. A transformer may make other columns in each sample, so each gets a design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.assess.procedures import Models, Tested, Training
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.build import build_design
from stepwise_stats.features.design import Design
from stepwise_stats.features.namespace import Namespace
from stepwise_stats.features.preparing import Preparation
from stepwise_stats.fitting.completion import Completion
from stepwise_stats.fitting.data import ALL, Index, ModelData
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.selection import Selection
from stepwise_stats.options import Options
from stepwise_stats.search.problem import Problem


class Lane(NamedTuple):
    design: Design
    training: Training


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that it takes to start again from the caller's columns."""

    formula: str
    frame: pd.DataFrame
    """The rows that the search used."""
    passed: list[str]
    options: Options
    namespace: Namespace
    candidates: list[str]
    names: list[str]

    @classmethod
    def of(cls, selection: Selection) -> "Recipe | None":
        design = selection.design
        if design.prepared is None:
            return None
        frame = design.prepared.frame.iloc[design.rows.kept]
        labels, passed = [candidate.label for candidate in design.candidates], design.prepared.preparation.passed
        return cls(
            design.formula, frame, passed, selection.problem.options, design.scope.namespace, labels, design.names
        )

    def take(self, rows: np.ndarray) -> "Recipe":
        return replace(self, frame=self.frame.iloc[rows])

    def lane(self, outer: Problem) -> Lane | None:
        """For a problem of one lane. None if the search cannot be set up on the columns that its rows give."""
        data, options = outer.data, self.options
        counts = np.ones(data.rows) if data.counts is None else data.counts[0]
        y = data.y_of(ALL).ravel() + data.shift[-1]
        try:
            _, made = Preparation.learn(
                options.prepare, self.frame, self.passed, counts, y, data.precision, options.seed
            )
        except StepwiseError as error:
            # Passing over the samples that it cannot handle would flatter the rest.
            raise StepwiseError(
                Message("In a fold or resample, {}", error.cause),
                Message(
                    "Let it take values that it was not fitted on, as handle_unknown does for an encoder; "
                    "or write the report with {}.",
                    Setting("validation", None),
                ),
            ) from error
        # Gaps are filled, so that every sample has the same rows to score.
        plain = replace(options, prepare=None, missing="flag", freq_weights=None)
        made = made.drop(columns=[str(options.freq_weights)] * (options.freq_weights is not None))
        try:
            design = build_design(self.formula, made, plain, self.namespace.names())
            problem = Problem.of(design, plain)
        except StepwiseError:
            return None
        if design.rows.count < data.rows:
            return None
        own = replace(data, _matrix=design.matrix, shift=design.shift, own=None, extra_df=None)
        return Lane(
            design,
            Training(
                replace(problem, folds=outer.folds and replace(outer.folds, completion=None)).on(own),
                Completion.of(design, problem.data),
            ),
        )


class _OfEachLane(NamedTuple):
    models: list[tuple[Models, ModelData] | None]
    each: int
    """How many models a lane has."""

    def predictor(self, which: Index, tested: Tested) -> np.ndarray:
        places = np.arange(len(self.models) * self.each)[which]
        predictors = np.full((len(places), tested.data.rows), np.nan)
        for lane in np.unique(places // self.each):
            if own := self.models[lane]:
                wanted = places // self.each == lane
                everything = tested._replace(rows=ALL, data=own[1])
                predictors[wanted] = own[0].predictor(places[wanted] % self.each, everything)[:, tested.rows]
        return predictors


@dataclass(frozen=True, eq=False)
class PreparedTraining(Training):
    recipe: Recipe

    @cached_property
    def _lanes(self) -> list[Lane | None]:
        return [self.recipe.lane(self.problem.pick(np.array([lane]))) for lane in range(self.problem.data.lanes)]

    @property
    def sound(self) -> np.ndarray:
        return np.array([lane is not None and lane.training.sound[0] for lane in self._lanes])

    @property
    def chosen(self) -> dict[str, np.ndarray]:
        """Under the names of the original search. A column that it lacked is counted in `n_terms` alone."""
        labels, names, count = self.recipe.candidates, self.recipe.names, len(self._lanes)
        found = {"inside": np.zeros((count, len(labels)), bool), "n_terms": np.zeros(count, int)}
        found |= {"kept": np.zeros((count, len(names)), bool), "coef": np.zeros((count, len(names)))}
        for place, lane in enumerate(self._lanes):
            if lane:
                own, its_labels = lane.training.chosen, [candidate.label for candidate in lane.design.candidates]
                found["n_terms"][place] = own["n_terms"][0]
                found["inside"][place] = pd.Series(own["inside"][0], its_labels).reindex(labels, fill_value=False)
                for name in ("kept", "coef"):
                    found[name][place] = pd.Series(own[name][0] * 1.0, lane.design.names).reindex(names, fill_value=0)
                found["coef"][place, 0] += (
                    found["coef"][place] @ self.problem.data.shift[:-1] - own["coef"][0] @ lane.design.shift[:-1]
                )
        return found

    def _of_each(self, method: str, *count: int) -> Models:
        trainings = (lane.training if lane else None for lane in self._lanes)
        models = [(getattr(own, method)(*count), own.problem.data) if own else None for own in trainings]
        return _OfEachLane(models, *count or [1])

    def final(self) -> Models:
        return self._of_each("final")

    def full(self) -> Models:
        return self._of_each("full")

    def along(self, count: int) -> Models:
        return self._of_each("along", count)

    def columns(self, lane: int) -> np.ndarray:
        own = self._lanes[lane]
        return own.training.columns(0) if own else np.zeros((self.problem.data.rows, 1))
