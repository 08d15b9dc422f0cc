"""Maximising many likelihoods together.

Each model starts from an inverse Hessian that it is handed, improves it by BFGS, and drops out as it converges.
Stragglers, which are mostly separated, go on with exact Hessians.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.deviances import evaluate
from stepwise_stats.fitting.likelihood import information

_QUASI_ITERATIONS, _WARM_ITERATIONS, _MOST_ITERATIONS, _MOST_TURNS = 12, 60, 200, 30
# Under separation the deviance only approaches its limit; this is how near it is taken.
_CONVERGED = 1e-10
# The error allowed in a likelihood ratio: relative for small ones, and at most five times this for any.
_DEVIANCE_ERROR = 1e-7


@dataclass
class Models(Compact):
    """Models on their way to the maximum."""

    coef: np.ndarray
    deviance: np.ndarray
    """(models,)"""
    gradient: np.ndarray
    inverse: np.ndarray
    """An approximation to the inverse of the information: (models, most, most)."""

    @classmethod
    def at(cls, family: Family, data: ModelData, models: Compact, coef: np.ndarray, inverse: np.ndarray) -> "Models":
        return cls(models.lanes, models.columns, models.active, coef, *evaluate(family, data, models, coef), inverse)


def invert(information: np.ndarray) -> np.ndarray:
    """Inverses on the correlation scale, with just enough ridge to survive separation."""
    unit = 1 / np.sqrt(np.maximum(linalg.diagonals(information), 1e-280))
    units = unit[:, :, None] * unit[:, None, :]
    scaled = information * units
    linalg.diagonals(scaled)[:] = 1 + 1e-15 * scaled.shape[1]
    return _finite(linalg.solve(scaled, linalg.identities(scaled))) * units


def invert_for_steps(data: ModelData, models: Compact, information: np.ndarray) -> np.ndarray:
    """Where separation has left a column no weight, the rounding in its gradient must not become a huge step."""
    linalg.diagonals(information)[:] += 1e-15 * models.of_lanes(data.norms) ** 2
    return invert(information)


def _exact_inverse(family: Family, data: ModelData, models: Compact, coef: np.ndarray) -> np.ndarray:
    return invert_for_steps(data, models, information(family, data, models, coef, observed=True))


def _finite(values: np.ndarray) -> np.ndarray:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0)


def projected(data: ModelData, models: Compact, column: int) -> np.ndarray:
    """The coefficients of one of the data's columns on each model's, by least squares."""
    return linalg.times(invert(models.submatrices(data.gram)), models.of_lanes(data.gram[:, column]))


def from_nothing(family: Family, data: ModelData, models: Compact) -> Models:
    """These models as near as they come to predicting the mean response, where every row has the same weight."""
    coef = start(family, data, models)
    if not family.by_row:
        return Models.at(family, data, models, coef, _exact_inverse(family, data, models, coef))
    weight = np.maximum(family.weight(_mean_level(family, data)[models.lanes, None]), 1e-12)
    return Models.at(family, data, models, coef, invert(models.submatrices(data.gram)) / weight[:, :, None])


def start(family: Family, data: ModelData, models: Compact) -> np.ndarray:
    """The constant that gives about the mean response, or without an intercept, its projection on the columns."""
    is_ones = (models.columns == 0) & models.active
    constant = 1.0 * is_ones if is_ones.any(axis=1).all() else projected(data, models, 0)
    return constant * (_mean_level(family, data)[models.lanes, None] - _mean_offset(data)) * family.by_row


def _mean_offset(data: ModelData) -> float:
    """The logarithm of the mean exposure."""
    if data.exposure.offset is None:
        return 0.0
    total = data.kept("exposure", lambda: data.fold(lambda part: special.logsumexp(part.exposure.offset), np.logaddexp))
    return total - np.log(data.rows)


def _mean_level(family: Family, data: ModelData) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num(family.link(data.gram[:, 0, -1] / data.gram[:, 0, 0]), posinf=0, neginf=0)


def maximise(
    family: Family, data: ModelData, models: Models, reference: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The deviance (models,), the coefficients (models, most) and any nuisance parameter at each maximum.

    Given a `reference` deviance (models,), only the difference from it needs to be exact, which takes fewer passes.
    The nuisance parameter is nearly independent of the coefficients, so the two are maximised in turn.
    """
    best = _over_coefficients(family, data, models, reference)
    if family.nuisance is None:
        return best.deviance, best.coef, None
    nuisance, going = (family.nuisance * np.ones((len(best), 1)))[:, 0], np.arange(len(best))
    for _ in range(_MOST_TURNS if len(going) else 0):
        own, before = best.pick(going), best.deviance[going]
        dense = own.spread(own.coef, data.width)
        nuisance[going] = family.given(nuisance[going]).best_nuisance(data, own.lanes, dense)
        bound = family.given(nuisance[going])
        own.deviance, own.gradient = evaluate(bound, data, own, own.coef)
        if reference is None:
            own.inverse = _exact_inverse(bound, data, own, own.coef)
        turned = own.deviance.copy()
        best.put(going, after := _over_coefficients(bound, data, own, None if reference is None else reference[going]))
        enough = _CONVERGED if reference is None else _DEVIANCE_ERROR
        if not len(going := going[(turned - after.deviance > enough) & (before > after.deviance)]):
            break
    return best.deviance, best.coef, nuisance


