"""Fractional Logit: shares from 0 to 1, by Bernoulli's quasi-likelihood. Only robust tests are valid for it."""

from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families import Family, Sample
from stepwise_stats.families.logit import Logit
from stepwise_stats.outcomes import SHARE


class Fractional(Logit):
    name, label, outcome = "fractional", "fractional Logit", SHARE
    gives_log_odds = False
    separated_deviance = 1e-9

    @property
    def model(self) -> str:
        return "logit"

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return 2 * (np.logaddexp(0, predictor) - y * predictor + self.saturated(y))

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y * special.expit(-predictor) - (1 - y) * special.expit(predictor)

    def saturated(self, y: np.ndarray) -> np.ndarray:
        return special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)

    def fixed_part(self, y: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        return 2 * (self.saturated(y) - y * offset)

    def fault_in(self, y: np.ndarray) -> tuple[str, str] | None:
        if y.min() >= 0 and y.max() <= 1:
            return None
        advice = "Divide percentages by 100, as in I(y / 100)." if y.min() >= 0 and y.max() <= 100 else "Use OLS."
        return f"runs from {y.min():g} to {y.max():g}, and Logit needs two outcomes or shares from 0 to 1", advice

    def default_options(self, options: Any) -> dict[str, Any]:
        return {} if options.robust else {"cov_type": "HC0"}

    def statsmodels(self, sample: Sample, **keywords: Any) -> Any:
        return Family.statsmodels(self, sample, **keywords)

    def plain_llf(self, model: Any, results: Any) -> float:
        """statsmodels adds the binomial coefficient of a share, which means nothing."""
        rows = special.xlogy(model.endog, results.mu) + special.xlogy(1 - model.endog, 1 - results.mu)
        return float(model.freq_weights * model.var_weights @ rows)


FAMILY = Fractional()
