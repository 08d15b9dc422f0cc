"""The one error, the one warning, and the phrases their messages share."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from stepwise_stats.messages import Message, joined

T = TypeVar("T")


class _Worded(Exception):
    """Keeps its cause and its way out as messages, so that each front can word them for its own reader."""

    def __init__(self, cause: str | Message = "", advice: str | Message = "") -> None:
        self.cause, self.advice = cause, advice
        self.message = Message("{} {}" if advice else "{}", cause, advice)
        super().__init__(str(self.message))


class StepwiseError(_Worded, ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


class StepwiseWarning(_Worded, UserWarning):
    """A serious finding about a run that did finish."""


def listing(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Join items as prose, counting those past `most`.

    >>> listing(["a", "b", "c"], "or")
    'a, b or c'
    """
    return str(joined(items, last, most))


def counted(count: float, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def nearest(name: object, known: Iterable[str]) -> str:
    """A question that offers the nearest known name, or nothing if none is near."""
    by_folded = {str(choice).casefold(): choice for choice in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else ""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    choices = list({str(choice).casefold(): choice for choice in known}.values())
    return nearest(name, choices) or (f"Choose from {listing(map(repr, choices), 'or', most=12)}." if choices else "")


def look_up(noun: str, name: Any, known: Mapping[str, T]) -> T:
    """The entry of that name, or an error that lists them all."""
    if isinstance(name, str) and name in known:
        return known[name]
    opening = f"There is no {noun} {name!r}. {nearest(name, known)}".strip()
    raise StepwiseError(f"{opening} The {noun}s are {listing(map(repr, known), most=len(known))}.")


def cause(error: StepwiseError) -> str:
    """An error's cause as a clause, without the way out."""
    sentence = str(error.cause).rstrip(".")
    return sentence[0].lower() + sentence[1:]


def in_sentence(label: str) -> str:
    """A label as it reads within a sentence.

    >>> in_sentence("Adjusted R²"), in_sentence("Cross-validated AUC"), in_sentence("Cp")
    ('adjusted R²', 'cross-validated AUC', 'Cp')
    """
    if label.startswith(("Gini", "Brier")):
        return label
    return label[0].lower() + label[1:] if label[1:3].isalpha() and label[1:3].islower() and len(label) > 2 else label
