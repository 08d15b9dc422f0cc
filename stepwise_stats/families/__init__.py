"""Model families: each is a likelihood and a kind of outcome.

Every other file in this folder defines one `FAMILY`, and `model=` takes the file's name. Its words are in the
template of the same name under templates/families/.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from importlib import import_module
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from stepwise_stats.outcomes import Outcome
from stepwise_stats.outcomes.exposure import Exposure

T = TypeVar("T")


class Lanes(Protocol):
    """The data, as a likelihood reads it."""

    @property
    def exposure(self) -> Exposure: ...

    @property
    def lanes(self) -> int: ...

    @property
    def rows(self) -> int: ...

    def y_of(self, lanes: Any, rows: Any = ...) -> np.ndarray: ...

    def weights_of(self, lanes: Any, rows: Any = ...) -> np.ndarray | None: ...

    def take(self, rows: np.ndarray) -> Self: ...

    def predictor(self, coef: np.ndarray, lanes: np.ndarray | None = None) -> np.ndarray: ...

    def fold(self, work: Callable[[Any], T]) -> T: ...

    def kept(self, key: str, make: Callable[[], T]) -> T: ...


L = TypeVar("L", bound=Lanes)


class Sample(NamedTuple):
    """Rows as statsmodels is handed them."""

    y: Any
    exog: Any
    precision: np.ndarray | None
    counts: np.ndarray | None
    exposure: Exposure


class PlainFit(NamedTuple):
    params: np.ndarray
    deviance: float
    llf: float
    nuisance: float | None = None


def weighted_sum(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Over the rows: (models, rows) to (models,)."""
    return values.sum(axis=1) if weights is None else np.einsum("...i,...i->...", values, weights)


