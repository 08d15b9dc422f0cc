"""The data as one small least-squares problem, in which the response can be moved at no cost in rows.

Any other family is least squares too near the final model, on its working response and with its working weights.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.ols import full_model
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.quadratic import local_quadratic
from stepwise_stats.model.fitted import FittedModel

_LEAST_WEIGHT = 1e-10


@dataclass(frozen=True, eq=False)
class Reduced(ModelData):
    """A few rows that have the cross-products of `original`, and a response of its own in each lane."""

    original: ModelData = field(kw_only=True)

    @cached_property
    def nobs(self) -> np.ndarray:
        return self.original.nobs.repeat(self.lanes)

    @cached_property
    def events(self) -> np.ndarray:
        return self.original.events.repeat(self.lanes)

    @cached_property
    def log_precision(self) -> np.ndarray:
        return self.original.log_precision.repeat(self.lanes)


def _with_same_quadratic(family: Family, data: ModelData, fit: Fits) -> ModelData:
    """A few rows whose sum of squares has the likelihood's gradient and information at this fit."""
    _, (gradient,), (information,) = local_quadratic(family, data, fit)
    scale = np.sqrt(np.maximum(information.diagonal(), 1e-300))
    sizes, axes = np.linalg.eigh(information / scale / scale[:, None])
    sizes, axes = sizes[sizes > 1e-11], axes[:, sizes > 1e-11]
    matrix = np.zeros((len(sizes) + 1, data.width + 1), order="F")
    matrix[:-1, :-1] = np.sqrt(sizes)[:, None] * axes.T * scale
    matrix[:-1, -1] = matrix[:-1, :-1] @ fit.coef[0] + axes.T @ (gradient / scale) / np.sqrt(sizes)
    matrix[-1, -1] = np.sqrt(data.nobs[0])
    return ModelData(matrix, data.shift)


def _working_rows(family: Family, coef: np.ndarray, data: ModelData) -> ModelData:
    predictor = data.predictor(coef[None])
    weight = np.maximum(family.weight(predictor[0]), _LEAST_WEIGHT)
    response = predictor - data.exposure.offset_in() + family.score(data.y, predictor) / weight
    return replace(data, precision=weight if data.precision is None else weight * data.precision, responses=response)


class WorkingProblem:
    def __init__(self, model: FittedModel) -> None:
        self.model, self.original, family = model, model.problem.data, model.family
        self.data = data = self.original
        if not family.by_row:
            self.data = _with_same_quadratic(family, data, model.fit)
        elif not family.least_squares:
            self.data = data.derived(partial(_working_rows, family, model.coef))
        (self.full_deviance,), (self.rank,) = full_model(self.data, model.design.intercept)

    @cached_property
    def factor(self) -> np.ndarray:
        """The few rows: (at most width + 1, width + 1)."""
        factor = linalg.cholesky(self.data.gram)[0].T
        sound = (factor.diagonal() ** 2 * linalg.DELICATE > self.data.norms[0] ** 2).all()
        return factor if sound else self.data.triangle(0)

    def moved(self, changes: np.ndarray) -> Reduced:
        """With each of `changes` (lanes, few rows) added to the response."""
        responses = self.factor[:, -1] + changes
        return Reduced(np.asfortranarray(self.factor), self.data.shift, responses=responses, original=self.original)

    def lines(self, weights: np.ndarray) -> np.ndarray:
        """For contrasts of the estimates, the change of the response (contrasts, few rows) that adds 1 to each, and
        leaves alone whatever is independent of it.

        Independence is judged by the model's own variances even with robust errors. The noise in a sandwich would
        drag unrelated terms along, which in simulation made intervals half as wide again for little more coverage.
        """
        model = self.model
        influence = weights @ model.root @ (self.factor[:, model.curvature.columns[0]] @ model.curvature.root[0]).T
        return influence / linalg.dots(influence, influence)[:, None]
