"""The option `holdout`: tables that are given, or a fraction of the rows."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.columns import Column, Table
from stepwise_stats.features.copies import find_copies, kept_together
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import RowSet
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.features.timing import last_rows
from stepwise_stats.files.frames import as_frame
from stepwise_stats.files.marks import NumberMarks, number_marks, require_same_units
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options


def is_fraction(holdout: Any) -> bool:
    return isinstance(holdout, float | np.floating)


def named_holdouts(holdout: Any) -> dict[str, pd.DataFrame]:
    return {name: as_frame(sample) for name, sample in by_name(holdout).items()}


def by_name(holdout: Any) -> dict[str, Any]:
    """The tables as they were given."""
    given = {} if holdout is None or is_fraction(holdout) else holdout
    return {str(name): table for name, table in given.items()} if isinstance(given, Mapping) else {"holdout": given}


def set_aside(
    source: Mapping[str, pd.Series],
    columns: Mapping[ColumnRef, Column],
    rows: RowSet,
    y: np.ndarray,
    response: Response,
    options: Options,
    marks: NumberMarks,
    fitted: np.ndarray | None,
) -> tuple[RowSet, np.ndarray, dict[str, pd.DataFrame]]:
    """The rows and response left to fit on, and each holdout sample. `fitted` is any split that is made already."""
    holdout = options.holdout
    if holdout is None:
        return rows, y, {}
    if not is_fraction(holdout):
        for sample in named_holdouts(holdout).values():
            require_same_units(number_marks(sample), marks, source)
        return rows, y, {name: _snapshot(name, sample, source) for name, sample in named_holdouts(holdout).items()}
    counts = np.ones(rows.count) if rows.counts is None else rows.counts
    if fitted is not None:
        fitted = fitted[rows.kept]
    elif rows.periods is not None:
        fitted = counts * ~last_rows(rows.periods, counts, holdout)
    else:
        plain = (getattr(column.values, "codes", column.values)[rows.kept] for column in columns.values())
        together = kept_together(find_copies(chain([y], plain), rows.counts), rows.clusters)
        fitted = fitted_share(options, rows.count, rows.counts, response.family.outcome.strata(y), together)
    held = counts - fitted
    if rows.whole is None:
        left = y[fitted > 0]
        require_both_sides(
            options, fitted.sum(), held.sum(), len(left) and (left.any() if response.duration else np.ptp(left))
        )
    positions = rows.positions[held > 0]
    index = next(iter(source.values())).index[positions]
    sample = pd.DataFrame({name: series.array[positions] for name, series in source.items()}, index)
    if options.freq_weights is not None:
        sample[str(options.freq_weights)] = held[held > 0]
    return rows.with_counts(fitted), y[fitted > 0], {"holdout": sample}


def fitted_share(
    options: Options, count: int, counts: np.ndarray | None, strata: np.ndarray | None, together: np.ndarray | None
) -> np.ndarray:
    """How often each row is left to fit on."""
    shares, rng = np.array([1 - options.holdout, options.holdout]), np.random.default_rng(options.seed)
    return split_rows(shares, rng, count, counts, strata, together)[0]


def require_both_sides(options: Options, fitted: float, held: float, varies: Any = True) -> None:
    if min(fitted, held) < 2 or not varies:
        rows = counted(fitted + held, "row")
        raise StepwiseError(
            Message("{} leaves too few of {} on one side. Change it.", Setting("holdout", options.holdout), rows)
        )


def _snapshot(name: str, sample: pd.DataFrame, source: Mapping[str, pd.Series]) -> pd.DataFrame:
    if name == "training":
        raise StepwiseError("A holdout cannot be called 'training', which names the fitted rows. Rename it.")
    table = Table(sample)
    names = dict.fromkeys(column for column in (*table.names, *source) if column in source and column in table)
    return pd.DataFrame({column: table[column].array for column in names}, sample.index, copy=True)
