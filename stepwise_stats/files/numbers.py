"""Numbers as people write them. A cell such as 1,234 has two readings, and the file must settle which."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import Column, blanked, flags
from stepwise_stats.files.labels import MISSING
from stepwise_stats.files.settings import FileOptions

Readings = dict[str, np.ndarray]
"""A column's values under each decimal mark that fits all of its cells."""

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_GAP = "[, '’\xa0\u2009\u202f]"
_WHOLE = rf"(?:\d+|[1-9]\d{{0,2}}(?:{_GAP}\d{{2,3}})*{_GAP}\d{{3}})"
_NUMBER = rf"^[-+−]?(?:(?:{_WHOLE}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_SYMBOLS = r"^[-+(]?(?P<before>[\p{Sc}]|[A-Z]{1,2}\$|[A-Z]{3} )? ?[-+]?[.,]?\d[\d.,' \x{a0}]*(?P<after>\D*)$"
_PROBE = 100


def readings(column: Column, options: FileOptions) -> Readings:
    """No reading means that the column is not all numbers."""
    top = _bare(column.text[:_PROBE], options)
    marks = [options.decimal_mark] if options.decimal_mark else [".", ","]
    found = {}
    for mark in marks:
        if _fitting(top, mark).sum() < len(top) - top.null_count:
            continue
        # Most columns need no cleaning, and a bare cast is by far the quickest check.
        values = _cast(_with_points(column.text, mark))
        if values is None:
            values = _cleaned_and_cast(_with_points(_bare(column.text, options), mark))
        elif values.dtype.kind == "i":
            return dict.fromkeys(marks, values)
        if values is not None:
            found[mark] = values
    return found


def is_ambiguous(found: Readings) -> bool:
    return len(found) == 2 and not np.array_equal(found["."], found[","], equal_nan=True)


def marks_in_use(columns: Iterable[Readings]) -> set[str]:
    """The decimal marks that some column proves."""
    return {mark for found in columns if len(found) == 1 for mark in found}


def settle(column: Column, found: Readings, in_use: set[str], sep: str | None) -> np.ndarray:
    """The one reading that the column, or else the rest of the file, makes certain."""
    if not is_ambiguous(found):
        return next(iter(found.values()))
    has_commas = flags(pc.match_substring(column.text, ",")).any()
    if has_commas and (in_use == {","} or (in_use == {"."} and sep == ",")):
        return found[next(iter(in_use))]
    if not has_commas and (in_use == {"."} or (not in_use and sep != ";")):
        return found["."]
    differing = (found["."] != found[","]) & ~np.isnan(found["."])
    first, second = (f"{found[mark][differing.argmax()]:g}" for mark in ".,")
    raise StepwiseError(
        f"{column.cite(differing)}, which could be {first} or {second}. Give decimal='.' for the first "
        "(thousands=',' does the same), or decimal=',' for the second."
    )


def refuse_spoilt_numbers(column: Column, distinct_cells: Any, options: FileOptions) -> None:
    """Stop at a column that is not all numbers but was meant to be: as labels it would become a factor."""
    if not _has_numbers(_bare(distinct_cells[:: len(distinct_cells) // 1000 + 1], options)):
        return
    text = _bare(column.text, options)
    filled = flags(text.is_valid())
    fitting = {mark: _fitting(text, mark) for mark in ".,"}
    numeric = fitting["."] | fitting[","]
    distinct, distinct_numbers = (len(text.filter(pa.array(where)).unique()) for where in (filled, numeric))
    as_labels = f"text=[{column.name!r}]"
    _refuse_symbols(column, text, distinct, as_labels)
    if numeric.sum() * 2 < filled.sum() and distinct_numbers * 2 <= distinct:
        return
    if (stray := filled & ~numeric).any():
        position = int(stray.argmax())
        row, value = column.rows[position], text[position].as_py()[:40]
        names = f"header={row} if it holds the column names, " if position < 10 else ""
        raise StepwiseError(
            f"{column.cite(stray)}, among numbers. Correct it; or give na=[{value!r}] if it means missing, "
            f"skip_rows=[{row}] if the row holds {'units' if position == 0 else 'totals'} or a remark, "
            f"{names}or {as_labels} if the column holds labels."
        )
    mark = options.decimal_mark or max(fitting, key=lambda mark: fitting[mark].sum())
    raise StepwiseError(
        f"{column.cite(filled & ~fitting[mark])}, but the decimal mark is {mark!r}. "
        f"Write all its numbers with one mark, or give {as_labels} if the column holds labels."
    )


def _refuse_symbols(column: Column, text: Any, distinct: int, as_labels: str) -> None:
    """12%, $5 or 70 kg. A few values with a word, such as "36 months", serve well as labels."""
    parts = pc.extract_regex(text, _SYMBOLS)
    found = [pc.utf8_trim(pc.struct_field(parts, side), " ") for side in ("before", "after")]
    marked = flags(pc.or_(*(pc.not_equal(side, "") for side in found)))
    symbols = [symbol for side in found for symbol in side.unique().to_pylist() if symbol]
    is_money_or_share = any(mark in "%‰" or unicodedata.category(mark) == "Sc" for mark in "".join(symbols))
    mostly = marked.sum() * 2 >= len(text) - text.null_count
    if mostly and 0 < len(symbols) <= 3 and (is_money_or_share or distinct > 10):
        raise StepwiseError(
            f"{column.cite(marked)}. Give strip={symbols!r} to read the bare numbers, unscaled, "
            f"or {as_labels} if the column holds labels."
        )


def _bare(text: Any, options: FileOptions) -> Any:
    text = blanked(text, [*MISSING, *options.na])
    for symbol in options.strip:
        text = blanked(pc.replace_substring(text, symbol, ""))
    return text


def _has_numbers(text: Any) -> bool:
    return bool(flags(pc.match_substring_regex(text, f"{_NUMBER}|{_SYMBOLS}")).any())


def _fitting(text: Any, mark: str) -> np.ndarray:
    return flags(pc.match_substring_regex(_with_points(text, mark), _NUMBER))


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


def _cleaned_and_cast(text: Any) -> np.ndarray | None:
    if (values := _cast(text)) is not None or not pc.all(pc.match_substring_regex(text, _NUMBER)).as_py():
        return values
    return _cast(pc.replace_substring(pc.replace_substring_regex(text, _GAP, ""), "−", "-"))


def _cast(text: Any) -> np.ndarray | None:
    """Correctly rounded floats, or integers where all are written as such. A failing cast is slow: probe."""
    try:
        text[:_PROBE].cast(pa.float64())
        values = np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    try:
        text[:_PROBE].cast(pa.int64())
        return values if text.null_count else np.asarray(text.cast(pa.int64()))
    except pa.ArrowInvalid:
        return values
