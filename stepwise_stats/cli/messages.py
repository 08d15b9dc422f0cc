"""What is not a result goes to standard error, with options spelt as flags."""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

from stepwise_stats.cli.flags import FLAGS, flag
from stepwise_stats.messages import Message, Name, Setting


def say(message: str | Message) -> None:
    print(Message("{}", message).worded(as_typed), file=sys.stderr, flush=True)


def as_typed(part: Name | Setting) -> str:
    """A setting as the words that a shell passes on as that value.

    >>> [as_typed(Setting(*given)) for given in [("p_enter", 0.2), ("stop_early", False), ("na", ["?", "n. d."])]]
    ['--p-enter 0.2', '--no-stop-early', "--na '?' 'n. d.'"]
    """
    if not isinstance(part, Setting) or part.option not in FLAGS:
        return str(part)
    name, value = flag(part.option), part.value
    if value is ... or value is True:
        return name
    if value is False and part.option != "time":
        return flag(f"no_{part.option}")
    words = _bins(value) if part.option == "bins" and isinstance(value, Mapping) else _words(value)
    # After a space, a word that starts with a hyphen would be taken for a flag.
    if any(word.startswith("-") and not word[1:].isdecimal() and word != "-" for word in words):
        return " ".join(f"{name}={shlex.quote(word)}" for word in words)
    return " ".join([name, *map(shlex.quote, words)])


def _words(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={','.join(_words(item))}" for key, item in value.items()]
    return (
        [str(item) for item in value] if isinstance(value, list | tuple) else ["none" if value is False else str(value)]
    )


def _bins(columns: Mapping[str, Any]) -> list[str]:
    return [
        ":".join([name, *([] if own is True else _words(own))]) for name, own in columns.items() if own is not False
    ]
