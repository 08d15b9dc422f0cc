"""The columns of a table: their widths on paper, and their decimal points in line."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from stepwise_stats.report.writers.tree import Node

LONGEST_WORD = 22
"""A longer word may be broken anywhere."""
GUTTER = 2.4
"""Between two columns, in widths of a digit, as are all the widths here."""
_NUMBER = re.compile(r"[<>+−-]?[\d,]+(\.\d+)?%?")
_MOST_SPARE = 15
"""What a column may gain beyond its text. With more, the eye loses the row on its way across."""


def _cells(rows: list[Node]) -> Iterator[tuple[int, Node]]:
    """Each cell that lies in one column, with that column."""
    for row in rows:
        column = 0
        for cell in row.elements:
            if cell.span == 1:
                yield column, cell
            column += cell.span


def column_count(table: Node) -> int:
    return max((sum(cell.span for cell in row.elements) for row in table.find_all("tr")), default=1)


def is_short(node: Node) -> bool:
    """Whether a table should stay on one page, or whether a box or a section can."""
    lines = sum(1 for _ in node.find_all("tr", "p", "li")) + len(node.text) / 150
    return lines <= (18 if node.tag == "table" else 38)


def _mark_gaps(table: Node) -> None:
    """Text that follows a right-aligned number needs air before it."""
    for row in table.find_all("tr"):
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


def width_of(text: str) -> float:
    """Roughly how wide a text prints."""
    narrow = sum(map(text.count, " .,:;il()[]'"))
    wide = sum(c.isupper() or c in "mw%−+<>×" for c in text)
    double = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) == "W" for c in text)
    return len(text) - 0.45 * narrow + 0.4 * wide + 1.1 * double


def fit(table: Node, room: float, leeway: float = 1) -> tuple[list[float], float]:
    """Each column's share of `room`, and the factor by which the type must shrink to fit.

    What must not break gets `leeway` times its width, for a reader whose program substitutes a wider font.
    """
    size = column_count(table)
    if table.has("form"):
        return [1 / size] * size, 1
    least, wanted = [GUTTER + 1] * size, [GUTTER + 1] * size
    for part in ("thead", "tbody"):
        for column, cell in _cells(table.rows(part)):
            text = "0" * 9 if cell.has("blank") else cell.text + cell.padding
            whole = max(map(width_of, text.split("\n"))) * 1.06
            word = max((width_of(word[:LONGEST_WORD]) for word in text.split(" ")), default=0) * 1.1
            unbroken = part == "tbody" and (cell.has("num") or whole < 13)
            gutter = GUTTER + 2 * cell.has("indent")
            least[column] = max(least[column], gutter + leeway * (whole if unbroken else word))
            # A long heading wraps rather than widen its column.
            whole = whole if part == "tbody" else min(whole, 16)
            wanted[column] = max(wanted[column], least[column], gutter + min(whole, 70))
    if sum(wanted) <= room:
        spare = (room - sum(wanted)) / size
        if spare > _MOST_SPARE * 1.3:
            return [(width + _MOST_SPARE) / room for width in wanted], 1
        widths = [width + spare for width in wanted]
    else:
        # Before text is squeezed to a word a line, the type shrinks.
        least = [max(low, min(high, 17)) for low, high in zip(least, wanted, strict=True)]
        given = max(0, room - sum(least)) / max(sum(wanted) - sum(least), 1e-9)
        widths = [low + given * (high - low) for low, high in zip(least, wanted, strict=True)]
    return [width / sum(widths) for width in widths], min(1, room / sum(widths))
