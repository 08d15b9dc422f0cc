"""What a scorer fits on.

Every kernel works on a stack of *lanes*: versions of the data that share one matrix and differ in how often
each row counts. A plain search has one lane; each fold or resample is another.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.spans import Sums, sum_over_rows

# A column is explained by others when this share of its length is left. NIST's Filip leaves 5e-8.
_RANK_TOLERANCE = 1e-9
_ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class ModelData:
    matrix: np.ndarray
    """Ones, the terms' columns, and the response: (rows, width + 1), each column less its `shift`."""
    shift: np.ndarray
    counts: np.ndarray | None = None
    """How often each lane has each row: (lanes, rows). None is one lane with each row once."""
    precision: np.ndarray | None = None
    clusters: np.ndarray | None = None
    _triangles: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def with_counts(self, counts: np.ndarray) -> "ModelData":
        return replace(self, counts=counts.astype(float, copy=False))

    @property
    def rows(self) -> int:
        return len(self.matrix)

    @property
    def width(self) -> int:
        return self.matrix.shape[1] - 1

    @property
    def lanes(self) -> int:
        return 1 if self.counts is None else len(self.counts)

    @property
    def y(self) -> np.ndarray:
        return self.matrix[:, -1]

    @cached_property
    def weights(self) -> np.ndarray | None:
        if self.precision is None:
            return self.counts
        return self.precision[None] if self.counts is None else self.counts * self.precision

    def weights_of(self, lanes: np.ndarray, rows: slice | np.ndarray = slice(None)) -> np.ndarray | None:
        """Weights that broadcast against (len(lanes), rows)."""
        if self.weights is None:
            return None
        return self.weights[:, rows] if self.lanes == 1 else self.weights[:, rows][lanes]

    @cached_property
    def nobs(self) -> np.ndarray:
        return np.array([float(self.rows)]) if self.counts is None else self.counts.sum(axis=1)

    @cached_property
    def log_precision(self) -> np.ndarray:
        """The sum of the log precision weights in each lane."""
        if self.precision is None:
            return np.zeros(self.lanes)
        logs = np.log(self.precision)
        return np.array([logs.sum()]) if self.counts is None else self.counts @ logs

    @cached_property
    def gram(self) -> np.ndarray:
        """The weighted cross-products of all columns, response included: (lanes, width + 1, width + 1)."""

        def of_span(span: range) -> Sums:
            rows = slice(span.start, span.stop)
            return (linalg.cross_products(self.matrix[rows], None if self.weights is None else self.weights[:, rows]),)

        (gram,) = sum_over_rows(of_span, self.rows, self.lanes * self.width**2)
        if not np.isfinite(linalg.diagonals(gram)).all():
            raise StepwiseError("Some values are too large to square (past about 1e150). Rescale those columns.")
        return gram

    @cached_property
    def norms(self) -> np.ndarray:
        return np.sqrt(linalg.diagonals(self.gram))

    @cached_property
    def tolerance(self) -> np.ndarray:
        """The length below which what is left of each column is rounding noise: (lanes, width + 1)."""
        return _RANK_TOLERANCE * self.norms + _ROUNDING * np.abs(self.shift) * self.norms[:, :1]

    def triangle(self, lane: int) -> np.ndarray:
        """A few rows with the lane's cross-products, exact enough to judge rank by."""
        if lane not in self._triangles:
            weights = None if self.weights is None else self.weights[lane]
            self._triangles[lane] = linalg.triangle(self.matrix, weights, slice(None))
        return self._triangles[lane]

    def independent(self, lane: int, columns: np.ndarray) -> np.ndarray:
        """Those of `columns` that the ones before them do not explain."""
        return columns[linalg.independent(self.triangle(lane)[:, columns], self.tolerance[lane, columns])]

    def whitener(self, lane: int, columns: np.ndarray) -> np.ndarray:
        """The matrix that turns these independent columns into orthonormal ones."""
        return np.linalg.inv(linalg.upper_factor(self.triangle(lane)[:, columns]))


def linear_predictor(matrix: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """(models, rows) from coefficients (models, width), reading only the columns in use."""
    used = np.flatnonzero(coef.any(axis=0))
    if 3 * len(used) > coef.shape[1] or len(coef) > 8:
        return coef @ matrix[:, : coef.shape[1]].T
    predictor = np.empty((len(coef), len(matrix)))
    for rows in linalg.blocks(len(matrix), 4096):
        predictor[:, rows] = coef[:, used] @ linalg.take_columns(matrix, rows, used)
    return predictor
