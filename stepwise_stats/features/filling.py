"""What stands in for a missing value under missing="flag"."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stepwise_stats.features.columns import Column
from stepwise_stats.features.repeats import order_statistics

MISSING_LEVEL = "(missing)"
FEWEST_TO_FLAG = 10


@dataclass(frozen=True)
class Fill:
    value: Any
    rows: int
    """How many of the fitted rows it filled."""
    indicator: bool = False
    """Whether the terms of this number carry a column that marks the filled rows."""

    @classmethod
    def learn(cls, column: Column, gaps: np.ndarray, counts: np.ndarray | None) -> "Fill":
        present, weights = column.values[~gaps], None if counts is None else counts[~gaps]
        rows = int(gaps.sum() if counts is None else counts[gaps].sum())
        if column.kind == "number":
            return cls(_median(present, weights), rows, indicator=rows >= FEWEST_TO_FLAG)
        return cls(MISSING_LEVEL if rows >= FEWEST_TO_FLAG else present.categories[present.commonest(weights)], rows)

    def spell(self, column: str) -> str:
        """The same filling as code for a statsmodels formula."""
        if not self.rows:
            return column
        value = self.value.item() if isinstance(self.value, np.generic) else self.value
        return f"{column}{'.astype(object)' if isinstance(value, str) else ''}.fillna({value!r})"


def _median(values: np.ndarray, counts: np.ndarray | None) -> float:
    if counts is None:
        return float(np.median(values.astype(float, copy=False)))
    middle = (counts.sum() - 1) / 2
    return float(order_statistics(values, counts, [np.floor(middle), np.ceil(middle)]).astype(float).mean())
