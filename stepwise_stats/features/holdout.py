"""Rows that the search never saw, coded as the fitted rows were."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Table
from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Values
from stepwise_stats.features.matrix import assemble
from stepwise_stats.features.rows import read_weights
from stepwise_stats.features.terms import Term
from stepwise_stats.options import Options


@dataclass(frozen=True)
class Holdout:
    frame: pd.DataFrame
    """The rows that can be scored."""
    lost: int
    unseen: int
    """Rows with a level that the fitted rows lack, scored as the commonest level."""
    values: Values
    columns: np.ndarray
    """Which columns of the design's matrix this one has, before the response."""
    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


def code_holdout(design: Design, options: Options, name: str, terms: list[Term]) -> Holdout:
    """Code these terms on the rows of a holdout that are complete in them."""
    try:
        return _code(design, options, design.holdouts[name], terms)
    except StepwiseError as error:
        raise StepwiseError(f"In the holdout {name!r}: {error}") from None


def _code(design: Design, options: Options, frame: pd.DataFrame, terms: list[Term]) -> Holdout:
    table = Table(frame)
    columns, usable = design.encoder.read(table, terms)
    y, weights = design.response_of(frame), read_weights(table, options)
    usable &= ~np.isnan(y) & (True if weights is None else weights > 0)
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise StepwiseError("No row is complete, so nothing can be scored. Check its columns.")
    values = design.encoder.evaluate({ref: c.take(rows) for ref, c in columns.items()}, len(rows), terms, lenient=True)
    present = np.array([0, *(column for term in terms for column in design.spans[term])])
    matrix = assemble(design.encoder, values, terms, y[rows], design.shift[[*present, -1]])
    unseen = int(np.count_nonzero(values.unseen))
    weights = None if weights is None else weights[rows]
    return Holdout(frame.iloc[rows], len(frame) - len(rows), unseen, values, present, matrix, y[rows], weights)
