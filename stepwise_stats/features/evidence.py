"""A binned column in a transform's tree: each row gets the weight of evidence of its bin."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.labels import Labels, spelling
from stepwise_stats.features.tree import Input, Namer, Node, literal

FIGURES = ("rows", "events", "rate", "woe", "iv")


@dataclass(frozen=True, eq=False)
class Evidence(Node):
    """Its bins are the stretches between `cuts` (for numbers), then the `groups`, then any bin for gaps."""

    arguments: tuple[Input] = field()
    cuts: np.ndarray = field()
    """Ascending. Each starts a bin."""
    groups: tuple[tuple[Any, ...], ...] = field()
    """The labels of each bin; for numbers, each special code."""
    figures: np.ndarray = field()
    """(FIGURES, bins), on the fitted rows."""

    def __post_init__(self) -> None:
        (column,) = self.arguments
        shaped = self.cuts.ndim == 1 and self.figures.shape == (len(FIGURES), len(self.labels))
        if not isinstance(column, Input) or not shaped or (np.diff(self.cuts) <= 0).any():
            raise TypeError("not bins")

    @property
    def column(self) -> Input:
        return self.arguments[0]

    @property
    def stretches(self) -> list[tuple[float | None, float | None]]:
        """From the first number and below the second. None is an open end."""
        return list(pairwise([None, *self.cuts.tolist(), None])) if self.column.kind == "number" else []

    @property
    def has_gaps(self) -> bool:
        return self.column.ref.keeps_missing

    @property
    def woe(self) -> np.ndarray:
        return self.figures[FIGURES.index("woe")]

    @cached_property
    def labels(self) -> list[str]:
        stretches = [_stretch(*ends) for ends in self.stretches]
        groups = ["= " * bool(stretches) + ", ".join(map(spelling, own)) for own in self.groups]
        labels = [*stretches, *groups, *[MISSING_LEVEL] * self.has_gaps]
        return labels if len(set(labels)) == len(labels) else [f"{n}: {own}" for n, own in enumerate(labels, start=1)]

    def positions(self, values: np.ndarray | Labels) -> np.ndarray:
        """Each row's bin, or -1."""
        gap_bin = len(self.labels) - 1 if self.has_gaps else -1
        if isinstance(values, Labels):
            bins = np.repeat(np.arange(len(self.groups)), [len(group) for group in self.groups])
            found = np.append(bins, -1)[values.among([level for group in self.groups for level in group])]
            return np.where(values.codes < 0, gap_bin, found)
        found = self.cuts.searchsorted(values, side="right")
        for place, (code,) in enumerate(self.groups, start=len(self.cuts) + 1):
            found[values == code] = place
        found[np.isnan(values)] = gap_bin
        return found

    def apply(self, values: np.ndarray | Labels) -> np.ndarray:
        """A row in no bin has no evidence either way."""
        return np.append(self.woe, 0.0)[self.positions(values)]

    def source(self, column: str, numpy: str) -> str:
        """The same numbers as code for a statsmodels formula."""
        exact = [*(f"{column}.isin({list(group)!r})" for group in self.groups), *[f"{column}.isna()"] * self.has_gaps]
        below = [f"{column} < {cut!r}" for cut in self.cuts.tolist()] + [f"{column}.notna()"] * bool(self.stretches)
        conditions = ", ".join([*exact, *below])
        return f"{numpy}.select([{conditions}], {np.roll(self.woe, -len(below)).tolist()!r})"

    def _text(self, namer: Namer) -> str:
        return f"woe({self.column.text(namer)})"


def bins_table(terms: Mapping[str, Evidence]) -> pd.DataFrame:
    figures = dict(
        zip(FIGURES, np.hstack([np.empty((len(FIGURES), 0)), *(own.figures for own in terms.values())]), strict=True)
    )
    names = {
        "term": pd.Series([term for term, own in terms.items() for _ in own.labels], dtype=str),
        "bin": pd.Series([label for own in terms.values() for label in own.labels], dtype=str),
    }
    return pd.DataFrame(names | figures | {name: figures[name].astype(int) for name in ("rows", "events")})


def _stretch(low: float | None, high: float | None) -> str:
    if low is None:
        return "any number" if high is None else f"< {literal(high)}"
    return f"≥ {literal(low)}" if high is None else f"{literal(low)} to < {literal(high)}"
