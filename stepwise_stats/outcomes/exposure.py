"""What an outcome is measured against in each row, besides the terms."""

from typing import Any, NamedTuple

import numpy as np

_MATCHED_ROWS, _FEWEST_SETS = 6, 10


class Exposure(NamedTuple):
    """The arrays are (rows,)."""

    offset: np.ndarray | None = None
    """Added to every linear predictor."""
    time: np.ndarray | None = None
    """How long each row was followed. The response then says whether that ended in the event."""
    strata: np.ndarray | None = None
    """Codes from 0 of the groups that have a baseline hazard each."""
    horizon: float | None = None
    """The time by which risks are given."""

    @property
    def is_empty(self) -> bool:
        return self.offset is None and self.time is None

    def matched_sets(self, nobs: float) -> np.ndarray | None:
        """The strata, if they are so small that a fold would seldom have two rows of one to compare."""
        is_small = self.strata is not None and self.strata.max() + 1 >= max(nobs / _MATCHED_ROWS, _FEWEST_SETS)
        return self.strata if is_small else None

    def take(self, rows: Any) -> "Exposure":
        offset, time, strata = (None if array is None else array[rows] for array in self[:3])
        return Exposure(offset, time, strata, self.horizon)

    def offset_in(self, rows: Any = slice(None)) -> np.ndarray | float:
        return 0.0 if self.offset is None else self.offset[rows]

    def added_to(self, predictor: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The offset, in place."""
        if self.offset is not None:
            predictor += self.offset[rows]
        return predictor
