"""Whether predictions are the right size, and not only in the right order."""

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.outcomes.measures import average


def calibration_slope(
    family: Family, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None, offset: np.ndarray | float = 0.0
) -> np.ndarray:
    """The slope of the response refitted on each linear predictor (models, rows). Below 1, it is too extreme."""
    centred, slope = predictor - offset, np.zeros((len(predictor), 1))
    centred -= average(centred, weights)[:, None]
    with np.errstate(all="ignore"):
        level = calibration_intercept(family, y, 0 * centred + offset, weights)[:, None]
        flat = average(centred**2, weights) <= 1e-24 * average(predictor**2, weights)
        reach = np.abs(centred).max(axis=1, keepdims=True)
        for _ in range(60):
            refitted = level + slope * centred + offset
            variance, residual = family.weight(refitted), family.score(y, refitted)
            total = average(variance, weights)[:, None]
            middle = average(variance * centred, weights)[:, None] / total
            apart = centred - middle
            step = (average(residual * apart, weights) / average(variance * apart**2, weights))[:, None]
            # Under a log link, a full step can overshoot without bound in the rows that lie furthest out.
            step /= 1 if family.least_squares or family.outcome.has_events else np.maximum(np.abs(step) * reach / 3, 1)
            level += average(residual, weights)[:, None] / total - step * middle
            slope += step
            unsettled = np.abs(step[:, 0]) > 1e-7 * (1 + np.abs(slope[:, 0]))
            if not (unsettled & ~flat).any():
                break
    return np.where(flat | unsettled, np.nan, slope[:, 0])


def calibration_intercept(
    family: Family, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """What must be added to each linear predictor to get the average right."""
    with np.errstate(all="ignore"):
        offset = (
            np.nan_to_num(family.link(average(y + 0 * predictor, weights)), posinf=0, neginf=0)
            - average(predictor, weights)
        )[:, None]
        for _ in range(60):
            step = average(family.score(y, predictor + offset), weights) / average(
                family.weight(predictor + offset), weights
            )
            offset += (step if family.least_squares else np.clip(step, -2, 2))[:, None]
            if not (np.abs(step) > 1e-9 * (1 + np.abs(offset[:, 0]))).any():
                break
    return offset[:, 0]