class Family(ABC):
    """A new family gives its flags, and the methods down to `glm_family`. The rest have defaults.

    Methods of rows work elementwise: `y` (rows,) or (models, rows), against linear predictors (models, rows).
    """

    name: str
    label: str
    outcome: Outcome
    mean_sql: str
    """`mean` in SQL, of the linear predictor z."""
    ratio: str | None = None
    """What exp(coefficient) is called, if effects are ratios."""
    gives_log_odds = False
    """Whether the linear predictor is the log odds, which a scorecard's points are a scale of."""
    least_squares = False
    """Whether the deviance is a sum of squares, so that cross-products give every fit."""
    canonical = False
    """Whether `weight` is the second derivative itself, and not only its expectation."""
    estimates_dispersion = False
    """Whether the dispersion is a parameter. Tests are then F and t, and not chi-square and z."""
    assumes_dispersion = False
    """Whether it is taken to be 1, though the data may say otherwise."""
    chance_of_zero: Any = None
    """Of a count, from the predictors."""
    further_parameters = 0
    """What AIC and BIC count beyond the coefficients."""
    separable = False
    """Whether separation can send coefficients to infinity."""
    has_firth = False
    """Whether it has `log_weight_slope`, and so Firth's finite estimates."""
    separated_deviance = 0.0
    """A deviance below this can only be on its way to 0."""
    curvature_rate = 0.0
    """A bound on |d ln(weight) / d predictor|, or 0 if there is none. It bounds a move's deviance without a fit."""
    by_row = True
    """Whether the likelihood is a sum over rows. If not, it has `expansion` and `influence`, and no intercept."""
    nuisance: Any = None
    """The value of a parameter that is fitted beside the coefficients: a number, or (models, 1)."""
    nuisance_name = ""

    @abstractmethod
    def mean(self, predictor: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def link(self, mean: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """Each row's deviance."""

    @abstractmethod
    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """The derivative of -loss / 2 by the predictor."""

    @abstractmethod
    def weight(self, predictor: np.ndarray) -> np.ndarray:
        """The expected second derivative of loss / 2: the working weight."""

    def observed_weight(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """The second derivative itself. Where long tails set it apart from `weight`, only its steps converge."""
        return self.weight(predictor)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        """Of the response, without the dispersion. Under a canonical link it is the weight."""
        return self.weight(predictor)

    def log_weight_slope(self, predictor: np.ndarray) -> np.ndarray:
        """d ln(weight) / d predictor."""
        raise NotImplementedError

    def glm_family(self, families: Any) -> Any:
        """Its like in the module `statsmodels.genmod.families`."""
        raise NotImplementedError

    # What it takes.

    @property
    def model(self) -> str:
        """What a result calls it."""
        return self.name

    def for_numbers(self, y: np.ndarray) -> "Family":
        """The family for a response that is no pair of outcomes."""
        return self

    def fault_in(self, y: np.ndarray) -> tuple[str, str] | None:
        """What is wrong with a response of numbers, as the rest of a sentence about it, and the way out."""
        return None

    def default_options(self, options: Any) -> dict[str, Any]:
        """Those that differ for this family, given the others."""
        return {}

    def refusals(self, options: Any) -> dict[str, str]:
        """The options that cannot apply as they are given, each with why."""
        return {}

    # Its likelihood, over the lanes of the data.

    def saturated(self, y: np.ndarray) -> np.ndarray | float:
        """The part of each row's log-likelihood that depends on nothing but the response."""
        return 0.0

    def log_likelihood(self, deviance: np.ndarray, nobs: np.ndarray) -> np.ndarray:
        """Without that part, and with any dispersion at its maximum."""
        return -deviance / 2

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted deviance (models,) and scores (models, rows) of a block, less the two parts below.

        A search spends its time here, so a family may override the three with something faster.
        """
        scores = self.score(y, predictor)
        return weighted_sum(self.loss(y, predictor), weights), scores if weights is None else scores * weights

    def linear_part(self, coef: np.ndarray, x_y: np.ndarray, x_one: np.ndarray) -> tuple[Any, Any]:
        """What `fused` leaves out of the deviance and the gradient, since X'Wy and X'W1 (models, columns) give it."""
        return 0.0, 0.0

    def fixed_part(self, y: np.ndarray, offset: np.ndarray | float) -> np.ndarray | float:
        """What it leaves out of each row's deviance, since no coefficient changes it."""
        return 0.0

    def sums(self, data: Lanes, lanes: np.ndarray, rows: slice, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fused(data.y_of(lanes, rows), predictor, data.weights_of(lanes, rows))

    def arranged(self, data: L) -> L:
        """The rows in the order in which `sums` is fastest."""
        return data

    def expansion(
        self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `sums`, and the information (models, k, k) in `columns` (k, rows) or (models, k, rows)."""
        raise NotImplementedError

    def influence(self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What one copy of each row adds to the gradient along `columns`: (models, k, rows)."""
        raise NotImplementedError

    def levels(self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """What takes each predictor to the `link` of a prediction, in place of an intercept: (models, rows)."""
        raise NotImplementedError

    # Its nuisance parameter, if it has one.

    def given(self, nuisance: np.ndarray | float | None) -> Self:
        """With the parameter at this value, or at one for each of some models."""
        if nuisance is None:
            return self
        bound = copy(self)
        bound.nuisance = nuisance[:, None] if isinstance(nuisance, np.ndarray) else nuisance
        return bound

    def pick(self, which: Any) -> Self:
        """For some of those models."""
        return self.given(self.nuisance[which, 0]) if np.ndim(self.nuisance) else self

    def nuisance_part(self, data: Lanes, lanes: np.ndarray) -> np.ndarray | float:
        """What makes deviances at different values comparable: (models,)."""
        return 0.0

    def best_nuisance(self, data: Lanes, lanes: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """For the models with these coefficients (models, width)."""
        raise NotImplementedError

    # The same model in statsmodels.

    def statsmodels(self, sample: Sample, **keywords: Any) -> Any:
        """The unfitted model."""
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        weights = {"freq_weights": sample.counts, "var_weights": sample.precision}
        return GLM(sample.y, sample.exog, self.glm_family(families), sample.exposure.offset, **weights, **keywords)

    def fit_plainly(self, sample: Sample) -> PlainFit:
        """By statsmodels, from nothing. GLM's solver reaches the limit under separation, where others give up."""
        model = Family.statsmodels(self, sample)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                results = model.fit(
                    tol=1e-10 if self.canonical else 1e-13, maxiter=50 if self.canonical else 200, scale=1.0
                )
            except ValueError:  # Its steps overflowed.
                results = None
            if results is None or not _reached_maximum(results):
                results = model.fit(self._maximum_by_trust_region(model, sample), maxiter=0, scale=1.0)
            return PlainFit(results.params, results.deviance, self.plain_llf(model, results))

    def plain_llf(self, model: Any, results: Any) -> float:
        return float(model.loglike(results.params, scale=1.0))

    def _maximum_by_trust_region(self, model: Any, sample: Sample) -> np.ndarray:
        """With statsmodels' derivatives, and a likelihood that is not clipped far out as its own is."""
        from scipy.optimize import minimize

        def loss(params: np.ndarray) -> float:
            predictor = sample.exposure.added_to(model.exog @ params)
            return float(model.freq_weights * model.var_weights @ self.loss(model.endog, predictor) / 2)

        return minimize(
            loss,
            np.zeros(model.exog.shape[1]),
            method="trust-exact",
            jac=lambda params: -np.nan_to_num(model.score(params), False, 0, 0, 0),
            hess=lambda params: -np.nan_to_num(model.hessian(params, observed=not self.canonical), False, 0, 0, 0),
            options={"gtol": 1e-12, "max_trust_radius": 1e9},
        ).x


def _reached_maximum(results: Any) -> bool:
    """IRLS takes full steps, and can overshoot for good under complete separation."""
    return bool(
        results.deviance <= min(results.fit_history["deviance"][2:]) + 1e-8
        and (results.converged or abs(np.diff(results.fit_history["deviance"][-2:])) < 1e-9)
    )


def family_named(name: str) -> Family:
    return import_module(f"{__name__}.{name}").FAMILY
