"""The text of a plot: how much room it takes, where its lines break, and which ticks have room for a label.

Lengths are in points. They come from the fonts' own widths, which is far quicker than asking a renderer.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import Formatter, Locator

from stepwise_stats.report import fonts, numbers

_LEADING = 1.2
_HINTING = 1.03
"""A bitmap's letters are fitted to whole pixels, which can widen a line."""
_WORD = re.compile(r"[^ _/]*[ _/]*")
_MULTIPLES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Type:
    size: float
    families: tuple[str, ...]
    bold: bool = False

    @classmethod
    def of(cls, text: Text) -> "Type":
        families = tuple(family for family in text.get_fontfamily() if family in fonts.installed())
        return cls(float(text.get_fontsize()), families or (fonts.SHIPPED,), text.get_fontweight() == "bold")

    def width(self, text: str) -> float:
        return _HINTING * self.size * fonts.ems(text, self.families, self.bold)

    def height(self, text: str) -> float:
        return _LEADING * self.size * (text.count("\n") + 1) if text else 0

    def longest_word(self, text: str) -> float:
        return max(self.width(word.rstrip()) for word in _WORD.findall(text))

    def wrap(self, text: str, room: float) -> str:
        """All of the text, in lines of about equal length."""
        if self.width(text) <= room:
            return text
        if "\n" in text:
            return "\n".join(self.wrap(line, room) for line in text.split("\n"))
        lines = self._lines(text, room)
        even = self._lines(text, min(room, max(self.longest_word(text), 1.2 * self.width(text) / len(lines))))
        return "\n".join(even if len(even) == len(lines) else lines)

    def _lines(self, text: str, room: float) -> list[str]:
        lines = [""]
        for word in filter(None, _WORD.findall(text)):
            for piece in [word] if self.width(word.rstrip()) <= room else word:
                if lines[-1] and self.width((lines[-1] + piece).rstrip()) > room:
                    lines.append("")
                lines[-1] += piece
        return [line.rstrip() for line in lines]


class Ticks(Formatter):
    """All ticks of an axis to the same decimals, and in thousands or millions if they are long and round.

    >>> Ticks().format_ticks([0, 1.5, 3]), Ticks().format_ticks([0, 1e5, 2e5]), Ticks().format_ticks([69900, 70000])
    (['0.0', '1.5', '3.0'], ['0', '100k', '200k'], ['69,900', '70,000'])
    """

    def __call__(self, x: float, pos: int | None = None) -> str:
        return numbers.plain(x, 6)

    def format_ticks(self, values: Any) -> list[str]:
        values = np.asarray(values, float)
        largest = np.abs(values).max(initial=0)
        gap = np.abs(np.diff(values)).min() if len(values) > 1 else largest or 1
        if gap < 1e-6 or largest >= 1e15:
            return [f"{value * (abs(value) > gap / 1e3):z.9g}".replace("-", "−") for value in values]
        fitting = (pair for pair in _MULTIPLES if largest >= max(pair[0], 1e5) and gap >= pair[0] / 10)
        unit, letter = next(fitting, (1, ""))
        scaled = values / unit
        decimals = next((d for d in range(9) if np.abs(scaled - scaled.round(d)).max(initial=0) < gap / unit / 1e3), 9)
        return [numbers.fixed(value, decimals) + letter if value or not letter else "0" for value in scaled]


def length_of(axis: Axis) -> float:
    box = axis.axes.bbox
    return float(box.width if axis is axis.axes.xaxis else box.height) * 72 / axis.axes.figure.dpi


def shares_along(axis: Axis, values: Any) -> np.ndarray:
    """Where values lie: from 0 at the left or the foot, to 1 at the other end."""
    low, high, *places = axis.get_transform().transform(np.array([*axis.get_view_interval(), *values], float))
    return (np.array(places) - low) / (high - low)


def in_view(axis: Axis, values: Any) -> np.ndarray:
    return np.asarray(values, float)[np.abs(shares_along(axis, values) - 0.5) <= 0.5 + 1e-9]


class Spaced(Locator):
    """Another locator's ticks: all of them, or every second or third, so that their labels stand apart."""

    def __init__(self, every: Locator, axis: Axis, type_: Type) -> None:
        self._every, self._axis, self._type = every, axis, type_
        self._for: tuple[float, ...] = ()
        self._ticks: Any = ()

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._every.nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return self._every.view_limits(vmin, vmax)

    def __call__(self) -> Sequence[float]:
        # matplotlib asks many times in one drawing.
        if (now := (*self._axis.get_view_interval(), round(length_of(self._axis), 1))) != self._for:
            self._for, self._ticks = now, self._thinned(in_view(self._axis, self._every()))
        return self._ticks

    def _thinned(self, ticks: np.ndarray) -> np.ndarray:
        # The tick that is kept for choice is zero, or 1 on a scale of ratios.
        origin = int(np.abs(self._axis.get_transform().transform(ticks)).argmin()) if len(ticks) else 0
        for stride in range(1, len(ticks)):
            for some in (ticks[origin % stride :: stride], ticks[::stride]):
                if len(some) > 1 and self._stand_apart(some):
                    return some
        return ticks[origin : origin + 1]

    def _stand_apart(self, ticks: np.ndarray) -> bool:
        axis, labels = self._axis, self._axis.get_major_formatter().format_ticks(list(ticks))
        across = axis is axis.axes.xaxis
        sizes = [self._type.width(label) + 6 if across else self._type.height(label) + 1 for label in labels]
        gaps = np.abs(np.diff(shares_along(axis, ticks))) * length_of(axis)
        return all(gap >= (one + other) / 2 for gap, (one, other) in zip(gaps, pairwise(sizes), strict=True))
