"""A file to a DataFrame: the clean file's table, or a message that names the cause and the option."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepwise_stats.errors import StepwiseError, counted, listing, nearest, suggestion
from stepwise_stats.files import typed
from stepwise_stats.files.cells import Grid, TextColumn, tidy
from stepwise_stats.files.columns import Converter
from stepwise_stats.files.delimited import SEPARATORS, Delimited
from stepwise_stats.files.large import PARQUET, read_in_partitions
from stepwise_stats.files.layout import find_table
from stepwise_stats.files.marks import NumberMarks, number_marks, require_same_units
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.opening import as_utf8, blocks, opened
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.files.totals import refuse_totals
from stepwise_stats.messages import Message, Setting

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARTS_A_BATCH = 8
_UNREAD = {".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".pkl", ".pickle", ".rds", ".rdata", ".zip"}
_ONLY_FOR = {
    "sheet": {"workbook"},
    "sep": {"text"},
    "encoding": {"text", "SAS", "SPSS", "Stata"},
    "header": {"text", "workbook"},
    "skip_rows": {"text", "workbook"},
    "value_labels": {"SAS", "SPSS", "Stata"},
    "partitioned": {"Parquet"},
}


def read_table(
    path: str | os.PathLike[str], formula: str | None = None, *, quiet: bool = False, **options: Any
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file, as people really save them.

    Parameters
    ----------
    path : str or path
        The file, or a folder of Parquet files.
    formula : str, optional
        The model that the table is for. Its names find the header row and the sheet, columns are spelt as
        it spells them, and doubts about columns that it does not use are no error. It is not evaluated.
    quiet : bool
        Do not print how the file was read to standard error.
    **options
        `sheet`, `encoding`, `sep`, `header`, `skip_rows`, `decimal`, `thousands`, `strip`, `na`, `text`,
        `label_case`, `date_order` and `value_labels`. An error names the one that a file needs.
        With `partitioned=True`, or from a folder, Parquet gives a Dask DataFrame.

    Returns
    -------
    pandas.DataFrame
        `attrs["labels"]` holds the variable labels, which reports use, and `attrs["notes"]` says how the
        file was read. `attrs["number_marks"]` has the units that were dropped, which new rows must not contradict.

    Raises
    ------
    StepwiseError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "fish.csv")
    >>> _ = path.write_text("Catch of May\\n\\nWeight;Food\\n512,5;7\\n640,0;n/a\\n")
    >>> read_table(path, "weight ~ food", quiet=True)
       weight  food
    0   512.5   7.0
    1   640.0   NaN
    """
    if not isinstance(path, str | os.PathLike):
        raise StepwiseError(f"read_table takes the path of a file, not {type(path).__name__}.")
    reading = Reading(FileOptions.of(options), NeededColumns.of(formula))
    frame = reading.read(Path(path))
    if not quiet:
        print(*reading.notes, sep="\n", file=sys.stderr)
    return frame


def existing(path: Path, or_folder: bool = False) -> Path:
    """Check that there is a file to read, before any long work."""
    try:
        path = path.expanduser()
        is_folder = stat.S_ISDIR(path.stat().st_mode)
    except FileNotFoundError:
        alike = nearest(path, map(str, path.parent.glob("*.*")))
        raise StepwiseError(f"Cannot read {path}: there is no such file. {alike}".strip()) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise StepwiseError(f"Cannot read {str(path)[:200]}: {getattr(error, 'strerror', error)}.") from error
    if is_folder and not (or_folder and any(own.suffix.lower() in PARQUET for own in path.rglob("*"))):
        raise StepwiseError(
            f"Cannot read {path}: it is a folder. Give a file{', or a folder of Parquet files' * or_folder}."
        )
    return path


def _gathered(parts: Iterator[Grid]) -> Iterator[Grid]:
    """Two parts wait for the next batch, so that the last has enough rows to tell remarks from."""
    held: list[Grid] = []
    for part in parts:
        if len(held := [*held, part]) == _PARTS_A_BATCH + 2:
            yield Grid.stack(held[:-2])
            held = held[-2:]
    yield Grid.stack(held)


