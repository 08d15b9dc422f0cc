"""From a formula and a frame to a design. Rows are fixed first; only then does anything learn from them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.candidates import build_candidates, excluded_terms
from stepwise_stats.features.coding import choose_subterms, code_term, count_columns
from stepwise_stats.features.columns import Column, Table, read
from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Encoder
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.matrix import assemble, check_size, recentre
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import Gaps, RowSet, choose_rows
from stepwise_stats.features.scope import Scope, read_columns, read_scope
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.features.terms import Term
from stepwise_stats.files.frames import as_frame
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import DATA_OPTIONS, Options


def build_design(formula: str, data: Any, options: Options, caller: Mapping[str, Any]) -> Design:
    frame = as_frame(data)
    if frame.empty:
        raise StepwiseError(f"The data has {counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}.")
    table = Table(frame)
    scope = read_scope(formula, table, options, caller)
    excluded = excluded_terms(scope.index, options)
    terms = [term for term in scope.index.terms if term not in excluded]
    outcome = {ref: read(table[ref.column], ref) for ref in scope.response.refs}
    columns, unfit = read_columns(scope, terms, table)
    passed_over = {term: "" for term in terms if not unfit.keys().isdisjoint(term.factors)}
    terms = [term for term in terms if term not in passed_over]
    candidates = build_candidates(scope.index, excluded | passed_over, options)

    encoder = Encoder(scope.evaluators)
    rows = choose_rows(table, *_gaps(outcome, columns, encoder), options)
    coded_one = (
        (frame.attrs.get("events") or {}).get(scope.response.refs[0].column) if scope.response.is_column else None
    )
    response = Response.learn(scope.evaluators[scope.response], _take(outcome, rows), options, coded_one)
    options.check_model(response.family)
    y = response.encode(_take(outcome, rows))
    used_columns = list(table.kept)
    named = {ref.column for factor in (*scope.written, *scope.evaluators) for ref in factor.refs}.union(used_columns)
    source = {name: table[name] for name in table.names if name in named}
    rows, y, holdouts = _set_aside(source, rows, y, response, options)

    factors = list(dict.fromkeys(factor for term in terms for factor in term.factors))
    values, contrasts = encoder.learn(factors, _take(columns, rows), rows.count, rows.counts, rows.policy == "flag")
    width = _code_terms(encoder, scope, terms, contrasts, rows.count, len(source))
    matrix = assemble(encoder, values, terms, y, np.zeros(width + 2))
    shift = recentre(matrix, response.family.least_squares) if scope.intercept else np.zeros(width + 2)
    design = Design(
        formula=formula,
        scope=scope,
        response=response,
        terms=terms,
        candidates=candidates,
        excluded=excluded,
        left_out={factor.label: kind for factor, kind in unfit.items()},
        rows=rows,
        encoder=encoder,
        values=values,
        matrix=matrix,
        shift=shift,
        y=y,
        source=source,
        used_columns=used_columns,
        all_columns=dict(zip(table.names, frame.columns.tolist(), strict=True)),
        numbers_as_text=frozenset(ref for ref, column in (outcome | columns).items() if column.from_text),
        labels={str(name): str(label) for name, label in dict(frame.attrs.get("labels") or {}).items()},
        holdouts=holdouts,
    )
    if len(set(design.names)) < len(design.names):
        ((twice, _),) = Counter(design.names).most_common(1)
        raise StepwiseError(f"Two coefficients would both be called {twice!r}. Rename a column or a level.")
    return design


def redesign(design: Design, before: Options, options: Options) -> Design:
    """The design for other options on the same data. Its matrix is shared where the rows and terms are."""
    # Holdout frames cannot be compared by ==.
    same = (getattr(before, name) == getattr(options, name) for name in DATA_OPTIONS if name != "holdout")
    if before.holdout is options.holdout and all(same):
        options.check_model(design.family)
        absent = {term: "" for term in design.scope.index.terms if term not in design.spans}
        return replace(design, candidates=build_candidates(design.scope.index, absent, options))
    caller = {name: value for e in design.scope.evaluators.values() for name, value in e.namespace().items()}
    frame = design.frame(rows=slice(None))
    frame.attrs = {"labels": design.labels, "events": {design.scope.response.refs[0].column: design.response.event}}
    return build_design(design.formula, frame, options, caller)


def named_holdouts(holdout: Any) -> dict[str, pd.DataFrame]:
    given = holdout if isinstance(holdout, Mapping) else {"holdout": holdout}
    return {str(name): as_frame(sample) for name, sample in given.items()}


def _take(columns: Mapping[ColumnRef, Column], rows: RowSet) -> dict[ColumnRef, Column]:
    return {ref: column.take(rows.kept) for ref, column in columns.items()}


def _gaps(
    outcome: Mapping[ColumnRef, Column], columns: Mapping[ColumnRef, Column], encoder: Encoder
) -> tuple[Gaps, Gaps]:
    """The gaps that always cost rows, and those that can be filled. Notes the empty columns, which cost none."""
    costly: dict[str, np.ndarray] = {}
    fillable: dict[str, np.ndarray] = {}
    for ref, column in outcome.items():
        if not ref.keeps_missing and (gaps := column.gaps()) is not None:
            if gaps.all():
                raise StepwiseError(f"The response column {ref.column!r} is empty. Check the name and the file.")
            costly[ref.column] = gaps
    unusable = np.logical_or.reduce(list(costly.values())) if costly else False
    for ref, column in columns.items():
        if not ref.keeps_missing and (gaps := column.gaps()) is not None:
            if (gaps | unusable).all():
                encoder.empty.add(ref)
            else:
                (costly if column.kind == "date" else fillable)[ref.column] = gaps
    return costly, fillable


def _set_aside(
    source: Mapping[str, pd.Series], rows: RowSet, y: np.ndarray, response: Response, options: Options
) -> tuple[RowSet, np.ndarray, dict[str, pd.DataFrame]]:
    """The rows and response left to fit on, and each holdout sample."""
    holdout = options.holdout
    if holdout is None:
        return rows, y, {}
    if not isinstance(holdout, float | np.floating):
        return (rows, y, {name: _snapshot(name, sample, source) for name, sample in named_holdouts(holdout).items()})
    strata = response.family.outcome.strata(y)
    rng = np.random.default_rng(options.seed)
    fitted, held = split_rows(np.array([1 - holdout, holdout]), rng, rows.count, rows.counts, strata, rows.clusters)
    if held.sum() < 2 or fitted.sum() < 2 or np.ptp(y[fitted > 0]) == 0:
        raise StepwiseError(
            Message(
                "{} leaves too few of {} on one side. Change it.",
                Setting("holdout", holdout),
                counted(rows.nobs, "row"),
            )
        )
    positions = rows.positions[held > 0]
    index = next(iter(source.values())).index[positions]
    sample = pd.DataFrame({name: series.array[positions] for name, series in source.items()}, index)
    if options.freq_weights is not None:
        sample[str(options.freq_weights)] = held[held > 0]
    return rows.with_counts(fitted), y[fitted > 0], {"holdout": sample}


def _snapshot(name: str, sample: pd.DataFrame, source: Mapping[str, pd.Series]) -> pd.DataFrame:
    if name == "training":
        raise StepwiseError("A holdout cannot be called 'training', which names the fitted rows. Rename it.")
    table = Table(sample)
    return pd.DataFrame({c: table[c].array for c in table.names if c in source}, sample.index, copy=True)


def _code_terms(
    encoder: Encoder, scope: Scope, terms: list[Term], contrasts: Mapping[Factor, Any], rows: int, data_columns: int
) -> int:
    """Give the encoder each term's coding, and return how many columns they have in all."""
    subterms = choose_subterms(terms, scope.index, encoder.shapes, scope.intercept)
    check_size({term: count_columns(term, subterms[term], encoder.shapes) for term in terms}, rows, data_columns)
    marked = {ref for ref, fill in encoder.fills.items() if fill.indicator}
    for term in terms:
        refs = term.factors[0].refs if marked and len(term.factors) == 1 else ()
        flagged = tuple(ref for ref in refs if ref in marked)
        encoder.codings[term] = code_term(term, subterms[term], encoder.shapes, contrasts, flagged)
    return sum(len(coding.names) for coding in encoder.codings.values())
