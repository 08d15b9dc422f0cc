"""Columns of text to numbers, dates, booleans or labels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files import dates, labels, numbers
from stepwise_stats.files.cells import Column, blanked, tidy
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.files.wanted import Wanted


@dataclass(frozen=True)
class Converter:
    options: FileOptions
    wanted: Wanted
    notes: list[str]
    known_labels: dict[str, list[str]]
    """The labels of each column that the model's own data had, when these are further rows for it."""
    sep: str | None = None

    def convert(self, columns: list[Column]) -> dict[str, Any]:
        as_labels = {*self.options.text, *self.known_labels}
        # Arrow releases the interpreter's lock, so the columns are parsed side by side.
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = list(pool.map(lambda c: {} if c.name in as_labels else numbers.readings(c, self.options), columns))
        in_use = numbers.marks_in_use(found)
        converted = {}
        for column, readings in zip(columns, found, strict=True):
            said = len(self.notes)
            try:
                converted[column.name] = (
                    numbers.settle(column, readings, in_use, self.sep) if readings else self._other(column)
                )
            except StepwiseError:
                if self.wanted.uses(column.name):
                    raise
                converted[column.name] = self._as_written(column)
            if readings and dates.may_be_serial_numbers(column.name, converted[column.name]):
                self.notes.append(f"{column.name!r} may hold dates as serial numbers. They were read as numbers.")
            if not self.wanted.uses(column.name):
                del self.notes[said:]
        if "," in in_use and not self.options.decimal_mark:
            with_commas = [c.name for c, readings in zip(columns, found, strict=True) if [*readings] == [","]]
            self.notes.append(f"Read with decimal commas: {listing(map(repr, with_commas))}.")
        return converted

    def _other(self, column: Column) -> Any:
        if column.name in self.options.text:
            # As a category it stays a factor, even if every label spells a number.
            return pd.Categorical(self._as_written(column))
        codes, names = self._coded(column)
        if column.name in self.known_labels:
            return _spread(self._as_known(names, self.known_labels[column.name]), codes)
        present = names.dropna().unique()
        if dates.looks_like_dates(present.difference(labels.MISSING, sort=False)):
            return self._dates(column, codes, names.where(~names.isin(labels.MISSING)))
        numbers.refuse_spoilt_numbers(column, pa.array(present, pa.string()), self.options)
        names = names.where(~names.isin(labels.missing_markers(column.name, present, self.notes)))
        if len(present) < 20 and (folded := names.str.casefold()).dropna().isin(["true", "false"]).all():
            values = pd.array(folded.map({"true": True, "false": False}), "boolean").take(codes)
            return values if values.isna().any() else values.to_numpy(bool)
        counts = pd.Series(np.bincount(codes, minlength=len(names))).groupby(names, sort=False).sum()
        merged = labels.respellings(column.name, counts, self.options.label_case, self.notes)
        return _spread(names.map(lambda name: merged.get(name, name)) if merged else names, codes)

    def _as_written(self, column: Column) -> Any:
        codes, names = self._coded(column)
        return _spread(names, codes)

    def _coded(self, column: Column) -> tuple[np.ndarray, pd.Index]:
        """Each row's position among the distinct cells, and those cells: tidied, or NaN where missing."""
        distinct = column.text.unique()
        cells = blanked(distinct).fill_null("").to_numpy(zero_copy_only=False)
        names = pd.Index([cell if cell.isascii() else tidy(cell) for cell in cells], dtype=object)
        return np.asarray(pc.index_in(column.text, distinct)), names.where(~names.isin(["", *self.options.na]))

    def _as_known(self, names: pd.Index, known: list[str]) -> pd.Index:
        """New rows are too few to show what NA or a spelling means, so the model's own data decides."""
        keys = pd.Series(known, index=[labels.label_key(label) for label in known], dtype=object)
        by_key = {} if self.options.label_case == "keep" else keys[~keys.index.duplicated(False)].to_dict()
        exact = dict.fromkeys(labels.MISSING, np.nan) | {label: label for label in known}
        return names.map(lambda n: exact.get(n, by_key.get(labels.label_key(n), n)), na_action="ignore")

    def _dates(self, column: Column, codes: np.ndarray, names: pd.Index) -> Any:
        try:
            day_first = dates.day_comes_first(column.name, names.dropna(), self.options.date_order)
        except StepwiseError as doubt:
            if self.wanted.needs_exact_date(column.name):
                raise
            day_first = True
            self.notes.append(f"{doubt} The day was taken to come first.")
        parsed = dates.parse_dates(names.fillna(""), day_first)
        if (stray := (parsed.isna() & names.notna())[codes]).any():
            raise StepwiseError(
                f"{column.cite(stray)}, among dates. Correct it; or give na=[{names[codes[stray.argmax()]]!r}] "
                f"if it means missing, skip_rows=[{column.rows[stray.argmax()]}] if the row is no data, "
                f"or text=[{column.name!r}] if the column holds labels."
            )
        return parsed.take(codes)


def _spread(names: pd.Index, codes: np.ndarray) -> Any:
    """One label a row, in the type that this version of pandas gives to text."""
    return pd.Series(names.tolist()).array.take(codes)
