"""The plain engine: statsmodels fits every model from nothing."""

from typing import Any

import numpy as np

from stepwise_stats.families import Family, PlainFit, Sample
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.protocol import Fits, Layout, Moves


def refit(family: Family, data: ModelData, lane: int, columns: np.ndarray) -> Fits:
    """One model by statsmodels.

    It is given the independent columns made orthonormal: the same model, in the form in which its solvers are
    right whatever the units.
    """
    kept = data.independent(lane, columns)
    whitener = data.whitener(lane, kept)
    rows: Any = slice(None) if data.counts is None else data.counts[lane] > 0
    counts = None if data.counts is None else data.counts[lane, rows]
    precision = None if data.precision is None else data.precision[rows]
    y = data.y_of(np.array([lane]), rows).ravel()
    exog = data.columns(kept, lane).T[rows] @ whitener
    fit = fit_in_statsmodels(family, Sample(y, exog, precision, counts, data.exposure.take(rows)))
    deviance = max(fit.deviance, data.tolerance[lane, -1] ** 2) if family.least_squares else fit.deviance
    return Fits.one(lane, deviance, kept, whitener @ fit.params[: len(kept)], data.width, fit.nuisance)


def fit_in_statsmodels(family: Family, sample: Sample) -> PlainFit:
    # statsmodels cannot fit no columns, but a column of zeros is the same model.
    fit = family.fit_plainly(sample if sample.exog.shape[1] else sample._replace(exog=np.zeros((len(sample.y), 1))))
    return fit._replace(deviance=fit.deviance * (fit.deviance >= family.separated_deviance))


class ReferenceScorer:
    def __init__(self, family: Family, data: ModelData, layout: Layout, inside: np.ndarray) -> None:
        self.family, self.data, self.layout = family, data, layout
        self.columns = layout.columns_inside(inside)
        self.current = Fits.stack([self.fit(lane, np.flatnonzero(row)) for lane, row in enumerate(self.columns)])

    def fit(self, lane: int, columns: np.ndarray) -> Fits:
        return refit(self.family, self.data, lane, columns)

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        fits = self.current.pick(moves.lanes)
        for move, (lane, candidate, adding) in enumerate(zip(*moves, strict=True)):
            without, with_it = self.layout.nested(self.columns[lane], candidate)
            fits.put([move], self.fit(lane, with_it if adding else without))
        return fits

    def bound(self, moves: Moves, by_a_pass: bool) -> None:
        return None

    def take(self, moves: Moves) -> None:
        self.current = self.current.copy()
        for lane, candidate, adding in zip(*moves, strict=True):
            self.columns[lane, self.layout.owner == candidate] = adding
            self.current.put([lane], self.fit(lane, np.flatnonzero(self.columns[lane])))
