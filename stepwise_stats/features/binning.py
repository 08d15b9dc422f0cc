"""Bins and information values, learnt from the response. A fold needs only its own counts in each column's cells."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.cells import Cells
from stepwise_stats.features.columns import Column
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.merging import Problems, best_cuts
from stepwise_stats.features.terms import Term, TermIndex
from stepwise_stats.features.transform import Learnt, Transform
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options
from stepwise_stats.scorecard_options import OTHERS, BinSettings

_DIRECTIONS = {"auto": (1, -1), "+": (1,), "-": (-1,), "peak": (1,), "valley": (-1,), "free": (0,)}
_TURNS_TRIED = 20
_FEW_ROWS = 30
"""A bin that no merging can enlarge is made up to so many rows, with rows at the overall event rate."""


def binned_factors(
    index: TermIndex, terms: list[Term], columns: Mapping[ColumnRef, Column], options: Options
) -> dict[Factor, BinSettings]:
    """The factors that `bins` replaces. A sign is the trend of the event rate, unless the settings give one."""
    if not options.bins:
        return {}
    given = dict(options.bins) if isinstance(options.bins, Mapping) else {OTHERS: True}
    others, signs = given.pop(OTHERS, False), {index.find(t, "signs"): s for t, s in (options.signs or {}).items()}
    factors = dict.fromkeys(factor for term in terms for factor in term.factors)
    plain = [factor for factor in factors if factor.code in ("_column0_", "C(_column0_)")]
    named: dict[Factor, Any] = {}
    for name, settings in given.items():
        found = [factor for factor in plain if name in (factor.label, factor.refs[0].shown())]
        if not found and (term := index.find(name, "bins")) in terms:
            raise StepwiseError(f"bins names {term.label}, which is not a plain column.", "Compute it as one.")
        named |= dict.fromkeys(found, settings)
    binned = {}
    for factor in plain:
        if (own := named.get(factor, others)) is not False:
            own = {} if own is True else own
            sign = next((sign for term, sign in signs.items() if term.factors == (factor,)), "any")
            binned[factor] = _suited(factor, columns[factor.refs[0]], own, sign, factor in named)
    if not binned:
        raise StepwiseError(
            Message("{} finds no plain column among the terms to bin.", Setting("bins")), "Leave it out."
        )
    return binned


def _suited(factor: Factor, column: Column, given: Mapping[str, Any], sign: str, is_named: bool) -> BinSettings:
    """Settings for all columns apply to those that they can."""
    settings = BinSettings(**given)
    if column.kind == "label":
        if sign != "any" or (
            is_named and given.keys() & {"cuts", "trend"} and (settings.cuts or settings.trend != "free")
        ):
            raise StepwiseError(
                f"{factor.label} holds labels, which have no order for a sign, a trend or cuts.",
                "Leave that out: its labels are merged by their event rates.",
            )
        special = [code for code in settings.special if is_named or isinstance(code, str)]
        return replace(settings, cuts=None, trend="free", special=special)
    if sign != "any" and (settings.cuts is not None or (is_named and settings.trend not in ("auto", sign))):
        raise StepwiseError(f"Both signs and bins give the shape of {factor.label}.", "Keep it in one of them.")
    special = [code for code in settings.special if is_named or not isinstance(code, str)]
    return replace(settings, trend=settings.trend if sign == "any" else sign, special=special)  # type: ignore[arg-type]


class CellTotals(NamedTuple):
    """Each is (lanes, columns, cells)."""

    events: np.ndarray
    others: np.ndarray
    rows: np.ndarray | None
    """Where the other two are no counts, but sampling weights."""


class LearntBins(NamedTuple):
    bins: np.ndarray
    """Each cell's bin: (lanes, columns, cells)."""
    woe: np.ndarray
    """Of each bin, in the same shape."""
    information: np.ndarray
    """Each bin's part of the information value."""
    rate: np.ndarray
    totals: CellTotals

    @property
    def iv(self) -> np.ndarray:
        return self.information.sum(axis=2)

    @property
    def filled(self) -> np.ndarray:
        """How many bins hold rows: (lanes, columns)."""
        return (~np.isnan(self.rate)).sum(axis=2)

    @property
    def by_cell(self) -> np.ndarray:
        return np.take_along_axis(self.woe, self.bins, axis=2)


