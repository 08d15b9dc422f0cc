"""Dense linear algebra that the kernels share."""

from collections.abc import Iterator

import numpy as np

# Cross-products lose digits in proportion to the variance inflation, so past this they give way to QR.
DELICATE = 1e6
# The numbers in a working array that stays in cache, and in one that merely stays modest.
CACHED, MODEST = 2**15, 2**21
# Columns from which picking rows out costs less than multiplying them.
_WORTH_PICKING_ROWS = 25
# Until it has freed one large array, glibc returns each temporary to the system, and the next faults it back in.
np.empty(MODEST)


def blocks(whole: int | range, size: int) -> Iterator[slice]:
    span, size = range(whole) if isinstance(whole, int) else whole, max(1, size)
    return (slice(start, min(start + size, span.stop)) for start in range(span.start, span.stop, size))


def cross_products(matrix: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """X'WX for each row of `weights` (lanes, rows), as (lanes, columns, columns)."""
    width = matrix.shape[1]
    if weights is None:
        return (matrix.T @ matrix)[None]
    products = np.zeros((len(weights), width, width))
    if len(weights) > width:
        # With many lanes it pays to multiply the pairs of columns once.
        upper, lower = np.triu_indices(width)
        pairs = np.zeros((len(weights), len(upper)))
        for rows in blocks(len(matrix), max(64, 4 * CACHED // len(upper))):
            pairs += weights[:, rows] @ (matrix.T[upper, rows] * matrix.T[lower, rows]).T
        products[:, upper, lower] = products[:, lower, upper] = pairs
        return products
    size = max(1024, 2 * CACHED // width)
    if width >= _WORTH_PICKING_ROWS and (alike := _weighed_alike(weights)):
        for group in alike:
            parts = (matrix.T[:, group[some]] for some in blocks(len(group), size))
            products += weights[:, group[0], None, None] * sum(part @ part.T for part in parts)
        return products
    for rows in blocks(len(matrix), size):
        for product, root in zip(products, np.sqrt(weights[:, rows]), strict=True):
            counted = np.flatnonzero(root) if width >= 4 * _WORTH_PICKING_ROWS and not root.all() else slice(None)
            weighted = matrix[rows].T[:, counted] * root[counted]
            product += weighted @ weighted.T
    return products


def _weighed_alike(weights: np.ndarray) -> list[np.ndarray]:
    """The rows of each pattern of weights across the lanes, if there are few patterns, as there are for folds."""
    groups: list[np.ndarray] = []
    left = np.ones(weights.shape[1], bool)
    while left.any() and len(weights) > 1 and weights.shape[1] >= 1000:
        group = np.flatnonzero((weights == weights[:, [left.argmax()]]).all(axis=0))
        if len(group) < 0.02 * np.count_nonzero(left) or len(groups) > len(weights):
            break
        groups.append(group)
        left[group] = False
    return [] if left.any() else groups


def upper_factor(matrices: np.ndarray) -> np.ndarray:
    """The R of QR."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def independent(reduced: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """The positions of the columns that the ones before them do not explain to within their `tolerance`.

    This is the one definition of rank.
    """
    kept, waiting = [np.empty(0, int)], np.arange(reduced.shape[1])
    while True:
        alive = np.sqrt(np.einsum("ij,ij->j", reduced, reduced)) > tolerance[waiting]
        if not alive.any():
            return np.concatenate(kept)
        waiting, reduced = waiting[alive], upper_factor(reduced[:, alive])
        pivots = np.abs(reduced.diagonal())
        sound = int(np.append(pivots > tolerance[waiting[: len(pivots)]], False).argmin())
        kept.append(waiting[:sound])
        waiting, reduced = waiting[sound:], reduced[sound:, sound:]
        if len(reduced):
            waiting, reduced = waiting[1:], reduced[:, 1:]


def solve(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a stack of systems, with NaN for each that is singular."""
    if matrices.shape[-1] == 1:
        return right / matrices
    try:
        return np.linalg.solve(matrices, right)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(right.shape, np.nan)
        return np.concatenate([solve(matrices[half], right[half]) for half in _halves(len(matrices))])


def solve_definite(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`solve` for definite matrices. Many tiny ones are eliminated together, which saves a call of LAPACK for each."""
    count, size, _ = matrices.shape
    if count < 100 or size > 8:
        return solve(matrices, right)
    work = np.concatenate([matrices, right], axis=2).transpose(1, 2, 0).copy()
    for pivot in range(size):
        row = work[pivot, pivot + 1 :] / work[pivot, pivot]
        work[:, pivot + 1 :] -= work[:, pivot, None] * row
        work[pivot, pivot + 1 :] = row
    return work[:, size:].transpose(2, 0, 1)


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors of a stack, with NaN for each matrix that is not positive definite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(matrices.shape, np.nan)
        return np.concatenate([cholesky(matrices[half]) for half in _halves(len(matrices))])


def are_sound(grams: np.ndarray) -> np.ndarray:
    """Whether each of a stack of cross-products has kept enough digits to solve with."""
    return (diagonals(cholesky(grams)) ** 2 * DELICATE > diagonals(grams)).all(axis=1)


def _halves(count: int) -> tuple[slice, slice]:
    return slice(count // 2), slice(count // 2, None)


def identities(like: np.ndarray) -> np.ndarray:
    return np.eye(like.shape[-1])[None].repeat(len(like), axis=0)


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """A writable view of each matrix's diagonal."""
    return np.einsum("...ii->...i", matrices)


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("mij,mj->mi", matrices, vectors)


def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", left, right)


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right' for stacks of matrices."""
    if left.shape[-2] == right.shape[-2] == 1:
        return dots(left, right)[..., None]
    return left @ right.swapaxes(-1, -2)


def submatrices(matrices: np.ndarray, which: np.ndarray, columns: np.ndarray, active: np.ndarray) -> np.ndarray:
    """`matrices[which[m]]` at `columns[m]`, with the identity wherever `active` is false."""
    picked = matrices[which[:, None, None], columns[:, :, None], columns[:, None, :]]
    if not active.all():
        picked *= active[:, :, None] & active[:, None, :]
        diagonals(picked)[~active] = 1
    return picked
