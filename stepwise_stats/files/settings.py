"""The options that settle how a file is read, for `read_table` and the command line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stepwise_stats.messages import Setting
from stepwise_stats.settings import (
    accepting,
    anything,
    invalid,
    is_count,
    list_of,
    readers,
    require_known,
    setting,
    settle,
    switch,
)

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_row = accepting(lambda v: is_count(v) and v, "the number of a row, counting from 1")
_words = list_of(lambda _, item: str(item), tuple)


def _separator(name: str, value: Any) -> str:
    mark = _SEPARATOR_NAMES.get(str(value), str(value))
    if len(mark.encode()) != 1 or mark in '"\r\n':
        raise invalid(name, value, "one ASCII character, 'tab' or 'space'")
    return mark


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a reader is told, where the file alone does not say. None leaves it to the file."""

    sheet: str | int | None = setting(None, anything, "The sheet of a workbook: its name, or its number from 1.")
    encoding: str | None = setting(None, anything, "The encoding of a text file, such as utf-8 or cp1250.")
    sep: str | None = setting(None, _separator, "The separator of a text file: one character, tab or space.")
    header: int | None = setting(None, _row, "The number, from 1, of the row that holds the column names.")
    skip_rows: Sequence[int] = setting(
        (), list_of(_row, tuple), "Rows to leave out, such as units or totals, by number from 1."
    )
    decimal: str | None = setting(None, [".", ","], "The decimal mark.")
    thousands: str | None = setting(None, [",", ".", " ", "'"], "The mark between thousands.")
    strip: Sequence[str] = setting((), _words, "Symbols or units to drop from numbers, such as $ or kg.")
    na: Sequence[str] = setting((), _words, "Further values that mean missing, such as none or -999.")
    text: Sequence[str] = setting((), _words, "Columns to read as labels, as they are written.")
    label_case: str | None = setting(
        None, ["merge", "keep"], "Whether labels that differ only in letter case are one or two."
    )
    date_order: str | None = setting(None, ["dmy", "mdy"], "How to read a date such as 01/02/2024.")
    value_labels: bool = setting(True, switch, "Take SPSS and Stata columns whose codes have labels as factors.")
    partitioned: bool | None = setting(
        None, switch, "Read Parquet in partitions, with Dask, so that it may be larger than memory. A folder always is."
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "FileOptions":
        """Build from keywords, naming any that is unknown."""
        require_known(given, readers(cls), "file option")
        return cls(**given)

    def __post_init__(self) -> None:
        settle(self)
        if self.decimal is not None and self.decimal == self.thousands:
            raise invalid("thousands", self.thousands, "another mark than the decimal one")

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
