"""patsy's term algebra, plus `.` and backticks.

patsy's own parser recurses once per term and forgets how the user spelt each one, so the operators are
read here. What stands between them is Python, and is handed to `resolve` unread.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Generic, TypeVar

from stepwise_stats.errors import StepwiseError

MAX_TERMS = 5_000
MAX_DEPTH = 100
# Subtraction may still bring a long expansion under the limit.
_MAX_EXPANSION = 20 * MAX_TERMS

F = TypeVar("F", bound=Hashable)

STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
BACKTICKED = r"`(?:[^`]|``)+`"
_PIECE = re.compile(rf"""{STRING}|{BACKTICKED}|\*\*|[^-+*/:~()\[\]{{}}'"`]+|.""", re.DOTALL)
_OPERATORS = {"~", "+", "-", "*", "/", ":", "**", "(", ")"}


@dataclass
class Expansion(Generic[F]):
    """Terms in order, keyed so that `a:b` and `b:a` are one, and what was said of the intercept."""

    terms: dict[frozenset[F], tuple[F, ...]] = field(default_factory=dict)
    intercept: bool | None = None

    @classmethod
    def of(cls, terms: Iterable[tuple[F, ...]]) -> "Expansion[F]":
        expansion = cls()
        for term in terms:
            expansion.terms.setdefault(frozenset(term), term)
        return expansion

    def __iter__(self) -> Iterator[tuple[F, ...]]:
        return iter(self.terms.values())


def tokens(formula: str) -> list[str]:
    """Operators, and the Python expressions between them."""
    found: list[str] = []
    expression, depth = "", 0
    for piece in _PIECE.findall(formula):
        if piece in ("'", '"', "`"):
            raise StepwiseError(f"The formula opens a {piece} and never closes it.")
        opens_call = piece == "(" and expression.strip()
        if depth == 0 and piece in _OPERATORS and not opens_call:
            found += [expression.strip(), piece]
            expression = ""
            continue
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        expression += piece
    if depth:
        raise StepwiseError(f"The brackets in {expression.strip()!r} do not match.")
    return [token for token in [*found, expression.strip()] if token]


def expressions(formula: str) -> list[str]:
    """The pieces of a formula that would run as Python."""
    return [token for token in tokens(formula) if token not in _OPERATORS and token != "."]


def split(formula: object) -> tuple[list[str], list[str]]:
    """The tokens on each side of `~`."""
    found = tokens(formula) if isinstance(formula, str) else []
    if found.count("~") != 1 or found[0] == "~":
        raise StepwiseError(
            "The formula must be text with a response, one ~ and the candidate terms, "
            "such as 'y ~ a + b' or 'y ~ .' for every other column."
        )
    tilde = found.index("~")
    return found[:tilde], found[tilde + 1 :]


def expand(side: list[str], resolve: Callable[[str], F], dot: Callable[[], list[F]]) -> Expansion[F]:
    """Multiply out one side of a formula."""
    if max(accumulate((token == "(") - (token == ")") for token in side), default=0) > MAX_DEPTH:
        raise StepwiseError(f"The formula nests brackets more than {MAX_DEPTH} deep. Write its terms out.")
    reader = _Reader(side[::-1], resolve, dot)
    expansion = reader.sum()
    if reader.rest:
        raise StepwiseError(f"The formula has a stray {reader.rest[-1]!r}. Join terms with +, and pair brackets.")
    return expansion


@dataclass
class _Reader(Generic[F]):
    """Recursive descent, one method for each level of precedence."""

    rest: list[str]
    resolve: Callable[[str], F]
    dot: Callable[[], list[F]]

    def take(self, *operators: str) -> str | None:
        return self.rest.pop() if self.rest and self.rest[-1] in operators else None

    def sum(self) -> Expansion[F]:
        total: Expansion[F] = Expansion()
        operator: str | None = self.take("+", "-") or "+"
        while operator:
            if self.take("-"):
                operator = "-" if operator == "+" else "+"
            part = self.product()
            if part.intercept is not None:
                total.intercept = part.intercept == (operator == "+")
            for key, term in part.terms.items():
                if operator == "+":
                    total.terms.setdefault(key, term)
                else:
                    total.terms.pop(key, None)
            operator = self.take("+", "-")
        return total

    def product(self) -> Expansion[F]:
        left = self.interaction()
        while operator := self.take("*", "/"):
            right = self.interaction()
            if operator == "*":
                left = Expansion.of([*left, *right, *_cross(left, right)])
            else:
                outer = Expansion.of([tuple(dict.fromkeys(factor for term in left for factor in term))])
                outer.intercept = left.intercept
                left = Expansion.of([*left, *_cross(outer, right)])
        return left

    def interaction(self) -> Expansion[F]:
        left = self.power()
        while self.take(":"):
            left = _cross(left, self.power())
        return left

    def power(self) -> Expansion[F]:
        base = self.atom()
        while self.take("**"):
            degree = self.rest.pop() if self.rest else ""
            if not degree.isdecimal() or int(degree) < 1:
                raise StepwiseError("** needs a whole number, as in (a + b)**2. For a power, write I(x**0.5).")
            if len(base.terms) == 1 and int(degree) > 1:
                raise StepwiseError(
                    f"** crosses terms, so it does nothing to one term. For a power, write I(x**{degree})."
                )
            highest, terms = base, list(base)
            for _ in range(min(int(degree), len(base.terms)) - 1):
                highest = _cross(base, highest)
                terms += highest
            base = Expansion.of(terms)
        return base

    def atom(self) -> Expansion[F]:
        if self.take("("):
            inner = self.sum()
            if not self.take(")"):
                raise StepwiseError("The formula opens a bracket and never closes it.")
            return inner
        if not self.rest or self.rest[-1] in _OPERATORS:
            place = f"before {self.rest[-1]!r}" if self.rest else "at its end"
            raise StepwiseError(f"The formula lacks a term {place}. Write one, or . for every other column.")
        text = self.rest.pop()
        if text in ("0", "1"):
            return Expansion(intercept=text == "1")
        return Expansion.of((factor,) for factor in (self.dot() if text == "." else [self.resolve(text)]))


def _cross(left: Expansion[F], right: Expansion[F]) -> Expansion[F]:
    if left.intercept is not None or right.intercept is not None:
        raise StepwiseError("The intercept (0 or 1) cannot be part of an interaction. Add it on its own.")
    if len(left.terms) * len(right.terms) > _MAX_EXPANSION:
        raise too_many_terms(f"crosses {len(left.terms):,} terms with {len(right.terms):,}")
    return Expansion.of(tuple(dict.fromkeys(a + b)) for a in left for b in right)


def too_many_terms(what: str) -> StepwiseError:
    return StepwiseError(f"The formula {what}, past the limit of {MAX_TERMS:,} terms. Offer fewer candidates.")
