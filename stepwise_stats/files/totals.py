"""A row of totals reads like any other row, and would then decide the whole fit."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import Cells, TextColumn, flags, numbered
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.messages import Message

_WORD = "(?:(?:sub|grand )?total[es]?|sum|summe|gesamt|totaal|итого|合計|合计|합계)"
_TOTAL = rf"(?i)(?:^|\PL){_WORD}(?:\PL|$)"
_JUST_TOTAL = rf"(?i)^\PL*{_WORD}[\s:]*$"
_MEAN = r"(?i)^(?:mean|average|avg)\b"
_MOST_SUSPECTS = 50


def refuse_totals(converted: dict[str, Any], columns: list[TextColumn], options: FileOptions) -> None:
    """Stop at the rows that sum others, or at the last if it calls itself a total."""
    numbers = [np.asarray(values) for values in converted.values() if values.dtype.kind in "if"][:_MOST_SUSPECTS]
    if not numbers or len(columns[0].rows) < 3:
        return
    last, rows = len(columns[0].rows) - 1, []
    text = [column for column in columns if column.name not in converted or converted[column.name].dtype.kind == "O"]
    suspects = _suspects(text)
    totals, means = _labelled(suspects, _TOTAL), _labelled(suspects, _MEAN)
    for position in sorted({0, last, *totals, *means}):
        above = slice(max((at + 1 for at in totals if at < position), default=0), position)
        others = slice(1, None) if position == 0 else slice(0, position)
        if position in totals:
            says_so = position == last and _labelled(suspects, _JUST_TOTAL) == [last]
            found = says_so or _matches(numbers, position, above) or _matches(numbers, position, others)
        elif position in means:
            found = _matches(numbers, position, others, 0.5, mean=True)
        else:
            # With no label to go by, chance must be ruled out.
            found = last >= 5 and _matches(numbers, position, others, 0.5)
        rows += [int(columns[0].rows[position])] * found
    if rows:
        raise StepwiseError(
            f"{numbered('Row', rows)} {'hold' if rows[1:] else 'holds'} totals or averages of other rows.",
            Message("Give {} to leave them out.", options.adding("skip_rows", rows)),
        )


def _suspects(text: list[TextColumn]) -> list[Cells]:
    """The columns with any such label. One search of them all, since Arrow takes a millisecond to compile it."""
    cells = pa.chunked_array([column.cells.text for column in text], pa.string()).cast(pa.large_string())
    found = flags(pc.match_substring_regex(cells.combine_chunks(), f"{_TOTAL}|{_MEAN}"))
    ends = np.cumsum([len(column.cells) for column in text], dtype=int)
    return [column.cells for column, own in zip(text, np.split(found, ends), strict=False) if own.any()]


def _labelled(columns: list[Cells], pattern: str) -> list[int]:
    """The rows with such a label, unless it is common enough to be an ordinary one."""
    found = (np.flatnonzero(cells.rows_with(cells.matching(pattern))).tolist() for cells in columns)
    return sorted({position for own in found if len(own) <= _MOST_SUSPECTS for position in own})


def _matches(numbers: list[np.ndarray], position: int, span: slice, share: float = 0, mean: bool = False) -> bool:
    """Whether more than a share of the row's numbers are the sum, or the mean, of their column's span."""
    filled = [values for values in numbers if np.isfinite(values[position])]
    lacking = int(share * len(filled)) + 1
    for tried, values in enumerate(filled):
        if not 0 < lacking <= len(filled) - tried:
            break
        parts = values[span]
        with np.errstate(invalid="ignore"):
            total = parts.sum(dtype=float)
        total = total if np.isfinite(total) else parts.sum(where=np.isfinite(parts))
        expected = total / max(np.isfinite(parts).sum(), 1) if mean else total
        if expected and abs(values[position] - expected) <= (2e-3 if mean else 1e-5) * abs(expected):
            lacking -= int(np.count_nonzero(np.nan_to_num(parts)) > 2)
    return not lacking
