"""CSV and its relatives, to grids of text.

Python's `csv` reads any rows, and says what a file means. Arrow is many times faster, and takes each part of the file
that has only even rows.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import Grid, Records, flags, is_figure, may_hold
from stepwise_stats.files.threads import side_by_side

# In order of preference: where two fit equally well, the commas are decimal ones or part of the text.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
TOP_ROWS = 200
_TOP_BYTES, _PART_BYTES, _PART_BYTES_A_COLUMN = 100_000, 1 << 21, 1 << 12
_MOST_LINES_IN_A_CELL = 100
_QUOTE, _SPACE = b'" '
_OPENING = re.compile(rb'(?i)(?:%s)?(?:"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n]))?' % codecs.BOM_UTF8)
_SPACED_FORMULA = re.compile(rb' (?<![^,\r\n] ) *"?[-+=@]')


class _Part(NamedTuple):
    start: int
    end: int
    block: bytes
    """Its text, and any start of the next."""


class Delimited:
    """A file of UTF-8 text, and its separator."""

    def __init__(self, file: IO[bytes], sep: str | None) -> None:
        file.seek(0)
        opening = _OPENING.match(file.read(_TOP_BYTES))
        assert opening is not None
        self._file, self._start = file, opening.end()
        self.sep = sep or (opening[1].decode() if opening[1] else self._separator())

    def grids(self) -> Iterator[Grid]:
        """Every row: the top, and then each part."""
        records, done = self._top(self.sep)
        top, rows = Grid.of(records), len(records)
        widest = int(top.fields[-TOP_ROWS // 2 :].max(initial=1))
        usual = int(np.median(top.fields)) if rows else 1
        _refuse_swallowed_rows(top, self.sep, usual)
        yield top
        parts = self._parts(done, max(_PART_BYTES, widest * _PART_BYTES_A_COLUMN))
        for part, grid in side_by_side(partial(_even_rows, self.sep, widest), parts):
            # A part may also start within a quoted cell, which `csv` has then read to its end.
            if grid is None or part.start < done:
                records, done = self._records(self.sep, done, part.end)
                grid = Grid.of(records)
            done, grid = max(done, part.end), replace(grid, rows=grid.rows + rows)
            if _QUOTE in part.block:
                _refuse_swallowed_rows(grid, self.sep, usual)
            rows += len(grid)
            yield grid

    def hides_formulas(self) -> bool:
        """Spaces after a comma are dropped, and they alone keep a spreadsheet from running what follows."""
        return any(_SPACED_FORMULA.search(part.block) for part in self._parts(0, _PART_BYTES))

    def _parts(self, start: int, size: int) -> Iterator[_Part]:
        while self._file.seek(start) is not None and (block := self._file.read(size)):
            if end := len(block) if len(block) < size else _last_row_end(block):
                yield _Part(start, start + end, block)
            start, size = start + end, size if end else 2 * size

    def _records(self, sep: str, start: int, end: int, fewest: int = 0, most: int | None = None) -> tuple[Records, int]:
        """The rows that start before `end`, and where they end."""
        self._file.seek(start)
        text = io.TextIOWrapper(self._file, "utf-8", newline="")
        records: list[list[str]] = []

        def lines() -> Iterator[str]:
            nonlocal start
            for line in text:
                start += len(line.encode())
                yield line

        reader = islice(csv.reader(lines(), delimiter=sep, skipinitialspace=True), most)
        try:
            while (start < end or len(records) < fewest) and (record := next(reader, None)) is not None:
                records.append(record)
        except csv.Error as error:
            raise StepwiseError(f"It is not valid CSV ({error}). Look for a quote that is never closed.") from error
        finally:
            text.detach()
        return records, start

    def _top(self, sep: str) -> tuple[Records, int]:
        """The rows that may hold titles: fewer of them where they are long."""
        return self._records(sep, self._start, self._start + _TOP_BYTES, 10, TOP_ROWS)

    def _separator(self) -> str:
        """The separator that splits the most rows at the top alike. `layout` then holds every row to it."""
        agreeing: dict[str, int] = {}
        for sep in SEPARATORS:
            try:
                records = [record for record in self._top(sep)[0] if any(record)]
            except StepwiseError:  # with a wrong one, a long row is too long a cell
                continue
            count = max(Counter(len(record) for record in records if len(record) > 1).values(), default=0)
            # Spaces are in all prose, so they only separate a table that has numbers and no other separator.
            is_prose = sep == " " and not any(map(is_figure, records[-1] if records else []))
            if (count > 1 or count == len(records)) and not is_prose:
                agreeing[sep] = count
            if count == len(records) or (sep == "," and max(agreeing.values(), default=0) * 2 > len(records)):
                break
        return max(agreeing, key=agreeing.__getitem__, default=",")


def _last_row_end(block: bytes) -> int:
    """The last line end that is outside quotes, as far as a count of those can tell."""
    last = end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r", 0, -1) + 1)
    quotes = np.count_nonzero(np.frombuffer(block, np.uint8, end) == _QUOTE) if _QUOTE in block else 0
    for _ in range(_MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0 or not end:
            return end or last
        earlier = block.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - block.count(_QUOTE, earlier, end), earlier
    return last


def _even_rows(sep: str, width: int, part: _Part) -> Grid | None:
    """None where Arrow differs from `csv`: on uneven rows, runs of spaces, and quotes after a space or left open."""
    text = pa.py_buffer(part.block)[: part.end - part.start]
    if sep == " " or _has_spaced_quote(part.block, sep):
        return None
    names = [*map(str, range(width))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            # As one block, so that Arrow need not look for the line ends that lie outside quotes.
            arrow_csv.ReadOptions(column_names=names, block_size=len(text), use_threads=False),
            arrow_csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    is_open = (table.column(width - 1)[-1].as_py() or "").endswith(("\n", "\r"))
    return None if is_open else Grid(table, np.arange(1, len(table) + 1), np.full(len(table), width))


def _has_spaced_quote(text: bytes, sep: str) -> bool:
    if _QUOTE not in text or _SPACE not in text:
        return False
    codes = np.frombuffer(text, np.uint8)
    before = np.flatnonzero(codes[2:] == _QUOTE)
    return bool(((codes[before] == ord(sep)) & (codes[before + 1] == _SPACE)).any())


def _refuse_swallowed_rows(grid: Grid, sep: str, width: int) -> None:
    """A quote that is never closed turns the rows below it into one cell, and CSV readers allow it."""
    field = rf"[^\r\n{re.escape(sep)}]*"
    whole_row = rf"[\r\n](?:{field}{re.escape(sep)}){{{max(width - 1, 0) if width < 100 else '99,'}}}{field}[\r\n]"
    for column in grid.columns:
        swallowing = flags(pc.match_substring_regex(column, whole_row)) if may_hold(column, b"\n", b"\r") else None
        if swallowing is not None and swallowing.any():
            raise StepwiseError(
                f"A quote in row {grid.rows[swallowing.argmax()]} is not closed, so the rows below it "
                "would become one cell. Close or remove it."
            )
