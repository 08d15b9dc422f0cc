"""Bounds on the deviance after a move, without fitting it.

A row's working weight, such as p(1 - p), changes by at most a factor exp(|u|) when its linear predictor moves by u.
Let a move's first Newton step change the quadratic approximation by q (the score statistic of an addition, Wald's of
a removal), and move no row by more than t. Any multiple s of that step is a model, which bounds the deviance from
above; and the means that it implies to first order solve the dual problem, which bounds it from below. With

    up(x) = exp(x) - 1 - x      down(x) = x + (1 - x) ln(1 - x), for x <= 1

an addition gains between 2 q (s - up(s t) / t²) and 2 q down(t) / t², and a removal loses between
2 q (s - down(s t) / t²) and 2 q up(t) / t². With many rows t is small, and the bounds are close.

Where they are not, one pass gives the deviance and the gradient after that step. No weight has then changed by more
than a factor exp(t), so a second step with the old information solves the dual problem there, and what is left to gain
is at most an addition's gain with that step's q and t, each times exp(t) of the first.
"""

import numpy as np
from scipy import special

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.deviances import evaluate
from stepwise_stats.fitting.likelihood import indicators
from stepwise_stats.fitting.quadratic import Quadratic

_ROUNDING, _LEAST_REACH = 1e-3, 1e-4


@np.errstate(all="ignore")
def on_deviance(
    family: Family,
    data: ModelData,
    now: np.ndarray,
    around: Quadratic,
    moved: Compact,
    adding: np.ndarray,
    by_a_pass: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest for the `moved` models, from each lane's coefficients `now` (lanes, width)."""
    lanes, hessian = moved.lanes, moved.submatrices(around.information)
    working = linalg.times(around.information, now) + around.gradient
    right = moved.of_lanes(working)
    coef = linalg.solve(hessian, right[:, :, None])[:, :, 0]
    first = reach(data, lanes, moved.spread(coef, data.width) - now[lanes]) * family.curvature_rate
    if not by_a_pass:
        low, high = _change(np.abs(linalg.dots(coef, right) - linalg.dots(working, now)[lanes]), first, adding)
        return around.deviance[lanes] + low, around.deviance[lanes] + high
    deviance, gradient = evaluate(family, data, moved, coef)
    step = linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
    second = reach(data, lanes, moved.spread(step, data.width)) * family.curvature_rate
    low, _ = _change(linalg.dots(step, gradient) * np.exp(first), second * np.exp(first), np.ones_like(adding))
    return deviance + low, deviance


def reach(data: ModelData, lanes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The most that each step (models, width) can move a row's predictor, from the ranges of the columns."""
    low, high = (ends[lanes if len(ends) > 1 else slice(None)] for ends in data.ranges)
    ends, starts = (steps * low, steps * high), data.kept("exclusive runs", lambda: _exclusive_runs(data))
    up = np.maximum.reduceat(np.maximum(*ends), starts, axis=1).sum(axis=1)
    return np.maximum(up, -np.minimum.reduceat(np.minimum(*ends), starts, axis=1).sum(axis=1))


def _exclusive_runs(data: ModelData) -> list[int]:
    """Where each run of columns starts of which a row has at most one, as of a factor's indicators."""
    is_binary, meet, starts = indicators(data), np.abs(data.gram).max(axis=0), [0]
    for column in range(1, data.width):
        if not (is_binary[column - 1] and is_binary[column]) or meet[column, starts[-1] : column].any():
            starts.append(column)
    return starts


def _change(predicted: np.ndarray, reach: np.ndarray, adding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest change in the deviance, from q and t. Each is at its best s."""
    t = np.maximum(reach, _LEAST_REACH)
    least = np.where(adding, (1 + t) * np.log1p(t) - t, np.expm1(-t) + t)
    most = np.where(adding, np.where(t < 1, t + special.xlog1py(1 - t, -t), np.inf), np.expm1(t) - t)
    least, most = (2 * predicted * own / t**2 for own in (least, most))
    least, most = np.maximum(least - _ROUNDING, 0), most + _ROUNDING
    return np.where(adding, -most, least), np.where(adding, -least, most)
