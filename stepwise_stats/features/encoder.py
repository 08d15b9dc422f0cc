"""Everything learned from the fitted rows that turns a frame into model columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.coding import Coding, Shape
from stepwise_stats.features.columns import Column, Kind, Table, read, spelling
from stepwise_stats.features.evaluation import Evaluator, Labelled
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.filling import Fill
from stepwise_stats.features.terms import Term


@dataclass
class Values:
    """Factors evaluated on some rows: numbers (rows, width), or level codes (rows,)."""

    count: int
    factors: dict[Factor, np.ndarray] = field(default_factory=dict)
    filled: dict[ColumnRef, np.ndarray] = field(default_factory=dict)
    unseen: np.ndarray | bool = False
    """Rows with a level that the fitted rows lack."""

    def take(self, rows: np.ndarray) -> "Values":
        factors = {factor: value[rows] for factor, value in self.factors.items()}
        return Values(len(rows), factors, {ref: gaps[rows] for ref, gaps in self.filled.items()})


@dataclass
class Encoder:
    evaluators: dict[Factor, Evaluator]
    kinds: dict[ColumnRef, Kind] = field(default_factory=dict)
    empty: set[ColumnRef] = field(default_factory=set)
    fills: dict[ColumnRef, Fill] = field(default_factory=dict)
    shapes: dict[Factor, Shape] = field(default_factory=dict)
    codings: dict[Term, Coding] = field(default_factory=dict)

    def learn(
        self, factors: list[Factor], columns: dict[ColumnRef, Column], count: int, counts: np.ndarray | None, flag: bool
    ) -> tuple[Values, dict[Factor, Any]]:
        """Learn fills, transforms and levels. Returns the values, and the contrast that each factor asks for."""
        self.kinds = {ref: column.kind for ref, column in columns.items()}
        if flag:
            fillable = (ref for ref in columns if self.kinds[ref] != "date" and self.minds_gaps(ref))
            self.fills = {ref: Fill.learn(columns[ref], counts) for ref in fillable}
        values, contrasts = Values(count), {}
        columns = self._filled(columns, values)
        for factor in factors:
            value = np.zeros((count, 1)) if self._is_empty(factor) else self.evaluators[factor].learn(columns, counts)
            if isinstance(value, Labelled):
                sizes = np.bincount(value.labels.codes, counts, minlength=len(value.labels.categories))
                levels = tuple(value.labels.categories[sizes > 0].tolist())
                self.shapes[factor] = Shape(1, levels, int(sizes[sizes > 0].argmax()))
                values.factors[factor] = (np.cumsum(sizes > 0) - 1)[value.labels.codes]
                contrasts[factor] = value.contrast
            else:
                self.shapes[factor] = Shape(value.shape[1])
                values.factors[factor] = value
        return values, contrasts

    def minds_gaps(self, ref: ColumnRef) -> bool:
        return not ref.keeps_missing and ref not in self.empty

    def read(self, table: Table, terms: Iterable[Term]) -> tuple[dict[ColumnRef, Column], np.ndarray]:
        """The columns that these terms need from new rows, and which rows can be scored."""
        refs = dict.fromkeys(ref for term in terms for factor in term.factors for ref in factor.refs)
        columns, complete = {}, np.ones(len(table.index), bool)
        for ref in (ref for ref in refs if ref not in self.empty):
            column = columns[ref] = read(table[ref.column], ref, self.kinds[ref])
            gaps = column.gaps()
            if column.kind != self.kinds[ref] and len(complete) and (gaps is None or not gaps.all()):
                raise StepwiseError(
                    f"Column {ref.column!r} holds {column.kind}s, but held {self.kinds[ref]}s when the model "
                    "was fitted. Convert it."
                )
            if gaps is not None and self.minds_gaps(ref) and ref not in self.fills:
                complete &= ~gaps
        return columns, complete

    def evaluate(self, columns: dict[ColumnRef, Column], count: int, terms: Iterable[Term], lenient: bool) -> Values:
        """Evaluate on new rows. An unseen level is an error, or when `lenient` the commonest level."""
        values = Values(count)
        columns = self._filled(columns, values)
        for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
            shape = self.shapes[factor]
            if count == 0 or self._is_empty(factor):
                nothing = np.zeros((count, shape.width)) if shape.levels is None else np.zeros(count, int)
                values.factors[factor] = nothing
                continue
            value = self.evaluators[factor](columns)
            if isinstance(value, Labelled):
                codes = match_levels(value.labels, shape.levels or ())
                if not lenient and (codes < 0).any():
                    raise _unseen(factor, value.labels[codes < 0], shape)
                values.unseen = values.unseen | (codes < 0)
                value = np.where(codes < 0, shape.commonest, codes)
            values.factors[factor] = value
        return values

    def matrix(self, values: Values, terms: Iterable[Term]) -> np.ndarray:
        """The columns of these terms, side by side."""
        codings = [self.codings[term] for term in terms]
        matrix = np.empty((values.count, sum(len(coding.names) for coding in codings)), order="F")
        columns = (column for coding in codings for column in coding.columns(values.factors, values.filled))
        for position, column in enumerate(columns):
            matrix[:, position] = column
        return matrix

    def encode(self, frame: pd.DataFrame, terms: list[Term]) -> np.ndarray:
        """The columns of these terms for new rows, with NaN where a row is incomplete."""
        columns, complete = self.read(Table(frame), terms)
        rows = slice(None) if complete.all() else np.flatnonzero(complete)
        taken = {ref: column.take(rows) for ref, column in columns.items()}
        matrix = self.matrix(self.evaluate(taken, int(complete.sum()), terms, lenient=False), terms)
        if complete.all():
            return matrix
        padded = np.full((len(frame), matrix.shape[1]), np.nan)
        padded[rows] = matrix
        return padded

    def _is_empty(self, factor: Factor) -> bool:
        return bool(self.empty) and not self.empty.isdisjoint(factor.refs)

    def _filled(self, columns: Mapping[ColumnRef, Column], values: Values) -> dict[ColumnRef, Column]:
        filled = dict(columns)
        for ref, fill in self.fills.items():
            if ref in columns and (gaps := columns[ref].gaps()) is not None:
                filled[ref], values.filled[ref] = fill.apply(columns[ref], gaps), gaps
        return filled


def match_levels(labels: pd.Categorical, levels: tuple[Any, ...]) -> np.ndarray:
    """Positions among the fitted levels, or -1. The code 2 is the level 2.0 or "2" too."""
    position: dict[Any, int] = {spelling(level): i for i, level in enumerate(levels)}
    position |= {level: i for i, level in enumerate(levels)}
    found = [position.get(label, position.get(spelling(label), -1)) for label in labels.categories]
    return np.array(found, dtype=int)[labels.codes]


def _unseen(factor: Factor, labels: pd.Categorical, shape: Shape) -> StepwiseError:
    return StepwiseError(
        f"{factor.label} has the level {listing(map(repr, labels.unique().tolist()))}, which the model never saw. "
        f"Recode it as {listing(map(repr, shape.levels or ()), 'or')}, or leave those rows out."
    )
