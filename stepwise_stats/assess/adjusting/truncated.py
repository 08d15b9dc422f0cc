"""Tests and intervals for a statistic that is seen only where the search makes the same choice.

In standard errors, an estimate less its true value is Student's t, and the radius of a term's d estimates is the root
of d F. Given the choice, each is truncated to a region. Alone, that gives some intervals of any length. So a tenth of
the 5% is spent on a bound for the error of a selected estimate, and the law is truncated there too (McCloskey's hybrid,
arXiv 2011.12873).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

NORMAL_DF = 1e9
"""Stands for infinite degrees of freedom."""
_LEVEL, _BOUND_LEVEL = 0.05, 0.005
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

    def radius(self, depth: np.ndarray, level: float | np.ndarray) -> np.ndarray:
        """What the root of `depth` times F passes with this probability. For `dimensions`, it is Scheffé's bound."""
        share = special.betaincinv(self.df / 2, depth / 2, level)
        with np.errstate(divide="ignore", over="ignore"):
            return np.sqrt(self.df * (1 - share) / share)

    def simultaneous(self) -> np.ndarray:
        """The p-value and the limits by Scheffé's bound alone: (3, statistics)."""
        reach = self.radius(self.dimensions, _LEVEL)
        pvalue = special.fdtrc(self.dimensions, self.df, self.observed**2 / self.dimensions)
        return np.array([pvalue, self.observed - reach, self.observed + reach])


@dataclass(frozen=True)
class Hybrid(Statistics):
    entry: float
    """The chance that a noise column is selected."""
    bias: np.ndarray
    """How far the choice of the other terms can push each statistic."""

    def bound(self, level: float | np.ndarray = _BOUND_LEVEL) -> np.ndarray:
        """On the error of a statistic, given that its term was selected.

        Its own part allows for the term having got in by chance. The bias
        is added as far as Scheffé's bound, which holds for every model but grows with the root of the columns.
        """
        own = self.radius(self.depth, level * self.entry)
        return np.clip(self.radius(self.dimensions, level), own, own + self.bias)

    def simultaneous(self) -> np.ndarray:
        """By the bound alone, within which every conditional interval lies; or by Scheffé's, if that is nearer."""
        scheffe, _, high = super().simultaneous()
        reach = np.minimum(high - self.observed, self.bound())
        tail = special.fdtrc(self.depth, self.df, np.maximum(self.observed - self.bias, 0) ** 2 / self.depth)
        pvalue = np.minimum(scheffe, tail / self.entry * _LEVEL / _BOUND_LEVEL)
        return np.array([pvalue, self.observed - reach, self.observed + reach])

    @property
    def reach(self) -> np.ndarray:
        """How far from the observed value a region must be known. To cut it there can only raise a p-value."""
        return self.bound() + np.maximum(self.bound(), 8)

    def conditional(self, regions: np.ndarray) -> np.ndarray:
        """The p-value and the limits, given `regions` (statistics, pieces, 2) as distances from the observed value."""
        bound, half = self.bound(), (_LEVEL - _BOUND_LEVEL) / (1 - _BOUND_LEVEL) / 2

        def too_low(value: np.ndarray) -> np.ndarray:
            return self._tails(regions, value, bound)[1] < half

        def not_too_high(value: np.ndarray) -> np.ndarray:
            return self._tails(regions, value, bound)[0] >= half

        # Each search tries first the one value on which the interval and the p-value must agree.
        zero, ends = np.zeros(len(bound)), (self.observed - bound, self.observed + bound)
        limits = [_bisect(is_below, *ends, zero) for is_below in (too_low, not_too_high)]
        return np.array([self._pvalue(regions), *limits])

    def _pvalue(self, regions: np.ndarray) -> np.ndarray:
        """The lowest level at which 0 is rejected. Below 5%, the bound keeps to a tenth of the level."""

        def rejects(log_log: np.ndarray) -> np.ndarray:
            level = np.exp(-np.exp(log_log))
            spent = _BOUND_LEVEL * np.minimum(level / _LEVEL, 1)
            bound = self.bound(spent)
            below, above = self._tails(regions, np.zeros(len(level)), bound)
            tail = np.where(self.depth > 1, above, 2 * np.minimum(below, above))
            return (self.observed >= bound) | (tail < (level - spent) / (1 - spent))

        # The search is on ln(-ln level), to be as exact at any size.
        ones = np.ones(len(self.observed))
        return np.exp(-np.exp(_bisect(rejects, -12 * ones, 6.5 * ones, np.log(-np.log(_LEVEL)) * ones)))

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


def _bisect(
    is_below: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, first: np.ndarray
) -> np.ndarray:
    middle = np.where((low < first) & (first < high), first, (low + high) / 2)
    for _ in range(_HALVINGS):
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
        middle = (low + high) / 2
    return middle
