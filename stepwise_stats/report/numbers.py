"""Numbers as a typesetter would print them: significant digits, a real minus sign, and never p = 0.000."""

import math
import re
from collections.abc import Iterable
from typing import Any

from stepwise_stats.statistics import STATISTICS

ABSENT = "–"
_POINTS = "percentage points"
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CURRENCY = re.compile(r"([A-Z]{0,3}[$£€¥₹₩₽₪₦₱฿])([/ ].+)?")
_THOUSANDS = re.compile(r"^([A-Z]{0,3}\W) ?(?:1,?|')?000s?$")
_ASCII = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", f",{ABSENT}")


def in_ascii(number: str) -> str:
    """A printed number for a terminal, where an absent one is blank.

    >>> in_ascii(fixed(-1234.5)), in_ascii(significant(1.5e-7)), in_ascii(ABSENT)
    ('-1234.50', '1.50e-7', '')
    """
    return number.replace("×10", "e").replace("∞", "inf").translate(_ASCII)


def known(value: Any) -> bool:
    """Whether there is a finite number to print."""
    return value is not None and math.isfinite(value)


def fixed(value: Any, decimals: int = 2) -> str:
    """A set number of decimals.

    >>> fixed(-1234.567), fixed(-0.001), fixed(float("nan"))
    ('−1,234.57', '0.00', '–')
    """
    if value is None or math.isnan(value):
        return ABSENT
    if math.isfinite(value) and abs(value) >= 1e15:
        return significant(value, 4)
    return f"{value:z,.{decimals}f}".replace("-", "−").replace("inf", "∞")


def decimals_for(value: float, digits: int) -> int:
    """The decimals that show `digits` significant digits of `value`."""
    if not known(value) or value == 0:
        return 0
    return max(0, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]))


def superscript(power: int) -> str:
    return str(power).translate(_SUPERSCRIPT)


def significant(value: Any, digits: int = 3) -> str:
    """Significant digits, keeping every whole digit, with a power of ten at the extremes.

    >>> significant(0.012345), significant(12345.6), significant(9.996), significant(-1.5e-7)
    ('0.0123', '12,346', '10.0', '−1.50×10⁻⁷')
    """
    if known(value) and value != 0 and not 1e-6 <= abs(value) < 1e12:
        mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
        return f"{mantissa.replace('-', '−')}×10{superscript(int(power))}"
    return fixed(value, decimals_for(value, digits))


def plain(value: Any, digits: int = 4) -> str:
    """Significant digits without trailing zeros, for a setting or a data value.

    >>> plain(0.05), plain(10.0), plain(2500), plain(2e-9)
    ('0.05', '10', '2,500', '2×10⁻⁹')
    """
    number, times, power = significant(value, digits).partition("×")
    return (number.rstrip("0").rstrip(".") if "." in number else number) + times + power


def exact(value: Any) -> str:
    """Every digit, in the form that a program reads back."""
    return repr(float(value)) if known(value) else ABSENT


def count(value: Any) -> str:
    return fixed(value, 0)


def signed(text: str) -> str:
    """A printed number with its plus sign."""
    return text if text.startswith(("−", ABSENT)) or not text.strip("0.") else f"+{text}"


def percent(share: Any, decimals: int = 0) -> str:
    """A share, never rounded to none or all.

    >>> percent(0.312), percent(0.001), percent(0.999), percent(1)
    ('31%', '<1%', '>99%', '100%')
    """
    if not known(share):
        return ABSENT
    least = 10.0**-decimals
    if 0 < 100 * share < least / 2:
        return f"<{fixed(least, decimals)}%"
    if 0 < 100 * (1 - share) <= least / 2:
        return f">{fixed(100 - least, decimals)}%"
    return f"{fixed(100 * share, decimals)}%"


def pvalue(value: Any, decimals: int = 3) -> str:
    """A p-value.

    >>> pvalue(0.04321), pvalue(0.0), pvalue(0.00004, 4)
    ('0.043', '<0.001', '<0.0001')
    """
    least = 10.0**-decimals
    return f"<{fixed(least, decimals)}" if known(value) and value < least else fixed(value, decimals)


def statistic(value: Any, name: str) -> str:
    """A statistic of the step log, in its own format."""
    if name == "pvalue":
        return pvalue(value, 4)
    decimals = STATISTICS[name].decimals if name in STATISTICS else None
    return significant(value, 5) if decimals is None else fixed(value, decimals)


