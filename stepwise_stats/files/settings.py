"""The options that settle how a file is read, for `read_table` and the command line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from stepwise_stats.errors import StepwiseError, listing, suggestion
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import is_count

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _setting(default: Any, description: str, *choices: str) -> Any:
    return field(default=default, metadata={"help": description, "choices": choices})


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a reader is told, where the file alone does not say. None leaves it to the file."""

    sheet: str | int | None = _setting(None, "The sheet of a workbook: its name, or its number from 1.")
    encoding: str | None = _setting(None, "The encoding of a text file, such as utf-8 or cp1250.")
    sep: str | None = _setting(None, "The separator of a text file: one character, tab or space.")
    header: int | None = _setting(None, "The number, from 1, of the row that holds the column names.")
    skip_rows: Sequence[int] = _setting((), "Rows to leave out, such as units or totals, by number from 1.")
    decimal: str | None = _setting(None, "The decimal mark.", ".", ",")
    thousands: str | None = _setting(None, "The mark between thousands.", ",", ".", " ", "'")
    strip: Sequence[str] = _setting((), "Symbols or units to drop from numbers, such as $ or kg.")
    na: Sequence[str] = _setting((), "Further values that mean missing, such as none or -999.")
    text: Sequence[str] = _setting((), "Columns to read as labels, as they are written.")
    label_case: str | None = _setting(
        None, "Whether labels that differ only in letter case are one or two.", "merge", "keep"
    )
    date_order: str | None = _setting(None, "How to read a date such as 01/02/2024.", "dmy", "mdy")
    value_labels: bool = _setting(True, "Take SPSS and Stata columns whose codes have labels as factors.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "FileOptions":
        """Build from keywords, naming any that is unknown."""
        known = [option.name for option in fields(cls)]
        for name in given.keys() - known:
            raise StepwiseError(f"There is no file option {name!r}. {suggestion(name, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata["choices"]
            if choices and value not in (None, *choices):
                self._refuse(option.name, listing(map(repr, choices), "or"))
            if option.default == ():
                items = value if isinstance(value, list | tuple | set | range) else [value]
                settled = tuple(items if option.name == "skip_rows" else map(str, items))
                object.__setattr__(self, option.name, settled)
        if self.sep is not None:
            object.__setattr__(self, "sep", _SEPARATOR_NAMES.get(str(self.sep), str(self.sep)))
            if len(self.sep.encode()) != 1 or self.sep in '"\r\n':
                self._refuse("sep", "one ASCII character, 'tab' or 'space'")
        if self.header is not None and not (is_count(self.header) and self.header):
            self._refuse("header", "the number of a row, counting from 1")
        if not all(is_count(row) and row for row in self.skip_rows):
            self._refuse("skip_rows", "numbers of rows, counting from 1")
        if not isinstance(self.value_labels, bool):
            self._refuse("value_labels", "True or False")
        if self.decimal is not None and self.decimal == self.thousands:
            self._refuse("thousands", "another mark than the decimal one")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark, given outright or through the thousands mark."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")

    @property
    def missing_codes(self) -> list[float]:
        """The values of `na` that are numbers, so that -999 also finds -999.0."""
        return [
            float(value)
            for value in self.na
            if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-?inf", value.lower())
        ]

    def adding(self, name: str, values: Sequence[Any]) -> Setting:
        """Advice for an option that takes a list. It repeats what was given, which it would otherwise replace."""
        return Setting(name, list(dict.fromkeys([*getattr(self, name), *values])))

    def _refuse(self, name: str, expected: str) -> None:
        value = getattr(self, name)
        shown = list(value) if isinstance(value, tuple) else value
        raise StepwiseError(Message("{} is not valid. Use {}.", Setting(name, shown), expected))
