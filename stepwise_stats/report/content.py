"""What people add to a document: text, names, units, policy limits and the house style.

Everything here is text, numbers, lists and tables, so a TOML file can hold it.
"""

# ruff: noqa: RUF009 (`setting` returns a dataclass field)

import datetime
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from stepwise_stats.errors import StepwiseError
from stepwise_stats.settings import (
    Reader,
    accepting,
    anything,
    invalid,
    is_number,
    list_of,
    number,
    one_of,
    readers,
    require_known,
    setting,
    switch,
    table_of,
)

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
IMAGE_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}

_text = accepting(lambda v: isinstance(v, str | Real | datetime.date), "text", lambda v: str(v).strip())
_positive = accepting(lambda v: is_number(v) and v > 0, "a number above 0", float)
_probability = accepting(lambda v: is_number(v) and 0 < v < 1, "a probability between 0 and 1", float)
_colour = accepting(lambda v: re.fullmatch(r"#[0-9a-fA-F]{6}", str(v)), "a colour such as '#1f5c8b'", str.lower)
_font = accepting(
    lambda v: isinstance(v, str) and re.fullmatch(r"\w[\w .+-]*", v), "the name of a font family, such as 'Arial'"
)


def _date(key: str, value: Any) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise invalid(key, value, "a date such as '2026-03-31'") from None


def _paper(key: str, value: Any) -> Any:
    return one_of([*PAPERS_MM])(key, str(value).lower())


def _logo(key: str, value: Any) -> tuple[str, bytes]:
    if not isinstance(value, str | os.PathLike):
        raise invalid(key, value, "the path of a PNG or JPEG file")
    try:
        image = Path(value).expanduser().read_bytes()
    except OSError as error:
        raise StepwiseError(f"Cannot read {key} {value}: {error.strerror}. Check the path.") from error
    for signature, kind in IMAGE_SIGNATURES.items():
        if image.startswith(signature):
            return kind, image
    raise invalid(key, value, "a PNG or JPEG file, which all three formats can show")


def _structure(kind: type) -> Reader:
    def read_structure(key: str, value: Any) -> Any:
        own, given, prefix = readers(kind), table_of(anything)(key, value), f"{key}." if key else ""
        # A key of the house style that is given at the top is pointed to its place.
        nested = () if key else (f"style.{name}" for name in readers(Style))
        require_known(given, own, "report setting", prefix, nested)
        return kind(**{name: own[name](prefix + name, item) for name, item in given.items() if item is not None})

    return read_structure


@dataclass(frozen=True)
class Style:
    accent: str = setting("#1f5c8b", _colour)
    font: str | None = setting(None, _font)
    paper: str = setting("a4", _paper)
    logo: tuple[str, bytes] | None = setting(None, _logo)
    """The image's kind and its bytes."""
    pdfa: bool = setting(False, switch)

    def tint(self, strength: float = 0.08) -> str:
        """The accent thinned with white, for fills."""
        channels = bytes.fromhex(self.accent[1:])
        return "#" + bytes(round(255 - strength * (255 - channel)) for channel in channels).hex()


@dataclass(frozen=True)
class Policy:
    """The user's own limits. Each name is min_ or max_, then the figure that it bounds."""

    min_auc: float | None = setting(None, number)
    min_gini: float | None = setting(None, number)
    min_ks: float | None = setting(None, number)
    max_brier: float | None = setting(None, number)
    min_calibration_slope: float | None = setting(None, number)
    max_calibration_slope: float | None = setting(None, number)
    min_observed_to_predicted: float | None = setting(None, number)
    max_observed_to_predicted: float | None = setting(None, number)
    min_r2: float | None = setting(None, number)
    min_deviance_explained: float | None = setting(None, number)
    min_c_index: float | None = setting(None, number)
    max_rmse: float | None = setting(None, number)
    max_mae: float | None = setting(None, number)
    max_psi: float | None = setting(None, number)
    max_vif: float | None = setting(None, number)
    max_pvalue: float | None = setting(None, number)
    min_inclusion: float | None = setting(None, number)
    min_events_per_parameter: float | None = setting(None, number)
    max_terms: float | None = setting(None, number)

    def limits(self) -> dict[str, float]:
        return {name: limit for name, limit in vars(self).items() if limit is not None}


@dataclass(frozen=True)
class Signature:
    role: str = setting("", _text)
    name: str = setting("", _text)
    date: str = setting("", _text)


@dataclass(frozen=True)
class Loading:
    """The code that gives a reader the table `data`."""

    python: str = setting('import pandas as pd\n\ndata = pd.read_csv("data.csv")', _text)
    r: str = setting('data <- read.csv("data.csv", check.names = FALSE, na.strings = c("", "NA"))', _text)


@dataclass(frozen=True)
class Content:
    title: str = setting("", _text)
    author: str = setting("", _text)
    date: datetime.date = setting(datetime.date.today, _date)
    question: str = setting("", _text)
    purpose: str = setting("", _text)
    source: str = setting("", _text)
    rows: str = setting("rows", _text)
    """What the rows are, in the plural: "births", "applicants"."""
    detail: str = setting("short", one_of(["short", "full"]))
    """"full" cuts no table short, and adds every candidate at every step to an analyst's report."""
    limitations: list[str] = setting(list, list_of(_text))
    labels: dict[str, str] = setting(dict, table_of(_text))
    units: dict[str, str] = setting(dict, table_of(_text))
    increments: dict[str, float] = setting(dict, table_of(_positive))
    levels: dict[str, dict[str, str]] = setting(dict, table_of(table_of(_text)))
    thresholds: list[float] = setting(list, list_of(_probability))
    model_name: str = setting("", _text)
    version: str = setting("", _text)
    owner: str = setting("", _text)
    scope: str = setting("", _text)
    rationale: dict[str, str] = setting(dict, table_of(_text))
    policy: Policy = setting(Policy, _structure(Policy))
    signoff: list[Signature] = setting(list, list_of(_structure(Signature)))
    objectives: list[str] = setting(list, list_of(_text))
    load: Loading = setting(Loading, _structure(Loading))
    style: Style = setting(Style, _structure(Style))
    extra: dict[str, Any] = setting(dict, table_of(anything))
    """Anything that the user's own template needs."""


def read_content(given: Mapping[str, Any]) -> Content:
    """Check what the user gave, naming any key that is unknown or any value that cannot be used."""
    content: Content = _structure(Content)("", given)
    return content
