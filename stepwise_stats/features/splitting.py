"""Dealing rows at random into piles: folds, or a holdout. Repeats count as rows, and clusters stay whole."""

import numpy as np

from stepwise_stats.features.repeats import written_out

# Past this many repeats, listing them one by one costs more than their exact balance is worth.
_MOST_LISTED = 20_000_000
STRETCH = 2**22
"""So many rows are dealt at a time, which bounds the memory."""


def split_rows(
    shares: np.ndarray,
    rng: np.random.Generator,
    count: int,
    counts: np.ndarray | None,
    strata: np.ndarray | None,
    clusters: np.ndarray | None,
) -> np.ndarray:
    """How many copies of each row each pile gets, as (piles, rows). Strata are spread evenly."""
    if clusters is not None:
        any_event = None if strata is None else np.bincount(clusters, strata) > 0
        piles = split_rows(shares, rng, int(clusters.max()) + 1, None, any_event, None)[:, clusters]
        return piles if counts is None else piles * counts
    if counts is not None and counts.sum() > _MOST_LISTED:
        return rng.multinomial(counts.astype(np.int64), shares).T
    if counts is None and count > STRETCH:
        stretches = (range(count)[start : start + STRETCH] for start in range(0, count, STRETCH))
        own = ((len(rows), None, None if strata is None else strata[rows.start : rows.stop]) for rows in stretches)
        return np.hstack([split_rows(shares, rng, *rows, None) for rows in own])
    rows = written_out(count, counts)
    rows = rows[rng.permutation(len(rows))]
    if strata is not None:
        rows = rows[np.argsort(strata[rows].astype(bool), kind="stable")]
    pile = _interleave(shares, len(rows))
    parts = np.empty((len(shares), count), np.uint8 if counts is None else float)
    for i in range(len(shares)):
        parts[i] = np.bincount(rows[pile == i], minlength=count)
    return parts


def _interleave(shares: np.ndarray, length: int) -> np.ndarray:
    """A pile for each place, so that every stretch of places is divided by the shares."""
    if np.ptp(shares) == 0:
        return np.arange(length) % len(shares)
    return np.diff(np.floor(np.arange(length + 1) * shares[1] + 0.5)).astype(int)
