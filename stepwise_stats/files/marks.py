"""Cells that are more than a number: 12% and $5 are numbers, 3+ and AB 5000 are labels, and a stray word is a doubt."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.cells import Cells, TextColumn, as_list
from stepwise_stats.files.numbers import is_number
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message, Setting, joined

Marks = dict[str, tuple[str, ...] | None]
"""What stands around each cell's number. None where a cell is not one number."""
NumberMarks = dict[str, dict[str, str]]
"""By column: the `unit` that its numbers were read without, and the `decimal` mark that its cells showed."""

# Ł is how £ reads when a file with no other accent is taken for cp1250.
_MONEY = r"(?:[A-Z]{0,2}\$|[¢-¥Ł฿\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR)"
# The xx of 860xx hides digits, and a minus is no mark to drop.
_MARKED = re.compile(rf"[-+−]?({_MONEY}|[<>≤≥~]=?)?\s?([-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?)(?!xx|XX)([^-\d.,]\D*)?")
_MONEY_OR_SHARE = re.compile(rf"{_MONEY}|[%‰]")
_BOUND = r"[<>≤≥+]|\b(?:or|and|to|over|under|plus)\b|more|less"
_BAND = re.compile(rf"(?=.*\d).*(?:(?i:{_BOUND})|\d\s?[-–]\s?\D?\d|\d[A-Z]$)")
_CODE = re.compile(r"[A-Z][^a-z]*\d|[a-z]+-?\d")
_FEW, _MOST_BANDS, _MOST_CODES = 10, 20, 50


