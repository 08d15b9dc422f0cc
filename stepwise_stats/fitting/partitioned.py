"""Rows that do not fit in memory. Each sum reads the partitions again, and runs the usual kernels on their parts."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
import pandas as pd

from stepwise_stats.features.design import TRAINING, Design
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.holdout import Coder
from stepwise_stats.features.partitioned import require_all_coded
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.features.sources import Source
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import Block, ModelData, Part
from stepwise_stats.fitting.spans import Sums, one_thread
from stepwise_stats.sums import added

T = TypeVar("T")
Change = Callable[[ModelData], ModelData]


class _Totals(NamedTuple):
    """What the first pass gives, whichever of them is asked for."""

    gram: np.ndarray
    nobs: np.ndarray
    events: np.ndarray
    log_precision: np.ndarray
    moments: np.ndarray
    ranges: tuple[np.ndarray, np.ndarray]
    triangle: np.ndarray | None

    @classmethod
    def of(cls, with_triangle: bool, part: ModelData) -> "_Totals":
        return cls._make(
            [*(getattr(part, name) for name in cls._fields[:-1]), part.triangle(0) if with_triangle else None]
        )

    def joined(self, other: "_Totals") -> "_Totals":
        ranges = np.minimum(self.ranges[0], other.ranges[0]), np.maximum(self.ranges[1], other.ranges[1])
        triangle = None if self.triangle is None else _stacked_factor(self.triangle, other.triangle)
        return _Totals._make([*added(self[:-2], other[:-2]), ranges, triangle])


def _stacked_factor(one: np.ndarray, other: Any) -> np.ndarray:
    return linalg.upper_factor(np.vstack([one, other]))


@dataclass(frozen=True, eq=False)
class PartitionedData(ModelData):
    """Its own arrays have a few rows, which show only what kinds of weights and columns every part has."""

    source: Source = field(kw_only=True)
    code: Callable[[pd.DataFrame, int], ModelData] = field(kw_only=True)
    sample: ModelData | None = field(kw_only=True)
    changes: tuple[Change, ...] = field(kw_only=True, default=())

    is_partitioned = True

    @classmethod
    def of(cls, design: Design, name: str, coder: Coder, sample: ModelData | None) -> "PartitionedData":
        """The training rows, or a holdout's."""
        source, unit = design.partitions[name], design.rows.weight_unit if name == TRAINING else 1.0
        code = partial(_coded, coder, unit, design.subtracts_offset, name == TRAINING)
        few = design.frame(rows=design.rows.positions[:2]) if name == TRAINING else design.holdouts[name].iloc[:100]
        return cls(**_own_fields(code(few, 0)), source=source, code=code, sample=sample)

    def fold(self, work: Callable[[ModelData], T], combine: Callable[[Any, Any], Any] = added) -> T:
        with one_thread():
            return self.source.fold(partial(_worked, self.code, self.changes, work), combine)

    def derived(self, change: Change) -> "PartitionedData":
        changed = _own_fields(change(ModelData(**_own_fields(self))))
        return replace(self, **changed, sample=None, changes=(*self.changes, change))

    @property
    def at_hand(self) -> ModelData:
        assert self.sample is not None
        return self.sample

    @property
    def rows(self) -> int:
        return int(self.source.sizes.sum())

    def pick(self, lanes: np.ndarray) -> ModelData:
        return self.derived(lambda part: part.pick(lanes))

    def whitened(self, lane: int, columns: np.ndarray, whitener: np.ndarray) -> ModelData:
        return self.derived(lambda part: part.whitened(lane, columns, whitener))

    def sum(self, work: Callable[[Block], Sums], size: int, cost_per_row: float) -> Sums:
        return self.fold(lambda part: part.sum(work, size, cost_per_row))

    def upper_factor(self, weighted: Callable[[Block], np.ndarray], width: int) -> np.ndarray:
        return self.fold(lambda part: part.upper_factor(weighted, width), _stacked_factor)

    def triangle(self, lane: int) -> np.ndarray:
        return super().triangle(lane) if lane or self._totals.triangle is None else self._totals.triangle

    @cached_property
    def _totals(self) -> _Totals:
        """If the sample's columns nearly explain one another, rank will need the triangle, so that comes too."""
        is_delicate = False
        if self.sample is not None:
            gram = self.sample.gram
            inflation = linalg.diagonals(linalg.solve(gram, linalg.identities(gram))) * linalg.diagonals(gram)
            is_delicate = not ((inflation > 0) & (inflation < linalg.DELICATE / 100)).all()
        return self.fold(partial(_Totals.of, is_delicate), _Totals.joined)

    gram = property(lambda self: self._totals.gram)
    nobs = property(lambda self: self._totals.nobs)
    events = property(lambda self: self._totals.events)
    log_precision = property(lambda self: self._totals.log_precision)
    moments = property(lambda self: self._totals.moments)
    ranges = property(lambda self: self._totals.ranges)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise needs_memory("This reads rows one by one, and")

    blocks = columns = combined = take = with_counts = y_of = weights_of = _refuse
    y = property(_refuse)


def _own_fields(data: ModelData) -> dict[str, Any]:
    return {own.name: getattr(data, own.name) for own in fields(ModelData) if own.init}


def _coded(coder: Coder, unit: float, subtracts: bool, is_fitted: bool, frame: pd.DataFrame, start: int) -> ModelData:
    held = coder(frame, rows := Rows.of_frame(frame))
    if is_fitted:
        require_all_coded(rows)
    counts = precision = None
    if held.weights is not None:
        counts, precision = (
            (None, held.weights / unit) if coder.options.freq_weights is None else (held.weights[None], None)
        )
    part = Part(start, rows, held)
    return ModelData(
        held.matrix, coder.shift, counts, precision, exposure=held.exposure, subtracts_offset=subtracts, part=part
    )


def _worked(
    code: Callable[..., ModelData], changes: tuple[Change, ...], work: Callable[[ModelData], T], *rows: Any
) -> Any:
    part = code(*rows)
    return work(reduce(lambda data, change: change(data), changes, part)) if part.rows else None