@np.errstate(all="ignore")
def _over_coefficients(family: Family, data: ModelData, models: Models, reference: np.ndarray | None) -> Models:
    """The models at their maxima, but for their gradients."""
    going = np.arange(len(models))
    best, stride, previous = models.pick(going), np.ones(len(going)), np.full(len(going), 1e-300)
    # The wider the models, the more passes an exact Hessian is worth.
    quasi = min(max(_QUASI_ITERATIONS, models.coef.shape[1] // 8), 3 * _QUASI_ITERATIONS)
    for iteration in range(_MOST_ITERATIONS):
        if iteration == _WARM_ITERATIONS:
            models, stride[:] = from_nothing(family, data, models), 1
        step = linalg.times(models.inverse, models.gradient)
        fall = linalg.dots(step, models.gradient)
        done = _has_converged(fall, previous, None if reference is None else models.deviance - reference[going])
        # Once every row is fitted, the Hessian is noise and a further step could go anywhere.
        fitted = models.deviance < _CONVERGED * data.nobs[models.lanes]
        step[fitted], fall[fitted], done[fitted] = 0, 0, True
        best.deviance[going] = models.deviance - np.where(done, fall, 0)
        best.coef[going] = models.coef + step * done[:, None]
        if done.any():
            best.inverse[going[done]], left = models.inverse[done], ~done
            family, models = family.pick(left), models.pick(left)
            going, step, fall, stride = going[left], step[left], fall[left], stride[left]
        if not len(going):
            break
        better = _advance(family, data, models, step * stride[:, None], exact=iteration >= quasi)
        previous = np.where(stride == 1, fall, 1e-300)
        stride = np.where(better, np.minimum(4 * stride, 1), stride / 4)
    return best


def _has_converged(fall: np.ndarray, previous: np.ndarray, change: np.ndarray | None) -> np.ndarray:
    """Whether the last step can be taken unchecked. Its error shrinks at the rate that the steps do."""
    rate = np.sqrt(np.abs(fall) / previous)
    if change is None:
        return (np.abs(fall) < _CONVERGED) & ((fall * rate**2 < 1e-16) | (rate > 0.5))
    return np.abs(fall) * np.minimum(3 * rate, 1) < _DEVIANCE_ERROR * np.minimum(np.abs(change) + 0.002, 5)


def _advance(family: Family, data: ModelData, models: Models, step: np.ndarray, exact: bool) -> np.ndarray:
    """Take the step wherever it does not lose, in place. Returns where that is."""
    coef = models.coef + step
    deviance, gradient = evaluate(family, data, models, coef)
    better = deviance <= models.deviance + rounding(family, data)[models.lanes]
    models.coef[better] = coef[better]
    if exact:
        models.inverse = _exact_inverse(family, data, models, models.coef)
    else:
        learn_curvature(models.inverse, step, models.gradient - gradient)
    models.deviance[better], models.gradient[better] = deviance[better], gradient[better]
    return better


def rounding(family: Family, data: ModelData) -> np.ndarray:
    """Of a deviance in each lane. Large counts make it a difference of large sums, as does a nuisance parameter."""

    def of_lanes() -> np.ndarray:
        level = np.maximum(family.mean(_mean_level(family, data)), 1) if family.assumes_dispersion else 1
        return 1e-12 * data.nobs * (level if family.nuisance is None else 1e3)

    return data.kept(f"rounding {family.name}", of_lanes)


def learn_curvature(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, in place."""
    curvature = linalg.dots(step, change)
    weight = np.where(curvature > 1e-20, 1 / curvature, 0)
    predicted = linalg.times(inverse, change)
    other = (step * ((1 + weight * linalg.dots(change, predicted)) / 2)[:, None] - predicted) * weight[:, None]
    pair = np.stack([step, _finite(other)], axis=1)
    inverse += pair.transpose(0, 2, 1) @ pair[:, ::-1]
