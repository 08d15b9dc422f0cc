"""Firth's estimates, which are finite even under separation.

They minimise the deviance less ln det(X'WX). With h a row's leverage and w its working weight, the penalty adds
h (d ln w / d predictor) / 2 to the row's score, and about h w to its weight. Every fit starts from a constant, and
Newton's steps do not depend on the coding of the columns, so neither do the results.
"""

from functools import partial

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import bounds, linalg, newton
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.covariance import DIVERGING, Curvature
from stepwise_stats.fitting.data import Block, ModelData
from stepwise_stats.fitting.likelihood import information
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.spans import Sums

_NEWTON_ITERATIONS, _MOST_ITERATIONS, _MOST_PROFILE_STEPS = 5, 500, 20
_CONVERGED, _PROFILED = 1e-16, 1e-10


def separated(family: Family, data: ModelData, fits: Fits) -> np.ndarray:
    """Which fits have a coefficient with no finite estimate: (models,)."""
    if not family.has_firth:
        return np.zeros(len(fits.lanes), bool)
    # Only a row whose weight has all but vanished can let a variance diverge.
    furthest = bounds.reach(data, fits.lanes, fits.coef)
    least = family.weight(np.array([-furthest, furthest])).min(axis=0)
    if not data.exposure.is_empty or (least * DIVERGING < 1).any():
        least = data.fold(partial(_least_weights, family, fits), np.minimum)
    found = (least * DIVERGING < 1) | (fits.deviance <= 0)
    suspects = np.flatnonzero(found)
    for some in fits.pick(suspects).chunks():
        found[suspects[some]] = Curvature.of(family, data, fits.pick(suspects[some])).diverging.any(axis=1)
    return found


