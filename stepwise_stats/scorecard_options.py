"""The settings within the options `bins`, `scorecard` and `grades`. Loads without NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log
from typing import Any, Literal, get_args

from stepwise_stats.errors import StepwiseError
from stepwise_stats.messages import Message, Setting
from stepwise_stats.settings import (
    accepting,
    invalid,
    is_count,
    is_number,
    is_switch,
    list_of,
    number,
    readers,
    require_known,
    setting,
)

Trend = Literal["auto", "+", "-", "peak", "valley", "free"]
OTHERS = "*"
MOST_BINS = 30

_code = accepting(
    lambda v: is_number(v) or isinstance(v, str), "a number or a label", lambda v: getattr(v, "item", lambda: v)()
)
_positive = accepting(lambda v: is_number(v) and v > 0, "a number above 0", float)


@dataclass(frozen=True)
class BinSettings:
    special: Sequence[float | str] = setting((), list_of(_code))
    trend: Trend = setting("auto", get_args(Trend))
    cuts: Sequence[float] | None = setting(None, list_of(number, lambda cuts: sorted(set(cuts))))
    max_bins: int = setting(6, accepting(lambda v: is_count(v) and 2 <= v <= MOST_BINS, f"from 2 to {MOST_BINS}", int))
    min_share: float = setting(0.05, accepting(lambda v: is_number(v) and 0 <= v <= 0.5, "from 0 to 0.5", float))


@dataclass(frozen=True)
class Scale:
    """`points` stand for `odds` to 1 against the event, and `pdo` more points double those odds."""

    points: float = setting(600.0, number)
    odds: float = setting(50.0, _positive)
    pdo: float = setting(20.0, _positive)

    @property
    def factor(self) -> float:
        """The points that one unit of log odds costs."""
        return self.pdo / log(2)

    @property
    def even(self) -> float:
        """The points at even odds."""
        return self.points - self.factor * log(self.odds)


@dataclass(frozen=True)
class Rating:
    """How a probability is turned into points and a grade."""

    scale: Scale = Scale()
    grades: Mapping[str, float] | None = None

    @classmethod
    def of(cls, options: Any) -> "Rating":
        return cls(Scale(**options.scorecard or {}), options.grades)

    @property
    def limits(self) -> list[float]:
        """Of each grade but the last, which takes the rest."""
        return list((self.grades or {}).values())[:-1]

    @property
    def by_points(self) -> bool:
        return in_points(list((self.grades or {}).values()))


def _settings_of(kind: type, name: str, value: Any) -> dict[str, Any]:
    known = readers(kind)
    if not isinstance(value, Mapping):
        raise invalid(name, value, f"a dict with any of {', '.join(known)}")
    require_known(value, known, "setting")
    return {key: known[key](f"{name}.{key}", item) for key, item in value.items()}


def read_scale(name: str, value: Any) -> dict[str, Any]:
    return _settings_of(Scale, name, value)


def read_bins(name: str, value: Any) -> bool | dict[str, Any] | None:
    if is_switch(value):
        return bool(value) or None
    if isinstance(value, list | tuple) and all(isinstance(column, str) for column in value):
        value = dict.fromkeys(value, True)
    if not isinstance(value, Mapping) or not value:
        raise invalid(name, value, "True, or a dict of column to True or to its settings")
    read = {str(k): bool(v) if is_switch(v) else _settings_of(BinSettings, f"{name}.{k}", v) for k, v in value.items()}
    for column, own in read.items():
        if isinstance(own, dict) and "cuts" in own and (idle := own.keys() - {"cuts", "special"}):
            raise StepwiseError(
                Message("{} fixes the bins, so {} has no effect.", Setting(f"{name}.{column}.cuts"), min(idle)),
                "Leave one out.",
            )
    return read


def read_grades(name: str, value: Any) -> dict[str, float]:
    """Grade to its limit, safest first. Cut-offs alone make the grades 1, 2 and so on."""
    expected = (
        "a dict of grade to its highest probability, ascending, or to its fewest points, descending; "
        "or a list of such cut-offs"
    )
    limits = list(value.values() if isinstance(value, Mapping) else list_of(number)(name, value))
    if not limits or not all(map(is_number, limits)):
        raise invalid(name, value, expected)
    by_points = in_points(limits)
    if not isinstance(value, Mapping):
        limits = sorted({*limits, *[1.0] * (not by_points)}, reverse=by_points) + [min(0, min(limits) - 1)] * by_points
        value = {str(place): limit for place, limit in enumerate(limits, start=1)}
    is_ordered = all(a > b if by_points else 0 < a < b for a, b in pairwise(limits))
    if len(limits) < 2 or not is_ordered:
        raise invalid(name, value, expected)
    if not by_points and limits[-1] != 1:
        raise StepwiseError(
            Message(
                "The last of {} ends at a probability of {:g}, so riskier rows have none.", Setting(name), limits[-1]
            ),
            "Add a grade that ends at 1.",
        )
    return {str(grade): float(limit) for grade, limit in value.items()}


def in_points(limits: Sequence[float]) -> bool:
    return max(limits, default=0) > 1
