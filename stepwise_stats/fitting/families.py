"""All that differs between OLS and Logit, in one object each."""

from typing import Any, Protocol

import numpy as np
from scipy import special

from stepwise_stats.fitting import linalg, newton
from stepwise_stats.fitting.data import ModelData, linear_predictor
from stepwise_stats.fitting.logit import LogitScorer, null_deviance
from stepwise_stats.fitting.ols import OlsScorer
from stepwise_stats.fitting.protocol import Fits, Layout, Scorer


class Family(Protocol):
    name: str
    label: str
    estimates_variance: bool
    """Whether the error variance is a parameter. Its tests are then F and t, and not chi-square and z."""
    can_diverge: bool
    """Whether separation can send coefficients to infinity."""
    most_exhaustive: int
    """The most candidates whose subsets can all be fitted in reasonable time."""
    effort: int
    """Roughly what a search costs, against one pass over the cross-products."""
    leak_ratio: float
    """A term that alone divides the deviance by this much probably holds the answer."""
    measures: tuple[str, ...]
    """The measures of performance that describe it, the headline first."""
    chance: float
    """The headline measure of a model that knows nothing."""

    def scorer(self, data: ModelData, layout: Layout, inside: np.ndarray) -> Scorer: ...

    def mean(self, predictor: np.ndarray) -> np.ndarray: ...

    def llf(self, data: ModelData, lanes: np.ndarray, deviance: np.ndarray) -> np.ndarray: ...

    def null_deviance(self, data: ModelData) -> np.ndarray:
        """Of the intercept alone, in each lane."""

    def is_perfect(self, data: ModelData, fits: Fits) -> np.ndarray: ...

    def information(self, data: ModelData, fits: Fits, columns: np.ndarray, active: np.ndarray) -> np.ndarray:
        """X'WX of each model on its compact columns, without the error variance."""

    def information_factor(self, data: ModelData, fit: Fits, columns: np.ndarray) -> np.ndarray:
        """The triangular factor of one model's information, by QR."""

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        """Of the response at this linear predictor, without the error variance."""

    def subset_deviances(self, data: ModelData, layout: Layout, inside: np.ndarray, rss: np.ndarray) -> np.ndarray:
        """The deviance of each of many models, given what least squares leaves of the response."""

    def statsmodels(self, y: Any, exog: Any, precision: Any, counts: Any, **keywords: Any) -> Any:
        """The unfitted statsmodels model."""


class Ols:
    name, label = "ols", "OLS"
    estimates_variance, can_diverge = True, False
    most_exhaustive, effort, leak_ratio = 22, 1, 100.0
    measures: tuple[str, ...] = ("r2", "rmse", "mae", "calibration_slope")
    chance = 0.0

    def scorer(self, data: ModelData, layout: Layout, inside: np.ndarray) -> Scorer:
        return OlsScorer(data, layout, inside)

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def llf(self, data: ModelData, lanes: np.ndarray, deviance: np.ndarray) -> np.ndarray:
        nobs = data.nobs[lanes]
        return (data.log_precision[lanes] - nobs * (np.log(2 * np.pi * deviance / nobs) + 1)) / 2

    def null_deviance(self, data: ModelData) -> np.ndarray:
        gram = data.gram
        return gram[:, -1, -1] - gram[:, 0, -1] ** 2 / gram[:, 0, 0]

    def is_perfect(self, data: ModelData, fits: Fits) -> np.ndarray:
        return fits.deviance <= data.tolerance[fits.lanes, -1] ** 2

    def information(self, data: ModelData, fits: Fits, columns: np.ndarray, active: np.ndarray) -> np.ndarray:
        return linalg.submatrices(data.gram, fits.lanes, columns, active)

    def information_factor(self, data: ModelData, fit: Fits, columns: np.ndarray) -> np.ndarray:
        return linalg.upper_factor(data.triangle(fit.lanes[0])[:, columns])

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        return np.ones_like(predictor)

    def subset_deviances(self, data: ModelData, layout: Layout, inside: np.ndarray, rss: np.ndarray) -> np.ndarray:
        return rss

    def statsmodels(self, y: Any, exog: Any, precision: Any, counts: Any, **keywords: Any) -> Any:
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS, WLS

        if counts is not None:
            return GLM(y, exog, freq_weights=counts, var_weights=precision, **keywords)
        return OLS(y, exog, **keywords) if precision is None else WLS(y, exog, weights=precision, **keywords)


class Logit:
    name, label = "logit", "Logit"
    estimates_variance, can_diverge = False, True
    most_exhaustive, effort, leak_ratio = 14, 100, 10.0
    measures: tuple[str, ...] = ("auc", "brier", "log_loss", "calibration_slope")
    chance = 0.5

    def scorer(self, data: ModelData, layout: Layout, inside: np.ndarray) -> Scorer:
        return LogitScorer(data, layout, inside)

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return special.expit(predictor)

    def llf(self, data: ModelData, lanes: np.ndarray, deviance: np.ndarray) -> np.ndarray:
        return -deviance / 2

    def null_deviance(self, data: ModelData) -> np.ndarray:
        return null_deviance(data)

    def is_perfect(self, data: ModelData, fits: Fits) -> np.ndarray:
        return fits.deviance == 0

    def information(self, data: ModelData, fits: Fits, columns: np.ndarray, active: np.ndarray) -> np.ndarray:
        coef = np.take_along_axis(fits.coef, columns, axis=1) * active
        return newton.information(data, fits.lanes, columns, active, coef)

    def information_factor(self, data: ModelData, fit: Fits, columns: np.ndarray) -> np.ndarray:
        variance = np.maximum(newton.variance_of(linear_predictor(data.matrix, fit.coef)), 1e-30)
        weights = data.weights_of(fit.lanes)
        return linalg.triangle(data.matrix, (variance if weights is None else variance * weights)[0], columns)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        return newton.variance_of(predictor)

    def subset_deviances(self, data: ModelData, layout: Layout, inside: np.ndarray, rss: np.ndarray) -> np.ndarray:
        return LogitScorer(data, layout, np.ones((1, inside.shape[1]), bool)).submodels(inside).deviance

    def statsmodels(self, y: Any, exog: Any, precision: Any, counts: Any, **keywords: Any) -> Any:
        from statsmodels.discrete import discrete_model
        from statsmodels.genmod.families import Binomial
        from statsmodels.genmod.generalized_linear_model import GLM

        if counts is not None:
            return GLM(y, exog, family=Binomial(), freq_weights=counts, **keywords)
        return discrete_model.Logit(y, exog, check_rank=False, **keywords)


FAMILIES: dict[str, Family] = {"ols": Ols(), "logit": Logit()}
