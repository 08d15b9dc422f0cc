"""Cox's partial likelihood with Efron's ties, for a stack of models, by running sums.

Within a stratum the rows stand latest first, and deaths after the rows censored at their time. A risk set is then all
rows up to a group of tied deaths. With r = count x exp(predictor), let C be the sum of r over the risk set and D that
over the group. Its d deaths contribute their predictors, less

    the sum over f = 0, 1/d, ..., (d - 1)/d  of  ln(C - f D)

A row that counts several times is that many tied rows. Arrays over rows are (models, rows), in the caller's order.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stepwise_stats.outcomes.exposure import Exposure

_WORTH_PAIRING = 64


class _Tied(NamedTuple):
    """The deaths after the first of their groups, and where each such group starts among them."""

    rows: np.ndarray
    groups: np.ndarray
    starts: np.ndarray


def _accumulate(values: np.ndarray, out: np.ndarray, step: int) -> None:
    """Each addition of a running sum waits for the last. As complex numbers, odd and even rows run side by side."""
    if values.shape[-1] < _WORTH_PAIRING:
        np.cumsum(values[..., ::step], axis=-1, out=out[..., ::step])
        return
    odd, even = values.shape[-1] % 2, values.shape[-1] // 2 * 2
    paired = values[..., :even] if step == 1 else values[..., odd:]
    halves = np.empty(paired.shape)
    np.cumsum(paired.view(complex)[..., ::step], axis=-1, out=halves.view(complex)[..., ::step])
    values, out, halves = values[..., ::step], out[..., ::step], halves[..., ::step]
    out[..., 0] = halves[..., 0]
    np.add(halves[..., 1:], halves[..., :-1], out=out[..., 1:even])
    out[..., -1] = out[..., -2] + values[..., -1]


class FollowUp:
    """The order of the rows, and their groups of tied deaths."""

    def __init__(self, y: np.ndarray, exposure: Exposure) -> None:
        assert exposure.time is not None
        strata = np.zeros(len(y), int) if exposure.strata is None else exposure.strata
        sizes = np.bincount(strata)[strata]
        # Strata of one size stand together, so that one call sums them all.
        self.order = np.lexsort([y, -exposure.time, strata, sizes])
        self.is_in_order = bool((self.order[1:] > self.order[:-1]).all())
        self.y, self.time, self.strata, sizes = (own[self.order] for own in (y, exposure.time, strata, sizes))
        edges = np.flatnonzero(np.diff(sizes, prepend=0, append=0)).tolist()
        self._runs = [(slice(start, stop), int(sizes[start])) for start, stop in pairwise(edges)]
        self.deaths = np.flatnonzero(self.y)
        is_new = (np.diff(self.time[self.deaths], prepend=np.nan) != 0) | (
            np.diff(self.strata[self.deaths], prepend=-1) != 0
        )
        self.firsts, self.group = np.flatnonzero(is_new), np.cumsum(is_new) - 1
        """Among the deaths: where each group starts, and the group of each."""
        self.ends = self.deaths[np.append(self.firsts, len(self.deaths))[1:] - 1]

    def arranged(self, values: np.ndarray) -> np.ndarray:
        return values if self.is_in_order else values.take(self.order, axis=-1)

    def restored(self, values: np.ndarray) -> np.ndarray:
        return values if self.is_in_order else values.take(self._places, axis=-1)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.order)

    def running(self, values: np.ndarray, step: int = 1) -> np.ndarray:
        """Sums so far within each stratum, or with `step` -1, sums from here on."""
        values, sums = np.ascontiguousarray(values, float), np.empty(values.shape)
        for rows, size in self._runs:
            shape = (*values.shape[:-1], (rows.stop - rows.start) // size, size)
            _accumulate(values[..., rows].reshape(shape), sums[..., rows].reshape(shape), step)
        return sums

    @cached_property
    def starts(self) -> np.ndarray:
        """Each stratum's first row."""
        return np.flatnonzero(np.diff(self.strata, prepend=-1))

    def highest(self, values: np.ndarray) -> np.ndarray:
        """In each row's stratum: (models, rows), or (models, 1) if there is but one."""
        if len(self.starts) == 1:
            return values.max(axis=1, keepdims=True)
        return np.maximum.reduceat(values, self.starts, axis=1).repeat(np.diff(self.starts, append=len(self.y)), axis=1)

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sums over each group's risk set."""
        return self.running(values).take(self.ends, axis=-1)

    def tied(self, values: np.ndarray) -> np.ndarray:
        """Sums over each group's deaths."""
        sums, tied = values.take(self.deaths[self.firsts], axis=-1), self._tied
        if len(tied.groups):
            sums[..., tied.groups] += np.add.reduceat(values.take(tied.rows, axis=-1), tied.starts, axis=-1)
        return sums

    @cached_property
    def _tied(self) -> _Tied:
        further = np.delete(np.arange(len(self.deaths)), self.firsts)
        return _Tied(self.deaths[further], *np.unique(self.group[further], return_index=True))

    def accrued(self, by_group: np.ndarray, spared: np.ndarray | None) -> np.ndarray:
        """For each row, the sum over the groups that it is at risk in, less what a death is `spared` of its own."""
        sums = np.zeros((*by_group.shape[:-1], len(self.y)))
        sums[..., self.ends] = by_group
        sums = self.running(sums, -1)
        if spared is not None:
            sums[..., self.deaths] -= spared.take(self.group, axis=-1)
        return sums


