"""Cells as text with their row numbers: what text files and workbooks are both read into."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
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
_FIGURE = re.compile(r"[-+−$€£]?[.,]?\d[-+\d.,:/'%eETZ\s]*")


def tidy(cell: str) -> str:
    """A cell without the spaces around it, and with its accents composed."""
    cell = cell.strip(SPACES)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so like data rather than a name or a remark."""
    return bool(_FIGURE.fullmatch(cell))


def numbered(noun: str, numbers: Collection[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {listing(numbers)}"


def flags(condition: Any) -> np.ndarray:
    """An Arrow condition as a NumPy mask, false where the cell is empty."""
    return np.asarray(condition.fill_null(False), dtype=bool)


def may_hold(text: Any, *marks: bytes) -> bool:
    """A look at the raw bytes, which costs far less than a search cell by cell. They may include cells cut off."""
    stored = (bytes(chunk.buffers()[2] or b"") for chunk in getattr(text, "chunks", [text]))
    return any(mark in own for own in stored for mark in marks)


def has_commas(text: Any) -> bool:
    return may_hold(text, b",") and bool(flags(pc.match_substring(text, ",")).any())


def blanked(text: Any, values: Sequence[str] = ()) -> Any:
    """Trimmed text, null where it is empty or one of `values`."""
    trimmed = pc.utf8_trim(text, SPACES)
    return pc.if_else(pc.is_in(trimmed, pa.array(["", *values])), NOTHING, trimmed)


@dataclass(frozen=True)
class TextColumn:
    name: str
    text: Any
    """Arrow strings, null where the cell is empty."""
    rows: np.ndarray
    can_skip_rows: bool = True

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct cells, tidied, and each row's position among them."""
        coded = pc.dictionary_encode(self.text, null_encoding="encode")
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        cells = [tidy(cell or "") for cell in coded.dictionary.to_numpy(zero_copy_only=False)]
        codes = np.asarray(coded.indices)
        if len(set(cells)) == len(cells):
            return cells, codes
        merged, distinct = pd.factorize(np.array(cells, dtype=object))
        return distinct.tolist(), merged[codes]

    def has_few_cells(self) -> bool:
        """A quick look at the top, before every cell is counted."""
        return all(len(self.text[:rows].unique()) <= 60 for rows in (80, 1000))

    def counts(self, missing: Iterable[str]) -> Counter[str]:
        """The rows of each distinct cell that is neither empty nor missing."""
        cells, codes = self.distinct
        counts = Counter(dict(zip(cells, np.bincount(codes).tolist(), strict=True)))
        for cell in ("", *missing):
            del counts[cell]
        return counts

    def spread(self, meanings: Mapping[str, Any]) -> Any:
        """What each row's cell means, in the type that pandas gives to such values. Any other cell is missing."""
        cells, codes = self.distinct
        values = pd.Series([meanings.get(cell, np.nan) for cell in cells])
        has_gaps_in_booleans = values.dtype == object and pd.api.types.infer_dtype(values) == "boolean"
        return (values.astype("boolean") if has_gaps_in_booleans else values).array.take(codes)

    def positions_in(self, chosen: Collection[str]) -> np.ndarray:
        """Each row's position among these cells, or -1."""
        cells, codes = self.distinct
        return pd.Index(chosen, dtype=object).get_indexer(pd.Index(cells, dtype=object))[codes]

    def cite(self, where: np.ndarray) -> str:
        """The first marked cell, in words that let the user find it."""
        position = int(where.argmax())
        cell = tidy(self.text[position].as_py())
        return f"Column {self.name!r} holds {cell[:40]!r} in row {self.rows[position]}"


@dataclass(frozen=True)
class Grid:
    columns: list[Any]
    """Arrow strings of equal length, null where the cell is empty."""
    rows: np.ndarray
    """Each row's number as a spreadsheet shows it."""
    fields: np.ndarray
    """How many fields each row was written with."""

    @classmethod
    def of(cls, records: Sequence[Sequence[str]]) -> "Grid":
        columns = [pa.array([cell or None for cell in cells], pa.string()) for cells in zip_longest(*records)]
        fields = np.array([len(record) for record in records], dtype=np.int64)
        return cls(columns, np.arange(1, len(records) + 1), fields)

    @classmethod
    def stack(cls, parts: Sequence["Grid"]) -> "Grid":
        """Consecutive parts of one file as a whole, without copying their text."""
        chunks: list[list[Any]] = [[] for _ in range(max(len(part.columns) for part in parts))]
        for part in parts:
            for gathered, column in zip_longest(chunks, part.columns):
                cells = pa.nulls(len(part), pa.string()) if column is None else column
                gathered.extend(getattr(cells, "chunks", [cells]))
        fields = np.concatenate([part.fields for part in parts])
        columns = [pa.chunked_array(gathered, pa.string()) for gathered in chunks]
        return cls(columns, np.arange(1, len(fields) + 1), fields)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice) -> "Grid":
        return Grid([column[span] for column in self.columns], self.rows[span], self.fields[span])

    def top(self) -> list[list[str]]:
        """Enough rows to show the layout: fewer of them where they are long."""
        return self[: min(max(20_000 // len(self.columns), 12), SAMPLE_ROWS)].records()

    def records(self) -> list[list[str]]:
        cells = zip(*(column.to_pylist() for column in self.columns), strict=True)
        return [[tidy(cell) if cell else "" for cell in record] for record in cells]

    def blank_rows(self) -> np.ndarray:
        blank = np.ones(len(self), dtype=bool)
        for column in self.columns:
            if not blank.any():
                break
            blank[blank] = flags(blanked(column.filter(pa.array(blank))).is_null())
        return blank

    def without(self, unwanted: np.ndarray) -> "Grid":
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
            return self[kept[0] : kept[-1] + 1]
        mask = pa.array(~unwanted)
        return Grid([column.filter(mask) for column in self.columns], self.rows[kept], self.fields[kept])
