"""Reruns on partitioned rows. All lanes of a batch, and all their measures, share each pass over the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from stepwise_stats.assess import draws
from stepwise_stats.assess.condensing import measured_together
from stepwise_stats.assess.procedures import Training
from stepwise_stats.assess.reruns import Batch, Reruns
from stepwise_stats.families import Family
from stepwise_stats.fitting.averaging import Figure, Predicted, over_parts
from stepwise_stats.fitting.data import ALL, Block, ModelData
from stepwise_stats.fitting.measuring import FIGURES, SHARES_OF_DEVIANCE, auc_by_histogram, predicted
from stepwise_stats.model.fitted import FittedModel

_AUC_CELLS_IN_A_FOLD = 2**15


@dataclass(frozen=True, eq=False)
class SummedReruns(Reruns):
    @property
    def _by_whole_rows(self) -> bool:
        """Whether the repeats of a row are copies, which stay together."""
        return self.resampler.copies is not None

    def _coefficients(self, training: Training) -> np.ndarray:
        """(lanes, procedures, width)"""
        return np.stack([procedure(training).coef for procedure in self.procedures.values()], axis=1)  # type: ignore[attr-defined]

    def _along(self, training: Training) -> np.ndarray:
        return training.along(self.steps).coef.reshape(training.problem.data.lanes, self.steps, -1)  # type: ignore[attr-defined]

    def bootstrap(
        self, numbers: range, given: np.ndarray | None, optimism_of: Literal["procedures", "steps"] | None
    ) -> Batch:
        data = self.resampler.problem.data.derived(partial(_redrawn, self.resampler.seed, self._by_whole_rows, numbers))
        usable, training = self._training(data, numbers)
        if not len(usable) or optimism_of is None:
            return Batch.of(usable, training) if len(usable) else Batch()
        by_step = optimism_of == "steps"
        coef = self._along(training) if by_step else self._coefficients(training)
        names = self.family.outcome.measures[: 1 if by_step else None]
        figures = {(side, name): FIGURES[name](self.family) for side in (0, 1) for name in names}
        found = over_parts(figures, training.problem.data, partial(_on_resamples_and_data, coef))
        gaps = np.transpose([found[0, name] - found[1, name] for name in names]).reshape(*coef.shape[:2], -1)
        return Batch.of(usable, training, optimism=gaps[:, :, 0] if by_step else gaps)

    def cross_validate(self, numbers: range) -> Batch:
        """These are all the folds of one repeat, so `pooled` has the other measures of each procedure on them."""
        resampler, (headline, *others) = self.resampler, self.family.outcome.measures
        dealing = partial(
            _without_folds, resampler.seed, self._by_whole_rows, numbers.start // resampler.folds, resampler.folds
        )
        usable, training = self._training(resampler.problem.data.derived(dealing), numbers)
        if not len(usable):
            return Batch()
        coef = np.concatenate([self._coefficients(training), self._along(training)], axis=1)
        lanes, count = np.flatnonzero(training.sound).tolist(), len(self.procedures)
        figures = {(lane, headline): _fold_score(self.family, training.baseline[[lane]]) for lane in lanes}
        figures |= {(-1, name): FIGURES[name](self.family) for name in others if lanes}
        found = over_parts(figures, training.problem.data, partial(_on_held_out, coef, count, lanes))
        scores, sizes = np.empty(coef.shape[:2]), np.empty(len(coef))
        for lane in lanes:
            scores[lane], sizes[lane] = found[lane, headline]
        scores[np.isnan(coef[:, :, 0])] = np.nan
        pooled = {name: np.tile(found[-1, name], (len(coef), 1)) for name in others if lanes}
        return Batch.of(usable, training, scores=scores, size=sizes, **pooled)

    def pooled(self, tests: Batch, repeat: np.ndarray, name: str, whole: np.ndarray) -> np.ndarray:
        return tests.arrays[name][repeat][0, whole]

    def apparent(self, model: FittedModel) -> np.ndarray:
        names, data = self.family.outcome.measures, self.resampler.problem.data
        return np.concatenate([*measured_together(self.family, names, data, model.coef[None]).values()])

    def shuffle(self, numbers: range) -> Batch:
        """On the sample, since a shuffle moves responses from any partition to any other."""
        problem = self.resampler.problem
        resampler = replace(self.resampler, problem=replace(problem, data=problem.data.at_hand))
        return Reruns(resampler, self.completion, self.procedures, self.steps, None, self.family).shuffle(numbers)


def _as_given(part: ModelData) -> tuple[range, np.ndarray | None]:
    """The positions of its rows, and their repeats in the data."""
    assert part.part is not None
    return range(
        part.part.start, part.part.start + part.rows
    ), part.part.coded.weights if part.precision is None else None


def _redrawn(seed: int, by_whole_rows: bool, numbers: range, part: ModelData) -> ModelData:
    rows, counts = _as_given(part)
    times = draws.redrawn(seed, numbers, rows, None if by_whole_rows else counts)
    return part.with_counts(times * counts if by_whole_rows else times)


def _without_folds(seed: int, by_whole_rows: bool, repeat: int, folds: int, part: ModelData) -> ModelData:
    rows, counts = _as_given(part)
    tested = draws.dealt(seed, repeat, folds, rows, None if by_whole_rows else counts)
    return part.with_counts(~tested * counts if by_whole_rows else (1.0 if counts is None else counts) - tested)


def _on_resamples_and_data(coef: np.ndarray, part: ModelData) -> list[Predicted]:
    rows = predicted(part, coef.reshape(-1, part.width), np.arange(part.lanes).repeat(coef.shape[1]))
    weights = _as_given(part)[1] if part.precision is None else part.precision
    return [rows, rows._replace(weights=None if weights is None else weights[None])]


def _on_held_out(coef: np.ndarray, procedures: int, lanes: list[int], part: ModelData) -> dict[int, Predicted]:
    """Each lane's models on the rows that it lacks; and under -1, those of the procedures on all such rows."""
    counts, folds = _as_given(part)[1], {}
    for lane in lanes:
        held = (1.0 if counts is None else counts) - part.counts[lane]  # type: ignore[index]
        rows = np.flatnonzero(held)
        columns, offset = Block(part, ALL).columns(slice(-1), lane)[:, rows], part.exposure.offset_in(rows) + 0 * rows
        weights = held[rows] * (1 if part.precision is None else part.precision[rows])
        folds[lane] = Predicted(part.y[rows], coef[lane] @ columns + offset, weights[None], offset)
    leading: Any = (own._replace(predictor=own.predictor[:procedures]) for own in folds.values())
    return folds | {-1: Predicted(*map(np.hstack, zip(*leading, strict=True)))}


def _fold_score(family: Family, baseline: np.ndarray) -> Figure:
    """As `measuring.fold_score`."""
    if family.outcome.measures[0] not in SHARES_OF_DEVIANCE:
        auc = yield from auc_by_histogram(family, _AUC_CELLS_IN_A_FOLD)
        return np.nan_to_num(auc), float(not np.isnan(auc).all())
    size, left = yield lambda rows: tuple(
        own.total
        for own in rows.means(family.loss(rows.y, baseline + rows.offset), family.loss(rows.y, rows.predictor))
    )
    return size - left, size[0]
