"""Scoring a level that a resample lacks as the commonest level that it has."""

from dataclasses import dataclass

import numpy as np

from stepwise_stats.features.coding import Coding
from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Values
from stepwise_stats.features.factors import Factor


@dataclass(frozen=True)
class LevelFallback:
    """Just enough of a design to code its categorical terms again."""

    levels: dict[Factor, int]
    codings: dict[range, Coding]
    values: Values
    shift: np.ndarray

    @classmethod
    def of(cls, design: Design) -> "LevelFallback":
        levels = {factor: len(shape.levels) for factor, shape in design.encoder.shapes.items() if shape.levels}
        terms = [term for term in design.terms if not levels.keys().isdisjoint(term.factors)]
        factors = {factor: design.values.factors[factor] for term in terms for factor in term.factors}
        codings = {design.spans[term]: design.encoder.codings[term] for term in terms}
        return cls(levels, codings, Values(design.rows.count, factors, design.values.filled), design.shift)

    def recode(self, matrix: np.ndarray, rows: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `rows` have a level that `training` (a count for each row) lacks, and their new matrix rows."""
        substitutes, unseen = {}, np.zeros(len(rows), bool)
        for factor, count in self.levels.items():
            sizes = np.bincount(self.values.factors[factor], training, minlength=count)
            if not sizes.all():
                substitutes[factor] = np.where(sizes > 0, np.arange(count), sizes.argmax())
                unseen |= sizes[self.values.factors[factor][rows]] == 0
        places = np.flatnonzero(unseen)
        recoded = matrix[rows[places]]
        if len(places):
            values = self.values.take(rows[places])
            values.factors |= {factor: substitute[values.factors[factor]] for factor, substitute in substitutes.items()}
            for span, coding in self.codings.items():
                for position, column in zip(span, coding.columns(values.factors, values.filled), strict=True):
                    recoded[:, position] = column - self.shift[position]
        return places, recoded
