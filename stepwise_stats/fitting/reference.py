"""The plain engine: statsmodels fits every model from nothing."""

import warnings
from typing import Any

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.protocol import Fits, Layout, Moves


def refit(family: Family, data: ModelData, lane: int, columns: np.ndarray) -> Fits:
    """One model by statsmodels.

    It is given the independent columns made orthonormal: the same model, in the form in which its solvers are
    right whatever the units.
    """
    kept = data.independent(lane, columns)
    whitener = data.whitener(lane, kept)
    rows: Any = slice(None) if data.counts is None else data.counts[lane] > 0
    counts = None if data.counts is None else data.counts[lane, rows]
    precision = None if data.precision is None else data.precision[rows]
    y = data.y_of(np.array([lane]), rows).ravel()
    results, deviance = fit_in_statsmodels(family, y, data.columns(kept, lane).T[rows] @ whitener, precision, counts)
    if family.least_squares:
        deviance = max(deviance, data.tolerance[lane, -1] ** 2)
    return Fits.one(lane, deviance, kept, whitener @ results.params[: len(kept)], data.width)


def fit_in_statsmodels(
    family: Family, y: np.ndarray, exog: np.ndarray, precision: np.ndarray | None, counts: np.ndarray | None
) -> tuple[Any, float]:
    """The results, and their deviance."""
    # statsmodels cannot fit no columns, but a column of zeros is the same model.
    exog = exog if exog.shape[1] else np.zeros((len(y), 1))
    if not family.least_squares and counts is None:
        counts = np.ones(len(exog))  # GLM's solver reaches the limit under separation; Logit's gives up.
    model = family.statsmodels(y, exog, precision, counts)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        results = model.fit() if counts is None else model.fit(tol=1e-10, maxiter=50, scale=1.0)
        if family.separable and not _reached_maximum(results):
            results = model.fit(_maximum_by_trust_region(family, model), maxiter=0, scale=1.0)
        deviance = results.ssr if counts is None else results.deviance
    return results, deviance * (deviance >= family.separated_deviance)


def _reached_maximum(results: Any) -> bool:
    """IRLS takes full steps, and can overshoot for good under complete separation."""
    return bool(results.converged and results.deviance <= min(results.fit_history["deviance"][2:]) + 1e-8)


def _maximum_by_trust_region(family: Family, model: Any) -> np.ndarray:
    """With statsmodels' derivatives, and a likelihood that is not clipped far out as its own is."""
    from scipy.optimize import minimize

    def loss(params: np.ndarray) -> float:
        return float(model.freq_weights * model.var_weights @ family.loss(model.endog, model.exog @ params) / 2)

    return minimize(
        loss,
        np.zeros(model.exog.shape[1]),
        method="trust-exact",
        jac=lambda params: -model.score(params),
        hess=lambda params: -model.hessian(params, observed=False),
        options={"gtol": 1e-12, "max_trust_radius": 1e9},
    ).x


class ReferenceScorer:
    def __init__(self, family: Family, data: ModelData, layout: Layout, inside: np.ndarray) -> None:
        self.family, self.data, self.layout = family, data, layout
        self.columns = layout.columns_inside(inside)
        self.current = Fits.stack([self.fit(lane, np.flatnonzero(row)) for lane, row in enumerate(self.columns)])

    def fit(self, lane: int, columns: np.ndarray) -> Fits:
        return refit(self.family, self.data, lane, columns)

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        fits = self.current.pick(moves.lanes)
        for move, (lane, candidate, adding) in enumerate(zip(*moves, strict=True)):
            without, with_it = self.layout.nested(self.columns[lane], candidate)
            fits.put([move], self.fit(lane, with_it if adding else without))
        return fits

    def bound(self, moves: Moves) -> None:
        return None

    def take(self, moves: Moves) -> None:
        self.current = self.current.copy()
        for lane, candidate, adding in zip(*moves, strict=True):
            self.columns[lane, self.layout.owner == candidate] = adding
            self.current.put([lane], self.fit(lane, np.flatnonzero(self.columns[lane])))
