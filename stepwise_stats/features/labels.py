"""Labels as codes into a list of levels. A pandas Categorical takes longer to make than a row takes to score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from stepwise_stats.errors import StepwiseError


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray
    """(rows,), with -1 for a gap."""
    categories: np.ndarray
    """An object array, in patsy's order: a Categorical's own, or else sorted."""
    ordered: bool = False

    @classmethod
    def of(cls, values: Any, name: str = "It") -> "Labels":
        values = getattr(values, "array", values)
        if isinstance(values, pd.Categorical):
            return cls(values.codes, objects(values.categories.tolist()), bool(values.ordered))
        try:
            if len(values) == 1 and isinstance(only := values[0], str):
                return cls(np.zeros(1, int), objects([only]))
            codes, found = pd.factorize(values.to_numpy() if type(values) is pd.arrays.NumpyExtensionArray else values)
        except (TypeError, NotImplementedError):
            raise StepwiseError(f"{name} holds lists or other containers.", "Give one value a cell.") from None
        levels = found.tolist()
        order = sorted(range(len(levels)), key=lambda i: _sort_key(levels[i]))
        return cls(np.append(np.argsort(order), -1)[codes], objects([levels[i] for i in order]))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return objects([*self.categories, np.nan])[self.codes]

    @property
    def are_truths(self) -> bool:
        return types.infer_dtype(self.categories) == "boolean"

    def present(self) -> list[Any]:
        """The levels that occur."""
        return self.categories[np.unique(self.codes[self.codes >= 0])].tolist()

    def commonest(self, counts: np.ndarray | None) -> int:
        """Its code. A tie goes to the level that occurs first, so that no name decides it."""
        sizes = np.bincount(self.codes, counts)
        return int(self.codes[np.argmax((sizes == sizes.max())[self.codes])])

    def filled(self, level: Any) -> "Labels":
        known = self.categories.tolist()
        known += [] if level in known else [level]
        return Labels(np.where(self.codes < 0, known.index(level), self.codes), objects(known), self.ordered)

    def among(self, levels: Sequence[Any]) -> np.ndarray:
        """Each row's position among `levels`, or -1. The code 2 is the level 2.0 or "2" too."""
        position: dict[Any, int] = {spelling(level): i for i, level in enumerate(levels)}
        position |= {level: i for i, level in enumerate(levels)}
        found = [position.get(label, position.get(spelling(label), -1)) for label in self.categories]
        return np.array([*found, -1])[self.codes]

    def to_series(self) -> pd.Series:
        if self.ordered:
            return pd.Series(pd.Categorical.from_codes(self.codes, self.categories.tolist(), ordered=True))
        return pd.Series(np.asarray(self)).infer_objects()


def objects(items: Sequence[Any]) -> np.ndarray:
    """One element an item, even if that is a tuple."""
    return np.fromiter(items, object, len(items))


def spelling(level: Any) -> str:
    """One spelling for 2, 2.0 and "2"."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def plain(level: Any) -> str | float | bool:
    """A level as JSON, SQL and a reader can take it: an interval or a date becomes its text."""
    level = level.item() if isinstance(level, np.number | np.bool_) else level
    return level if type(level) in (str, int, bool) or (type(level) is float and np.isfinite(level)) else str(level)


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_number = isinstance(level, int | float | np.integer | np.floating | np.bool_)
    return (not is_number, level if is_number else str(level))
