"""Model families: each is a likelihood and a kind of outcome.

Every other file in this folder defines one `FAMILY`, and `model=` takes the file's name. Its words are in the
template of the same name under templates/families/.
"""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any

import numpy as np

from stepwise_stats.outcomes import Outcome


class Family(ABC):
    """Its methods work elementwise: `y` (rows,) or (models, rows), against linear predictors (models, rows)."""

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
    estimates_dispersion = False
    """Whether the dispersion is a parameter. Tests are then F and t, and not chi-square and z."""
    separable = False
    """Whether separation can send coefficients to infinity."""
    separated_deviance = 0.0
    """A deviance below this can only be on its way to 0."""
    log_weight_is_gentle = False
    """Whether |d ln(weight) / d predictor| <= 1, which bounds a move's deviance without a fit."""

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

    def log_weight_slope(self, predictor: np.ndarray) -> np.ndarray:
        """d ln(weight) / d predictor. Firth's estimates need it, so a `separable` family has it."""
        raise NotImplementedError

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        """Of the response, without the dispersion. Under a canonical link it is the weight."""
        return self.weight(predictor)

    def log_likelihood(self, deviance: np.ndarray, nobs: np.ndarray) -> np.ndarray:
        """With any nuisance parameter at its maximum."""
        return -deviance / 2

    def fused(self, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted deviance (models,) and scores (models, rows) of a block, less the `linear_part`.

        A search spends its time here, so a family may override this pair with something faster.
        """
        loss, scores = self.loss(y, predictor), self.score(y, predictor)
        return (loss.sum(axis=1), scores) if weights is None else ((loss * weights).sum(axis=1), scores * weights)

    def linear_part(self, coef: np.ndarray, x_y: np.ndarray, x_one: np.ndarray) -> tuple[Any, Any]:
        """What `fused` leaves out of the deviance and the gradient, since X'Wy and X'W1 (models, columns) give it."""
        return 0.0, 0.0

    @abstractmethod
    def statsmodels(self, y: Any, exog: Any, precision: Any, counts: Any, **keywords: Any) -> Any:
        """The unfitted statsmodels model. With `counts`, it is a GLM."""

    def __reduce__(self) -> tuple[Any, ...]:
        return family_named, (self.name,)


def family_named(name: str) -> Family:
    return import_module(f"{__name__}.{name}").FAMILY