class RiskSets:
    def __init__(self, follow_up: FollowUp, counts: np.ndarray | None) -> None:
        """`counts` is (lanes, rows)."""
        self.follow_up, self.counts = follow_up, None if counts is None else follow_up.arranged(counts)
        self.events = follow_up.y[None] if self.counts is None else follow_up.y * self.counts
        self.deaths = follow_up.tied(self.events)
        """(lanes, groups)"""
        # Each death of a group after its first, padded to one length with fractions of 0.
        further = np.maximum(np.ceil(self.deaths - 1e-9) - 1, 0).astype(int)
        self.share = self.deaths / (further + 1)
        """What each of those terms counts for: 1, or 0 in an empty group, unless counts are fractions."""
        is_used = np.arange(further.sum(axis=1).max(initial=0)) < further.sum(axis=1)[:, None]
        cells = np.repeat(np.arange(further.size), further.ravel())
        self.groups, self.fractions = np.zeros(is_used.shape, int), np.zeros(is_used.shape)
        self.groups[is_used] = cells % max(further.shape[1], 1)
        ranks = np.arange(1, len(cells) + 1) - (np.cumsum(further) - further.ravel())[cells]
        self.fractions[is_used] = ranks / (further.ravel()[cells] + 1)
        self.shares = np.take_along_axis(self.share, self.groups, axis=1) * is_used

    def at(self, lanes: np.ndarray, predictor: np.ndarray) -> "Hazards":
        return Hazards(self, lanes if len(self.deaths) > 1 else slice(None), predictor)


class _Means(NamedTuple):
    """Of some columns under r, over C: (models, columns, groups)."""

    at_risk: np.ndarray
    tied: np.ndarray | None
    """None if there are no ties."""


