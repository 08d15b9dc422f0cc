"""A row of totals reads like any other row, and would then decide the whole fit."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwise_stats.errors import StepwiseError
from stepwise_stats.files.cells import TextColumn, flags, numbered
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
    totals, means = _labelled(text, _TOTAL), _labelled(text, _MEAN)
    for position in sorted({0, last, *totals, *means}):
        above = slice(max((at + 1 for at in totals if at < position), default=0), position)
        others = slice(1, None) if position == 0 else slice(0, position)
        if position in totals:
            says_so = position == last and _labelled(text, _JUST_TOTAL) == [last]
            found = says_so or _share(numbers, position, above) or _share(numbers, position, others)
        elif position in means:
            found = _share(numbers, position, others, mean=True) > 0.5
        else:
            # With no label to go by, chance must be ruled out.
            found = last >= 5 and _share(numbers, position, others) > 0.5
        rows += [int(columns[0].rows[position])] * bool(found)
    if rows:
        raise StepwiseError(
            f"{numbered('Row', rows)} {'hold' if rows[1:] else 'holds'} totals or averages of other rows.",
            Message("Give {} to leave them out.", options.adding("skip_rows", rows)),
        )


def _labelled(text: list[TextColumn], pattern: str) -> list[int]:
    """The rows with such a label, unless it is common enough to be an ordinary one."""
    positions: set[int] = set()
    # One search of all columns' cells, since Arrow takes a millisecond to compile such a pattern.
    cells = pa.array([cell for column in text for cell in column.distinct[0]], pa.large_string())
    ends = np.cumsum([len(column.distinct[0]) for column in text], dtype=int)
    for column, matches in zip(text, np.split(flags(pc.match_substring_regex(cells, pattern)), ends), strict=False):
        if matches.any() and len(found := np.flatnonzero(matches.take(column.distinct[1]))) <= _MOST_SUSPECTS:
            positions.update(found.tolist())
    return sorted(positions)


def _share(numbers: list[np.ndarray], position: int, span: slice, mean: bool = False) -> float:
    """The share of the row's numbers that are the sum, or the mean, of their column's span."""
    filled = [values for values in numbers if np.isfinite(values[position])]
    matches = 0
    for values in filled:
        parts = values[span]
        with np.errstate(invalid="ignore"):
            total = parts.sum(dtype=float)
        total = total if np.isfinite(total) else parts[np.isfinite(parts)].sum()
        expected = total / max(np.isfinite(parts).sum(), 1) if mean else total
        if expected and abs(values[position] - expected) <= (2e-3 if mean else 1e-5) * abs(expected):
            matches += int(np.count_nonzero(np.nan_to_num(parts)) > 2)
    return matches / max(len(filled), 1)
