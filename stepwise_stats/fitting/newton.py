"""Maximising many Logit likelihoods together.

With u = 1 + exp(eta), a model's deviance is 2 (sum w log u - coef . X'wy), and its gradient is
X'w(y - 1) + X'(w / u). So one pass over a block of rows is two matrix products and a few elementwise steps
for all models at once. Each model starts from an inverse Hessian that it is handed, improves it by BFGS, and
drops out as it converges. Stragglers, which are mostly separated, go on with exact Hessians.
"""

from dataclasses import dataclass

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.spans import Sums, sum_over_rows

_QUASI_ITERATIONS, _WARM_ITERATIONS, _MOST_ITERATIONS = 12, 60, 200
# Under separation the deviance only approaches its limit; this is how near it is taken.
_CONVERGED = 1e-10
# The error allowed in a likelihood ratio: relative for small ones, and at most five times this for any.
_DEVIANCE_ERROR = 1e-7
# A misclassified row costs at least 2 ln 2. Far below that, separation is complete and the limit is 0.
SEPARATED_DEVIANCE = 0.1


@dataclass
class Models:
    """Logit models on their way to the maximum. Arrays are (models,) or (models, most columns)."""

    lanes: np.ndarray
    columns: np.ndarray
    active: np.ndarray
    coef: np.ndarray
    deviance: np.ndarray
    gradient: np.ndarray
    inverse: np.ndarray
    """An approximation to the inverse of the information: (models, most, most)."""

    def pick(self, which: np.ndarray) -> "Models":
        return Models(*(array[which] for array in vars(self).values()))


def spread(columns: np.ndarray, active: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """Compact (models, most) values at their places in (models, width)."""
    dense = np.zeros((len(columns), width))
    dense[np.nonzero(active)[0], columns[active]] = values[active]
    return dense


def variance_of(predictor: np.ndarray) -> np.ndarray:
    """p (1 - p), accurate far into both tails."""
    tail = np.exp(-np.abs(predictor))
    return tail / (1 + tail) ** 2


def invert(information: np.ndarray) -> np.ndarray:
    """Inverses on the correlation scale, with just enough ridge to survive separation."""
    unit = 1 / np.sqrt(np.maximum(linalg.diagonals(information), 1e-280))
    units = unit[:, :, None] * unit[:, None, :]
    scaled = information * units
    linalg.diagonals(scaled)[:] = 1 + 1e-15 * scaled.shape[1]
    return _finite(linalg.solve(scaled, linalg.identities(scaled))) * units


def _finite(values: np.ndarray) -> np.ndarray:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0)


