"""Running a factor's code on columns, with what its transforms learned from the fitted rows."""

import builtins
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy.builtins

from stepwise_stats.errors import StepwiseError, StepwiseWarning, counted
from stepwise_stats.features.columns import Column, as_labels
from stepwise_stats.features.factors import ColumnRef, Factor, placeholder
from stepwise_stats.features.memory import Memory
from stepwise_stats.features.repeats import written_out
from stepwise_stats.features.splines import bs

_STANDARD = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__} | {"bs": bs, "np": np, "pd": pd}
# Knots are learned from the repeated rows; past this many, from proportionally fewer repeats.
_MOST_REPEATS = 10_000_000
_TOO_LARGE_TO_SQUARE = 1e145


def visible_names(caller: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a formula can name. patsy's own functions come first, as in patsy."""
    return ChainMap(_STANDARD, caller, vars(builtins))  # type: ignore[arg-type]


class Labelled(NamedTuple):
    """A factor's value when it is categorical."""

    labels: pd.Categorical
    contrast: Any = None


@dataclass
class Evaluator:
    factor: Factor
    constants: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    """Held by name, since a module cannot be pickled."""
    memory: Memory = field(default_factory=Memory)
    only_for: int | None = None
    """If a row's value depends on the other rows, as a rank does: a digest of the only rows that it holds for."""

    @classmethod
    def bind(cls, factor: Factor, names: Mapping[str, Any]) -> "Evaluator":
        evaluator = cls(factor)
        for name in factor.free_names:
            if isinstance(names[name], ModuleType):
                evaluator.modules[name] = names[name].__name__
            elif name not in _STANDARD:
                evaluator.constants[name] = names[name]
        return evaluator

    def learn(self, columns: Mapping[ColumnRef, Column], counts: np.ndarray | None) -> np.ndarray | Labelled:
        """Evaluate on the fitted rows, each of which stands for `counts` rows."""
        self.memory, self.only_for = Memory(), None
        value = self(columns)
        if counts is not None and self.memory:
            repeats = np.ceil(counts * min(1, _MOST_REPEATS / counts.sum()))
            self.memory = Memory()
            self._on_rows(columns, written_out(len(counts), repeats))
            value = self(columns)
        if not self.factor.is_column and not self._is_row_by_row(columns, value):
            self.only_for = self._digest(columns)
        return value

    def __call__(self, columns: Mapping[ColumnRef, Column]) -> np.ndarray | Labelled:
        """Numbers as (rows, columns), or labels."""
        first = columns[self.factor.refs[0]]
        if self.factor.is_column:
            return _as_it_stands(first, self.factor.label)
        if self.only_for is not None and self._digest(columns) != self.only_for:
            raise StepwiseError(
                f"{self.factor.label} depends on the other rows, so it would mean something else on new ones. "
                "Compute it as a column of both tables, or use fixed cut points, center() or standardize()."
            )
        names = self.namespace()
        names |= {placeholder(i): columns[ref].for_code(ref.reading) for i, ref in enumerate(self.factor.refs)}
        try:
            with np.errstate(all="ignore"):
                value = _plain(self.memory.run(self.factor.code, names, len(first.values)))
        except StepwiseWarning:  # Raised only where the caller has made warnings errors.
            raise
        except Exception as error:
            raise StepwiseError(f"Cannot compute {self.factor.label}: {type(error).__name__}: {error}") from error
        self._check(value, len(first.values))
        return value

    def namespace(self) -> dict[str, Any]:
        standard = {name: _STANDARD[name] for name in self.factor.free_names if name in _STANDARD}
        return standard | self.constants | {name: import_module(path) for name, path in self.modules.items()}

    def _on_rows(self, columns: Mapping[ColumnRef, Column], rows: np.ndarray) -> np.ndarray | Labelled:
        return self({ref: columns[ref].take(rows) for ref in self.factor.refs})

    def _is_row_by_row(self, columns: Mapping[ColumnRef, Column], value: np.ndarray | Labelled) -> bool:
        """Whether a few rows on their own get the values that they got among all."""
        count = len(columns[self.factor.refs[0]].values)
        rows = np.unique(np.linspace(1, count - 1, min(24, count // 2)).astype(int))[::-1]
        try:
            alone = self._on_rows(columns, rows)
        except StepwiseError:
            return False
        if isinstance(value, Labelled) or isinstance(alone, Labelled):
            return type(alone) is type(value) and list(alone[0]) == list(value[0][rows])
        among_all = value[rows]
        return alone.shape == among_all.shape and np.allclose(alone, among_all, 1e-9, 1e-12 * np.abs(among_all).max())

    def _digest(self, columns: Mapping[ColumnRef, Column]) -> int:
        frame = pd.DataFrame({i: columns[ref].for_code(ref.reading) for i, ref in enumerate(self.factor.refs)})
        return int(pd.util.hash_pandas_object(frame).to_numpy().sum())

    def _check(self, value: np.ndarray | Labelled, rows: int) -> None:
        held = value.labels if isinstance(value, Labelled) else value
        if len(held) != rows:
            raise StepwiseError(
                f"{self.factor.label} gives {counted(len(held), 'value')} for {counted(rows, 'row')}. "
                "It must give one a row; put any outside array into the data as a column."
            )
        undefined = held.isna() if isinstance(held, pd.Categorical) else ~np.isfinite(held).all(axis=1)
        if undefined.any():
            raise _not_finite(self.factor.label, int(undefined.sum()))


def _as_it_stands(column: Column, label: str) -> np.ndarray | Labelled:
    if column.kind == "label":
        return Labelled(column.values)
    if not column.finite and not np.isfinite(column.values).all():
        raise _not_finite(label, int((~np.isfinite(column.values)).sum()))
    if not column.finite and float(np.abs(column.values).max(initial=0)) > _TOO_LARGE_TO_SQUARE:
        raise StepwiseError(f"{label} has values past {_TOO_LARGE_TO_SQUARE:g}, too large to square. Rescale it.")
    return column.values[:, None]


def _not_finite(label: str, rows: int) -> StepwiseError:
    return StepwiseError(
        f"{label} is infinite or undefined in {counted(rows, 'row')}. "
        "Correct those values, make them missing, or use a transform that is defined for them."
    )


def _plain(value: Any) -> np.ndarray | Labelled:
    if hasattr(value, "contrast") and hasattr(value, "levels"):  # What patsy's C() returns.
        labels = as_labels(value.data if hasattr(value.data, "dtype") else np.asarray(value.data))
        if value.levels is not None:
            extra = [level for level in labels.categories if level not in value.levels]
            labels = labels.set_categories([*value.levels, *extra])
        return Labelled(labels, value.contrast)
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        return Labelled(as_labels(value))
    array = np.atleast_1d(np.asarray(value))
    if array.dtype.kind in "mM":
        raise TypeError("it gives dates or durations, not numbers; try .dt.year or .dt.days")
    if array.dtype.kind in "fiu":
        return array.astype(float, copy=False).reshape(len(array), -1)
    return Labelled(as_labels(array.astype(object) if array.dtype.kind in "US" else array))
