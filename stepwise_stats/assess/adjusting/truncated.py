"""Tests and intervals for a statistic that is seen only where the search makes the same choice.

In standard errors, an estimate x less its true value is Student's t, and the radius of a term's d estimates is the root
of d F. Given the choice, each is truncated to a region. At level α it is also truncated at Scheffé's bound for α / 10,
and the rest of α goes to its tails, which keeps every interval finite (McCloskey's hybrid, arXiv 2011.12873).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

LEVEL, BOUND_SHARE = 0.05, 0.1
NORMAL_DF = 1e9
"""Stands for infinite degrees of freedom."""
_HALVINGS = 24


@dataclass(frozen=True)
class Statistics:
    """A stack of them. Every array is (statistics,)."""

    observed: np.ndarray
    """The size of an estimate in standard errors, or a term's radius."""
    depth: np.ndarray
    """How many coefficients it tests."""
    df: np.ndarray
    dimensions: np.ndarray
    """Of the space in which lie all the contrasts that any choice could have led to."""

    def pick(self, which: np.ndarray) -> "Statistics":
        return Statistics(*(array[which] for array in vars(self).values()))

    def bound(self, level: float | np.ndarray) -> np.ndarray:
        """Scheffé's: no contrast of any model is further from its true value, except with this probability."""
        share = special.betaincinv(self.df / 2, self.dimensions / 2, level)
        with np.errstate(divide="ignore", over="ignore"):
            return np.sqrt(self.df * (1 - share) / share)

    @property
    def reach(self) -> np.ndarray:
        """How far from the observed value a region must be known. To cut it there can only raise a p-value."""
        bound = self.bound(BOUND_SHARE * LEVEL)
        return bound + np.maximum(bound, 8)

    def simultaneous(self) -> np.ndarray:
        """The p-value and the limits by that bound alone: (3, statistics)."""
        reach = self.bound(LEVEL)
        pvalue = special.fdtrc(self.dimensions, self.df, self.observed**2 / self.dimensions)
        return np.array([pvalue, self.observed - reach, self.observed + reach])

    def conditional(self, regions: np.ndarray) -> np.ndarray:
        """The p-value and the limits, given `regions` (statistics, pieces, 2) as distances from the observed value."""
        bound = self.bound(BOUND_SHARE * LEVEL)
        half = _tail_level(LEVEL) / 2

        def too_low(value: np.ndarray) -> np.ndarray:
            return self._tails(regions, value, bound)[1] < half

        def not_too_high(value: np.ndarray) -> np.ndarray:
            return self._tails(regions, value, bound)[0] >= half

        # Each search tries first the one value on which the interval and the p-value must agree.
        zero, ends = np.zeros(len(bound)), (self.observed - bound, self.observed + bound)
        limits = [_bisect(is_below, *ends, zero) for is_below in (too_low, not_too_high)]
        return np.array([self._pvalue(regions), *limits])

    def _pvalue(self, regions: np.ndarray) -> np.ndarray:
        """The lowest level at which 0 is rejected. The search is on ln(-ln level), to be as exact at any size."""

        def rejects(depth: np.ndarray) -> np.ndarray:
            level = np.exp(-np.exp(depth))
            bound = self.bound(BOUND_SHARE * level)
            below, above = self._tails(regions, np.zeros(len(level)), bound)
            tail = np.where(self.depth > 1, above, 2 * np.minimum(below, above))
            return (self.observed >= bound) | (tail < _tail_level(level))

        ones = np.ones(len(self.observed))
        return np.exp(-np.exp(_bisect(rejects, -12 * ones, 6.5 * ones, np.log(-np.log(LEVEL)) * ones)))

    def _tails(self, regions: np.ndarray, value: np.ndarray, bound: np.ndarray) -> np.ndarray:
        """The chances of a lower and of a higher statistic, were `value` the truth: (2, statistics)."""
        errors, depth = (self.observed - value)[:, None, None], self.depth[:, None, None]
        sides = np.array([np.minimum(regions, 0), np.maximum(regions, 0)]) + errors
        sides = np.clip(sides, np.where(depth > 1, 0, -bound[:, None, None]), bound[:, None, None])
        # Each end's own tail, signed, so that a difference far out in either tail keeps its digits.
        tails = np.where(sides < 0, -1, 1) * special.fdtrc(depth, self.df[:, None, None], sides**2 / depth)
        spans_zero = (sides[..., 0] < 0) & (sides[..., 1] >= 0)
        masses = (tails[..., 0] - tails[..., 1] + 2 * spans_zero).sum(axis=2)
        with np.errstate(invalid="ignore"):
            return masses / masses.sum(axis=0)


def _tail_level(level: float | np.ndarray) -> float | np.ndarray:
    return (level - BOUND_SHARE * level) / (1 - BOUND_SHARE * level)


def _bisect(
    is_below: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, first: np.ndarray
) -> np.ndarray:
    middle = np.where((low < first) & (first < high), first, (low + high) / 2)
    for _ in range(_HALVINGS):
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
        middle = (low + high) / 2
    return middle
