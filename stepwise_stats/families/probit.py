"""Probit regression: the probability is the normal distribution function of the predictor."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families import Family, weighted_sum
from stepwise_stats.outcomes import BINARY


@cache
def _tail_polynomial(degree: int) -> list[float]:
    """The normal tail past a is exp(-a² / 2) / (a + 5) times nearly this polynomial in (a - 5) / (a + 5)."""

    def smooth(u: Any) -> Any:
        a = 5 * (1 + u) / (1 - u)
        return (a + 5) * special.erfcx(a / np.sqrt(2)) / 2

    return np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(smooth, degree)).tolist()


def _normal(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distribution function and exp(-z² / 2), to 1e-14 of themselves. SciPy's takes several times as long."""
    *lower, highest = _tail_polynomial(21)
    shrink, kernel = 1 / (np.abs(z) + 5), np.exp(z * z * -0.5)
    u, tail = 1 - 10 * shrink, np.full_like(z, highest)
    for coefficient in reversed(lower):
        tail *= u
        tail += coefficient
    tail *= kernel
    tail *= shrink
    tail -= z > 0
    return np.abs(tail, out=tail), kernel


def _normal_in_sql() -> str:
    """Few databases have it."""
    first, *others = _tail_polynomial(18)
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
        """One distribution function gives both, unless a row is so badly fitted that it underflows."""
        sign = 2 * y - 1
        chances, scores = _normal(sign * predictor)
        if not chances.min(initial=1) > 1e-200:
            return super().fused(y, predictor, weights)
        scores /= chances
        scores *= (sign if weights is None else sign * weights) / math.sqrt(2 * math.pi)
        return -2 * weighted_sum(np.log(chances, out=chances), weights), scores

    def glm_family(self, families: Any) -> Any:
        return families.Binomial(families.links.Probit())


FAMILY = Probit()
