"""Cells as text with their row numbers: what text files and workbooks are both read into."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import listing

SPACES = " \t\r\n\x00\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"
MISSING = ("NA", "N/A", "n/a", "N/a", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NULL", "null", ".")
NOTHING = pa.scalar(None, pa.string())
SAMPLE_ROWS = 100
# Up to so many cells, Python is quicker than a call of Arrow.
_FEW = 100
Records = Sequence[Sequence[str]]
# Python's strings before pandas 3, and Arrow's since.
_LABELS = pd.Series([""]).dtype
_FIGURE = re.compile(r"[-+−$€£]?[.,]?\d[-+\d.,:/'%eETZ\s]*")


def tidy(cell: str) -> str:
    """A cell without the spaces around it, and with its accents composed."""
    cell = cell.strip(SPACES)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def tidied(text: pa.Array) -> pa.Array:
    """The same for many cells, with "" for those that are empty."""
    text = pc.utf8_trim(text.fill_null("") if text.null_count else text, SPACES)
    return text if all(map(bytes.isascii, _stored(text))) else pa.array([*map(tidy, as_list(text))], pa.string())


def as_list(text: Any) -> list[str]:
    """In older releases of Arrow, `to_pylist` takes many times as long."""
    return text.to_numpy(zero_copy_only=False).tolist()


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so like data rather than a name or a remark."""
    return bool(_FIGURE.fullmatch(cell))


def numbered(noun: str, numbers: Collection[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {listing(numbers)}"


def flags(condition: Any) -> np.ndarray:
    """An Arrow condition as a NumPy mask, false where the cell is empty."""
    return np.asarray(condition.fill_null(False), dtype=bool)


def may_hold(text: Any, *marks: bytes) -> bool:
    """A look at the raw bytes, which costs far less than a search cell by cell."""
    return any(mark in own for own in _stored(text) for mark in marks)


def _stored(text: Any) -> Iterator[bytes]:
    for chunk in getattr(text, "chunks", [text]):
        if len(chunk):
            _, offsets, stored = chunk.buffers()
            ends = memoryview(offsets).cast("i")
            yield bytes(memoryview(stored or b"")[ends[chunk.offset] : ends[chunk.offset + len(chunk)]])


def has_commas(text: Any) -> bool:
    return may_hold(text, b",") and bool(flags(pc.match_substring(text, ",")).any())


def blanked(text: Any, values: Sequence[str] = ()) -> Any:
    """Trimmed text, null where it is empty or one of `values`."""
    trimmed = pc.utf8_trim(text, SPACES)
    return pc.if_else(pc.is_in(trimmed, pa.array(["", *values])), NOTHING, trimmed)


@dataclass(frozen=True, eq=False)
class Cells(Mapping[str, int]):
    """A column's distinct cells, each to its count of rows.

    They stay in Arrow until a rule reads them one by one, which none does with a million names.
    """

    text: pa.Array
    codes: np.ndarray
    """Each row's position among them, or -1."""

    @classmethod
    def of(cls, text: Any) -> "Cells":
        """Tidied, and without the empty one."""
        coded = pc.dictionary_encode(text, null_encoding="encode")
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        cells, codes = tidied(coded.dictionary), np.asarray(coded.indices)
        if not cells.equals(coded.dictionary):
            merged = cells.dictionary_encode()
            cells, codes = merged.dictionary, np.asarray(merged.indices).take(codes)
        return cls(cells, codes).without([""])

    @cached_property
    def first(self) -> list[str]:
        return as_list(self.text[:_FEW])

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self, np.bincount(self.codes + 1)[1:].tolist(), strict=True)))

    def __getitem__(self, cell: str) -> int:
        return self.counts[cell]

    def __iter__(self) -> Iterator[str]:
        yield from self.first
        yield from as_list(self.text[_FEW:]) if len(self) > _FEW else ()

    def __len__(self) -> int:
        return len(self.text)

    def total(self) -> int:
        return int(np.count_nonzero(self.codes >= 0))

    def among(self, values: Sequence[str]) -> list[str]:
        """Those of the values that occur."""
        found = {self.text[at].as_py() for at in self._places_of(values)}
        return [value for value in values if value in found]

    def matching(self, pattern: str) -> list[str]:
        return as_list(self.text.filter(pc.match_substring_regex(self.text, pattern)))

    def without(self, values: Sequence[str]) -> "Cells":
        if not len(unwanted := self._places_of(values)):
            return self
        kept, places = np.delete(np.arange(len(self)), unwanted), np.full(len(self) + 1, -1, np.int32)
        places[kept] = np.arange(len(kept))
        return Cells(self.text.take(kept), places.take(self.codes))

    def rows_with(self, values: Sequence[str]) -> np.ndarray:
        return np.isin(self.codes, self._places_of(values))

    def spread(self, meanings: Mapping[str, Any] | None = None) -> Any:
        """Each row's cell, or what that means, in the type that pandas gives to such values. Other rows are missing."""
        has_gaps = self.total() < len(self.codes)
        if len(self) and not meanings:
            return pd.array(self.text, _LABELS).take(self.codes, allow_fill=has_gaps)
        values = pd.Series([*((meanings or {}).get(cell, cell) for cell in self), *[np.nan] * has_gaps])
        has_gaps_in_booleans = values.dtype == object and pd.api.types.infer_dtype(values) == "boolean"
        return (values.astype("boolean") if has_gaps_in_booleans else values).array.take(self.codes)

    def _places_of(self, values: Sequence[str]) -> Any:
        if values and len(self) > _FEW:
            return np.flatnonzero(flags(pc.is_in(self.text, pa.array(values, pa.string()))))
        return [at for at, cell in enumerate(self.first) if cell in values]


