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
from stepwise_stats.messages import Message
from stepwise_stats.options import Options
from stepwise_stats.outcomes.exposure import Exposure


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
    exposure: Exposure

    @property
    def varies(self) -> bool:
        """Whether some rows have a worse outcome than others."""
        return bool(np.ptp(self.y) > 0 if self.exposure.time is None else self.y.any())


def code_holdout(design: Design, options: Options, name: str, terms: list[Term]) -> Holdout:
    """Code these terms on the rows of a holdout that are complete in them."""
    try:
        return _code(design, options, design.holdouts[name], terms)
    except StepwiseError as error:
        raise StepwiseError(Message("In the holdout {!r}: {}", name, error.message)) from None


def _code(design: Design, options: Options, frame: pd.DataFrame, terms: list[Term]) -> Holdout:
    rows = design.rows_of(frame)
    values, y = design.encoder.evaluate(rows, terms), design.response.of(rows)
    exposure = design.exposing.of(rows, design.response)
    if (column := options.weight_column) is not None and column not in Table(frame):
        raise StepwiseError(f"There is no column of weights, {column!r}. If its rows count alike, add one of ones.")
    weights = read_weights(Table(frame), options)
    usable = ~rows.hit_by("gap", "undefined") & (True if weights is None else weights > 0)
    if not usable.any():
        raise StepwiseError("No row is complete, so nothing can be scored. Check its columns.")
    usable &= design.exposing.has_stratum(design.rows_of(frame))
    if not len(kept := np.flatnonzero(usable)):
        raise StepwiseError(
            "No row is of a stratum that the fitted rows have, so none has a baseline hazard.",
            "Leave the holdout out: validate() can test on whole strata.",
        )
    values = values if usable.all() else values.take(kept)
    present = np.array([0, *(column for term in terms for column in design.spans[term])])
    matrix = assemble(design.encoder, values, terms, y[kept], design.shift[[*present, -1]])
    unseen = int(rows.hit_by("unseen")[kept].sum())
    weights = None if weights is None else weights[kept]
    return Holdout(
        frame.iloc[kept], len(frame) - len(kept), unseen, values, present, matrix, y[kept], weights, exposure.take(kept)
    )
