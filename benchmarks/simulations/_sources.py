"""A source of data for every family. A new family is one more entry of `SOURCES`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import stepwise_stats as ss


class Source(NamedTuple):
    model: str
    error: float
    """About the standard error of the slope of a standard normal column, times the root of the rows."""
    quantile: Callable[[np.ndarray, np.ndarray], Any]
    """The response at these probabilities, given the linear predictor."""
    formula: str = "y ~ {}"

    def rows(self, rng: np.random.Generator, x: np.ndarray, signal: np.ndarray, noise: Any = None) -> pd.DataFrame:
        """`noise` is standard normal. However it is clustered, each row follows the model."""
        exposure, followed = rng.uniform(0.5, 2, len(x)), rng.exponential(2, len(x))
        noise = rng.normal(size=len(x)) if noise is None else noise
        y = self.quantile(special.ndtr(noise), signal + np.log(exposure) * ("offset" in self.formula))
        others = {"y": y, "exposure": exposure, "time": np.minimum(y, followed), "status": 1 * (y <= followed)}
        return pd.DataFrame({f"x{place}": column for place, column in enumerate(x.T)} | others)

    def search(self, data: pd.DataFrame, *more: str, **options: Any) -> ss.StepwiseResult:
        terms = " + ".join([*data.filter(regex=r"^x\d"), *more])
        return ss.stepwise(self.formula.format(terms), data, model=self.model, **options)


_RATE = "y ~ {} + offset(np.log(exposure))"
SOURCES = {
    "OLS": Source("ols", 1, lambda p, z: z + special.ndtri(p)),
    "Logit": Source("logit", 2.2, lambda p, z: 1 * (p < special.expit(z - 0.5))),
    "Probit": Source("probit", 1.35, lambda p, z: 1 * (p < special.ndtr(z - 0.3))),
    "Fractional Logit": Source(
        "fractional", 0.9, lambda p, z: stats.beta.ppf(p, 5 * special.expit(z), 5 * special.expit(-z))
    ),
    "Poisson": Source("poisson", 0.9, lambda p, z: stats.poisson.ppf(p, np.exp(z)), _RATE),
    "Negative binomial": Source("negbin", 0.95, lambda p, z: stats.nbinom.ppf(p, 2, 1 / (1 + np.exp(z))), _RATE),
    "Gamma": Source("gamma", 0.7, lambda p, z: stats.gamma.ppf(p, 2) * np.exp(z)),
    "Cox": Source("cox", 1.25, lambda p, z: -np.log(p) * np.exp(-z), "Surv(time, status) ~ {}"),
}


def clustered(rng: np.random.Generator, site: np.ndarray, columns: int, share: float = 0.5) -> np.ndarray:
    """Standard normal columns, with this share of their variance common to a site."""
    own, common = rng.normal(size=(len(site), columns)), rng.normal(size=(site.max() + 1, columns))
    return (1 - share) ** 0.5 * own + share**0.5 * common[site]
