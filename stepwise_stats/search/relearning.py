"""Bins and the screen see the response, so each lane learns its own."""

from dataclasses import dataclass, replace

import numpy as np

from stepwise_stats.features.binning import Binning, LearntBins
from stepwise_stats.features.coding import Part, product
from stepwise_stats.features.design import Design
from stepwise_stats.features.factors import Factor
from stepwise_stats.fitting.data import ALL, ModelData
from stepwise_stats.options import Options


@dataclass(frozen=True, eq=False)
class Relearning:
    binning: Binning
    products: dict[int, tuple[Part[Factor], ...]]
    """What each column of the matrix is a product of, if a binned factor is among that."""
    values: dict[Factor, np.ndarray]
    """The other factors of those products."""
    judged: list[list[int]]
    """For each candidate, its terms' places among the binning's cells. Empty if it is never screened out."""
    min_iv: float
    hierarchy: np.ndarray

    @classmethod
    def of(cls, design: Design, options: Options, hierarchy: np.ndarray) -> "Relearning | None":
        if (binning := design.binning) is None:
            return None
        products = {
            column: parts
            for term, span in design.spans.items()
            for column, parts in zip(span, design.encoder.codings[term].products, strict=False)
            if any(part.factor in binning.replaced for part in parts)
        }
        others = {part.factor for parts in products.values() for part in parts} - binning.replaced.keys()
        judged = [
            [binning.judged[term] for term in candidate.terms]
            if candidate.forced is None and binning.judged.keys() >= {*candidate.terms}
            else []
            for candidate in design.candidates
        ]
        values = {factor: design.values.factors[factor] for factor in others}
        return cls(binning, products, values, judged, options.min_iv or 0, hierarchy)

    def take(self, rows: np.ndarray) -> "Relearning":
        values = {factor: value[rows] for factor, value in self.values.items()}
        return replace(self, binning=self.binning.take(rows), values=values)

    def _on(self, data: ModelData) -> "Relearning":
        """For these rows, if they are one part of many."""
        if data.part is None:
            return self
        return replace(self, binning=self.binning.on(data.part.rows), values=data.part.coded.values.factors)

    def barred(self, learnt: LearntBins) -> np.ndarray:
        """The candidates that each lane screens out: (lanes, candidates). An interaction goes with its margins."""
        is_weak = learnt.iv < self.min_iv
        replaced = list(self.binning.replaced.values())
        is_weak[:, replaced] |= ~learnt.woe[:, replaced].any(axis=2)
        barred = np.zeros((len(is_weak), len(self.judged)), bool)
        for candidate, places in enumerate(self.judged):
            barred[:, candidate] = bool(places) & is_weak[:, places].all(axis=1)
        for interaction, margin in self.hierarchy.T:
            barred[:, interaction] |= barred[:, margin]
        return barred

    def charged(self, data: ModelData, learnt: LearntBins) -> ModelData:
        """A binned term costs one degree of freedom less than it has bins."""
        if not self.products:
            return data
        extra = np.zeros((data.lanes, data.width), int)
        for column, parts in self.products.items():
            if len(parts) == 1:
                extra[:, column] = np.maximum(learnt.filled[:, self.binning.replaced[parts[0].factor]] - 2, 0)
        return replace(data, extra_df=extra)

    def applied(self, data: ModelData) -> tuple[ModelData, np.ndarray]:
        """The data with each lane's own columns, and what each lane screens out."""
        sent = self.take(np.arange(0)) if data.is_partitioned else self
        totals = data.fold(lambda part: sent._on(part).binning.counted(part.y_of(ALL), part.weights, part.counts))
        by_cell = (learnt := self.binning.learn(totals)).by_cell
        if self.products:
            data = self.charged(data.derived(lambda part: sent._on(part)._with_own_columns(part, by_cell)), learnt)
        return data, self.barred(learnt)

    def _with_own_columns(self, data: ModelData, by_cell: np.ndarray) -> ModelData:
        own = np.empty((data.lanes, data.width + 1, data.rows))
        own[:, -1] = data.y_of(ALL)
        for column in range(data.width):
            if column not in self.products:
                own[:, column] = data.columns(slice(column, column + 1))
                continue
            pieces = [
                by_cell[:, place].take(self.binning.cells[place].codes, axis=1)
                if (place := self.binning.replaced.get(part.factor)) is not None
                else product((part,), self.values)
                for part in self.products[column]
            ]
            np.subtract(
                np.prod(np.broadcast_arrays(*pieces), axis=0) if pieces[1:] else pieces[0],
                data.shift[column],
                out=own[:, column],
            )
        return replace(data, own=own)
