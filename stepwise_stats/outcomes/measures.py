"""Measures of performance, for a stack of models at once.

Each takes linear predictors (models, rows), and a response and weights (or None) that broadcast against them.
It returns one figure a model, NaN where the rows cannot give one.
"""

from collections.abc import Callable

import numpy as np

Measure = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]
# Past these log odds, a probability is 0 or 1 to a float.
SATURATED = 750.0


def average(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is None:
        return values.mean(axis=-1)
    with np.errstate(all="ignore"):
        return np.einsum("...i,...i->...", values, weights) / weights.sum(axis=-1)


def on_grid(predictor: np.ndarray) -> np.ndarray:
    """Finely rounded, so that equal rows tie however they were computed."""
    return np.round(predictor.clip(-SATURATED, SATURATED) * 2.0**36)


def auc(y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The chance that an event outranks a non-event, ties counting a half.

    Sorting numbers is many times faster than sorting indices, so each score carries its outcome (and its row,
    if weights must follow) in its last bits. That also makes scores tie that differ only by rounding.
    """
    rows = predictor.shape[1]
    row_bits = 0 if weights is None else max(1, (rows - 1).bit_length())
    outcome_bit = 1 << row_bits
    spare = max(2 * outcome_bit, 1 << 12) - 1
    # All in [2, 4), floats are evenly spaced and order as their bits do.
    low, high = predictor.min(axis=1, keepdims=True), predictor.max(axis=1, keepdims=True)
    if low.min() < -SATURATED or high.max() > SATURATED:
        predictor, low, high = (values.clip(-SATURATED, SATURATED) for values in (predictor, low, high))
    scores = predictor - low
    scores *= np.sqrt(3) / np.where(high > low, high - low, 1)
    scores += np.e - 0.5
    keys = scores.view(np.int64)
    keys &= ~spare
    keys |= y.astype(np.int64) * outcome_bit | (0 if weights is None else np.arange(rows))
    keys.sort(axis=1)
    wins, pairs = _ordered_pairs(keys, weights, outcome_bit)
    # Within a tie the events sort last, and win. Sort them first and count again.
    tied = np.flatnonzero(((keys[:, 1:] ^ keys[:, :-1]) >> row_bits == 1).any(axis=1))
    if len(tied):
        flipped = np.sort(keys[tied] ^ outcome_bit, axis=1) ^ outcome_bit
        own = weights if weights is None or len(weights) == 1 else weights[tied]
        wins[tied] = (wins[tied] + _ordered_pairs(flipped, own, outcome_bit)[0]) / 2
    with np.errstate(all="ignore"):
        return wins / pairs


def _ordered_pairs(keys: np.ndarray, weights: np.ndarray | None, outcome_bit: int) -> tuple[np.ndarray, np.ndarray]:
    """How many pairs have the non-event before the event, and how many pairs there are."""
    if weights is None:
        is_event = (keys & 1).astype(float)
        events = is_event.sum(axis=1)
        rows = keys.shape[1]
        return is_event @ np.arange(rows, dtype=float) - events * (events - 1) / 2, events * (rows - events)
    ordered = np.take_along_axis(weights, keys & (outcome_bit - 1), axis=1)
    events = ordered * ((keys & outcome_bit) > 0)
    others_so_far = np.cumsum(ordered - events, axis=1)
    return np.einsum("mi,mi->m", events, others_so_far), events.sum(axis=1) * others_so_far[:, -1]


def across_clusters(
    overall: np.ndarray, y: np.ndarray, predictor: np.ndarray, weights: np.ndarray | None, clusters: np.ndarray
) -> tuple[np.ndarray, float]:
    """How many pairs from different clusters are in the right order, and how many such pairs there are.

    Among new cases hardly any pair shares a cluster. In a fold of a few clusters many do, and no predictor that
    describes the cluster can order them.
    """
    codes = np.unique(clusters, return_inverse=True)[1]
    events, others = (np.bincount(codes, side if weights is None else side * weights[0]) for side in (y, 1 - y))
    pairs, within = events.sum() * others.sum(), events @ others
    # Ranked by cluster first, the predictor orders only the pairs within one.
    predictor = predictor.clip(-SATURATED, SATURATED)
    by_cluster = codes + np.vstack([np.zeros(len(y)), predictor / (4 * np.abs(predictor).max() + 1)])
    ranked = auc(y, by_cluster / len(events), weights)
    return pairs * (overall - ranked[1:] + ranked[0]) - within / 2, float(pairs - within)
