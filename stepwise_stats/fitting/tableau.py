"""A stack of symmetric matrices under updates of low rank.

One update of a large matrix costs a pass over its memory, and a few dozen together cost little more. So they are held
back until all of it is needed. A step on single columns needs only the diagonal, the last row and its pivot's row.
"""

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.spans import one_thread

# The entries of a matrix whose update pays for a call of BLAS, and for holding it back; and the rows held at most.
_WORTH_A_CALL, _WORTH_HOLDING, _MOST_HELD = 600, 100_000, 32


class Tableau:
    def __init__(self, matrices: np.ndarray) -> None:
        """Takes over `matrices` (lanes, size, size). `diagonal` and `last`, its last rows, are always up to date."""
        self._stored, self.diagonal, self.last = matrices, linalg.diagonals(matrices), matrices[:, -1]
        holds = len(matrices) == 1 and matrices.size > _WORTH_HOLDING
        self._held, self._count = np.empty((2, _MOST_HELD * holds, matrices.shape[2])), 0

    def whole(self) -> np.ndarray:
        if self._count:
            diagonal = self.diagonal.copy()
            self._subtract(np.zeros(1, int), *self._held[:, None, : self._count])
            self.diagonal[:], self._count = diagonal, 0
        return self._stored

    def rows(self, lanes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(lanes, columns, size), from `columns` (lanes, columns)."""
        rows = self._stored[lanes[:, None], columns]
        if self._count:
            (left, right), own = self._held[:, : self._count], columns[0]
            rows[0] -= left[:, own].T @ right
            rows[0, np.arange(len(own)), own] = self.diagonal[0, own]
        return rows

    def update(self, lanes: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        """Subtract left' right, where both are (lanes, rank, size)."""
        if self._count + left.shape[1] > self._held.shape[1]:
            self.whole()
            self._subtract(lanes, left, right)
            return
        self.last[0, :-1] -= left[0, :, -1] @ right[0, :, :-1]
        self._stored[0, :, -1] = self.last[0]
        self.diagonal -= linalg.dots(left[0].T, right[0].T)
        start, self._count = self._count, self._count + left.shape[1]
        self._held[:, start : self._count] = left[0], right[0]
        self._held[:, :, -1] = 0

    def put(self, lanes: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> None:
        """Replace these rows, and the columns that mirror them."""
        self._stored[lanes[:, None], columns] = self._stored[lanes[:, None], :, columns] = rows
        if self._count:
            self._held[:, :, columns[0]] = 0

    def _subtract(self, lanes: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        """Without a temporary as large as the matrices."""
        size = right.shape[2] ** 2
        if size < _WORTH_A_CALL or len(lanes) * size <= linalg.CACHED:
            self._stored[lanes] -= left.transpose(0, 2, 1) @ right
            return
        from scipy.linalg.blas import dgemm

        with one_thread():
            for lane, own_left, own_right in zip(lanes.tolist(), left, right, strict=True):
                dgemm(-1, own_right.T, own_left.T, 1, self._stored[lane].T, trans_b=True, overwrite_c=True)
