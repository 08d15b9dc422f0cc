"""Negative binomial regression: counts of variance mean + mean² / theta, with theta fitted anew for each model."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.families import Lanes, PlainFit, Sample, weighted_sum
from stepwise_stats.families.poisson import Counts

# At the upper limit the model is Poisson's for any practical purpose, and beyond it the likelihood is mostly rounding.
LEAST_THETA, MOST_THETA = 1e-4, 1e6
_LIMITS = np.log([LEAST_THETA, MOST_THETA])
_CACHED = 2**17


class NegativeBinomial(Counts):
    name, label, nuisance_name = "negbin", "negative binomial", "theta"
    nuisance: Any = 1.0
    further_parameters = 1

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        theta = self.nuisance
        spread = (y + theta) * np.log((y + theta) / (self.mean(predictor) + theta))
        return 2 * (y * (np.log(np.maximum(y, 1e-300)) - predictor) - spread)

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        mean = self.mean(predictor)
        return (y - mean) / (1 + mean / self.nuisance)

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        mean = self.mean(predictor)
        return mean / (1 + mean / self.nuisance)

    def observed_weight(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return self.weight(predictor) * (y + self.nuisance) / (self.mean(predictor) + self.nuisance)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        mean = self.mean(predictor)
        return mean * (1 + mean / self.nuisance)

    def chance_of_zero(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(-self.nuisance * np.log1p(self.mean(predictor) / self.nuisance))

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """With d = (y - mean) / (mean + theta), the score is theta d and the loss's logarithm is ln(1 + d)."""
        theta, means = self.nuisance, np.exp(predictor)
        d = y - means
        means += theta
        d /= means
        spread = np.log1p(d, out=means)
        spread *= y + theta
        loss = np.log(np.maximum(y, 1)) - predictor
        loss *= y
        loss -= spread
        d *= theta if weights is None else theta * weights
        return 2 * weighted_sum(loss, weights), d

    def nuisance_part(self, data: Lanes, lanes: np.ndarray) -> np.ndarray:
        """How far the saturated model at this theta falls short of Poisson's."""
        (y, sizes), theta = _frequencies(data), self.nuisance
        gain = special.gammaln(y + theta) - special.gammaln(theta) - y * np.log(theta)
        return -2 * (sizes[lanes] * (gain - (y + theta) * np.log1p(y / theta) + y)).sum(axis=1)

    def best_nuisance(self, data: Lanes, lanes: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """By Newton's method in ln(theta), which moves at a steady pace wherever the likelihood is not concave."""
        values, sizes = _frequencies(data)
        logs, going = np.log(self.nuisance * np.ones((len(lanes), 1))), np.arange(len(lanes))
        for _ in range(50):
            theta, own = np.exp(logs[going]), lanes[going]
            by_value = (special.psi(values + theta) - special.psi(theta)), _trigamma(values + theta) - _trigamma(theta)
            first, second = data.fold(partial(self._by_theta, own, coef[going], theta)) + [
                (counts * sizes[own]).sum(axis=1) for counts in by_value
            ]
            curvature = first + theta[:, 0] * second
            step = np.where(curvature < 0, -first / np.minimum(curvature, -1e-300), 2 * np.sign(first)).clip(-2, 2)
            before = logs[going, 0]
            logs[going, 0] = (before + step).clip(*_LIMITS)
            if not len(going := going[np.abs(logs[going, 0] - before) > 1e-4]):
                break
        return np.exp(logs[:, 0])

    def _by_theta(self, lanes: np.ndarray, coef: np.ndarray, theta: np.ndarray, data: Lanes) -> np.ndarray:
        """The parts of the first two derivatives that depend on the means: (2, models)."""
        sums, at_once = np.empty((2, len(lanes))), max(1, _CACHED // data.rows)
        for some in (slice(start, start + at_once) for start in range(0, len(lanes), at_once)):
            mean, weights = self.mean(data.predictor(coef[some], lanes[some])), data.weights_of(lanes[some])
            shrink, ratio = 1 / (mean + theta[some]), mean / theta[some]
            excess = (mean - data.y_of(lanes[some])) * shrink
            by_row = excess - np.log1p(ratio), (ratio - excess) * shrink
            sums[:, some] = [weighted_sum(rows, weights) for rows in by_row]
        return sums

    def glm_family(self, families: Any) -> Any:
        return families.NegativeBinomial(alpha=1 / self.nuisance)

    def fit_plainly(self, sample: Sample) -> PlainFit:
        """statsmodels' likelihood, maximised in turn over the coefficients and over theta."""
        from scipy.optimize import minimize_scalar

        family, fit = self.given(1.0), PlainFit(np.empty(0), np.nan, -np.inf)
        for _ in range(50):
            before, fit = fit, Counts.fit_plainly(family, sample)
            if fit.llf < before.llf + 1e-10:
                break
            model, mean = family.statsmodels(sample), self.mean(sample.exposure.added_to(sample.exog @ fit.params))

            def loss(log_theta: float, model: Any = model, mean: np.ndarray = mean) -> float:
                own = type(model.family)(alpha=np.exp(-log_theta))
                return -own.loglike(model.endog, mean, model.var_weights, model.freq_weights)

            found = minimize_scalar(loss, bounds=_LIMITS, method="bounded", options={"xatol": 1e-8})
            family = self.given(float(np.exp(min(found.x, _LIMITS[1], key=loss))))
        saturated = float(model.var_weights * model.freq_weights @ self.saturated(model.endog))
        return PlainFit(fit.params, 2 * (saturated - fit.llf), fit.llf, family.nuisance)


def _trigamma(x: np.ndarray) -> np.ndarray:
    return special.zeta(2, x)


def _frequencies(data: Lanes) -> tuple[np.ndarray, np.ndarray]:
    """The distinct counts, and how often each lane has each. The gamma functions then need no rows."""

    def tabulated() -> tuple[np.ndarray, np.ndarray]:
        sizes = dict(sorted(data.fold(_by_count).items()))
        return np.array([*sizes]), np.array([*sizes.values()]).T

    return data.kept("frequencies", tabulated)


def _by_count(data: Lanes) -> dict[float, np.ndarray]:
    y, weights = np.atleast_2d(data.y_of(slice(None))), data.weights_of(slice(None))
    values, places = np.unique(y, return_inverse=True)
    cells = places.reshape(y.shape) + len(values) * np.arange(data.lanes)[:, None]
    weights = None if weights is None else np.broadcast_to(weights, cells.shape).ravel()
    sizes = np.bincount(cells.ravel(), weights, data.lanes * len(values)).reshape(data.lanes, -1)
    return dict(zip(values.tolist(), sizes.T, strict=True))


FAMILY = NegativeBinomial()
