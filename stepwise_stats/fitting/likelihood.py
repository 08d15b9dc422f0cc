"""A family's likelihood summed over the data. Least squares reads it from the cross-products instead."""

from functools import partial

import numpy as np

from stepwise_stats.families import Family, weighted_sum
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import Block, ModelData
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.spans import Sums


def log_likelihood(family: Family, data: ModelData, lanes: np.ndarray, deviance: np.ndarray) -> np.ndarray:
    if family.least_squares:
        fixed = data.log_precision / 2
    else:
        fixed = data.total(f"saturated {family.name}", lambda y, _: family.saturated(y))
    return family.log_likelihood(deviance, data.nobs[lanes]) + fixed[lanes]


def pearson(family: Family, data: ModelData, fits: Fits) -> np.ndarray:
    """The sum of each fit's squared Pearson residuals."""
    return fits.deviance if family.least_squares else data.fold(partial(_pearson, family, fits))


def _pearson(family: Family, fits: Fits, data: ModelData) -> np.ndarray:
    sums = np.empty(len(fits.lanes))
    for some in linalg.blocks(len(sums), linalg.MODEST // data.rows):
        own, lanes = family.pick(some), fits.lanes[some]
        predictor, weights = data.predictor(fits.coef[some], lanes), data.weights_of(lanes)
        squares = own.score(data.y_of(lanes), predictor) ** 2 / np.maximum(own.weight(predictor), 1e-300)
        sums[some] = weighted_sum(squares, weights)
    return sums


def is_perfect(family: Family, data: ModelData, fits: Fits) -> np.ndarray:
    return fits.deviance <= (data.tolerance[fits.lanes, -1] ** 2 if family.least_squares else 0)


def indicators(data: ModelData) -> np.ndarray:
    """Which columns are 0 or 1 in every row that counts: (width,)."""
    (low, high), gram = data.ranges, data.gram[:, :-1, :-1]
    return ((low >= 0) & (high <= 1) & (linalg.diagonals(gram) == gram[:, 0])).all(axis=0)


def information(
    family: Family, data: ModelData, models: Compact, coef: np.ndarray, observed: bool = False
) -> np.ndarray:
    """X'WX of each model at its `coef`, without the dispersion: (models, most, most), the identity on the padding."""
    if family.least_squares:
        return models.submatrices(data.gram)
    lanes, columns, active, (count, most) = models.lanes, models.columns, models.active, models.columns.shape
    size = min(data.rows, max(512, 2 * linalg.CACHED // most)) if family.by_row else data.rows

    def of_block(block: Block) -> Sums:
        total = np.empty((count, most, most))
        for some in linalg.blocks(count, 2 * linalg.CACHED // (most * size)):
            own = block.columns(columns[some], lanes[some])
            predictor = block.with_offset((coef[some, None] @ own)[:, 0])
            if not family.by_row:
                total[some] = family.expansion(block.data, lanes[some], predictor, own)[2]
                continue
            at = family.pick(some)
            working = at.observed_weight(block.y(lanes[some]), predictor) if observed else at.weight(predictor)
            if (weights := block.weights(lanes[some])) is not None:
                working *= weights
            own *= np.sqrt(working)[:, None]
            np.matmul(own, own.transpose(0, 2, 1), out=total[some])
        return (total,)

    (total,) = data.sum(of_block, size, family.by_row * count * (most**2 + 20 * most + 200))
    total *= active[:, :, None] & active[:, None, :]
    linalg.diagonals(total)[~active] = 1
    return total


def information_factor(family: Family, data: ModelData, fit: Fits, columns: np.ndarray) -> np.ndarray:
    """The triangular factor of one model's information on its independent `columns`, by QR."""
    if family.least_squares:
        return linalg.upper_factor(data.triangle(fit.lanes[0])[:, columns])
    if not family.by_row:
        whitener, lanes = data.whitener(fit.lanes[0], columns), fit.lanes
        # Columns that are orthonormal within strata may still be far from 0, which the intercept takes up.
        whitener[0, 1:] -= data.columns(columns, lanes[0]).mean(axis=1) @ whitener[:, 1:]
        white = whitener.T @ data.columns(columns, lanes[0])
        sizes, axes = np.linalg.eigh(family.expansion(data, lanes, data.predictor(fit.coef, lanes), white)[2][0])
        return linalg.upper_factor(np.sqrt(np.maximum(sizes, 1e-14))[:, None] * axes.T @ np.linalg.inv(whitener))

    def weighted(block: Block) -> np.ndarray:
        own, weights = block.columns(columns, fit.lanes[0]), block.weights(fit.lanes)
        working = np.maximum(family.weight(block.with_offset(fit.coef[:, columns] @ own)), 1e-30)
        return own * np.sqrt(working if weights is None else working * weights)

    return data.upper_factor(weighted, len(columns))
