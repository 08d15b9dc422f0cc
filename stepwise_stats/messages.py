"""A message carries its values, and is worded last.

So a document can put its reader's labels for the user's names, and the command line can spell options as flags,
and neither ever reads or rewrites a sentence.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Name:
    """One of the user's columns, terms or coefficients."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Setting:
    """An option, with or without a value."""

    option: str
    value: Any = ...

    def __str__(self) -> str:
        return self.option if self.value is ... else f"{self.option}={self.value!r}"


Wording = Callable[[Name | Setting], str]


class Message:
    """A `str.format` template and its values. The template is ours alone: the user's text goes in the values.

    >>> message = Message("{} is over {}.", Name("weight"), Setting("max_vif", 5))
    >>> str(message), message.worded(lambda part: str(part).upper())
    ('weight is over max_vif=5.', 'WEIGHT is over MAX_VIF=5.')
    """

    def __init__(self, template: str, /, *values: Any, **named: Any) -> None:
        self.template, self.values, self.named = template, values, named

    def worded(self, word: Wording = str) -> str:
        def settled(value: Any) -> Any:
            if isinstance(value, Message):
                return value.worded(word)
            return word(value) if isinstance(value, Name | Setting) else value

        return self.template.format(*map(settled, self.values), **{k: settled(v) for k, v in self.named.items()})

    def __str__(self) -> str:
        return self.worded()


def joined(items: Iterable[object], last: str = "and", most: int = 8) -> Message:
    """Items as prose, counting those past `most`."""
    values = list(items)
    if len(values) > most:
        values = [*values[: most - 1], f"{len(values) - most + 1:,} more"]
    places = ["{}"] * len(values)
    return Message(f"{', '.join(places[:-1])} {last} {{}}" if len(values) > 1 else "".join(places), *values)
