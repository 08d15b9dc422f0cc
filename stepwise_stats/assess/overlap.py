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
from stepwise_stats.features.repeats import order_statistics

_EXPECTED, _MOST_GROUPS, _ROWS_IN_A_PAIR = 5, 10, 10
# Rows that usually settle a question which the rest could not reopen.
_GLANCE = 5000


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
        present, counts = numbers[known], None if design.rows.counts is None else design.rows.counts[known]
        if len(np.unique(present[:_GLANCE])) > groups or len(edges := np.unique(present)) > groups:
            places = (len(present) if counts is None else counts.sum()) * np.arange(1, groups + 1) / groups
            edges = np.unique(order_statistics(present, counts, np.ceil(places) - 1))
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
        below = sum((np.greater(value, edge) for edge in self.edges), np.zeros(np.shape(value), np.uint8))
        return np.where(np.isnan(value), np.uint8(self.count - 1), below)

    @cached_property
    def occupied(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.codes))


class Overlap:
    def __init__(self, design: Design, drivers: Drivers, columns: list[str]) -> None:
        self.cells = {name: Cells.of(design, drivers, name) for name in columns}
        self._counts = design.rows.counts

    def barriers(self, name: str) -> dict[str, np.ndarray]:
        """For each other column that rules something out, the pairs that it bars: (cells of `name`, its cells)."""
        own, found = self.cells[name], {}
        step = 1 + len(own.values) // _GLANCE
        for partner, other in self.cells.items():
            if partner != name:
                seen = self._crossed(own, other, step)
                if seen[np.ix_(own.occupied, other.occupied)].all():
                    continue
                seen = self._crossed(own, other, 1) if step > 1 else seen
                barred = (seen == 0) & (np.outer(seen.sum(axis=1), seen.sum(axis=0)) >= _EXPECTED * seen.sum())
                if barred.any():
                    found[partner] = barred
        return found

    def _crossed(self, one: Cells, other: Cells, step: int) -> np.ndarray:
        """The size of each pair of cells, in every `step`th row."""
        pairs = one.codes[::step].astype(np.intp) * other.count + other.codes[::step]
        counts = None if self._counts is None else self._counts[::step]
        return np.bincount(pairs, counts, one.count * other.count).reshape(one.count, -1)
