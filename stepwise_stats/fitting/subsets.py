"""The tree of all subsets under least squares, with bounds on its branches (Furnival and Wilson 1974).

A node has taken some candidates, dropped some, and left the rest free. It holds two stacks of vectors. With X = QR,

    the primal has the columns of X and then y, with the columns taken projected out;
    the dual has the rows of inv(R) and then Q'y, with the rows of the columns dropped projected out.

What is left of y is the residual of the model taken. What Q'y has lost is what the dropping has added to the residual
sum of squares, and no model below the node can do better. One that drops d more candidates loses at least as much as
the d-th cheapest of them costs alone. It also loses at least the sum of their squared products with Q'y, over the
largest eigenvalue of the root's dual rows, since projection only shrinks those. The figures of a model come from the
primal; the dual only bounds, less a margin for its rounding.
"""

from typing import NamedTuple

import numpy as np

from stepwise_stats.fitting import linalg, newton
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.ols import least_squares
from stepwise_stats.fitting.protocol import Layout

# How many error variances a column of width counts for, in the order of branching.
_PER_COLUMN = 4


class Nodes(NamedTuple):
    """Nodes of one depth. Their free candidates differ, but have the same widths in the same places."""

    free: np.ndarray
    """(nodes, places)"""
    primal: np.ndarray
    """(nodes, vectors, length), each vector in units of its column's tolerance."""
    dual: np.ndarray
    """(nodes, vectors, length). The rows of columns with a sign come again before the last vector, times that sign."""
    rank: np.ndarray
    aliased: np.ndarray
    """How many of the columns taken add nothing."""
    least: np.ndarray
    """The residual sum of squares with every free candidate."""


