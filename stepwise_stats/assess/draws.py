"""Resamples and folds of many rows. A row's lot depends only on its position, so any part can draw its own."""

from functools import cache

import numpy as np
from scipy import special

BOOTSTRAP, CROSS_VALIDATION, SHUFFLE = range(3)


def redrawn(seed: int, numbers: range, rows: range, counts: np.ndarray | None) -> np.ndarray:
    """The Poisson bootstrap: (resamples, rows)."""
    lots = (_lots([seed, BOOTSTRAP, number], rows) for number in numbers)
    if counts is None:
        return np.array([_poisson_table().take((own >> np.uint64(48)).view(np.int64)) for own in lots])
    from scipy.stats import poisson

    return np.array([poisson.ppf(_uniform(own), counts) for own in lots])


def dealt(seed: int, repeat: int, folds: int, rows: range, counts: np.ndarray | None) -> np.ndarray:
    """How many copies of each row each fold tests on: (folds, rows)."""
    if counts is None:
        fold = (_lots([seed, CROSS_VALIDATION, repeat], rows) >> np.uint64(32)) * np.uint64(folds) >> np.uint64(32)
        return fold.astype(np.uint8) == np.arange(folds, dtype=np.uint8)[:, None]
    from scipy.stats import binom

    piles = np.zeros((folds, len(rows)))
    for pile in range(folds):
        chances = _uniform(_lots([seed, CROSS_VALIDATION, repeat, pile], rows))
        piles[pile] = binom.ppf(chances, counts - piles.sum(axis=0), 1 / (folds - pile))
    return piles


def _lots(key: list[int], rows: range) -> np.ndarray:
    return np.random.PCG64(key).advance(rows.start).random_raw(len(rows))


def _uniform(lots: np.ndarray) -> np.ndarray:
    return ((lots >> np.uint64(12)) + 0.5) / 2**52


@cache
def _poisson_table() -> np.ndarray:
    return special.pdtr(np.arange(12), 1).searchsorted((np.arange(2**16) + 0.5) / 2**16).astype(float)
