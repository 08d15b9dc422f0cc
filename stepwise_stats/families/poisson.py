"""Poisson regression: counts, with a log link."""

from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families import Family
from stepwise_stats.outcomes import COUNT


class LogLink(Family):
    # Databases raise an error where EXP overflows or underflows.
    mean_sql = "EXP(LEAST(GREATEST(z, -700), 700))"

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(predictor, 700))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)


class Counts(LogLink):
    outcome, ratio = COUNT, "Rate ratio"
    separable = True

    def saturated(self, y: np.ndarray) -> np.ndarray:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)

    def fault_in(self, y: np.ndarray) -> tuple[str, str] | None:
        if y.min() < 0:
            return f"goes down to {y.min():g}, and a count cannot be negative", "Correct such values, or use OLS."
        if (y % 1).any():
            advice = "For a rate, give the count and add offset(np.log(exposure)); for an amount, use the Gamma model."
            return f"holds values such as {y[y % 1 > 0][0]:g}, and a count is a whole number", advice
        return None

    def chance_of_zero(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(-self.mean(predictor))


class Poisson(Counts):
    name, label = "poisson", "Poisson"
    canonical = has_firth = assumes_dispersion = True
    curvature_rate = 1.0

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return 2 * (self.mean(predictor) - y + y * (np.log(np.maximum(y, 1e-300)) - predictor))

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y - self.mean(predictor)

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        return self.mean(predictor)

    def log_weight_slope(self, predictor: np.ndarray) -> np.ndarray:
        return np.ones_like(predictor)

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        means = np.exp(predictor)
        means *= -1 if weights is None else -weights
        return -2 * means.sum(axis=1), means

    def linear_part(self, coef: np.ndarray, x_y: np.ndarray, x_one: np.ndarray) -> tuple[Any, Any]:
        return -2 * np.einsum("mk,mk->m", coef, x_y), x_y

    def fixed_part(self, y: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        return 2 * (special.xlogy(y, y) - y - y * offset)

    def glm_family(self, families: Any) -> Any:
        return families.Poisson()


FAMILY = Poisson()
