"""Least squares: normal errors about a linear mean."""

from typing import Any

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.outcomes import CONTINUOUS


class Ols(Family):
    name, label, outcome, mean_sql = "ols", "OLS", CONTINUOUS, "z"
    least_squares = estimates_dispersion = True

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return (y - predictor) ** 2

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y - predictor

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        return np.ones_like(predictor)

    def log_likelihood(self, deviance: np.ndarray, nobs: np.ndarray) -> np.ndarray:
        return -nobs * (np.log(2 * np.pi * deviance / nobs) + 1) / 2

    def statsmodels(self, y: Any, exog: Any, precision: Any, counts: Any, **keywords: Any) -> Any:
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS, WLS

        if counts is not None:
            return GLM(y, exog, freq_weights=counts, var_weights=precision, **keywords)
        return OLS(y, exog, **keywords) if precision is None else WLS(y, exog, weights=precision, **keywords)


FAMILY = Ols()
