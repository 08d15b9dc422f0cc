"""Each topic has a `TITLE`, and a `simulate(scale)` that yields `Row`s."""

from math import inf
from typing import NamedTuple


class Row(NamedTuple):
    case: str
    runs: int
    low: float
    high: float
    found: float
    style: str = ".1%"
    known: tuple[float, float] | None = None
    """Where the method is known to miss the promise, the range that it must still keep to."""

    @property
    def kept(self) -> bool:
        return self.low <= self.found <= self.high

    @property
    def is_new_miss(self) -> bool:
        return not (self.kept or (self.known and self.known[0] <= self.found <= self.known[1]))

    def __str__(self) -> str:
        found = f"{self.found:{self.style}}" if self.kept else f"**{self.found:{self.style}}**"
        low, high = (f"{end:{self.style}}" for end in (self.low, self.high))
        promised = (
            f"{low} or more" if self.high == inf else f"{high} or less" if self.low == -inf else f"{low} to {high}"
        )
        promised = "nothing" if (self.low, self.high) == (-inf, inf) else promised
        return f"| {self.case} | {self.runs:,} | {promised} | {found} |"
