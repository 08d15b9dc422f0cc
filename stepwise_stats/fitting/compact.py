"""Many models, each of a few of the data's columns, as arrays that are no wider than the largest model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stepwise_stats.fitting import linalg


@dataclass
class Compact:
    """Whatever goes with the columns, such as coefficients and gradients, is (models, most) too."""

    lanes: np.ndarray
    """(models,)"""
    columns: np.ndarray
    """Each model's columns in order, padded with 0 to one length: (models, most)."""
    active: np.ndarray
    """False on the padding."""

    @staticmethod
    def of(lanes: np.ndarray, kept: np.ndarray) -> "Compact":
        """`kept` marks each model's columns: (models, width)."""
        rank = kept.sum(axis=1)
        active = np.arange(max(1, rank.max(initial=0))) < rank[:, None]
        columns = np.zeros(active.shape, int)
        columns[active] = np.nonzero(kept)[1]
        return Compact(lanes, columns, active)

    def __len__(self) -> int:
        return len(self.lanes)

    def pick(self, which: Any) -> Self:
        return type(self)(*(array[which] for array in vars(self).values()))

    def put(self, which: Any, other: Self) -> None:
        for array, anew in zip(vars(self).values(), vars(other).values(), strict=True):
            array[which] = anew

    def of_lanes(self, values: np.ndarray) -> np.ndarray:
        """Each model's entries of (lanes, width)."""
        return values[self.lanes[:, None], self.columns] * self.active

    def of_models(self, values: np.ndarray) -> np.ndarray:
        """Each model's entries of (models, width)."""
        return values[np.arange(len(self))[:, None], self.columns] * self.active

    def submatrices(self, matrices: np.ndarray) -> np.ndarray:
        """Each model's part of (lanes, width, width), with the identity on the padding."""
        return linalg.submatrices(matrices, self.lanes, self.columns, self.active)

    def spread(self, values: np.ndarray, width: int) -> np.ndarray:
        """(models, most) to (models, width)."""
        dense = np.zeros((len(self), width))
        dense[np.nonzero(self.active)[0], self.columns[self.active]] = values[self.active]
        return dense
