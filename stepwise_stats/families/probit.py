"""Probit regression: the probability is the normal distribution function of the predictor."""

from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families import Family
from stepwise_stats.outcomes import BINARY


def _normal_in_sql() -> str:
    """Few databases have it. The tail past a is exp(-a² / 2) / (a + 5) times a smooth function of (a - 5) / (a + 5)."""

    def smooth(u: Any) -> Any:
        a = 5 * (1 + u) / (1 - u)
        return (a + 5) * special.erfcx(a / np.sqrt(2)) / 2

    first, *others = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(smooth, 18))
    a = "LEAST(ABS(z), 37)"
    powers = "".join(f" + {own:.15e} * POWER(1 - 10 / ({a} + 5), {n})" for n, own in enumerate(others, start=1))
    tail = f"EXP(-POWER({a}, 2) / 2) / ({a} + 5) * ({first:.15e}{powers})"
    return f"ABS(CASE WHEN z > 0 THEN 1 ELSE 0 END - {tail})"


def _mills(z: np.ndarray) -> np.ndarray:
    """The normal density over the distribution function, accurate far into both tails."""
    return np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))


class Probit(Family):
    name, label, outcome = "probit", "probit", BINARY
    mean_sql = _normal_in_sql()
    separable = has_firth = True
    # A misclassified row costs at least 2 ln 2.
    separated_deviance = 0.1

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return special.ndtr(predictor)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return special.ndtri(mean)

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return -2 * special.log_ndtr((2 * y - 1) * predictor)

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        sign = 2 * y - 1
        return sign * _mills(sign * predictor)

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        return _mills(predictor) * _mills(-predictor)

    def observed_weight(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        score = self.score(y, predictor)
        return np.clip(score * (score + predictor), 0, 1)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        return special.ndtr(predictor) * special.ndtr(-predictor)

    def log_weight_slope(self, predictor: np.ndarray) -> np.ndarray:
        return _mills(-predictor) - _mills(predictor) - 2 * predictor

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """One distribution function gives both."""
        sign = 2 * y - 1
        logs = special.log_ndtr(sign * predictor)
        scores = np.exp(np.minimum(-(predictor**2) / 2 - logs, 50)) * (sign / np.sqrt(2 * np.pi))
        return (-2 * logs.sum(axis=1), scores) if weights is None else (-2 * (logs * weights).sum(1), scores * weights)

    def glm_family(self, families: Any) -> Any:
        return families.Binomial(families.links.Probit())


FAMILY = Probit()