@dataclass
class Reading:
    """One file on its way to a frame, and what is learnt about it on the way."""

    options: FileOptions
    needed: NeededColumns
    like: pd.DataFrame | None = None
    """The model's own data, when this file holds further rows for that model."""
    only_needed: bool = False
    """Whether columns that the model does not use may stay as text."""
    keeps_written: bool = False
    written: pa.Table | None = None
    """Every column as the file has it, if that is to be kept."""
    is_copied_as_csv: bool = False
    """Whether a spreadsheet finds the cells of `written` in the file just as it would in a CSV of them."""
    notes: list[str | Message] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)
    marks: NumberMarks = field(default_factory=dict)
    ways: dict[str, set[str]] = field(default_factory=dict)
    """How each column could be read in all batches so far."""
    source: str = ""
    encoding: str | None = None
    sep: str | None = None

    @property
    def is_plain_csv(self) -> bool:
        """Whether the file needed no tidying, so that any CSV reader gives the same table."""
        return (self.encoding, self.sep, len(self.notes)) == ("utf-8", ",", 1)

    def read(self, path: Path) -> pd.DataFrame:
        path = existing(path, or_folder=not self.only_needed and self.options.partitioned is not False)
        if path.is_dir() or (self.options.partitioned and path.suffix.lower() in PARQUET):
            self._refuse_options_not_for("Parquet")
            return read_in_partitions(self, path)
        (frame,) = self.frames(path)
        frame.attrs["notes"] = list(map(str, self.notes))
        return frame

    def frames(self, path: Path, in_batches: bool = False) -> Iterator[pd.DataFrame]:
        """The whole table, or if it is a long text file, a batch of its rows at a time."""
        path, rows = existing(path), 0
        suffix = path.suffix.lower()
        try:
            if suffix in _UNREAD:
                raise StepwiseError(f"{suffix} is not read. Use CSV, Excel, Parquet, SAS, SPSS or Stata.")
            for frame in [self._typed(path)] if suffix in typed.FORMATS else self._untyped(path, in_batches):
                frame, rows = self.without_missing_codes(frame), rows + len(frame)
                labels = {name: label for name, label in frame.attrs.get("labels", {}).items() if label}
                frame.attrs |= {"labels": self.headings | labels, "notes": [], "number_marks": self.marks}
                yield frame
        except (StepwiseError, OSError) as error:
            reason = getattr(error, "message", None) or getattr(error, "strerror", None) or error
            raise StepwiseError(Message("Cannot read {}. {}", path, reason)) from error
        self.note_size(rows, frame.shape[1], path)

    def note_size(self, rows: int, columns: int, path: Path) -> None:
        size = f"{counted(rows, 'row')} and {counted(columns, 'column')}"
        self.notes.insert(0, f"Read {size} from {path.name} ({self.source}).")

    def without_missing_codes(self, frame: pd.DataFrame) -> pd.DataFrame:
        missing = [*self.options.na, *self.options.missing_codes]
        for name, column in frame.select_dtypes("number").items() if self.options.missing_codes else []:
            frame[name] = column.mask(column.isin(self.options.missing_codes))
        for name, column in frame.select_dtypes("category").items() if missing else []:
            frame[name] = column.cat.remove_categories([level for level in column.cat.categories if level in missing])
        return frame

    def _untyped(self, path: Path, in_batches: bool) -> Iterator[pd.DataFrame]:
        names: list[str] = []
        for found in find_table(self._grids(path, in_batches), self.options, self.needed, self.notes):
            names = names or self.names([column.name for column in found])
            yield self._frame(found, names)

    def _frame(self, found: list[TextColumn], names: list[str]) -> pd.DataFrame:
        columns = [
            TextColumn(name, column.text, column.rows) for column, name in zip(found, names, strict=True) if name
        ]
        if self.keeps_written:
            self.written = pa.table([column.text for column in found], [column.name for column in found])
        converted = self._converted([column for column in columns if self._is_read(column.name)], names)
        refuse_totals(converted, columns, self.options)
        as_written = {c.name: pd.arrays.ArrowExtensionArray(c.text) for c in columns if c.name not in converted}
        return pd.DataFrame(dict.fromkeys(column.name for column in columns) | converted | as_written, copy=False)

    def _is_read(self, name: str) -> bool:
        return self.needed.uses(name) or not (self.only_needed or self.keeps_written)

    def _grids(self, path: Path, in_batches: bool) -> Iterator[Grid]:
        with opened(path) as file:
            if next(blocks(file), b"").startswith(_WORKBOOK_SIGNATURES):
                from stepwise_stats.files.workbooks import read_workbook

                self._refuse_options_not_for("workbook")
                grid, sheet = read_workbook(b"".join(blocks(file)), self.options, self.needed)
                self.source = f"sheet {sheet!r}"
                yield grid
                return
            if all(map(bytes.isspace, blocks(file))):
                raise StepwiseError("It is empty.")
            self._refuse_options_not_for("text")
            with as_utf8(file, self.options.encoding, self.notes) as (utf8, self.encoding):
                text = Delimited(utf8, self.options.sep)
                self.sep, self.source = (
                    text.sep,
                    f"{self.encoding}, separated by {SEPARATORS.get(text.sep, repr(text.sep))}",
                )
                self.is_copied_as_csv = self.keeps_written and text.sep == "," and not text.hides_formulas()
                yield from _gathered(text.grids()) if in_batches else [Grid.stack([*text.grids()])]

    def _typed(self, path: Path) -> pd.DataFrame:
        self.source = typed.FORMATS[path.suffix.lower()][0]
        self._refuse_options_not_for(self.source)
        frame = typed.read_typed(path, self.options, self.notes)
        if frame.empty:
            raise StepwiseError("It has no rows of data.")
        if self.keeps_written:
            self.written = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        names = self.names([tidy(str(name)) for name in frame.columns])
        spelling = dict(zip(frame.columns, names, strict=True))
        frame = frame.set_axis(names, axis=1).drop(columns="", errors="ignore")
        for key in {"labels", "events"} & frame.attrs.keys():
            frame.attrs[key] = {spelling.get(name, name): text for name, text in frame.attrs[key].items()}
        return self.with_text_read(frame)

    def with_text_read(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The text columns of a typed file, by the rules of a text file. The index counts its rows from 0."""
        rows, names = np.asarray(frame.index) + 1, list(frame.columns)
        text = [
            TextColumn(str(name), pa.array(column.astype("string")).cast(pa.string()), rows, False)
            for name, column in frame.items()
            if self._is_read(str(name)) and (name in self.options.text or pd.api.types.infer_dtype(column) == "string")
        ]
        for name, values in self._converted(text, names).items():
            frame[name] = values
        return frame

    def names(self, written: list[str]) -> list[str]:
        """The names as the formula spells them. One that is repeated but not used becomes empty."""
        names = self.needed.respell(written)
        if changed := [f"{old!r} as {new!r}" for old, new in zip(written, names, strict=True) if old != new]:
            self.notes.append(f"Column names were matched: {listing(changed)}.")
        # "Sale price" reads better in a report than the sale_price that a formula needs.
        self.headings = {new: old for old, new in zip(written, names, strict=True) if " " in old and " " not in new}
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if used := [name for name in repeated if self.needed.uses(name)]:
            raise StepwiseError(
                f"More than one column is named {listing(map(repr, used))}.",
                Message("Rename them; or, if the names are in another row, give its number as {}.", Setting("header")),
            )
        if repeated:
            self.notes.append(f"Left out for having the same name: {listing(map(repr, repeated))}.")
        return ["" if name in repeated else name for name in names]

    def _converted(self, columns: list[TextColumn], names: list[str]) -> dict[str, Any]:
        as_text = NeededColumns(frozenset(names)).respell(self.options.text) if self.options.text else []
        if self.like is None:
            for name in set(as_text).difference(names):
                raise StepwiseError(Message("{} is not a column.", Setting("text", [name])), suggestion(name, names))
        like = {} if self.like is None else {n: self.like[n] for n in names if n in self.like and self.needed.uses(n)}
        training = number_marks(self.like)
        converter = Converter(self.options, self.needed, set(as_text), like, self.sep, training, self.marks, self.ways)
        converted = converter.convert(columns)
        require_same_units(self.marks, training, [*like, *filter(self.needed.uses, training)])
        said = {*map(str, self.notes)}
        self.notes += [note for note in converter.notes() if str(note) not in said]
        return converted

    def _refuse_options_not_for(self, kind: str) -> None:
        """Further files share the first one's options, whatever their kind, so only the first is held to them."""
        for option in fields(self.options) if self.like is None else []:
            value = getattr(self.options, option.name)
            if value != option.default and kind not in _ONLY_FOR.get(option.name, {kind}):
                raise StepwiseError(
                    Message("{} has no use in a {} file. Leave it out.", Setting(option.name, value), kind)
                )