def _least_weights(family: Family, fits: Fits, data: ModelData) -> np.ndarray:
    least = np.empty(len(fits.lanes))
    for some in linalg.blocks(len(least), linalg.MODEST // data.rows):
        predictor = data.predictor(fits.coef[some], fits.lanes[some])
        least[some] = family.weight(np.array([predictor.min(axis=1), predictor.max(axis=1)])).min(axis=0)
    return least


def refit(family: Family, data: ModelData, fits: Fits, which: np.ndarray) -> Fits:
    """`fits`, with Firth's coefficients for the models at the positions `which`. Deviances stay as they were."""
    result = fits.copy()
    for some in fits.pick(which).chunks():
        places, part = which[some], fits.pick(which[some])
        models = part.compact()
        if (sound := linalg.are_sound(models.submatrices(data.gram))).any():
            plain = models.pick(sound)
            coef = _minimise(family, data, _models_at(family, data, plain, newton.start(family, data, plain))).coef
            result.coef[places[sound]] = plain.spread(coef, data.width)
        for model in np.flatnonzero(~sound):
            lane, own = part.lanes[model], np.flatnonzero(part.kept[model])
            whitener = data.whitener(lane, own)
            white = data.whitened(lane, own, whitener)
            places_in_white = np.arange(1, white.width)[None]
            coef = newton.start(family, white, Compact(np.zeros(1, int), places_in_white, places_in_white > 0))
            start = _whitened_models(family, white, coef)
            result.coef[places[model], own] = whitener @ _minimise(family, white, start).coef[0]
    return result


def profile(model: Curvature, weights: np.ndarray, nulls: np.ndarray, z: float) -> np.ndarray:
    """The profile of one fit's penalised likelihood along some contrasts (contrasts, most).

    Returns (3, contrasts): the root of the rise in the deviance where each contrast is moved by `nulls`, and the moves
    down and up at which that root is `z`. Moves are in standard errors.
    """
    family, root, columns = model.family, model.root[0], model.columns[0]
    white = model.data.whitened(model.fits.lanes[0], columns, root)
    best = np.linalg.solve(root, model.fits.coef[0, columns])
    lowest = _whitened_models(family, white, best[None]).deviance
    axes = weights @ root / np.linalg.norm(weights @ root, axis=1, keepdims=True)
    axes = np.concatenate([axes * np.where(nulls < 0, -1, 1)[:, None], -axes, axes])
    fixed = np.concatenate([np.abs(nulls), np.full(2 * len(nulls), np.nan)])
    distance, bearing, rise = np.fmin(fixed, 1), axes.copy(), np.zeros(len(axes))
    going = np.flatnonzero(distance > 0)
    for _ in range(_MOST_PROFILE_STEPS):
        axis, now = axes[going], distance[going]
        models = _whitened_models(family, white, best + bearing[going] * now[:, None])
        coef = _minimise(family, white, models, held=axis).coef
        models = _whitened_models(family, white, coef)
        bearing[going], rise[going] = (
            (models.coef - best) / now[:, None],
            np.sqrt(np.maximum(models.deviance - lowest, 0)),
        )
        slope = np.maximum(-linalg.dots(models.gradient, axis) / np.maximum(rise[going], 1e-9), 1e-9)
        wanted = np.where(np.isnan(fixed[going]), now + (z - rise[going]) / slope, fixed[going])
        distance[going] = np.clip(wanted, now / 2, now * 2)
        if not len(going := going[np.abs(wanted - now) > 1e-6 * now]):
            break
    distance[going] = rise[going] = np.nan
    return np.array([rise[: len(nulls)], *distance[len(nulls) :].reshape(2, -1)])


def _whitened_models(family: Family, white: ModelData, coef: np.ndarray) -> newton.Models:
    """Models on all the columns of `ModelData.whitened`, at `coef` (models, columns)."""
    columns = np.tile(np.arange(1, white.width), (len(coef), 1))
    return _models_at(family, white, Compact(np.zeros(len(coef), int), columns, columns > 0), coef)


def _models_at(
    family: Family, data: ModelData, models: Compact, coef: np.ndarray, inverse: np.ndarray | None = None
) -> newton.Models:
    """Compact models with their penalised deviance and gradient, and a new inverse Hessian unless one is given."""
    lanes, columns, active, (count, most) = models.lanes, models.columns, models.active, coef.shape
    with np.errstate(all="ignore"):
        plain = information(family, data, models, coef)
        factor = linalg.cholesky(plain)
        whitener = linalg.solve(factor, linalg.identities(factor)) * active[:, None]
        penalty = 2 * np.log(linalg.diagonals(factor)).sum(axis=1)
    size = min(data.rows, max(512, 2 * linalg.CACHED // most))

    def of_block(block: Block) -> Sums:
        deviance, gradient = np.empty(count), np.empty((count, most))
        added = np.zeros((count if inverse is None else 0, most, most))
        for some in linalg.blocks(count, 2 * linalg.CACHED // (most * size)):
            own = block.columns(columns[some], lanes[some])
            y, weights = block.y(lanes[some]), block.weights(lanes[some])
            weights = np.ones(1) if weights is None else weights
            predictor, white = block.with_offset((coef[some, None] @ own)[:, 0]), whitener[some] @ own
            working = family.weight(predictor)
            leverage = np.einsum("mkn,mkn->mn", white, white) * working
            score = family.score(y, predictor) + leverage * family.log_weight_slope(predictor) / 2
            deviance[some] = (family.loss(y, predictor) * weights).sum(axis=1)
            gradient[some] = (own @ (score * weights)[:, :, None])[:, :, 0]
            if inverse is None:
                own *= np.sqrt(leverage * working * weights)[:, None] * active[some, :, None]
                np.matmul(own, own.transpose(0, 2, 1), out=added[some])
        return deviance, gradient, added

    deviance, gradient, added = data.sum(of_block, size, count * (3 * most**2 + 400))
    inverse = newton.invert(plain + added) if inverse is None else inverse
    return newton.Models(lanes, columns, active, coef, deviance - penalty, gradient * active, inverse)


def _minimise(family: Family, data: ModelData, models: newton.Models, held: np.ndarray | None = None) -> newton.Models:
    """Move `models` to their minima, in place, but not along their `held` unit vectors (models, most).

    After a few Newton steps, BFGS learns the rest of the penalty's curvature.
    """
    stride = np.ones(len(models.lanes))
    free = None if held is None else linalg.identities(models.inverse) - held[:, :, None] * held[:, None]
    if free is not None:
        models.gradient, models.inverse = linalg.times(free, models.gradient), free @ models.inverse @ free
    with np.errstate(all="ignore"):
        for iteration in range(_MOST_ITERATIONS):
            step = linalg.times(models.inverse, models.gradient)
            fall = linalg.dots(step, models.gradient)
            if not len(going := np.flatnonzero(fall * stride > (_CONVERGED if free is None else _PROFILED))):
                break
            now, step = models.pick(going), step[going] * stride[going, None]
            inverse = None if free is None and iteration < _NEWTON_ITERATIONS else now.inverse
            trial = _models_at(family, data, now, now.coef + step, inverse)
            better = trial.deviance <= now.deviance + newton.rounding(family, data)[now.lanes]
            if free is not None:
                trial.gradient = linalg.times(free[going], trial.gradient)
            if inverse is not None:
                newton.learn_curvature(trial.inverse, step, np.nan_to_num(now.gradient - trial.gradient))
            models.put(going[better], trial.pick(better))
            stride[going] = np.where(better, np.minimum(4 * stride[going], 1), stride[going] / 4)
    return models
