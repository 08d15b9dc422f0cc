"""A family's likelihood summed over the data. Least squares reads it from the cross-products instead."""

from functools import partial
from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ALL, Block, ModelData, stacked
from stepwise_stats.fitting.protocol import Fits, Layout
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
        sums[some] = (squares if weights is None else squares * weights).sum(axis=1)
    return sums


def is_perfect(family: Family, data: ModelData, fits: Fits) -> np.ndarray:
    return fits.deviance <= (data.tolerance[fits.lanes, -1] ** 2 if family.least_squares else 0)


def information(
    family: Family,
    data: ModelData,
    lanes: np.ndarray,
    columns: np.ndarray,
    active: np.ndarray,
    coef: np.ndarray,
    observed: bool = False,
) -> np.ndarray:
    """X'WX of each model at its own coefficients, without the dispersion.

    `columns`, `active` and `coef` are compact, (models, most). The result is (models, most, most), with the identity
    where a model is padded.
    """
    if family.least_squares:
        return linalg.submatrices(data.gram, lanes, columns, active)
    count, most = columns.shape
    size = min(data.rows, max(512, 2 * linalg.CACHED // most)) if family.by_row else data.rows

    def of_block(block: Block) -> Sums:
        total = np.empty((count, most, most))
        for some in linalg.blocks(count, 2 * linalg.CACHED // (most * size)):
            own = block.columns(columns[some], lanes[some])
            predictor = block.with_offset((coef[some, None] @ own)[:, 0])
            if not family.by_row:
                total[some] = family.information(block.data, lanes[some], predictor, own)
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
        sizes, axes = np.linalg.eigh(family.information(data, lanes, data.predictor(fit.coef, lanes), white)[0])
        return linalg.upper_factor(np.sqrt(np.maximum(sizes, 1e-14))[:, None] * axes.T @ np.linalg.inv(whitener))

    def weighted(block: Block) -> np.ndarray:
        own, weights = block.columns(columns, fit.lanes[0]), block.weights(fit.lanes)
        working = np.maximum(family.weight(block.with_offset(fit.coef[:, columns] @ own)), 1e-30)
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
    (count, width), family = fits.coef.shape, family.given(fits.nuisance)
    if not family.by_row:
        parts = [
            _of_all_rows(family, data, fits.pick(some))
            for some in linalg.blocks(count, 4 * linalg.CACHED // (width * data.rows))
        ]
        return Quadratic(*map(np.concatenate, zip(*parts, strict=True)))

    def of_block(block: Block) -> Sums:
        runs, y, weights = [*block.runs(slice(width), fits.lanes)], block.y(fits.lanes), block.weights(fits.lanes)
        predictor = block.with_offset(stacked([fits.coef[some] @ columns for some, columns in runs]))
        terms = family.loss(y, predictor), family.score(y, predictor), family.weight(predictor)
        loss, score, working = terms if weights is None else (term * weights for term in terms)
        gradient = stacked([score[some] @ columns.T for some, columns in runs])
        return loss.sum(axis=1), gradient, stacked([linalg.cross_products(own.T, working[some]) for some, own in runs])

    deviance, *rest = data.sum(of_block, max(2048, linalg.CACHED // (count + 4)), count * (width**2 + 500))
    return Quadratic(deviance + family.nuisance_part(data, fits.lanes), *rest)


class Pairs(NamedTuple):
    """The products of two columns of one candidate that a pass has to sum."""

    left: np.ndarray
    right: np.ndarray
    indicators: np.ndarray
    """Columns of 0 and 1, each of which is its own square. Two that never meet have no product."""

    @classmethod
    def within(cls, data: ModelData, layout: Layout) -> "Pairs":
        (low, high), gram = data.ranges, data.gram[:, :-1, :-1]
        is_binary = ((low >= 0) & (high <= 1) & (linalg.diagonals(gram) == gram[:, 0])).all(axis=0)
        left, right = np.nonzero(np.triu(layout.owner[:, None] == layout.owner))
        is_known = is_binary[left] & is_binary[right] & ((left == right) | ~gram[:, left, right].any(axis=0))
        summed = np.flatnonzero(~is_known)[np.argsort((left != right)[~is_known], kind="stable")]
        return cls(left[summed], right[summed], np.flatnonzero(is_binary))


def partial_quadratic(family: Family, data: ModelData, fits: Fits, inside: np.ndarray, pairs: Pairs) -> Quadratic:
    """With the information only in the rows and columns that are `inside` (models, width), and within candidates."""
    (count, width), family = fits.coef.shape, family.given(fits.nuisance)
    whole = Quadratic(
        np.zeros(count) + family.nuisance_part(data, fits.lanes),
        np.empty((count, width)),
        np.zeros((count, width, width)),
    )
    for model, lane in enumerate(fits.lanes.tolist()):
        used = np.union1d(np.flatnonzero(inside[model]), 0)
        work = partial(_partial_sums, family.pick([model]), lane, used, fits.coef[model, used], pairs)
        deviance, crossed, products = data.sum(work, 4096, width * (2 * len(used) + 10))
        information = whole.information[model]
        information[pairs.left, pairs.right] = information[pairs.right, pairs.left] = products
        information[pairs.indicators, pairs.indicators] = crossed[0, pairs.indicators]
        information[used], information[:, used], whole.gradient[model] = crossed[:-1], crossed[:-1].T, crossed[-1]
        whole.deviance[model] += deviance[0]
    return whole


def _partial_sums(family: Family, lane: int, used: np.ndarray, coef: np.ndarray, pairs: Pairs, block: Block) -> Sums:
    columns, y, weights = block.columns(slice(-1), lane), block.y(np.array([lane])), block.weights(np.array([lane]))
    weighted = columns[np.append(used, 0)]
    predictor = block.with_offset(coef[None] @ weighted[:-1])
    terms = family.loss(y, predictor), family.score(y, predictor), family.weight(predictor)
    loss, score, working = terms if weights is None else (term * weights for term in terms)
    weighted[:-1] *= working
    weighted[-1] = score
    products = np.empty(len(pairs.left))
    for some in linalg.blocks(len(products), 8):
        own = columns[pairs.left[some]]
        own *= own if (pairs.left[some] == pairs.right[some]).all() else columns[pairs.right[some]]
        products[some] = own @ working[0]
    return loss.sum(axis=1), weighted @ columns.T, products


def _of_all_rows(family: Family, data: ModelData, fits: Fits) -> Sums:
    predictor, columns = data.predictor(fits.coef, fits.lanes), data.columns(slice(data.width))
    deviance, scores = family.sums(data, fits.lanes, ALL, predictor)
    return deviance, scores @ columns.T, family.information(data, fits.lanes, predictor, columns)