def information(
    data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """X'WX of each model at its own coefficients: (models, most, most)."""
    count, most = columns.shape

    def of_span(span: range) -> Sums:
        total = np.zeros((count, most, most))
        rows_at_once = min(data.rows, max(512, 2 * linalg.CACHED // most))
        for some in linalg.blocks(count, 2 * linalg.CACHED // (most * rows_at_once)):
            for rows in linalg.blocks(span, rows_at_once):
                block = linalg.take_columns(data.matrix, rows, columns[some])
                variance = variance_of(coef[some, None] @ block)
                if (weights := data.weights_of(lanes[some], rows)) is not None:
                    variance *= weights[:, None]
                block *= np.sqrt(variance)
                total[some] += block @ block.transpose(0, 2, 1)
        return (total,)

    (total,) = sum_over_rows(of_span, data.rows, count * (most**2 + 20 * most + 200))
    total *= active[:, :, None] & active[:, None, :]
    linalg.diagonals(total)[~active] = 1
    return total


def evaluate(
    data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, coef: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The deviance and the gradient of the log-likelihood of each model."""
    logs, sums = np.empty(len(lanes)), np.empty(coef.shape)
    for some in linalg.blocks(len(lanes), max(48, linalg.CACHED // data.rows)):
        logs[some], sums[some] = _sums_over_rows(data, lanes[some], columns[some], active[some], coef[some])
    of_events, of_all = data.gram[lanes[:, None], -1, columns], data.gram[lanes[:, None], 0, columns]
    return 2 * (logs - linalg.dots(coef, of_events)), (sums + (of_events - of_all)) * active


def _sums_over_rows(
    data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, coef: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """sum w log u, and X'(w / u)."""
    count, each = len(lanes), np.arange(len(lanes))
    users = np.bincount(columns[active], minlength=data.width)
    # Additions share all columns but one. That one is cheaper to multiply in alone than through the product.
    alone = active & (users[columns] == 1)
    apart = np.count_nonzero(alone.any(axis=1)) >= max(12, count // 2)
    if apart:
        place = alone.argmax(axis=1)
        own, own_coef = columns[each, place], (coef * alone)[each, place, None]
        active = active.copy()
        active[each, place] &= ~alone[each, place]
        users = np.bincount(columns[active], minlength=data.width)
    # Copying the shared columns out pays only when they are few.
    shared = (users > 0) | (np.count_nonzero(users) * (count + 16) > data.width * (count + 4))
    places, used = np.cumsum(shared)[columns] - 1, slice(data.width) if shared.all() else np.flatnonzero(shared)
    dense = spread(places, active, coef, int(shared.sum()))

    def of_span(span: range) -> Sums:
        logs, sums, own_sums = np.zeros(count), np.zeros(dense.shape), np.zeros(count)
        for rows in linalg.blocks(span, min(8192, max(4 * linalg.CACHED // count // 16 * 16, 512))):
            block = linalg.take_columns(data.matrix, rows, used)
            predictor = dense @ block
            if apart:
                own_block = linalg.take_columns(data.matrix, rows, own)
                predictor += own_block * own_coef
            weights = data.weights_of(lanes, rows)
            u = np.exp(predictor)
            u += 1
            added = _sum_of_logs(u, weights)
            if not np.isfinite(added.sum()):
                added = (np.logaddexp(0, predictor) * (1 if weights is None else weights)).sum(axis=1)
            logs += added
            np.divide(1.0 if weights is None else weights, u, out=u)
            sums += u @ block.T
            if apart:
                own_sums += (u[:, None] @ own_block[:, :, None]).ravel()
        return logs, sums, own_sums

    logs, sums, own_sums = sum_over_rows(of_span, data.rows, count * (4 * dense.shape[1] + 80))
    compact = sums[each[:, None], places] * active if dense.size else np.zeros(coef.shape)
    if apart:
        compact[each, place] += own_sums * alone[each, place]
    return logs, compact


def _sum_of_logs(u: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is not None:
        return linalg.dots(np.log(u), weights)
    # A product is cheaper than a logarithm.
    return np.log(u if u.shape[1] % 8 else u.reshape(len(u), 8, -1).prod(axis=1)).sum(axis=1)


def from_nothing(data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray) -> Models:
    """These models at zero coefficients, where everything is known from the cross-products."""
    gradient = (data.gram[lanes[:, None], -1, columns] - data.gram[lanes[:, None], 0, columns] / 2) * active
    inverse = 4 * invert(linalg.submatrices(data.gram, lanes, columns, active))
    return Models(lanes, columns, active, np.zeros(active.shape), data.nobs[lanes] * np.log(4), gradient, inverse)


def maximise(data: ModelData, models: Models, reference: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The deviance and compact coefficients at each maximum.

    Given a `reference` deviance, only the difference from it needs to be exact, which takes fewer passes.
    """
    deviance, coef = models.deviance.copy(), models.coef.copy()
    places = np.arange(len(deviance))
    stride, previous = np.ones(len(places)), np.full(len(places), 1e-300)
    with np.errstate(all="ignore"):
        for iteration in range(_MOST_ITERATIONS):
            if iteration == _WARM_ITERATIONS:
                models, stride[:] = from_nothing(data, models.lanes, models.columns, models.active), 1
            step = linalg.times(models.inverse, models.gradient)
            fall = linalg.dots(step, models.gradient)
            done = _has_converged(fall, previous, None if reference is None else models.deviance - reference[places])
            # Once every row is fitted, the Hessian is noise and a further step could go anywhere.
            fitted = models.deviance < _CONVERGED * data.nobs[models.lanes]
            step[fitted], fall[fitted], done[fitted] = 0, 0, True
            deviance[places] = models.deviance - np.where(done, fall, 0)
            coef[places] = models.coef + step * done[:, None]
            if done.any():
                left = ~done
                models, places, step, fall, stride = (
                    models.pick(left),
                    places[left],
                    step[left],
                    fall[left],
                    stride[left],
                )
            if not len(places):
                break
            better = _advance(data, models, step * stride[:, None], exact=iteration >= _QUASI_ITERATIONS)
            stride, previous = (
                np.where(better, np.minimum(4 * stride, 1), stride / 4),
                np.where(stride == 1, fall, 1e-300),
            )
    return deviance, coef


def _has_converged(fall: np.ndarray, previous: np.ndarray, change: np.ndarray | None) -> np.ndarray:
    """Whether the last step can be taken unchecked. Its error shrinks at the rate that the steps do."""
    rate = np.sqrt(np.abs(fall) / previous)
    if change is None:
        return (np.abs(fall) < _CONVERGED) & ((fall * rate**2 < 1e-16) | (rate > 0.5))
    return np.abs(fall) * np.minimum(3 * rate, 1) < _DEVIANCE_ERROR * np.minimum(np.abs(change) + 0.002, 5)


def _advance(data: ModelData, models: Models, step: np.ndarray, exact: bool) -> np.ndarray:
    """Take the step wherever it does not lose, in place. Returns where that is."""
    coef = models.coef + step
    deviance, gradient = evaluate(data, models.lanes, models.columns, models.active, coef)
    better = deviance <= models.deviance + 1e-12 * data.nobs[models.lanes]
    if exact:
        models.coef[better] = coef[better]
        models.inverse = invert(information(data, models.lanes, models.columns, models.active, models.coef))
    else:
        _learn_curvature(models.inverse, step, models.gradient - gradient)
        models.coef[better] = coef[better]
    models.deviance[better], models.gradient[better] = deviance[better], gradient[better]
    return better


def _learn_curvature(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, in place."""
    curvature = linalg.dots(step, change)
    weight = np.where(curvature > 1e-20, 1 / curvature, 0)
    predicted = linalg.times(inverse, change)
    other = (step * ((1 + weight * linalg.dots(change, predicted)) / 2)[:, None] - predicted) * weight[:, None]
    pair = np.stack([step, _finite(other)], axis=1)
    inverse += pair.transpose(0, 2, 1) @ pair[:, ::-1]