class Tree:
    def __init__(self, data: ModelData, layout: Layout, signs: np.ndarray, settled: np.ndarray) -> None:
        """`signs` are by column. The `settled` candidates can go only one way, so they are decided first."""
        tolerance = np.where(data.tolerance[0] > 0, data.tolerance[0], 1)
        self.unit, self.floor = tolerance[-1] ** 2, data.tolerance[0, -1] ** 2
        primal = (data.triangle(0) / tolerance).T[None]
        primal, _, rank = _project_out(primal, 1, 1) if layout.intercept else (primal[:, 1:], 0, np.zeros(1, int))
        # A ridge as small as the tolerance makes R invertible where columns explain one another.
        width = data.width - 1
        aliased = np.setdiff1d(np.arange(width), linalg.independent(primal[0, :-1].T, np.ones(width)))
        ridge = np.eye(width + 1)[aliased]
        factor = linalg.upper_factor(np.vstack([primal[0].T, ridge, np.zeros((1, width + 1))]))
        inverse = np.linalg.inv(factor[:width, :width])
        condition = 1 + np.linalg.norm(inverse, axis=1) @ (data.norms[0] / tolerance)[1:-1]
        self.margin, self.nullity = 16 * np.finfo(float).eps * condition * data.norms[0, -1], len(aliased)
        signed = np.flatnonzero(signs[1:])
        self.signed = layout.owner[1:][signed]
        self.own_variance = 0 if self.nullity else 1 / linalg.dots(primal[0, signed], primal[0, signed])
        dual = np.vstack([inverse, inverse[signed] * signs[1:][signed, None], factor[:width, -1]])[None]
        for _, columns in layout.by_width(np.arange(len(layout.widths))):
            dual[0, columns - 1] = np.linalg.qr(inverse[columns - 1].swapaxes(1, 2))[0].swapaxes(1, 2)
        self.overlap = np.linalg.eigvalsh(dual[0, :width] @ dual[0, :width].T).max(initial=1)

        def ordered(order: np.ndarray) -> Nodes:
            self.widths = layout.widths[order]
            columns = np.argsort(np.argsort(order)[layout.owner[1:]], kind="stable")
            stacks = (np.hstack([stack[:, columns], stack[:, width:]]) for stack in (primal, dual))
            return Nodes(order[None], *stacks, rank, np.zeros(1, int), factor[-1:, -1] ** 2 * self.unit)  # type: ignore[call-arg]

        # Only candidates of one width can change places later. A wide one left free blurs the bound on the rank.
        costs = self.costs(plain := ordered(np.arange(len(layout.widths))))[0, 0]
        variance = self.rss(plain) / data.nobs[0]
        self.root = ordered(np.lexsort([-costs - _PER_COLUMN * variance * layout.widths, ~settled]))

    def rss(self, nodes: Nodes) -> np.ndarray:
        """Of the models taken."""
        return np.maximum(linalg.dots(nodes.primal[:, -1], nodes.primal[:, -1]) * self.unit, self.floor)

    def costs(self, nodes: Nodes) -> np.ndarray:
        """What dropping each free candidate alone would add to `least`, and the least that it adds beside any
        others: (2, nodes, places)."""
        widths, dual = self._widths(nodes), nodes.dual
        starts = np.cumsum(widths) - widths
        products, lengths = _along_each(dual[:, : widths.sum()], dual[:, -1])
        costs, shares = (products**2 / lengths)[:, starts], np.add.reduceat(products**2, starts, axis=1) / self.overlap
        for width in set(widths.tolist()) - {1}:
            places = np.flatnonzero(widths == width)
            blocks = dual[:, np.column_stack([starts[places, None] + np.arange(width), np.full(len(places), -1)])]
            costs[:, places] = _project_out(blocks.reshape(-1, *blocks.shape[2:]), width, 0)[1].reshape(len(dual), -1)
        return np.array([costs, shares]) * self.unit

    def bounds(
        self, nodes: Nodes, costs: np.ndarray, taken: np.ndarray, dropped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least residual sum of squares and rank of a model with 1, 2, ... more candidates: (nodes, places).

        `taken` and `dropped` say which of `signed` are in every such model, and in none.
        """
        alone, shares = np.sort(costs, axis=2)
        added = np.zeros(alone.shape)
        added[:, :-1] = np.maximum(alone, shares.cumsum(axis=1))[:, -2::-1]
        if len(self.signed):
            # A coefficient with the wrong sign must get to 0 at least, which costs its square over its variance.
            # If it stays in, dropping others moves it only by the part of that variance that they bring.
            coef, variance = _along_each(nodes.dual[:, -1 - len(self.signed) : -1], nodes.dual[:, -1])
            movable = np.maximum(variance - taken * self.own_variance, 0) + variance / linalg.DELICATE
            cost = np.where((coef < 0) & ~dropped, coef**2 / movable, 0)
            added = np.maximum(added, cost.max(axis=1, keepdims=True) * self.unit)
        rss = np.maximum(np.sqrt(nodes.least[:, None] + added) - self.margin, 0) ** 2
        columns = np.cumsum(np.sort(self._widths(nodes))) + (nodes.aliased - self.nullity)[:, None]
        return np.maximum(rss, self.floor), nodes.rank[:, None] + np.maximum(columns, 0)

    def split(self, nodes: Nodes, which: np.ndarray, urgency: np.ndarray) -> tuple[np.ndarray, Nodes, Nodes]:
        """The most urgent candidate of each of these nodes, and the nodes that take it and that drop it."""
        widths, each = self._widths(nodes), np.arange(len(which))[:, None]
        width, place = widths[0], np.where(widths == widths[0], urgency, -1).argmax(axis=1)[:, None]
        free, primal, dual, rank, aliased, least = (part[which] for part in nodes)
        first, own = np.arange(width), (np.cumsum(widths) - widths)[place] + np.arange(width)
        for stack, front, chosen in ((primal, first, own), (dual, first, own), (free, first[:1], place)):
            stack[each, front], stack[each, chosen] = stack[each, chosen], stack[each, front]
        primal, dual = _shortened(primal), _shortened(dual)
        taken, _, gained = _project_out(primal, width, 1)
        dropped, lost, _ = _project_out(dual, width, 0)
        return (
            free[:, 0],
            Nodes(free[:, 1:], taken, dual[:, width:], rank + gained, aliased + width - gained, least),
            Nodes(free[:, 1:], primal[:, width:], dropped, rank, aliased, least + lost * self.unit),
        )

    def _widths(self, nodes: Nodes) -> np.ndarray:
        return self.widths[len(self.widths) - nodes.free.shape[1] :]


def _project_out(stack: np.ndarray, count: int, tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The later vectors less the first `count`, the squared length that the last one loses, and the rank of those."""
    lost, rank = np.zeros(len(stack)), np.zeros(len(stack), int)
    for _ in range(count):
        pivot, stack = stack[:, 0], stack[:, 1:]
        length = linalg.dots(pivot, pivot)
        counts = length > tolerance
        along = (stack @ pivot[:, :, None])[:, :, 0] * (counts / np.where(counts, length, 1))[:, None]
        shadow = np.einsum("mi,mj->mij", along, pivot)
        stack = np.subtract(stack, shadow, out=shadow)
        lost, rank = lost + along[:, -1] ** 2 * length, rank + counts
    return stack, lost, rank


def _shortened(stack: np.ndarray) -> np.ndarray:
    """A few long vectors in a basis of their own."""
    return (
        linalg.upper_factor(stack.swapaxes(1, 2)).swapaxes(1, 2) if stack.shape[2] > 3 * stack.shape[1] + 4 else stack
    )


def _along_each(stack: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's product with `target`, and its squared length, or 1 if it has none."""
    length = linalg.dots(stack, stack)
    return (stack @ target[:, :, None])[:, :, 0], np.where(length > 0, length, 1)


def coefficients_of(data: ModelData, layout: Layout, inside: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Of some subsets (subsets, candidates), as (subsets, width). A column that earlier ones explain has none."""
    kept = layout.columns_inside(inside) & (data.norms > data.tolerance)[0, :-1]
    for subset in np.flatnonzero(kept.sum(axis=1) > rank):
        kept[subset] = least_squares(data, 0, np.flatnonzero(kept[subset])).kept[0]
    models = Compact.of(np.zeros(len(kept), int), kept)
    return models.spread(newton.projected(data, models, -1), data.width)
