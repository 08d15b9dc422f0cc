"""Columns of dates. Left as text, a few distinct dates would pass for a factor."""

import re

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.messages import Message, Setting

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_TIME = r"(?:[T ,:]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?)?"
_YEAR_LAST = r"(\d{1,2})(?:([-/])(\d{1,2})\2(?:\d\d|\d{4})|\.(\d{1,2})\.(?:\d{4}|(?<=\d\d\.\d\d\.)\d\d))"
_DATE = re.compile(
    rf"""(?: {_YEAR_LAST} | \d{{4}}(?P<mark>[-/.])\d{{1,2}}(?P=mark)\d{{1,2}}
          | \d{{1,2}}[-\ ]?{_MONTH}[-\ ,]*(?:\d{{4}}|\d\d) | {_MONTH}\ \d{{1,2}},?\ \d{{4}}
          | {_MONTH}[-\ ](?:\d{{4}}|\d\d)
         ){_TIME.replace(" ", "[ ]").replace("[T[ ],", "[T ,")}""",
    re.IGNORECASE | re.VERBOSE,
)


def looks_like_dates(labels: pd.Index | list[str]) -> bool:
    """Whether most of the first hundred labels are written as dates, or as months such as Dec-2011."""
    sample = labels[:100]
    return sum(bool(_DATE.fullmatch(str(label).strip())) for label in sample) * 2 > len(sample)


def lack_a_century(labels: list[str]) -> bool:
    """Jan-68 is 1968 or 2068, and Dec-11 may be a day. Such dates stay as they are written."""
    return all(re.fullmatch(rf"(?i){_MONTH}[- ]\d\d|\d\d?-{_MONTH}", label) for label in labels)


def with_a_century(label: str) -> str:
    """For putting months in order: Dec-11, or a spreadsheet's 11-Dec, as Dec 2011. The years are 1950 to 2049."""
    if not lack_a_century([label]):
        return label
    year, month = sorted(re.split("[- ]", label))
    return f"{month} {1950 + (int(year) + 50) % 100}"


def calendar_key(label: str) -> tuple[str, list[tuple[float, str]]]:
    """Sorts names of periods that are no dates: by any year, and then by months and numbers where they stand.

    >>> sorted(["Q1 2025", "Q4 2024", "March", "April", "W10", "W5"], key=calendar_key)
    ['March', 'April', 'W5', 'W10', 'Q4 2024', 'Q1 2025']
    """

    def rank(part: str) -> tuple[float, str]:
        if re.fullmatch(_MONTH, part):
            return "jan feb mar apr may jun jul aug sep oct nov dec".find(part[:3]) // 4 + 1, ""
        return (float(part), "") if part.isdecimal() else (np.inf, part)

    label = with_a_century(label)
    year = re.search(r"(?<!\d)(?:19|20)\d\d(?!\d)|(?<=[QH]\d\W)\d\d$", label)
    return year[0] if year else "", [rank(part) for part in re.findall(r"\d+|[^\W\d_]+", label.lower())]


def may_be_serial_numbers(name: str, values: np.ndarray) -> bool:
    """Whether a column is called a date, and holds the days of 1954 to 2064 as a spreadsheet counts them."""
    is_called_date = re.search(r"(?<![a-z])date(?![a-z])", name.casefold())
    return bool(is_called_date and (values >= 20_000).any() and not ((values < 20_000) | (values > 60_000)).any())


def day_comes_first(name: str, labels: list[str], order: str | None) -> bool:
    """Whether 01/02/2024 is in February, as given or as some other date of the column proves."""
    found = (re.match(_YEAR_LAST, label) for label in labels)
    pairs = {(int(m[1]), int(m[3] or m[4])): m for m in found if m}
    if not pairs:
        return False
    if order is not None:
        return order == "dmy"
    day_first = any(first > 12 or match[4] for (first, _), match in pairs.items())
    month_first = any(second > 12 for _, second in pairs)
    unclear = [match.string for (first, second), match in pairs.items() if first != second]
    if day_first == month_first and unclear:
        raise StepwiseError(
            f"Column {name!r} holds dates such as {unclear[0]!r}, and does not show whether day or month comes first.",
            Message("Give {} or {}.", Setting("date_order", "dmy"), Setting("date_order", "mdy")),
        )
    return day_first and not month_first


def stamps_of(name: str, cells: list[str]) -> pd.DatetimeIndex:
    """For putting text in order, which a missing century does not prevent. NaT where a cell is no date."""
    cells = [*map(with_a_century, cells)] if looks_like_dates(cells) else cells
    return parse_dates(pd.Index(cells, dtype=object), day_comes_first(name, cells, None))


def parse_dates(labels: pd.Index, day_first: bool) -> pd.DatetimeIndex:
    """NaT where a label is no date. Times with a zone are given in UTC."""
    dates = pd.Series(pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True))
    rest = [at for at in dates.index[dates.isna()] if _DATE.fullmatch(labels[at]) and not lack_a_century([labels[at]])]
    if rest:
        # SAS joins the date and the time with a colon.
        spelt = [re.sub(r"(?<=\d{4}):", " ", label, count=1) for label in labels[rest]]
        spelt = [re.sub(r"(?i)^([a-z.]+)[- ](\d+)$", r"01 \1 \2", label) for label in spelt]
        others = pd.to_datetime(spelt, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        dates = dates.dt.as_unit("us").combine_first(pd.Series(others.as_unit("us"), index=rest))
    return pd.DatetimeIndex(dates).tz_localize(None).as_unit("us")
