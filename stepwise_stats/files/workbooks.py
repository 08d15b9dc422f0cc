"""Excel and OpenDocument workbooks, to a grid of text."""

import datetime
import io
import re
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from stepwise_stats.errors import StepwiseError, listing, suggestion
from stepwise_stats.files.cells import SAMPLE_ROWS, Grid
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting

Rows = list[list[Any]]
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(content: bytes, options: FileOptions, needed: NeededColumns) -> tuple[Grid, str]:
    """The cells of the one sheet that holds the table, and that sheet's name."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = _visible(book) if options.sheet is None else [_named(book.sheet_names, options.sheet)]
        # OpenDocument's reader cannot list merged cells.
        merges = b"opendocument" not in content[:100]
        sheets = {name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges) for name in names}
    except CalamineError as error:
        raise StepwiseError(
            f"It cannot be opened as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from error
    name = _holding_the_table(sheets, needed)
    mark = options.decimal_mark or "."
    return Grid.of([[_spelt(cell, mark) for cell in row] for row in sheets[name]]), name


def _visible(book: Any) -> list[str]:
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]


def _named(names: list[str], sheet: str | int) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = {name.strip().casefold(): name for name in names} | {name: name for name in names}
    found = known.get(sheet) if isinstance(sheet, str) else numbered.get(str(sheet))
    found = found or known.get(str(sheet).strip().casefold()) or numbered.get(str(sheet))
    if found is None:
        raise StepwiseError(f"It has no sheet {sheet!r}. {suggestion(sheet, names)}")
    return found


def _rows(sheet: Any, merges: bool) -> Rows:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows its value beside every row, but stores it in the first alone.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _holding_the_table(sheets: dict[str, Rows], needed: NeededColumns) -> str:
    def promise(rows: Rows) -> tuple[int, bool, bool]:
        top = [[str(cell) for cell in row if cell != ""] for row in rows[:SAMPLE_ROWS]]
        is_table = sum(len(cells) > 1 for cells in top) > 1
        return max(map(needed.count_in, top), default=0), is_table, any(top)

    promises = {name: promise(rows) for name, rows in sheets.items()}
    best = max(promises.values(), default=None)
    if best is None or not any(best):
        raise StepwiseError("It is empty.")
    names = [name for name, value in promises.items() if value == best]
    if len(names) > 1:
        raise StepwiseError(
            f"The sheets {listing(map(repr, names))} all hold data.",
            Message("Choose one, as in {}.", Setting("sheet", names[0])),
        )
    return names[0]


def _spelt(cell: Any, decimal: str) -> str:
    """A cell as text that reads back as exactly the same value."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        text = repr(cell)
        return (f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text).replace(".", decimal)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
