"""New rows for a model, a batch at a time: as the model reads them, and as they were written."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.files.cells import tidy
from stepwise_stats.files.reading import Reading
from stepwise_stats.messages import Message

PARQUET = (".parquet", ".pq")
_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 1 << 17, 1 << 21, 1 << 25
# How a cell is read can depend on every other row of the file, so only Parquet is read in parts.
_MOST_READ_WHOLE = 10**9


class Batch(NamedTuple):
    frame: pd.DataFrame
    """With at least the columns that the model reads."""
    written: pa.Table


def read_batches(reading: Reading, path: Path) -> Iterator[Batch]:
    if path.suffix.lower() in PARQUET:
        return _of_parquet(reading, path)
    if path.stat().st_size > _MOST_READ_WHOLE:
        raise StepwiseError(
            f"{path} is over 1 GB, the limit for a file that is read whole.",
            "Convert it to Parquet, which may have any size, or split it.",
        )
    reading.keeps_written = True
    frame = reading.read(path)
    assert reading.written is not None
    starts = range(0, len(frame), _MOST_ROWS)
    return (Batch(frame.iloc[at : at + _MOST_ROWS], reading.written.slice(at, _MOST_ROWS)) for at in starts)


def _of_parquet(reading: Reading, path: Path) -> Iterator[Batch]:
    # This makes pandas register its periods and intervals with Arrow, which would otherwise give bare numbers.
    pa.array(pd.PeriodIndex([], freq="M"))
    try:
        # Without a buffer, or with reading ahead, a whole row group would be in memory.
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from _batches(reading, file, path)
    except StepwiseError as error:
        raise StepwiseError(Message("Cannot read {}. {}", path, error.message)) from error
    except (pa.ArrowException, OSError) as error:
        advice = "Check that it is whole, and that its suffix is right."
        raise StepwiseError(f"Cannot read {path} as Parquet ({error}).", advice) from error


def _batches(reading: Reading, file: parquet.ParquetFile, path: Path) -> Iterator[Batch]:
    rows, headings = file.metadata.num_rows, file.schema_arrow.names
    if not rows:
        raise StepwiseError("It has no rows of data.")
    reading.notes.append(
        f"Read {counted(rows, 'row')} and {counted(len(headings), 'column')} from {path.name} (Parquet)."
    )
    names = reading.names([*map(tidy, headings)])
    used = [place for place, name in enumerate(names) if name and reading.needed.uses(name)]
    stored = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    size = max(1, min(_MOST_ROWS, _MOST_CELLS // len(headings), _MOST_BYTES * rows // max(stored, 1)))
    start = 0
    for batch in file.iter_batches(size, use_threads=False):
        table = pa.Table.from_batches([batch])
        frame = table.select(used).to_pandas(date_as_object=False, ignore_metadata=True, use_threads=False)
        frame = frame if used else pd.DataFrame(index=range(len(table)))
        frame.columns, frame.index = [names[place] for place in used], pd.RangeIndex(start, start + len(table))
        own = replace(reading, notes=[])
        yield Batch(own.without_missing_codes(own.with_text_read(frame)), table)
        said = {*map(str, reading.notes)}
        reading.notes += [note for note in own.notes if str(note) not in said]
        start += len(table)
