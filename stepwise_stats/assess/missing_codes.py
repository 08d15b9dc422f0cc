"""Far-off values that repeat, such as -999: codes for "missing" that were taken for numbers."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from stepwise_stats.assess.finding import Finding
from stepwise_stats.errors import counted
from stepwise_stats.features.columns import read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection

_NINES = re.compile(r"-?9+[6-9](\.9+)?")
_MOST_CODES_A_SIDE, _MANY_VALUES = 3, 10
_PROBED_CELLS, _FEWEST_PROBED, _PROBED_ONE_IN = 10_000, 200, 500


def missing_codes(selection: Selection, quick: bool = False) -> Iterator[Finding]:
    """`quick` overlooks a code that is in none of some evenly spaced rows, and so reads little of a large table."""
    design, found = selection.design, {}
    refs = [ref for ref, kind in design.encoder.kinds.items() if kind == "number"]
    # Bins give far-off values no leverage, and may set codes apart.
    refs = [ref for ref in refs if not any(term.refs == [ref] for term in design.evidence)] if design.binning else refs
    refs = refs if design.response.events else [*design.scope.response.refs, *refs]
    if not refs:
        return
    total = design.rows.total
    step = max(1, min(total // max(_PROBED_CELLS // len(refs), _FEWEST_PROBED), _PROBED_ONE_IN))
    probes = np.empty((len(refs), len(range(0, total, step)) + 4 * (not quick)))
    for ref, probe in zip(refs, probes, strict=True):
        if quick:
            probe[:] = _numbers(design.source[ref.column], ref, slice(None, None, step))
        else:
            values = _numbers(design.source[ref.column], ref, slice(None))
            probe[:-4], probe[-4:] = values[::step], 2 * [np.fmin.reduce(values), np.fmax.reduce(values)]
    for place in np.flatnonzero(_have_far_ends(probes)):
        values = _numbers(design.source[refs[place].column], refs[place], design.rows.kept)
        repeated = design.rows.counts is not None or _far_end_repeats(values, probes[place])
        if repeated and (codes := _codes(values.astype(float), design.rows.counts)):
            found[refs[place].column] = codes
    if found:
        places = joined(
            Message(
                "{} in {} ({})",
                joined(f"{c:.15g}" for c in codes),
                Name(name),
                counted(sum(codes.values()), "sampled row" if design.rows.whole else "row"),
            )
            for name, codes in found.items()
        )
        every = sorted({int(code) if code.is_integer() else code for codes in found.values() for code in codes})
        yield Finding(
            "missing_code",
            "serious",
            Message(
                "A value far from all others repeats, as a code for “missing” would: {}. It was fitted as a number.",
                places,
            ),
            Message("If it is such a code, make it missing: {} does so when a file is read.", Setting("na", every)),
        )


def _numbers(column: pd.Series, ref: ColumnRef, rows: np.ndarray | slice) -> np.ndarray:
    values = column.values
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
        return values[rows]
    found = read(column.iloc[rows], ref)
    return found.values if found.kind == "number" else np.full(len(found.values), np.nan)


def _have_far_ends(probes: np.ndarray) -> np.ndarray:
    """Which of (columns, rows) have one gap between values that is much wider than the rest, or one negative
    value. It sorts them in place."""
    probes.sort(axis=1)
    with np.errstate(all="ignore"):
        low, span = probes[:, 0], np.fmax.reduce(probes, axis=1) - probes[:, 0]
        gaps = probes[:, 1:] - probes[:, :-1]
        widest, rows = np.fmax(gaps, 0).argmax(axis=1), np.arange(len(probes))
        # A long tail often has one such value, and seldom two.
        alone = (widest == 0) | (widest + 2 == np.count_nonzero(probes == probes, axis=1))
        least = np.maximum(np.where(alone, 0.6, 0.3), 1.5 / np.count_nonzero(gaps > 0, axis=1))
        far = gaps[rows, widest] / span > least
        second = probes[rows, (gaps > 0).argmax(axis=1) + 1]
        return far | ((low < 0) & (second >= 0) & (second - low < span))


def _far_end_repeats(values: np.ndarray, probe: np.ndarray) -> bool:
    """Of the two extremes, the one further from the sorted probe's median, and any negative one, are tried."""
    low, high, middle = np.fmin.reduce(values), np.fmax.reduce(values), probe[np.count_nonzero(probe == probe) // 2]
    ends = {high if high - middle > middle - low else low, min(low, 0)} - {0}
    return any(np.count_nonzero(values == end) > 1 for end in ends)


def _codes(values: np.ndarray, counts: np.ndarray | None) -> dict[float, int]:
    """Each code among the few lowest and highest values, with the number of its rows."""
    known = np.isfinite(values)
    distinct, position = np.unique(values[known], return_inverse=True)
    sizes = np.bincount(position, None if counts is None else counts[known])
    for low, high in sorted(product(range(_MOST_CODES_A_SIDE + 1), repeat=2), key=sum, reverse=True)[:-1]:
        stop = len(distinct) - high
        if stop - low >= 2:
            rest, beside = distinct[low:stop], sizes[low:stop]
            places = dict.fromkeys(range(low), beside[:5]) | dict.fromkeys(range(stop, stop + high), beside[-5:])
            if all(_is_code(distinct[place], sizes[place], rest, near) for place, near in places.items()):
                return {
                    float(f"{distinct[place]:.7g}" if distinct[place] % 1 else distinct[place]): int(sizes[place])
                    for place in places
                }
    return {}


def _is_code(value: float, rows: float, rest: np.ndarray, rows_beside: np.ndarray) -> bool:
    """`rest` are the other distinct values, ascending, and `rows_beside` the rows of the nearest of them."""
    if value == 0 or rows < 2:
        return False
    gap = max(rest[0] - value, value - rest[-1])
    far, only_negative = gap / (rest[-1] - rest[0]), value < 0 <= rest[0]
    # A fraction may have been stored in single precision.
    nines = bool(_NINES.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))
    if len(rest) < _MANY_VALUES:
        return (nines and far > 5) or (only_negative and far > 1.5 and gap > 5)
    if only_negative and (nines or (rows > 2 and far > 0.05 and gap > rest[_MANY_VALUES // 2] - rest[0])):
        return True
    # Even a tail as long as Pareto's puts so many rows this far out with a chance of only (1 + far) ** -rows.
    surprise = rows / np.median(rows_beside) * np.log10(1 + far)
    return bool((far > 0.5 and rows * np.log10(1 + far) > 1.5) if nines else (far > 1 and rows > 2 and surprise > 3))