@dataclass(frozen=True)
class TextColumn:
    name: str
    text: Any
    """Arrow strings, null where the cell is empty."""
    rows: np.ndarray
    can_skip_rows: bool = True

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.text)

    def has_few_cells(self) -> bool:
        """A quick look at the top, before every cell is counted."""
        return all(len({*as_list(self.text[:rows])}) <= 60 for rows in (80, 400))

    def cite(self, where: np.ndarray) -> str:
        """The first marked cell, in words that let the user find it."""
        position = int(where.argmax())
        cell = tidy(self.text[position].as_py())
        return f"Column {self.name!r} holds {cell[:40]!r} in row {self.rows[position]}"


@dataclass(frozen=True)
class Grid:
    table: pa.Table
    """Strings, null where the cell is empty. The columns are named by their positions."""
    rows: np.ndarray
    """Each row's number as a spreadsheet shows it."""
    fields: np.ndarray
    """How many fields each row was written with."""

    @classmethod
    def of(cls, records: Records) -> "Grid":
        count, fields = len(records), np.array([*map(len, records)], dtype=np.int64)
        cells = pa.array([cell or None for column in zip_longest(*records) for cell in column], pa.string())
        columns = {str(at): cells.slice(at * count, count) for at in range(fields.max(initial=0))}
        return cls(pa.table(columns or {"0": pa.nulls(count, pa.string())}), np.arange(1, count + 1), fields)

    @classmethod
    def stack(cls, parts: Sequence["Grid"]) -> "Grid":
        """Consecutive parts of one file as a whole, without copying their text."""
        table = pa.concat_tables([part.table for part in parts], promote_options="default")
        return cls(table, np.concatenate([p.rows for p in parts]), np.concatenate([p.fields for p in parts]))

    @cached_property
    def columns(self) -> list[pa.ChunkedArray]:
        return self.table.columns

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice) -> "Grid":
        return Grid(self.table[span], self.rows[span], self.fields[span])

    def top(self) -> list[list[str]]:
        """Enough rows to show the layout: fewer of them where they are long."""
        return self[: min(max(20_000 // self.table.num_columns, 12), SAMPLE_ROWS)].records()

    def records(self) -> list[list[str]]:
        cells = as_list(tidied(pa.concat_arrays([chunk for column in self.columns for chunk in column.chunks])))
        return [cells[row :: len(self)] for row in range(len(self))]

    def blank_rows(self, first_column: int = 0) -> np.ndarray:
        blank = np.ones(len(self), dtype=bool)
        for at in range(first_column, self.table.num_columns):
            if not blank.any():
                break
            blank[blank] = flags(blanked(self.table[at].filter(pa.array(blank))).is_null())
        return blank

    def without(self, unwanted: np.ndarray) -> "Grid":
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
            return self[kept[0] : kept[-1] + 1]
        return Grid(self.table.filter(pa.array(~unwanted)), self.rows[kept], self.fields[kept])
