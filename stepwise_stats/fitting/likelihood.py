"""A family's likelihood summed over the data. Least squares reads it from the cross-products instead."""

from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ALL, Block, ModelData, stacked
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.spans import Sums


def log_likelihood(family: Family, data: ModelData, lanes: np.ndarray, deviance: np.ndarray) -> np.ndarray:
    return family.log_likelihood(deviance, data.nobs[lanes]) + (
        data.log_precision[lanes] / 2 if family.least_squares else 0
    )


def constant_deviance(family: Family, data: ModelData, predictor: np.ndarray) -> np.ndarray:
    """Of each lane, where all its rows have the same linear predictor (lanes,)."""

    def of_block(block: Block) -> Sums:
        loss, weights = family.loss(block.y(ALL), predictor[:, None]), block.weights(ALL)
        return (loss.sum(axis=1) if weights is None else linalg.dots(loss, weights),)

    return data.sum(of_block, max(2048, linalg.CACHED // data.lanes), 4 * data.lanes)[0]


def null_deviance(family: Family, data: ModelData) -> np.ndarray:
    """Of the intercept alone, in each lane."""
    gram = data.gram
    if family.least_squares:
        return gram[:, -1, -1] - gram[:, 0, -1] ** 2 / gram[:, 0, 0]
    with np.errstate(all="ignore"):
        predictor = family.link(gram[:, 0, -1] / gram[:, 0, 0])
    # An infinite predictor fits a constant response perfectly.
    return np.where(np.isfinite(predictor), constant_deviance(family, data, predictor), 0)


def is_perfect(family: Family, data: ModelData, fits: Fits) -> np.ndarray:
    return fits.deviance <= (data.tolerance[fits.lanes, -1] ** 2 if family.least_squares else 0)


def information(
    family: Family, data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """X'WX of each model at its own coefficients, without the dispersion.

    `columns`, `active` and `coef` are compact, (models, most). The result is (models, most, most), with the identity
    where a model is padded.
    """
    if family.least_squares:
        return linalg.submatrices(data.gram, lanes, columns, active)
    count, most = columns.shape
    size = min(data.rows, max(512, 2 * linalg.CACHED // most))

    def of_block(block: Block) -> Sums:
        total = np.empty((count, most, most))
        for some in linalg.blocks(count, 2 * linalg.CACHED // (most * size)):
            own = block.columns(columns[some], lanes[some])
            working = family.weight(coef[some, None] @ own)
            if (weights := block.weights(lanes[some])) is not None:
                working *= weights[:, None]
            own *= np.sqrt(working)
            np.matmul(own, own.transpose(0, 2, 1), out=total[some])
        return (total,)

    (total,) = data.sum(of_block, size, count * (most**2 + 20 * most + 200))
    total *= active[:, :, None] & active[:, None, :]
    linalg.diagonals(total)[~active] = 1
    return total


def information_factor(family: Family, data: ModelData, fit: Fits, columns: np.ndarray) -> np.ndarray:
    """The triangular factor of one model's information on its independent `columns`, by QR."""
    if family.least_squares:
        return linalg.upper_factor(data.triangle(fit.lanes[0])[:, columns])

    def weighted(block: Block) -> np.ndarray:
        own, weights = block.columns(columns, fit.lanes[0]), block.weights(fit.lanes)
        working = np.maximum(family.weight(fit.coef[:, columns] @ own), 1e-30)
        return own * np.sqrt(working if weights is None else working * weights)

    return data.upper_factor(weighted, len(columns))


class Quadratic(NamedTuple):
    """The log-likelihood around a stack of fits, in all columns."""

    deviance: np.ndarray
    """(models,)"""
    gradient: np.ndarray
    """(models, width)"""
    information: np.ndarray
    """(models, width, width)"""


def local_quadratic(family: Family, data: ModelData, fits: Fits) -> Quadratic:
    count, width = fits.coef.shape

    def of_block(block: Block) -> Sums:
        runs, y, weights = [*block.runs(slice(width), fits.lanes)], block.y(fits.lanes), block.weights(fits.lanes)
        predictor = stacked([fits.coef[some] @ columns for some, columns in runs])
        terms = family.loss(y, predictor), family.score(y, predictor), family.weight(predictor)
        loss, score, working = terms if weights is None else (term * weights for term in terms)
        gradient = stacked([score[some] @ columns.T for some, columns in runs])
        return loss.sum(axis=1), gradient, stacked([linalg.cross_products(own.T, working[some]) for some, own in runs])

    return Quadratic(*data.sum(of_block, max(2048, linalg.CACHED // (count + 4)), count * (width**2 + 500)))
