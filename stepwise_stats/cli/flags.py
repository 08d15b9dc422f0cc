"""Options as flags: how each is spelt, and how its words become a value. Loads without NumPy."""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from typing import Any, get_args

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.files.settings import FileOptions
from stepwise_stats.options import CROSS_VALIDATED, WEIGHTS, Options
from stepwise_stats.statistics import criteria

SEARCH_OPTIONS = [option.name for option in fields(Options)]
FILE_OPTIONS = [option.name for option in fields(FileOptions)]
RESAMPLING = ["resamples", "method", "n_jobs", "challengers"]
LIMITS = {
    "max_psi": "The population stability index of the score and of each driver.",
    **dict.fromkeys(["min_auc", "min_gini", "min_ks", "max_brier"], "For Logit."),
    **dict.fromkeys(["min_r2", "max_rmse", "max_mae"], "For OLS."),
    "min_deviance_explained": "For counts, amounts and shares.",
    "min_c_index": "For Cox.",
    **dict.fromkeys(["min_calibration_slope", "max_calibration_slope"], "For any model."),
    **dict.fromkeys(["min_observed_to_predicted", "max_observed_to_predicted"], "The mean outcome over the predicted."),
}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def number(word: str) -> int | float | str:
    """A count, a share or a word. The option itself says whether it is the right one."""
    for kind in (int, float):
        try:
            return kind(word)
        except ValueError:
            continue
    return word


def _split(text: str, mark: str) -> list[str]:
    """Cut at a mark, except inside brackets or backticks, so that bs(x, df=4) stays whole."""
    pieces, depth = [""], 0
    for token in re.findall(r"`[^`]*`|.", text, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        if token == mark and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces]


def _items(words: list[str]) -> list[str]:
    return [item for word in words for item in _split(word, ",") if item]


def _pairs(words: list[str], form: str) -> Iterator[tuple[str, str]]:
    for word in words:
        name, *rest = _split(word, "=")
        if not rest:
            raise StepwiseError(f"{word!r} is not of the form {form}.")
        yield name, word.split(name, 1)[1].lstrip()[1:].strip()


def _start(words: list[str]) -> str | list[str]:
    return "full" if words == ["full"] else _items(words)


def _terms_with_reasons(words: list[str]) -> list[str] | dict[str, str]:
    reasons: dict[str, str] = {}
    for word in words:
        terms, reason = next(_pairs([word if len(_split(word, "=")) > 1 else f"{word}="], "TERM=REASON"))
        reasons |= dict.fromkeys(_items([terms]), reason)
    return reasons if any(reasons.values()) else list(reasons)


def _groups(words: list[str]) -> dict[str, list[str]]:
    return {name: _items([terms]) for name, terms in _pairs(words, "NAME=TERM,TERM")}


def _numbered(example: str) -> Callable[[list[str]], dict[str, Any]]:
    return lambda words: {name: number(value) for name, value in _pairs(_items(words), f"NAME=N, as in {example}")}


def _bins(words: list[str]) -> bool | dict[str, Any]:
    """As in: age income:special=-1,-2:max_bins=4. No words bin every column."""
    bins: dict[str, Any] = {}
    for column, *settings in (_split(word, ":") for word in words):
        values = {name: [*map(number, _items([text]))] for name, text in _pairs(settings, "SETTING=VALUE")}
        own = {
            name: items if name in ("special", "cuts") or len(items) != 1 else items[0]
            for name, items in values.items()
        }
        bins |= dict.fromkeys((name.strip("`") for name in _items([column])), own or True)
    return bins or True


def _holdout(words: list[str]) -> Any:
    return number(words[0]) if len(words) == 1 and not isinstance(number(words[0]), str) else words


_SEVERAL: dict[str, tuple[str, Callable[[list[str]], Any]]] = {
    "start": ("TERM", _start),
    "include": ("TERM[=REASON]", _terms_with_reasons),
    "exclude": ("TERM[=REASON]", _terms_with_reasons),
    "groups": ("NAME=TERM,TERM", _groups),
    "one_of": ("NAME=TERM,TERM", _groups),
    "scorecard": ("SETTING=N", _numbered("points=600")),
    "grades": (
        "GRADE=LIMIT",
        lambda words: _numbered("A=0.01")(words) if "=" in words[0] else [*map(number, _items(words))],
    ),
    "bins": ("COLUMN[:SETTING=VALUE]", _bins),
    "signs": ("TERM=SIGN", lambda words: dict(_pairs(_items(words), "TERM=+ or TERM=-"))),
    "holdout": ("[NAME=]FILE", _holdout),
    "challengers": ("NAME", _items),
    "template": ("NAME", list),
    "labels": ("COLUMN=TEXT", lambda words: dict(_pairs(words, "COLUMN=TEXT"))),
    "units": ("COLUMN=UNIT", lambda words: dict(_pairs(words, "COLUMN=UNIT"))),
    "skip_rows": ("ROW", lambda words: [number(word) for word in _items(words)]),
    "strip": ("SYMBOL", list),
    "na": ("VALUE", lambda words: [word.strip() for word in words]),
    "text": ("COLUMN", list),
}
_ONE_WORD = {"event": "VALUE", "criterion": "NAME", "sheet": "NAME", "encoding": "NAME", "sep": "CHARACTER"}
_ONE_WORD |= dict.fromkeys([*WEIGHTS, "cluster", "time"], "COLUMN") | {"prepare": "MODULE:NAME"}
_NUMBER_OR_WORD = {"cv": "N|loo", "p_enter": "P|aic", "p_remove": "P|aic", "choose": "STEP|CRITERION"}
# Where Python takes an object that cannot be typed.
_HELP = {
    "criterion": f"What decides: {listing(criteria(), 'or', most=20)}. Default: aic, or any robust tests.",
    "cv": f"Cross-validate {listing(CROSS_VALIDATED, 'or')}, in so many folds or leaving one out.",
    "include": "Terms forced in, each with a reason for the report if you wish.",
    "exclude": "Terms kept out, each with a reason for the report if you wish.",
    "bins": "Replace columns by their weight of evidence: all, or those named, as in age income:special=-1:trend=-.",
    "grades": "Rating grades from the safest on, with highest probability or fewest points: A=0.01 B=0.05 C=1.",
    "time": "The column that orders the rows, for lags and out-of-time validation. none says that they have no order.",
    "firth": "Report and predict with Firth's penalised estimates always, or never. Default: under separation.",
    "prepare": "A scikit-learn transformer that makes the formula's columns, as in sklearn.impute:KNNImputer.",
    "holdout": "Rows scored but never used to choose: files, or a fraction of the data.",
}


