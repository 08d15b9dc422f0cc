"""The reference levels, and the order in which a reader expects levels: patsy's puts "10-20" before "5-10"."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stepwise_stats.features.design import Design
from stepwise_stats.features.factors import Factor
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.terms import Term
from stepwise_stats.report.views.names import Names

_BELOW = r"<=?|≤|\(-inf,|\b(?:under|below|less than|fewer than|up to)"
_ABOVE = r">=?|≥|\b(?:over|above|more than|at least)"
_NUMBERED = re.compile(
    rf"(?P<stem>\D*?)\s*(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE}))?\s*[(\[]?[$£€]?"
    r"(?P<number>(?:(?<![^\s(\[<>=])[-−])?\d+(?:,\d{3})*(?:\.\d+)?)(?P<thousands>k\b)?",
    re.IGNORECASE,
)


def _key(level: str) -> tuple[str, float, int]:
    if not (found := _NUMBERED.match(level)):
        return level, 0, 0
    number = float(found["number"].replace(",", "").replace("−", "-")) * (1000 if found["thousands"] else 1)
    return found["stem"], number, bool(found["above"]) - bool(found["below"])


def reading_order(levels: Sequence[Any]) -> list[int]:
    """The places of the levels: bands by their first number. Any order but the alphabet's is the user's, and stays.

    >>> levels = ["10-20", "5-10", "<5", ">20", "Unknown"]
    >>> [levels[place] for place in reading_order(levels)]
    ['<5', '5-10', '10-20', '>20', 'Unknown']
    """
    places = list(range(len(levels)))
    known = [level for level in levels if level != MISSING_LEVEL]
    if not all(isinstance(level, str) for level in known) or known != sorted(known):
        return places
    return sorted(places, key=lambda place: (levels[place] == MISSING_LEVEL, _key(levels[place])))


def are_bands(levels: Sequence[Any]) -> bool:
    """Whether most are stretches of one number."""
    numbered = (_NUMBERED.match(level) for level in levels if isinstance(level, str))
    return sum(bool(found and not found["stem"]) for found in numbered) > max(2, len(levels) / 2)


def reference_levels(design: Design, terms: Iterable[Term]) -> dict[Factor, Any]:
    """For each factor of these terms that has one, the level at which all its columns are 0."""
    found: dict[Factor, Any] = {}
    for term in terms:
        parts = [part for product in design.encoder.codings[term].products for part in product]
        for factor in term.factors:
            if levels := design.encoder.transforms[factor].levels:
                used = np.any([part.column for part in parts if part.factor == factor], axis=0)
                if not used.all():
                    found.setdefault(factor, levels[used.argmin()])
    return found


def named_references(design: Design, terms: Iterable[Term], names: Names) -> list[str]:
    found = reference_levels(design, (term for term in terms if len(term.factors) == 1))
    return [f"{names.term(own.label)}: {names.level(own.refs[0].column, level)}" for own, level in found.items()]
