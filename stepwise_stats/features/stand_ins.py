"""Learning from rows that do not fit in memory: a column's tally or histogram stands in for them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.binning import Binning, BinSettings, LearntBins
from stepwise_stats.features.columns import Column, Moments, Table, read
from stepwise_stats.features.encoder import Encoder
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.offer import Offer, learn_given
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.features.repeats import learning_rows
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import is_dear, read_weights
from stepwise_stats.features.sources import Source, State
from stepwise_stats.features.survey import Counted, Key
from stepwise_stats.features.tallies import MOST_LABELS, Histogram, Points, Tally
from stepwise_stats.features.transform import Learnt, Transform, sums_up_rows
from stepwise_stats.features.tree import Input
from stepwise_stats.files.partitions import joined
from stepwise_stats.messages import Message
from stepwise_stats.options import Options


def key_of(offer: Offer, *refs: ColumnRef) -> Key | None:
    """The tally that stands in for these, if they are of one column and no dates."""
    names, kinds = {ref.column for ref in refs}, {offer.everything[ref].kind for ref in refs}
    return (refs[0].column, "label" in kinds) if len(names) == 1 and "date" not in kinds else None


@dataclass(frozen=True)
class StandIns:
    offer: Offer
    encoder: Encoder
    counted: Counted
    states: list[State]
    """Those of the rows that are kept."""

    def _tally(self, key: Key, states: list[State] | None = None) -> Tally | Histogram:
        found = self.counted.tally(key, states or self.states)
        if isinstance(found, Tally) and found.is_cut:
            raise StepwiseError(f"Column {key[0]!r} has over {MOST_LABELS:,} labels.", "Merge them, or leave it out.")
        return found

    def _columns(self, points: Points, *refs: ColumnRef) -> dict[ColumnRef, Column]:
        return {ref: read(points.values, ref, self.offer.everything[ref].kind) for ref in refs}

    def dropping_is_dear(self) -> bool:
        """Whether the rows with gaps that could be filled are too many to lose."""
        ref = self.offer.scope.response.refs[0]
        if not (key := key_of(self.offer, ref)):
            return False
        parts = [self._tally(key, [state]).points for state in (State.COMPLETE, State.FILLABLE)]
        both = Points(joined([own.values for own in parts]), *np.hstack([own[1:] for own in parts]))
        dropped = np.arange(len(both.counts)) >= len(parts[0].counts)
        return is_dear(dropped, both.counts, self._columns(both, ref)[ref])

    def given(self, factor: Factor, sample: Mapping[ColumnRef, Column], count: int) -> Learnt:
        """With every value that occurs, and the common ones about as often as they do."""
        if key := key_of(self.offer, *factor.refs):
            points = self._tally(key).points
            copies = learning_rows(points.counts, 1_000_000)
            sample, count = {r: c.take(copies) for r, c in self._columns(points, *factor.refs).items()}, len(copies)
        learnt = learn_given(factor, self.offer.scope, sample, count)
        inputs, rows = [Input(ref, sample[ref].kind) for ref in factor.refs], Rows.of_columns(sample, count)
        is_rough = not factor.is_column and sums_up_rows(factor, inputs, rows, self.encoder.namespace)
        _require_own_row(factor, learnt.transform, is_rough)
        return learnt

    def mean_among_lost(self, response: Response) -> float:
        refs = self.offer.scope.response.refs
        if not (key := key_of(self.offer, *refs)):
            return np.nan
        points = self._tally(key, list(State)[len(self.states) : State.WEIGHTLESS]).points
        try:
            y = response.of(Rows.of_columns(self._columns(points, *refs), len(points.counts)))
        except StepwiseError:  # Dropped rows may hold values that the response cannot take.
            return np.nan
        weights = points.weights * ~np.isnan(y)
        return float(np.nan_to_num(y) @ weights / weights.sum()) if weights.any() else np.nan

    def bins(
        self, binned: dict[Factor, BinSettings], source: Source, response: Response, sample: Rows, unit: float
    ) -> tuple[Binning | None, LearntBins | None, dict[Factor, Learnt]]:
        """The cells are cut on histograms, and then counted exactly."""
        options = self.offer.options
        if not options.learns_columns:
            return None, None, {}
        points = {ref: self._tally(key).points for ref in self.offer.columns if (key := key_of(self.offer, ref))}
        columns = self.offer.columns | {ref: self._columns(own, ref)[ref] for ref, own in points.items()}
        weights = {ref: own.weights / unit for ref, own in points.items()}
        with_gaps = {ref for ref, own in points.items() if own.values.isna().any()}
        screens = options.min_iv is not None
        binning = Binning.of(binned, self.offer.terms, columns, with_gaps, weights.get, screens).without_rows()
        totals, sizes = source.fold(partial(_in_cells, binning, response, replace(options, holdout=None), unit))
        binning = binning.on(sample)
        return binning, (learnt := binning.learn(totals)), binning.as_learnt(learnt, sizes)

    def learn(
        self, source: Source, sample: pd.DataFrame, filled: set[str], ready: Mapping[Factor, Learnt]
    ) -> dict[Factor, Any]:
        """Teach the encoder every factor, and return the contrasts that they ask for."""
        encoder, contrasts, at_hand = self.encoder, {}, Rows.of_frame(sample)
        for ref in encoder.to_fill([factor for factor in self.offer.factors if factor not in ready], filled):
            points = self._tally(key_of(self.offer, ref) or ("", False)).points
            encoder.learn_fill(ref, self._columns(points, ref)[ref], points.counts)
        for factor in self.offer.factors:
            rows, counts, key = at_hand, None, key_of(self.offer, *factor.refs)
            is_number = factor.is_column and encoder.kinds[factor.refs[0]] == "number"
            if key and not is_number and factor not in ready:
                rows, counts = self._stand_in(self._tally(key), factor)
            with counting_roughly():
                contrasts[factor] = encoder.learn_factor(factor, rows, counts, ready.get(factor))[1]
                inputs = [encoder.input(ref) for ref in factor.refs]
                is_of_sample = not key and encoder.empty.isdisjoint(factor.refs)
                is_rough = is_of_sample and sums_up_rows(factor, inputs, rows, encoder.namespace)
            _require_own_row(factor, encoder.transforms[factor], is_rough)
        shapes = {f: encoder.transforms[f] for f in self.offer.factors if not key_of(self.offer, *f.refs)}
        # Of the levels that several columns make, the sample may lack some.
        if unsure := {f: own for f, own in shapes.items() if own.levels not in (None, (False, True))}:
            found = source.fold(partial(_of_each_level, list(unsure.values())), lambda one, other: other | one)
            rows = Rows.of_frame(joined([sample, *found.values()]))
            contrasts |= {factor: encoder.learn_factor(factor, rows, None)[1] for factor in unsure}
        return contrasts

    def _stand_in(self, tally: Tally | Histogram, factor: Factor) -> tuple[Rows, np.ndarray]:
        points = tally.points if isinstance(tally, Tally) and factor.is_column else tally.written_out
        rows = Rows.of_columns(self._columns(points, *factor.refs), len(points.counts))
        if isinstance(tally, Histogram):
            inputs = (
                node for node in map(self.encoder.input, factor.refs) if node.fill is not None or not tally.sums[0, -1]
            )
            rows.moments = {node: tally.moments + Moments(tally.sums[0, -1], node.fill or 0.0) for node in inputs}
        return rows, points.counts


def _require_own_row(factor: Factor, transform: Transform, is_rough: bool) -> None:
    """`is_rough` says that it summed up other rows than all."""
    if is_rough or transform.only_for is not None:
        raise needs_memory(f"{factor.label} depends on the other rows, and", "Compute it as a column.")


@contextmanager
def counting_roughly() -> Iterator[None]:
    try:
        yield
    except StepwiseError as error:
        note = "Any rows that this counts are those of a sample or a histogram of the data."
        raise StepwiseError(error.cause, Message("{} {}", error.advice, note) if error.advice else note) from None


def _of_each_level(transforms: list[Transform], frame: pd.DataFrame, start: int) -> dict[Any, pd.DataFrame]:
    """A row for each level that the transforms have yet to see."""
    rows = Rows.of_frame(frame)
    found: dict[Any, int] = {}
    for transform in transforms:
        if len(unseen := np.flatnonzero(transform(rows) < 0)):
            levels = np.asarray(transform.value(rows.take(unseen))).ravel()
            found |= {(transform.label, level): row for level, row in zip(levels, unseen, strict=True)}
    return {level: frame.iloc[[row]] for level, row in found.items()}


def _in_cells(
    binning: Binning, response: Response, options: Options, unit: float, frame: pd.DataFrame, start: int
) -> tuple[Any, np.ndarray]:
    rows, weights = Rows.of_frame(frame), read_weights(Table(frame), options)
    binning, y = binning.on(rows), response.of(rows)
    counts = None if options.freq_weights is None else weights
    weights = weights if weights is None or counts is not None else weights / unit
    return binning.counted(y, weights, counts), binning.sizes(y, counts)
