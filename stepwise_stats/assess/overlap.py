"""Which values of one column can go with the rest of a row.

Each column is cut into cells: its levels, or up to ten groups of a number. Two cells of different columns cannot go
together if no row has both, although five or more would if the columns were unrelated.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import read
from stepwise_stats.features.design import Design
from stepwise_stats.features.drivers import Drivers

_EXPECTED, _MOST_GROUPS, _ROWS_IN_A_PAIR = 5, 10, 10


@dataclass(frozen=True, eq=False)
class Cells:
    """Of one column. Its gaps are the last cell."""

    values: np.ndarray
    """Numbers, or positions among the `levels` with -1 for a gap."""
    levels: list[Any] | None
    edges: np.ndarray

    @classmethod
    def of(cls, design: Design, drivers: Drivers, name: str) -> "Cells":
        readings = [(ref, kind) for ref, kind in drivers.kinds.items() if ref.column == name]
        ref, kind = max(readings, key=lambda reading: reading[1] == "label")
        values = read(drivers.column(name), ref, kind).values
        if kind == "label":
            # A sample may lack some levels.
            whole = read(drivers.described(name)[0], ref, kind).values if design.rows.whole else values
            codes = values.among(whole.categories.tolist()) if design.rows.whole else values.codes
            return cls(codes, whole.categories.tolist(), np.arange(len(whole.categories) - 1))
        numbers = values.astype(float) if kind == "number" else pd.Series(values).rank().to_numpy()
        known = ~np.isnan(numbers)
        groups = int(np.clip((design.rows.nobs / _ROWS_IN_A_PAIR) ** 0.5, 2, _MOST_GROUPS))
        edges, position = np.unique(numbers[known], return_inverse=True)
        if len(edges) > groups:
            below = np.bincount(position, None if design.rows.counts is None else design.rows.counts[known]).cumsum()
            edges = np.unique([*edges[below.searchsorted(below[-1] * np.arange(1, groups) / groups)], edges[-1]])
        return cls(numbers, None, edges[:-1])

    @property
    def count(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def codes(self) -> np.ndarray:
        return self.values % self.count if self.levels is not None else self.holding(self.values)

    def holding(self, value: Any) -> Any:
        """The cell of a level, of a number or of each of many numbers."""
        if self.levels is not None:
            return self.count - 1 if pd.isna(value) else self.levels.index(value)
        return np.where(np.isnan(value), self.count - 1, self.edges.searchsorted(value))


class Overlap:
    def __init__(self, design: Design, drivers: Drivers, columns: list[str]) -> None:
        self.cells = {name: Cells.of(design, drivers, name) for name in columns}
        self._counts = design.rows.counts

    def barriers(self, name: str) -> dict[str, np.ndarray]:
        """For each other column that rules something out, the pairs that it bars: (cells of `name`, its cells)."""
        own, found = self.cells[name], {}
        for partner, other in self.cells.items():
            if partner != name:
                pairs = own.codes.astype(np.intp) * other.count + other.codes
                seen = np.bincount(pairs, self._counts, own.count * other.count).reshape(own.count, -1)
                barred = (seen == 0) & (np.outer(seen.sum(axis=1), seen.sum(axis=0)) >= _EXPECTED * seen.sum())
                if barred.any():
                    found[partner] = barred
        return found
