"""Each measure of performance by name, for a family and the exposure of some rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.averaging import Figure, Grid, Predicted, over_parts, worked_out
from stepwise_stats.fitting.calibration import calibration_intercept, calibration_slope, null_intercept
from stepwise_stats.fitting.data import ALL, ModelData
from stepwise_stats.outcomes import measures, survival
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.measures import Measure

SHARES_OF_DEVIANCE = ("r2", "deviance_explained")


def measure_named(family: Family, name: str, exposure: Exposure) -> Measure:
    """For rows in memory. Offsets are part of the predictors, and of the null model that they are compared with."""

    @np.errstate(all="ignore")
    def measure(y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        match name, exposure.time is not None:
            case "auc", _:
                return measures.auc(y, predictor, weights)
            case "c_index", _:
                return survival.c_index(np.atleast_2d(y)[0], predictor, weights, exposure)
            case "brier", True:
                return survival.brier(y, family.mean(predictor), weights, exposure)
            case "calibration_slope", True:
                return survival.calibration_slope(y, predictor, weights, exposure)
        rows = Predicted(observed(y, weights, exposure), predictor, weights, exposure.offset_in())
        return worked_out(FIGURES[name](family), rows)

    return measure


def _r2(family: Family) -> Figure:
    """Against the mean of the rows scored, as scikit-learn has it."""
    mean, error = yield lambda rows: rows.means(rows.y - rows.offset, (rows.predictor - rows.y) ** 2)
    (spread,) = yield lambda rows: rows.means((rows.y - rows.offset - mean[..., None]) ** 2)
    return 1 - error / np.where(spread > 1e-28 * mean**2, spread, np.nan)


def _deviance_explained(family: Family) -> Figure:
    level = (yield from null_intercept(family))[:, None]
    total, left = yield lambda rows: rows.means(
        family.loss(rows.y, level + rows.offset), family.loss(rows.y, rows.predictor)
    )
    # Where the response is constant, only rounding is left to explain.
    return 1 - left / np.where(total > 1e-12, total, np.nan)


def _log_loss(family: Family) -> Figure:
    (loss,) = yield lambda rows: rows.means(family.loss(rows.y, rows.predictor))
    return loss / 2


def _error(power: int, root: float, family: Family) -> Figure:
    (error,) = yield lambda rows: rows.means(np.abs(family.mean(rows.predictor) - rows.y) ** power)
    return error**root


def _observed_to_predicted(family: Family) -> Figure:
    seen, predicted = yield lambda rows: rows.means(rows.y, family.mean(rows.predictor))
    # A model whose rows had no event by the horizon predicts none, and nothing is a multiple of that.
    return seen / np.where(predicted > 1e-100, predicted, np.nan)


def auc_by_histogram(family: Family, cells_in_all: int = 2**19) -> Figure:
    (grid,) = yield from Grid.over((lambda rows: rows.predictor, 0))
    grid = grid._replace(size=(size := int(np.clip(cells_in_all // len(grid.centre), 2**12, 2**16))))

    def histograms(rows: Predicted) -> tuple[np.ndarray]:
        cells, count = 2 * grid.cells(rows.predictor) + rows.y.astype(np.intp), 2 * size
        weights = [None] * len(cells) if rows.weights is None else np.broadcast_to(rows.weights, cells.shape)
        return (np.array([np.bincount(*own, count) for own in zip(cells, weights, strict=True)], float),)

    (sizes,) = yield histograms
    others, events = sizes[:, ::2], sizes[:, 1::2]
    auc = linalg.dots(events, others.cumsum(axis=1) - others / 2) / (events.sum(axis=1) * others.sum(axis=1))
    return auc + 0 * grid.centre


FIGURES: dict[str, Callable[[Family], Figure]] = {
    "r2": _r2,
    "deviance_explained": _deviance_explained,
    "auc": auc_by_histogram,
    "log_loss": _log_loss,
    "brier": partial(_error, 2, 1),
    "rmse": partial(_error, 2, 0.5),
    "mae": partial(_error, 1, 1),
    "observed_to_predicted": _observed_to_predicted,
    "calibration_slope": calibration_slope,
    "calibration_intercept": calibration_intercept,
}


def observed(y: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> np.ndarray:
    """What predictions are to match on average: the response, or events by the horizon with censoring allowed for."""
    return y if exposure.time is None else survival.at_horizon(y, weights, exposure)[0]


def predicted(data: ModelData, coef: np.ndarray, lanes: np.ndarray) -> Predicted:
    """By each of these models, for the rows of its own lane."""
    y = data.y_of(lanes if data.lanes > 1 else ALL)
    return Predicted(y, data.predictor(coef, lanes), data.weights_of(lanes), data.exposure.offset_in())


def measure_fits(
    family: Family, measure: str | Measure, data: ModelData, lanes: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """A measure of each fit on the rows of its own lane."""
    if data.is_partitioned:
        figure = {(0, measure): FIGURES[str(measure)](family)}
        return over_parts(figure, data, lambda part: [predicted(part, coef, lanes)])[0, measure]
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
    if name in SHARES_OF_DEVIANCE:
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
