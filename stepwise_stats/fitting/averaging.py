"""Figures that come of averages over the rows, written once for rows in memory and for partitions.

Such a figure is a generator. It yields a function of some rows, is sent that function's averages over all rows, and
in the end returns the figure. Several can so share each pass over the data.
"""

from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stepwise_stats.fitting.data import ModelData

K = TypeVar("K")
# Keeps round numbers off the edges at which rounding would decide.
_ODD = 0.123


class Mean(NamedTuple):
    """Those of the parts of a table add up."""

    total: np.ndarray
    weight: Any


class Predicted(NamedTuple):
    """Some rows. All else broadcasts against the linear predictors (models, rows), which hold the offset."""

    y: np.ndarray
    predictor: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | float = 0.0

    def means(self, *values: np.ndarray) -> tuple[Mean, ...]:
        if self.weights is None:
            return tuple(Mean(own.sum(axis=-1), self.predictor.shape[1]) for own in values)
        weight = self.weights.sum(axis=-1)
        return tuple(Mean(np.einsum("...i,...i->...", own, self.weights), weight) for own in values)


Question = Callable[[Predicted], tuple[Any, ...]]
"""Gives a `Mean` for whatever is to be averaged. Anything else is added up."""
Figure = Generator[Question, list[Any], Any]


class Grid(NamedTuple):
    """The cells of a fine histogram for each model: narrowest at the mean, and with no end to the outer ones."""

    centre: np.ndarray
    spread: np.ndarray
    size: int

    @classmethod
    def over(cls, *axes: tuple[Callable[[Predicted], np.ndarray], int]) -> Figure:
        """One for each function of the rows, with so many cells."""
        means = yield lambda rows: rows.means(*(of(rows) ** power for of, _ in axes for power in (1, 2)))
        grids = []
        for mean, square, (_, size) in zip(means[::2], means[1::2], axes, strict=True):
            # A power of two, and a centre in quarters of it, are the same however the sums were rounded.
            spread = 2 ** np.ceil(np.log2(np.maximum(square - mean**2, 1e-12 * square + 1e-300)) / 2 - _ODD)
            grids.append(cls(np.round(4 * mean / spread + _ODD) * spread / 4, spread, size))
        return grids

    def cells(self, values: np.ndarray) -> np.ndarray:
        scaled = (values - self.centre[:, None]) / self.spread[:, None]
        scaled /= 1 + np.abs(scaled)
        return ((np.nan_to_num(scaled) + 1) * (self.size / 2 - _ODD)).astype(np.intp)


def worked_out(figure: Figure, rows: Predicted) -> Any:
    return _in_step({0: figure}, lambda questions: {0: questions[0](rows)})[0]


def over_parts(
    figures: Mapping[tuple[Any, K], Figure], data: ModelData, predict: Callable[[ModelData], Any]
) -> dict[tuple[Any, K], Any]:
    """`predict` gives a list or a dict of `Predicted` for a part, and each figure's key leads with its place there."""
    return _in_step(figures, lambda questions: data.fold(partial(_answers, predict, questions)))


def _answers(predict: Callable[[ModelData], Any], questions: Mapping[Any, Question], part: ModelData) -> dict[Any, Any]:
    with np.errstate(all="ignore"):
        predicted = predict(part)
        return {key: question(predicted[key[0]]) for key, question in questions.items()}


@np.errstate(all="ignore")
def _in_step(figures: Mapping[K, Figure], answer: Callable[[dict[K, Question]], dict[K, Any]]) -> dict[K, Any]:
    questions, found = {key: next(figure) for key, figure in figures.items()}, dict.fromkeys(figures)
    while questions:
        answers, questions = answer(questions), {}
        for key, sums in answers.items():
            try:
                questions[key] = figures[key].send([np.divide(*own) if isinstance(own, Mean) else own for own in sums])
            except StopIteration as finished:
                found[key] = finished.value
    return found
