"""The predictions for partitioned rows: measured exactly, and as a fine histogram whose cells stand in for the rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.scored import Scored
from stepwise_stats.families import Family
from stepwise_stats.features.columns import Table
from stepwise_stats.features.rows import read_weights
from stepwise_stats.features.sources import Source
from stepwise_stats.features.tallies import cells_for, tally
from stepwise_stats.fitting.averaging import Figure, Grid, Predicted, over_parts
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.measuring import FIGURES, predicted
from stepwise_stats.options import Options
from stepwise_stats.outcomes.exposure import Exposure

_CELLS = 2**17
Spread = tuple[pd.Series, np.ndarray]
"""A column, and how often each of its rows counts."""


def measured_together(family: Family, names: Iterable[str], data: ModelData, coef: np.ndarray) -> dict[str, np.ndarray]:
    """Of each model (models, width) on the one lane of the data."""
    found = over_parts({(0, name): FIGURES[name](family) for name in names}, data, partial(_predicted, coef))
    return {name: figure for (_, name), figure in found.items()}


def _predicted(coef: np.ndarray, part: ModelData) -> list[Predicted]:
    return [predicted(part, coef, np.zeros(len(coef), int))]


def condensed(family: Family, data: ModelData, coef: np.ndarray) -> Scored:
    names = {*family.outcome.measures, "calibration_intercept"} - {"auc"}
    figures = {(0, name): FIGURES[name](family) for name in sorted(names)} | {(0, "cells"): _cells(family, data)}
    found = over_parts(figures, data, partial(_predicted, coef[None]))
    rows, counts, weights, y, predictor, prediction, offset = found.pop((0, "cells"))
    y, predictor, prediction = (own + data.shift[-1] for own in (y, predictor, prediction))
    exposure = (
        Exposure() if data.exposure.is_empty else Exposure(np.log(offset) if family.outcome.has_rates else offset)
    )
    exact = {name: float(figure[0]) for (_, name), figure in found.items()}
    return Scored(y, predictor, prediction, weights, counts, None, y, exposure, merged=rows, exact=exact)


def _cells(family: Family, data: ModelData) -> Figure:
    """Most go to the predictor. The rest tell outcomes, weights and offsets apart, which errors depend on."""
    axes: list[tuple[Callable[[Any], np.ndarray], int]] = []
    if not family.outcome.has_events:
        axes.append((lambda own: own.y - family.mean(own.predictor), 32))
    if data.precision is not None:
        axes.append((lambda own: np.log(own.weights), 4))
    if not data.exposure.is_empty:
        axes.append((lambda own: own.offset[None], 8))
    sides, are_counts = 1 + family.outcome.has_events, data.counts is not None
    axes.append((lambda own: own.predictor, _CELLS // sides // int(np.prod([size for _, size in axes]))))
    grids = yield from Grid.over(*axes)

    def sums(own: Predicted) -> tuple[np.ndarray]:
        y, (predictor,), weights, offset = own
        cells = y.astype(np.intp) * (sides - 1)
        for grid, (of, size) in zip(grids, axes, strict=True):
            cells = cells * size + grid.cells(of(own))[0]
        weights = np.ones(len(y)) if weights is None else weights[0]
        values = y, predictor, family.mean(predictor), np.exp(offset) if family.outcome.has_rates else offset
        columns = [None, weights if are_counts else None, weights, *(weights * v for v in values)]
        return (np.array([np.bincount(cells, column, _CELLS) for column in columns], float),)

    (totals,) = yield sums
    # Rows with one prediction must tie, whatever their other cells.
    weights, *predictions = (totals[row].reshape(-1, axes[-1][1]) for row in (2, 4, 5))
    rows, counts, total = totals[:3]
    means = totals[3:] / total
    means[1:3] = np.tile(np.sum(predictions, axis=1) / weights.sum(axis=0), len(weights))
    return np.vstack([rows, counts, total, means])[:, rows > 0]


def spreads(
    source: Source, options: Options, columns: Callable[[pd.DataFrame], list[pd.Series]], are_labels: list[bool]
) -> list[Spread]:
    """Histograms of some columns. Sampling weights are scaled to the rows that they are worth (Kish's size)."""
    found = source.fold(partial(_tallied, options, columns, are_labels), whole=True)
    total, squares = found[0].sums[1:].sum(axis=1)
    scale = 1 if options.sample_weights is None else total / squares
    return [(own.points.values, own.points.weights * scale) for own in found]


def _tallied(
    options: Options,
    columns: Callable[[pd.DataFrame], list[pd.Series]],
    are_labels: list[bool],
    frame: pd.DataFrame,
    start: int,
) -> tuple[Any, ...]:
    weights = np.ones(len(frame)) if (given := read_weights(Table(frame), options)) is None else np.nan_to_num(given)
    weights = weights if options.weights is None else 1.0 * (weights > 0)
    sums, most = np.array([np.ones(len(frame)), weights, weights**2]), cells_for(16 * len(are_labels))
    return tuple(
        tally(own, sums, None if is_label else most) for own, is_label in zip(columns(frame), are_labels, strict=True)
    )
