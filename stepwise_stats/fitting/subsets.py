"""Least squares on every subset of the candidates.

Each candidate in turn doubles a stack of residual matrices: one half goes on without it, and the other has it
projected out of the columns still to come. The matrices shrink as the stack grows, so a subset costs a few dozen
operations.
"""

import numpy as np

from stepwise_stats.fitting import linalg, newton
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.protocol import Fits, Layout


def all_subsets(data: ModelData, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The residual sum of squares and the rank of each subset, indexed by its bits: candidate i is bit i."""
    # Wide candidates go first, while the stack is small.
    order = np.argsort(-layout.widths, kind="stable")
    ones = [0] * layout.intercept
    columns = np.concatenate([ones, *(np.flatnonzero(layout.owner == c) for c in order), [-1]]).astype(int)
    tolerance = data.tolerance[0, columns]
    rss, ranks = np.empty(2 ** len(order)), np.empty(2 ** len(order), np.int32)

    def project_out(stack: np.ndarray, rank: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        for _ in range(width):
            pivot, stack = stack[:, 0], stack[:, 1:]
            length = linalg.dots(pivot, pivot)
            counts = length > tolerance[-stack.shape[1] - 1] ** 2
            along = linalg.times(stack, pivot) * (counts / np.where(counts, length, 1))[:, None]
            stack, rank = stack - along[:, :, None] * pivot[:, None], rank + counts
        return stack, rank

    def branch(stack: np.ndarray, rank: np.ndarray, bits: np.ndarray, depth: int) -> None:
        if depth == len(order):
            rss[bits], ranks[bits] = (np.maximum(linalg.dots(stack[:, 0], stack[:, 0]), tolerance[-1] ** 2), rank)
            return
        if stack.shape[2] > 4 * stack.shape[1] + 16:
            stack = linalg.upper_factor(stack.transpose(0, 2, 1)).transpose(0, 2, 1)
        width = layout.widths[order[depth]]
        halves = [(stack[:, width:], rank, bits), (*project_out(stack, rank, width), bits | 1 << order[depth])]
        if stack.size < 4 * linalg.CACHED:
            halves = [tuple(map(np.concatenate, zip(*halves, strict=True)))]  # type: ignore[list-item]
        for half in halves:
            branch(*half, depth + 1)

    start = project_out(data.triangle(0).T[columns][None], np.zeros(1, int), len(ones))
    branch(*start, np.zeros(1, int), 0)
    return rss, ranks


def coefficients_of(data: ModelData, layout: Layout, inside: np.ndarray) -> np.ndarray:
    """Of some subsets (subsets, candidates), as (subsets, width). A column that others explain shares their effect."""
    kept = layout.columns_inside(inside) & (data.norms > data.tolerance)[0, :-1]
    fits = Fits(np.zeros(len(kept), int), np.zeros(len(kept)), kept.sum(axis=1), np.zeros(kept.shape), kept)
    columns, active = fits.compact()
    inverse = newton.invert(linalg.submatrices(data.gram, fits.lanes, columns, active))
    return newton.spread(columns, active, linalg.times(inverse, data.gram[0, -1, columns] * active), data.width)
