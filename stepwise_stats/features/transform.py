"""A factor as it was learnt from the fitted rows: its tree, and its levels if it is categorical."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, StepwiseWarning, counted
from stepwise_stats.features.columns import Column
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor, placeholder
from stepwise_stats.features.labels import Labels, objects, plain
from stepwise_stats.features.learning import Learner, may_be_opaque
from stepwise_stats.features.namespace import Namespace
from stepwise_stats.features.repeats import learning_rows
from stepwise_stats.features.tree import Constant, Input, Node, Opaque, as_pandas

_TOO_LARGE_TO_SQUARE = 1e145

Value = np.ndarray | Labels
"""Numbers as (rows, width), or labels."""


@dataclass(frozen=True, eq=False)
class Transform:
    label: str
    tree: Node
    width: int = 1
    levels: tuple[Any, ...] | None = None
    commonest: int = 0
    only_for: int | None = None
    """If a row's value depends on the other rows, as a rank does: a digest of the only rows that it holds for."""
    follows_order: bool = False
    """Whether it depends on their order too, as a lag does. It then sees every row, dropped ones included."""

    @cached_property
    def inputs(self) -> list[Input]:
        return list(dict.fromkeys(node for node in self.tree.walk() if isinstance(node, Input)))

    @cached_property
    def is_opaque(self) -> bool:
        return any(isinstance(node, Opaque) for node in self.tree.walk())

    def __call__(self, rows: Rows) -> np.ndarray:
        """Numbers (rows, width), or positions among the levels (rows,). `rows` notes those that have neither."""
        value = self.value(rows)
        if self.levels is None:
            if not isinstance(value, np.ndarray) or value.shape[1] != self.width:
                raise StepwiseError(f"{self.label} does not give these rows the numbers that it gave the fitted ones.")
            return value
        labels = _as_labels(value)
        codes = labels.among(self.levels)
        rows.note_unseen(self.label, labels, codes)
        return codes

    def value(self, rows: Rows) -> Value:
        gaps = None if self.follows_order else rows.gaps(self.inputs)
        if isinstance(self.tree, Input):
            value = rows.value(self.tree)
            if isinstance(value, Labels) or rows.column(self.tree).finite:
                return value if isinstance(value, Labels) else value[:, None]
        if self.is_opaque and (gaps is not None or not rows.count):
            value = self._on_complete_rows(rows, np.arange(0) if gaps is None else np.flatnonzero(~gaps))
        else:
            if self.only_for is not None and _digest(self.inputs, rows) != self.only_for:
                raise StepwiseError(
                    f"{self.label} depends on the other rows, so it would mean something else on new ones.",
                    "Compute it as a column of both tables, or use fixed cut points, center() or standardize().",
                )
            with _computing(self.label):
                value = rows.value(self.tree, self.label)
                is_empty = isinstance(self.tree, Constant)
                value = np.full((rows.count, 1), value) if is_empty else _settled(value, self.label, rows.count).value
        rows.note("undefined", self.label, _undefined(value) if gaps is None else _undefined(value) & ~gaps)
        return value

    def _on_complete_rows(self, rows: Rows, complete: np.ndarray) -> Value:
        """The user's own code was never shown a gap."""
        value = self.value(rows.take(complete)) if len(complete) else np.zeros((0, self.width))
        if isinstance(value, Labels):
            codes = np.full(rows.count, -1)
            codes[complete] = value.codes
            return replace(value, codes=codes)
        numbers = np.full((rows.count, value.shape[1]), np.nan)
        numbers[complete] = value
        return numbers


class Learnt(NamedTuple):
    transform: Transform
    value: Value
    contrast: Any = None
    """What C() was given."""


def learn(factor: Factor, inputs: list[Input], rows: Rows, counts: np.ndarray | None, namespace: Namespace) -> Learnt:
    """Learn from the fitted rows, each of which stands for `counts` rows. `inputs` has a node for each column."""
    if factor.is_column:
        return Learnt(
            Transform(factor.label, inputs[0]), _as_it_stands(rows.column(inputs[0]), inputs[0], factor.label)
        )
    learnt, depends = _learn(factor, inputs, rows, namespace)
    if counts is not None and depends:
        learnt = _learn(factor, inputs, rows.take(learning_rows(counts)), namespace)[0]
        learnt = learnt._replace(value=_like(learnt.value, learnt.transform.value(rows)))
    require_defined(learnt.value, factor.label)
    if learnt.transform.is_opaque and not _is_row_by_row(learnt, rows):
        return learnt._replace(transform=replace(learnt.transform, only_for=_digest(learnt.transform.inputs, rows)))
    return learnt


def sums_up_rows(factor: Factor, inputs: list[Input], rows: Rows, namespace: Namespace) -> bool:
    """Whether it learns something from the rows, such as a mean or knots."""
    return _learn(factor, inputs, rows, namespace)[1]


def learn_in_order(factor: Factor, columns: Mapping[ColumnRef, Column], namespace: Namespace) -> Learnt | None:
    """Learn from all rows as given, if the factor's values change when their order does. Otherwise None."""
    if factor.is_column or not may_be_opaque(factor.code):
        return None
    inputs = [Input(ref, columns[ref].kind) for ref in factor.refs]
    rows = Rows.of_columns(columns, len(columns[factor.refs[0]].values))
    # Code that cannot take the rows with gaps gets its turn on those that are kept.
    with suppress(StepwiseError):
        learnt = _learn(factor, inputs, rows, namespace)[0]
        transform = replace(learnt.transform, follows_order=True)
        order = np.random.default_rng(0).permutation(rows.count)
        if transform.is_opaque and not _same(transform.value(rows.take(order)), learnt.value[order]):
            return learnt._replace(transform=replace(transform, only_for=_digest(transform.inputs, rows)))
    return None


