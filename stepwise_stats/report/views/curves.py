"""The average prediction along one number, and its shape in words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from stepwise_stats.assess.margins import Driver
from stepwise_stats.report.views.variable import Variable

_POINTS = 31
_SLIGHT = 0.2
"""A turn that undoes less than this share of the curve's whole range is not told."""


@dataclass(frozen=True, eq=False)
class Curve:
    variable: Variable
    driver: Driver
    values: np.ndarray
    among: np.ndarray
    """The rows that could take every one of the values."""
    per: float
    """The units of exposure that a rate is given for."""

    @classmethod
    def of(cls, variable: Variable, driver: Driver, per: float) -> "Curve":
        """From the 5th percentile to the 95th, or over the whole range if those are equal."""
        ends = (variable.at(5), variable.at(95))
        low, high, among = driver.stretch(*(ends if ends[0] < ends[1] else (variable.spread[0], variable.spread[100])))
        values = np.array([variable.round(value) for value in np.linspace(low, high, _POINTS)])
        inside = np.unique(values[(values >= low) & (values <= high)])
        return cls(variable, driver, inside if len(inside) > 1 else np.unique([low, high]), among, per)

    @property
    def is_whole(self) -> bool:
        """Whether so many rows share one value that it is not cut at the percentiles."""
        return bool(self.variable.at(5) >= self.variable.at(95))

    @cached_property
    def levels(self) -> np.ndarray:
        """The average prediction and its classical limits: (3, values)."""
        return self.per * self.driver.curve(self.values, self.among)

    @cached_property
    def turns(self) -> list[int]:
        """The positions of its two ends, and of each peak and trough between them."""
        mean = self.levels[0]
        least, found, direction, extreme = _SLIGHT * np.ptp(mean), [0], 0, 0
        for place, value in enumerate(mean):
            change = value - mean[extreme]
            if change * direction > 0:
                extreme = place
            elif abs(change) > least:
                found += [extreme] * bool(direction)
                direction, extreme = np.sign(change), place
        return [*found, len(mean) - 1]

    @property
    def bends_back(self) -> bool:
        return len(self.turns) > 2

    @property
    def shape(self) -> str:
        """Such as "falls, then rises"."""
        moves = ["rises" if b > a else "falls" for a, b in pairwise(self.levels[0, self.turns])]
        return ", then ".join(moves) if len(moves) <= 3 else "goes up and down"

    @property
    def landmarks(self) -> tuple[list[str], np.ndarray]:
        """The values at its ends and turns, with their unit, and the average prediction at each."""
        mean, places = self.levels[0], self.turns
        if len(places) > 4:
            places = sorted({0, int(mean.argmin()), int(mean.argmax()), len(mean) - 1})
        return [self.variable.amount(self.values[place]) for place in places], mean[places]
