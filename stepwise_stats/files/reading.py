"""A file to a DataFrame: the clean file's table, or a message that names the cause and the option."""

import gzip
import os
import stat
import sys
import zlib
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepwise_stats.errors import StepwiseError, counted, listing, nearest, suggestion
from stepwise_stats.files import delimited, typed
from stepwise_stats.files.cells import Column, Grid, tidy
from stepwise_stats.files.columns import Converter
from stepwise_stats.files.layout import find_table
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.files.totals import refuse_totals
from stepwise_stats.files.wanted import Wanted

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNREAD = {".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".pkl", ".pickle", ".rds", ".rdata", ".zip"}
_ONLY_FOR = {
    "sheet": {"workbook"},
    "sep": {"text"},
    "encoding": {"text", "SAS", "SPSS", "Stata"},
    "header": {"text", "workbook"},
    "skip_rows": {"text", "workbook"},
    "value_labels": {"SAS", "SPSS", "Stata"},
}


def read_table(
    path: str | os.PathLike[str], formula: str | None = None, *, quiet: bool = False, **options: Any
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file, as people really save them.

    Parameters
    ----------
    path : str or path
        The file.
    formula : str, optional
        The model that the table is for. Its names find the header row and the sheet, columns are spelt as
        it spells them, and doubts about columns that it does not use are no error. It is not evaluated.
    quiet : bool
        Do not print how the file was read to standard error.
    **options
        `sheet`, `encoding`, `sep`, `header`, `skip_rows`, `decimal`, `thousands`, `strip`, `na`, `text`,
        `label_case`, `date_order` and `value_labels`. An error names the one that a file needs.

    Returns
    -------
    pandas.DataFrame
        `attrs["labels"]` holds the variable labels, which reports use, and `attrs["notes"]` says how the
        file was read.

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
    frame = read_file(Path(path), FileOptions.of(options), Wanted.of(formula))
    if not quiet:
        print(*frame.attrs["notes"], sep="\n", file=sys.stderr)
    return frame


def is_plain_csv(frame: pd.DataFrame) -> bool:
    """Whether the file that gave this frame needed no tidying, so that any CSV reader gives the same table."""
    return str(frame.attrs["notes"][-1]).endswith("(utf-8, separated by commas).")


def existing(path: Path) -> Path:
    """Check that there is a file to read, before any long work."""
    try:
        path = path.expanduser()
        is_folder = stat.S_ISDIR(path.stat().st_mode)
    except FileNotFoundError:
        alike = nearest(path, map(str, path.parent.glob("*.*")))
        raise StepwiseError(f"Cannot read {path}: there is no such file. {alike}".strip()) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise StepwiseError(f"Cannot read {str(path)[:200]}: {getattr(error, 'strerror', error)}.") from error
    if is_folder:
        raise StepwiseError(f"Cannot read {path}: it is a folder. Give a file.")
    return path


def read_file(
    path: Path,
    options: FileOptions,
    wanted: Wanted,
    like: pd.DataFrame | None = None,
    keep_unused_text: bool = False,
) -> pd.DataFrame:
    """Read a file. `like` is the model's own data, when this file holds further rows for that model."""
    path = existing(path)
    reading = _Reading(options, wanted, like, keep_unused_text)
    try:
        frame = reading.table(path)
    except (StepwiseError, OSError) as error:
        raise StepwiseError(f"Cannot read {path}. {getattr(error, 'strerror', None) or error}") from error
    size = f"{counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}"
    labels = {name: label for name, label in frame.attrs.get("labels", {}).items() if label}
    frame.attrs["labels"] = reading.headings | labels
    frame.attrs["notes"] = [f"Read {size} from {path.name} ({reading.source}).", *reading.notes]
    return frame


class _Reading:
    """One file on its way to a frame, and what is learnt about it on the way."""

    def __init__(self, options: FileOptions, wanted: Wanted, like: pd.DataFrame | None, keep_unused_text: bool) -> None:
        self.options, self.wanted, self.like, self.keep_unused_text = options, wanted, like, keep_unused_text
        self.notes: list[str] = []
        self.headings: dict[str, str] = {}
        self.source = ""
        self.sep: str | None = None

    def table(self, path: Path) -> pd.DataFrame:
        suffix = path.suffix.lower()
        if suffix in _UNREAD:
            raise StepwiseError(f"{suffix} is not read. Use CSV, Excel, Parquet, SAS, SPSS or Stata.")
        frame = self._typed(path) if suffix in typed.FORMATS else self._untyped(path)
        codes = pd.to_numeric(pd.Series(self.options.na, dtype=object), errors="coerce").dropna()
        for name in frame.select_dtypes("number") if len(codes) else []:
            frame[name] = frame[name].mask(frame[name].isin(codes))
        return frame

    def _untyped(self, path: Path) -> pd.DataFrame:
        found = find_table(self._grid(path), self.options, self.wanted, self.notes)
        names = self._names([column.name for column in found])
        columns = [replace(column, name=name) for column, name in zip(found, names, strict=True) if name]
        frame = pd.DataFrame(self._converted(columns, names))
        refuse_totals(frame, columns)
        return frame

    def _grid(self, path: Path) -> Grid:
        content = path.read_bytes()
        if content.startswith(_WORKBOOK_SIGNATURES):
            from stepwise_stats.files.workbooks import read_workbook

            self._refuse_options_not_for("workbook")
            grid, sheet = read_workbook(content, self.options, self.wanted)
            self.source = f"sheet {sheet!r}"
            return grid
        if path.suffix.lower() == ".gz":
            try:
                content = gzip.decompress(content)
            except (EOFError, zlib.error) as error:
                raise StepwiseError(f"It is damaged ({error}).") from error
        if not content or content.isspace():
            raise StepwiseError("It is empty.")
        self._refuse_options_not_for("text")
        content, encoding = delimited.to_utf8(content, self.options.encoding)
        grid, self.sep = delimited.read_delimited(content, self.options.sep)
        self.source = f"{encoding}, separated by {delimited.SEPARATORS.get(self.sep, repr(self.sep))}"
        return grid

    def _typed(self, path: Path) -> pd.DataFrame:
        self.source = typed.FORMATS[path.suffix.lower()][0]
        self._refuse_options_not_for(self.source)
        frame = typed.read_typed(path, self.options, self.notes)
        if frame.empty:
            raise StepwiseError("It has no rows of data.")
        names = self._names([tidy(str(name)) for name in frame.columns])
        spelling = dict(zip(frame.columns, names, strict=True))
        frame = frame.set_axis(names, axis=1).drop(columns="", errors="ignore")
        for key in {"labels", "events"} & frame.attrs.keys():
            frame.attrs[key] = {spelling.get(name, name): text for name, text in frame.attrs[key].items()}
        rows = np.arange(1, len(frame) + 1)
        text = [
            Column(str(name), pa.array(column.astype("string").astype(object), pa.string(), from_pandas=True), rows)
            for name, column in frame.items()
            if name in self.options.text or pd.api.types.infer_dtype(column) == "string"
        ]
        for name, values in self._converted(text, names).items():
            frame[name] = values
        return frame

    def _names(self, written: list[str]) -> list[str]:
        """The names as the formula spells them. One that is repeated but not used becomes empty."""
        names = self.wanted.respell(written)
        if changed := [f"{old!r} as {new!r}" for old, new in zip(written, names, strict=True) if old != new]:
            self.notes.append(f"Column names were matched: {listing(changed)}.")
        # "Sale price" reads better in a report than the sale_price that a formula needs.
        self.headings = {new: old for old, new in zip(written, names, strict=True) if " " in old and " " not in new}
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if used := [name for name in repeated if self.wanted.uses(name)]:
            raise StepwiseError(
                f"More than one column is named {listing(map(repr, used))}. Rename them; or, if the names "
                "are in another row, give its number, as in header=2."
            )
        if repeated:
            self.notes.append(f"Left out for having the same name: {listing(map(repr, repeated))}.")
        return ["" if name in repeated else name for name in names]

    def _converted(self, columns: list[Column], names: list[str]) -> dict[str, Any]:
        as_text = Wanted(frozenset(names)).respell(self.options.text)
        if self.like is None:
            for name in set(as_text).difference(names):
                raise StepwiseError(f"text=[{name!r}] is not a column. {suggestion(name, names)}")
        if self.keep_unused_text:
            as_text += [name for name in names if not self.wanted.uses(name)]
        known = {
            str(name): column.dropna().unique().tolist()
            for name, column in ([] if self.like is None else self.like.items())
            if name in names and self.wanted.uses(str(name)) and column.dtype.kind == "O"
        }
        labels = {name: found for name, found in known.items() if all(isinstance(f, str) for f in found)}
        options = replace(self.options, text=as_text)
        return Converter(options, self.wanted, self.notes, labels, self.sep).convert(columns)

    def _refuse_options_not_for(self, kind: str) -> None:
        """Further files share the first one's options, whatever their kind, so only the first is held to them."""
        for option in fields(self.options) if self.like is None else []:
            value = getattr(self.options, option.name)
            if value != option.default and kind not in _ONLY_FOR.get(option.name, {kind}):
                raise StepwiseError(f"{option.name}={value!r} has no use in a {kind} file. Leave it out.")
