"""Whether predictions are the right size, and not only in the right order."""

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.outcomes.measures import MEASURES, Measure, average


def calibration_slope(family: Family, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The slope of the response refitted on each linear predictor (models, rows). Below 1, it is too extreme."""
    centred = predictor - average(predictor, weights)[:, None]
    level, slope = np.zeros((len(centred), 1)), np.zeros((len(centred), 1))
    with np.errstate(all="ignore"):
        flat = average(centred**2, weights) <= 1e-24 * average(predictor**2, weights)
        for _ in range(40):
            refitted = level + slope * centred
            variance, residual = family.weight(refitted), family.score(y, refitted)
            total = average(variance, weights)[:, None]
            middle = average(variance * centred, weights)[:, None] / total
            apart = centred - middle
            step = (average(residual * apart, weights) / average(variance * apart**2, weights))[:, None]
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
    offset = np.zeros((len(predictor), 1))
    with np.errstate(all="ignore"):
        for _ in range(60):
            step = average(family.score(y, predictor + offset), weights) / average(
                family.weight(predictor + offset), weights
            )
            offset += (step if family.least_squares else np.clip(step, -2, 2))[:, None]
            if not (np.abs(step) > 1e-9 * (1 + np.abs(offset[:, 0]))).any():
                break
    return offset[:, 0]


def measure_named(family: Family, name: str) -> Measure:
    refitting = {"calibration_slope": calibration_slope, "calibration_intercept": calibration_intercept}
    return MEASURES.get(name) or (lambda y, predictor, weights: refitting[name](family, y, predictor, weights))
