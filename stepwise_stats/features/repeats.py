"""Rows that each stand for `counts` copies, treated as if they were written out."""

from typing import Any

import numpy as np

# Knots are learnt from the repeated rows; past this many, from proportionally fewer repeats.
_MOST_REPEATS = 10_000_000


def written_out(count: int, counts: np.ndarray | None) -> np.ndarray:
    """The row of each copy."""
    return np.arange(count) if counts is None else np.repeat(np.arange(count), counts.astype(int))


def learning_rows(counts: np.ndarray, most: int = _MOST_REPEATS) -> np.ndarray:
    """The row of each copy that a transform learns from."""
    return written_out(len(counts), np.ceil(counts * min(1, most / counts.sum())))


def evenly_spaced(counts: np.ndarray, most: float) -> np.ndarray:
    """The rows of at most this many copies, from the first to the last."""
    total = counts.sum()
    return _rows_at(counts, np.linspace(0, total - 1, int(min(total, most))).round())


def order_statistics(values: np.ndarray, counts: np.ndarray | None, places: Any) -> np.ndarray:
    """The values at these places, from 0, among all copies in ascending order."""
    if counts is None or (counts == 1).all():
        return np.sort(values)[np.asarray(places).astype(int)]
    order = np.argsort(values)
    return values[order[_rows_at(counts[order], places)]]


def _rows_at(counts: np.ndarray, places: Any) -> np.ndarray:
    return np.searchsorted(np.cumsum(counts), places, side="right")
