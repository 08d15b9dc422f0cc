"""A design for rows that do not fit in memory. It learns from all of them, and holds a sample."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.binning import binned_factors
from stepwise_stats.features.candidates import excluded_terms
from stepwise_stats.features.columns import Column, Table, read
from stepwise_stats.features.copies import repeats_are_copies
from stepwise_stats.features.design import TRAINING, Design
from stepwise_stats.features.encoder import Encoder
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.exposing import Exposing
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.offer import Offer
from stepwise_stats.features.refusals import needs_memory, refusal_of_partitions
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import Census, RowSet, check_enough, choose_rows, read_weights, worst_first
from stepwise_stats.features.scope import read_scope
from stepwise_stats.features.setting_aside import by_name, fitted_share, is_fraction, require_both_sides, set_aside
from stepwise_stats.features.sources import Sieve, Source, State, packed
from stepwise_stats.features.stand_ins import StandIns, counting_roughly, key_of
from stepwise_stats.features.survey import Counted, Key, Survey
from stepwise_stats.features.tallies import holds_numbers
from stepwise_stats.features.transform import learn_in_order
from stepwise_stats.features.tree import Input
from stepwise_stats.files.partitions import empty_like, is_partitioned, joined
from stepwise_stats.options import Options


def partitioned_design(
    formula: str, data: Any, options: Options, caller: Mapping[str, Any], in_memory: Callable[..., Design]
) -> Design:
    """`in_memory` makes the design of a table that turns out to be small."""
    names = empty_like(data)
    table = Table(names)
    scope = read_scope(formula, table, options, caller)
    if refusal := refusal_of_partitions(options, scope.duration is not None):
        raise refusal
    excluded = excluded_terms(scope.index, options)
    factors = [*scope.given, *(factor for term in scope.index.terms if term not in excluded for factor in term.factors)]
    used = {name: table[name] for name in (*(ref.column for own in factors for ref in own.refs), *options.role_columns)}
    survey = Survey.of(data, used)
    options, held = _with_samples_of_holdouts(options, list(used))
    if survey.total <= survey.sample_size:
        frame = survey.partitions.collected() if survey.total else names
        unread = dict.fromkeys(names.columns.difference(frame.columns, sort=False), np.nan)
        design = in_memory(
            formula, pd.concat([frame, pd.DataFrame(unread, frame.index)], axis=1)[names.columns], options, caller
        )
        return replace(design, partitioned=data, partitions=held)
    repeats = {name: own.sums[0] for name, own in survey.labels.items()}
    offer = Offer.of(formula, options, scope, excluded, partial(_surveyed_column, survey), repeats)
    design = _Builder(offer, survey).design(names)
    return replace(design, partitioned=data, partitions=design.partitions | held)


def _with_samples_of_holdouts(options: Options, columns: list[str]) -> tuple[Options, dict[str, Source]]:
    tables, sources = by_name(options.holdout), {}
    for name in [name for name, table in tables.items() if is_partitioned(table)]:
        survey = Survey.of(tables[name], columns)
        if survey.total > survey.sample_size:
            tables[name], checksums = survey.sample(options.seed)
            sources[name] = Source(survey.partitions, np.diff(survey.partitions.starts), checksums)
        else:
            tables[name] = survey.partitions.collected() if survey.total else empty_like(tables[name])
    return replace(options, holdout=tables) if tables else options, sources


def _surveyed_column(survey: Survey, ref: ColumnRef) -> Column:
    """Enough of it to tell its kind: the distinct labels, or the first numbers."""
    if ref.column not in survey.labels:
        return Table(survey.head).read(ref)
    values = survey.labels[ref.column].values
    column = read(values, ref)
    if column.from_text and (survey.labels[ref.column].is_cut or (np.isnan(column.values) != values.isna()).any()):
        raise StepwiseError(
            f"Column {ref.column!r} holds numbers as text.", "Convert it with dask.dataframe.to_numeric."
        )
    return column


class _Builder:
    def __init__(self, offer: Offer, survey: Survey) -> None:
        self.offer, self.survey, self.options, self.scope = offer, survey, offer.options, offer.scope
        self.encoder = Encoder(self.scope.namespace, {ref: column.kind for ref, column in offer.columns.items()})
        self.binned = binned_factors(self.scope.index, offer.terms, offer.columns, self.options)
        self.sieve = self._sieve()
        self.counted = Counted.of(survey, self.sieve, self._wanted)
        self.policy, self.states = self.options.missing, [State.COMPLETE]
        if self.policy == "auto":
            self.policy = "flag" if self.sieve.fillable and self._stand_ins.dropping_is_dear() else "drop"
        self.states += [State.FILLABLE] * (self.policy == "flag")

    @property
    def _stand_ins(self) -> StandIns:
        return StandIns(self.offer, self.encoder, self.counted, self.states)

    def _sieve(self) -> Sieve:
        def with_gaps(factors: list[Factor]) -> list[ColumnRef]:
            refs = dict.fromkeys(ref for factor in factors for ref in factor.refs)
            return [ref for ref in refs if self.survey.gaps.get(ref.column) and not ref.keeps_missing]

        costly = [ref.column for ref in with_gaps(self.scope.given)]
        costly += [name for name in self.options.role_columns if self.survey.gaps.get(name)]
        fillable: list[str] = []
        for ref in with_gaps([factor for factor in self.offer.factors if factor not in self.binned]):
            if self.survey.gaps[ref.column] == self.survey.total:
                self.encoder.empty.add(ref)
            else:
                (costly if self.encoder.kinds[ref] == "date" else fillable).append(ref.column)
        return Sieve(costly, fillable, replace(self.options, holdout=None))

    @cached_property
    def _wanted(self) -> dict[Key, State]:
        """A number that is taken as it stands has nothing to learn."""
        offer, head = self.offer, Table(self.survey.head)
        learning = [f for f in offer.factors if not (f.is_column and holds_numbers(head[f.refs[0].column]))]
        keys = [key_of(offer, *factor.refs) for factor in (*learning, *self.scope.given)]
        keys += [
            key_of(offer, ref)
            for ref in offer.columns
            if self.options.learns_columns or ref.column in self.sieve.fillable
        ]
        outcome = [key_of(offer, *self.scope.response.refs), key_of(offer, self.scope.response.refs[0])]
        return dict.fromkeys(filter(None, keys), State.FILLABLE) | dict.fromkeys(filter(None, outcome), State.LOST)

    def design(self, names: pd.DataFrame) -> Design:
        offer, options, frame = self.offer, self.options, joined(self.counted.sample)
        table, census = Table(frame), self._census()
        sample = Rows.of_frame(frame)
        columns = {ref: sample.column(Input(ref, own.kind)) for ref, own in offer.everything.items()}
        rows = self._rows_of_sample(table, columns, census)
        kept = {ref: column.take(rows.kept) for ref, column in columns.items()}
        self._refuse_dependence_on_other_rows(kept, rows.count)
        learn = partial(self._stand_ins.given, sample=kept, count=rows.count)
        with counting_roughly():
            response = Response.learn(learn(self.scope.response), options, None)
            exposing = Exposing.learn(self.scope.within("offset"), [], learn)
        options.check_model(response.family)
        census = replace(census, mean_among_lost=self._stand_ins.mean_among_lost(response))
        filled = {name for name in self.sieve.fillable if self.counted.gaps[name][self.states].any()}
        y = response.of(Rows.of_columns(kept, rows.count))
        offered = (getattr(own.values, "codes", own.values) for ref, own in kept.items() if ref in offer.columns)
        sources = self._sources(response, repeats_are_copies([y, *offered], rows.counts))
        sizes, (nobs, weight) = sources[TRAINING].sizes, self.counted.sums[:, self.states].sum(axis=1)
        rows = replace(rows, whole=replace(census, count=int(sizes.sum()), nobs=int(nobs)))
        source = {name: table[name] for name in table}
        rows, y, holdouts = set_aside(
            source, columns, rows, y, response, options, {}, np.concatenate(self.counted.fitted)
        )
        if options.sample_weights is not None and rows.precision is not None:
            rows = rows.as_sample(weight / nobs)
        fitted = Rows.of_frame(frame.iloc[rows.kept])
        binning, learnt_bins, ready = self._stand_ins.bins(
            self.binned, sources[TRAINING], response, fitted, rows.weight_unit
        )
        contrasts = self._stand_ins.learn(sources[TRAINING], frame.iloc[rows.kept], filled, ready)
        values = self.encoder.evaluate(fitted, offer.terms)
        require_all_coded(fitted)
        return offer.design(
            *(names, response, y, self.encoder, values, contrasts, source),
            rows=rows,
            used_columns=list(source),
            table={},
            gaps={ref: int(gaps.sum()) for ref in offer.columns if (gaps := columns[ref].gaps()) is not None},
            marks={},
            holdouts=holdouts,
            binning=binning,
            learnt_bins=learnt_bins,
            exposing=exposing,
            exposure=exposing.of(fitted, response),
            dates={},
            partitions=sources,
        )

    def _census(self) -> Census:
        sizes = np.sum(self.counted.sizes, axis=0)
        count, lost = int(sizes[self.states].sum()), int(sizes[len(self.states) : State.WEIGHTLESS].sum())
        return Census(self.survey.total, count, count, lost)

    def _rows_of_sample(self, table: Table, columns: Mapping[ColumnRef, Column], census: Census) -> RowSet:
        costing = [*self.sieve.costly, *(() if self.policy == "flag" else self.sieve.fillable)]
        missing = worst_first({name: int(self.counted.gaps[name][: State.WEIGHTLESS].sum()) for name in costing})
        check_enough(census.count, census.total, missing, self.options)
        gaps, outcome = self.sieve(table).gaps, columns[self.scope.response.refs[0]]
        rows = choose_rows(table, {name: gaps[name] for name in costing}, {}, outcome, self.options)
        weightless = census.total - census.count - census.lost
        return replace(rows, missing=missing, weightless=weightless, policy=self.policy)

    def _refuse_dependence_on_other_rows(self, columns: Mapping[ColumnRef, Column], count: int) -> None:
        for factor in (*self.scope.given, *self.offer.factors):
            if learn_in_order(factor, columns, self.scope.namespace):
                raise needs_memory(f"{factor.label} depends on the order of the rows, and", "Compute it as a column.")

    def _sources(self, response: Response, rows_stay_whole: bool) -> dict[str, Source]:
        """The fitted rows, and any share that is held out. From here on, only the fitted rows are counted."""
        sizes = np.array(self.counted.sizes)[:, self.states].sum(axis=1)
        kept = Source(self.survey.partitions, sizes, self.counted.checksums, self.sieve, self.states[-1])
        if not is_fraction(self.options.holdout):
            return {TRAINING: kept}
        has_counts, has_strata = self.options.freq_weights is not None, response.family.outcome.has_events
        strata = counts = None
        if has_counts or has_strata:
            parts = kept.fold(partial(_strata_and_counts, response if has_strata else None, self.sieve.options))
            strata, counts = (np.concatenate(own) if own else None for own in parts)
        fitted = fitted_share(
            self.options, int(sizes.sum()), counts, strata, np.arange(sizes.sum()) if rows_stay_whole else None
        )
        held = (1 if counts is None else counts) - fitted
        require_both_sides(self.options, fitted.sum(), held.sum())
        sides = [np.split(own, sizes.cumsum()[:-1]) for own in (fitted, held)]
        split = [packed(own, has_counts) for own in sides[0]]
        self.counted = Counted.of(self.survey, self.sieve, self._wanted, self.states[-1], split)
        return {
            name: replace(kept, sizes=np.array([*map(np.count_nonzero, side)]), split=split, is_held=name != TRAINING)
            for name, side in zip((TRAINING, "holdout"), sides, strict=True)
        }


def require_all_coded(rows: Rows) -> None:
    """What a sample or a histogram lacked shows only once every row is coded."""
    for cause, name in (snag for snag in rows.snags if snag.cause != "extrapolated"):
        if cause == "unseen":
            raise StepwiseError(f"{name} has levels too rare to show in a histogram.", "Compute it as a column.")
        raise StepwiseError(
            f"{name} is infinite or undefined in some rows.",
            "Correct those values, make them missing, or use a transform that is defined for them.",
        )


def _strata_and_counts(
    response: Response | None, options: Options, frame: pd.DataFrame, start: int
) -> tuple[list[Any], list[Any]]:
    strata = [response.of(Rows.of_frame(frame)) > 0] if response else []
    return strata, [] if options.freq_weights is None else [read_weights(Table(frame), options)]
