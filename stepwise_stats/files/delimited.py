"""CSV and its relatives, to a grid of text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import chardetng_py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.cells import Grid, flags, is_figure, may_hold
from stepwise_stats.messages import Message, Setting

# What the web means by these names. Python's codecs of the same name lack characters that Windows writes.
_WINDOWS_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
# In order of preference: where two fit equally well, the commas are decimal ones or part of the text.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
TOP_ROWS = 200
_BATCH_ROWS = 20_000
_TOP_BYTES, _FOOT_BYTES = 100_000, 2_000


def to_utf8(content: bytes, given: str | None, notes: list[str | Message]) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it came in."""
    # Only lines beyond ASCII tell anything, and the detector reads a few megabytes a second.
    lines = [] if content.isascii() else (line for line in io.BytesIO(content) if not line.isascii())
    sample = b"".join(islice(lines, 300))
    # By its own rules, the detector leaves a byte-order mark to its caller.
    known = given or ("utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None)
    encoding = known or chardetng_py.detect(sample, allow_utf8=True)
    encoding = _WINDOWS_CODECS.get(encoding, encoding)
    other = Setting("encoding", "cp1250" if encoding.endswith("1252") else "cp1252")
    if not known and content[:1000].rstrip(b"\0").count(0) > 1:
        advice = "Use CSV, Excel, Parquet, SAS, SPSS or Stata; if it is text, name its encoding, as in {}."
        raise StepwiseError("It does not look like text.", Message(advice, Setting("encoding", "utf-16-le")))
    try:
        encoding = codecs.lookup(encoding).name
        text = content.decode(encoding).removeprefix("\ufeff").encode() if sample or known else content
    except (LookupError, UnicodeError) as error:
        advice = "It cannot be read as {} ({}). Name its encoding, as in {}."
        raise StepwiseError(Message(advice, encoding, error, other)) from error
    if not known and encoding != "utf-8":
        cells = dict.fromkeys(re.split(r'[,;|"\t\r\n]', sample.decode(encoding)))
        accented = listing([repr(cell[:30]) for cell in cells if not cell.isascii()][:3])
        notes.append(
            Message("The encoding is a guess, and gives {}. If that is wrong, name it, as in {}.", accented, other)
        )
    return text, encoding


def read_delimited(text: bytes, sep: str | None) -> tuple[Grid, str]:
    """Every row of UTF-8 text, and the separator used."""
    declared = re.match(rb'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE)
    if declared:
        text = text[declared.end() :]
    try:
        sep = sep or (declared[1].decode() if declared else _separator(text))
        lines = _Lines(text)
        top = Grid.of(_top(lines, sep))
        middle, end = _regular_rows(text, lines.end, sep, top)
        grid = Grid.stack([top, *middle, *_any_rows(text, end, sep)])
    except (csv.Error, UnicodeError) as error:
        raise StepwiseError(f"It is not valid CSV ({error}). Look for a quote that is never closed.") from error
    _refuse_swallowed_rows(grid if text.find(b'"', lines.end) >= 0 else top, sep)
    return grid, sep


class _Lines:
    """Lines with any line end, and how far into the text they have reached."""

    def __init__(self, text: bytes, start: int = 0) -> None:
        stream = io.BytesIO(text)
        self.end = stream.seek(start)
        self._lines = io.TextIOWrapper(stream, "utf-8", newline="")

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.end += len(line.encode())
            yield line


def _records(lines: _Lines, sep: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _top(lines: _Lines, sep: str) -> list[list[str]]:
    """The rows that may hold titles: fewer of them where they are long."""
    records = []
    for record in _records(lines, sep):
        records.append(record)
        if len(records) == TOP_ROWS or (len(records) >= 10 and lines.end > _TOP_BYTES):
            break
    return records


def _separator(text: bytes) -> str:
    """The separator that splits the most rows at the top alike. `layout` then holds every row to it."""
    agreeing: dict[str, int] = {}
    for sep in SEPARATORS:
        records = [record for record in _top(_Lines(text), sep) if any(record)]
        count = max(Counter(len(record) for record in records if len(record) > 1).values(), default=0)
        # Spaces are in all prose, so they only separate a table that has numbers and no other separator.
        is_prose = sep == " " and not any(map(is_figure, records[-1] if records else []))
        if (count > 1 or count == len(records)) and not is_prose:
            agreeing[sep] = count
        if count == len(records) or (sep == "," and max(agreeing.values(), default=0) * 2 > len(records)):
            break
    return max(agreeing, key=agreeing.__getitem__, default=",")


def _regular_rows(text: bytes, start: int, sep: str, top: Grid) -> tuple[list[Grid], int]:
    """The rows below the top, and where they end. Arrow is many times faster than `csv`, but takes only even rows.

    It is kept from the foot of the file, where remarks stand, unless that would cut a quoted cell in two.
    """
    end = text.find(b"\n", max(start, len(text) - _FOOT_BYTES)) + 1
    end = end if end and text.count(b'"', end) % 2 == 0 else len(text)
    has_quotes = text.find(b'"', start) >= 0
    if start == end or sep == " " or (has_quotes and text.find(f'{sep} "'.encode(), start) >= 0):
        return [], start
    names = [str(position) for position in range(top.fields[-TOP_ROWS // 2 :].max())]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:end]),
            arrow_csv.ReadOptions(column_names=names, block_size=max(len(names) << 14, 1 << 21)),
            arrow_csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return [], start
    return [Grid(table.columns, np.arange(len(table)), np.full(len(table), len(names)))], end


def _any_rows(text: bytes, start: int, sep: str) -> Iterator[Grid]:
    records = _records(_Lines(text, start), sep)
    while batch := list(islice(records, _BATCH_ROWS)):
        yield Grid.of(batch)


def _refuse_swallowed_rows(grid: Grid, sep: str) -> None:
    """A quote that is never closed turns the rows below it into one cell, and CSV readers allow it."""
    width = int(np.median(grid.fields)) if len(grid) else 1
    field = rf"[^\r\n{re.escape(sep)}]*"
    whole_row = rf"[\r\n](?:{field}{re.escape(sep)}){{{max(width - 1, 0) if width < 100 else '99,'}}}{field}[\r\n]"
    for column in grid.columns:
        swallowing = flags(pc.match_substring_regex(column, whole_row)) if may_hold(column, b"\n", b"\r") else None
        if swallowing is not None and swallowing.any():
            raise StepwiseError(
                f"A quote in row {grid.rows[swallowing.argmax()]} is not closed, so the rows below it "
                "would become one cell. Close or remove it."
            )
