"""The bins of one column, in a reader's words."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from stepwise_stats.errors import listing
from stepwise_stats.features.evidence import FIGURES, Evidence
from stepwise_stats.features.tree import literal
from stepwise_stats.report import numbers

_YEARS = 1800, 2100


def bin_names(bins: Evidence, level: Callable[[str, Any], str], most: int | None = None, unit: str = "") -> list[str]:
    """`level` names a level of a column. A bin lists its `most` first labels."""
    column = bins.column.ref.column
    names = [_stretch(*ends, unit) for ends in pairwise(["", *_cuts(bins.cuts.tolist()), ""]) if bins.stretches]
    if names:
        names += [f"code {level(column, code)}".replace("code -", "code −") for (code,) in bins.groups]
    else:
        names = [listing((level(column, own) for own in group), "or", most or len(group)) for group in bins.groups]
    names += ["missing"] * bins.has_gaps
    return names if len(set(names)) == len(names) else bins.labels


def _stretch(low: str, high: str, unit: str) -> str:
    """An open end is empty."""
    start, end = (cut and numbers.with_unit(cut, unit) for cut in (low, high))
    if not low:
        return f"under {end}" if end else "any number"
    # A unit that follows its number is said once.
    return f"{low if start.startswith(low) else start} to under {end}" if end else f"{start} or more"


def _cuts(cuts: list[float]) -> list[str]:
    """With every digit, since a row on a cut must find its bin. Years have no comma."""
    are_years = all(_YEARS[0] <= cut <= _YEARS[1] for cut in cuts)
    return [literal(cut) if are_years or not 1e3 <= abs(cut) < 1e15 else _grouped(cut) for cut in cuts]


def _grouped(cut: float) -> str:
    return f"{cut:,}".removesuffix(".0").replace("-", "−")


def figure(bins: Evidence, name: str) -> np.ndarray:
    return bins.figures[FIGURES.index(name)]


def trend(bins: Evidence) -> str:
    """Of the event rate along a number: "+", "−", "peak", "valley" or "mixed". Nothing for labels or one stretch."""
    rates = figure(bins, "rate")[: len(bins.stretches)]
    signs = [after > before for before, after in pairwise(rates[~np.isnan(rates)]) if after != before]
    turns = tuple(sign for place, sign in enumerate(signs) if not place or sign != signs[place - 1])
    return {(): "", (True,): "+", (False,): "−", (True, False): "peak", (False, True): "valley"}.get(turns, "mixed")
