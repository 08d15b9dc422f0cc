"""Cox's proportional hazards, with Efron's ties.

The partial likelihood is the same whatever is added to every predictor. So the search keeps an intercept, against which
columns are coded and judged for rank, and the information holds it where the mean predictor is 0. Once `levels` are
added, a predictor is the complementary log-log of the risk by the horizon, and the methods of rows are on that scale.
"""

import warnings
from typing import Any

import numpy as np

from stepwise_stats.families import Family, L, Lanes, PlainFit, Sample
from stepwise_stats.outcomes import SURVIVAL
from stepwise_stats.outcomes.risk_sets import FollowUp, RiskSets

_ALL = slice(None)
# Where no event comes before a time, the risk by then is next to nothing rather than 0, which has no logarithm.
LEAST_HAZARD = 1e-300


def risk_sets(data: Lanes) -> RiskSets:
    return data.kept("risk sets", lambda: RiskSets(_follow_up(data), data.weights_of(_ALL)))


def _follow_up(data: Lanes) -> FollowUp:
    """Lanes share their statuses, as they do their times."""
    return FollowUp(data.y_of(slice(1)).reshape(-1), data.exposure)


class Cox(Family):
    name, label, outcome, ratio = "cox", "Cox", SURVIVAL, "Hazard ratio"
    mean_sql = "1 - EXP(-EXP(LEAST(GREATEST(z, -700), 6)))"
    canonical = separable = True
    # An event that another row at risk outranks costs at least 2 ln 2.
    separated_deviance = 0.1
    by_row = False
    # The intercept is no parameter.
    further_parameters = -1
    # A risk set's weights change by at most the range of the change in the predictors.
    curvature_rate = 2.0

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(np.minimum(predictor, 6)))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(-np.log1p(-mean))

    def loss(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return (y - self.mean(predictor)) ** 2

    def score(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return y - self.mean(predictor)

    def weight(self, predictor: np.ndarray) -> np.ndarray:
        hazard = np.exp(np.minimum(predictor, 6))
        return hazard * np.exp(-hazard)

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        risk = self.mean(predictor)
        return risk * (1 - risk)

    def default_options(self, options: Any) -> dict[str, Any]:
        return {"cov_type": "CR0"} if options.cluster is not None and options.cov_type in (None, "cluster") else {}

    def refusals(self, options: Any) -> dict[str, str]:
        refused = {"sample_weights": "cannot be taken by a Cox model, whose statsmodels form has no weights"}
        if options.cov_type in ("HC2", "HC3", "CR2"):
            refused["cov_type"] = "corrects for leverage, which a Cox model lacks; use 'HC0', or with clusters 'CR0'"
        if callable(options.criterion):
            refused["criterion"] = "would not see the times of a Cox model; use 'c_index'"
        if options.cv == "loo":
            refused["cv"] = "leaves no pair of rows to put in order; give a fold count"
        return refused

    def arranged(self, data: L) -> L:
        follow_up = _follow_up(data)
        return data if follow_up.is_in_order else data.kept("arranged", lambda: data.take(follow_up.order))

    def sums(self, data: Lanes, lanes: np.ndarray, rows: slice, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazards = risk_sets(data).at(lanes, predictor)
        return hazards.deviance, hazards.scores

    def expansion(
        self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sets, means = risk_sets(data), columns.mean(axis=-1, keepdims=True)
        hazards, anchor = sets.at(lanes, predictor), max(len(sets.follow_up.deaths), 1) * means @ means.swapaxes(-1, -2)
        return hazards.deviance, hazards.scores, hazards.information(columns) + anchor

    def influence(self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return risk_sets(data).at(lanes, predictor).influence(columns)

    def levels(self, data: Lanes, lanes: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """The logarithm of each stratum's cumulative hazard by the horizon."""
        sets = risk_sets(data)
        rows, (steps, top) = sets.follow_up, sets.at(lanes, predictor).steps
        by_row = rows.accrued(steps * (rows.time[rows.ends] <= data.exposure.horizon), None)
        latest = rows.starts.repeat(np.diff(rows.starts, append=len(rows.y)))
        return rows.restored(np.log(np.maximum(by_row.take(latest, axis=1), LEAST_HAZARD)) - top)

    def statsmodels(self, sample: Sample, **keywords: Any) -> Any:
        """Repeated rows are written out."""
        from statsmodels.duration.hazard_regression import PHReg

        rows = np.repeat(np.arange(len(sample.y)), 1 if sample.counts is None else sample.counts.round().astype(int))
        offset, time, strata, _ = sample.exposure.take(rows)
        exog = sample.exog.iloc[rows] if hasattr(sample.exog, "iloc") else sample.exog[rows]
        return PHReg(time, exog, np.asarray(sample.y)[rows], strata=strata, offset=offset, ties="efron")

    def fit_plainly(self, sample: Sample) -> PlainFit:
        """On the directions of the columns that vary within strata. Newton's steps are halved until they gain."""
        strata = np.zeros(len(sample.y), int) if sample.exposure.strata is None else sample.exposure.strata
        means = np.array([np.bincount(strata, own) for own in sample.exog.T]) / np.maximum(np.bincount(strata), 1)
        _, lengths, axes = np.linalg.svd(sample.exog - means.T[strata], full_matrices=False)
        axes = axes[lengths > 1e-9 * np.linalg.norm(sample.exog)].T
        axes = axes if axes.size else np.zeros((sample.exog.shape[1], 1))
        model, params = self.statsmodels(sample._replace(exog=sample.exog @ axes)), np.zeros(axes.shape[1])
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            llf, hessian = model.loglike(params), model.hessian(params)
            for _ in range(60):
                gradient = model.score(params)
                step = np.linalg.lstsq(-hessian, gradient, rcond=1e-15)[0]
                while not (reached := model.loglike(params + step)) > llf - 1e-9:
                    step /= 2
                # Under complete separation statsmodels' sums underflow, just short of the limit.
                if not np.isfinite(reached + (hessian := model.hessian(params + step))).all():
                    break
                params, llf = params + step, reached
                if gradient @ step < 1e-10:
                    break
        return PlainFit(axes @ params, -2 * llf, llf)


FAMILY = Cox()
