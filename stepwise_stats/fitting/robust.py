"""Sandwich covariances and their degrees of freedom.

A unit is a row or a cluster. Its whitened columns z and residuals r are scaled by the root of the working weight, u is
how far those residuals move some contrasts, and a is u adjusted for the unit's leverage. The sandwich is the sum of
(a r)(a r)'. Were the model's variances right, the terms a r of units g and h would have the covariance

    P[g, h] = (a a' if g is h) - F[g] F[h]',     F = a z'

and matching the sandwich's total variance, the sum of tr(P P) + tr(P)², to a Wishart's gives its degrees of freedom:
Satterthwaite's for one contrast, and those of the HTZ test for several (Pustejovsky and Tipton, JBES 36, 2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stepwise_stats.families import Family
from stepwise_stats.fitting import clusters, linalg
from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.fitting.data import ALL, Block, ModelData

LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0, "CR2": 0.5}
"""The kinds that correct for leverage, and whose degrees of freedom are estimated."""
# Past these, an upper bound stands for the pairs of units, which by then are a small part of the total variance.
_MOST_PAIRED_UNITS, _MOST_PAIRING_WORK = 5000, 2e9
# Past this, CR2 takes the root for equal variances, which is as unbiased and a tenth of the work.
_MOST_ROWS_FOR_WEIGHTED_ROOT = 20_000


class Sandwich(NamedTuple):
    covariance: np.ndarray
    """(tests, d, d)"""
    df: np.ndarray
    """Of the denominator of F, or of t: (tests,). Infinite for chi-square, and NaN where there is no test."""
    scale: np.ndarray
    """Takes Wald's statistic to F or chi-square."""

    def statistic(self, estimates: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """For standardised `estimates` (tests, d). NaN where the covariance is singular."""
        variances, directions = np.linalg.eigh(np.nan_to_num(self.covariance))
        variances = np.where(variances > 1e-10 * dispersion[:, None], variances, np.nan)
        wald = (linalg.times(directions.transpose(0, 2, 1), estimates) ** 2 / variances).sum(axis=1)
        return np.where(np.isnan(self.df), np.nan, wald * self.scale)


def sandwich(
    kind: str,
    models: Curvature,
    owners: np.ndarray,
    directions: np.ndarray,
    added: np.ndarray | None = None,
    with_df: bool = True,
) -> Sandwich:
    """For tests of d standardised contrasts each, given as their `Curvature.directions` (tests, d, width).

    `owners` (tests,) is the position of each one's model. Least-squares additions can share the model that they are
    added to: `added` (tests, d) then holds their estimates. Without `with_df`, only the covariance is of use.
    """
    family, data, depth = models.family, models.data, directions.shape[1]
    sums = _Sums.zeros(owners.shape, depth)
    with np.errstate(all="ignore"):
        for places, batch in _batches(kind, models, owners, directions, added, with_df):
            part = _sum(batch)
            for whole, own in zip(sums, part, strict=True):
                whole[places[places >= 0]] = own[places >= 0]
        nobs, deviance = data.nobs[models.fits.lanes[owners]], models.fits.deviance[owners]
        spare = models.df_resid[owners] - (0 if added is None else depth)
        spare = np.where(spare > 0, spare, np.nan)
        covariance = sums.meat * _factor(kind, family, sums.units, nobs, spare)[:, None, None]
        if data.clusters is None:
            # A row that alone determines a coefficient has no residual, so it gets the classical variance.
            deviance = deviance - (0 if added is None else linalg.dots(added, added))
            covariance += (
                sums.alone * (deviance / spare if family.estimates_dispersion else 1 + 0 * spare)[:, None, None]
            )
        if kind in LEVERAGE_POWERS:
            variance = sums.variance + _spread(sums.alone) / spare
            wishart = (depth + 1) / depth * _trace(sums.expected) ** 2 / variance
            df, scale = wishart - depth + 1, (wishart - depth + 1) / (wishart * depth)
        elif kind == "survey":
            df, scale = sums.units - (nobs - spare), np.full(len(owners), 1 / depth)
        elif family.estimates_dispersion:
            df, scale = spare if data.clusters is None else sums.units - 1, np.full(len(owners), 1 / depth)
        else:
            df, scale = np.full(len(owners), np.inf), np.ones(len(owners))
    testable = data.clusters is None or (_trace(sums.alone) < 1e-6) & (sums.units > depth)
    return Sandwich(covariance, np.where(testable & (df > 1e-6), df, np.nan), scale)


def _factor(kind: str, family: Family, units: np.ndarray, nobs: np.ndarray, spare: np.ndarray) -> np.ndarray:
    """Stata's, for vce(robust) and vce(cluster), or that of R's survey."""
    if kind not in ("HC1", "CR1", "survey"):
        return np.ones(len(units))
    return units / (units - 1) * ((nobs - 1) / spare if family.least_squares and kind != "survey" else 1)


def hac_lags(data: ModelData) -> int:
    """Newey and West's rule of thumb, unless a number was given."""
    periods = data.rows if data.periods is None else int(data.periods.max()) + 1
    return int(4 * (periods / 100) ** (2 / 9)) if data.hac_lags is None else data.hac_lags


class _Sums(NamedTuple):
    """Over the units, for each test. The first three are (d, d)."""

    meat: np.ndarray
    expected: np.ndarray
    """What the meat would be on average."""
    alone: np.ndarray
    """The part of the contrasts that single units identify. Of clusters, only its trace is kept."""
    variance: np.ndarray
    units: np.ndarray

    @classmethod
    def zeros(cls, shape: tuple[int, ...], depth: int) -> "_Sums":
        return cls(*np.zeros((3, *shape, depth, depth)), *np.zeros((2, *shape)))


@dataclass(frozen=True)
class _Batch:
    """Some models, each with the same number of tests, on the `used` columns of the data."""

    kind: str
    family: Family
    data: Any
    """None on the way to partitions, each of which puts in its own."""
    lanes: np.ndarray
    used: np.ndarray
    coef: np.ndarray
    whitener: np.ndarray
    """(models, k, used)"""
    directions: np.ndarray
    """(models, tests, d, used)"""
    added: np.ndarray | None
    with_df: bool
    paired: bool
    """Whether the pairs of units are summed, rather than bounded."""

    def whitened(self, block: Block, counts: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """z (models, k, rows), u (models, tests, d, rows), r (models, 1 or tests, rows) and the predictor,
        for one copy of each row, or else for `counts` of them merged."""
        columns, precision = block.columns(self.used, self.lanes), block.data.precision
        predictor, z, u = (
            (m.reshape(*columns.shape[:-2], -1, len(self.used)) @ columns).reshape(*m.shape[:-1], -1)
            for m in (self.coef, self.whitener, self.directions)
        )
        predictor = block.with_offset(predictor)
        r, working = (
            self.family.score(block.y(self.lanes), predictor),
            np.maximum(self.family.weight(predictor), 1e-300),
        )
        if not self.family.least_squares or precision is not None or counts is not None:
            r /= working
            working *= 1 if precision is None else precision[block.rows]
            root = np.sqrt(working if counts is None else working * counts)
            z *= root[:, None]
            u *= root[:, None, None]
            r *= root
        if self.added is None:
            return z, u, r[:, None], predictor
        return z, u, r[:, None] - np.einsum("btd,btdn->btn", self.added, u), predictor

    def counts(self, block: Block) -> np.ndarray | None:
        return None if block.data.counts is None else block.data.counts[self.lanes, block.rows]


def _batches(
    kind: str, models: Curvature, owners: np.ndarray, directions: np.ndarray, added: np.ndarray | None, with_df: bool
) -> Iterator[tuple[np.ndarray, _Batch]]:
    """Each with the places (models, tests) of its tests, which are -1 where a model has fewer."""
    data, depth = models.data, directions.shape[1]
    distinct, group, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    table, order = np.full((len(distinct), sizes.max()), -1), np.argsort(group, kind="stable")
    table[np.arange(sizes.max()) < sizes[:, None]] = order
    rank = models.active.shape[1] + (0 if added is None else depth)
    units = int(data.nobs.max() if data.clusters is None else data.clusters.max() + 1)
    with_df &= kind in LEVERAGE_POWERS
    paired = with_df and units <= _MOST_PAIRED_UNITS and units * rank * depth**2 * min(units, rank) < _MOST_PAIRING_WORK
    rows = data.rows if kind == "HAC" or not models.family.by_row else min(data.rows, clusters.PIECE_ROWS)
    per_test = depth * max(4 * rows, units * rank * paired // 4)
    at_once = min(table.shape[1], max(1, linalg.MODEST // per_test))
    for some in linalg.blocks(len(distinct), 8 * linalg.CACHED // (at_once * per_test + rank * rows)):
        own, whitener = models.fits.pick(distinct[some]), models.whitener(distinct[some])
        for tests in linalg.blocks(int(sizes[some].max()), at_once):
            places = table[some, tests]
            toward = directions[places] * (places >= 0)[:, :, None, None]
            used = np.flatnonzero(own.kept.any(axis=0) | toward.any(axis=(0, 1, 2)))
            arrays = (
                own.coef[:, used],
                whitener[:, :, used],
                toward[..., used],
                None if added is None else added[places],
            )
            yield (
                places,
                _Batch(kind, models.family.pick(distinct[some]), data, own.lanes, used, *arrays, with_df, paired),
            )


def _sum(batch: _Batch) -> _Sums:
    """The degrees of freedom are those of contrasts that undo any uneven bias, which takes a second pass."""
    if not batch.family.by_row:
        return _over_influence(batch)
    over_units = _over_rows if batch.data.clusters is None else _over_clusters
    if batch.directions.shape[2] == 1 or not batch.with_df:
        return over_units(batch)
    biased = batch.kind == "HC3"
    first = over_units(replace(batch, with_df=False, paired=False) if biased else batch)
    bias, axes = np.linalg.eigh(np.nan_to_num(first.expected))
    if not biased and (np.ptp(bias, axis=2) < 1e-6).all():
        return first
    second = over_units(batch, axes.swapaxes(2, 3) / np.sqrt(np.maximum(bias, 1e-12))[..., None])
    return second._replace(meat=first.meat, alone=first.alone)


def _over_rows(batch: _Batch, mix: np.ndarray | None = None) -> _Sums:
    sums, pairs = batch.data.fold(partial(_over_part, replace(batch, data=None), mix))
    return sums._replace(variance=sums.variance + _over_pairs(pairs))


def _over_part(batch: _Batch, mix: np.ndarray | None, part: ModelData) -> tuple[_Sums, list[np.ndarray]]:
    batch = replace(batch, data=part)
    count, tests, depth, _ = batch.directions.shape
    sums, pairs = _Sums.zeros((count, tests), depth), []
    size = batch.data.rows if batch.kind == "HAC" else max(1024, 2 * linalg.CACHED // (count * tests * depth))
    for block in batch.data.blocks(size):
        (z, u, r, _), counts = batch.whitened(block), batch.counts(block)
        leverage = np.einsum("bkn,bkn->bn", z, z)[:, None]
        if batch.added is not None:
            leverage = leverage + np.einsum("btdn,btdn->btn", u, u)
        room, root = 1 - leverage, None if counts is None else np.sqrt(counts)[:, None, None]
        a = u if mix is None else mix @ u
        a = a if root is None else a * root
        if (alone := room < clusters.ALONE).any():
            lone = linalg.products(a * alone[:, :, None], a)
            sums.alone[:] += lone
            sums.expected[:] += lone
            a, room = a * ~alone[:, :, None], np.where(alone, 1, room)
        if batch.kind in LEVERAGE_POWERS:
            a = a / room[:, :, None] ** LEVERAGE_POWERS[batch.kind]
            sums.expected[:] += linalg.products(a * room[:, :, None], a)
        scores = a * r[:, :, None]
        scores = _in_windows(scores, batch.data) if batch.kind == "HAC" else scores
        sums.meat[:] += linalg.products(scores, scores)
        if batch.with_df:
            fourth = np.einsum("btdn,btdn->btn", a, a) ** 2
            fourth = fourth if counts is None else fourth / np.maximum(counts, 1e-300)[:, None]
            sums.variance[:] += 2 * linalg.dots(fourth, 2 * room - 1 if batch.paired else room)
        if batch.paired:
            whole = np.broadcast_to(z[:, None], (count, tests, *z.shape[1:]))
            whole = whole if batch.added is None else np.concatenate([whole, u], axis=2)
            pairs.append(a[:, :, :, None] * whole[:, :, None])
    sums.units[:] = batch.data.nobs[batch.lanes, None]
    return sums, pairs


def _over_influence(batch: _Batch) -> _Sums:
    """For a likelihood in which rows bear on one another, from what the family says that each adds to the gradient."""
    (count, tests, depth, used), data = batch.directions.shape, batch.data
    block, sums = Block(data, ALL), _Sums.zeros((count, tests), depth)
    columns, counts = block.columns(batch.used), batch.counts(block)
    along, predictor = batch.directions.reshape(count, -1, used) @ columns, block.with_offset(batch.coef @ columns)
    scores = batch.family.influence(data, batch.lanes, predictor, along).reshape(count, tests, depth, -1)
    counts = np.ones((count, data.rows)) if counts is None else counts
    if data.clusters is None:
        scores, units = scores * np.sqrt(counts)[:, None, None], counts.sum(axis=1)
        scores = _in_windows(scores, data) if batch.kind == "HAC" else scores
    else:
        scores = _by_code(scores * counts[:, None, None], data.clusters)
        units = (_by_code(counts, data.clusters) > 0).sum(axis=1)
    sums.meat[:], sums.units[:] = linalg.products(scores, scores), units[:, None]
    return sums


def _by_code(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    order = np.argsort(codes, kind="stable")
    return np.add.reduceat(values[..., order], np.flatnonzero(np.diff(codes[order], prepend=-1)), axis=-1)


def _in_windows(scores: np.ndarray, data: ModelData) -> np.ndarray:
    """Sums of the rows' scores over each run of lags + 1 periods. Their squares add up to Newey and West's meat."""
    scores = scores if data.periods is None else _by_code(scores, data.periods)
    span = hac_lags(data) + 1
    so_far = np.pad(scores, [(0, 0)] * 3 + [(span, span - 1)]).cumsum(axis=-1)
    return (so_far[..., span:] - so_far[..., :-span]) / np.sqrt(span)


def _over_clusters(batch: _Batch, mix: np.ndarray | None = None) -> _Sums:
    count, tests, depth, _ = batch.directions.shape
    data, extends, corrects = batch.data, batch.added is not None, batch.kind in LEVERAGE_POWERS
    weighted = corrects and (not batch.family.least_squares or data.precision is not None)
    weighted &= data.nobs.max() <= _MOST_ROWS_FOR_WEIGHTED_ROOT
    sums, pairs = _Sums.zeros((count, tests), depth), []

    def total(values: np.ndarray) -> np.ndarray:
        return values.reshape(count, -1, *values.shape[1:]).sum(axis=1)

    for piece, real in clusters.pieces(data, batch.family.least_squares):
        block = Block(piece, ALL)
        counts = batch.counts(block)
        if not real.all():
            counts = real.ravel() * (np.ones((count, 1)) if counts is None else counts)
        *whitened, predictor = batch.whitened(block, counts)
        z, u, r = (_by_cluster(array, real.shape) for array in whitened)
        present = _by_cluster(np.ones(predictor.shape, bool) if counts is None else counts > 0, real.shape)
        weights = None
        if weighted:
            precision = 1 if piece.precision is None else np.tile(piece.precision.reshape(real.shape), (count, 1))
            weights = clusters.relative_weights(
                _by_cluster(batch.family.variance(predictor), real.shape) / precision, present
            )
        a, alone = clusters.adjusted(z, u, extends, weights, corrects)
        a = a if mix is None else mix.repeat(len(real), axis=0) @ a
        scores = np.einsum("qtdm,qtm->qtd", a, r).reshape(count, -1, tests, depth).transpose(0, 2, 3, 1)
        sums.meat[:] += linalg.products(scores, scores)
        sums.alone[:, :, 0, 0] += total(alone)
        sums.units[:] += total(present.max(axis=1))[:, None]
        if batch.with_df:
            f = linalg.products(a.reshape(len(a), tests * depth, -1), z).reshape(*a.shape[:3], -1)
            f = np.concatenate([f, linalg.products(a, u)], axis=3) if extends else f
            explained = linalg.products(f, f)
            own = linalg.products(a, a) - explained
            others = -_spread(explained) if batch.paired else 2 * _trace(own) * _trace(explained)
            sums.expected[:] += total(own)
            sums.variance[:] += total(_spread(own) + others)
            if batch.paired:
                pairs.append(np.moveaxis(f.reshape(count, -1, *f.shape[1:]), 1, -1))
    sums.variance[:] += _over_pairs(pairs)
    return sums


def _by_cluster(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(models, ..., clusters * m) as (models * clusters, ..., m)."""
    split = np.moveaxis(values.reshape(*values.shape[:-1], *shape), -2, 1)
    return np.ascontiguousarray(split).reshape(-1, *split.shape[2:])


def _over_pairs(parts: list[np.ndarray]) -> np.ndarray | float:
    """The total variance due to F[g] F[h]' over all g and h, from parts of F (models, tests, d, k, units)."""
    if not parts:
        return 0.0
    f = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
    by_unit = f.shape[4] < f.shape[3]
    f = f.swapaxes(3, 4) if by_unit else f
    flat = f.reshape(*f.shape[:2], -1, f.shape[4])
    gram = linalg.products(flat, flat).reshape(*f.shape[:4], *f.shape[2:4])
    traces = np.einsum("btsgsh->btgh", gram) if by_unit else gram
    traces = traces.reshape(*f.shape[:2], -1)
    return np.einsum("btsirj,btrisj->bt", gram, gram) + linalg.dots(traces, traces)


def _trace(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...", matrices)


def _spread(matrices: np.ndarray) -> np.ndarray:
    """tr(P P) + tr(P)² of symmetric matrices."""
    return np.einsum("...ij,...ij->...", matrices, matrices) + _trace(matrices) ** 2
