"""From a formula and a frame to a design. Rows are fixed first; only then does anything learn from them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.binning import Binning, binned_factors
from stepwise_stats.features.candidates import build_candidates, excluded_terms
from stepwise_stats.features.columns import Column, Table, snapshot
from stepwise_stats.features.design import Design, Prepared
from stepwise_stats.features.encoder import Encoder
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.exposing import Exposing, choose_horizon, require_comparisons
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.offer import Offer, learn_given
from stepwise_stats.features.partitioned import partitioned_design
from stepwise_stats.features.preparing import Preparation
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import Gaps, RowSet, choose_rows
from stepwise_stats.features.scope import Scope, read_scope
from stepwise_stats.features.setting_aside import is_fraction, named_holdouts, set_aside
from stepwise_stats.features.transform import Learnt, learn_in_order, require_defined
from stepwise_stats.files.frames import as_frame
from stepwise_stats.files.marks import number_marks
from stepwise_stats.files.partitions import is_partitioned
from stepwise_stats.formula import split
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import DATA_OPTIONS, WEIGHTS, Options
from stepwise_stats.outcomes.exposure import Exposure

_OF_ROWS = ("model", "event", *WEIGHTS, "cluster", "time", "holdout", "seed")


def build_design(formula: str, data: Any, options: Options, caller: Mapping[str, Any]) -> Design:
    if is_partitioned(data):
        return partitioned_design(formula, data, options, caller, build_design)
    frame = as_frame(data)
    if frame.empty:
        raise StepwiseError(f"The data has {counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}.")
    if options.prepare is not None:
        return _prepared(formula, frame, options, caller)
    return _design(formula, frame, options, caller)


def _prepared(formula: str, frame: pd.DataFrame, options: Options, caller: Mapping[str, Any]) -> Design:
    """The transformer sees only the rows that have a response and are not held out."""
    of_rows = {name: value for name, value in options.given().items() if name in _OF_ROWS}
    left, right = split(formula)
    specials = [text for text in right if text.startswith(("offset(", "strata("))]
    bare = _design(f"{' '.join(left)} ~ {' + '.join(['1', *specials])}", frame, Options.of(of_rows), caller)
    rows, passed = bare.rows, list(bare.source)
    counts, y, weights = np.zeros((3, len(frame)))
    counts[rows.kept], y[rows.kept] = 1 if rows.counts is None else rows.counts, bare.y
    weights[rows.kept] = 1 if rows.precision is None else rows.precision
    preparation, made = Preparation.learn(
        options.prepare, frame, passed, counts, y, None if rows.precision is None else weights, options.seed
    )
    made.attrs = {key: value for key, value in frame.attrs.items() if key != "number_marks"}
    given = {} if options.holdout is None or is_fraction(options.holdout) else named_holdouts(options.holdout)
    holdouts = {name: preparation(sample) for name, sample in given.items()}
    design = _design(formula, made, replace(options, holdout=holdouts) if holdouts else options, caller, counts)
    if design.has_lags:
        raise StepwiseError(
            Message("lag() and diff() cannot be combined with {}.", Setting("prepare")), "Compute them as columns."
        )
    return replace(design, prepared=Prepared(preparation, snapshot(frame), given), dates=bare.dates)


def _design(
    formula: str, frame: pd.DataFrame, options: Options, caller: Mapping[str, Any], fitted: np.ndarray | None = None
) -> Design:
    """`fitted` says how often each row is left to fit on, if a fraction has been held out already."""
    table = Table(frame)
    scope = read_scope(formula, table, options, caller)
    offer = Offer.of(formula, options, scope, excluded_terms(scope.index, options), table.read, {})
    terms, factors, outcome, columns, everything = (
        offer.terms,
        offer.factors,
        offer.outcome,
        offer.columns,
        offer.everything,
    )
    encoder = Encoder(scope.namespace)
    in_order = {
        factor: learnt
        for factor in (scope.response, *factors)
        if (learnt := learn_in_order(factor, everything, scope.namespace))
    }
    binned = binned_factors(scope.index, terms, columns, options)
    costly, fillable = _gaps(scope.given, [f for f in factors if f not in binned], everything, in_order, encoder)
    rows = choose_rows(table, costly, fillable, outcome[scope.response.refs[0]], options)
    filled = {name for name, gaps in fillable.items() if gaps[rows.kept].any()}
    response, y = _response(scope, _take(outcome, rows), _kept(in_order, rows), rows, options, frame.attrs)
    options.check_model(response.family)
    used_columns, source = list(table.kept), offer.source(table)
    marks = {name: own for name, own in number_marks(frame).items() if name in source}
    gaps = {ref: own for ref, column in columns.items() if (own := column.gaps()) is not None}
    with_gaps = {ref for ref, own in gaps.items() if own[rows.kept].any()} if options.learns_columns else set()
    rows, y, holdouts = set_aside(source, columns, rows, y, response, options, marks, fitted)
    if options.sample_weights is not None and rows.precision is not None:
        rows = rows.as_sample(rows.precision.mean())

    exposing, exposure = _exposure(scope, _take(outcome, rows), rows, response, y, options)
    used, ready, binning, learnt_bins = _take(columns, rows), _kept(in_order, rows), None, None
    if binned or options.min_iv is not None:
        binning = Binning.of(binned, terms, used, with_gaps, lambda _: rows.weights, options.min_iv is not None)
        learnt_bins = binning.learn(binning.counted(y, rows.weights, rows.counts))
        ready |= binning.as_learnt(learnt_bins, binning.sizes(y, rows.counts))
    values, contrasts = encoder.learn(factors, used, ready, rows.count, rows.counts, filled)
    return offer.design(
        *(frame, response, y, encoder, values, contrasts, source),
        rows=rows,
        used_columns=used_columns,
        table=table,
        gaps={ref: int(own.sum()) for ref, own in gaps.items()},
        marks=marks,
        holdouts=holdouts,
        binning=binning,
        learnt_bins=learnt_bins,
        exposing=exposing,
        exposure=exposure,
        dates=table.dates() if options.time is None and not scope.duration else {},
    )


def redesign(design: Design, before: Options, options: Options) -> Design:
    """The design for other options on the same data. Its matrix is shared where the rows and terms are."""
    # Holdout frames cannot be compared by ==.
    names = (*DATA_OPTIONS, *["signs"] * bool(options.bins))
    same = (getattr(before, name) == getattr(options, name) for name in names if name != "holdout")
    if before.holdout is options.holdout and all(same):
        options.check_model(design.family)
        absent = {term: "" for term in design.scope.index.terms if term not in design.spans}
        return replace(design, candidates=build_candidates(design.scope.index, absent, options))
    if design.partitioned is not None:
        return build_design(design.formula, design.partitioned, options, design.scope.namespace.names())
    if design.prepared:
        return build_design(design.formula, design.prepared.frame, options, design.scope.namespace.names())
    frame = design.frame(rows=slice(None))
    frame.attrs = {"labels": design.labels, "events": {design.scope.response.refs[0].column: design.response.event}}
    frame.attrs["number_marks"] = design.marks
    return replace(build_design(design.formula, frame, options, design.scope.namespace.names()), dates=design.dates)


def _take(columns: Mapping[ColumnRef, Column], rows: RowSet) -> dict[ColumnRef, Column]:
    return {ref: column.take(rows.kept) for ref, column in columns.items()}


def _kept(in_order: Mapping[Factor, Learnt], rows: RowSet) -> dict[Factor, Learnt]:
    kept = {factor: learnt._replace(value=learnt.value[rows.kept]) for factor, learnt in in_order.items()}
    for factor, learnt in kept.items():
        require_defined(learnt.value, factor.label)
    return kept


def _gaps(
    given: list[Factor],
    factors: list[Factor],
    columns: Mapping[ColumnRef, Column],
    in_order: Mapping[Factor, Learnt],
    encoder: Encoder,
) -> tuple[Gaps, Gaps]:
    """The gaps that always cost rows, and those that can be filled. Notes the empty columns, which cost none."""

    def gaps_of(own: list[Factor]) -> Iterator[tuple[ColumnRef, np.ndarray]]:
        for ref in dict.fromkeys(
            ref for factor in own if not in_order or factor not in in_order for ref in factor.refs
        ):
            if not ref.keeps_missing and (gaps := columns[ref].gaps()) is not None:
                yield ref, gaps

    costly: dict[str, np.ndarray] = {}
    fillable: dict[str, np.ndarray] = {}
    for ref, gaps in gaps_of(given):
        if gaps.all():
            raise StepwiseError(
                f"The {'response ' * (ref in given[0].refs)}column {ref.column!r} is empty.",
                "Check the name and the file.",
            )
        costly[ref.shown()] = gaps
    unusable = np.logical_or.reduce(list(costly.values())) if costly else False
    for ref, gaps in gaps_of(factors):
        if (gaps | unusable).all():
            encoder.empty.add(ref)
        else:
            (costly if ref.lag or columns[ref].kind == "date" else fillable)[ref.shown()] = gaps
    for factor, learnt in in_order.items():
        costly[factor.label] = pd.isna(np.asarray(learnt.value)).reshape(len(learnt.value), -1).any(axis=1)
    return costly, fillable


def _response(
    scope: Scope,
    columns: Mapping[ColumnRef, Column],
    in_order: Mapping[Factor, Learnt],
    rows: RowSet,
    options: Options,
    attributes: Mapping[Any, Any],
) -> tuple[Response, np.ndarray]:
    factor = scope.response
    coded_one = (attributes.get("events") or {}).get(factor.refs[0].column) if factor.is_column else None
    learnt = in_order.get(factor) or learn_given(factor, scope, columns, rows.count)
    if scope.duration:
        response = Response.learn_timed(
            learnt, learn_given(scope.duration, scope, columns, rows.count), options, coded_one
        )
    else:
        response = Response.learn(learnt, options, coded_one)
    return response, response.coded(learnt.value)


def _exposure(
    scope: Scope, columns: Mapping[ColumnRef, Column], rows: RowSet, response: Response, y: np.ndarray, options: Options
) -> tuple[Exposing, Exposure]:
    exposing = Exposing.learn(
        scope.within("offset"), scope.within("strata"), lambda factor: learn_given(factor, scope, columns, rows.count)
    )
    exposure = exposing.of(Rows.of_columns(columns, rows.count), response)
    require_comparisons(exposure, y)
    horizon = None if exposure.time is None else choose_horizon(exposure.time, y, rows.counts, options.horizon)
    return replace(exposing, horizon=horizon), exposure._replace(horizon=horizon)
