"""A column cut into fine cells without a look at the response. Bins are then merges of these, in any fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Column
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.labels import plain
from stepwise_stats.features.tree import Input
from stepwise_stats.messages import Message, Setting
from stepwise_stats.scorecard_options import BinSettings

# A column with few values may be cut at any. Finer quantiles add 0.3% to the information value, and let more noise in.
_FEWEST_CELLS, _MOST_CELLS, _FEW_VALUES, _MOST_LABELS = 20, 100, 60, 80


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells are the stretches between `cuts` (for numbers), then the `groups`, then any cell for gaps."""

    column: Input
    settings: BinSettings
    codes: np.ndarray
    """Each row's cell."""
    cuts: np.ndarray
    groups: list[tuple[Any, ...]]
    mergeable: int
    """How many cells, from the first, may be merged. Each of the others is a bin."""

    @classmethod
    def of(
        cls, ref: ColumnRef, column: Column, has_gaps: bool, settings: BinSettings, weights: np.ndarray | None
    ) -> "Cells":
        """`has_gaps` asks for a cell of gaps, which may all lie in held-out rows."""
        node = Input(ref._replace(keeps_missing=has_gaps), column.kind)
        cut = (_of_labels if column.kind == "label" else _of_numbers)(column, settings, weights)
        return cls(node, settings, np.empty(0, np.uint8), *cut).on(column)

    def on(self, column: Column) -> "Cells":
        """The same cells, holding these rows."""
        if column.kind == "label":
            owners = np.repeat(np.arange(len(self.groups)), [len(group) for group in self.groups])
            places = column.values.among([level for group in self.groups for level in group])
            return replace(self, codes=np.append(owners, len(self.groups))[places])
        values = np.ascontiguousarray(column.values, float)
        apart = _apart(values, [code for (code,) in self.groups], column.finite)
        codes = _count_at_most(self.cuts, values).astype(np.min_scalar_type(len(self.cuts) + len(apart)), copy=False)
        for cell, rows in enumerate(apart, start=len(self.cuts) + 1):
            codes[rows] = cell
        return replace(self, codes=codes)

    @property
    def count(self) -> int:
        return (len(self.cuts) + 1) * (self.column.kind == "number") + len(self.groups) + self.column.ref.keeps_missing

    def merged(self, bins: np.ndarray, figures: np.ndarray) -> Evidence:
        """`bins` has each cell's bin, and `figures` a column for each bin."""
        if self.column.kind == "number":
            return Evidence(
                (self.column,), self.cuts[np.diff(bins[: len(self.cuts) + 1]) > 0], (*self.groups,), figures
            )
        groups: dict[int, tuple[Any, ...]] = {}
        for own, levels in zip(bins.tolist(), self.groups, strict=False):
            groups[own] = groups.get(own, ()) + levels
        return Evidence((self.column,), self.cuts, tuple(groups[own] for own in sorted(groups)), figures)


_Cut = tuple[np.ndarray, list[tuple[Any, ...]], int]


def _apart(values: np.ndarray, special: list[Any], are_finite: bool) -> list[np.ndarray]:
    return [*(values == code for code in special), *([] if are_finite else [np.isnan(values)])]


def _of_numbers(column: Column, settings: BinSettings, weights: np.ndarray | None) -> _Cut:
    values = np.ascontiguousarray(column.values, float)
    if words := [code for code in settings.special if isinstance(code, str)]:
        raise StepwiseError(Message("{} holds {!r}, but the column holds numbers.", Setting("special"), words[0]))
    special = list(dict.fromkeys(settings.special))
    apart = _apart(values, special, column.finite)
    rest: Any = ~np.logical_or.reduce(apart) if apart else slice(None)
    if settings.cuts is None:
        cuts = _fine_cuts(values[rest], None if weights is None else weights[rest], settings)
    else:
        cuts = np.array(settings.cuts, float)
    return cuts, [(code,) for code in special], 0 if settings.cuts is not None else len(cuts) + 1


