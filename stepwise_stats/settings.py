"""How a setting is declared and checked: an option of a search, of a file, of a validation or of a document.

Loads without NumPy, so that `--help` is quick.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any

from stepwise_stats.errors import StepwiseError, listing, suggestion
from stepwise_stats.messages import Message, Setting

Reader = Callable[[str, Any], Any]
"""Checks the value given for a name, and returns it in its settled form."""

_LONGEST_SHOWN = 60


def invalid(name: str, value: Any, expected: str) -> StepwiseError:
    is_short = len(repr(value)) <= _LONGEST_SHOWN
    shown = Setting(name, value) if is_short else Message("This {} for {}", type(value).__name__, Setting(name))
    return StepwiseError(Message("{} is not valid.", shown), f"Use {expected}.")


def accepting(test: Callable[[Any], Any], expected: str, settle: Callable[[Any], Any] = lambda value: value) -> Reader:
    """The reader of the values that pass a test.

    >>> accepting(is_number, "a number", float)("target", 1)
    1.0
    """

    def read(name: str, value: Any) -> Any:
        if not test(value):
            raise invalid(name, value, expected)
        return settle(value)

    return read


def is_number(value: Any) -> bool:
    """Whether a float can hold this, and it is finite."""
    if isinstance(value, int):
        return not isinstance(value, bool) and value.bit_length() < 1024
    return isinstance(value, Real) and math.isfinite(value)


def is_count(value: Any) -> bool:
    """Whether this is a whole number from 0 up, held as an integer."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def is_switch(value: Any) -> bool:
    return type(value).__name__ in ("bool", "bool_")


def is_among(value: Any, words: Iterable[str]) -> bool:
    """Safe for an array, which has no one truth."""
    return isinstance(value, str) and value in words


def one_of(words: Sequence[str]) -> Reader:
    return accepting(lambda value: is_among(value, words), listing(map(repr, words), "or"))


anything = accepting(lambda _: True, "")
number = accepting(is_number, "a number", float)
count = accepting(is_count, "a whole number, 0 or more")
switch = accepting(is_switch, "True or False", bool)


def list_of(read: Reader, kind: Callable[[Iterable[Any]], Any] = list) -> Reader:
    """One item stands for a list of one."""

    def read_list(name: str, value: Any) -> Any:
        single = isinstance(value, str | Mapping) or not isinstance(value, Iterable)
        return kind(read(name, item) for item in ([value] if single else value))

    return read_list


def table_of(read: Reader) -> Reader:
    def read_table(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise invalid(name, value, "a dict (a table, in TOML)")
        return {str(key): read(f"{name}.{key}", item) for key, item in value.items()}

    return read_table


def setting(default: Any, read: Reader | Sequence[str], description: str = "", choices: Sequence[str] = ()) -> Any:
    """A dataclass field. `read` may be the words to choose from, and `default` may be what makes one."""
    choices = tuple(choices if callable(read) else read)
    metadata = {"read": read if callable(read) else one_of(choices), "choices": choices, "help": description}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def readers(kind: Any) -> dict[str, Reader]:
    return {own.name: own.metadata["read"] for own in fields(kind)}


def settle(settings: Any) -> None:
    """Put each field of a frozen dataclass through its reader. None, where it is the default, means "not given"."""
    for own in fields(settings):
        if (value := getattr(settings, own.name)) is not None or own.default is not None:
            vars(settings)[own.name] = own.metadata["read"](own.name, value)


def require_known(
    given: Iterable[str], known: Iterable[str], noun: str, prefix: str = "", elsewhere: Iterable[str] = ()
) -> None:
    """`elsewhere` are further names to suggest."""
    for name in given:
        if name not in known:
            raise StepwiseError(f"There is no {noun} {f'{prefix}{name}'!r}.", suggestion(name, [*known, *elsewhere]))
