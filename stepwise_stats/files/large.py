"""Parquet that may be larger than memory, as a Dask DataFrame."""

import re
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import tidy
from stepwise_stats.files.extras import missing_extra
from stepwise_stats.messages import Message

if TYPE_CHECKING:
    from stepwise_stats.files.reading import Reading

PARQUET = (".parquet", ".pq")
LARGE_BYTES = 2 * 10**9
"""At 8 bytes a cell."""
_PARTITION_BYTES, _FIRST_ROWS = 2**25, 100_000
# Arrow's own pool keeps what it has freed, where NumPy cannot use it.
_POOL = pa.system_memory_pool()


def is_large(path: Path) -> bool:
    """Whether it is a Parquet file that is better read in partitions, and can be."""
    from pyarrow import parquet

    if path.suffix.lower() not in PARQUET or not find_spec("dask"):
        return False
    try:
        stored = parquet.read_metadata(path)
    except (pa.ArrowException, OSError):  # The reader says what is wrong with it.
        return False
    return 8 * stored.num_rows * stored.num_columns > LARGE_BYTES


def read_in_partitions(reading: "Reading", path: Path) -> Any:
    """Its first rows settle what each column of text holds."""
    from pyarrow import dataset

    try:
        from dask.dataframe import from_map
    except ImportError:
        raise missing_extra("Reading Parquet in partitions", "dask", "'dask[dataframe]>=2025.1'") from None
    try:
        files = dataset.dataset(path, format="parquet", partitioning="hive", exclude_invalid_files=False)
        pieces = _pieces(files)
        if not pieces:
            raise StepwiseError("It has no rows of Parquet data.")
        stored = [name for name in files.schema.names if not name.startswith(("__index_level_", "__null_dask_index"))]
        names = dict(zip(stored, reading.names([*map(tidy, stored)]), strict=True))
        names = {old: new for old, new in names.items() if new and reading.needed.uses(new)}
        head = files.head(_FIRST_ROWS, columns=[*names], batch_readahead=0, fragment_readahead=0, memory_pool=_POOL)
        first = _tidied(reading, names, head)
    except StepwiseError as error:
        raise StepwiseError(Message("Cannot read {}. {}", path, error.message)) from error
    except (pa.ArrowException, OSError) as error:
        raise StepwiseError(f"Cannot read {path} as Parquet ({error}).", "Check that every file is whole.") from error
    reading.source = "Parquet, in partitions"
    reading.note_size(files.count_rows(), len(stored), path)
    like = pd.DataFrame(
        {
            name: column.drop_duplicates().reset_index(drop=True).iloc[: None if column.dtype.kind == "O" else 1]
            for name, column in first.items()
        }
    )
    read = partial(_read, replace(reading, like=like if reading.like is None else reading.like), names, files.schema)
    return from_map(read, pieces, meta=first.iloc[:0].copy(), enforce_metadata=False)


def _pieces(files: Any) -> list[Any]:
    """Runs of row groups, in the order of the numbers in the files' names."""
    pieces = []
    for file in sorted(files.get_fragments(), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.path)):
        runs: dict[int, list[int]] = {}
        so_far = 0
        for group in (group for group in file.row_groups if group.num_rows):
            runs.setdefault(so_far // _PARTITION_BYTES, []).append(group.id)
            so_far += 8 * group.num_rows * len(files.schema)
        pieces += [file.subset(row_group_ids=run) for run in runs.values()]
    return pieces


def _read(reading: "Reading", names: dict[str, str], schema: pa.Schema, piece: Any) -> pd.DataFrame:
    table = piece.to_table(schema, columns=[*names], use_threads=False, batch_size=2**30, memory_pool=_POOL)
    return _tidied(replace(reading, notes=[], marks={}, ways={}), names, table)


def _tidied(reading: "Reading", names: dict[str, str], table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(date_as_object=False, ignore_metadata=True, use_threads=False, split_blocks=True)
    frame.columns = [*names.values()]
    has_text = reading.options.text or not all(map(pa.types.is_primitive, table.schema.types))
    return reading.without_missing_codes(reading.with_text_read(frame) if has_text else frame)
