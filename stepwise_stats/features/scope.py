"""A formula read against a frame: the response, and the terms on offer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Column, Table
from stepwise_stats.features.factors import ColumnRef, Factor, Lag, Resolver
from stepwise_stats.features.identifiers import unfit_as
from stepwise_stats.features.leakage import refuse_leaks
from stepwise_stats.features.namespace import Namespace, visible_names
from stepwise_stats.features.terms import Term, TermIndex
from stepwise_stats.features.timing import sorts_in_time
from stepwise_stats.formula import MAX_TERMS, expand, split, too_many_terms
from stepwise_stats.options import Options


@dataclass(frozen=True)
class Scope:
    response: Factor
    index: TermIndex
    intercept: bool
    written: frozenset[Factor]
    """The factors that the formula names outright, rather than through `.`."""
    namespace: Namespace


def read_scope(formula: str, table: Table, options: Options, caller: Mapping[str, Any]) -> Scope:
    names = visible_names(caller)
    panel = None if options.cluster is None else str(options.cluster)
    now = (
        None
        if (time := options.time_column) is None or time not in table
        else Lag(0, time, panel, sorts_in_time(table[time], time))
    )
    resolver = Resolver(dict.fromkeys(table.names), names, now)
    left, right = split(formula)
    response = _response(left, resolver)
    taken = {*options.role_columns, *(ref.column for ref in response.refs)}
    written: set[Factor] = set()

    def resolve(text: str) -> Factor:
        written.add(factor := resolver(text))
        return factor

    expansion = expand(right, resolve, lambda: [Factor.of_column(n) for n in table.names if n not in taken])
    if len(expansion.terms) > MAX_TERMS:
        raise too_many_terms(f"has {len(expansion.terms):,} terms")
    factors = dict.fromkeys(factor for term in expansion for factor in term)
    if response in factors:
        raise StepwiseError(f"{response.label} is on both sides of the formula. Take it out of the right side.")
    suspects = (factor for factor in factors if not factor.is_column or factor.refs[0].column in taken)
    refuse_leaks(suspects, response, table, names)
    # From here on, hold nothing of the caller's namespace that the formula does not use.
    resolver.known_names = {name for factor in (response, *factors) for name in factor.free_names}
    index = TermIndex(map(Term.of, expansion), resolver)
    return Scope(
        response, index, expansion.intercept is not False, frozenset(written), Namespace.of(resolver.known_names, names)
    )


def _response(left: list[str], resolver: Resolver) -> Factor:
    if len(left) == 3 and (left[0], left[2]) == ("(", ")"):
        left = left[1:2]
    if len(left) != 1 or left[0] == ".":
        raise StepwiseError(
            f"The left of ~ must be one response, not {' '.join(left)!r}. "
            "Wrap arithmetic in I(), and put backticks around an awkward name."
        )
    response = resolver(left[0])
    # C() says nothing about a response: two values are an outcome either way.
    return (
        Factor.of_column(response.refs[0].column)
        if response.code == "C(_column0_)" and not response.refs[0].lag
        else response
    )


def read_columns(scope: Scope, terms: list[Term], table: Table) -> tuple[dict[ColumnRef, Column], dict[Factor, str]]:
    """Read what these terms use. Also returns the columns that `.` swept up and leaves out, and why."""
    columns: dict[ColumnRef, Column] = {}
    unfit: dict[Factor, str] = {}
    for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
        found = {ref: columns.get(ref) or table.read(ref) for ref in factor.refs}
        (ref, column), *_ = found.items()
        swept_up = factor not in scope.written
        if not factor.is_column or not (kind := unfit_as(ref.column, column, swept_up)):
            columns |= found
        elif swept_up:
            unfit[factor] = kind
        elif column.kind == "date":
            raise StepwiseError(
                f"Column {ref.column!r} holds dates, which cannot be a term as they are. Derive a number from "
                f"them, such as the year or the days since a start, or write C({ref.column}) for a few fixed dates."
            )
        else:
            raise StepwiseError(
                f"Column {ref.column!r} looks like an identifier: most of its labels occur once. Leave it out, "
                f"or write C({ref.column}) if it really is a factor."
            )
    return columns, unfit
