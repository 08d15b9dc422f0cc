"""The Jinja environment: where templates are found, and the filters that word and format for them."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from stepwise_stats.errors import counted, in_sentence, listing
from stepwise_stats.report import maths, numbers
from stepwise_stats.report.views.performance import show_measure
from stepwise_stats.report.writers.page import templates_folder

# Spelt out, since strftime follows the locale.
_MONTHS = "January February March April May June July August September October November December"


def _isolated(text: str) -> Markup:
    """Right-to-left text would otherwise pull the digits and marks beside it into its own order."""
    right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in str(text))
    return Markup("<bdi>{}</bdi>").format(text) if right_to_left else escape(text)


def _named(names: Iterable[str], last: str = "and", most: int = 8) -> Markup:
    """Names in a sentence. Italics set them off, since a label may hold capitals, commas or "and"."""
    return Markup(listing((f"<em>{_isolated(name)}</em>" for name in names), last, most))


def _provided(text: str) -> Markup:
    """The user's text with its paragraph breaks, or else the words that mark the gap."""
    paragraphs = re.split(r"\n\s*\n", text)
    return (
        Markup("<br>").join(map(_isolated, paragraphs)) if text else Markup('<span class="muted">Not provided</span>')
    )


def _sentence(text: str) -> str:
    """With a full stop, unless it has its own end, so that more can follow."""
    return text + "." * bool(text and not re.search(r"[.?!…。؟][\"'”’)]*$", text))


def _continued(items: Iterable[str], separator: str) -> str:
    """A list in code, over lines that each end in the separator, so that it runs when copied."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 62:
            lines.append("   ")
        lines[-1] += f" {item}{separator}"
    return "\n".join(lines).strip().removesuffix(separator)


def _long_date(date: datetime.date) -> str:
    return f"{date.day} {_MONTHS.split()[date.month - 1]} {date.year}"


FILTERS: dict[str, Any] = {
    "count": numbers.count,
    "fixed": numbers.fixed,
    "significant": numbers.significant,
    "plain": numbers.plain,
    "exact": numbers.exact,
    "percent": numbers.percent,
    "pvalue": numbers.pvalue,
    "ratio": numbers.ratio,
    "antilog": np.exp,
    "alike": numbers.alike,
    "rounded": lambda value, digits=3: numbers.rounded([value], digits)[0],
    "percents": numbers.percents,
    "with_unit": numbers.with_unit,
    "statistic": numbers.statistic,
    "measure": show_measure,
    "counted": counted,
    "listing": listing,
    "named": _named,
    "isolated": _isolated,
    "provided": _provided,
    "sentence": _sentence,
    "in_sentence": in_sentence,
    "upper_first": lambda text: text[:1].upper() + text[1:],
    "continued": _continued,
    "long_date": _long_date,
    "math": maths.math,
    "math_text": maths.math_text,
}


class Words:
    """A family's words: those of its own template, and for the rest those of the one that it is `like`."""

    def __init__(self, context: jinja2.runtime.Context, name: str) -> None:
        self._words: dict[str, Any] = {}
        while name:
            template = context.environment.get_template(f"families/{name}.html.j2")
            own = vars(template.make_module(context.get_all() | {"family": self}))
            self._words, name = own | self._words, own.get("like", "")

    def __getitem__(self, name: str) -> Any:
        return self._words[name]


def extending(name: str) -> str:
    """The source of a template that is just one of ours."""
    return f'{{% extends "{name}.html.j2" %}}'


class Environment(jinja2.Environment):
    """Parses each source once, both to find what it needs and to compile it."""

    def __init__(self, folders: list[Path]) -> None:
        # A template renders once or twice, which does not repay the optimiser. That would also rewrite the trees.
        super().__init__(
            loader=jinja2.FileSystemLoader(folders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            optimized=False,
        )
        self.tree_of = lru_cache(maxsize=256)(self.parse)
        self.filters |= FILTERS
        self.globals["words_of"] = jinja2.pass_context(lambda context, name: Words(context, name))
        self.tests["known"] = numbers.known

    def compile(self, source: Any, *args: Any, **keywords: Any) -> Any:
        return super().compile(self.tree_of(source) if isinstance(source, str) else source, *args, **keywords)


@lru_cache(maxsize=8)
def environment(own_folder: Path | None = None) -> Environment:
    """Ours are found first, so that a user's analyst.html.j2 can extend the one it is named after."""
    return Environment([templates_folder(), *([own_folder] if own_folder else [])])
