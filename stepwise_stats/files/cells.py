"""Cells as text with their row numbers: what text files and workbooks are both read into."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPACES = " \t\r\n\x00\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"
NOTHING = pa.scalar(None, pa.string())
_FIGURE = re.compile(r"[-+−$€£]?[.,]?\d[-+\d.,:/'%eETZ\s]*")


def tidy(cell: str) -> str:
    """A cell without the spaces around it, and with its accents composed."""
    return unicodedata.normalize("NFC", cell.strip(SPACES))


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so like data rather than a name or a remark."""
    return bool(_FIGURE.fullmatch(cell))


def flags(condition: Any) -> np.ndarray:
    """An Arrow condition as a NumPy mask, false where the cell is empty."""
    return np.asarray(condition.fill_null(False), dtype=bool)


def blanked(text: Any, values: Sequence[str] = ()) -> Any:
    """Trimmed text, null where it is empty or one of `values`."""
    trimmed = pc.utf8_trim(text, SPACES)
    return pc.if_else(pc.is_in(trimmed, pa.array(["", *values])), NOTHING, trimmed)


@dataclass(frozen=True)
class Column:
    name: str
    text: Any
    """Arrow strings, null where the cell is empty."""
    rows: np.ndarray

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
        kept = np.flatnonzero(~unwanted)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):
            return self[kept[0] : kept[-1] + 1]
        mask = pa.array(~unwanted)
        return Grid([column.filter(mask) for column in self.columns], self.rows[kept], self.fields[kept])
