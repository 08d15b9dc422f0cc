"""Bounds on the deviance after a move, without fitting it.

A row's working weight, such as p(1 - p), changes by at most a factor exp(|d|) when its linear predictor moves by d.
Let q be the change in deviance that the quadratic approximation predicts (the score statistic of an addition, Wald's
of a removal), and let no row move by more than `reach` for a step of unit length in the information. Then, with
t = reach * sqrt(q), the true change is 2 q / t² times something between

    addition:  (1 + t) ln(1 + t) - t   and   t + (1 - t) ln(1 - t), which is a bound only while t < 1
    removal:   exp(-t) + t - 1         and   exp(t) - t - 1

With many rows `reach` is small, and the bounds are close.
"""

from dataclasses import replace

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData

_ROUNDING = 1e-3


def leverage_metric(data: ModelData) -> np.ndarray | None:
    """M such that |M x| <= 1 for every row x, or None if the columns are too near to dependent.

    It is (1, width, width), or one for each lane if their columns differ. Columns of zeros count for nothing.
    """
    gram = (
        (data if data.own is not None else replace(data, counts=None, responses=None, precision=None))
        .gram[:, :-1, :-1]
        .copy()
    )
    linalg.diagonals(gram)[linalg.diagonals(gram) == 0] = 1
    factor = linalg.cholesky(gram)
    if not (linalg.diagonals(factor) ** 2 * linalg.DELICATE > linalg.diagonals(gram)).all():
        return None
    whiteners, most = np.linalg.inv(factor), np.zeros(len(gram))
    for block in data.blocks(max(1024, 8 * linalg.CACHED // data.width)):
        for lane, whitener in enumerate(whiteners):
            white = block.columns(slice(-1), lane).T @ whitener.T
            most[lane] = max(most[lane], linalg.dots(white, white).max())
    return whiteners / np.sqrt(most)[:, None, None]


def reach(metric: np.ndarray, information: np.ndarray, live: np.ndarray) -> np.ndarray:
    """For each lane, a bound on sqrt(x' inv(H) x) over the rows, in the full model and so in any.

    Only the `live` columns (lanes, width) can be in a model.
    """
    information = information.copy()
    linalg.diagonals(information)[~live] = information.max()
    return 1 / np.sqrt(np.maximum(np.linalg.eigvalsh(metric @ information @ metric.swapaxes(1, 2))[:, 0], 1e-12))


def deviance_change(predicted: np.ndarray, reach: np.ndarray, adding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest that the deviance after each move can be, less the deviance now."""
    t = reach * np.sqrt(predicted)
    with np.errstate(all="ignore"):
        least = np.where(adding, (1 + t) * np.log1p(t) - t, np.expm1(-t) + t)
        most = np.where(adding, np.where(t < 1, t + (1 - t) * np.log1p(-t), np.inf), np.expm1(t) - t)
    least, most = np.maximum(2 * least / reach**2 - _ROUNDING, 0), 2 * most / reach**2 + _ROUNDING
    return np.where(adding, -most, least), np.where(adding, -least, most)