def marks_of(cells: Cells, options: FileOptions) -> Marks:
    """Empty if a sample shows that the cells are words."""
    stripped = re.compile("|".join(map(re.escape, sorted(options.strip, key=len, reverse=True))))

    def around(cell: str) -> tuple[str, ...] | None:
        cell = stripped.sub("", cell).strip() if options.strip else cell
        if is_number(cell):
            return ()
        parts = _MARKED.fullmatch(cell)
        return tuple(mark.strip() for mark in parts.group(1, 3) if mark) if parts and is_number(parts[2]) else None

    sample = as_list(cells.text[:: len(cells) // 1000 + 1])
    return {cell: around(cell) for cell in cells} if any(around(cell) is not None for cell in sample) else {}


def with_minus_signs(cells: Cells) -> dict[str, str]:
    """An account's (5) or 5-, each to its -5. Empty unless they stand among many other amounts."""
    signed = {cell: re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell) for cell in cells if cell[-1] in ")-"}
    return signed if _MOST_BANDS < len(cells) > len(signed) else {}


def shared_unit(marks: Marks, is_numeric: bool) -> tuple[str, ...] | None:
    """The mark that every cell has, if it is a unit. A letter joined to a few values, as in 4G and 5G, is none."""
    cell, unit = next(iter(marks.items()), ("", None))
    if unit is None or len(set(marks.values())) > 1 or re.search(_BOUND, " ".join(unit)):
        return None
    words = [mark for mark in unit if not _MONEY_OR_SHARE.match(mark)]
    is_code = words and re.search(r"\d[^\W\d]", cell) and len(marks) <= _FEW and not is_numeric
    return None if is_code or not all(re.match(r"[\w°]", word) for word in words) else unit


def number_marks(table: Any) -> NumberMarks:
    """Of a table that was read from a file."""
    return getattr(table, "attrs", {}).get("number_marks", {})


def require_same_units(new: NumberMarks, training: NumberMarks, columns: Collection[str]) -> None:
    """Bare numbers are taken to be in the unit of training. Those with another mark are not."""

    def key(unit: str) -> str:
        return re.sub(r"[^\W\d]{3,}", lambda word: word[0].lower().removesuffix("s"), unit).replace("Ł", "£")

    for name in columns:
        unit, known = (own.get(name, {}).get("unit", "") for own in (new, training))
        if unit and key(unit) != key(known):
            had = repr(known) if known else "no mark"
            raise StepwiseError(
                f"Column {name!r} holds numbers with {unit!r}, but had {had} in training.",
                Message(
                    "Convert them in the file, or read it with {} if they mean the same.",
                    Setting("strip", unit.split()),
                ),
            )


def pass_for_numbers(cells: Cells, marks: Marks) -> bool:
    """Whether most are numbers, bare or with a few marks. A few values with words serve well as labels."""
    symbols = {symbol for found in marks.values() for symbol in found or ()}
    are_units = any(map(_MONEY_OR_SHARE.match, symbols)) or (len(cells) > _FEW and len(symbols) <= 3)
    figures = [cell for cell, found in marks.items() if found == () or (found and are_units)]
    return sum(map(cells.__getitem__, figures)) * 2 >= cells.total() or len(figures) * 2 > len(cells)


def are_bands_or_codes(cells: Cells, marks: Marks) -> bool:
    """0, 1, 2, 3+ again and again; or tickets, some of which have letters."""
    odd = [cell for cell, found in marks.items() if found != ()]
    if len(cells) <= _MOST_BANDS and any(cells[cell] > 1 and _BAND.match(cell) for cell in odd):
        return True
    return sum(marks[cell] is None and bool(_CODE.match(cell)) for cell in odd) > max(1, len(odd) / 2)


def only_spell_numbers(cells: Cells) -> bool:
    """Whether a few labels that repeat would be spoilt as numbers: 1.1 and 1.10, 01 and 1, or 1E1 and 2E1.

    Uneven typing shows itself in a spelling that occurs once, or in whole numbers and halves such as 2.0 and 1.50.
    """
    if len(cells) > _MOST_CODES or not all(is_number(cell, ".") for cell in cells):
        return False
    if all(re.fullmatch(r"\d+E\d+", cell) for cell in cells) and len({cell.split("E")[0] for cell in cells}) > 1:
        return min(cells.values()) > 1
    spellings = defaultdict(list)
    for cell in cells:
        if re.fullmatch(r"\d+(?:\.\d+|[eE]\d+)?", cell):
            spellings[float(cell)].append(cell)
    twins = [cell for alike in spellings.values() if len(alike) > 1 for cell in alike]
    return bool(twins) and all(cells[cell] > 1 and not re.search(r"\.[05]0*$", cell) for cell in twins)


def in_order_of_size(cells: Cells) -> list[str]:
    """< 1 year, 1 year, 2 years, 10+ years; and then the words."""

    def size(cell: str) -> tuple[float, bool, str]:
        number = re.search(r"(?:^-)?\d+(?:\.\d+)?", cell.replace(",", ""))
        return float(number[0] if number else "inf"), not re.match(r"(?i)[<≤]|under|less", cell), cell

    return sorted(cells, key=size)


def doubt(column: TextColumn, cells: Cells, marks: Marks, options: FileOptions) -> StepwiseError:
    """Why a column that passes for numbers cannot be read as such, with each way out that would work."""
    usual = Counter(found for found in marks.values() if found is not None).most_common(1)[0][0]
    odd = [cell for cell in cells if marks[cell] != usual]
    symbols = list(dict.fromkeys(symbol for found in marks.values() for symbol in found or ()))
    if odd or symbols:
        words = [cell for cell in cells if marks[cell] is None]
        among = f"numbers with {listing(map(repr, usual))}" if usual else "numbers"
        return stray(column, odd or list(cells), among, options, words, symbols if odd != words or not odd else [])
    mark = options.decimal_mark or max(".,", key=lambda mark: sum(cells[c] for c in cells if is_number(c, mark)))
    return StepwiseError(
        f"{column.cite(cells.rows_with([c for c in cells if not is_number(c, mark)]))}, "
        f"but the decimal mark is {mark!r}.",
        Message("Write all its numbers with one mark, or give {} for labels.", options.adding("text", [column.name])),
    )


def stray(
    column: TextColumn, odd: list[str], among: str, options: FileOptions, words: list[str], symbols: list[str]
) -> StepwiseError:
    """A cell with a digit may be a class or a bound, so it is never offered as missing."""
    where, ways = column.cells.rows_with(odd), []
    as_numbers = [Message("{} for the bare, unscaled numbers", options.adding("strip", symbols))] * bool(symbols)
    as_numbers += [Message("{} for missing values", options.adding("na", words))] * bool(words)
    if len(words) <= _MOST_BANDS and not any(re.search(r"\d", word) for word in words):
        ways.append(joined(as_numbers, "with"))
    if where.sum() <= _FEW and not symbols and column.can_skip_rows:
        rows = options.adding("skip_rows", column.rows[where].tolist())
        ways.append(Message("{} if that is no data", rows))
    ways.append(Message("{} if the column holds labels", options.adding("text", [column.name])))
    return StepwiseError(
        f"{column.cite(where)}, among {among}.", Message("Correct it, or give {}.", joined(ways, "or"))
    )
