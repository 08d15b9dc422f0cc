"""The ingredients of the statistics in `statistics.py`, for a stack of fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.likelihood import log_likelihood
from stepwise_stats.fitting.measuring import measure_fits
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.search.problem import Problem
from stepwise_stats.statistics import STATISTICS


@dataclass(frozen=True)
class Figures:
    problem: Problem
    fits: Fits

    def __getitem__(self, name: str) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(STATISTICS[name].formula(self), dtype=float)

    def logged(self) -> dict[str, np.ndarray]:
        outcome = self.problem.family.outcome.name
        return {name: self[name] for name, s in STATISTICS.items() if s.logged and outcome in s.outcomes}

    @property
    def llf(self) -> np.ndarray:
        return log_likelihood(self.problem.family, self.problem.data, self.fits.lanes, self.fits.deviance)

    @property
    def null_llf(self) -> np.ndarray:
        lanes = self.fits.lanes
        return log_likelihood(self.problem.family, self.problem.data, lanes, self.problem.null_deviance[lanes])

    @property
    def rank(self) -> np.ndarray:
        return (
            self.fits.rank
            + self.problem.data.extra(self.fits.lanes, self.fits.kept)
            + self.problem.family.further_parameters
        )

    @property
    def parameters(self) -> np.ndarray:
        return self.rank + self.problem.family.least_squares

    @property
    def nobs(self) -> np.ndarray:
        return self.problem.data.nobs[self.fits.lanes]

    @property
    def size(self) -> np.ndarray:
        """What BIC and AICc count: rows, or events."""
        return self.problem.size[self.fits.lanes]

    @property
    def log_size(self) -> np.ndarray:
        return np.log(self.size)

    @property
    def total_weight(self) -> np.ndarray:
        return self.problem.data.gram[self.fits.lanes, 0, 0]

    @property
    def rss(self) -> np.ndarray:
        return self.fits.deviance

    @property
    def tss(self) -> np.ndarray:
        """About the mean if the model has a constant, and otherwise about zero, as in statsmodels."""
        lanes = self.fits.lanes
        return np.where(self.has_constant, self.problem.null_deviance[lanes], self.problem.data.gram[lanes, -1, -1])

    @cached_property
    def has_constant(self) -> np.ndarray:
        """Without an intercept, a model still has one if its columns add up to one, as a factor's do."""
        lanes, gram = self.fits.lanes, self.problem.data.gram
        if self.problem.layout.intercept:
            return np.ones(len(lanes), bool)
        models = self.fits.compact()
        with_ones = models.of_lanes(gram[:, 0])
        coef = linalg.solve(models.submatrices(gram), with_ones[:, :, None])[:, :, 0]
        return linalg.dots(coef, with_ones) > (1 - 1e-12) * gram[lanes, 0, 0]

    @property
    def full_variance(self) -> np.ndarray:
        return self.problem.full_variance[self.fits.lanes]

    def measured(self, name: str) -> np.ndarray:
        family = self.problem.family.given(self.fits.nuisance)
        return measure_fits(family, name, self.problem.data, self.fits.lanes, self.fits.coef)
