"""Finding the table in a grid: its header, and where the titles above and the remarks below end."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.files.cells import MISSING, SAMPLE_ROWS, Grid, TextColumn, blanked, flags, is_figure, numbered
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting

_MOST_REMARKS, _MOST_HEADERS, _MOST_SKIPPED = 30, 5, 20
_REMARKS, _REPEATS, _HEADINGS = "remarks below the table", "repeats of the column names", "headings within the table"


def find_table(
    grids: Iterable[Grid], options: FileOptions, needed: NeededColumns, notes: list[str | Message]
) -> Iterator[list[TextColumn]]:
    """The named columns of each of a file's grids, cut to the rows that hold data. The first has the header."""
    header, names = None, []
    left_out: dict[str, list[int]] = {why: [] for why in (_REMARKS, _REPEATS, _HEADINGS)}
    nameless: set[int] = set()
    for place, (body, following) in enumerate(pairwise(chain(_without_blank_rows(grids, options), [None]))):
        assert body is not None
        if header is None:
            header, body = _header_and_body(body, options, needed, notes)
            names = [re.sub(r"\s*[\r\n]\s*", " ", name) for name in header.records()[0]]
        body = Grid.stack([header[:0], body]) if body.table.num_columns < len(names) else body
        if following is None:
            body = _without(body, _remarks_below(body, names), left_out[_REMARKS])
        body = _without(body, _repeats_of(header, body), left_out[_REPEATS])
        body = _without(body, _headings_within(body, len(names)), left_out[_HEADINGS])
        _refuse_uneven_rows(body, names, header, options)
        if not place:
            _refuse_further_headers(body, names, options, needed)
        columns = [TextColumn(name, text, body.rows) for name, text in zip(names, body.columns, strict=False)]
        nameless |= {n for n, c in enumerate(columns, 1) if not c.name and blanked(c.text).null_count < len(body)}
        if following is None:
            notes += [f"Left out as {why}: {numbered('row', rows)}." for why, rows in left_out.items() if rows]
            notes += [f"Left out for having no name: {numbered('column', sorted(nameless))}."] * bool(nameless)
        yield [column for column in columns if column.name]


def _without_blank_rows(grids: Iterable[Grid], options: FileOptions) -> Iterator[Grid]:
    """And without those that are to be skipped."""
    end, is_empty = 0, True
    for grid in grids:
        end += len(grid)
        if len(grid := grid.without(grid.blank_rows() | np.isin(grid.rows, options.skip_rows))):
            is_empty = False
            yield grid
    if beyond := [row for row in options.skip_rows if row > end]:
        raise StepwiseError(Message("{} is past the end, which is row {}.", Setting("skip_rows", beyond), end))
    if is_empty:
        raise StepwiseError("It is empty.")


def _header_and_body(
    grid: Grid, options: FileOptions, needed: NeededColumns, notes: list[str | Message]
) -> tuple[Grid, Grid]:
    if options.header and options.header not in grid.rows:
        raise StepwiseError(Message("{} is empty, skipped or past the end.", Setting("header", options.header)))
    at = int(np.searchsorted(grid.rows, options.header)) if options.header else _header(grid, needed)
    if at + 1 == len(grid):
        raise StepwiseError(f"It has column names in row {grid.rows[at]}, but no rows of data below them.")
    if at:
        notes.append(f"The column names were taken from row {grid.rows[at]}, and the rows above left out.")
    return grid[at : at + 1], grid[at + 1 :]


def _without(body: Grid, unwanted: np.ndarray, left_out: list[int]) -> Grid:
    left_out += body.rows[unwanted].tolist()
    return body.without(unwanted)


def _repeats_of(header: Grid, body: Grid) -> np.ndarray:
    """Files that were joined end to end each bring their row of names."""
    named = [at for at, name in enumerate(header.columns) if not name.null_count]
    repeats = np.full(len(body), len(named) > 1)
    for at in named:
        if not repeats.any():
            break
        repeats &= flags(pc.equal(body.table[at], header.table[at][0]))
    return repeats & ~repeats.all()


def _header(grid: Grid, needed: NeededColumns) -> int:
    records = grid.top()
    at = _first_full_row(records)
    hits = [needed.count_in(record) for record in records[: at + 30]]
    for position in sorted(range(len(hits)), key=lambda position: -hits[position]):
        if hits[position] > hits[at] and not _is_data(records, position, needed):
            return position
    if not hits[at] and _is_data(records, at, needed) and not _counts_up(records[at]):
        raise StepwiseError(
            f"Row {grid.rows[at]} should hold the column names, but looks like data.",
            Message("Add a row of names, or say which row has them, as in {}.", Setting("header", int(grid.rows[at]))),
        )
    return at