def with_levels(learnt: Learnt, counts: np.ndarray | None) -> tuple[Transform, np.ndarray]:
    """The transform with its width, or with the levels that occur, and its values as it gives them."""
    transform, value = learnt.transform, learnt.value
    if not isinstance(value, Labels):
        return transform if value.shape[1] == 1 else replace(transform, width=value.shape[1]), value
    occurs = np.bincount(value.codes, minlength=len(value.categories)) > 0
    position = np.cumsum(occurs) - 1
    levels, commonest = tuple(map(plain, value.categories[occurs])), int(position[value.commonest(counts)])
    return replace(transform, levels=levels, commonest=commonest), position[value.codes]


def require_defined(value: Value, label: str) -> None:
    if count := int(_undefined(value).sum()):
        raise StepwiseError(
            f"{label} is infinite or undefined in {counted(count, 'row')}.",
            "Correct those values, make them missing, or use a transform that is defined for them.",
        )


class _Settled(NamedTuple):
    value: Value
    contrast: Any = None


def _learn(factor: Factor, inputs: list[Input], rows: Rows, namespace: Namespace) -> tuple[Learnt, bool]:
    """Also whether the tree depends on these rows."""
    learner = Learner({placeholder(i): node for i, node in enumerate(inputs)}, rows, namespace)
    with _computing(factor.label):
        tree = learner.tree(factor.code)
        value = learner.value(tree)
        if learner.categorical is not None:
            learner.categorical.data, value = value, learner.categorical
        return Learnt(Transform(factor.label, tree), *_settled(value, factor.label, rows.count)), learner.learnt


@contextmanager
def _computing(label: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (StepwiseError, StepwiseWarning, MemoryError):
        raise
    except Exception as error:
        raise StepwiseError(f"Cannot compute {label}: {type(error).__name__}: {error}") from error


def _settled(value: Any, label: str, count: int) -> _Settled:
    """Whatever an expression gave, as numbers or labels."""
    if _is_box(value):
        labels = _as_labels(_settled(value.data, label, count).value if _is_box(value.data) else value.data)
        if value.levels is not None:
            levels = [*value.levels, *(level for level in labels.categories if level not in value.levels)]
            labels = Labels(labels.among(levels), objects(levels))
        return _Settled(_of_length(labels, label, count), value.contrast)
    if isinstance(value, Labels) or isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        return _Settled(_of_length(_as_labels(value), label, count))
    array = _of_length(np.atleast_1d(np.asarray(value)), label, count)
    if array.dtype.kind in "mM":
        raise TypeError("it gives dates or durations, not numbers; try .dt.year or .dt.days")
    if array.dtype.kind in "fiu":
        return _Settled(array.astype(float, copy=False).reshape(count, math.prod(array.shape[1:])))
    return _Settled(_as_labels(array))


def _is_box(value: Any) -> bool:
    """Whether this is what patsy's C() returns."""
    return hasattr(value, "contrast") and hasattr(value, "levels")


def _as_labels(value: Any) -> Labels:
    if isinstance(value, Labels):
        return value
    if not hasattr(value, "array") and not isinstance(value, pd.Categorical):
        value = np.atleast_1d(np.asarray(value))
        value = value[:, 0] if value.shape[1:] == (1,) else value
        if value.dtype.kind == "b":
            return Labels(value.astype(int), objects([False, True]))
        value = value.astype(object) if value.dtype.kind in "US" else value
    return Labels.of(value)


def _like(model: Value, value: Value) -> Value:
    """`value` with the levels of `model`, if that is categorical."""
    if not isinstance(model, Labels):
        return value
    return replace(model, codes=_as_labels(value).among(model.categories.tolist()))


def _of_length(value: Any, label: str, count: int) -> Any:
    if len(value) != count:
        raise StepwiseError(
            f"{label} gives {counted(len(value), 'value')} for {counted(count, 'row')}.",
            "It must give one a row; put any outside array into the data as a column.",
        )
    return value


def _undefined(value: Value) -> np.ndarray:
    return value.codes < 0 if isinstance(value, Labels) else ~np.asarray(np.isfinite(value).all(axis=1))


def _as_it_stands(column: Column, node: Input, label: str) -> Value:
    column = column if node.fill is None else column.filled(node.fill)
    if column.kind == "label":
        return column.values
    if not column.finite:
        require_defined(column.values[:, None], label)
        if float(np.abs(column.values).max(initial=0)) > _TOO_LARGE_TO_SQUARE:
            raise StepwiseError(f"{label} has values past {_TOO_LARGE_TO_SQUARE:g}, too large to square. Rescale it.")
    return column.values[:, None]


def _same(one: Value, other: Value) -> bool:
    if isinstance(one, Labels) or isinstance(other, Labels):
        labels = _as_labels(other)
        return bool((_as_labels(one).among(labels.categories.tolist()) == labels.codes).all())
    scale = np.abs(other[np.isfinite(other)]).max(initial=0)
    return one.shape == other.shape and np.allclose(one, other, 1e-9, 1e-12 * scale, equal_nan=True)


def _is_row_by_row(learnt: Learnt, rows: Rows) -> bool:
    """Whether a few rows on their own get the values that they got among all."""
    some = np.unique(np.linspace(1, rows.count - 1, min(24, rows.count // 2)).astype(int))[::-1]
    try:
        return _same(learnt.transform.value(rows.take(some)), learnt.value[some])
    except StepwiseError:
        return False


def _digest(inputs: list[Input], rows: Rows) -> int:
    frame = pd.DataFrame({position: as_pandas(rows.value(node)) for position, node in enumerate(inputs)})
    return int(pd.util.hash_pandas_object(frame).to_numpy().sum())
