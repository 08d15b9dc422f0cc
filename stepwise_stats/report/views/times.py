"""Times, lags and changes in a reader's words."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.labels import spelling
from stepwise_stats.features.timing import periods_of
from stepwise_stats.features.tree import Bins, Call, Constant, Input, Node, Spline, literal

# How a function of one column reads, with the column's name in the braces.
READINGS = {"log": "log {}", "log1p": "log(1 + {})", "log2": "log₂ {}", "log10": "log₁₀ {}", "sqrt": "√{}"}
READINGS |= {"square": "{} squared"}
_BOUNDS = {"greater": "above", "greater_equal": "at least", "less": "below", "less_equal": "at most"}
_SPELT = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_DAYS = {"day": (1, 1), "week": (7, 7), "month": (28, 31), "quarter": (89, 92), "year": (365, 366)}
_QUARTER = re.compile(r"(?i)\d{4}\W?Q\d|Q\d\W?\d{4}")


def _stamps(times: pd.Series) -> pd.Series | None:
    if isinstance(times.dtype, pd.PeriodDtype):
        return times.dt.start_time
    return times if times.dtype.kind == "M" else None


def period_of(times: pd.Series) -> str:
    """The step between consecutive times, if the calendar has a word for it.

    >>> period_of(pd.Series(pd.date_range("2020", periods=5, freq="QS"))), period_of(pd.Series([1, 2, 3]))
    ('quarter', 'period')
    """
    distinct = times.dropna().drop_duplicates()
    if (stamps := _stamps(distinct)) is None:
        return "quarter" if all(_QUARTER.fullmatch(str(time)) for time in distinct[:20]) else "period"
    days = (stamps.sort_values().diff().dropna() / pd.Timedelta(days=1)).round(1)
    return next((word for word, ends in _DAYS.items() if days.between(*ends).mean() > 0.9), "period")


def shown(times: pd.Series, period: str) -> list[str]:
    """To the precision of the `period`."""
    if times.dtype.kind != "M":
        return [spelling(time) for time in times]
    if period == "quarter":
        return [f"{time.year} Q{time.quarter}" for time in times]
    timed = (times != times.dt.normalize()).any()
    pattern = {"year": "%Y", "month": "%Y-%m"}.get(period, "%Y-%m-%d %H:%M" if timed else "%Y-%m-%d")
    return list(times.dt.strftime(pattern))


def span(times: pd.Series, period: str) -> str:
    """The first and the last."""
    periods = periods_of(times, "time")
    if not len(known := np.flatnonzero(periods >= 0)):
        return ""
    ends = times.iloc[known[[periods[known].argmin(), periods[known].argmax()]]]
    return " to ".join(dict.fromkeys(shown(ends, period)))


def back(node: Node) -> int:
    """How many periods ago its latest input lies."""
    return min((n.ref.lag.periods if n.ref.lag else 0 for n in node.walk() if isinstance(n, Input)), default=0)


def in_words(node: Node, column: Callable[[str], str], period: str) -> str | None:
    """Such as "Change in log GDP two quarters earlier". None if it is too intricate for that."""

    def read(node: Node) -> str | None:
        match node:
            case Input(ref):
                return column(ref.column)
            case Evidence():
                return read(node.column)
            case Spline() | Bins() if inner := read(node.arguments[0]):
                return f"{inner} ({'curve' if isinstance(node, Spline) else 'bands'})"
            case Call(function, (argument,)) if function in READINGS and (inner := read(argument)):
                return READINGS[function].format(f"({inner})" if isinstance(argument, Call) else inner)
            case Call("multiply", (Constant(size), other) | (other, Constant(size))) if inner := read(other):
                return f"{literal(size)} × {inner}"
            case Call(function, (other, Constant(limit))) if function in _BOUNDS and (inner := read(other)):
                return f"{inner} {_BOUNDS[function]} {literal(limit)}"
            case Call("subtract", (now, then)) if (inner := read(now)) and inner == read(then):
                steps = back(then) - back(now)
                return f"{f'{steps}-{period} ' * (steps > 1)}change in {inner}" if steps > 0 else None
        return None

    if (words := read(node)) is None:
        return None
    words = f"C{words[1:]}" if words.startswith("change in") else words
    if not (steps := back(node)):
        return words
    # In figures, it would run into a name such as M1.
    return f"{words} {_SPELT[steps - 1] if steps <= len(_SPELT) else steps} {period}{'s' * (steps > 1)} earlier"
