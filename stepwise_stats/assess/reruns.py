"""The whole search rerun on a batch of resamples, folds or shuffles. One batch is one parallel job."""

from dataclasses import dataclass, field, replace

import numpy as np

from stepwise_stats.assess import resamples
from stepwise_stats.assess.calibration import resampled_measure
from stepwise_stats.features.fallback import LevelFallback
from stepwise_stats.fitting import linalg
from stepwise_stats.outcomes.measures import MEASURES
from stepwise_stats.search.choosing import chosen_steps
from stepwise_stats.search.figures import measure_fits
from stepwise_stats.search.log import Stop
from stepwise_stats.search.loop import search
from stepwise_stats.search.problem import Problem


@dataclass
class Reruns:
    """What the search did in the lanes of a batch that did not fail."""

    numbers: np.ndarray
    inside: np.ndarray
    coef: np.ndarray
    kept: np.ndarray
    path: np.ndarray
    """The coefficients at each step of the original path, ending at the rerun's own end: (lanes, steps, width)."""
    full: np.ndarray | None
    """Those of the model with every candidate, if it can be fitted."""


@dataclass
class Batch:
    """The outcome of a job. Its arrays have one entry for each lane that did not fail."""

    numbers: np.ndarray
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    tested: list[np.ndarray] = field(default_factory=list)
    """For each fold: the response, the weights, and the final and the full model's predictors on its test rows."""
    unseen: int = 0


def _rerun(problem: Problem, numbers: np.ndarray, steps: int, with_full: bool) -> tuple[Problem, Reruns]:
    """Lanes fail if their response is constant, or if their starting model cannot be scored."""
    sample = problem.data
    varies = problem.null_deviance > 1e-12 * sample.gram[:, -1, -1]
    varies &= sample.nobs > 1
    if not varies.all() and varies.any():
        return _rerun(replace(problem, data=sample.pick(varies)), numbers[varies], steps, with_full)
    path, stop = [], np.zeros(sample.lanes, int)
    for round_ in search(problem, whole_log=False):
        path.append(round_.position)
        stop = round_.verdict.stop
    sound = varies & (stop != Stop.UNFIT) & (problem.options.by_pvalue | ~np.isnan(path[0].score))
    lanes = np.flatnonzero(sound)
    chosen = chosen_steps(problem, path)[lanes]
    inside, coef, kept = (
        np.array(arrays) for arrays in zip(*((p.inside, p.fits.coef, p.fits.kept) for p in path), strict=True)
    )
    full = None
    if with_full and sample.width < sample.nobs.min():
        everything = np.ones_like(inside[0])
        full = (coef[0] if problem.start.all() else problem.scorer(sample, everything).current.coef)[lanes]
    reached = np.where(np.arange(steps) == steps - 1, -1, np.minimum(np.arange(steps), len(path) - 1))
    along = coef[reached][:, lanes].transpose(1, 0, 2)
    if not sound.all():
        problem = replace(problem, data=sample.pick(lanes))
    return problem, Reruns(numbers[lanes], inside[chosen, lanes], coef[chosen, lanes], kept[chosen, lanes], along, full)


def bootstrap(
    problem: Problem, fallback: LevelFallback, seed: int, numbers: range, given: np.ndarray | None, steps: int
) -> Batch:
    """With `steps` above 0, also Harrell's optimism: each model's figure on its resample less that on the data."""
    data, family = problem.data, problem.family
    counts = resamples.bootstrap_counts(data, seed, numbers, given)
    resampled, reruns = _rerun(problem.on_lanes(counts), np.array(numbers), steps, with_full=steps > 0)
    batch = Batch(reruns.numbers, {"inside": reruns.inside, "coef": reruns.coef, "kept": reruns.kept})
    if not steps or not len(reruns.numbers):
        return batch
    assert resampled.data.counts is not None
    recoded = [fallback.recode(data._matrix, np.arange(data.rows), own) for own in resampled.data.counts]
    recoded_lanes = [(lane, rows, matrix) for lane, (rows, matrix) in enumerate(recoded) if len(rows)]
    batch.unseen = sum(len(rows) for _, rows, _ in recoded_lanes)

    def optimism(coef: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        predictor = data.predictor(coef)
        for lane, rows, matrix in recoded_lanes:
            predictor[lane, rows] = matrix[:, :-1] @ coef[lane]
        gaps = []
        for name in names:
            measure = resampled_measure(family, name, data.nobs[0])
            own = 1 if name == "calibration_slope" else measure(data.y, predictor, resampled.data.weights)
            gaps.append(own - measure(data.y, predictor, data.weights))
        return np.stack(gaps, axis=1)

    batch.arrays["final"] = optimism(reruns.coef, family.outcome.measures)
    batch.arrays["full"] = (
        batch.arrays["final"] * np.nan if reruns.full is None else optimism(reruns.full, family.outcome.measures)
    )
    batch.arrays["path"] = np.hstack(
        [optimism(reruns.path[:, step], family.outcome.measures[:1]) for step in range(steps)]
    )
    return batch


def fold_measure(problem: Problem) -> str:
    """What each fold reports along the path: AUC is averaged over folds, and R² pooled from their errors."""
    return "auc" if problem.family.outcome.has_events else "rmse"


def cross_validate(problem: Problem, fallback: LevelFallback, seed: int, numbers: range, steps: int) -> Batch:
    data = problem.data
    everything = 1.0 if data.counts is None else data.counts
    held_out = resamples.held_out_counts(problem, seed, numbers)
    _, reruns = _rerun(problem.on_lanes(everything - held_out), np.array(numbers), steps, with_full=True)
    batch, measure = Batch(reruns.numbers), MEASURES[fold_measure(problem)]
    along = np.empty((len(reruns.numbers), steps))
    for lane, number in enumerate(reruns.numbers):
        counts = held_out[number - numbers.start]
        rows = np.flatnonzero(counts)
        test = data.take(rows)
        matrix = test._matrix
        unseen, recoded = fallback.recode(data._matrix, rows, np.ravel(everything - counts))
        matrix[unseen] = recoded
        batch.unseen += len(unseen)
        weights = counts[rows] * (1 if data.precision is None else data.precision[rows])
        for some in linalg.blocks(steps, linalg.MODEST // len(rows)):
            predictors = test.predictor(reruns.path[lane, some])
            along[lane, some] = measure(matrix[:, -1], predictors, None if data.weights is None else weights[None])
        full = reruns.coef[lane] * np.nan if reruns.full is None else reruns.full[lane]
        batch.tested.append(np.vstack([matrix[:, -1], weights, np.array([reruns.coef[lane], full]) @ matrix[:, :-1].T]))
    batch.arrays["path"] = along
    return batch


def shuffle(problem: Problem, seed: int, numbers: range) -> Batch:
    noise, reruns = _rerun(resamples.shuffled(problem, seed, numbers), np.array(numbers), 0, with_full=False)
    lanes = np.arange(len(reruns.numbers))
    apparent = measure_fits(MEASURES[problem.family.outcome.measures[0]], noise.data, lanes, reruns.coef)
    return Batch(reruns.numbers, {"inside": reruns.inside, "apparent": apparent, "nobs": noise.data.nobs[lanes]})
