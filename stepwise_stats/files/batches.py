"""New rows for a model, a batch at a time: as the model reads them, and as they were written."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import tidy
from stepwise_stats.files.large import PARQUET
from stepwise_stats.files.reading import Reading
from stepwise_stats.messages import Message

_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 1 << 17, 1 << 21, 1 << 25


class Batch(NamedTuple):
    frame: pd.DataFrame
    """With at least the columns that the model reads."""
    written: pa.Table


def read_batches(reading: Reading, path: Path, whole: bool = False) -> Iterator[Batch]:
    """Parquet and text take the memory of one batch, unless all rows are wanted in one. Other files are read whole."""
    if path.suffix.lower() in PARQUET:
        yield from _of_parquet(reading, path, whole)
        return
    reading.keeps_written = True
    for frame in reading.frames(path, in_batches=not whole):
        assert reading.written is not None
        size = len(frame) if whole else _MOST_ROWS
        for at in range(0, len(frame), size):
            yield Batch(frame.iloc[at : at + size], reading.written.slice(at, size))


def _of_parquet(reading: Reading, path: Path, whole: bool) -> Iterator[Batch]:
    # This makes pandas register its periods and intervals with Arrow, which would otherwise give bare numbers.
    pa.array(pd.PeriodIndex([], freq="M"))
    try:
        # Without a buffer, or with reading ahead, a whole row group would be in memory.
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from _batches(reading, file, path, whole)
    except StepwiseError as error:
        raise StepwiseError(Message("Cannot read {}. {}", path, error.message)) from error
    except (pa.ArrowException, OSError) as error:
        advice = "Check that it is whole, and that its suffix is right."
        raise StepwiseError(f"Cannot read {path} as Parquet ({error}).", advice) from error


def _batches(reading: Reading, file: parquet.ParquetFile, path: Path, whole: bool) -> Iterator[Batch]:
    rows, headings = file.metadata.num_rows, file.schema_arrow.names
    if not rows:
        raise StepwiseError("It has no rows of data.")
    reading.source = "Parquet"
    reading.note_size(rows, len(headings), path)
    names = reading.names([*map(tidy, headings)])
    used = [place for place, name in enumerate(names) if name and reading.needed.uses(name)]
    stored = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    size = max(1, min(_MOST_ROWS, _MOST_CELLS // len(headings), _MOST_BYTES * rows // max(stored, 1)))
    start = 0
    for table in [file.read()] if whole else map(pa.table, file.iter_batches(size, use_threads=False)):
        frame = table.select(used).to_pandas(date_as_object=False, ignore_metadata=True, use_threads=False)
        frame = frame if used else pd.DataFrame(index=range(len(table)))
        frame.columns, frame.index = [names[place] for place in used], pd.RangeIndex(start, start + len(table))
        yield Batch(reading.without_missing_codes(reading.with_text_read(frame)), table)
        start += len(table)