def _count_at_most(cuts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many cuts each value has reached. A binary search mispredicts every branch, and is slower than this."""
    if len(cuts) > 200:
        return cuts.searchsorted(values, side="right")
    codes = np.zeros(len(values), np.uint8)
    for start in range(0, len(values), 2**15):
        own, some = codes[start : start + 2**15], values[start : start + 2**15]
        for cut in cuts.tolist():
            own += (some >= cut).view(np.uint8)
    return codes


def _fine_cuts(values: np.ndarray, weights: np.ndarray | None, settings: BinSettings) -> np.ndarray:
    # A cell is as small as a bin may be.
    cells = max(_FEWEST_CELLS, 2 * settings.max_bins, int(1 / max(settings.min_share, 1 / _MOST_CELLS)))
    ordered = np.sort(values) if weights is None else values[order := np.argsort(values)]
    rises = ordered[1:] > ordered[:-1]
    if np.count_nonzero(rises) < max(cells, _FEW_VALUES):
        starts = np.flatnonzero(rises) + 1
    else:
        so_far = None if weights is None else np.cumsum(weights[order])
        shares = np.arange(1, cells) / cells * (len(values) if so_far is None else so_far[-1])
        places = np.ceil(shares - 1e-9).astype(int) - 1 if so_far is None else so_far.searchsorted(shares - 1e-9)
        first, end = ordered.searchsorted(ordered[places]), ordered.searchsorted(ordered[places], "right")
        before, after = (first, end) if so_far is None else np.append(0, so_far)[[first, end]]
        # A quantile within a row moves towards the middle, so that neither end's cell is too small.
        inward = (shares > shares[-1] / 2) & (after > shares + 1e-9)
        # Where ties or repeats keep a cut from its quantile, both ends of the tie are offered.
        tied = after - before > 1 + 1e-9
        starts = np.setdiff1d(np.concatenate([first[tied | inward], end[tied | ~inward]]), [0, len(values)])
    starts = starts[np.isfinite(ordered[starts])]
    return _shortest(ordered[starts - 1], ordered[starts])


def _shortest(below: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Numbers with few digits, above `below` and at most `values`. Whole numbers are cut at their own values.

    >>> _shortest(np.array([-0.2, 0.281, 6, 1234.5]), np.array([0.0, 0.29, 7, 1507.2])).tolist()
    [0.0, 0.29, 7.0, 1500.0]
    """
    with np.errstate(all="ignore"):
        aims = np.stack([values, (below + values) / 2], axis=1)[:, None]
        decimals = np.arange(16)[:, None] - np.floor(np.log10(np.abs(aims)))
        up, down = 10.0 ** decimals.clip(0), 10.0 ** (-decimals).clip(0)
        tries = (np.rint(aims * up / down) * down / up).reshape(len(values), 32)
    fits = (below[:, None] < tries) & (tries <= values[:, None])
    is_own = (values % 1 == 0) & ((values - below <= 1) | np.isinf(below))
    return np.where(is_own | ~fits.any(axis=1), values, tries[np.arange(len(values)), fits.argmax(axis=1)]) + 0.0


def _of_labels(column: Column, settings: BinSettings, weights: np.ndarray | None) -> _Cut:
    labels = column.values
    levels = [*map(plain, labels.categories)]
    sizes = np.bincount(labels.codes + 1, weights, len(levels) + 1)[1:]
    special = list(dict.fromkeys(settings.special))
    specials = type(labels)(np.arange(len(levels)), labels.categories).among(special)
    ordinary = np.flatnonzero((sizes > 0) & (specials < 0))
    common = np.sort(ordinary[np.argsort(-sizes[ordinary], kind="stable")[:_MOST_LABELS]])
    members = [*common[:, None], *filter(len, [np.setdiff1d(ordinary, common)])]
    groups = [tuple(levels[level] for level in own) for own in members]
    return np.empty(0), groups + [(code,) for code in special], len(members)
