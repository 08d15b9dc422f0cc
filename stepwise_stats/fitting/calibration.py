"""Whether predictions are the right size, and not only in the right order."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting.averaging import Figure, Mean, Predicted

_MOST_ITERATIONS = 60


def calibration_slope(family: Family) -> Figure:
    """The slope of the response refitted on each linear predictor. Below 1, that is too extreme."""
    centre, size, mean, offset = yield lambda rows: rows.means(
        rows.predictor - rows.offset, rows.predictor**2, rows.y, np.broadcast_to(rows.offset, rows.y.shape)
    )
    level, slope = _link(family, mean) - offset + 0 * centre, np.zeros(len(centre))
    # Under a log link, a full step can overshoot without bound in the rows that lie furthest out.
    is_damped = not (family.least_squares or family.outcome.has_events)
    if is_damped:
        level = (yield from null_intercept(family)) + 0 * centre
        (power,) = yield lambda rows: rows.means(np.square(np.square(np.square(_centred(rows, centre) ** 2))))
    for _ in range(_MOST_ITERATIONS):
        total, moment, spread, residual, along = yield partial(_refitted, family, centre, level, slope)
        middle = moment / total
        spread = spread - moment * middle
        step = (along - residual * middle) / spread
        if not slope.any():
            flat = spread / total <= 1e-24 * size
        if is_damped:
            step /= np.maximum(np.abs(step) * power ** (1 / 16) / 2, 1)
        level, slope = level + residual / total - step * middle, slope + step
        unsettled = (np.abs(step) > 1e-7 * (1 + np.abs(slope))) & (not family.least_squares)
        if not (unsettled & ~flat).any():
            break
    return np.where(flat | unsettled, np.nan, slope)


def _centred(rows: Predicted, centre: np.ndarray) -> np.ndarray:
    return rows.predictor - rows.offset - centre[:, None]


def _refitted(
    family: Family, centre: np.ndarray, level: np.ndarray, slope: np.ndarray, rows: Predicted
) -> tuple[Mean, ...]:
    centred = _centred(rows, centre)
    refitted = slope[:, None] * centred + level[:, None] + rows.offset
    weight, residual = family.weight(refitted), family.score(rows.y, refitted)
    weighted = weight * centred
    return rows.means(weight, weighted, weighted * centred, residual, residual * centred)


def calibration_intercept(
    family: Family, of: Callable[[Predicted], np.ndarray] = lambda rows: rows.predictor
) -> Figure:
    """What must be added to each linear predictor to get the average right."""

    def shifted(level: np.ndarray, rows: Predicted) -> tuple[Mean, ...]:
        predictor = of(rows) + level[:, None]
        return rows.means(family.score(rows.y, predictor), family.weight(predictor))

    observed, predicted = yield lambda rows: rows.means(rows.y, of(rows))
    level = _link(family, observed) - predicted
    for _ in range(0 if family.least_squares else _MOST_ITERATIONS):
        residual, weight = yield partial(shifted, level)
        level = level + np.clip(step := residual / weight, -2, 2)
        if not (np.abs(step) > 1e-9 * (1 + np.abs(level))).any():
            break
    return level


def null_intercept(family: Family) -> Figure:
    """That of the model with no term: one for each version of the response, the weights or the family."""

    def offsets(rows: Predicted) -> np.ndarray:
        versions = max(len(own) if np.ndim(own) > 1 else 1 for own in (rows.y, rows.weights, family.nuisance))  # type: ignore[arg-type]
        return np.zeros((versions, rows.predictor.shape[1])) + rows.offset

    return (yield from calibration_intercept(family, offsets))


def _link(family: Family, mean: np.ndarray) -> np.ndarray:
    return np.nan_to_num(family.link(mean), posinf=0, neginf=0)
