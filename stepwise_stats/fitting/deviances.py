"""The deviances and gradients of many models, in one pass over the rows.

For a block of rows, one matrix product gives a batch of models' predictors, and after the family's elementwise steps
another gives their gradients. Additions to one model share all columns but those of their candidates, which are
cheaper to multiply in apart.

Models are held compactly. `columns` (models, most) lists each one's columns of the data, padded to one length, and
`active` (models, most) is false on the padding. Coefficients and gradients are (models, most) too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import Block, ModelData, stacked
from stepwise_stats.fitting.protocol import spread
from stepwise_stats.fitting.quadratic import indicators
from stepwise_stats.fitting.spans import Sums

WORTH_SETTING_APART = 12
_MODELS_AT_ONCE, _TILE_BYTES = 48, 2**20


@np.errstate(all="ignore")
def evaluate(
    family: Family, data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, coef: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The deviance (models,) and the gradient of the log-likelihood (models, most).

    The rows are worked on in the precision of `coef`. Single precision halves the cost, and is only good for steering.
    """
    deviance, gradient = _summed(family, data, lanes, columns, active, coef)
    linear = family.linear_part(coef, data.gram[lanes[:, None], -1, columns], data.gram[lanes[:, None], 0, columns])
    fixed = data.total(f"fixed {family.name}", family.fixed_part)[lanes]
    return deviance + linear[0] + fixed + family.nuisance_part(data, lanes), (gradient + linear[1]) * active


def _summed(
    family: Family,
    data: ModelData,
    lanes: np.ndarray,
    columns: np.ndarray,
    active: np.ndarray,
    coef: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    deviance, gradient = np.empty(len(lanes)), np.zeros(coef.shape)
    most = max(_MODELS_AT_ONCE, linalg.CACHED // data.rows) if family.by_row else 2 * linalg.CACHED // data.rows
    batches = [
        _Batch.of(family.pick(some), data, some, lanes[some], columns[some], active[some], coef[some], apart)
        for some, apart in _grouped(data, lanes, columns, active, max(1, most))
    ]
    if not batches:
        return deviance, gradient

    def of_block(block: Block) -> Sums:
        return tuple(sums.astype(float, copy=False) for batch in batches for sums in batch.sums(block))

    size = (
        np.clip(_TILE_BYTES // coef.itemsize // min(len(lanes), most) // 16 * 16, 512, 8192)
        if family.by_row
        else data.rows
    )
    sums = iter(
        data.sum(of_block, int(size), family.by_row * sum(4 * b.coef.size + 80 * len(b.lanes) for b in batches))
    )
    for batch in batches:
        deviance[batch.models], shared, own = next(sums), next(sums), next(sums)
        gradient[batch.models] = np.take_along_axis(np.hstack([shared, own]), batch.places, axis=1)
    return deviance, gradient * active


def _grouped(
    data: ModelData, lanes: np.ndarray, columns: np.ndarray, active: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At most so many models at a time, with the places (models, own) of the columns that each has to itself."""
    together = np.ones(len(lanes), bool)
    # Lanes have the same candidates, so with rows enough to pay for the calls, they go one by one.
    for lane in np.flatnonzero(
        np.bincount(lanes) >= max(WORTH_SETTING_APART, linalg.CACHED * (data.lanes > 1) / data.rows)
    ):
        models = np.flatnonzero(lanes == lane)
        own, used = columns[models], active[models]
        alone = used & (np.bincount(own[used], minlength=data.width)[own] == 1)
        if np.count_nonzero(widths := alone.sum(axis=1)) < max(WORTH_SETTING_APART, len(models) // 2):
            continue
        together[models] = False
        for width in np.unique(widths).tolist():
            alike = np.flatnonzero(widths == width)
            for some in np.array_split(alike, -(-len(alike) // most)):
                yield models[some], np.nonzero(alone[some])[1].reshape(len(some), width)
    rest = np.flatnonzero(together)
    yield from ((rest[some], np.empty((len(rest[some]), 0), int)) for some in linalg.blocks(len(rest), most))


class _Batch(NamedTuple):
    family: Family
    models: np.ndarray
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
    def of(
        cls,
        family: Family,
        data: ModelData,
        models: np.ndarray,
        lanes: np.ndarray,
        columns: np.ndarray,
        active: np.ndarray,
        coef: np.ndarray,
        apart: np.ndarray,
    ) -> "_Batch":
        each, active = np.arange(len(models))[:, None], active.copy()
        own, active[each, apart] = columns[each, apart], False
        is_shared = np.bincount(columns[active], minlength=data.width) > 0
        is_shared[0] = True
        # Copying the shared columns out pays only when they are few.
        is_shared |= np.count_nonzero(is_shared) * (len(models) + 16) > data.width * (len(models) + 4)
        places, count = np.cumsum(is_shared)[columns] - 1, int(is_shared.sum())
        dense = spread(places, active, coef, count).astype(coef.dtype, copy=False)
        places[each, apart] = count + np.arange(own.shape[1])
        is_binary = indicators(data) if own.size and data.own is None else None
        return cls(
            family,
            models,
            lanes,
            slice(data.width) if count == data.width else np.flatnonzero(is_shared),
            dense,
            own,
            coef[each, apart][:, None],
            places,
            np.flatnonzero(is_binary) if is_binary is not None and is_binary[own].all() else None,
        )

    def sums(self, block: Block) -> Sums:
        """The deviances, and the gradients along the shared columns and along each model's own."""
        precision = self.coef.dtype
        runs = [(some, own.astype(precision, copy=False)) for some, own in block.runs(self.shared, self.lanes)]
        predictor = stacked([self.coef[some] @ columns for some, columns in runs])
        if self.own.size:
            own = self._own_columns(block).astype(precision, copy=False)
            predictor += (own * self.own_coef if own.shape[1] == 1 else self.own_coef @ own)[:, 0]
        deviance, scores = self.family.sums(block.data, self.lanes, block.rows, block.with_offset(predictor))
        along_own = (own @ scores[:, :, None])[:, :, 0] if self.own.size else np.empty(self.own.shape)
        return deviance, stacked([scores[some] @ columns.T for some, columns in runs]), along_own

    def _own_columns(self, block: Block) -> np.ndarray:
        """(models, own, rows). Indicators are read as bytes, since reading them takes longer than the arithmetic."""
        if (binary := self.indicators) is None:
            return block.columns(self.own, self.lanes[0])
        as_bytes = block.data.kept(
            f"bytes of {binary.tobytes().hex()}", lambda: np.array([block.data.columns(c) > 0.5 for c in binary])
        )
        return as_bytes.view(np.uint8)[binary.searchsorted(self.own), block.rows]
