"""Numbers as people write them. A cell such as 1,234 has two readings, and the file must settle which."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import MISSING, TextColumn, blanked, has_commas, may_hold
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_GAP = "[, '’\xa0\u2009\u202f]"
_WHOLE = rf"(?:\d+|[1-9]\d{{0,2}}(?:{_GAP}\d{{2,3}})*{_GAP}\d{{3}})"
_NUMBER = re.compile(rf"^[-+−]?(?:(?:{_WHOLE}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))$", re.ASCII)
_LINES = re.compile(rf"(?:{_NUMBER.pattern}\n)*", re.ASCII | re.MULTILINE)
_PROBE = 16
_TO_FLOAT, _TO_INTEGER = pc.CastOptions(pa.float64()), pc.CastOptions(pa.int64())


class Readings(dict[str, np.ndarray]):
    """A column's values under each decimal mark that fits all of its cells, or under ".," if both give the same."""

    is_bare = False
    """Whether the cells are known to hold no thousands marks."""


def is_number(cell: str, marks: str = ".,") -> bool:
    return bool(("." in marks and _NUMBER.match(cell)) or ("," in marks and _NUMBER.match(cell.translate(_SWAP_MARKS))))


def readings(text: Any, options: FileOptions) -> Readings:
    """No reading means that the column is not all numbers."""
    found, marks = Readings(), options.decimal_mark or ".,"

    def fitting(top: Any) -> list[str]:
        lines = "".join(f"{cell}\n" for cell in top.to_pylist() if cell)
        return [mark for mark in marks if _LINES.fullmatch(lines if mark == "." else lines.translate(_SWAP_MARKS))]

    # Most columns need no cleaning, and a bare cast is by far the quickest check.
    bare = fitting(text[:_PROBE])
    for mark in bare or fitting(_bare(text[:_PROBE], options)):
        values = _cast(_with_points(text, mark)) if bare else None
        found.is_bare |= mark == "." and values is not None
        if values is None:
            values = _ungrouped(_with_points(_bare(text, options), mark))
        elif values.dtype.kind == "i":
            return Readings({marks: values})
        if values is not None:
            found[mark] = values
    are_alike = len(found) == 2 and np.array_equal(found["."], found[","], equal_nan=True)
    return Readings({marks: found["."]}) if are_alike else found


def settle(column: TextColumn, found: Readings, in_use: set[str], sep: str | None) -> np.ndarray:
    """The one reading that the column, or else the decimal marks in use in the rest of the file, make certain."""
    if len(found) == 1:
        return next(iter(found.values()))
    commas = has_commas(column.text)
    if commas and (in_use == {","} or (in_use == {"."} and sep == ",")):
        return found[next(iter(in_use))]
    if not commas and (in_use == {"."} or (not in_use and sep != ";")):
        return found["."]
    differing = (found["."] != found[","]) & ~np.isnan(found["."])
    values = (found[mark][differing.argmax()] for mark in ".,")
    settings = Setting("decimal", "."), Setting("thousands", ","), Setting("decimal", ",")
    raise StepwiseError(
        "{}, which could be {:g} or {:g}.".format(column.cite(differing), *values),
        Message("Give {} for the first ({} does the same), or {} for the second.", *settings),
    )


def _bare(text: Any, options: FileOptions) -> Any:
    text = blanked(text, [*MISSING, *options.na])
    for symbol in sorted(filter(None, options.strip), key=len, reverse=True):
        text = blanked(pc.replace_substring(text, symbol, ""))
    return text


def _with_points(text: Any, mark: str) -> Any:
    """1.234,5 as 1,234.5 if the decimal mark is a comma. Swapping the stored bytes costs next to nothing."""
    if mark == ".":
        return text
    swapped = []
    for chunk in getattr(text, "chunks", [text]):
        valid, offsets, stored = chunk.buffers()
        buffers = [valid, offsets, pa.py_buffer(bytes(stored or b"").translate(_SWAP_MARKS))]
        swapped.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(swapped, pa.string())


def _ungrouped(text: Any) -> np.ndarray | None:
    if (values := _cast(text)) is not None or not pc.all(pc.match_substring_regex(text, _NUMBER.pattern)).as_py():
        return values
    return _cast(pc.replace_substring(pc.replace_substring_regex(text, _GAP, ""), "−", "-"))


def _cast(text: Any) -> np.ndarray | None:
    """Correctly rounded floats, or integers where all are written as such."""
    # Arrow would take 0x1F for an integer.
    is_whole = not text.null_count and text[0].as_py().lstrip("-").isdecimal() and not may_hold(text, b".", b"x", b"X")
    for options in [_TO_INTEGER] * is_whole + [_TO_FLOAT]:
        with suppress(pa.ArrowInvalid):
            # A cast is slow to fail, so a long column's top goes first.
            if len(text) > 2000:
                pc.call_function("cast", [text[: 8 * _PROBE]], options)
            return _as_numpy(pc.call_function("cast", [text], options))
    return None


def _as_numpy(numbers: Any) -> np.ndarray:
    """Writable, and where there is no gap, without a copy: Arrow's own conversion would be read-only."""
    if numbers.null_count or len(chunks := getattr(numbers, "chunks", [numbers])) != 1:
        return np.require(numbers, requirements="W")
    return np.frombuffer(chunks[0].buffers()[1], numbers.type.to_pandas_dtype(), len(numbers))
