"""The data as one small least-squares problem, in which the response can be moved at no cost in rows.

Any other family is least squares too near the final model, on its working response and with its working weights.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.ols import full_model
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
    def log_precision(self) -> np.ndarray:
        return self.original.log_precision.repeat(self.lanes)


class Working:
    def __init__(self, model: FittedModel) -> None:
        self.model, self.original, family = model, model.problem.data, model.problem.family
        self.data = data = self.original
        if not family.least_squares:
            predictor = data.predictor(model.coef[None])
            weight = np.maximum(family.weight(predictor[0]), _LEAST_WEIGHT)
            response = predictor + family.score(data.y, predictor) / weight
            precision = weight if data.precision is None else weight * data.precision
            self.data = replace(data, precision=precision, responses=response)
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
        leaves alone whatever is independent of it."""
        model = self.model
        influence = weights @ model.root @ (self.factor[:, model.curvature.columns[0]] @ model.curvature.root[0]).T
        lines = influence if model.problem.options.robust is None else influence @ self._spread
        return lines / linalg.dots(lines, influence)[:, None]

    @cached_property
    def _spread(self) -> np.ndarray:
        """The covariance of the few rows' responses, from the final model's residuals."""
        data, only = self.data, np.zeros(1, int)
        residual = (data.y_of(only) - data.predictor(self.model.coef[None]))[0]
        scores = residual if data.precision is None else residual * data.precision
        columns = data.independent(0, np.arange(data.width)) if self.rank < data.width else np.arange(data.width)
        if data.clusters is None:
            meat, units = replace(data, precision=scores**2).gram[0][np.ix_(columns, columns)], data.nobs[0]
        else:
            scores = scores if data.counts is None else scores * data.counts[0]
            sums = np.array([np.bincount(data.clusters, data.columns(own)[0] * scores) for own in columns[:, None]])
            meat, units = sums @ sums.T, sums.shape[1]
        basis, triangle = np.linalg.qr(self.factor[:, columns])
        white = np.linalg.solve(triangle.T, np.linalg.solve(triangle.T, meat).T)
        # Residuals lack the share of the variance that the fit took, and some directions have no other.
        linalg.diagonals(white)[:] += white.diagonal().mean() * len(self.model.columns) / units
        return basis @ white @ basis.T
