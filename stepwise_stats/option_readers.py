"""What each option of a search may be, taken alone."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.messages import Message, Setting
from stepwise_stats.settings import (
    Reader,
    accepting,
    invalid,
    is_among,
    is_count,
    is_number,
    is_switch,
)
from stepwise_stats.settings import one_of as among
from stepwise_stats.statistics import criteria

# Listed and not imported, so that `--help` loads no NumPy.
MODELS = ("auto", *sorted(file.stem for file in (Path(__file__).parent / "families").glob("[!_]*.py")))

criterion = accepting(
    lambda v: callable(v) or is_among(v, criteria()),
    f"{listing(map(repr, criteria()), 'or', most=20)}, or a function error(y, prediction)",
)
choice = accepting(
    lambda v: is_count(v) or is_among(v, criteria()[:-1]),
    f"a step number, or {listing(map(repr, criteria()[:-1]), 'or', most=20)}",
)
folds = accepting(
    lambda v: v == "loo" if isinstance(v, str) else (is_count(v) and v >= 2) or hasattr(v, "split"),
    "a fold count of 2 or more, 'loo', or an object with scikit-learn's split method",
)
level = accepting(
    lambda v: is_among(v, ["aic"]) or (is_number(v) and 0 < v <= 1), "a probability above 0 and up to 1, or 'aic'"
)
size = accepting(lambda v: is_count(v) or (is_number(v) and 0 <= v <= 1), "a count, or a share from 0.0 to 1.0")
column = accepting(lambda v: isinstance(v, str | Integral), "the name of a column of the data")
time = accepting(lambda v: isinstance(v, str | Integral) and v is not True, "the name of a column or index, or False")
transformer = accepting(
    lambda v: hasattr(v, "fit") and hasattr(v, "transform") and not isinstance(v, type), "a scikit-learn transformer"
)
firth = accepting(lambda v: is_switch(v) or is_among(v, ["auto"]), "'auto', True or False")
holdout = accepting(
    lambda v: 0 < v < 1 if is_number(v) else not isinstance(v, str | int | float | list | tuple),
    "a DataFrame, a dict of name to DataFrame, or a fraction between 0 and 1",
)
# These copy what the caller could change later.
terms = accepting(
    lambda v: isinstance(v, Iterable), "a list of terms", lambda v: [v] if isinstance(v, str) else [*map(str, v)]
)
signs = accepting(
    lambda v: isinstance(v, Mapping) and all(is_among(sign, ["+", "-", "any"]) for sign in v.values()),
    "a dict of term to '+', '-' or 'any'",
    lambda v: {str(term): sign for term, sign in v.items()},
)


_NOT_SUPPORTED = {
    r"zip|zinb|zero|hurdle": "Zero-inflated and hurdle models are not supported. 'negbin' allows for many zeros.",
    r"ordinal|ordered|polr|cumul": "Ordinal models are not supported. Model a level or above, as in I(y >= 3).",
    r"multinom|mnl|nominal": "Multinomial models are not supported. Model one outcome, as in I(y == 'a').",
    r"quasi.?poisson": "For a quasi-Poisson model, use 'poisson' with robust errors, or 'negbin'.",
}


def model(name: str, value: Any) -> str:
    for pattern, advice in _NOT_SUPPORTED.items():
        if re.search(pattern, str(value), re.IGNORECASE):
            raise StepwiseError(Message("{} is not valid.", Setting(name, value)), advice)
    return among(MODELS)(name, value)


def at_least(least: int) -> Reader:
    return accepting(lambda v: is_number(v) and v >= least, f"a number, {least} or more")


def start(name: str, value: Any) -> Any:
    return value if is_among(value, ["full"]) else terms(name, value)


def terms_or_reasons(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(term): str(reason or "") for term, reason in value.items()}
    return terms(name, value)


def groups(name: str, value: Any) -> dict[str, list[str]]:
    if not isinstance(value, Mapping):
        raise invalid(name, value, "a dict of group name to a list of terms")
    return {str(group): terms(name, members) for group, members in value.items()}
