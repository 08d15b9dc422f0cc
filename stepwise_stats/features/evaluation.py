"""Rows on which trees are evaluated, and what keeps some of them from being scored."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Column, Moments, Table
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.labels import Labels, objects
from stepwise_stats.features.tree import Input, Node, Spline
from stepwise_stats.files.frames import as_rows

Cause = Literal["gap", "unseen", "undefined", "extrapolated"]


class Snag(NamedTuple):
    cause: Cause
    name: str
    """The column with the gap, or else the transform."""


class Rows:
    def __init__(self, count: int, reader: Callable[[Input], Column]) -> None:
        self.count, self._reader = count, reader
        self._columns: dict[ColumnRef, Column] = {}
        self.snags: dict[Snag, np.ndarray] = {}
        """The rows that each has hit so far. An extrapolated row is still scored."""
        self.unseen: dict[str, list[Any]] = {}
        """The new levels of each transform."""
        self.moments: Mapping[Node, Moments] = {}
        """The exact ones, where these rows are a histogram of more."""

    @classmethod
    def of_columns(cls, columns: Mapping[ColumnRef, Column], count: int) -> "Rows":
        return cls(count, lambda node: columns[node.ref])

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, history: pd.DataFrame | None = None) -> "Rows":
        """New rows, each column read as the kind that it was in the fitted ones. Lags may reach into `history`."""
        table = Table(frame, history)

        def reader(node: Input) -> Column:
            column = table.read(node.ref, node.kind)
            if column.kind == node.kind:
                return column
            if not pd.isna(np.asarray(column.values)).all():
                raise StepwiseError(
                    f"Column {node.ref.column!r} holds {column.kind}s, but held {node.kind}s when the model was "
                    "fitted.",
                    "Convert it.",
                )
            return Column(
                node.kind, np.full(len(frame), np.nan if node.kind == "number" else np.datetime64("NaT", "s"))
            )

        return cls(len(frame), reader)

    @classmethod
    def of_row(cls, row: dict[Any, Any]) -> "Rows":
        """One new row. Making a frame takes longer than scoring it, so plain numbers and text go without."""

        def reader(node: Input) -> Column:
            if node.ref.lag:
                return cls.of_frame(as_rows(row)).column(node)
            value = row.get(node.ref.column)
            if node.kind == "number" and isinstance(value, float | int):
                return Column("number", np.array([value], float), math.isfinite(value))
            if node.kind == "label" and isinstance(value, str | int):
                return Column("label", Labels(np.zeros(1, int), objects([value])))
            return cls.of_frame(as_rows({node.ref.column: value} if node.ref.column in row else row)).column(node)

        return cls(1, reader)

    def take(self, positions: np.ndarray) -> "Rows":
        taken = Rows(len(positions), lambda node: self.column(node).take(positions))
        taken.moments = self.moments
        return taken

    def column(self, node: Input) -> Column:
        if node.ref not in self._columns:
            self._columns[node.ref] = self._reader(node)
        return self._columns[node.ref]

    def value(self, node: Node, name: str = "") -> Any:
        """`name` is the transform's, for any snag."""
        if isinstance(node, Input):
            column = self.column(node)
            column = column if node.fill is None else column.filled(node.fill)
            # In float64, so that squares do not overflow.
            return column.values.astype(float, copy=False) if column.kind == "number" else column.values
        values = [self.value(argument, name) for argument in node.arguments]
        if isinstance(node, Spline) and node.curves_outside:
            self.note("extrapolated", name, (values[0] < node.knots[0]) | (values[0] > node.knots[-1]))
        if isinstance(node, Evidence) and isinstance(values[0], Labels):
            self.note_unseen(name, values[0], node.positions(values[0]))
        return node.apply(*values)

    def gaps(self, inputs: Iterable[Input]) -> np.ndarray | None:
        """Where these inputs have gaps that nothing fills or handles, or None if nowhere."""
        found = None
        for node in inputs:
            if node.fill is None and not node.ref.keeps_missing and (gaps := self.column(node).gaps()) is not None:
                self.note("gap", node.ref.shown(), gaps)
                found = gaps if found is None else found | gaps
        return found

    def note(self, cause: Cause, name: str, rows: np.ndarray) -> None:
        if rows.any():
            self.snags[Snag(cause, name)] = self.snags.get(Snag(cause, name), False) | rows

    def note_unseen(self, name: str, labels: Labels, positions: np.ndarray) -> None:
        if (unseen := (positions < 0) & (labels.codes >= 0)).any():
            self.note("unseen", name, unseen)
            self.unseen[name] = labels[unseen].present()

    def hit_by(self, *causes: Cause) -> np.ndarray:
        hit = np.zeros(self.count, bool)
        for snag, rows in self.snags.items():
            if snag.cause in causes:
                hit |= rows
        return hit

    @property
    def unscorable(self) -> np.ndarray:
        return self.hit_by("gap", "unseen", "undefined")