def _flag(metavar: str, meaning: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": meaning, **more}


def _several(name: str, meaning: str) -> dict[str, Any]:
    return _flag(_SEVERAL[name][0], meaning, action="extend", nargs="*" if name == "bins" else "+")


def _of_option(option: Field[Any]) -> dict[str, Any]:
    """The flag of one field of `Options` or `FileOptions`."""
    name, choices = option.name, option.metadata["choices"]
    default = f" Default: {option.default}." if option.default not in (None, True, False, ()) else ""
    meaning = _HELP.get(name, option.metadata["help"] + default + " On by default." * (option.default is True))
    meaning = meaning.replace("%", "%%")
    if name in _SEVERAL:
        return _several(name, meaning)
    if bool in (option.type, *get_args(option.type)):
        return {"action": argparse.BooleanOptionalAction, "help": meaning}
    if choices:
        return _flag("|".join(choices) if all(map(str.isalnum, choices)) else "MARK", meaning)
    if name in _ONE_WORD:
        return _flag(_ONE_WORD[name], meaning)
    return _flag(_NUMBER_OR_WORD.get(name, "N"), meaning, type=number)


FLAGS = {option.name: _of_option(option) for option in (*fields(Options), *fields(FileOptions))} | {
    "config": _flag("FILE", "A TOML file of these settings. Flags override it."),
    "trust": {"action": "store_true", "help": "Let a config file or a record run any Python code."},
    "validate": {
        "action": argparse.BooleanOptionalAction,
        "help": "Rerun the search on resampled rows, to correct its optimism. Default: when a report is written.",
    },
    "resamples": _flag("N", "How many resamples. Default: 200, and fewer on large data.", type=number),
    "method": _flag("cv|bootstrap", "How to correct performance. Default: cv."),
    "challengers": _several(
        "challengers", "Other models to test on the same folds: lasso, ridge, or a column of a model's predictions."
    ),
    "n_jobs": _flag("N", "How many processes; -1 for one a core.", type=int),
    "output": _flag("FILE", "A report: .html, .pdf or .docx. May be repeated.", action="append"),
    "template": _several(
        "template",
        "analyst (the default), brief, paper, regulatory, handout, exercise, key or a file. "
        "One for all, or one for each -o.",
    ),
    "title": _flag("TEXT", "The report's title."),
    "author": _flag("TEXT", "The report's author."),
    "date": _flag("YYYY-MM-DD", "The report's date. Default: today."),
    "question": _flag("TEXT", "The question that the report answers."),
    "rows": _flag("NOUN", "What the rows are, in the plural: customers."),
    "labels": _several("labels", "The reader's names for columns."),
    "units": _several("units", "Their units. A config file holds other text."),
    "detail": _flag("short|full", "full cuts no table short, and adds every move. Default: short."),
    "save": _flag("FILE", "The record of the run: a .json file for replay, score, sql and monitor."),
    "predict": _flag("FILE", "New rows for the final model to score."),
    "predictions": _flag("FILE", "The .csv or .parquet file that gets the new rows, with a column of predictions."),
    "table": _flag("NAME", "The table to score: loans or schema.loans.", required=True),
    "dialect": _flag("NAME", "One of sqlglot's, such as duckdb or sqlite. Default: postgres."),
    "kind": _flag(
        "mean|link|response|points|grade",
        "link is the linear predictor, and response undoes a logged response. Default: mean.",
    ),
    "reasons": _flag("N", "Add the N terms of a scorecard that cost each row most.", type=int),
    "at": _flag("TIME", "For Cox, the time by which the risk is given.", type=float),
    "shrink": {"action": "store_true", "help": "Multiply the slopes by the validated calibration slope."},
    "by": _flag("COLUMN", "The column that gives each row's period."),
    "every": _flag("month|quarter|year", "For dates. Default: the shortest with at most 36 periods."),
    **{name: _flag("N", meaning, type=float) for name, meaning in LIMITS.items()},
}
"""What `add_argument` is told of each."""


def settle(given: dict[str, Any]) -> dict[str, Any]:
    """Turn the words of each flag that takes several into the option's value."""
    given = given | ({"time": False} if given.get("time") == "none" else {})
    return {name: _SEVERAL[name][1](value) if name in _SEVERAL else value for name, value in given.items()}
