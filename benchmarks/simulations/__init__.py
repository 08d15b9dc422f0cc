"""Each topic has a `TITLE`, and a `simulate(scale)` that yields `Row`s."""

from typing import NamedTuple


class Row(NamedTuple):
    case: str
    runs: int
    low: float
    high: float
    found: float
    style: str = ".1%"

    @property
    def kept(self) -> bool:
        return self.low <= self.found <= self.high

    def __str__(self) -> str:
        found = f"{self.found:{self.style}}" if self.kept else f"**{self.found:{self.style}}**"
        return f"| {self.case} | {self.runs:,} | {self.low:{self.style}} to {self.high:{self.style}} | {found} |"
