"""The tables that a command reads: the data, holdout files and new rows."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from stepwise_stats.cli.flags import FILE_OPTIONS
from stepwise_stats.cli.messages import as_typed, say
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.refusals import refusal_of_partitions
from stepwise_stats.files.batches import Batch, read_batches
from stepwise_stats.files.large import is_large
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.partitions import is_partitioned
from stepwise_stats.files.reading import Reading, existing
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.formula import split
from stepwise_stats.messages import Name, Setting
from stepwise_stats.options import Options

_OWN_TO_A_FILE = ("sheet", "header", "skip_rows", "partitioned")


@dataclass
class Source:
    path: Path
    options: FileOptions
    has_flags: bool
    """Whether the flags for sheets and rows apply to it."""
    is_plain_csv: bool = False
    """Known once it has been read."""

    @contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except StepwiseError as error:
            if self.has_flags:
                raise
            raise StepwiseError(error.message.worded(_for_a_further_file)) from error

    def read(self, needed: NeededColumns, like: pd.DataFrame | None = None, only_needed: bool = False) -> pd.DataFrame:
        """Says how it was read."""
        reading = Reading(self.options, needed, like, only_needed)
        with self._advising():
            frame = reading.read(self.path)
        self.is_plain_csv = reading.is_plain_csv
        for note in reading.notes:
            say(note)
        return frame

    def partition_if_large(self) -> None:
        if self.options.partitioned is None and is_large(self.path):
            self.options = replace(self.options, partitioned=True)

    def batches(self, reading: Reading, whole: bool = False) -> Iterator[Batch]:
        with self._advising():
            yield from read_batches(reading, self.path, whole)

    def loading(self, formula: str) -> dict[str, str]:
        """A report's `load`: the code that gives its reader the table which was read from this file."""
        from stepwise_stats.report.content import Loading
        from stepwise_stats.report.views.provenance import reading_code

        defaults = vars(FileOptions())
        options = {name: value for name, value in vars(self.options).items() if value != defaults[name]}
        # Base R reads no other kind of file alike, so it gets a copy.
        plain = self.is_plain_csv and not options
        file = json.dumps(self.path.name if plain else f"{self.path.stem}-for-r.csv", ensure_ascii=False)
        export = "" if plain else f"# First, in Python: data.to_csv({file}, index=False)\n"
        return {
            "python": reading_code(self.path.name, formula, options),
            "r": export + Loading().r.replace('"data.csv"', file),
        }


@dataclass(frozen=True)
class Inputs:
    data: Source
    holdouts: dict[str, Source]
    new_rows: Source | None

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Inputs":
        """Checks that every file is there, and reads none."""
        options = {name: settings[name] for name in FILE_OPTIONS if name in settings}
        shared = {name: value for name, value in options.items() if name not in _OWN_TO_A_FILE}
        return cls(
            _source("data", settings["data"], options),
            {name: _source("holdout", file, shared) for name, file in _named(settings.get("holdout")).items()},
            _source("predict", settings["predict"], shared) if "predict" in settings else None,
        )

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in (self.data, *self.holdouts.values(), self.new_rows) if source]

    def read(self, formula: str, options: Options, may_partition: bool) -> tuple[Any, dict[str, Any]]:
        """The data and the holdouts. A large file is read in partitions, if nothing that is asked rules that out."""
        needed = _needed(formula, options)
        if may_partition and not refusal_of_partitions(options, "Surv(" in split(formula)[0][0]):
            self.data.partition_if_large()
        data = self.data.read(needed)
        for source in self.holdouts.values() if is_partitioned(data) else ():
            source.partition_if_large()
        if self.new_rows:
            # Which of its columns matter is known only after the search; a broken file is known now.
            reading = Reading(
                self.new_rows.options, replace(needed, dropped=needed.named, everything=False), example(data)
            )
            next(self.new_rows.batches(reading))
        alike = NeededColumns(frozenset(filter(needed.uses, data.columns)), everything=False, dates_matter=False)
        return data, {name: source.read(alike, example(data)) for name, source in self.holdouts.items()}


def example(data: Any) -> pd.DataFrame:
    """What further files are read like."""
    return data.partitions[0].compute() if is_partitioned(data) else data


def new_rows(given: dict[str, Any], settings: dict[str, Any]) -> Source:
    """The file that a command names. A config file's sheet and rows are those of the training data."""
    names = (name for name in FILE_OPTIONS if name in (given if name in _OWN_TO_A_FILE else settings))
    return _source("data", given["data"], {name: settings[name] for name in names})


def _for_a_further_file(part: Name | Setting) -> str:
    """The flags for sheets and rows apply to the data alone."""
    if not isinstance(part, Setting) or part.option not in _OWN_TO_A_FILE:
        return as_typed(part)
    value = "..." if part.value is ... else json.dumps(part.value, ensure_ascii=False)
    return f'{{path = "...", {part.option} = {value}}} for this file in a config file'


def _source(setting: str, given: Any, options: dict[str, Any]) -> Source:
    own = dict(given) if isinstance(given, dict) else {"path": given}
    path = own.pop("path", None)
    if not isinstance(path, str | Path):
        raise StepwiseError(f"{setting} must name a file: its path in quotes, or a table with path and file options.")
    return Source(existing(Path(path), or_folder=True), FileOptions.of(options | own), setting == "data")


def _named(holdout: Any) -> dict[str, Any]:
    """Holdout files by name. One alone is "holdout", and several take their files' names."""
    if holdout is None or isinstance(holdout, int | float):
        return {}
    if isinstance(holdout, dict) and "path" not in holdout:
        return holdout
    files = holdout if isinstance(holdout, list) else [holdout]
    named = {}
    for file in files:
        if isinstance(file, str) and "=" in file and not Path(file).exists():
            name, file = file.split("=", 1)
        else:
            name = Path(str(file.get("path") if isinstance(file, dict) else file)).stem if files[1:] else "holdout"
        if name in named:
            raise StepwiseError(f"Two holdouts are named {name!r}. Name them, as in --holdout later=later.csv.")
        named[name] = file
    return named


def _needed(formula: str, options: Options) -> NeededColumns:
    def columns(terms: Iterable[str]) -> list[str]:
        """The terms that are plain columns. The formula already names those of any other term."""
        members = (member for term in terms for member in (options.groups or {}).get(term, [term]))
        return [member.strip("`") for member in members]

    start = [] if options.start == "full" else options.start or []
    terms = [*start, *(options.include or []), *(options.signs or []), *(options.groups or [])]
    roles = options.role_columns
    if options.prepare is not None:
        return NeededColumns.of(f"{' '.join(split(formula)[0])} ~ .", also=roles)
    return NeededColumns.of(formula, also=[*columns(terms), *roles], without=columns(options.exclude or []))
