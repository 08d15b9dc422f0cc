"""The closed set of functions that a transform is built from: how each is computed, printed and written in SQL."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.features.labels import Labels

Type = Literal["number", "truth", "label", "date", "list", "other"]


class Function(NamedTuple):
    apply: Callable[..., Any]
    text: str
    sql: str
    """Of the arguments a, b and c. It is NULL where `apply` gives NaN, and `infinity` stands for what it says."""
    takes: tuple[str, ...] = ("number",)
    """A type for each argument, or "any". A truth passes for a number."""
    gives: Type = "number"
    bounds: bool = False
    """Whether an infinite argument can give a finite value."""


def _is_missing(values: Any) -> np.ndarray:
    return values.codes < 0 if isinstance(values, Labels) else np.asarray(pd.isna(values))


def _is_one_of(values: Any, choices: tuple[Any, ...]) -> np.ndarray:
    return values.among(choices) >= 0 if isinstance(values, Labels) else np.isin(values, choices)


def _whole_part(values: np.ndarray) -> np.ndarray:
    """As integers where it can be, since levels are named as they are held."""
    whole = np.trunc(np.asarray(values, float))
    return whole.astype(np.int64) if (np.abs(whole) < 2**53).all() else whole


def _of_date(part: str, code: str) -> Function:
    sql = f"CAST(TIME_TO_STR(a, '{code}') AS DOUBLE)"
    return Function(lambda dates: getattr(pd.Series(dates).dt, part).to_numpy(), f"{part}({{}})", sql, ("date",))


def _logarithm(apply: Callable[..., Any], text: str, of: str, sql: str) -> Function:
    return Function(apply, text, f"CASE WHEN {of} > 0 THEN {sql} WHEN {of} = 0 THEN -infinity END")


def _comparison(apply: Callable[..., Any], sign: str, sql: str) -> Function:
    return Function(apply, f"{{}} {sign} {{}}", f"a {sql} b", _TWO, "truth", bounds=True)


_TWO, _TRUTHS = ("number", "number"), ("truth", "truth")
_EXP = "CASE WHEN a < -700 THEN 0 WHEN a < 709 THEN EXP(a) WHEN a >= 709 THEN infinity END"
FUNCTIONS = {
    "add": Function(np.add, "{} + {}", "a + b", _TWO),
    "subtract": Function(np.subtract, "{} − {}", "a - b", _TWO),
    "multiply": Function(np.multiply, "{} × {}", "a * b", _TWO),
    "divide": Function(
        np.divide, "{} / {}", "CASE WHEN b <> 0 THEN a / b WHEN b = 0 AND a <> 0 THEN SIGN(a) * infinity END", _TWO
    ),
    "floor_divide": Function(np.floor_divide, "floor({} / {})", "FLOOR(a / NULLIF(b, 0))", _TWO),
    "remainder": Function(np.remainder, "mod({}, {})", "a - b * FLOOR(a / NULLIF(b, 0))", _TWO),
    "power": Function(
        np.power,
        "{}^{}",
        "CASE WHEN a > 0 OR (a < 0 AND b = FLOOR(b)) OR (a = 0 AND b >= 0) THEN POWER(a, b) "
        "WHEN a = 0 THEN infinity END",
        _TWO,
    ),
    "square": Function(np.square, "{}^2", "a * a"),
    "negative": Function(np.negative, "−{}", "-a"),
    "absolute": Function(np.absolute, "abs({})", "ABS(a)"),
    "sign": Function(np.sign, "sign({})", "CAST(SIGN(a) AS DOUBLE)", bounds=True),
    "sqrt": Function(np.sqrt, "sqrt({})", "CASE WHEN a >= 0 THEN SQRT(a) END"),
    "cbrt": Function(np.cbrt, "cbrt({})", "SIGN(a) * POWER(ABS(a), 1e0 / 3e0)"),
    "exp": Function(np.exp, "exp({})", _EXP),
    "expm1": Function(np.expm1, "(exp({}) − 1)", f"{_EXP} - 1"),
    "log": _logarithm(np.log, "ln({})", "a", "LN(a)"),
    "log2": _logarithm(np.log2, "log2({})", "a", "LN(a) / LN(2e0)"),
    "log10": _logarithm(np.log10, "log10({})", "a", "LN(a) / LN(10e0)"),
    "log1p": _logarithm(np.log1p, "ln(1 + {})", "1 + a", "LN(1 + a)"),
    "sin": Function(np.sin, "sin({})", "SIN(a)"),
    "cos": Function(np.cos, "cos({})", "COS(a)"),
    "tan": Function(np.tan, "tan({})", "TAN(a)"),
    "arcsin": Function(np.arcsin, "asin({})", "CASE WHEN ABS(a) <= 1 THEN ASIN(a) END"),
    "arccos": Function(np.arccos, "acos({})", "CASE WHEN ABS(a) <= 1 THEN ACOS(a) END"),
    "arctan": Function(np.arctan, "atan({})", "ATAN(a)", bounds=True),
    "arcsinh": Function(np.arcsinh, "asinh({})", "SIGN(a) * LN(ABS(a) + SQRT(a * a + 1))"),
    "tanh": Function(
        np.tanh, "tanh({})", "CASE WHEN ABS(a) > 20 THEN SIGN(a) ELSE 1 - 2 / (EXP(2 * a) + 1) END", bounds=True
    ),
    "floor": Function(np.floor, "floor({})", "FLOOR(a)"),
    "ceil": Function(np.ceil, "ceil({})", "CEIL(a)"),
    "trunc": Function(np.trunc, "trunc({})", "SIGN(a) * FLOOR(ABS(a))"),
    # Halves go to the even neighbour.
    "rint": Function(
        np.rint, "round({})", "CASE WHEN a - FLOOR(a) = 5e-1 THEN 2 * FLOOR(a / 2 + 5e-1) ELSE FLOOR(a + 5e-1) END"
    ),
    "int": Function(_whole_part, "trunc({})", "SIGN(a) * FLOOR(ABS(a))"),
    "float": Function(lambda values: np.asarray(values, float), "{}", "a"),
    "minimum": Function(np.minimum, "min({}, {})", "CASE WHEN a < b THEN a WHEN a >= b THEN b END", _TWO, bounds=True),
    "maximum": Function(np.maximum, "max({}, {})", "CASE WHEN a > b THEN a WHEN a <= b THEN b END", _TWO, bounds=True),
    "where": Function(np.where, "if({}, {}, {})", "CASE WHEN a THEN b ELSE c END", ("truth", *_TWO)),
    "fillna": Function(lambda x, fill: np.where(np.isnan(x), fill, x), "filled({}, {})", "COALESCE(a, b)", _TWO),
    "less": _comparison(np.less, "<", "<"),
    "less_equal": _comparison(np.less_equal, "≤", "<="),
    "greater": _comparison(np.greater, ">", ">"),
    "greater_equal": _comparison(np.greater_equal, "≥", ">="),
    "equal": _comparison(np.equal, "=", "="),
    "logical_and": Function(np.logical_and, "{} and {}", "a AND b", _TRUTHS, "truth"),
    "logical_or": Function(np.logical_or, "{} or {}", "a OR b", _TRUTHS, "truth"),
    # A comparison with NULL is false here, as one with NaN is, so its negation is true.
    "logical_not": Function(np.logical_not, "not {}", "CASE WHEN a THEN 1 ELSE 0 END = 0", ("truth",), "truth"),
    "isna": Function(_is_missing, "missing({})", "a IS NULL", ("any",), "truth", bounds=True),
    "isin": Function(_is_one_of, "{} in {}", "", ("any", "list"), "truth", bounds=True),
    "year": _of_date("year", "%Y"),
    "month": _of_date("month", "%m"),
    "day": _of_date("day", "%d"),
}
