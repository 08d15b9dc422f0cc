"""Procedures rerun on a batch of resamples, folds or shuffles. One batch is one parallel job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from stepwise_stats.assess.prepared import PreparedTraining, Recipe
from stepwise_stats.assess.procedures import Linear, Models, Procedure, Tested, Training
from stepwise_stats.assess.resamples import Resampler, lanes_at_once
from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.completion import Completion
from stepwise_stats.fitting.data import ALL, ModelData
from stepwise_stats.fitting.measuring import fold_score, measure_named
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.progress import with_progress
from stepwise_stats.search.problem import Problem


class Fold(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    predictors: np.ndarray
    """(procedures, rows)"""
    without_baseline: np.ndarray
    """For the calibration slope, which a baseline hazard would tilt: it falls when its events are held out."""


@dataclass
class Batch:
    """The outcome of a job, with one entry for each lane in which the search could run."""

    numbers: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    folds: list[Fold] = field(default_factory=list)

    @classmethod
    def of(cls, numbers: np.ndarray, training: Training, **arrays: np.ndarray) -> "Batch":
        """With what the search chose, beside `arrays`."""
        arrays, sound = arrays | training.chosen, training.sound
        return cls(numbers[sound], {name: array[sound] for name, array in arrays.items()})

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        batches = [batch for batch in batches if len(batch.numbers)] or [cls()]
        return cls(
            np.concatenate([batch.numbers for batch in batches]),
            {name: np.concatenate([batch.arrays[name] for batch in batches]) for name in batches[0].arrays},
            [fold for batch in batches for fold in batch.folds],
        )


@dataclass(frozen=True, eq=False)
class Reruns:
    """Its methods are the jobs. Each takes the numbers of the resamples, folds or shuffles to work on."""

    resampler: Resampler
    completion: Completion
    procedures: Mapping[str, Procedure]
    steps: int
    """The length of the original path."""
    recipe: Recipe | None
    family: Family
    """What judges every model. Any nuisance parameter is the final model's."""

    def _training(self, data: ModelData, numbers: range) -> tuple[np.ndarray, Training]:
        """The numbers of the lanes whose response varies, and those lanes."""
        problem = self.resampler.problem
        data = replace(data, extra_df=None)
        problem = replace(problem, data=data, relearning=None) if self.recipe else problem.on(data)
        rounding = 1e-12 * problem.data.gram[:, -1, -1] * problem.family.least_squares
        varies = (problem.null_deviance > rounding) & (data.nobs > 1)
        if not varies.all():
            problem = problem.pick(varies)
        if self.recipe:
            return np.array(numbers)[varies], PreparedTraining(problem, self.completion, self.recipe)
        return np.array(numbers)[varies], Training(problem, self.completion)

    def bootstrap(
        self, numbers: range, given: np.ndarray | None, optimism_of: Literal["procedures", "steps"] | None
    ) -> Batch:
        """Harrell's optimism is each model's figure on its resample less that on the data."""
        problem = self.resampler.problem
        data, names = problem.data, problem.family.outcome.measures
        drawn = data.with_counts(counts := self.resampler.bootstrap_counts(numbers, given))
        reads_all = optimism_of or problem.options.learns_columns or problem.folds
        if self.resampler.by_position and len(counts) == 1 and not (reads_all or problem.family.least_squares):
            # A resample lacks over a third of the rows, and each of its fits would pass over them.
            drawn = drawn.take(np.flatnonzero(counts))
        usable, training = self._training(drawn, numbers)
        if not len(usable):
            return Batch()
        if optimism_of is None:
            return Batch.of(usable, training)

        def optimism(models: Models, names: Sequence[str], which: slice = ALL) -> np.ndarray:
            predictor, gaps = models.predictor(which, Tested(ALL, data)), []
            for name in names:
                measure = measure_named(self.family, name, data.exposure)
                # On its own rows, least squares has the slope 1.
                known = name == "calibration_slope" and isinstance(models, Linear) and problem.family.least_squares
                own = 1 if known else measure(data.y, predictor, training.problem.data.weights)
                gaps.append(own - measure(data.y, predictor, data.weights))
            return np.where(np.isnan(predictor[:, :1]), np.nan, np.stack(gaps, axis=1))

        if optimism_of == "procedures":
            gaps = [optimism(procedure(training), names) for procedure in self.procedures.values()]
            return Batch.of(usable, training, optimism=np.stack(gaps, axis=1))
        along = training.along(self.steps)
        path = [optimism(along, names[:1], slice(step, None, self.steps)) for step in range(self.steps)]
        return Batch.of(usable, training, optimism=np.hstack(path))

    def cross_validate(self, numbers: range) -> Batch:
        """`scores` has the headline measure of each procedure and then of each step, times the fold's `size`."""
        problem, (trained, held_out) = self.resampler.problem, self.resampler.split(numbers)
        data = problem.data
        usable, training = self._training(data.with_counts(trained), numbers)
        if not len(usable):
            return Batch()
        models, along = [procedure(training) for procedure in self.procedures.values()], training.along(self.steps)
        folds, scores, sizes = [], np.empty((len(usable), len(models) + self.steps)), np.empty(len(usable))
        naive = self.resampler.naive_forecasts
        baselines = training.baseline if naive is None else naive[usable]
        for lane in np.flatnonzero(training.sound).tolist():
            counts = held_out[usable[lane] - numbers.start]
            rows = np.flatnonzero(counts)
            tested = Tested(rows, data.take(rows))
            weights = counts[rows] * (1 if data.precision is None else data.precision[rows])
            ways = [tested] if self.family.by_row else [tested, tested._replace(with_baseline=False)]
            found = [np.concatenate([own.predictor(slice(lane, lane + 1), way) for own in models]) for way in ways]
            folds.append(Fold(rows, weights, predictors := found[0], found[-1]))
            parts: list[np.ndarray] = []
            given = None if data.weights is None else weights
            for some in linalg.blocks(range(lane * self.steps, (lane + 1) * self.steps), linalg.MODEST // data.rows):
                stack = along.predictor(some, tested)
                stack = stack if parts else np.concatenate([predictors, stack])
                part, sizes[lane] = fold_score(
                    self.family, tested.data, stack, given, baselines[lane], self.resampler.pairs_clusters
                )
                parts.append(part)
            scores[lane] = np.concatenate(parts)
        return replace(Batch.of(usable, training, scores=scores, size=sizes), folds=folds)

    def pooled(self, tests: Batch, repeat: np.ndarray, name: str, whole: np.ndarray) -> np.ndarray:
        """A measure of the procedures that are `whole`, on all the predictions of the folds that `repeat` marks."""
        data, folds = self.resampler.problem.data, (tests.folds[fold] for fold in np.flatnonzero(repeat))
        rows, weights, predictors, without_baseline = map(np.hstack, zip(*folds, strict=True))
        predictors = without_baseline if name == "calibration_slope" else predictors
        return measure_named(self.family, name, data.exposure.take(rows))(
            data.y[rows], predictors[whole], weights[None]
        )

    def apparent(self, model: FittedModel) -> np.ndarray:
        return self.on_all_rows(model.linear_predictor[None] - model.design.shift[-1])

    def on_all_rows(self, predictor: np.ndarray) -> np.ndarray:
        """Each measure of one predictor (1, rows)."""
        data, names = self.resampler.problem.data, self.family.outcome.measures
        if np.isnan(predictor).any():
            return np.full(len(names), np.nan)
        return np.array(
            [measure_named(self.family, n, data.exposure)(data.y, predictor, data.weights)[0] for n in names]
        )

    def shuffle(self, numbers: range) -> Batch:
        """A table of counts is written out first."""
        if (rows := self.resampler.rows_written_out) is not None:
            recipe = self.recipe and self.recipe.take(rows)
            return replace(self, resampler=self.resampler.written_out(rows), recipe=recipe).shuffle(numbers)
        return Batch.joined([self._on_noise(data, own) for data, own in self.resampler.shuffled(numbers)])

    def _on_noise(self, data: ModelData, numbers: range) -> Batch:
        usable, training = self._training(data, numbers)
        if not len(usable):
            return Batch()
        data = training.problem.data
        measure = measure_named(self.family, self.family.outcome.measures[0], data.exposure)
        apparent = measure(
            data.y_of(ALL), np.nan_to_num(training.final().predictor(ALL, Tested(ALL, data))), data.weights
        )
        return Batch.of(usable, training, apparent=apparent, nobs=data.nobs)


def batched(problem: Problem, count: int, folds: int = 0) -> Iterator[range]:
    """Batches are fixed by the problem alone, so the figures do not depend on who works on them."""
    size = folds if folds and problem.data.is_partitioned else lanes_at_once(problem)
    return (range(count)[some] for some in linalg.blocks(count, size))


def run_jobs(problem: Problem, jobs: list[partial[Batch]], n_jobs: int | None) -> list[Batch]:
    from joblib import Parallel, delayed, parallel

    streams = parallel.get_active_backend()[0].supports_return_generator
    done = Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")(
        delayed(job.func)(*job.args, **job.keywords) for job in jobs
    )
    return list(with_progress(done, problem.options.progress, "batch", len(jobs)))
