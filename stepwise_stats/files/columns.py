"""Columns of text to numbers, dates, booleans or labels."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files import dates, labels, marks, numbers
from stepwise_stats.files.cells import MISSING, Cells, TextColumn, as_list, has_commas, may_hold
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.files.threads import side_by_side
from stepwise_stats.messages import Message, Setting

# A spreadsheet's errors in any language, such as #DIV/0!, and a question mark.
_NO_VALUE = r"^(?:#[¡¿]?[A-ZÄÖÜ/0]+[!?]|#NV|\?)$"


@dataclass(frozen=True)
class Converter:
    options: FileOptions
    needed: NeededColumns
    as_text: Collection[str]
    like: Mapping[str, pd.Series]
    """The model's own columns, when these are further rows for it. They are too few to show what a cell means."""
    sep: str | None
    training_marks: marks.NumberMarks
    found_marks: marks.NumberMarks
    """Filled in as columns are read."""
    ways: dict[str, set[str]]
    """For each column, what all earlier batches of the file allow: decimal marks, or something else than numbers."""
    remarks: list[tuple[Message, str]] = field(default_factory=list)
    """Each with the name of its column."""

    def convert(self, columns: list[TextColumn]) -> dict[str, Any]:
        are_long = columns and len(columns[0].rows) > 5000
        # pandas swaps the warning filters now and then, which threads could leave half undone.
        with warnings.catch_warnings():
            alone = [own for _, own in side_by_side(self._alone, columns)] if are_long else [*map(self._alone, columns)]
        found = [values for values, _ in alone]
        for own in filter(None, (own for _, own in alone)):
            self.remarks.extend(own.remarks)
            self.found_marks.update(own.found_marks)
        in_use = {mark for values in found if isinstance(values, dict) and len(values) == 1 for mark in values} - {".,"}
        converted = {}
        for column, values in zip(columns, found, strict=True):
            if isinstance(values, numbers.Readings):
                if [*values] == [","] and not self.options.decimal_mark:
                    self._note(column, "Read with decimal commas: {columns}.")
                if dates.may_be_serial_numbers(column.name, next(iter(values.values()))):
                    self._note(column, "{columns} may hold dates as serial numbers. They were read as numbers.")
                values = self._or_as_written(self._settled, column, values, in_use)
            else:
                self._require_as_before(column, {"no numbers"})
            converted[column.name] = values
        return converted

    def _alone(self, column: TextColumn) -> tuple[Any, "Converter | None"]:
        """What a column shows by itself. Its remarks are kept apart, so that their order does not depend on threads."""
        if found := self._plain(column):
            return found, None
        own = replace(self, found_marks={}, remarks=[])
        return own._or_as_written(own._other, column), own

    def _settled(self, column: TextColumn, found: numbers.Readings, in_use: set[str]) -> np.ndarray:
        known = self.training_marks.get(column.name, {}).get("decimal", "")
        values = (
            found[known] if known in found and in_use <= {known} else numbers.settle(column, found, in_use, self.sep)
        )
        mark = next(mark for mark in found if found[mark] is values)
        if mark != ".," or column.text.null_count < len(values):
            self._require_as_before(column, set(mark))
        # A column with no comma shows nothing about a later 1,234.
        if mark == "," or (mark == "." and not found.is_bare and has_commas(column.text[:1000])):
            self.found_marks.setdefault(column.name, {})["decimal"] = mark
        return values

    def _require_as_before(self, column: TextColumn, ways: set[str]) -> None:
        """The rows of earlier batches have been used, and cannot be read again in the light of these."""
        self.ways[column.name] = self.ways.get(column.name, ways) & ways
        if not self.ways[column.name]:
            raise StepwiseError(
                f"Column {column.name!r} is written in one way above row {column.rows[0]}, and in another below.",
                Message("Correct it, or give {} if only the decimal mark is in doubt.", Setting("decimal")),
            )

    def notes(self) -> list[Message]:
        """Each remark once, with all the columns that it was made of."""
        alike: dict[str, tuple[Message, list[str]]] = {}
        for remark, name in self.remarks:
            alike.setdefault(repr((remark.template, remark.values)), (remark, []))[1].append(name)
        return [
            Message(m.template, *m.values, columns=listing(map(repr, names)), text=self.options.adding("text", names))
            for m, names in alike.values()
        ]

    def _note(self, column: TextColumn, template: str, *values: Any) -> None:
        if self.needed.uses(column.name):
            self.remarks.append((Message(template, *values), column.name))

    def _or_as_written(self, read: Callable[..., Any], column: TextColumn, *more: Any) -> Any:
        try:
            return read(column, *more)
        except StepwiseError:
            if self.needed.uses(column.name):
                raise
            return column.cells.without(self.options.na).spread()

    def _plain(self, column: TextColumn) -> numbers.Readings | None:
        if column.name in self.as_text or self._known_labels(column) is not None:
            return None
        if not column.has_few_cells():
            return numbers.readings(column.text, self.options)
        cells = column.cells
        gap = pa.nulls(cells.total() < len(column.rows), pa.string())
        found = numbers.readings(pa.concat_arrays([cells.text, gap]), self.options)
        if found and self._are_codes(column, cells.without([*MISSING, *self.options.na])):
            return None
        return numbers.Readings({mark: values.take(cells.codes) for mark, values in found.items()})

    def _are_codes(self, column: TextColumn, cells: Cells) -> bool:
        return column.name not in self.like and not self.options.decimal_mark and marks.only_spell_numbers(cells)

    def _known_labels(self, column: TextColumn) -> list[str] | None:
        if column.name not in self.like or self.like[column.name].dtype.kind != "O":
            return None
        known = self.like[column.name].dropna().unique().tolist()
        return known if all(isinstance(label, str) for label in known) else None

    def _other(self, column: TextColumn) -> Any:
        written, note = column.cells.without(self.options.na), partial(self._note, column)
        if column.name in self.as_text:
            # As a category it stays a factor, even if every label spells a number.
            return pd.Categorical(written.spread())
        if (known := self._known_labels(column)) is not None:
            return labels.as_known(written, known, self.options.label_case)
        gaps = written.matching(_NO_VALUE) if may_hold(written.text, b"#", b"?") else []
        cells = written.without([*MISSING, *gaps])
        if dates.looks_like_dates(cells.first):
            values = self._dates(column, cells)
        elif (values := self._figures(column, cells, gaps)) is None:
            return labels.read(column.name, written, [gap for gap in gaps if gap != "?"], self.options, note)
        if gaps:
            note("In {columns}, {}.", labels.taken_as_missing(gaps))
        return values

    def _figures(self, column: TextColumn, cells: Cells, gaps: list[str]) -> Any:
        """The readings of numbers with a unit or gaps, or labels that could be mistaken for numbers, or None."""
        if not (found := marks.marks_of(cells, self.options)):
            return None
        signed = marks.with_minus_signs(cells)
        if signed:
            amounts = replace(column, text=pa.array(cells.spread(signed), pa.string(), from_pandas=True))
            if marks.shared_unit(marks.marks_of(amounts.cells, self.options), True) is not None:
                note = "In {columns}, numbers in brackets or with a minus after them were read as negative."
                self._note(column, note)
                return self._figures(amounts, amounts.cells, [])
        are_codes = self._are_codes(column, cells)
        if not are_codes and (unit := marks.shared_unit(found, column.name in self.like)) is not None:
            options = replace(self.options, na=[*self.options.na, *gaps], strip=[*self.options.strip, *unit])
            if readings := numbers.readings(column.text, options):
                if unit:
                    self.found_marks[column.name] = {"unit": " ".join(unit)}
                    note = "In {columns}, every cell has {}, and was read as the bare number. For labels, give {text}."
                    self._note(column, note, listing(map(repr, unit)))
                # Nobody writes $1,200 for little more than a dollar.
                is_grouped = "." in readings and {"$", "£", "Ł"} & {*unit} and any("," in cell for cell in cells)
                return numbers.Readings({".": readings["."]}) if is_grouped else readings
        if are_codes:
            note = "Kept as labels, which numbers would merge or spoil: {columns}. For numbers, give {}."
            self._note(column, note, Setting("decimal", "."))
        elif not marks.pass_for_numbers(cells, found):
            return None
        elif marks.are_bands_or_codes(cells, found):
            self._note(column, "Read as labels, since they hold bands or codes beside numbers: {columns}.")
        else:
            raise marks.doubt(column, cells, found, self.options)
        return pd.Categorical(cells.spread(), marks.in_order_of_size(cells))

    def _dates(self, column: TextColumn, cells: Cells) -> Any:
        is_needed = self.needed.needs_exact_date(column.name)
        try:
            day_first = dates.day_comes_first(column.name, cells.matching(r"^\d\d?[-/.]"), self.options.date_order)
        except StepwiseError as doubt:
            if is_needed:
                raise
            day_first = True
            self._note(column, "{} The day was taken to come first.", doubt.message)
        parsed = dates.parse_dates(pd.Index(cells.text.to_numpy(zero_copy_only=False), dtype=object), day_first)
        if not (odd := as_list(cells.text.filter(pa.array(parsed.isna())))):
            return parsed.take(cells.codes, fill_value=pd.NaT)
        if is_needed and (odd := [cell for cell in odd if not dates.lack_a_century([cell])]):
            raise marks.stray(column, odd, "dates", self.options, odd, [])
        return cells.spread()