def _first_full_row(records: list[list[str]]) -> int:
    """Titles are narrower than the table. Only the first column may lack a name, as row labels do."""
    filled = np.array([[bool(cell) for cell in record] for record in records])
    usual = np.flatnonzero(filled.sum(axis=0) * 2 >= len(records))
    if len(usual) < 2:  # the titles outnumber the rows of a tiny table
        usual = np.flatnonzero(filled[filled.sum(axis=1).argmax()])
    at = int(filled[:, usual[len(usual) > 2 :]].sum(axis=1).argmax())
    above = [cell for cell in records[at - 1] if cell] if at else []
    header_has_a_gap = len(above) * 2 > len(usual) and not any(map(is_figure, above))
    return at - 1 if header_has_a_gap and any(map(is_figure, records[at])) else at


def _is_data(records: list[list[str]], position: int, needed: NeededColumns) -> bool:
    """Whether most of a row's cells are figures, or labels that come again below."""
    cells = [(at, cell) for at, cell in enumerate(records[position]) if cell]
    like_data = sum(
        cell not in needed.named and (is_figure(cell) or any(r[at] == cell for r in records[position + 1 :]))
        for at, cell in cells
    )
    repeated_header = records[position] in records[position + 1 :] and not any(is_figure(c) for _, c in cells)
    return like_data * 2 > len(cells) and not repeated_header


def _counts_up(record: list[str]) -> bool:
    """Whether the figures in a row are consecutive, as years or question numbers are."""
    figures = [cell for cell in record if is_figure(cell)]
    if len(figures) < 2 or not all(cell.isdecimal() for cell in figures):
        return False
    return all(int(after) - int(before) == 1 for before, after in pairwise(figures))


def _remarks_below(body: Grid, names: list[str]) -> np.ndarray:
    """The last rows that are remarks: mostly empty, and opening with words that no row above has."""
    width, count = sum(map(bool, names)), 0
    tail = body.rows[-_MOST_REMARKS:]
    set_apart = np.cumsum(np.diff(tail, prepend=tail[0]) > 1) > 0
    for position in range(-1, -1 - len(tail), -1):
        cells = [(at, cell) for at, cell in enumerate(body[position : position + 1 or None].records()[0]) if cell]
        at, opening = cells[0]
        has_figures = any(is_figure(cell) for _, cell in cells)
        if len(cells) * 2 > width or is_figure(opening) or opening in MISSING or count + 1 == len(body):
            break
        if has_figures and not (set_apart[position] and len(cells) <= 2):
            break
        if pc.sum(pc.equal(blanked(body.columns[at]), opening)).as_py() > 1:
            break
        count += 1
    return np.arange(len(body)) >= len(body) - count


def _headings_within(body: Grid, width: int) -> np.ndarray:
    """A line of words after a blank one, in a table too wide for it to be a row."""
    found = (body.fields == 1) & (np.diff(body.rows, prepend=body.rows[0]) > 1) & (width > 2)
    return found & flags(pc.match_substring_regex(body.columns[0], r"^\pL[^;\t|]* [^;\t|]*$")) if found.any() else found


def _refuse_further_headers(body: Grid, names: list[str], options: FileOptions, needed: NeededColumns) -> None:
    """Rows of questions or units below the names have words where the rows after them have figures."""
    records, missing = body.top(), {"", "?", *MISSING, *options.na}
    columns = [cells for name, *cells in zip(names, *records, strict=True) if name not in options.text]
    numeric = [cells for cells in columns if is_figure(cells[-1]) and cells[0] not in cells[1:]]
    count = 0
    for row in zip(*numeric, strict=True):
        if any(map(is_figure, row)) or sum(cell not in missing for cell in row) <= max(1, len(row) / 2):
            break
        count += 1
    spoilt = (name for name, cell in zip(names, records[0], strict=True) if cell not in missing)
    if 0 < count <= _MOST_HEADERS and any(map(needed.uses, spoilt)):
        rows = body.rows[:count].tolist()
        raise StepwiseError(
            f"There are words where the table has numbers in {numbered('row', rows)}, as in further rows of a header.",
            Message("Give {} to leave out such questions or units.", options.adding("skip_rows", rows)),
        )


def _refuse_uneven_rows(body: Grid, names: list[str], header: Grid, options: FileOptions) -> None:
    """A row with a field too many or too few has values under the wrong names."""
    named = max(at for at, name in enumerate(names, 1) if name)
    uneven = body.fields < named
    usual = max(named, min(header.fields[0], Counter(body.fields[:SAMPLE_ROWS]).most_common(1)[0][0]))
    uneven |= ~body.blank_rows(usual)
    if uneven.any():
        row, fields = body.rows[uneven.argmax()], body.fields[uneven.argmax()]
        remedy = "Quote any value that holds the separator" if fields > named else "Complete the row"
        skip = options.adding("skip_rows", body.rows[uneven].tolist())
        way = Message("give {}", skip) if uneven.sum() <= _MOST_SKIPPED else Message("give another {}", Setting("sep"))
        raise StepwiseError(
            f"Row {row} has {counted(fields, 'field')}, but the header in row {header.rows[0]} has {named}.",
            Message("{}, or {}.", remedy, way),
        )
