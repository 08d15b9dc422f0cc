"""A formula read against a frame: the response, and the terms on offer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Column, Table
from stepwise_stats.features.factors import ColumnRef, Factor, Lag, Resolver
from stepwise_stats.features.identifiers import unfit_as
from stepwise_stats.features.leakage import refuse_leaks
from stepwise_stats.features.namespace import Namespace, visible_names
from stepwise_stats.features.specials import Special, read_special
from stepwise_stats.features.terms import Term, TermIndex
from stepwise_stats.features.timing import sorts_in_time
from stepwise_stats.formula import MAX_TERMS, Expansion, expand, split, too_many_terms
from stepwise_stats.options import Options


@dataclass(frozen=True)
class Scope:
    response: Factor
    index: TermIndex
    intercept: bool
    written: frozenset[Factor]
    """The factors that the formula names outright, rather than through `.`."""
    namespace: Namespace
    duration: Factor | None
    """The time of a Surv(), whose status is the `response`."""
    specials: list[Special]
    """Its offsets and strata."""

    def within(self, name: str) -> list[Factor]:
        return list(
            dict.fromkeys(factor for special in self.specials if special.name == name for factor in special.factors)
        )

    @property
    def given(self) -> list[Factor]:
        """What every model has, whichever terms it has."""
        return [self.response, *filter(None, [self.duration]), *self.within("offset"), *self.within("strata")]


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
    duration, response = _response(left, resolver, names)
    specials = {text: found for text in right if (found := read_special(text, resolver, names))}
    given = [response, *filter(None, [duration]), *(factor for own in specials.values() for factor in own.factors)]
    taken = {*options.role_columns, *(ref.column for factor in given for ref in factor.refs)}
    written: set[Factor] = set()

    def resolve(text: str) -> Any:
        if text in specials:
            return specials[text]
        written.add(factor := resolver(text))
        return factor

    expansion = expand(right, resolve, lambda: [Factor.of_column(n) for n in table.names if n not in taken])
    if len(expansion.terms) > MAX_TERMS:
        raise too_many_terms(f"has {len(expansion.terms):,} terms")
    present = _take_specials(expansion, duration is not None) if specials else []
    factors = dict.fromkeys(factor for term in expansion for factor in term)
    suspects = [factor for factor in factors if not factor.is_column or factor.refs[0].column in taken]
    for outcome in filter(None, (response, duration)):
        if outcome in factors:
            raise StepwiseError(f"{outcome.label} is on both sides of the formula. Take it out of the right side.")
        refuse_leaks([*suspects, *(factor for own in present for factor in own.factors)], outcome, table, names)
    # From here on, hold nothing of the caller's namespace that the formula does not use.
    resolver.known_names = {name for factor in (*given, *factors) for name in factor.free_names}
    index = TermIndex(map(Term.of, expansion), resolver)
    # A baseline hazard does the work of an intercept, and cannot be left out.
    intercept = expansion.intercept is not False or duration is not None
    namespace = Namespace.of(resolver.known_names, names)
    return Scope(response, index, intercept, frozenset(written), namespace, duration, present)


def _take_specials(expansion: Expansion[Any], is_timed: bool) -> list[Special]:
    found = []
    for key, term in list(expansion.terms.items()):
        for special in (part for part in term if isinstance(part, Special)):
            if len(term) > 1 or special.name == "Surv":
                where = "on the left of ~" if special.name == "Surv" else "on its own, with +"
                raise StepwiseError(f"{special.label} cannot be part of a term.", f"Write it {where}.")
            if special.name == "strata" and not is_timed:
                raise StepwiseError(
                    f"{special.label} needs a Cox model, as in Surv(time, status) ~ x.",
                    "Otherwise offer it as C(), and include that.",
                )
            found.append(special)
            del expansion.terms[key]
    return found


def _response(left: list[str], resolver: Resolver, names: Mapping[str, Any]) -> tuple[Factor | None, Factor]:
    """The duration, if there is one, and the response."""
    if len(left) == 3 and (left[0], left[2]) == ("(", ")"):
        left = left[1:2]
    if len(left) != 1 or left[0] == ".":
        raise StepwiseError(
            f"The left of ~ must be one response, not {' '.join(left)!r}. "
            "Wrap arithmetic in I(), and put backticks around an awkward name."
        )
    special = read_special(left[0], resolver, names)
    duration, response = special.factors if special and special.name == "Surv" else (None, resolver(left[0]))
    # C() says nothing about a response: two values are an outcome either way.
    is_plain = response.code == "C(_column0_)" and not response.refs[0].lag
    return duration, Factor.of_column(response.refs[0].column) if is_plain else response


def read_columns(
    scope: Scope, terms: list[Term], read: Callable[[ColumnRef], Column], repeats: Mapping[str, np.ndarray]
) -> tuple[dict[ColumnRef, Column], dict[Factor, str]]:
    """Read what these terms use. Also returns the columns that `.` swept up and leaves out, and why.

    A column that is read as its distinct labels has their `repeats`.
    """
    columns: dict[ColumnRef, Column] = {}
    unfit: dict[Factor, str] = {}
    for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
        found = {ref: columns.get(ref) or read(ref) for ref in factor.refs}
        (ref, column), *_ = found.items()
        swept_up = factor not in scope.written
        if not factor.is_column or not (kind := unfit_as(ref.column, column, swept_up, repeats.get(ref.column))):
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
