"""What a formula offers from a table: the first step to a design, and the last."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.candidates import Candidate, build_candidates
from stepwise_stats.features.coding import choose_subterms, code_term, count_columns
from stepwise_stats.features.columns import Column, Table
from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Encoder, Values
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.matrix import assemble, check_size, recentre
from stepwise_stats.features.response import Response
from stepwise_stats.features.scope import Scope, read_columns
from stepwise_stats.features.terms import Term
from stepwise_stats.features.transform import Learnt, learn
from stepwise_stats.features.tree import Input
from stepwise_stats.options import Options
from stepwise_stats.scorecard_options import Rating


@dataclass(frozen=True, eq=False)
class Offer:
    formula: str
    options: Options
    scope: Scope
    excluded: dict[Term, str]
    unfit: dict[Factor, str]
    """The columns that `.` swept up and leaves out, with why."""
    terms: list[Term]
    candidates: list[Candidate]
    outcome: dict[ColumnRef, Column]
    """What the response, offsets and strata read."""
    columns: dict[ColumnRef, Column]
    """What the terms read."""

    @classmethod
    def of(
        cls,
        formula: str,
        options: Options,
        scope: Scope,
        excluded: dict[Term, str],
        read: Callable[[ColumnRef], Column],
        repeats: Mapping[str, np.ndarray],
    ) -> "Offer":
        """A column that is read as its distinct labels has their `repeats`."""
        terms = [term for term in scope.index.terms if term not in excluded]
        outcome = {ref: read(ref) for factor in scope.given for ref in factor.refs}
        columns, unfit = read_columns(scope, terms, read, repeats)
        passed_over = {term: "" for term in terms if not unfit.keys().isdisjoint(term.factors)}
        terms = [term for term in terms if term not in passed_over]
        candidates = build_candidates(scope.index, excluded | passed_over, options)
        return cls(formula, options, scope, excluded, unfit, terms, candidates, outcome, columns)

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @cached_property
    def everything(self) -> dict[ColumnRef, Column]:
        return self.outcome | self.columns

    def source(self, table: Table) -> dict[str, pd.Series]:
        """The columns that the formula or an option names."""
        offered = (factor for term in self.scope.index.terms for factor in term.factors)
        named = {ref.column for factor in (*self.scope.written, *offered) for ref in factor.refs}.union(table.kept)
        source = {name: table[name] for name in (*table.names, *list(table.kept)) if name in named}
        # A later edit to any other column shows against the matrix.
        copied = (*(ref.column for ref in self.outcome), *self.options.role_columns)
        return source | {name: source[name].copy() for name in copied}

    def design(
        self,
        frame: pd.DataFrame,
        response: Response,
        y: np.ndarray,
        encoder: Encoder,
        values: Values,
        contrasts: Mapping[Factor, Any],
        source: dict[str, pd.Series],
        **rest: Any,
    ) -> Design:
        """`frame` has the caller's names and labels, and `rest` the other fields."""
        width = self._code_terms(encoder, contrasts, len(y), len(source))
        matrix = assemble(encoder, values, self.terms, y, np.zeros(width + 2))
        keys = {str(key): key for key in frame.columns.tolist()}
        design = Design(
            formula=self.formula,
            scope=self.scope,
            response=response,
            terms=self.terms,
            candidates=self.candidates,
            excluded=self.excluded,
            left_out={factor.label: kind for factor, kind in self.unfit.items()},
            encoder=encoder,
            values=values,
            matrix=matrix,
            shift=recentre(matrix, response.family.least_squares) if self.scope.intercept else np.zeros(width + 2),
            y=y,
            source=source,
            all_columns={name: name for name in source} | keys,
            given_columns=frozenset(keys),
            numbers_as_text=frozenset(ref for ref, column in self.everything.items() if column.from_text),
            labels={str(name): str(label) for name, label in dict(frame.attrs.get("labels") or {}).items()},
            rating=Rating.of(self.options),
            **rest,
        )
        if len(set(design.names)) < len(design.names):
            ((twice, _),) = Counter(design.names).most_common(1)
            raise StepwiseError(f"Two coefficients would both be called {twice!r}. Rename a column or a level.")
        return design

    def _code_terms(self, encoder: Encoder, contrasts: Mapping[Factor, Any], rows: int, data_columns: int) -> int:
        """Give the encoder each term's coding, and return how many columns they have in all."""
        terms, shapes = self.terms, encoder.transforms
        subterms = choose_subterms(terms, self.scope.index, shapes, self.scope.intercept)
        check_size({term: count_columns(term, subterms[term], shapes) for term in terms}, rows, data_columns)
        marked = {ref for ref, fill in encoder.fills.items() if fill.indicator}
        for term in terms:
            refs = term.factors[0].refs if marked and len(term.factors) == 1 else ()
            flagged = tuple(ref for ref in refs if ref in marked)
            encoder.codings[term] = code_term(term, subterms[term], shapes, contrasts, flagged)
        return sum(len(coding.names) for coding in encoder.codings.values())


def learn_given(factor: Factor, scope: Scope, columns: Mapping[ColumnRef, Column], count: int) -> Learnt:
    """The response, a time, an offset or a stratum, from so many rows."""
    inputs = [Input(ref, columns[ref].kind) for ref in factor.refs]
    if factor.is_column and inputs[0].kind == "date":
        what = "The response {} holds dates" if factor is scope.response else "{} holds dates or durations"
        raise StepwiseError(f"{what.format(factor.label)}. Turn them into a number, such as days.")
    return learn(factor, inputs, Rows.of_columns(columns, count), None, scope.namespace)
