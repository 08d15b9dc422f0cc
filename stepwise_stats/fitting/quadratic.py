"""The log-likelihood around a stack of fits to second order, in all columns: one pass over the rows.

With r the rows' scores and W their working weights, the gradient is X'r and the information X'WX. A move from a small
model in a wide table reads only a part of X'WX: the rows of the model's own columns, and the block of one candidate.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import Block, ModelData, stacked
from stepwise_stats.fitting.likelihood import indicators
from stepwise_stats.fitting.protocol import Fits, Layout
from stepwise_stats.fitting.spans import Sums

# Columns of a block that are multiplied at a time, and weighted columns that one matrix product takes.
_PAIRS_AT_ONCE, _WEIGHTED_AT_ONCE = 16, 200


class Quadratic(NamedTuple):
    deviance: np.ndarray
    """(models,)"""
    gradient: np.ndarray
    """(models, width)"""
    information: np.ndarray
    """(models, width, width)"""


def local_quadratic(family: Family, data: ModelData, fits: Fits) -> Quadratic:
    (count, width), family = fits.coef.shape, family.given(fits.nuisance)
    if not family.by_row:
        return _of_all_rows(family, data, fits)

    def of_block(block: Block) -> Sums:
        runs = [*block.runs(slice(width), fits.lanes)]
        predictor = stacked([fits.coef[some] @ columns for some, columns in runs])
        deviance, score, working = _row_terms(family, block, fits.lanes, predictor)
        gradient = stacked([score[some] @ columns.T for some, columns in runs])
        return deviance, gradient, stacked([linalg.cross_products(own.T, working[some]) for some, own in runs])

    deviance, *rest = data.sum(of_block, max(2048, linalg.CACHED // (count + 4)), count * (width**2 + 500))
    return Quadratic(deviance + family.nuisance_part(data, fits.lanes), *rest)


def _row_terms(family: Family, block: Block, lanes: np.ndarray, predictor: np.ndarray) -> Sums:
    """The deviance (models,), and the weighted scores and working weights (models, rows). Adds any offset."""
    y, weights, predictor = block.y(lanes), block.weights(lanes), block.with_offset(predictor)
    terms = family.loss(y, predictor), family.score(y, predictor), family.weight(predictor)
    loss, score, working = terms if weights is None else (term * weights for term in terms)
    return loss.sum(axis=1), score, working


def _of_all_rows(family: Family, data: ModelData, fits: Fits) -> Quadratic:
    columns, parts = data.columns(slice(data.width)), []
    for some in linalg.blocks(len(fits.lanes), 4 * linalg.CACHED // columns.size):
        lanes = fits.lanes[some]
        deviance, scores, information = family.expansion(data, lanes, data.predictor(fits.coef[some], lanes), columns)
        parts.append((deviance, scores @ columns.T, information))
    return Quadratic(*map(np.concatenate, zip(*parts, strict=True)))


class Pairs(NamedTuple):
    """The products of two columns of one candidate that a pass has to sum."""

    left: np.ndarray
    right: np.ndarray
    stretches: list[tuple[slice, slice]]
    """The same pairs, as views of the columns."""
    indicators: np.ndarray
    """Columns of 0 and 1, each of which is its own square. Two that never meet have no product."""

    @classmethod
    def within(cls, data: ModelData, layout: Layout) -> "Pairs":
        gram, is_binary = data.gram, indicators(data)
        left, right = np.nonzero(np.triu(layout.owner[:, None] == layout.owner))
        is_known = is_binary[left] & is_binary[right] & ((left == right) | ~gram[:, left, right].any(axis=0))
        summed = np.flatnonzero(~is_known)[np.argsort((right - left)[~is_known], kind="stable")]
        left, right = left[summed], right[summed]
        starts = np.flatnonzero((np.diff([left, right], prepend=-2) != 1).any(axis=0) | (left % _PAIRS_AT_ONCE == 0))
        stretches = [
            (slice(left[a], left[a] + b - a), slice(right[a], right[a] + b - a))
            for a, b in pairwise([*starts, len(left)])
        ]
        return cls(left, right, stretches, np.flatnonzero(is_binary))


def partial_quadratic(family: Family, data: ModelData, fits: Fits, inside: np.ndarray, pairs: Pairs) -> Quadratic:
    """With the information only in the rows and columns that are `inside` (models, width), and within candidates."""
    (count, width), family, lanes = fits.coef.shape, family.given(fits.nuisance), fits.lanes
    # The ones come first, and are the padding too.
    models = Compact.of(lanes, inside | (np.arange(width) == 0))
    used, coef, most = models.columns, models.of_models(fits.coef), models.columns.shape[1]

    def of_block(block: Block) -> Sums:
        deviance, crossed = np.empty(count), np.empty((count, most + 1, width))
        products = np.empty((count, len(pairs.left)))
        for run, columns in block.runs(slice(width), lanes):
            places, workings = range(count)[run], []
            for some in linalg.blocks(places, _WEIGHTED_AT_ONCE // most):
                weighted = columns[np.pad(used[some], [(0, 0), (0, 1)])]
                predictor = (coef[some, None] @ weighted[:, :-1])[:, 0]
                deviance[some], weighted[:, -1], working = _row_terms(family.pick(some), block, lanes[some], predictor)
                weighted[:, :-1] *= working[:, None]
                crossed[some] = (columns @ weighted.reshape(-1, columns.shape[1]).T).T.reshape(-1, most + 1, width)
                workings.append(working)
            if pairs.stretches:
                working = stacked(workings)
                products[run] = np.hstack([working @ (columns[a] * columns[b]).T for a, b in pairs.stretches])
        return deviance, crossed, products

    size = int(np.clip(linalg.MODEST // (count * most), 512, 12_500))
    deviance, crossed, products = data.sum(of_block, size, count * width * (2 * most + 10))
    information, each = np.zeros((count, width, width)), np.arange(count)[:, None]
    information[:, pairs.left, pairs.right] = information[:, pairs.right, pairs.left] = products
    information[:, pairs.indicators, pairs.indicators] = crossed[:, 0, pairs.indicators]
    information[each, used] = information[each, :, used] = crossed[:, :-1]
    return Quadratic(deviance + family.nuisance_part(data, lanes), crossed[:, -1], information)
