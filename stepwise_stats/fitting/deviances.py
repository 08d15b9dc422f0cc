"""The deviances and gradients of many models, in one pass over the rows.

For a block of rows, one matrix product gives a batch of models' predictors, and after the family's elementwise steps
another gives their gradients. Additions to one model share all columns but those of their candidates, which are
cheaper to multiply in apart.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.compact import Compact
from stepwise_stats.fitting.data import Block, ModelData, stacked
from stepwise_stats.fitting.likelihood import indicators
from stepwise_stats.fitting.spans import Sums

_MODELS_AT_ONCE, _WORTH_SETTING_APART = 48, 12


@np.errstate(all="ignore")
def evaluate(family: Family, data: ModelData, models: Compact, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The deviance (models,) and the gradient of the log-likelihood (models, most)."""
    deviance, gradient = np.empty(len(models)), np.zeros(coef.shape)
    if not len(models):
        return deviance, gradient
    most, size = max(1, 2 * linalg.CACHED // data.rows), data.rows
    if family.by_row:
        most = max(_MODELS_AT_ONCE, linalg.CACHED // data.rows)
        size = min(max(4 * linalg.CACHED // min(len(models), most) // 16 * 16, 512), 8192)
    models = Compact(models.lanes, models.columns, models.active)  # Without whatever else `pick` would copy.
    groups = list(_grouped(data, models, most))
    batches = [_Batch.of(family.pick(some), data, models.pick(some), coef[some], apart) for some, apart in groups]

    def of_block(block: Block) -> Sums:
        return tuple(sums for batch in batches for sums in batch.sums(block))

    sums = data.sum(of_block, size, family.by_row * sum(4 * own.coef.size + 80 * len(own.lanes) for own in batches))
    for (some, _), batch, deviances, gradients in zip(groups, batches, sums[::2], sums[1::2], strict=True):
        deviance[some], gradient[some] = deviances, gradients[np.arange(len(some))[:, None], batch.places]
    linear = family.linear_part(coef, models.of_lanes(data.gram[:, -1]), models.of_lanes(data.gram[:, 0]))
    fixed = data.total(f"fixed {family.name}", family.fixed_part)[models.lanes]
    return deviance + linear[0] + fixed + family.nuisance_part(data, models.lanes), (
        gradient + linear[1]
    ) * models.active


def _grouped(data: ModelData, models: Compact, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At most so many models at a time, with the places (models, own) of the columns that each has to itself."""
    together, crowds = np.ones(len(models), bool), np.bincount(models.lanes)
    # Lanes have the same candidates, so they go one by one. That takes enough rows and columns to pay for the calls.
    pays = (crowds >= max(_WORTH_SETTING_APART, linalg.CACHED // data.rows)) & (data.lanes == 1 or data.width > 32)
    for lane in np.flatnonzero(pays):
        own = np.flatnonzero(models.lanes == lane)
        columns, active = models.columns[own], models.active[own]
        alone = active & (np.bincount(columns[active], minlength=data.width)[columns] == 1)
        if np.count_nonzero(widths := alone.sum(axis=1)) < max(_WORTH_SETTING_APART, len(own) // 2):
            continue
        together[own] = False
        for width in np.unique(widths).tolist():
            alike = np.flatnonzero(widths == width)
            for some in np.array_split(alike, -(-len(alike) // most)):
                yield own[some], np.nonzero(alone[some])[1].reshape(len(some), width)
    rest = np.flatnonzero(together)
    yield from ((rest[some], np.empty((len(rest[some]), 0), int)) for some in linalg.blocks(len(rest), most))


class _Batch(NamedTuple):
    family: Family
    lanes: np.ndarray
    shared: np.ndarray | slice
    coef: np.ndarray
    """Of the shared columns: (models, shared)."""
    own: np.ndarray
    """Each model's further columns: (models, own). If there are any, the models are of one lane."""
    own_coef: np.ndarray
    places: np.ndarray
    """Of each model's compact columns, among the shared ones and then its own: (models, most)."""
    indicators: np.ndarray | None
    """All the data's indicator columns, if `own` has no others."""

    @classmethod
    def of(cls, family: Family, data: ModelData, models: Compact, coef: np.ndarray, apart: np.ndarray) -> "_Batch":
        each, in_common = np.arange(len(models))[:, None], models.active.copy()
        own, in_common[each, apart] = models.columns[each, apart], False
        is_shared = np.bincount(models.columns[in_common], minlength=data.width) > 0
        is_shared[0] = True
        # Copying the shared columns out pays only when they are few.
        is_shared |= np.count_nonzero(is_shared) * (len(models) + 16) > data.width * (len(models) + 4)
        shared, places = np.flatnonzero(is_shared), np.cumsum(is_shared)[models.columns] - 1
        dense = Compact(models.lanes, places, in_common).spread(coef, len(shared))
        places[each, apart] = len(shared) + np.arange(own.shape[1])
        is_binary = own.size and data.own is None and indicators(data)[own].all()
        binary = np.flatnonzero(indicators(data)) if is_binary else None
        columns = slice(data.width) if is_shared.all() else shared
        return cls(family, models.lanes, columns, dense, own, coef[each, apart][:, None], places, binary)

    def sums(self, block: Block) -> Sums:
        """The deviances, and the gradients along the shared columns and then each model's own."""
        runs = [*block.runs(self.shared, self.lanes)]
        predictor = stacked([self.coef[some] @ shared for some, shared in runs])
        if self.own.size:
            own = self._own_columns(block)
            predictor += (own * self.own_coef if own.shape[1] == 1 else self.own_coef @ own)[:, 0]
        deviance, scores = self.family.sums(block.data, self.lanes, block.rows, block.with_offset(predictor))
        gradient = stacked([scores[some] @ shared.T for some, shared in runs])
        return deviance, np.hstack([gradient, (own @ scores[:, :, None])[:, :, 0]]) if self.own.size else gradient

    def _own_columns(self, block: Block) -> np.ndarray:
        """(models, own, rows). Indicators are read as bytes, since reading them takes longer than the arithmetic."""
        if (binary := self.indicators) is None:
            return block.columns(self.own, self.lanes[0])
        as_bytes = block.data.kept(
            f"bytes of {binary.tobytes().hex()}", lambda: np.array([block.data.columns(c) > 0.5 for c in binary])
        )
        return as_bytes.view(np.uint8)[binary.searchsorted(self.own), block.rows].astype(float)
