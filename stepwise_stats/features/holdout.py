"""Rows that the search never saw, coded as the fitted rows were."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Table
from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Encoder, Values
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.exposing import Exposing
from stepwise_stats.features.matrix import assemble
from stepwise_stats.features.response import Response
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
    frame = design.holdouts[name]
    try:
        held = Coder.of(design, options, terms)(frame, design.rows_of(frame))
        if not len(held.y):
            raise _unscorable(design, frame)
    except StepwiseError as error:
        raise StepwiseError(Message("In the holdout {!r}: {}", name, error.message)) from None
    return held


def _unscorable(design: Design, frame: pd.DataFrame) -> StepwiseError:
    design.exposing.stratum(rows := design.rows_of(frame))
    if not rows.hit_by("unseen").any():
        return StepwiseError("No row is complete, so nothing can be scored. Check its columns.")
    return StepwiseError(
        "No row is of a stratum that the fitted rows have, so none has a baseline hazard.",
        "Leave the holdout out: validate() can test on whole strata.",
    )


@dataclass(frozen=True, eq=False)
class Coder:
    """Holds none of a design's rows, so it can be sent to wherever other rows are."""

    encoder: Encoder
    response: Response
    exposing: Exposing
    options: Options
    terms: list[Term]
    columns: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, design: Design, options: Options, terms: list[Term]) -> "Coder":
        columns = np.array([0, *(column for term in terms for column in design.spans[term])])
        options, shift = replace(options, holdout=None), design.shift[[*columns, -1]]
        return cls(design.encoder, design.response, design.exposing, options, terms, columns, shift)

    def __call__(self, frame: pd.DataFrame, rows: Rows) -> Holdout:
        values, y = self.encoder.evaluate(rows, self.terms), self.response.of(rows)
        exposure, weights = self.exposing.of(rows, self.response), self._weights(frame)
        usable = ~rows.hit_by("gap", "undefined") & (True if weights is None else weights > 0)
        if self.exposing.strata:
            usable &= self.exposing.has_stratum(rows.take(np.arange(rows.count)))
        unseen = int((rows.hit_by("unseen") & usable).sum())
        if not usable.all():
            kept = np.flatnonzero(usable)
            frame, values, y, exposure = frame.iloc[kept], values.take(kept), y[kept], exposure.take(kept)
            weights = None if weights is None else weights[kept]
        matrix = assemble(self.encoder, values, self.terms, y, self.shift)
        return Holdout(frame, rows.count - len(y), unseen, values, self.columns, matrix, y, weights, exposure)

    def _weights(self, frame: pd.DataFrame) -> np.ndarray | None:
        if (column := self.options.weight_column) is None:
            return None
        if column not in (table := Table(frame)):
            raise StepwiseError(f"There is no column of weights, {column!r}. If its rows count alike, add one of ones.")
        return read_weights(table, self.options)