class Hazards:
    """The risk sets under some models' predictors."""

    def __init__(self, sets: RiskSets, lanes: np.ndarray | slice, predictor: np.ndarray) -> None:
        self._sets, self._lanes, self._rows = sets, lanes, sets.follow_up
        predictor = self._rows.arranged(predictor)
        # Strata can lie further apart than exp can span, as matched sets do along a date.
        self._top = self._rows.highest(predictor)
        self._predictor = predictor - self._top
        self._each = np.exp(self._predictor)
        self._risk = self._each if sets.counts is None else self._each * sets.counts[lanes]
        self._total = np.maximum(self._rows.at_risk(self._risk), 1e-290)
        self._has_ties = bool(sets.fractions.size)
        self._moments: dict[tuple[int, int], np.ndarray] = {}
        if self._has_ties:
            self._cells = sets.groups[lanes] + self._total.shape[1] * np.arange(len(predictor))[:, None]
            self._fractions, self._shares = sets.fractions[lanes], sets.shares[lanes]
            self._left = 1 - self._fractions * (self._rows.tied(self._risk) / self._total).take(self._cells)

    def _over_ties(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells.ravel(), terms.ravel(), self._total.size).reshape(self._total.shape)

    def _moment(self, of_fraction: int, of_left: int) -> np.ndarray:
        """Each group's sum of f^i / (1 - f D / C)^j: (models, groups)."""
        share = self._sets.share[self._lanes]
        if not self._has_ties:
            return share * (not of_fraction)
        if (of_fraction, of_left) not in self._moments:
            terms = self._shares * self._fractions**of_fraction if of_fraction else self._shares
            sums = self._over_ties(terms / self._left**of_left)
            self._moments[of_fraction, of_left] = sums if of_fraction else np.add(sums, share, out=sums)
        return self._moments[of_fraction, of_left]

    @property
    def deviance(self) -> np.ndarray:
        """-2 times the log partial likelihood: (models,)."""
        logs = np.einsum("...g,...g->...", np.log(self._total), self._sets.deaths[self._lanes])
        if self._has_ties:
            logs += np.einsum("...g,...g->...", np.log(self._left), self._shares)
        return 2 * (logs - np.einsum("...i,...i->...", self._predictor, self._sets.events[self._lanes]))

    def _hazard(self, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's cumulative hazard for r = 1, with each group's part times its `scale`."""
        spared = self._moment(1, 1) * scale / self._total if self._has_ties else None
        return self._rows.accrued(self._moment(0, 1) * scale / self._total, spared)

    @cached_property
    def _expected(self) -> np.ndarray:
        return self._risk * self._hazard()

    @property
    def scores(self) -> np.ndarray:
        """The martingale residuals, times the counts."""
        return self._rows.restored(self._sets.events[self._lanes] - self._expected)

    @property
    def expected(self) -> np.ndarray:
        """The events expected of one copy of each row."""
        return self._rows.restored(self._each * self._hazard())

    @property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """How far the baseline's cumulative hazard rises at each group (models, groups), and the predictor that
        this baseline is for, as `FollowUp.highest` gives it."""
        return self._moment(0, 1) / self._total, self._top

    def _means(self, columns: np.ndarray) -> _Means:
        weighted, total = columns * self._risk[:, None], self._total[:, None]
        return _Means(
            self._rows.at_risk(weighted) / total, self._rows.tied(weighted) / total if self._has_ties else None
        )

    def _combined(self, means: _Means, of_fraction: int, of_left: int) -> np.ndarray:
        """Each group's sum of f^i (at_risk - f tied) / (1 - f D / C)^j."""
        combined = means.at_risk * self._moment(of_fraction, of_left)[:, None]
        return (
            combined if means.tied is None else combined - means.tied * self._moment(of_fraction + 1, of_left)[:, None]
        )

    def information(self, columns: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
        """The sum over deaths of the columns' covariance in the risk set: (models, k, k).

        `columns` is (k, rows) or (models, k, rows), and `scale` multiplies each group's part.
        """
        columns = self._rows.arranged(columns)
        expected = self._expected if scale is None else self._risk * self._hazard(scale)
        total = (columns * expected[:, None]) @ columns.swapaxes(-1, -2)
        # With the sums A over a risk set and T over its deaths, and m the moments of 1, f and f², each group takes off
        # (m0 A A' - m1 (A T' + T A') + m2 T T') / C². Completing the square leaves two outer products.
        weighted, root = columns * self._risk[:, None], np.sqrt(self._moment(0, 2))
        parts = [self._rows.at_risk(weighted)]
        parts[0] *= (root / self._total)[:, None]
        if self._has_ties:
            tied, along = self._rows.tied(weighted), self._moment(1, 2) / np.where(root > 0, root, 1)
            parts[0] -= tied * (along / self._total)[:, None]
            tied *= (np.sqrt(np.maximum(self._moment(2, 2) - along**2, 0)) / self._total)[:, None]
            parts.append(tied)
        for part in parts:
            total -= (part if scale is None else part * scale) @ part.swapaxes(1, 2)
        return (total + total.swapaxes(1, 2)) / 2

    def schoenfeld(self, columns: np.ndarray) -> np.ndarray:
        """Each death's columns less their mean in its risk set: (models, k, deaths), in the order of `FollowUp`."""
        columns, deaths = self._rows.arranged(columns), self._sets.deaths[self._lanes]
        means = self._combined(self._means(columns), 0, 1) / np.where(deaths > 0, deaths, 1)[:, None]
        return columns.take(self._rows.deaths, axis=-1) - means.take(self._rows.group, axis=-1)

    def influence(self, columns: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
        """The score residuals of one copy of each row: (models, k, rows). `scale` multiplies each group's part."""
        times = 1.0 if scale is None else scale
        arranged, total = self._rows.arranged(columns), self._total[:, None]
        means = self._means(arranged)
        spared = self._combined(means, 1, 2) * times / total if self._has_ties else None
        residuals = self._rows.accrued(self._combined(means, 0, 2) * times / total, spared)
        residuals -= arranged * self._hazard(times)[:, None]
        residuals *= self._each[:, None]
        residuals[..., self._rows.deaths] += self.schoenfeld(columns) * (
            1 if scale is None else scale[self._rows.group]
        )
        return self._rows.restored(residuals)
