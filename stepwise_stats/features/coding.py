"""How each term becomes columns, under patsy's contrasts and with patsy's names."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from math import prod
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import patsy
from patsy.contrasts import code_contrast_matrix
from patsy.redundancy import pick_contrasts_for_term

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.terms import Term, TermIndex
from stepwise_stats.features.transform import Transform

Subterm = dict[Factor, bool]
"""The categorical factors of one block of columns, and whether each has a column for every level."""


Source = TypeVar("Source", bound=Hashable)


class Part(NamedTuple, Generic[Source]):
    """One factor's share of a product: a column of its numbers, or a value for each of its levels."""

    factor: Source
    column: Any


def product(parts: tuple[Part[Source], ...], values: Mapping[Source, np.ndarray]) -> Any:
    """`values` holds numbers (rows, width) or level codes (rows,)."""
    pieces = [values[f][:, column] if isinstance(column, int) else column[values[f]] for f, column in parts]
    return pieces[0] if len(pieces) == 1 else prod(pieces, start=np.float64(1))


class Coding(NamedTuple):
    """The columns of one term: products of parts, then one indicator for each flagged column."""

    names: tuple[str, ...]
    products: tuple[tuple[Part[Factor], ...], ...]
    indicators: tuple[ColumnRef, ...] = ()

    def columns(self, values: Mapping[Factor, np.ndarray], gaps: Mapping[ColumnRef, np.ndarray]) -> Iterator[Any]:
        for parts in self.products:
            yield product(parts, values)
        for ref in self.indicators:
            yield gaps.get(ref, 0.0)


NOT_ESTIMABLE = np.zeros(1)


def choose_subterms(
    terms: list[Term], index: TermIndex, shapes: Mapping[Factor, Transform], intercept: bool
) -> dict[Term, list[Subterm]]:
    """patsy's choice of full or reduced coding, refused where it would change as other terms move."""

    def numeric_part(term: Term) -> frozenset[Factor]:
        return frozenset(factor for factor in term.factors if shapes[factor].levels is None)

    def in_context(context: list[Term], numeric: frozenset[Factor]) -> dict[Term, list[Subterm]]:
        used: set[Any] = set()
        if intercept and not numeric:
            pick_contrasts_for_term(patsy.INTERCEPT, numeric, used)
        ordered = sorted(context, key=lambda term: len(term.factors))
        return {term: pick_contrasts_for_term(term, numeric, used) for term in ordered}

    buckets = defaultdict(list)
    for term in terms:
        buckets[numeric_part(term)].append(term)
    chosen: dict[Term, list[Subterm]] = {}
    for numeric, bucket in buckets.items():
        if len(bucket) == 1 and len(bucket[0].factors) == len(numeric):
            chosen[bucket[0]] = [{}]
            continue
        chosen |= in_context(bucket, numeric)
        for term in bucket:
            margins = [margin for margin in index.margins(term) if numeric_part(margin) == numeric]
            if in_context([*margins, term], numeric)[term] != chosen[term]:
                raise _depends_on_others(term, bucket, margins)
    return chosen


def _depends_on_others(term: Term, bucket: list[Term], margins: list[Term]) -> Exception:
    present = {frozenset(margin.factors) for margin in margins}
    others = [other for other in bucket if other is not term and not set(term.factors) <= set(other.factors)]
    shared = {other: frozenset(other.factors) & frozenset(term.factors) for other in others}
    other = max((other for other in others if shared[other] not in present), key=lambda other: len(shared[other]))
    lacking = ":".join(factor.label for factor in term.factors if factor in shared[other])
    fix = f"Add {lacking} to the formula" if lacking else "Keep the intercept"
    return StepwiseError(
        f"{listing([other.label, term.label])} overlap, so the columns of one would change as the other "
        f"enters or leaves. {fix}, which spans the same full model."
    )


def count_columns(term: Term, subterms: list[Subterm], shapes: Mapping[Factor, Transform]) -> int:
    """The most columns a term can have, before any is made."""

    def width(factor: Factor, subterm: Subterm) -> int:
        levels = shapes[factor].levels
        if levels is None:
            return shapes[factor].width
        return len(levels) - (not subterm[factor]) if factor in subterm else 1

    return max(1, sum(prod(width(factor, subterm) for factor in term.factors) for subterm in subterms))


def code_term(
    term: Term,
    subterms: list[Subterm],
    shapes: Mapping[Factor, Transform],
    contrasts: Mapping[Factor, Any],
    flagged: tuple[ColumnRef, ...],
) -> Coding:
    first = term.factors[0]
    if len(term.factors) == 1 and shapes[first].width == 1 and shapes[first].levels is None and not flagged:
        return Coding((first.name,), ((Part(first, 0),),))
    names, products = [], []
    for subterm in subterms:
        factors = [factor for factor in term.factors if shapes[factor].levels is None or factor in subterm]
        choices = [_parts(factor, shapes[factor], contrasts.get(factor), subterm.get(factor)) for factor in factors]
        # The first factor varies fastest, as in patsy and R.
        for combination in itertools.product(*reversed(choices)):
            names.append(":".join(name for name, _ in reversed(combination)))
            products.append(tuple(part for _, part in combination))
    if not names:
        # A factor with one level has no contrast. A column of zeros lets the log say so.
        lone = next(factor for factor in term.factors if len(shapes[factor].levels or ()) == 1)
        names, products = [":".join(factor.name for factor in term.factors)], [(Part(lone, NOT_ESTIMABLE),)]
    marks = ["[missing]"] if len(flagged) == 1 else [f"[{ref.column} missing]" for ref in flagged]
    return Coding((*names, *(first.name + mark for mark in marks)), tuple(products), flagged)


def _parts(factor: Factor, shape: Transform, contrast: Any, full: bool | None) -> list[tuple[str, Part[Factor]]]:
    if shape.levels is None:
        suffixes = [""] if shape.width == 1 else [f"[{i}]" for i in range(shape.width)]
        return [(factor.name + suffix, Part(factor, i)) for i, suffix in enumerate(suffixes)]
    if len(shape.levels) == 1 and not full:
        return []
    try:
        coded = code_contrast_matrix(full, list(shape.levels), contrast, default=patsy.Treatment)
        if len(coded.matrix) != len(shape.levels):
            raise ValueError(f"its contrast has {len(coded.matrix)} rows")
    except (patsy.PatsyError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise StepwiseError(
            f"Cannot code {factor.label}: {error}. Its levels in the rows used are {listing(map(repr, shape.levels))}."
        ) from None
    by_column = np.ascontiguousarray(coded.matrix.T)
    return [(factor.name + suffix, Part(factor, by_column[i])) for i, suffix in enumerate(coded.column_suffixes)]


def in_patsy_order(terms: list[Term], shapes: Mapping[Factor, Transform]) -> list[Term]:
    """The order in which patsy lays out these terms, so that our tables line up with statsmodels'."""
    buckets: dict[frozenset[Factor], list[Term]] = {frozenset(): []}
    for term in terms:
        buckets.setdefault(frozenset(f for f in term.factors if shapes[f].levels is None), []).append(term)
    return [term for bucket in buckets.values() for term in sorted(bucket, key=lambda term: len(term.factors))]
