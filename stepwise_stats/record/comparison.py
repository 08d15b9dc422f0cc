"""The first way in which a rerun differs from its record."""

import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.errors import StepwiseError, StepwiseWarning
from stepwise_stats.record.contents import Contents
from stepwise_stats.record.migration import ROBUST_TESTS, corrections, has_earlier_tests
from stepwise_stats.record.writing import versions

_TOLERANCE = 1e-6
# Wording may change between releases.
_NOT_COMPARED = ("note", "coefficient")
_OF_TESTS = ("statistic", "pvalue", "std_error", "ci_low", "ci_high")


def require_same_run(record: Contents, assessment: Assessment) -> None:
    """Warns, and does not raise, if only the tests differ and a correction explains that."""
    selection = assessment.selection
    if (difference := next(_differences(record, assessment, _NOT_COMPARED), None)) is None:
        return
    if has_earlier_tests(record.version, selection):
        others = (*_NOT_COMPARED, *_OF_TESTS, *["score"] * selection.options.by_pvalue)
        if (beyond_tests := next(_differences(record, assessment, others), None)) is None:
            fact = (
                "The rerun has the record's steps, terms and estimates, but other p-values and intervals. "
                f"The record is from before a correction: {ROBUST_TESTS}."
            )
            return warnings.warn(StepwiseWarning(fact, "Quote those of the rerun."), stacklevel=3)
        difference = beyond_tests
    now = versions()
    moved = [f"{name} {was} (now {now[name]})" for name, was in record.versions.items() if now.get(name, was) != was]
    hint = f" It was recorded with {', '.join(moved)}." if moved else ""
    if causes := corrections(record.version, selection):
        hint = (
            f" The record is from before a correction that changes such figures: {'; '.join(causes)}. It still "
            "opens with load(); run the search again for the corrected ones."
        )
    raise StepwiseError(f"The rerun differs from the record: {difference}.{hint}")


def _differences(record: Contents, assessment: Assessment, ignored: Collection[str]) -> Iterator[str]:
    selection = assessment.selection
    if selection.nobs != record.nobs:
        yield f"it used {selection.nobs:,} rows, not {record.nobs:,}"
    yield from _table_differences("steps", record.steps, assessment.steps, ignored)
    yield from _table_differences("candidates", record.candidates, selection.candidates, ignored)
    if selection.selected != record.selected:
        yield f"it selected {selection.selected}, not {record.selected}"
    recorded, found = (
        table.reset_index(names="coefficient") for table in (record.coefficients, selection.coefficients)
    )
    # Separation leaves an estimate wherever the iterations stopped.
    finite = ~selection.final.diverging
    if len(recorded) == len(found):
        recorded, found = recorded[finite], found[finite]
    yield from _table_differences("coefficients", recorded, found, ignored)


def _table_differences(
    name: str, recorded: pd.DataFrame, found: pd.DataFrame, ignored: Collection[str]
) -> Iterator[str]:
    shared = min(len(recorded), len(found))
    if absent := [column for column in recorded if column not in found]:
        yield f"its {name} lack the column {absent[0]!r}"
    first: list[tuple[int, str]] = []
    for column in (column for column in recorded if column not in ignored):
        was, now = recorded[column].to_numpy()[:shared], found[column].to_numpy()[:shared]
        if was.dtype.kind == now.dtype.kind == "f":
            floor = _TOLERANCE * {"statistic": 1, "pvalue": 100}.get(column, 0)
            if "std_error" in found and column in ("estimate", "ci_low", "ci_high"):
                floor = _TOLERANCE * np.nan_to_num(found["std_error"].to_numpy()[:shared])
            same = np.isclose(now, was, rtol=_TOLERANCE, atol=floor + 1e-12 * (name != "coefficients"), equal_nan=True)
        else:
            same = was == now
        if not same.all():
            row = int(np.argmin(same))
            where = f"step {found['step'].iloc[row]}" if "step" in found else found["coefficient"].iloc[row]
            first.append((row, f"in {name} at {where}, {column} is {now[row]}, not {was[row]}"))
    if first:
        yield min(first, key=lambda item: item[0])[1]
    if len(recorded) != len(found):
        yield f"its {name} have {len(found):,} rows, not {len(recorded):,}"
