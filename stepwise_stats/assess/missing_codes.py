"""Far-off values that repeat, such as -999: codes for "missing" that were taken for numbers."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np

from stepwise_stats.assess.finding import Finding
from stepwise_stats.errors import counted
from stepwise_stats.features.columns import read
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.model.selection import Selection

_NINES = re.compile(r"-?9+[6-9](\.9+)?")
_MOST_CODES_A_SIDE, _MANY_VALUES, _PROBED_ROWS = 3, 10, 200


def missing_codes(selection: Selection, most_rows: int | None = None) -> Iterator[Finding]:
    """With `most_rows`, a code is looked for in only so many evenly spaced rows."""
    design, found = selection.design, {}
    refs = [ref for ref, kind in design.encoder.kinds.items() if kind == "number"]
    step = design.rows.total // most_rows + 1 if most_rows else 1
    for ref in refs if design.response.events else [*design.scope.response.refs, *refs]:
        values = design.source[ref.column].values
        if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
            values = values[::step]
        elif (
            column := read(design.source[ref.column].iloc[::step], ref, design.encoder.kinds.get(ref))
        ).kind == "number":
            values = column.values
        else:
            continue
        if _may_hold_a_code(values, design.rows.counts is not None):
            values = read(design.column(ref.column), ref, "number").values.astype(float)
            if codes := _codes(values, design.rows.counts):
                found[ref.column] = codes
    if found:
        places = joined(
            Message(
                "{} in {} ({})", joined(f"{c:.15g}" for c in codes), Name(name), counted(sum(codes.values()), "row")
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


def _may_hold_a_code(values: np.ndarray, has_counts: bool) -> bool:
    """Most columns are cleared by their two extremes, and nearly all the rest by a few rows."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    ends = [end for end in (low, high) if abs(end) > 1 and abs(end - round(end, 2)) <= 1e-7 * min(abs(end), 1e3)]
    ends += [low] * (low == -1)
    if not ends or low == high:
        return False
    probe = np.sort(np.append(values[:: len(values) // _PROBED_ROWS + 1], (low, high)))
    gaps = probe[1:] - probe[:-1]
    gaps = gaps[gaps > 0]
    far = gaps.max() > (high - low) * max(0.25, 1.5 / len(gaps))
    return bool(far or low < 0 <= low + gaps[0]) and (has_counts or any((values == end).sum() > 1 for end in ends))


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
    far, nines, only_negative = gap / (rest[-1] - rest[0]), bool(_NINES.fullmatch(f"{value:.7g}")), value < 0 <= rest[0]
    if len(rest) < _MANY_VALUES:
        return (nines and far > 5) or (only_negative and far > 1.5 and gap > 5)
    if only_negative and (nines or (rows > 2 and far > 0.05 and gap > rest[_MANY_VALUES // 2] - rest[0])):
        return True
    # Even a tail as long as Pareto's puts so many rows this far out with a chance of only (1 + far) ** -rows.
    surprise = rows / np.median(rows_beside) * np.log10(1 + far)
    return bool((far > 0.5 and rows * np.log10(1 + far) > 1) if nines else (far > 1 and rows > 2 and surprise > 3))
