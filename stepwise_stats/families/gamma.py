"""Gamma regression: positive amounts whose spread grows with their mean, with a log link."""

from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families.poisson import LogLink
from stepwise_stats.outcomes import AMOUNT


class Gamma(LogLink):
    name, label, outcome, ratio = "gamma", "Gamma", AMOUNT, "Mean ratio"
    estimates_dispersion = True
    further_parameters = 1
    separated_deviance = 1e-9

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        gap = np.minimum(np.log(y) - predictor, 700)
        return 2 * (np.expm1(gap) - gap)

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y * self.mean(-predictor) - 1

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        return np.ones_like(predictor)

    def observed_weight(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y * self.mean(-predictor)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        return self.mean(2 * predictor)

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        ratios = np.exp(-predictor)
        ratios *= y if weights is None else y * weights
        return 2 * ratios.sum(axis=1), ratios

    def linear_part(self, coef: np.ndarray, x_y: np.ndarray, x_one: np.ndarray) -> tuple[Any, Any]:
        return 2 * np.einsum("mk,mk->m", coef, x_one), -x_one

    def fixed_part(self, y: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        return 2 * (offset - np.log(y) - 1)

    def saturated(self, y: np.ndarray) -> np.ndarray:
        return -np.log(y)

    def log_likelihood(self, deviance: np.ndarray, nobs: np.ndarray) -> np.ndarray:
        half = np.maximum(deviance / nobs / 2, 1e-12)
        # The shape solves ln(shape) - digamma(shape) = half. These are Minka's start and steps.
        shape = (3 - half + np.sqrt((half - 3) ** 2 + 24 * half)) / (12 * half)
        for _ in range(3):
            step = (np.log(shape) - special.psi(shape) - half) / (shape - shape**2 * special.zeta(2, shape))
            shape = np.where(shape < 1e4, 1 / (1 / shape + step), shape)
        stirling = np.log(shape / 2 / np.pi) / 2 - 1 / (12 * shape)
        exact = shape * np.log(shape) - shape - special.gammaln(shape)
        return nobs * (np.where(shape < 1e4, exact, stirling) - shape * half)

    def fault_in(self, y: np.ndarray) -> tuple[str, str] | None:
        if y.min() > 0:
            return None
        advice = "Tweedie models are not supported: model whether it is above 0 with Logit, and then the amounts."
        return f"is 0 or less in {int((y <= 0).sum()):,} of its rows, and the Gamma model needs amounts above 0", advice

    def glm_family(self, families: Any) -> Any:
        return families.Gamma(families.links.Log())

    def plain_llf(self, model: Any, results: Any) -> float:
        """Sampling weights multiply a row's likelihood, and leave its shape alone."""
        from scipy.optimize import minimize_scalar
        from scipy.stats import gamma

        weights, start = model.freq_weights * model.var_weights, np.log(max(results.deviance, 1e-12) / model.wnobs)

        def loss(log_scale: float) -> float:
            return -weights @ gamma.logpdf(model.endog, np.exp(-log_scale), scale=results.mu * np.exp(log_scale))

        return -minimize_scalar(loss, bounds=(start - 3, start + 3), method="bounded", options={"xatol": 1e-9}).fun


FAMILY = Gamma()
