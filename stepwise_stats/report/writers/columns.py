"""The columns of a table: their widths on paper, and their decimal points in line."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from stepwise_stats.report.writers.tree import Node

LONGEST_WORD = 22
"""A longer word may be broken anywhere."""
GUTTER = 2.4
"""Between two columns, in widths of a digit, as are all the widths here."""
_NUMBER = re.compile(r"[<>+−-]?[\d,]+(\.\d+)?%?")
_MOST_SPARE = 15
"""What a column may gain beyond its text. With more, the eye loses the row on its way across."""
_FEW_ROWS, _FEWEST_ROWS = 10, 3
"""A table of few rows stays on one page. A longer one leaves at least the fewest on each."""
_FEW_LEVELS = 6
_LONG_NOTE = 36


def placed(row: Node) -> Iterator[tuple[int, Node]]:
    """Each cell, with the column in which it starts."""
    column = 0
    for cell in row.elements:
        yield column, cell
        column += cell.span


def _cells(rows: list[Node]) -> Iterator[tuple[int, Node]]:
    """Each cell that lies in one column, with that column."""
    return ((column, cell) for row in rows for column, cell in placed(row) if cell.span == 1)


def column_count(table: Node) -> int:
    return max((sum(cell.span for cell in row.elements) for row in table.rows("thead", "tbody", "tfoot")), default=1)


def numeric(table: Node) -> list[bool]:
    """Which columns are headed as numbers."""
    found = {column for column, cell in _cells(table.rows("thead")) if cell.has("num")}
    return [column in found for column in range(column_count(table))]


def is_short(node: Node) -> bool:
    """Whether a box or a section can stay on one page."""
    lines = sum(14 if part.tag == "figure" else 1 for part in node.find_all("tr", "p", "li", "figure"))
    return lines + len(node.text) / 150 <= 38


def ties(table: Node) -> list[bool]:
    """For each row of the body, whether it must share a page with the next. The last is tied to the table's notes."""
    rows = table.rows("tbody")
    whole = len(rows) <= _FEW_ROWS and len(table.text) < 1500
    tied, levels = [], _short_runs_of_levels(rows)
    for place, (row, following) in enumerate(pairwise([*rows, Node("tr")])):
        at_an_end = place < _FEWEST_ROWS - 1 or place >= len(rows) - _FEWEST_ROWS
        # Nor is the first or the last row of a group left alone.
        neighbours = rows[max(place - 1, 0) : place] + rows[place + 2 : place + 3]
        in_group = not following.has("group") and any(other.has("group") for other in neighbours)
        wanted = (
            whole or at_an_end or in_group or row.has("group") or following.has("remark") or id(following) in levels
        )
        # Rows that are whole paragraphs might not fit a page together.
        tied.append(wanted and len(row.text + following.text) < 900)
    return tied


def _short_runs_of_levels(rows: list[Node]) -> set[int]:
    """The ids of the indented rows, where they are few enough to stay with the row that they fall under."""
    grouped = groupby(rows, lambda row: any(cell.has("indent") for cell in row.elements[:1]))
    runs = (list(run) for indented, run in grouped if indented)
    return {id(row) for run in runs if len(run) <= _FEW_LEVELS for row in run}


def with_notes_below(table: Node) -> Node:
    """If the last column holds a few long notes beside figures, a copy with each on a line under its row.

    As a column they would take half the width from every row, for the sake of one.
    """
    size, head = column_count(table), table.rows("thead")
    full = [row.elements for row in table.rows("tbody") if len(row.elements) > 2 and row.elements[-1].span == 1]
    notes = [cells[-1].text for cells in full if cells[-1].text]
    beside_figures = all(cells[-2].has("num") and not cells[-1].has("num") for cells in full)
    if (
        not beside_figures
        or len(head) != 1
        or 2 * len(notes) > len(full)
        or max(map(len, notes), default=0) <= _LONG_NOTE
    ):
        return table
    table = deepcopy(table)
    for part in (part for part in table.elements if part.tag != "caption"):
        rows, part.children = part.elements, []
        for row in rows:
            part.children.append(row)
            if (last := row.elements[-1]).span > 1:
                last.attributes["colspan"] = str(last.span - 1)
                continue
            row.children = [*row.elements[:-1]]
            if last.text and part.tag == "tbody":
                look = "remark shaded" if row.has("chosen") or row.has("shaded") else "remark"
                cell = Node("td", {"class": "indent muted", "colspan": str(size - 1)}, last.children)
                part.children.append(Node("tr", {"class": look}, [cell]))
    return table


