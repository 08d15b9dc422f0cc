"""Tables to CSV or Parquet, a batch at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

_FORMULA = r"^[\s\x00-\x20\pZ\x{200b}\x{feff}]*[-+=@]"
_HARMLESS = r"^\s*(?:[-+][$€£]?[\d.,]+(?:[eE][-+]?\d+)?%?|[-+=@])\s*$"
# Whichever separator a spreadsheet assumes, it must not cut a cell in two.
_NEEDS_QUOTES = '[",;|\t\r\n]|^ '
# pandas stores a frame's unnamed index under this name.
_ROW_LABELS = "__index_level_"


def write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    tables = iter(tables)
    first = next(tables)
    # A dictionary of numbers that seldom repeat takes long to give up on.
    coded = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(path, first.schema, use_dictionary=coded) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


class CsvWriter:
    """UTF-8 with commas. Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def __init__(self) -> None:
        self.defused = 0

    def write(self, tables: Iterable[pa.Table], path: Path, as_they_are: bool = False) -> None:
        """`as_they_are` is for cells that came from such a file: a spreadsheet reads them as it did there."""
        with path.open("wb") as file:
            for number, table in enumerate(tables):
                kept = [place for place, name in enumerate(table.column_names) if not name.startswith(_ROW_LABELS)]
                if not number:
                    names = self._cells(pa.array(table.select(kept).column_names), defuse=True)
                    file.write(f"{','.join(names.to_pylist())}\n".encode())
                cells = (self._cells(table.column(place).combine_chunks(), not as_they_are) for place in kept)
                lines = _joined(_joined(*cells, mark=","), _text(""), mark="\n")
                file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), _text(""))[0].as_buffer())

    def _cells(self, column: pa.Array, defuse: bool) -> pa.Array:
        kind = column.type
        if pa.types.is_dictionary(kind):
            return self._cells(column.dictionary_decode(), defuse)
        if isinstance(kind, pa.ExtensionType):
            column = pa.array(column.to_pandas().astype("string"))
        try:
            text = column.cast(pa.large_string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structures and raw bytes
            text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())
        if pa.types.is_timestamp(kind):
            return pc.replace_substring_regex(text, r"\.0+(Z|[-+]\d+)?$", r"\1")
        if pa.types.is_integer(kind) or (pa.types.is_floating(kind) and not pc.any(pc.is_inf(column)).as_py()):
            return text
        if defuse and pc.any(risky := pc.match_substring_regex(text, _FORMULA)).as_py():
            risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
            self.defused += pc.sum(risky).as_py()
            text = pc.if_else(risky, _joined(_text("'"), text), text)
        if pc.any(awkward := pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py():
            text = pc.if_else(awkward, _joined(_text('"'), pc.replace_substring(text, '"', '""'), _text('"')), text)
        return text


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _joined(*parts: Any, mark: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, _text(mark), null_handling="replace")
