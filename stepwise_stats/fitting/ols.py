"""Least squares by the sweep operator. After one pass over the data, no step costs anything in the rows.

For a model S, with G the cross-products of the columns and the response scaled to a unit diagonal, the tableau is

    A[S, S] = -inv(G[S, S])      A[S, j] = the coefficients of j on S      A[i, j] = residual cross-products

so A[y, y] is the residual sum of squares, and moving a block K in or out changes it by
-A[y, K] inv(A[K, K]) A[K, y]. That scores every move at once. Where a pivot shows that rounding has begun to
tell, the tableau is rebuilt from a QR factor instead of swept, and a doubtful move is fitted on its own.
"""

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.linalg import DELICATE
from stepwise_stats.fitting.protocol import Fits, Layout, Moves
from stepwise_stats.fitting.tableau import Tableau


def least_squares(data: ModelData, lane: int, columns: np.ndarray) -> Fits:
    """One model by QR. Of columns that explain one another, the later are dropped."""
    kept = data.independent(lane, columns)
    rank = len(kept)
    factor = linalg.upper_factor(data.triangle(lane)[:, np.append(kept, -1)])
    coef = np.linalg.solve(factor[:rank, :rank], factor[:rank, -1])
    rss = max(float((factor[rank:, -1] ** 2).sum()), data.tolerance[lane, -1] ** 2)
    return Fits.one(lane, rss, kept, coef, data.width)


