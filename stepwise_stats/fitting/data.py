"""What a scorer fits on, and the only way to its rows: block by block, through `sum`, `map` and `blocks`.

Every kernel works on a stack of *lanes*: versions of the data that share their columns, and differ in how often each
row counts or in the response. A plain search has one lane; each fold, resample or shuffle is another. Columns that
are learnt from the response differ from lane to lane too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.holdout import Holdout
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.spans import Sums, add, one_thread, sum_over_rows
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.sums import added

# A column is explained by others when its residual norm is this share of its own. NIST's Filip leaves 5e-8.
_RANK_TOLERANCE = 1e-9
_ROUNDING = 16 * np.finfo(float).eps

T = TypeVar("T")
Index = np.ndarray | slice
ALL = slice(None)
_BY_LANE = ("counts", "responses", "own", "extra_df")
_BY_ROW = ("counts", "precision", "clusters", "responses", "periods", "own")


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Part(NamedTuple):
    start: int
    """The position of its first row."""
    rows: Rows
    coded: Holdout


class Block(NamedTuple):
    """Some consecutive rows."""

    data: "ModelData"
    rows: slice

    def columns(self, which: Index, lanes: np.ndarray | int = 0) -> np.ndarray:
        """As (..., columns, rows), each row of it contiguous. A view if `which` is a slice.

        Where lanes have columns of their own, an array of `lanes` is the leading axis.
        """
        own = self.data.own
        if own is None or not isinstance(lanes, np.ndarray):
            return (self.data._matrix.T if own is None else own[lanes])[which, self.rows]
        return own[lanes[:, None], np.arange(own.shape[1])[which], self.rows]

    def runs(self, which: Index, lanes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Each stretch of `lanes` that has the same columns, with those columns."""
        if self.data.own is None:
            return iter([(ALL, self.columns(which))])
        edges, own = [0, *(np.flatnonzero(lanes[1:] != lanes[:-1]) + 1).tolist(), len(lanes)], self.data.own
        part, owners = own[:, :, self.rows], lanes.tolist()
        return ((slice(a, b), part[owners[a], which]) for a, b in pairwise(edges) if a < b)

    def spanning(self, lane: int = 0) -> np.ndarray:
        """All columns as rank and least squares see them, the response last: less their means in any strata."""
        columns, data = self.columns(ALL, lane), self.data
        if data.exposure.strata is not None:
            means, varies = data.kept(f"strata {lane}", lambda: data._within_strata(lane))
            return (columns - means[:, data.exposure.strata[self.rows]]) * varies[:, None]
        if data.responses is not None or data.subtracts_offset:
            return np.vstack([columns[:-1], self.working_y(np.array([lane]))])
        return columns

    def working_y(self, lanes: Index) -> np.ndarray:
        return self.y(lanes) - self.data.exposure.offset_in(self.rows) if self.data.subtracts_offset else self.y(lanes)

    def with_offset(self, predictor: np.ndarray) -> np.ndarray:
        return self.data.exposure.added_to(predictor, self.rows)

    def y(self, lanes: Index) -> np.ndarray:
        return self.data.y_of(lanes, self.rows)

    def weights(self, lanes: Index) -> np.ndarray | None:
        return self.data.weights_of(lanes, self.rows)


