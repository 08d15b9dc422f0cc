"""Each measure of performance by name, for a family and the exposure of some rows."""

from typing import Any

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.calibration import calibration_intercept, calibration_slope
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.outcomes import measures, survival
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.measures import Measure, average

_SHARES_OF_DEVIANCE = ("r2", "deviance_explained")


def measure_named(family: Family, name: str, exposure: Exposure) -> Measure:
    """Offsets are part of the predictors, and of the null model that they are compared with."""

    def measure(y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _measured(family, name, exposure, y, predictor, weights)

    return measure


def _measured(
    family: Family, name: str, exposure: Exposure, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    offset, is_timed = exposure.offset_in(), exposure.time is not None
    match name:
        case "r2":
            return measures.r2(y - offset, predictor - offset, weights)
        case "deviance_explained":
            given: tuple[Any, ...] = y, weights, family.nuisance
            null = 0 * predictor[: max(len(own) if np.ndim(own) > 1 else 1 for own in given)] + offset
            null += calibration_intercept(family, y, null, weights)[:, None]
            # Where the response is constant, only rounding is left to explain.
            total = average(family.loss(y, null), weights)
            return 1 - average(family.loss(y, predictor), weights) / np.where(total > 1e-12, total, np.nan)
        case "auc":
            return measures.auc(y, predictor, weights)
        case "c_index":
            return survival.c_index(np.atleast_2d(y)[0], predictor, weights, exposure)
        case "log_loss":
            return average(family.loss(y, predictor), weights) / 2
        case "brier" if is_timed:
            return survival.brier(y, family.mean(predictor), weights, exposure)
        case "brier":
            return measures.rmse(y, family.mean(predictor), weights) ** 2
        case "calibration_slope" if is_timed:
            return survival.calibration_slope(y, predictor, weights, exposure)
        case "calibration_slope":
            return calibration_slope(family, y, predictor, weights, offset)
        case "calibration_intercept":
            return calibration_intercept(family, observed(y, weights, exposure), predictor, weights)
        case "observed_to_predicted":
            predicted = average(family.mean(predictor), weights)
            # A model whose rows had no event by the horizon predicts none, and nothing is a multiple of that.
            return average(observed(y, weights, exposure), weights) / np.where(predicted > 1e-100, predicted, np.nan)
    return {"rmse": measures.rmse, "mae": measures.mae}[name](y, family.mean(predictor), weights)


def observed(y: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> np.ndarray:
    """What predictions are to match on average: the response, or events by the horizon with censoring allowed for."""
    return y if exposure.time is None else survival.at_horizon(y, weights, exposure)[0]


def measure_fits(
    family: Family, measure: str | Measure, data: ModelData, lanes: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """A measure of each fit on the rows of its own lane."""
    scores = np.empty(len(lanes))
    for some in linalg.blocks(len(scores), linalg.MODEST // data.rows):
        own = measure_named(family.pick(some), measure, data.exposure) if isinstance(measure, str) else measure
        y = data.y_of(lanes[some] if data.lanes > 1 else slice(None))
        scores[some] = own(y, data.predictor(coef[some], lanes[some]), data.weights_of(lanes[some]))
    return scores


def fold_score(
    family: Family,
    tested: ModelData,
    predictor: np.ndarray,
    weights: np.ndarray | None,
    baseline: float,
    across_clusters: bool,
) -> tuple[np.ndarray, float]:
    """The headline measure on one fold, times the fold's size, and that size. Sums of the two combine folds.

    R² and the deviance explained are against `baseline`, the training rows' intercept: the held-out rows' own mean is
    a rival that no model could have. AUC and the C-index are averaged, since each fold's model has its own level,
    which would bias those of pooled predictions.
    """
    name, y = family.outcome.measures[0], tested.y
    if name in _SHARES_OF_DEVIANCE:
        weights = np.ones(len(y)) if weights is None else weights
        with np.errstate(over="ignore"):
            size = float(family.loss(y, np.full(len(y), baseline) + tested.exposure.offset_in()) @ weights)
            return size - family.loss(y, predictor) @ weights, size
    missing = np.isnan(predictor[:, 0])
    predictor, weights = np.where(missing[:, None], 0, predictor), None if weights is None else weights[None]
    if name == "c_index":
        pairs = survival.Pairs(y, weights, tested.exposure)
        scores, size = pairs.concordant(predictor), float(pairs.count[0])
    else:
        scores = measures.auc(y, predictor, weights)
        size = float(not np.isnan(scores).all())
        if across_clusters and tested.clusters is not None and size:
            scores, size = measures.across_clusters(scores, y, predictor, weights, tested.clusters)
    return np.where(missing, np.nan, np.nan_to_num(scores)), size