def alike(values: Iterable[Any], digits: int = 3) -> list[str]:
    """Numbers that are read together, such as the ends of an interval, to the same decimals.

    >>> alike([0.8, -12.345])
    ['0.8', '−12.3']
    """
    numbers = list(values)
    largest = max((abs(value) for value in numbers if known(value)), default=0)
    if 0 < largest < 1e-6:
        return [significant(value, digits) for value in numbers]
    return [fixed(value, decimals_for(largest, digits)) for value in numbers]


def ratio(value: Any) -> str:
    """An odds ratio, with enough digits to tell it from 1.

    >>> ratio(2.5184), ratio(0.85), ratio(1.0042), ratio(0.0123), ratio(31.26)
    ('2.52', '0.85', '1.004', '0.012', '31.3')
    """
    if known(value) and 0.1 <= value < 10:
        return fixed(value, min(6, max(2, decimals_for(value - 1, 1))))
    return significant(value, 2 if known(value) and value < 1 else 3)


def rounded(values: Iterable[Any], digits: int = 3) -> list[str]:
    """Like `alike`, but whole digits are rounded away too.

    >>> rounded([120408, 81234.5]), rounded([0.8, -12.345])
    (['120,000', '81,000'], ['0.8', '−12.3'])
    """
    numbers = list(values)
    largest = max((abs(value) for value in numbers if known(value)), default=0)
    if largest < 10**digits:
        return alike(numbers, digits)
    # A small number beside a large one keeps two digits of its own.
    step = 10 ** (math.floor(math.log10(largest)) + 1 - digits)
    steps = (min(step, 10 ** math.floor(math.log10(max(abs(v), 10)) - 1)) if known(v) else 1 for v in numbers)
    return [plain(round(v / own) * own, digits) if known(v) else ABSENT for v, own in zip(numbers, steps, strict=True)]


def apart(values: Iterable[Any], digits: int = 3) -> list[str]:
    """Rounded, but never so far that different numbers read alike.

    >>> apart([211967, 180000]), apart([1.2341, 1.2338])
    (['212,000', '180,000'], ['1.2341', '1.2338'])
    """
    numbers = list(values)
    return _first_distinct(numbers, (rounded(numbers, own) for own in range(digits, digits + 5)))


def percents(shares: Iterable[Any]) -> list[str]:
    """Shares that are read together, with the decimals that tell them from each other and from none or all.

    >>> percents([0.007, 0.0098]), percents([0.4, 0.17]), percents([0.311, 0.314])
    (['0.7%', '1.0%'], ['40%', '17%'], ['31.1%', '31.4%'])
    """
    numbers = list(shares)
    nearest = [min(share, 1 - share) for share in numbers if known(share) and 0 < share < 1]
    fewest = max(
        int(min(nearest, default=1) < 0.02 or max(nearest, default=1) < 0.1),
        min(3, decimals_for(100 * max(nearest, default=1), 1)),
    )
    return _first_distinct(numbers, ([percent(share, own) for share in numbers] for own in range(fewest, fewest + 3)))


def _first_distinct(numbers: list[Any], printings: Iterable[list[str]]) -> list[str]:
    """The first printing in which the lowest and the highest differ, or else the shortest."""
    tried = list(printings)
    return next((texts for texts in tried if len(set(texts)) > 1 or len(numbers) < 2), tried[0])


def with_unit(number: str, unit: str) -> str:
    """A printed number with its unit, which goes in front if it is a currency's sign.

    >>> with_unit("−212,000", "$"), with_unit("70", "€/month"), with_unit("5", "%")
    ('−$212,000', '€70/month', '5%')
    >>> with_unit("19.5", "$1000"), with_unit("4", "$ per 100,000")
    ('$19.5 thousand', '$4 per 100,000')
    """
    if not unit or number == ABSENT:
        return number
    if money := _CURRENCY.fullmatch(_THOUSANDS.sub(r"\1 thousand", unit)):
        return f"{'−' * number.startswith('−')}{money[1]}{number.removeprefix('−')}{money[2] or ''}"
    unit = unit.removesuffix("s") if unit == _POINTS and number.lstrip("−") == "1" else unit
    return number + ("" if unit == "%" else "\u00a0") + unit


def of_change(unit: str) -> str:
    """The unit of a difference. "2% higher" would read as a share of the amount.

    >>> with_unit("1", of_change("%")), of_change("kg")
    ('1\\xa0percentage point', 'kg')
    """
    return _POINTS if unit == "%" else unit