def full_model(data: ModelData, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """The residual sum of squares and the rank of the model with every column, in each lane."""
    first = int(not intercept)
    rss, rank = np.zeros(data.lanes), np.full(data.lanes, data.width - first)
    sound = np.zeros(data.lanes, bool)
    if data.width < data.rows:
        pivots = linalg.diagonals(linalg.cholesky(data.gram[:, first:, first:]))
        sound = (pivots**2 * DELICATE > data.norms[:, first:] ** 2).all(axis=1)
        rss = pivots[:, -1] ** 2
    for lane in np.flatnonzero(~sound).tolist():
        fit = least_squares(data, lane, np.arange(first, data.width))
        rss[lane], rank[lane] = fit.deviance[0], fit.rank[0]
    return rss, rank


class OlsScorer:
    def __init__(self, data: ModelData, layout: Layout, inside: np.ndarray) -> None:
        self.data, self.layout = data, layout
        self.live = data.norms[:, :-1] > data.tolerance[:, :-1]
        self.scale = np.where(data.norms > 0, data.norms, 1.0)
        unit = (data.norms > data.tolerance) / self.scale
        scaled = np.multiply(data.gram, unit[:, :, None], order="C")
        self.tableau = Tableau(np.multiply(scaled, unit[:, None, :], out=scaled))
        self.total, self.floor = self.scale[:, -1] ** 2, data.tolerance[:, -1] ** 2
        self.units = self.scale[:, -1:] / self.scale[:, :-1]
        self.columns = layout.columns_inside(inside) & self.live
        self.swept = np.zeros_like(self.columns)
        self.delicate = np.zeros(data.lanes, bool)
        lanes, sizes = np.arange(data.lanes), self.columns.sum(axis=1)
        for size in np.unique(sizes[sizes > 0]):
            alike = lanes[sizes == size]
            self._sweep(alike, np.nonzero(self.columns[alike])[1].reshape(-1, size), np.ones(len(alike), bool))
        self._settle(lanes)

    def fit(self, lane: int, columns: np.ndarray) -> Fits:
        return least_squares(self.data, lane, columns)

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        count, lanes = len(moves.lanes), moves.lanes
        detail = slice(None if coefficients else 0)
        now = self.current
        fits = Fits(lanes, now.deviance[lanes], now.rank[lanes], now.coef[lanes, detail], now.kept[lanes, detail])
        doubtful = np.zeros(count, bool)
        with np.errstate(all="ignore"):
            for which, columns in self.layout.by_width(moves.candidates):
                doubtful[which] = self._weigh_blocks(fits, which, columns, moves.adding[which])
        for move in doubtful.nonzero()[0]:
            without, with_it = self.layout.nested(self.columns[lanes[move]], moves.candidates[move])
            fits.put([move], self.fit(lanes[move], with_it if moves.adding[move] else without))
        return fits

    def bound(self, moves: Moves, by_a_pass: bool) -> None:
        return None

    def take(self, moves: Moves) -> None:
        for which, columns in self.layout.by_width(moves.candidates):
            lanes, adding = moves.lanes[which], moves.adding[which]
            self.columns[lanes[:, None], columns] = adding[:, None] & self.live[lanes[:, None], columns]
            self._sweep(lanes, columns, adding)
        self._settle(moves.lanes)

    def _block(self, lanes: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pivot block of each move, and which of its columns are not explained already."""
        pivots = self.tableau.diagonal[lanes[:, None], columns]
        active = pivots != 0
        if columns.shape[1] == 1:
            return (pivots + ~active)[:, :, None], active
        return linalg.submatrices(self.tableau.whole(), lanes, columns, active), active

    def _weigh_blocks(
        self, fits: Fits, which: np.ndarray | slice, columns: np.ndarray, adding: np.ndarray
    ) -> np.ndarray:
        """Update `fits` for moves of one width. Returns which are doubtful."""
        lanes, before = fits.lanes[which], fits.deviance[which]
        rows = lanes[:, None]
        block, active = self._block(lanes, columns)
        cross = self.tableau.last[rows, columns] * active
        if columns.shape[1] == 1:
            shift, doubtful = cross / block[:, 0], np.zeros(len(lanes), bool)
        else:
            solved = linalg.solve_definite(block, np.concatenate([cross[:, :, None], linalg.identities(block)], axis=2))
            shift, doubtful = solved[:, :, 0], _is_delicate(block, solved[:, :, 1:])
        after = before - (cross * shift).sum(axis=1) * self.total[lanes]
        doubtful |= after * DELICATE < before
        if self.aliased.any():
            # Removing a column may bring back one that it explained.
            suspects = np.flatnonzero(~adding & self.aliased[lanes])
            links = np.abs(self.tableau.whole()[rows[suspects], columns[suspects], :-1]).max(axis=1, initial=0)
            doubtful[suspects] |= ((links > 1e-10) & (self.columns & ~self.swept)[lanes[suspects]]).any(axis=1)
        fits.deviance[which] = np.maximum(after, self.floor[lanes])
        fits.rank[which] += np.where(adding, 1, -1) * active.sum(axis=1)
        if fits.coef.shape[1]:
            moved = np.arange(len(fits.lanes))[which][:, None]
            change = -np.einsum("mk,mkp->mp", shift, self.tableau.whole()[rows, columns, :-1]) * self.swept[lanes]
            change[np.arange(len(lanes))[:, None], columns] = shift
            fits.coef[which] += change * self.units[lanes]
            fits.coef[moved, columns] *= adding[:, None]
            fits.kept[moved, columns] = adding[:, None] & active
        return doubtful

    def _sweep(self, lanes: np.ndarray, columns: np.ndarray, adding: np.ndarray) -> None:
        rows, each = lanes[:, None], np.arange(len(lanes))[:, None]
        block, active = self._block(lanes, columns)
        pivot_rows = self.tableau.rows(lanes, columns) * active[:, :, None]
        with np.errstate(all="ignore"):
            right = pivot_rows.copy()
            right[each, :, columns] = np.eye(columns.shape[1])
            solved = linalg.solve(block, right)
            inverse = solved[each, :, columns]
            if columns.shape[1] > 1:
                self.delicate[lanes] |= _is_delicate(block, inverse)
            self.tableau.update(lanes, pivot_rows, solved)
            solved *= np.where(adding, 1.0, -1.0)[:, None, None]
            solved[each, :, columns] = -inverse * active[:, :, None]
        self.tableau.put(lanes, columns, solved)
        self.swept[rows, columns] = adding[:, None] & active
        if not active.all():
            self.delicate[lanes] |= (self.live[rows, columns] & ~active).any(axis=1)

    def _settle(self, lanes: np.ndarray) -> None:
        """Rebuild those of these lanes whose sweep cannot be trusted, and read off the models."""
        for lane in lanes[self.delicate[lanes] | self._looks_delicate(lanes)]:
            self._rebuild(lane)
            self.delicate[lane] = self._looks_delicate(np.array([lane]))[0]
        self.aliased = (self.columns != self.swept).any(axis=1)
        self.delicate |= self.aliased
        coef = self.tableau.last[:, :-1] * self.swept * self.units
        rss = np.maximum(self.tableau.diagonal[:, -1] * self.total, self.floor)
        self.current = Fits(np.arange(len(rss)), rss, self.swept.sum(axis=1), coef, self.swept.copy())

    def _looks_delicate(self, lanes: np.ndarray) -> np.ndarray:
        diagonal, swept = self.tableau.diagonal[lanes], self.swept[lanes]
        sizes = np.where(swept, -diagonal[:, :-1], diagonal[:, :-1])
        sound = ((sizes > 1 / DELICATE) & (sizes < DELICATE)) | (sizes == 0)
        coef = np.where(swept, self.tableau.last[lanes, :-1], 0)
        return ~(sound.all(axis=1) & (diagonal[:, -1] > (1 + linalg.dots(coef, coef)) / DELICATE))

    def _rebuild(self, lane: int) -> None:
        kept = self.data.independent(lane, np.flatnonzero(self.columns[lane]))
        reduced = self.data.triangle(lane) / self.scale[lane]
        basis, factor = np.linalg.qr(reduced[:, kept])
        explained = basis.T @ reduced
        residual = reduced - basis @ explained
        residual -= basis @ (basis.T @ residual)
        left = np.sqrt(linalg.dots(residual.T, residual.T)) * self.scale[lane]
        self.swept[lane] = False
        self.swept[lane, kept] = True
        residual[:, (left <= self.data.tolerance[lane]) | np.append(self.columns[lane], False)] = 0
        inverse = np.linalg.inv(factor)
        tableau = self.tableau.whole()[lane]
        tableau[:] = residual.T @ residual
        tableau[kept] = np.linalg.solve(factor, explained)
        tableau[:, kept] = tableau[kept].T
        tableau[np.ix_(kept, kept)] = -inverse @ inverse.T


def _is_delicate(block: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    inflation = linalg.diagonals(block) * linalg.diagonals(inverse)
    return ~((inflation > 0) & (inflation < DELICATE)).all(axis=1)
