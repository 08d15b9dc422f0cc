"""The few rows that decide a cross-validated error, and the columns through which they do."""

from typing import NamedTuple

import numpy as np

from stepwise_stats.assess.reruns import Batch, Reruns
from stepwise_stats.model.selection import Selection

# A few rows are this share of them, or two. They decide if being left out costs them this share of all the loss.
_FEW, _DECIDING = 0.01, 1 / 3
_FEWEST_ROWS = 30


class DecidingRows(NamedTuple):
    rows: np.ndarray
    """Positions among the rows used, the worst first."""
    share: float
    """Theirs, of the cross-validated deviance."""
    columns: list[str]


def deciding_rows(selection: Selection, reruns: Reruns, tests: Batch) -> DecidingRows | None:
    """Only the loss that comes of being left out counts: an odd response is missed by any fit, and blames no column."""
    data, family, final = selection.problem.data, selection.final.family, selection.final
    if not family.by_row:
        return None
    fitted = family.loss(data.y, final.linear_predictor - data.shift[-1])
    loss, excess, worst, worst_fold = (
        np.zeros(data.rows),
        np.zeros(data.rows),
        np.zeros(data.rows),
        np.zeros(data.rows, int),
    )
    for number, (rows, weights, predictors, _) in enumerate(tests.folds):
        own = family.loss(data.y[rows], predictors[0])
        loss[rows] += weights * own
        excess[rows] += weights * (own - fitted[rows])
        worst_fold[rows[own > worst[rows]]] = number
        worst[rows] = np.maximum(worst[rows], own)
    copies = reruns.resampler.copies
    inflation = 1 if copies is None else data.rows / (copies.max() + 1)
    few = np.argsort(-excess)[: round(max(2 * inflation, _FEW * data.rows))]
    perfect = loss.sum() < 1e-12 * selection.problem.null_deviance[0]
    if perfect or data.rows < _FEWEST_ROWS * inflation or excess[few].sum() <= _DECIDING * loss.sum():
        return None
    few = few[_leading(excess[few], 0.9)]
    blame = np.zeros(len(selection.design.terms))
    for row in few:
        moved = reruns.completion.by_term(tests.arrays["coef"][worst_fold[row]] - final.coef, row) ** 2
        blame += excess[row] * moved / max(moved.sum(), 1e-300)
    if not blame.any():
        return None
    columns = (column for term in _leading(blame, 0.8) for column in selection.design.terms[term].columns)
    return DecidingRows(few, float(loss[few].sum() / loss.sum()), list(dict.fromkeys(columns)))


def _leading(values: np.ndarray, share: float) -> np.ndarray:
    """The positions of the largest values, as many as make up this share of the sum."""
    order = np.argsort(-(values / values.max()).round(6), kind="stable")
    return order[: int((np.cumsum(values[order]) >= share * values.sum()).argmax()) + 1]
