"""The bins of one column, in a reader's words."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from stepwise_stats.errors import listing
from stepwise_stats.features.evidence import FIGURES, Evidence
from stepwise_stats.features.tree import literal
from stepwise_stats.report import numbers


def bin_names(bins: Evidence, level: Callable[[str, Any], str], most: int | None = None, unit: str = "") -> list[str]:
    """`level` names a level of a column. A bin lists its `most` first labels."""
    column = bins.column.ref.column
    names = [_stretch(*ends, unit) for ends in bins.stretches]
    if names:
        names += [f"code {level(column, code)}".replace("code -", "code −") for (code,) in bins.groups]
    else:
        names = [listing((level(column, own) for own in group), "or", most or len(group)) for group in bins.groups]
    names += ["missing"] * bins.has_gaps
    return names if len(set(names)) == len(names) else bins.labels


def _stretch(low: float | None, high: float | None, unit: str) -> str:
    start, end = (numbers.with_unit(_cut(cut), unit) if cut is not None else "" for cut in (low, high))
    if low is None:
        return f"under {end}" if end else "any number"
    # A unit that follows its number is said once.
    return f"{_cut(low) if start.startswith(_cut(low)) else start} to under {end}" if end else f"{start} or more"


def _cut(value: float) -> str:
    """With every digit, since a row on a cut must find its bin. A year has no comma."""
    return numbers.count(value) if value.is_integer() and 1e4 <= abs(value) < 1e15 else literal(value)


def figure(bins: Evidence, name: str) -> np.ndarray:
    return bins.figures[FIGURES.index(name)]


def trend(bins: Evidence) -> str:
    """Of the event rate along a number: "+", "−", "peak", "valley" or "mixed". Nothing for labels or one stretch."""
    rates = figure(bins, "rate")[: len(bins.stretches)]
    signs = [after > before for before, after in pairwise(rates[~np.isnan(rates)]) if after != before]
    turns = tuple(sign for place, sign in enumerate(signs) if not place or sign != signs[place - 1])
    return {(): "", (True,): "+", (False,): "−", (True, False): "peak", (False, True): "valley"}.get(turns, "mixed")
