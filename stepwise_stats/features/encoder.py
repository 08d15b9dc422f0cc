"""Everything learnt from the fitted rows that turns a frame into model columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stepwise_stats.features.coding import Coding
from stepwise_stats.features.columns import Column, Kind
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.filling import Fill
from stepwise_stats.features.namespace import Namespace
from stepwise_stats.features.terms import Term
from stepwise_stats.features.transform import Learnt, Transform, learn, with_levels
from stepwise_stats.features.tree import Constant, Input


@dataclass
class Values:
    """Factors evaluated on some rows: numbers (rows, width), or level codes (rows,)."""

    count: int
    factors: dict[Factor, np.ndarray] = field(default_factory=dict)
    filled: dict[ColumnRef, np.ndarray] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Values":
        factors = {factor: value[rows] for factor, value in self.factors.items()}
        return Values(len(rows), factors, {ref: gaps[rows] for ref, gaps in self.filled.items()})


@dataclass
class Encoder:
    namespace: Namespace
    kinds: dict[ColumnRef, Kind] = field(default_factory=dict)
    empty: set[ColumnRef] = field(default_factory=set)
    fills: dict[ColumnRef, Fill] = field(default_factory=dict)
    transforms: dict[Factor, Transform] = field(default_factory=dict)
    codings: dict[Term, Coding] = field(default_factory=dict)

    def learn(
        self,
        factors: list[Factor],
        columns: Mapping[ColumnRef, Column],
        ready: Mapping[Factor, Learnt],
        count: int,
        counts: np.ndarray | None,
        fillable: Collection[str],
    ) -> tuple[Values, dict[Factor, Any]]:
        """Learn fills, transforms and levels. Returns the values, and the contrast that each factor asks for.

        `ready` has the factors that are learnt already. `fillable` has the columns whose gaps
        are filled, which may all lie in held-out rows.
        """
        self.kinds = {ref: column.kind for ref, column in columns.items()}
        values, contrasts, rows = Values(count), {}, Rows.of_columns(columns, count)
        for ref in self.to_fill([factor for factor in factors if factor not in ready], fillable):
            if (gaps := self.learn_fill(ref, columns[ref], counts)) is not None:
                values.filled[ref] = gaps
        for factor in factors:
            learnt = self.learn_factor(factor, rows, counts, ready.get(factor))
            values.factors[factor], contrasts[factor] = learnt
        return values, contrasts

    def to_fill(self, factors: list[Factor], fillable: Collection[str]) -> list[ColumnRef]:
        refs = dict.fromkeys(ref for factor in factors if fillable for ref in factor.refs)
        return [
            ref for ref in refs if ref.column in fillable and not (ref.keeps_missing or ref.lag or ref in self.empty)
        ]

    def learn_fill(self, ref: ColumnRef, column: Column, counts: np.ndarray | None) -> np.ndarray | None:
        """Returns the gaps that it fills, unless the column is empty."""
        gaps = np.zeros(len(column.values), bool) if (found := column.gaps()) is None else found
        if gaps.all():
            self.empty.add(ref)
            return None
        self.fills[ref] = Fill.learn(column, gaps, counts)
        return gaps

    def learn_factor(
        self, factor: Factor, rows: Rows, counts: np.ndarray | None, learnt: Learnt | None = None
    ) -> tuple[np.ndarray, Any]:
        """Returns its values on these rows, and the contrast that it asks for. It may be `learnt` already."""
        if self.empty and not self.empty.isdisjoint(factor.refs):
            learnt = Learnt(Transform(factor.label, Constant(0.0)), np.zeros((rows.count, 1)))
        learnt = learnt or learn(factor, [self.input(ref) for ref in factor.refs], rows, counts, self.namespace)
        self.transforms[factor], values = with_levels(learnt, counts)
        return values, learnt.contrast

    def input(self, ref: ColumnRef) -> Input:
        return Input(ref, self.kinds[ref], self.fills[ref].value if ref in self.fills else None)

    def evaluate(self, rows: Rows, terms: Iterable[Term]) -> Values:
        """On new rows, which note their snags. The commonest level stands in for one that was never seen."""
        values = Values(rows.count)
        for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
            transform = self.transforms[factor]
            value = transform(rows)
            values.factors[factor] = np.where(value < 0, transform.commonest, value) if transform.levels else value
            for node in transform.inputs:
                if node.ref in self.fills and (gaps := rows.column(node).gaps()) is not None:
                    values.filled[node.ref] = gaps
        return values
