"""Procedures rerun on a batch of resamples, folds or shuffles. One batch is one parallel job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stepwise_stats.assess.calibration import measure_named
from stepwise_stats.assess.procedures import Linear, Models, Procedure, Tested, Training
from stepwise_stats.assess.resamples import Resampler, lanes_at_once
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.completion import Completion
from stepwise_stats.fitting.data import ALL
from stepwise_stats.outcomes.measures import MEASURES, fold_score
from stepwise_stats.progress import with_progress
from stepwise_stats.search.figures import measure_fits
from stepwise_stats.search.problem import Problem


class Fold(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    predictors: np.ndarray
    """(procedures, rows)"""


@dataclass
class Batch:
    """The outcome of a job, with one entry for each lane in which the search could run."""

    numbers: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    folds: list[Fold] = field(default_factory=list)

    @classmethod
    def of(cls, numbers: np.ndarray, training: Training, **arrays: np.ndarray) -> "Batch":
        """With what the search chose, beside `arrays`."""
        (inside, fits), sound = training.choice, training.rerun.sound
        arrays |= {"inside": inside, "kept": fits.kept, "coef": training.coef}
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

    def _training(self, problem: Problem, numbers: range) -> tuple[np.ndarray, Training]:
        """The numbers of the lanes whose response varies, and those lanes."""
        data = problem.data
        varies = (problem.null_deviance > 1e-12 * data.gram[:, -1, -1]) & (data.nobs > 1)
        if not varies.all():
            problem = replace(problem, data=data.pick(varies))
        return np.array(numbers)[varies], Training(problem, self.completion)

    def bootstrap(self, numbers: range, given: np.ndarray | None, with_optimism: bool) -> Batch:
        """Harrell's optimism is each model's figure on its resample less that on the data."""
        problem = self.resampler.problem
        data, names = problem.data, problem.family.outcome.measures
        usable, training = self._training(problem.on_lanes(self.resampler.bootstrap_counts(numbers, given)), numbers)
        if not len(usable):
            return Batch()
        if not with_optimism:
            return Batch.of(usable, training)

        def optimism(models: Models, names: Sequence[str]) -> np.ndarray:
            predictor, gaps = models.predictor(ALL, Tested(ALL, data)), []
            for name in names:
                measure = measure_named(problem.family, name)
                # On its own rows, least squares has the slope 1.
                known = name == "calibration_slope" and isinstance(models, Linear) and problem.family.least_squares
                own = 1 if known else measure(data.y, predictor, training.problem.data.weights)
                gaps.append(own - measure(data.y, predictor, data.weights))
            return np.where(np.isnan(predictor[:, :1]), np.nan, np.stack(gaps, axis=1))

        gaps = np.stack([optimism(procedure(training), names) for procedure in self.procedures.values()], axis=1)
        path = [optimism(Linear(coef), names[:1]) for coef in training.along(self.steps).transpose(1, 0, 2)]
        return Batch.of(usable, training, optimism=gaps, path=np.hstack(path))

    def cross_validate(self, numbers: range) -> Batch:
        """`scores` has the headline measure of each procedure and then of each step, times the fold's `size`."""
        problem, (trained, held_out) = self.resampler.problem, self.resampler.split(numbers)
        data, name = problem.data, problem.family.outcome.measures[0]
        usable, training = self._training(problem.on_lanes(trained), numbers)
        if not len(usable):
            return Batch()
        models, along = [procedure(training) for procedure in self.procedures.values()], training.along(self.steps)
        folds, scores, sizes = [], np.empty((len(usable), len(models) + self.steps)), np.empty(len(usable))
        for lane in np.flatnonzero(training.rerun.sound).tolist():
            counts = held_out[usable[lane] - numbers.start]
            rows = np.flatnonzero(counts)
            tested = Tested(rows, data.take(rows))
            weights = counts[rows] * (1 if data.precision is None else data.precision[rows])
            predictors = np.concatenate([own.predictor(slice(lane, lane + 1), tested) for own in models])
            folds.append(Fold(rows, weights, predictors))
            parts: list[np.ndarray] = []
            given = None if data.weights is None else weights
            clusters = tested.data.clusters if self.resampler.pairs_clusters else None
            for some in linalg.blocks(self.steps, linalg.MODEST // len(rows)):
                stack = tested.data.predictor(along[lane, some])
                stack = stack if parts else np.concatenate([predictors, stack])
                part, sizes[lane] = fold_score(name, tested.data.y, stack, given, training.baseline[lane], clusters)
                parts.append(part)
            scores[lane] = np.concatenate(parts)
        return replace(Batch.of(usable, training, scores=scores, size=sizes), folds=folds)

    def shuffle(self, numbers: range) -> Batch:
        usable, training = self._training(self.resampler.shuffled(numbers), numbers)
        if not len(usable):
            return Batch()
        data, measure = training.problem.data, MEASURES[training.problem.family.outcome.measures[0]]
        apparent = measure_fits(measure, data, np.arange(data.lanes), training.coef)
        return Batch.of(usable, training, apparent=apparent, nobs=data.nobs)


def batched(problem: Problem, count: int) -> Iterator[range]:
    """Batches are fixed by the problem alone, so the figures do not depend on who works on them."""
    return (range(count)[some] for some in linalg.blocks(count, lanes_at_once(problem)))


def run_jobs(problem: Problem, jobs: list[partial[Batch]], n_jobs: int | None) -> list[Batch]:
    from joblib import Parallel, delayed, parallel

    streams = parallel.get_active_backend()[0].supports_return_generator
    done = Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")(
        delayed(job.func)(*job.args, **job.keywords) for job in jobs
    )
    return list(with_progress(done, problem.options.progress, "batch", len(jobs)))
