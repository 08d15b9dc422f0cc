"""Bounds on the deviance after a move, without fitting it.

A row's working weight, such as p(1 - p), changes by at most a factor exp(|u|) when its linear predictor moves by u.
Let a move's first Newton step change the quadratic approximation by q (the score statistic of an addition, Wald's of
a removal), and move no row by more than t. Any multiple s of that step is a model, which bounds the deviance from
above; and the means that it implies to first order solve the dual problem, which bounds it from below. With

    up(x) = exp(x) - 1 - x      down(x) = x + (1 - x) ln(1 - x), for x <= 1

an addition gains between 2 q (s - up(s t) / t²) and 2 q down(t) / t², and a removal loses between
2 q (s - down(s t) / t²) and 2 q up(t) / t². With many rows t is small, and the bounds are close.
"""

import numpy as np
from scipy import special

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData

_ROUNDING, _LEAST_REACH = 1e-3, 1e-4


def reach(data: ModelData, lanes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The most that each step (models, width) can move a row's predictor, from the ranges of the columns."""
    low, high = (ends[lanes if len(ends) > 1 else slice(None)] for ends in data.ranges)
    return (np.abs(linalg.dots(steps, high + low)) + linalg.dots(np.abs(steps), high - low)) / 2


def deviance_change(predicted: np.ndarray, reach: np.ndarray, adding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest that the deviance after each move can be, less the deviance now."""
    t = np.maximum(reach, _LEAST_REACH)
    with np.errstate(all="ignore"):
        # Each at its best s.
        least = np.where(adding, (1 + t) * np.log1p(t) - t, np.expm1(-t) + t)
        most = np.where(adding, np.where(t < 1, t + special.xlog1py(1 - t, -t), np.inf), np.expm1(t) - t)
        least, most = (2 * predicted * own / t**2 for own in (least, most))
    least, most = np.maximum(least - _ROUNDING, 0), most + _ROUNDING
    return np.where(adding, -most, least), np.where(adding, -least, most)
