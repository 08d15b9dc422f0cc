"""One comparison of two values of a column, and how far it can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from stepwise_stats.assess.margins import Unadjusted
from stepwise_stats.report import numbers
from stepwise_stats.report.views.curves import Curve
from stepwise_stats.report.views.intervals import LEVEL


@dataclass(frozen=True, eq=False)
class Effect:
    column: str
    label: str
    comparison: str
    sides: tuple[str, ...]
    """The values before and after, in words; none for an increase."""
    two_valued: bool
    estimate: float
    """A ratio or a difference; NaN under separation."""
    low: float
    high: float
    pvalue: float
    """Like the interval, it allows for the selection."""
    term_pvalue: float
    """The joint test of the column as a whole."""
    no_interval: str
    """Why there is none, if that is so."""
    is_ratio: bool
    rises: bool
    strength: float
    """The estimate in standard errors, which orders the effects."""
    before: float
    """The average prediction, over the rows for which the comparison can exist."""
    after: float
    is_binned: bool
    is_apart: bool
    """Whether it is of the bin of a special code or of the gaps, which says less of the column than the others."""
    depends_on: list[str]
    """The columns that change this effect."""
    on_few_rows: bool
    """Whether one side of the comparison is a handful of rows, so that it must not lead."""
    few: tuple[int, str] | None
    """The rows of a small side, and its name."""
    unadjusted: Unadjusted
    """From the column alone, on the scale of `estimate`."""
    differs: str
    """"reversed", "weaker" or "stronger" than the unadjusted effect, or nothing if the two agree."""
    through: str
    """The term that accounts for most of the gap between them, if one does."""
    curve: Curve | None
    """If the column's curve bends back, so that no one comparison tells it."""

    @property
    def separated(self) -> bool:
        return math.isnan(self.estimate)

    @property
    def is_yes_or_no(self) -> bool:
        """Whether the label alone says what is compared."""
        return self.two_valued and self.comparison.casefold() in ("yes vs no", "true vs false")

    @property
    def title(self) -> str:
        return self.label if self.is_yes_or_no else f"{self.label}, {self.comparison}"

    @property
    def direction_in_doubt(self) -> bool:
        """Whether the interval takes in no effect, or lies beyond it."""
        return bool(self.low <= self.is_ratio if self.rises else self.high >= self.is_ratio)

    @property
    def outside_interval(self) -> bool:
        return bool(self.estimate < self.low or self.estimate > self.high)

    @property
    def column_is_clear(self) -> bool:
        """A curve or a factor can be beyond chance where this one comparison is not."""
        return bool(self.term_pvalue < LEVEL)

    @property
    def unclear(self) -> bool:
        """Whether it could be chance: by its interval, by its term's joint test, or for want of an interval."""
        return not self.separated and bool(self.no_interval or self.direction_in_doubt or self.term_pvalue >= LEVEL)

    @property
    def doubt(self) -> tuple[bool, bool, float, bool, float]:
        """Lowest for the clearest. The bins of a column share one coefficient, so there the largest comes first."""
        return self.on_few_rows, self.unclear, -round(self.strength, 6), self.is_apart, -self.size

    @property
    def size(self) -> float:
        """How far from no effect: a share for a ratio, or else the response's units."""
        return abs(self.estimate - self.is_ratio)

    @property
    def digits(self) -> int:
        """That a sentence can stand behind."""
        return 3 if self.high - self.low < self.size / 2 else 2

    @property
    def printed(self) -> list[str]:
        """The estimate and the ends of its interval."""
        return self._printed(self.estimate, self.low, self.high)

    @property
    def printed_unadjusted(self) -> list[str]:
        return self._printed(*self.unadjusted[:3])

    def _printed(self, *values: float) -> list[str]:
        if self.is_ratio:
            return list(map(numbers.ratio, values))
        # A far end of the interval must not round the estimate away.
        largest = np.nanmax(np.abs([*values, 1e-300]))
        return numbers.rounded(values, 3 + bool(abs(values[0]) < largest / 10))
