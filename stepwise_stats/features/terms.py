"""The terms of a formula, and finding one by any of its spellings."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from stepwise_stats.errors import StepwiseError, suggestion
from stepwise_stats.features.factors import ColumnRef, Factor, Resolver
from stepwise_stats.formula import expand, tokens


@dataclass(frozen=True, eq=False)
class Term:
    factors: tuple[Factor, ...]
    label: str

    @classmethod
    def of(cls, factors: tuple[Factor, ...]) -> "Term":
        return cls(factors, ":".join(factor.label for factor in factors))

    @property
    def refs(self) -> list[ColumnRef]:
        return [ref for factor in self.factors for ref in factor.refs]

    @property
    def columns(self) -> list[str]:
        """The columns of the data that it reads."""
        return list(dict.fromkeys(ref.column for ref in self.refs))


class TermIndex:
    """The terms of one formula."""

    def __init__(self, terms: Iterable[Term], resolver: Resolver) -> None:
        self.terms = list(terms)
        self._resolver = resolver
        self._by_label = {term.label: term for term in self.terms}
        self._by_factors = {frozenset(term.factors): term for term in self.terms}
        if len(self._by_label) < len(self.terms):
            twice = next(term.label for term in self.terms if self._by_label[term.label] is not term)
            raise StepwiseError(f"Both a column and another term are called {twice!r}. Rename the column.")

    def find(self, text: str, option: str) -> Term:
        if text in self._by_label:
            return self._by_label[text]
        try:
            (factors,) = expand(tokens(text), self._resolver, list).terms
            return self._by_factors[factors]
        except (ValueError, KeyError):
            readers = [term.label for term in self.terms if term.columns == [text]]
            hint = f"Did you mean {readers[0]!r}?" if readers else suggestion(text, self._by_label)
            raise StepwiseError(f"{option} names {text!r}, which is not a term of the formula. {hint}") from None

    def margins(self, term: Term) -> list[Term]:
        """The terms of the formula that this interaction is built on."""
        if len(term.factors) > 10:
            return [other for other in self.terms if set(other.factors) < set(term.factors)]
        subsets = (frozenset(part) for size in range(1, len(term.factors)) for part in combinations(term.factors, size))
        return [self._by_factors[subset] for subset in subsets if subset in self._by_factors]
