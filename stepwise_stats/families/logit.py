"""Logistic regression."""

from typing import Any

import numpy as np

from stepwise_stats.families import Family, Sample, family_named, weighted_sum
from stepwise_stats.outcomes import BINARY


class Logit(Family):
    name, label, outcome, ratio = "logit", "Logit", BINARY, "Odds ratio"
    # Databases raise an error where EXP overflows or underflows.
    mean_sql = "1 / (1 + EXP(-LEAST(GREATEST(z, -700), 700)))"
    canonical = separable = has_firth = gives_log_odds = True
    curvature_rate = 1.0
    # A misclassified row costs at least 2 ln 2.
    separated_deviance = 0.1

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-predictor))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean / (1 - mean))

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return 2 * (np.maximum(predictor * (1 - 2 * y), 0) + np.log1p(np.exp(-np.abs(predictor))))

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """y - p, accurate far into both tails."""
        sign = 2 * y - 1
        with np.errstate(over="ignore"):
            return sign / (1 + np.exp(predictor * sign))

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        """p (1 - p), accurate far into both tails."""
        tail = np.exp(-np.abs(predictor))
        return tail / (1 + tail) ** 2

    def log_weight_slope(self, predictor: np.ndarray) -> np.ndarray:
        return -np.tanh(predictor / 2)

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """With u = 1 + exp(predictor), the loss is 2 (ln u - y predictor) and the score is 1 / u + y - 1."""
        u = np.exp(predictor)
        u += 1
        if weights is None:
            # A product is cheaper than a logarithm.
            logs = np.log(u if u.shape[1] % 8 else u.reshape(len(u), 8, -1).prod(axis=1)).sum(axis=1)
        else:
            logs = weighted_sum(np.log(u), weights)
        if not np.isfinite(logs.sum()):
            logs = weighted_sum(np.logaddexp(0, predictor), weights)
        return 2 * logs, np.divide(1.0 if weights is None else weights, u, out=u)

    def linear_part(self, coef: np.ndarray, x_y: np.ndarray, x_one: np.ndarray) -> tuple[Any, Any]:
        return -2 * np.einsum("mk,mk->m", coef, x_y), x_y - x_one

    def fixed_part(self, y: np.ndarray, offset: np.ndarray | float) -> np.ndarray | float:
        return -2 * y * offset if np.ndim(offset) else 0.0

    def for_numbers(self, y: np.ndarray) -> Family:
        return family_named("fractional") if (y % 1).any() else self

    def glm_family(self, families: Any) -> Any:
        return families.Binomial()

    def statsmodels(self, sample: Sample, **keywords: Any) -> Any:
        from statsmodels.discrete import discrete_model

        if sample.counts is not None or sample.precision is not None or sample.exposure.offset is not None:
            return super().statsmodels(sample, **keywords)
        return discrete_model.Logit(sample.y, sample.exog, check_rank=False, **keywords)


FAMILY = Logit()
