"""The population stability index: the sum over bins of (new - old) ln(new / old), on shares of the rows."""

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import read
from stepwise_stats.features.design import Design
from stepwise_stats.features.repeats import order_statistics

_BINS = 10


def quantile_edges(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The upper ends of all bins but the last, for `np.searchsorted`."""
    shares = np.arange(1, _BINS) / _BINS
    if (counts == 1).all():
        return np.unique(np.quantile(values, shares, method="inverted_cdf"))
    return np.unique(order_statistics(values, counts, np.ceil(shares * counts.sum() - 1e-9) - 1))


def psi_of_numbers(old: np.ndarray, new: np.ndarray, old_counts: np.ndarray, new_counts: np.ndarray) -> float:
    """On the deciles of the old values, with a bin for missing ones."""
    known = ~np.isnan(old)
    edges = quantile_edges(old[known], old_counts[known]) if known.any() else np.empty(0)
    old, new = (np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1) for values in (old, new))
    return _psi(old, new, old_counts, new_counts)


def column_psi(design: Design, column: str, new: pd.Series, old_counts: np.ndarray, new_counts: np.ndarray) -> float:
    ref, kind = next((ref, kind) for ref, kind in design.encoder.kinds.items() if ref.column == column)
    old_values, new_values = (read(series, ref, kind).values for series in (design.column(column), new))
    if kind == "label":
        levels = tuple(old_values.categories)
        matched = new_values.among(levels)
        unseen_apart = np.where(new_values.codes < 0, 0, np.where(matched < 0, len(levels), matched) + 1)
        return _psi(old_values.codes.astype(int) + 1, unseen_apart, old_counts, new_counts)
    if kind == "date":
        return np.nan
    return psi_of_numbers(old_values.astype(float), new_values.astype(float), old_counts, new_counts)


def _psi(old: np.ndarray, new: np.ndarray, old_counts: np.ndarray, new_counts: np.ndarray) -> float:
    bins = max(old.max(), new.max()) + 1
    before, after = np.bincount(old, old_counts, bins), np.bincount(new, new_counts, bins)
    # A bin that one side lacks gets half a row there, which keeps the logarithm finite.
    before, after = (np.maximum(side[before + after > 0], 0.5) / side.sum() for side in (before, after))
    return float((after - before) @ np.log(after / before))