@dataclass(frozen=True, eq=False)
class ModelData:
    _matrix: np.ndarray
    """Ones, the terms' columns, and the response: (rows, width + 1), column-major, each column less its `shift`."""
    shift: np.ndarray
    counts: np.ndarray | None = None
    """How often each lane has each row: (lanes, rows). None is each row once."""
    precision: np.ndarray | None = None
    """(rows,)"""
    clusters: np.ndarray | None = None
    """(rows,)"""
    responses: np.ndarray | None = None
    """Each lane's own response, less its shift: (lanes, rows). None is the one that they share."""
    periods: np.ndarray | None = None
    """Codes in the order of time: (rows,)."""
    hac_lags: int | None = None
    own: np.ndarray | None = None
    """Each lane's own matrix, in place of the shared one: (lanes, width + 1, rows)."""
    extra_df: np.ndarray | None = None
    """What each column is charged beyond one degree of freedom, for having been learnt: (lanes, width)."""
    exposure: Exposure = field(default_factory=Exposure)
    subtracts_offset: bool = False
    """Whether the cross-products have the response less the offset, as least squares needs."""
    part: Part | None = None
    """If these rows are one part of partitioned data."""
    _kept: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    is_partitioned: ClassVar[bool] = False

    def kept(self, key: str, make: Callable[[], T]) -> T:
        """Something worked out from this data, once."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def _within_strata(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean in each stratum, and whether it varies about those. The ones and the response stay."""
        columns, strata = self.columns(ALL, lane), self.exposure.strata
        assert strata is not None
        means = np.array([np.bincount(strata, own) for own in columns]) / np.maximum(np.bincount(strata), 1)
        means[[0, -1]] = 0
        left = np.array([np.linalg.norm(own - mean[strata]) for own, mean in zip(columns, means, strict=True)])
        return means, left > _RANK_TOLERANCE * np.sqrt(linalg.dots(columns, columns))

    def with_counts(self, counts: np.ndarray) -> "ModelData":
        return replace(self, counts=counts.astype(float, copy=False))

    def pick(self, lanes: np.ndarray) -> "ModelData":
        """These lanes, which may repeat."""
        return replace(self, **{name: own[lanes] for name in _BY_LANE if (own := getattr(self, name)) is not None})

    def take(self, rows: np.ndarray) -> "ModelData":
        """These rows, which may repeat."""
        taken = {name: own.take(rows, axis=-1) for name in _BY_ROW if (own := getattr(self, name)) is not None}
        return replace(self, _matrix=self._matrix.T.take(rows, axis=1).T, exposure=self.exposure.take(rows), **taken)

    def widened(self, columns: np.ndarray, shift: np.ndarray) -> "ModelData":
        """With its columns at these places among those that `shift` is for, and zeros in the rest."""
        matrix = np.zeros((self.rows, len(shift)), order="F")
        matrix[:, [*columns, -1]] = self._matrix
        return replace(self, _matrix=matrix, shift=shift)

    def whitened(self, lane: int, columns: np.ndarray, whitener: np.ndarray) -> "ModelData":
        """One lane, with `columns @ whitener` in place of the terms' columns."""
        matrix = np.empty((self.rows, len(columns) + 2), order="F")
        matrix[:, 0], matrix[:, -1] = 1, self.y_of(np.array([lane])).ravel()
        np.matmul(whitener.T, self.columns(columns, lane), out=matrix.T[1:-1])
        counts = None if self.counts is None else self.counts[[lane]]
        return ModelData(matrix, np.zeros(len(columns) + 2), counts, self.precision, exposure=self.exposure)

    def fold(self, work: Callable[["ModelData"], T], combine: Callable[[Any, Any], Any] = added) -> T:
        """`work` on each part of the rows that is in memory at once, combined. Here that is all of them."""
        return work(self)

    def derived(self, change: Callable[["ModelData"], "ModelData"]) -> "ModelData":
        """With this change made to each such part."""
        return change(self)

    @property
    def at_hand(self) -> "ModelData":
        """The rows that can be read one by one: all of them, or a sample of partitioned data."""
        return self

    def blocks(self, size: int) -> Iterator[Block]:
        return (Block(self, rows) for rows in linalg.blocks(self.rows, size))

    def sum(self, work: Callable[[Block], Sums], size: int, cost_per_row: float) -> Sums:
        """Add up `work` over blocks of `size` rows, on all cores if that many multiplications are worth it."""

        def of_span(span: range) -> Sums:
            return reduce(add, (work(Block(self, rows)) for rows in linalg.blocks(span, size)))

        return sum_over_rows(of_span, self.rows, cost_per_row)

    def map(self, work: Callable[[Block], np.ndarray], size: int) -> np.ndarray:
        """`work` on each block, joined along its last axis, which runs over the rows."""
        joined = np.empty(0)
        for block in self.blocks(size):
            part = work(block)
            if size >= self.rows:
                return part
            if not block.rows.start:
                joined = np.empty((*part.shape[:-1], self.rows))
            joined[..., block.rows] = part
        return joined

    def columns(self, which: Index, lane: int = 0) -> np.ndarray:
        """Whole columns, as (columns, rows), for handing to another library."""
        return Block(self, ALL).columns(which, lane)

    def predictor(self, coef: np.ndarray, lanes: np.ndarray | None = None) -> np.ndarray:
        """(models, rows) from coefficients (models, width), with any offset."""
        return self.exposure.added_to(self.combined(coef, lanes))

    def combined(self, coef: np.ndarray, lanes: np.ndarray | None = None) -> np.ndarray:
        """These sums of the columns, reading only those in use."""
        if self.own is not None:
            assert lanes is not None
            return stacked([coef[some] @ own for some, own in Block(self, ALL).runs(slice(self.width), lanes)])
        if self.rows * self.width <= linalg.CACHED:
            return coef @ self.columns(slice(self.width))
        used = np.flatnonzero(coef.any(axis=0))
        if 3 * len(used) > self.width or len(coef) > 8:
            return self.map(lambda block: coef @ block.columns(slice(self.width)), self.rows)
        return self.map(lambda block: coef[:, used] @ block.columns(used), 4096)

    @property
    def rows(self) -> int:
        return len(self._matrix)

    @property
    def width(self) -> int:
        return self._matrix.shape[1] - 1

    @cached_property
    def lanes(self) -> int:
        return next((len(array) for array in (self.counts, self.responses) if array is not None), 1)

    @property
    def y(self) -> np.ndarray:
        """The response of lanes that share one, less its shift."""
        assert self.responses is None
        return self._matrix[:, -1]

    def y_of(self, lanes: Index, rows: Index = ALL) -> np.ndarray:
        """A response that broadcasts against (len(lanes), rows)."""
        return self._matrix[rows, -1] if self.responses is None else self.responses[:, rows][lanes]

    @cached_property
    def weights(self) -> np.ndarray | None:
        if self.precision is None:
            return self.counts
        return self.precision[None] if self.counts is None else self.counts * self.precision

    def weights_of(self, lanes: Index, rows: Index = ALL) -> np.ndarray | None:
        """Weights that broadcast against (len(lanes), rows)."""
        if self.weights is None:
            return None
        return self.weights[:, rows] if len(self.weights) == 1 else self.weights[:, rows][lanes]

    @cached_property
    def nobs(self) -> np.ndarray:
        return np.full(self.lanes, float(self.rows)) if self.counts is None else self.counts.sum(axis=1)

    @cached_property
    def events(self) -> np.ndarray:
        """The sum of the response in each lane, by rows and not by their weights."""
        y = self.y_of(ALL)
        return np.atleast_1d(y.sum(axis=-1) if self.counts is None else linalg.dots(y, self.counts))

    @cached_property
    def moments(self) -> np.ndarray:
        """Each lane's weighted sums of the response, its square and the exponent of the offset: (3, lanes)."""
        weights = np.ones((1, self.rows)) if self.weights is None else self.weights
        with np.errstate(over="ignore"):
            values = (y := self.y_of(ALL)), y**2, np.exp(self.exposure.offset_in())
        return np.array([(own * weights).sum(axis=1) + np.zeros(self.lanes) for own in values])

    def total(self, key: str, of_rows: Callable[[np.ndarray, Any], Any]) -> np.ndarray:
        """Each lane's weighted sum of a function of the response and the offset."""

        def summed(part: ModelData) -> np.ndarray:
            if not np.ndim(values := of_rows(part.y_of(ALL), part.exposure.offset_in())):
                return np.zeros(part.lanes)
            return np.zeros(part.lanes) + (values if part.weights is None else values * part.weights).sum(axis=-1)

        return self.kept(key, lambda: self.fold(summed))

    def extra(self, lanes: np.ndarray, kept: np.ndarray) -> np.ndarray | int:
        """What models with these columns (models, width) are charged beyond their rank."""
        return 0 if self.extra_df is None else (self.extra_df[lanes] * kept).sum(axis=1)

    @cached_property
    def log_precision(self) -> np.ndarray:
        """The sum of the log precision weights in each lane."""
        if self.precision is None:
            return np.zeros(self.lanes)
        logs = np.log(self.precision)
        return np.full(self.lanes, logs.sum()) if self.counts is None else self.counts @ logs

    @cached_property
    def gram(self) -> np.ndarray:
        """The weighted cross-products of all columns, response included: (lanes, width + 1, width + 1)."""

        def of_block(block: Block) -> Sums:
            if self.own is not None:
                return (stacked([self._own_gram(block, lane) for lane in range(self.lanes)]),)
            columns, weights = block.columns(ALL) if self.exposure.is_empty else block.spanning(), block.weights(ALL)
            gram = linalg.cross_products(columns.T, weights)
            if self.responses is not None:
                y = block.working_y(ALL)
                weighted = y if weights is None else y * weights
                gram = gram.repeat(self.lanes // len(gram), axis=0)
                gram[:, -1] = gram[:, :, -1] = weighted @ columns.T
                gram[:, -1, -1] = linalg.dots(weighted, y)
            return (gram,)

        (gram,) = self.sum(of_block, self.rows, self.lanes * self.width**2)
        if not np.isfinite(linalg.diagonals(gram)).all():
            raise StepwiseError("Some values are too large to square (past about 1e150). Rescale those columns.")
        return gram

    def _own_gram(self, block: Block, lane: int) -> np.ndarray:
        return linalg.cross_products(block.spanning(lane).T, block.weights(np.array([lane])))

    @cached_property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each column, over all rows: (1, width), or (lanes, width)."""
        columns = (self._matrix.T[None] if self.own is None else self.own)[:, :-1]
        return columns.min(axis=2), columns.max(axis=2)

    @cached_property
    def norms(self) -> np.ndarray:
        return np.sqrt(linalg.diagonals(self.gram))

    @cached_property
    def tolerance(self) -> np.ndarray:
        """The residual norm below which each column is rounding noise: (lanes, width + 1)."""
        return _RANK_TOLERANCE * self.norms + _ROUNDING * np.abs(self.shift) * self.norms[:, :1]

    def upper_factor(self, weighted: Callable[[Block], np.ndarray], width: int) -> np.ndarray:
        """R with R'R = A'A, where `weighted` gives each block of A as (width, rows).

        Householder QR keeps the digits that cross-products lose.
        """
        reduced = np.empty((width, 0))
        with one_thread():
            for block in self.blocks(max(1024, 8 * width)):
                reduced = linalg.upper_factor(np.hstack([reduced, weighted(block)]).T).T
        return reduced.T

    def triangle(self, lane: int) -> np.ndarray:
        """A few rows with the lane's cross-products, exact enough to judge rank by."""

        def weighted(block: Block) -> np.ndarray:
            columns, weights = block.spanning(lane), block.weights(np.array([lane]))
            return columns if weights is None else columns * np.sqrt(weights)

        return self.kept(f"triangle {lane}", lambda: self.upper_factor(weighted, self.width + 1))

    def independent(self, lane: int, columns: np.ndarray) -> np.ndarray:
        """Those of `columns` that the ones before them do not explain."""
        return columns[linalg.independent(self.triangle(lane)[:, columns], self.tolerance[lane, columns])]

    def whitener(self, lane: int, columns: np.ndarray) -> np.ndarray:
        """The matrix that turns these independent columns into orthonormal ones."""
        return np.linalg.inv(linalg.upper_factor(self.triangle(lane)[:, columns]))