@dataclass(frozen=True, eq=False)
class Binning:
    cells: list[Cells]
    replaced: dict[Factor, int]
    """The place among `cells` of each factor that becomes its weight of evidence."""
    judged: dict[Term, int]
    """That of each term which reads one column, and so has an information value."""

    @classmethod
    def of(
        cls,
        binned: Mapping[Factor, BinSettings],
        terms: list[Term],
        columns: Mapping[ColumnRef, Column],
        with_gaps: Collection[ColumnRef],
        weights: Callable[[ColumnRef], np.ndarray | None],
        screens: bool,
    ) -> "Binning":
        """If it `screens`, the columns of other terms get bins too, for their information value alone."""
        sources: dict[Any, tuple[ColumnRef, BinSettings]] = {f: (f.refs[0], own) for f, own in binned.items()}
        judged = {}
        for term in (term for term in terms if len(term.refs) == 1):
            key, kind = term.factors[0], columns[term.refs[0]].kind
            if key not in binned and screens and kind != "date":
                sources[key] = term.refs[0], BinSettings(trend="auto" if kind == "number" else "free")
            judged[term] = key
        place = {key: position for position, key in enumerate(sources)}
        cells = [Cells.of(ref, columns[ref], ref in with_gaps, own, weights(ref)) for ref, own in sources.values()]
        if not cells:
            raise StepwiseError(Message("{} finds no term of one column to judge.", Setting("min_iv")), "Leave it out.")
        return cls(cells, {f: place[f] for f in binned}, {t: place[key] for t, key in judged.items() if key in place})

    def without_rows(self) -> "Binning":
        return self.take(np.arange(0))

    def take(self, rows: np.ndarray) -> "Binning":
        return replace(self, cells=[replace(own, codes=own.codes[rows]) for own in self.cells])

    def on(self, rows: Rows) -> "Binning":
        return replace(self, cells=[own.on(rows.column(own.column)) for own in self.cells])

    @cached_property
    def _width(self) -> int:
        return max((own.count for own in self.cells), default=1)

    @cached_property
    def _mergeable(self) -> np.ndarray:
        """(columns, cells)."""
        return np.arange(self._width) < np.array([own.mergeable for own in self.cells])[:, None]

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Of each row of `weights` (lanes, rows) in each cell: (lanes, columns, cells)."""
        if len(weights) > 4:
            return (self._membership @ np.ascontiguousarray(weights.T)).T.reshape(len(weights), -1, self._width)
        codes = (own.codes.astype(np.intp) for own in self.cells)
        totals = [[np.bincount(own, lane, self._width) for lane in weights] for own in codes]
        return np.reshape(totals, (-1, len(weights), self._width)).transpose(1, 0, 2)

    @cached_property
    def _membership(self) -> Any:
        from scipy.sparse import csc_array

        codes = np.array([own.codes for own in self.cells], np.int32).T.copy()
        codes += self._width * np.arange(len(self.cells), dtype=np.int32)
        starts = np.arange(len(codes) + 1) * len(self.cells)
        return csc_array((np.ones(codes.size), codes.ravel(), starts), (self._width * len(self.cells), len(codes)))

    def counted(self, y: np.ndarray, weights: np.ndarray | None, counts: np.ndarray | None) -> CellTotals:
        """All broadcast to (lanes, rows). `counts` are the repeats among the `weights`."""
        is_counted = weights is counts
        y, weights = np.atleast_2d(y), np.ones(1) if weights is None else weights
        events, others = np.split(self.totals(np.concatenate([y * weights, (1 - y) * weights])), 2)
        repeats = np.ones((1, y.shape[1])) if counts is None else np.atleast_2d(counts)
        return CellTotals(events, others, None if is_counted else self.totals(repeats))

    def sizes(self, y: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
        """The rows and the events in each cell, without sampling weights: (2, columns, cells)."""
        counts = np.ones(len(y)) if counts is None else counts
        return self.totals(np.array([counts, counts * y]))

    def learn(self, totals: CellTotals) -> LearntBins:
        events, others, in_cells = totals
        bins = self._merge(events, others)
        places = (bins + self._width * np.arange(bins.size // self._width).reshape(*bins.shape[:2], 1)).ravel()
        events, others = (np.bincount(places, own.ravel(), bins.size).reshape(bins.shape) for own in (events, others))
        rows = events + others
        if in_cells is not None:
            rows = np.bincount(places, np.broadcast_to(in_cells, bins.shape).ravel(), bins.size).reshape(bins.shape)
        last_merged = np.where(self._mergeable, bins, -1).max(axis=2, keepdims=True)
        lacking = np.maximum(_FEW_ROWS - rows, 0) * (np.arange(self._width) > last_merged)
        all_events, all_others = events.sum(axis=2, keepdims=True), others.sum(axis=2, keepdims=True)
        with np.errstate(all="ignore"):
            # One that lacks an outcome gets at least one such row, which keeps its evidence finite.
            added = np.maximum(lacking, (events <= 0) | (others <= 0))
            row = added * np.where(rows > 0, (events + others) / rows, 1) / (all_events + all_others)
            of_events, of_others = events / all_events + row, others / all_others + row
            woe = np.nan_to_num(np.log(of_others / of_events))
            woe[np.abs(woe) < 1e-12] = 0
            information = np.nan_to_num(of_others - of_events) * woe
            return LearntBins(bins, woe, information, events / (events + others), totals)

    def _merge(self, events: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Each cell's bin. Labels are first put in the order of their event rates."""
        lanes, mergeable = len(events), self._mergeable
        are_labels = np.array([own.column.kind == "label" for own in self.cells])[:, None]
        overall = events.sum(axis=2, keepdims=True) / (events + others).sum(axis=2, keepdims=True)
        rates = (events + 1e-9 * overall) / (events + others + 1e-9)
        order = np.argsort(np.where(mergeable & are_labels, rates, 2), axis=2, kind="stable")
        column, direction, turn = self._shapes

        def running(counts: np.ndarray) -> np.ndarray:
            totals = (np.take_along_axis(counts, order, axis=2) * mergeable).cumsum(axis=2)
            return np.pad(totals, ((0, 0), (0, 0), (1, 0)))[:, column].reshape(-1, self._width + 1)

        problems = Problems(
            running(events),
            running(others),
            np.stack([events.sum(axis=2), others.sum(axis=2)], axis=2)[:, column].reshape(-1, 2),
            np.tile([self.cells[own].settings.max_bins for own in column], lanes),
            np.tile([self.cells[own].settings.min_share for own in column], lanes),
        )
        cuts, value = best_cuts(problems, np.tile(direction, lanes), np.tile(turn, lanes))
        # Each column's best shape is its last, once they are sorted by value.
        ranked = np.lexsort([value.reshape(lanes, -1), np.broadcast_to(column, (lanes, len(column)))])
        best = ranked[:, np.cumsum(np.bincount(column)) - 1] + len(column) * np.arange(lanes)[:, None]
        starts = cuts[best][:, :, :-1] | ~mergeable
        starts[:, :, 0] = False
        return np.take_along_axis(starts.cumsum(axis=2), np.argsort(order, axis=2), axis=2)

    @cached_property
    def _shapes(self) -> np.ndarray:
        """Each column, direction and turning point that is tried: (3, shapes)."""
        shapes = []
        for place, own in enumerate(self.cells):
            turns = {self._width}
            if own.settings.trend in ("peak", "valley"):
                turns = {0, self._width, *np.linspace(0, own.mergeable, _TURNS_TRIED + 1).round().astype(int)}
            shapes += [(place, way, turn) for way in _DIRECTIONS[own.settings.trend] for turn in sorted(turns)]
        return np.array(shapes).T

    def as_learnt(self, learnt: LearntBins, sizes: np.ndarray) -> dict[Factor, Learnt]:
        """The bins of the first lane, for each factor that they replace."""
        found, by_cell = {}, learnt.by_cell[0]
        for factor, place in self.replaced.items():
            own = self.cells[place]
            bins = learnt.bins[0, place, : own.count]
            figures = [np.bincount(bins, size[place, : own.count]) for size in sizes]
            figures += [array[0, place, : bins.max() + 1] for array in (learnt.rate, learnt.woe, learnt.information)]
            transform = Transform(factor.label, own.merged(bins, np.array(figures)))
            found[factor] = Learnt(transform, by_cell[place].take(own.codes)[:, None])
        return found
