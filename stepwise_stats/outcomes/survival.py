"""Measures for times to an event, which allow for censoring. `y` says whether each row's time ended in the event."""

from typing import Any, NamedTuple

import numpy as np

from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.outcomes.measures import average, on_grid
from stepwise_stats.outcomes.risk_sets import FollowUp, RiskSets


class KaplanMeier(NamedTuple):
    times: np.ndarray
    places: np.ndarray
    """Each row's place among those."""
    at_risk: np.ndarray
    """(..., times), as `survival` is."""
    survival: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, time: np.ndarray, weights: np.ndarray | None) -> "KaplanMeier":
        order = np.argsort(time, kind="stable")
        times, starts = np.unique(time[order], return_index=True)
        weights = np.ones(len(y)) if weights is None else weights
        leaving, dying = (np.add.reduceat(own.take(order, axis=-1), starts, axis=-1) for own in (weights, weights * y))
        at_risk = leaving[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return cls(
            times, times.searchsorted(time), at_risk, (1 - dying / np.where(at_risk > 0, at_risk, 1)).cumprod(axis=-1)
        )

    @property
    def before(self) -> np.ndarray:
        """Survival just before each time, and lastly after them all."""
        return np.insert(self.survival, 0, 1, axis=-1)

    def risk_by(self, time: float) -> np.ndarray:
        return 1 - self.before[..., self.times.searchsorted(time, side="right")]


def at_horizon(y: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
    """How many rows each stands for that had the event by the horizon, and how many that outlasted it.

    Those censored before it stand for none. The mean of the first is the Kaplan-Meier risk. Both are NaN if the
    follow-up ends before the horizon, with rows still free of the event.
    """
    assert exposure.time is not None and exposure.horizon is not None
    curve, horizon = KaplanMeier.of(y, exposure.time, weights), exposure.horizon
    had_it = y * (exposure.time <= horizon)
    # A row that was censored at the horizon itself, as at the end of a study, is known to have outlasted it.
    outlasted = (exposure.time >= horizon) * (1 - had_it)
    survival, followed = 1 - curve.risk_by(horizon)[..., None], average(outlasted, weights)[..., None]
    known = np.where((followed > 0) | (survival < 1e-9), 1, np.nan)
    stands_for = curve.before[..., :-1] * curve.at_risk[..., :1] / np.where(curve.at_risk > 0, curve.at_risk, np.inf)
    others = survival / np.where(followed > 0, followed, np.inf)
    return known * stands_for.take(curve.places, axis=-1) * had_it, known * others * outlasted


def brier(y: np.ndarray, risk: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> np.ndarray:
    """Graf's, at the horizon."""
    events, others = at_horizon(y, weights, exposure)
    return average(events * (1 - risk) ** 2 + others * risk**2, weights)


def calibration_slope(
    y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None, exposure: Exposure
) -> np.ndarray:
    """The coefficient of each predictor (models, rows) in a Cox model of its own."""
    sets, lanes = RiskSets(FollowUp(y, exposure), weights), np.arange(len(predictor))
    centred = predictor - exposure.offset_in()
    centred = centred - centred.mean(axis=1, keepdims=True)
    slope, step, squares = np.ones(len(lanes)), np.zeros(len(lanes)), (centred**2).sum(axis=1)
    # Newton's method leaves about the square of its last step, in standard deviations of the predictor.
    spread = np.maximum(np.sqrt(squares / len(y)), 1)
    with np.errstate(all="ignore"):
        for iteration in range(40):
            own, now = centred[lanes], slope[lanes]
            hazards = sets.at(lanes, exposure.added_to(now[:, None] * own))
            information = hazards.information(own[:, None])[:, 0, 0]
            information[~(information > 1e-12 * (1 + squares[lanes]))] = np.nan
            step[lanes] = (hazards.scores * own).sum(axis=1) / information
            slope[lanes] += np.clip(np.nan_to_num(step[lanes]), -1 - np.abs(now), 1 + np.abs(now))
            if not iteration:  # From far off, the steps are safe only from 0.
                astray = ~(np.abs(step) * spread < 0.5)
                slope[astray], step[astray] = 0, 1
            if not len(lanes := np.flatnonzero(np.abs(step) * spread > 1e-5)):
                break
    return np.where(np.abs(step) * spread <= 1e-5, slope, np.nan)


class Pairs:
    """Harrell's pairs: an event, and a row of its stratum that was followed for longer or censored at that time."""

    def __init__(self, y: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> None:
        self._rows = rows = FollowUp(y, exposure)
        self._weights = np.ones((1, len(y))) if weights is None else rows.arranged(np.atleast_2d(weights))
        starts = np.zeros(len(y))
        starts[rows.deaths[rows.firsts]] = 1
        # A row outlasts exactly those events that have a higher key.
        self._keys = rows.running(starts).astype(np.int32)
        self._strata = np.cumsum(np.diff(rows.strata, prepend=rows.strata[:1]) != 0)

    @property
    def count(self) -> np.ndarray:
        rows, events = self._rows, self._rows.tied(self._weights * self._rows.y)
        return (events * (rows.at_risk(self._weights) - events)).sum(axis=1)

    def concordant(self, predictor: np.ndarray) -> np.ndarray:
        """The pairs in which the event has the higher predictor, ties counting a half: (models,)."""
        below = self._below(self._keys, self._scores(predictor), self._weights)
        return (below * self._weights * self._rows.y).sum(axis=1)

    def of_each_row(self, predictor: np.ndarray) -> np.ndarray:
        """The concordant pairs, and all pairs, that one copy of each row is in: (2, rows)."""
        scores, y = self._scores(np.array([predictor, 0 * predictor])), self._rows.y
        as_event = y * self._below(self._keys, scores, self._weights)
        as_later = self._below(self._keys.max() - self._keys, -scores, self._weights * y)
        return self._rows.restored((as_event + as_later) * [[1], [2]])

    def _scores(self, predictor: np.ndarray) -> np.ndarray:
        predictor = self._rows.arranged(predictor)
        return on_grid(predictor - self._rows.highest(predictor) if self._strata[-1] else predictor)

    def _below(self, keys: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row, the weight in its stratum with both a lower key and a lower score; half, for a tied score."""
        by_key, weights = np.argsort(keys, kind="stable"), np.broadcast_to(weights, scores.shape)

        def ordered(first: np.ndarray, own: np.ndarray, kind: Any) -> np.ndarray:
            order = first[np.argsort(own[:, first], axis=1, kind=kind)]
            return (
                np.take_along_axis(order, np.argsort(self._strata[order], axis=1, kind="stable"), axis=1)
                if self._strata[-1]
                else order
            )

        order = ordered(by_key, scores, None)
        tied = np.flatnonzero((np.diff(np.take_along_axis(scores, order, axis=1)) == 0).any(axis=1))
        order[tied] = ordered(by_key, scores[tied], "stable")
        below = _lower_before(keys, self._strata, order, weights)
        if len(tied):
            below[tied] += _lower_before(
                keys, self._strata, ordered(by_key[::-1], scores[tied], "stable"), weights[tied]
            )
            below[tied] /= 2
        return below


def _lower_before(keys: np.ndarray, strata: np.ndarray, order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of the rows of its stratum that come before each in `order` (models, rows), and have a lower key.

    Two keys first differ at one bit. So for each bit from the top, rows that have it count those before them that lack
    it and agree above it; a stable sort on the bit then brings together those that still agree.
    """
    count, size = order.shape
    start, places = size * np.arange(count)[:, None], np.arange(size)
    found, sums, weights = np.zeros(order.size), np.zeros((count, size + 1)), np.ascontiguousarray(weights).ravel()
    for bit in reversed(range(int(keys.max(initial=0)).bit_length())):
        above = (strata * (keys.max() + 1) + (keys >> bit + 1))[order[0]]
        first = np.maximum.accumulate(np.where(np.diff(above, prepend=-1) != 0, places, 0))
        has_it, cells = (keys >> bit & 1).astype(bool).take(order), order + start
        np.cumsum(weights.take(cells) * ~has_it, axis=1, out=sums[:, 1:])
        found[cells] += (sums[:, 1:] - sums.take(first, axis=1)) * has_it
        order = order.take(np.argsort(has_it, axis=1, kind="stable") + start)
    return found.reshape(count, size)


def c_index(y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None, exposure: Exposure) -> np.ndarray:
    pairs = Pairs(y, weights, exposure)
    with np.errstate(all="ignore"):
        return pairs.concordant(predictor) / pairs.count
