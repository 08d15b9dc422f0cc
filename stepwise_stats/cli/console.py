"""The process: results to standard output, all else to standard error, and an exit status."""

import codecs
import io
import os
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from stepwise_stats.cli.arguments import parse
from stepwise_stats.cli.messages import say
from stepwise_stats.errors import StepwiseError, StepwiseWarning
from stepwise_stats.messages import Message

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    _print_in_any_encoding()
    results = _Unfailing(sys.stdout)
    with redirect_stdout(results), redirect_stderr(_Unfailing(sys.stderr)):
        status = _run(sys.argv[1:] if argv is None else list(argv))
        if status or results.failure is None:
            return status
        if isinstance(results.failure, BrokenPipeError):
            return PIPE_CLOSED
        say(f"Error: cannot print the results: {results.failure.strerror}. Any files were still written.")
        return FAILED


def _run(argv: list[str]) -> int:
    try:
        command, given = parse(argv)
        # Imported only now, so that `--help` does not wait for pandas.
        from stepwise_stats.cli.commands import COMMANDS

        with warnings.catch_warnings():
            warnings.simplefilter("default", StepwiseWarning)
            warnings.showwarning = _show_warning
            return COMMANDS[command](given) or 0
    except StepwiseError as error:
        say(Message("Error: {}", error.message))
        return FAILED
    except MemoryError:
        say("Error: there is not enough memory. Use fewer rows or candidates.")
        return FAILED
    except KeyboardInterrupt:
        say("Interrupted. No file was left half written.")
        return INTERRUPTED
    except OSError as error:
        say(f"Error: {error.strerror or error}{f': {str(error.filename)[:200]}' if error.filename else ''}.")
        return FAILED


class _Unfailing:
    """A standard stream that may be closed or full without costing the user the files of the run."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.failure = error
            # Otherwise Python's last flush fails too, and prints a traceback.
            with suppress(OSError), Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")

    def close(self) -> None:
        """The stream is the process's, and stays open."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(Message("Warning: {}", message.message if isinstance(message, StepwiseWarning) else message))


def _print_in_any_encoding() -> None:
    codecs.register_error("nearest", _nearest_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="nearest")


def _nearest_ascii(error: UnicodeError) -> tuple[str, int]:
    """R² as R2 and é as e, on a terminal that has neither."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    nearest = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (nearest or character.encode("ascii", "backslashreplace")).decode(), error.start + 1
