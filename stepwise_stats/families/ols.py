"""Least squares: normal errors about a linear mean."""

import warnings
from typing import Any

import numpy as np

from stepwise_stats.families import Family, PlainFit, Sample
from stepwise_stats.outcomes import CONTINUOUS


class Ols(Family):
    name, label, outcome, mean_sql = "ols", "OLS", CONTINUOUS, "z"
    least_squares = canonical = estimates_dispersion = True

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

    def glm_family(self, families: Any) -> Any:
        return families.Gaussian()

    def statsmodels(self, sample: Sample, **keywords: Any) -> Any:
        from statsmodels.regression.linear_model import OLS, WLS

        if sample.counts is not None:
            return super().statsmodels(sample, **keywords)
        y, weights = sample.y if sample.exposure.offset is None else sample.y - sample.exposure.offset, sample.precision
        return OLS(y, sample.exog, **keywords) if weights is None else WLS(y, sample.exog, weights, **keywords)

    def fit_plainly(self, sample: Sample) -> PlainFit:
        if sample.counts is not None:
            return super().fit_plainly(sample)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            results = self.statsmodels(sample).fit()
            return PlainFit(results.params, results.ssr, results.llf)

    def plain_llf(self, model: Any, results: Any) -> float:
        return float(model.loglike(results.params, scale=results.deviance / model.wnobs))


FAMILY = Ols()