def _mark_gaps(table: Node) -> None:
    """Text that follows a right-aligned number needs air before it."""
    for row in table.rows("thead", "tbody", "tfoot"):
        for left, cell in pairwise(row.elements):
            if left.has("num") and not cell.has("num"):
                cell.attributes["class"] = f"{cell.attributes.get('class', '')} indent".strip()


def line_up(table: Node) -> None:
    _mark_gaps(table)
    if table.has("mixed"):
        return
    tails: dict[int, list[tuple[Node, str]]] = {}
    for column, cell in _cells(table.rows("tbody")):
        if cell.has("num") and (match := _NUMBER.fullmatch(cell.text)):
            tails.setdefault(column, []).append((cell, match[1] or ""))
    for cells in tails.values():
        longest = "." + "0" * (max(len(tail) for _, tail in cells) - 1)
        for cell, tail in cells:
            cell.padding = longest[len(tail) :] if longest != "." else ""


@lru_cache(maxsize=4096)
def width_of(text: str) -> float:
    """Roughly how wide a text prints."""
    narrow = sum(map(text.count, " .,:;il()[]'"))
    wide = sum(c.isupper() or c in "mw%−+<>×" for c in text)
    double = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) == "W" for c in text)
    return len(text) - 0.45 * narrow + 0.4 * wide + 1.1 * double


def fit(table: Node, room: float, widest: Callable[[str, bool], float] | None = None) -> tuple[list[float], float]:
    """Each column's share of `room`, and the factor by which the type must shrink to fit.

    `widest` measures a word, plain or bold, in the widest font that a reader's program might substitute.
    """
    size = column_count(table)
    if table.has("form"):
        return [1 / size] * size, 1
    least, wanted = [GUTTER + 1] * size, [GUTTER + 1] * size
    lengths: list[list[float]] = [[GUTTER] for _ in range(size)]
    for part, row in ((name, row) for name in ("thead", "tbody") for row in table.rows(name)):
        for column, cell in _cells([row]):
            text = "0" * 9 if cell.has("blank") else cell.text + cell.padding
            words = [word if cell.has("num") else word[:LONGEST_WORD] for word in re.split("[ \n]", text)]
            whole = max(map(width_of, text.split("\n"))) * 1.06
            unbroken = part == "tbody" and (cell.has("num") or whole < 13)
            needed = whole if unbroken else max(map(width_of, words)) * 1.1
            if widest:
                bold = (
                    part == "thead"
                    or row.has("chosen")
                    or row.has("group")
                    or bool(cell.find("strong"))
                    or cell.has("alert")
                )
                needed = max(needed, *(widest(word, bold) for word in words))
            gutter = GUTTER + 2 * cell.has("indent")
            least[column] = max(least[column], gutter + needed)
            # A long heading wraps rather than widen its column.
            whole = whole if part == "tbody" else min(whole, 16)
            wanted[column] = max(wanted[column], least[column], gutter + min(whole, 70))
            lengths[column].append(gutter + whole)
    if sum(wanted) <= room:
        spare = (room - sum(wanted)) / size
        # A table that nearly fills the page would look like a slip.
        if sum(wanted) + size * _MOST_SPARE < 0.75 * room:
            return [(width + _MOST_SPARE) / room for width in wanted], 1
        widths = [width + spare for width in wanted]
    else:
        # Before text is squeezed to a word a line, the type shrinks.
        least = [max(low, min(high, 17)) for low, high in zip(least, wanted, strict=True)]
        # What room is left goes first to each column's usual text, and only then to its longest.
        usual = np.clip([np.percentile(own, 75) for own in lengths], least, wanted)
        stages = np.array([least, usual, wanted])
        widths = [float(np.interp(room, stages.sum(axis=1), own)) for own in stages.T]
    return [width / sum(widths) for width in widths], min(1, round(room / sum(widths), 6))
