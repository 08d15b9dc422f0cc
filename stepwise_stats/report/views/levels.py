"""The order in which a reader expects levels. The model's own is patsy's, in which "10-20" comes before "5-10"."""

import re
from collections.abc import Sequence
from typing import Any

from stepwise_stats.features.filling import MISSING_LEVEL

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
