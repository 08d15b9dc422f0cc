"""What a journal asks of a prediction model, in each sample: intervals, a calibration curve and net benefit.

All take the model as fixed, so on the fitted rows they are optimistic.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.hazards import BaselineError
from stepwise_stats.assess.samples import Samples
from stepwise_stats.assess.scored import Scored
from stepwise_stats.features.response import Response
from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.glm import make_scorer
from stepwise_stats.fitting.inference import Inference
from stepwise_stats.fitting.measuring import measure_named
from stepwise_stats.fitting.protocol import Layout
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.measures import average

RATIO = "observed_to_predicted"
_Z = special.ndtri(0.975)
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _CELLS, _CELLS_AT_ONCE = 500, 40, 5e6, 1e6
# Harrell's percentiles for the knots of a restricted cubic spline; the first for under 100 rows, or timed events.
_KNOTS = (0.1, 0.5, 0.9), (0.05, 0.35, 0.65, 0.95)
# Where a stratum has no event by the horizon, its risk has no finite link.
_LEAST_RISK = 1e-4


def observed_to_predicted(response: Response, observed: Any, predicted: Any) -> Any:
    """The ratio of two means, or of geometric means for a logarithm. NaN unless the prediction is positive."""
    with np.errstate(all="ignore"):
        if response.logarithm:
            return np.exp((observed - predicted) * response.logarithm.scale)
        return observed / np.where((predicted > 1e-9 * abs(observed) + 1e-12) & (observed >= 0), predicted, np.nan)


class Accuracy:
    def __init__(self, samples: Samples) -> None:
        self._samples, self._design = samples, samples.selection.design

    @cached_property
    def intervals(self) -> dict[str, dict[str, np.ndarray]]:
        """For each sample and measure: the 95% limits from a bootstrap of the rows, with clusters kept whole."""
        found = {}
        for name, scored in self._samples.scored.items():
            own, draws = self._samples.performance.loc[name], self._bootstrap(scored)
            found[name] = {measure: _limits(values) for measure, values in draws.items()}
            for measure in (measure for measure in ("auc", "c_index") if f"{measure}_low" in own):
                found[name][measure] = own[[f"{measure}_low", f"{measure}_high"]].to_numpy(float)
        return found

    def _bootstrap(self, scored: Scored) -> dict[str, np.ndarray]:
        family, random = (
            self._samples.selection.final.family,
            np.random.default_rng(self._samples.selection.options.seed),
        )
        names = dict.fromkeys([*family.outcome.measures, "calibration_intercept", "calibration_slope"])
        names.pop("c_index", None)
        sizes = scored.counts if scored.groups is None else np.ones(scored.groups.max() + 1)
        total = int(np.clip(_CELLS / len(scored.y), _FEWEST_RESAMPLES, _MOST_RESAMPLES))
        draws: dict[str, list[np.ndarray]] = {name: [] for name in [*names, RATIO]}
        for batch in np.array_split(np.arange(total), min(total, 1 + int(total * len(scored.y) / _CELLS_AT_ONCE))):
            times = random.multinomial(int(sizes.sum()), sizes / sizes.sum(), len(batch)) / sizes
            weights = scored.row_weights * (times if scored.groups is None else times[:, scored.groups])
            predictor = np.tile(scored.predictor, (len(batch), 1))
            for name in names:
                draws[name].append(measure_named(family, name, scored.exposure)(scored.response, predictor, weights))
            means = (average(values, weights) for values in (scored.y, scored.prediction))
            if RATIO not in names:
                draws[RATIO].append(observed_to_predicted(self._design.response, *means))
        # A histogram's cells have a little less spread than the rows.
        cells = replace(scored, exact={})
        bias = {name: cells.measured(family, name) - exact for name, exact in scored.exact.items()}
        return {name: np.concatenate(values) - bias.get(name, 0) for name, values in draws.items()}

    @cached_property
    def calibration(self) -> dict[str, pd.DataFrame]:
        """For each sample whose predictions vary: `observed`, with `low` and `high`, along `predicted`."""
        curves = {name: self._smoothed(scored) for name, scored in self._samples.scored.items()}
        return {name: curve for name, curve in curves.items() if curve is not None}

    def _smoothed(self, scored: Scored) -> pd.DataFrame | None:
        """The response refitted on a restricted cubic spline of the link of the prediction.

        That holds any offset and baseline, so the refit has neither. Times are censored at the horizon, since what
        follows says nothing of the risk by then.
        """
        family, options = self._samples.selection.final.family, self._samples.selection.options
        predictor, response, exposure = scored.predictor, scored.response, Exposure()
        if (time := scored.exposure.time) is not None and (horizon := scored.exposure.horizon) is not None:
            predictor = predictor.clip(*family.link(np.array([_LEAST_RISK, 1 - _LEAST_RISK])))
            response, exposure = response * (time <= horizon), Exposure(time=time.clip(max=horizon), horizon=horizon)
        ends = scored.quantiles(predictor, [0.005, 0.995])
        if not np.ptp(scored.y) > 0 or len(scored.y) < 10 or np.ptp(ends) <= 1e-9 * np.abs(ends).max():
            return None
        along, grid = (predictor - ends[0]) / np.ptp(ends), np.linspace(0, 1, 60)
        size = scored.counts.sum() if exposure.time is None else scored.counts @ response
        knots = np.unique(scored.quantiles(along, _KNOTS[int(size >= 100)]).round(6))
        matrix = np.asfortranarray(np.column_stack([_restricted_cubic(along, knots), response]))
        counts = None if (scored.counts == 1).all() else scored.counts[None]
        precision = None if (scored.row_weights == scored.counts).all() else scored.row_weights / scored.counts
        data = ModelData(matrix, np.zeros(matrix.shape[1]), counts, precision, scored.groups, exposure=exposure)
        layout = Layout(np.array([-1, *[0] * (matrix.shape[1] - 2)]), True)
        fit = make_scorer(family, data, layout, np.ones((1, 1), bool)).current
        curvature = Curvature.of(family, data, fit)
        robust = "CR1" if scored.groups is not None else "HC1" if options.robust else None
        basis, kept = _restricted_cubic(grid, knots), curvature.columns[0]
        inference, centre = Inference(curvature, curvature, robust), basis @ fit.coef[0]
        if family.by_row:
            found = inference.contrasts(basis[:, kept], centre)
            low, high = found.ci_low, found.ci_high
        else:
            fitted = data.predictor(fit.coef)
            baseline = BaselineError.of(data, fitted[0], data.columns(kept))
            error = inference.contrasts(basis[:, kept] + baseline.gradient, centre).std_error
            centre = centre + family.levels(data, fit.lanes, fitted)[0, 0]
            low, high = (centre + side * _Z * np.sqrt(error**2 + baseline.variance) for side in (-1, 1))
        columns = {"predicted": ends[0] + grid * np.ptp(ends), "observed": centre, "low": low, "high": high}
        return pd.DataFrame({name: family.mean(values) for name, values in columns.items()})


def _limits(draws: np.ndarray) -> np.ndarray:
    """Percentiles; or where the rows are so many that few resamples were drawn, normal limits."""
    known = draws[np.isfinite(draws)]
    if len(known) < 0.9 * len(draws):
        return np.full(2, np.nan)
    if len(draws) < _MOST_RESAMPLES:
        return known.mean() + np.array([-_Z, _Z]) * known.std(ddof=1)
    return np.quantile(known, [0.025, 0.975])


def _restricted_cubic(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Ones, x, and a column for each knot but the last two: (rows, columns)."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, slopes[:, :-1] - slopes[:, -1:]])


def by_threshold(scored: Scored, thresholds: Iterable[float]) -> pd.DataFrame:
    """Of flagging each row whose probability is at least the threshold. Shares have Wilson's 95% limits."""
    cuts, order = np.array([*thresholds], float), np.argsort(scored.prediction)
    first = scored.prediction[order].searchsorted(cuts)

    def cells(values: np.ndarray) -> np.ndarray:
        """Sums over the true positives, false positives, false negatives and true negatives: (4, thresholds)."""
        below = np.array([np.append(0, (values * side)[order].cumsum()) for side in (scored.y, 1 - scored.y)])
        return np.vstack([below[:, -1:] - below[:, first], below[:, first]])

    sums, squares = cells(scored.row_weights), cells(scored.row_weights**2 / scored.counts)
    total, odds = sums.sum(axis=0), cuts / (1 - cuts)
    table = {"threshold": cuts, "flagged": sums[:2].sum(axis=0) / total}
    with np.errstate(all="ignore"):
        for name, pair in {"sensitivity": [0, 2], "specificity": [3, 1], "ppv": [0, 1], "npv": [3, 2]}.items():
            # Kish's effective size, which is the count where there are no weights.
            share, size = (
                sums[pair[0]] / sums[pair].sum(axis=0),
                sums[pair].sum(axis=0) ** 2 / squares[pair].sum(axis=0),
            )
            reach = _Z * np.sqrt(share * (1 - share) / size + (_Z / size / 2) ** 2)
            low, high = ((share + _Z**2 / size / 2 + side * reach) / (1 + _Z**2 / size) for side in (-1, 1))
            table |= {name: share, f"{name}_low": low.clip(0, 1), f"{name}_high": high.clip(0, 1)}
    rate = scored.mean(scored.y)
    table |= {"net_benefit": (sums[0] - sums[1] * odds) / total, "net_benefit_of_all": rate - (1 - rate) * odds}
    return pd.DataFrame(table)
