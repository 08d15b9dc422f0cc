"""Whether a formula from a file holds nothing but columns, arithmetic, patsy's functions and NumPy's maths."""

import ast

import numpy as np
import patsy.builtins

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.factors import dotted_name, lift_backticks, parse_expression
from stepwise_stats.features.specials import NAMES as SPECIALS
from stepwise_stats.formula import expressions
from stepwise_stats.messages import Message, Setting

_NUMPY_MATHS = {name for name, value in vars(np).items() if isinstance(value, np.ufunc)} | {
    *("where", "clip", "round", "digitize", "nan_to_num", "isin", "pi", "e", "inf"),
    *("mean", "median", "std", "min", "max", "quantile", "percentile"),
}
_FUNCTIONS = {
    *(*patsy.builtins.__all__, "abs", "lag", "diff", "pd.cut", "pd.qcut", *SPECIALS),
    *(f"np.{name}" for name in _NUMPY_MATHS),
}
_CONTRASTS = {"Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix"}
_HARMLESS = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def require_safe(formula: str) -> None:
    """Raise unless the formula is safe to run. Evaluates nothing.

    >>> require_safe("y ~ np.log(x) + C(g) + bs(z, df=4)")
    """
    for text in expressions(formula):
        try:
            tree = parse_expression(lift_backticks(text)[0])
        except SyntaxError:
            continue  # It can only be a column's name: nothing else that does not parse can run.
        if not all(map(_is_safe, ast.walk(tree))):
            raise StepwiseError(
                f"The formula holds code that was not run: {text!r}. A formula from a file may use only columns, "
                "arithmetic, patsy's functions and NumPy's maths.",
                Message("If you trust the file, give {}.", Setting("trust", True)),
            )


def _is_safe(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=function, args=arguments, keywords=keywords):
            # patsy calls whatever it is handed as a contrast.
            contrast = [*arguments[1:], *keywords] if dotted_name(function) == "C" else []
            named = {dotted_name(part) for given in contrast for part in ast.walk(given)} - {None}
            return dotted_name(function) in _FUNCTIONS and named <= _CONTRASTS
        case ast.Attribute():
            # Anything else with a dot is a column such as Sepal.Length, and is never called.
            name = dotted_name(node) or "._"
            return name in _FUNCTIONS or not (name.startswith(("np.", "pd.")) or "._" in name)
        case ast.Name(name):
            return not name.startswith("__")
        case ast.BinOp(op=ast.Pow() | ast.LShift()):
            return any(isinstance(part, ast.Name) for part in ast.walk(node))
    return isinstance(node, _HARMLESS)
