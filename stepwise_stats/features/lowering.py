"""The many spellings of NumPy and pandas, each as calls of the tree's few functions.

Each takes nodes, and raises TypeError where the tree cannot hold what is asked.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from stepwise_stats.features.functions import FUNCTIONS
from stepwise_stats.features.tree import Call, Constant, Input, Node

_NONE, _ZERO = Constant(None), Constant(0)


def constant(node: Node) -> Any:
    if not isinstance(node, Constant):
        raise TypeError("not a constant")
    return node.value


def _listed(node: Node) -> tuple[Any, ...]:
    if not isinstance(items := constant(node), list | tuple | set | range | np.ndarray):
        raise TypeError("not a list")
    return tuple(item.item() if isinstance(item, np.generic) else item for item in items)


def _call(function: str, *arguments: Node) -> Node:
    return Call(function, arguments)


def _of_truths(logical: str, otherwise: str) -> Callable[[Node, Node], Node]:
    """NumPy adds and multiplies two truths into a truth."""
    return lambda a, b: _call(logical if a.type == b.type == "truth" else otherwise, a, b)


def _power(base: Node, exponent: Node) -> Node:
    squares = isinstance(exponent, Constant) and exponent.type == "number" and exponent.value == 2
    return _call("square", base) if squares else _call("power", base, exponent)


def _equal(a: Node, b: Node) -> Node:
    if "label" not in (a.type, b.type):
        return _call("equal", a, b)
    labels, level = (a, b) if a.type == "label" else (b, a)
    return _call("isin", labels, Constant((constant(level),)))


def _isin(x: Node, values: Node) -> Node:
    choices = _listed(values)
    if x.type == "date" or any(c != c for c in choices):
        raise TypeError("not plain values")
    return _call("isin", x, Constant(tuple(c for c in choices if x.type == "label" or not isinstance(c, str))))


def _clip(x: Node, lower: Node = _NONE, upper: Node = _NONE, **synonyms: Node) -> Node:
    bounds = {"maximum": synonyms.pop("a_min", lower), "minimum": synonyms.pop("a_max", upper)}
    if synonyms:
        raise TypeError("unknown keyword")
    for function, bound in bounds.items():
        x = x if isinstance(bound, Constant) and bound.value is None else _call(function, x, bound)
    return x


def _round(x: Node, decimals: Node = _ZERO) -> Node:
    if not (places := constant(decimals)):
        return _call("rint", x)
    scale, (there, back) = Constant(10.0 ** abs(places)), ("multiply", "divide")[:: 1 if places > 0 else -1]
    return _call(back, _call("rint", _call(there, x, scale)), scale)


def _fillna(x: Node, value: Node) -> Node:
    if isinstance(x, Input) and x.kind == "label" and type(constant(value)) in (str, int, float, bool):
        return x if x.fill is not None else replace(x, fill=constant(value))
    return _call("fillna", x, value)


def _astype(x: Node, dtype: Node) -> Node:
    kind = np.dtype(constant(dtype))
    if kind not in (np.float64, np.int64):
        raise TypeError("not a plain number")
    return _call("float" if kind == np.float64 else "int", x)


def _digitize(x: Node, bins: Node, right: Node = _ZERO) -> Node:
    edges = _listed(bins)
    if not 0 < len(edges) <= 50 or list(edges) != sorted(edges):
        raise TypeError("not ascending edges")
    passed = (_call("int", _call("greater" if constant(right) else "greater_equal", x, Constant(e))) for e in edges)
    return reduce(partial(_call, "add"), passed)


def _negated(lowering: Callable[..., Node]) -> Callable[..., Node]:
    return lambda *arguments: _call("logical_not", lowering(*arguments))


_DIRECT: dict[str, Callable[..., Node]] = {name: partial(_call, name) for name in FUNCTIONS}
LOWERINGS: dict[str, Callable[..., Node]] = _DIRECT | {
    "add": _of_truths("logical_or", "add"),
    "multiply": _of_truths("logical_and", "multiply"),
    "power": _power,
    "positive": lambda x: _call("multiply", Constant(1), x),
    "reciprocal": lambda x: _call("divide", Constant(1), x),
    "equal": _equal,
    "not_equal": _negated(_equal),
    "isin": _isin,
    "between": lambda x, a, b: _call("logical_and", _call("greater_equal", x, a), _call("less_equal", x, b)),
    "clip": _clip,
    "round": _round,
    "fillna": _fillna,
    "nan_to_num": lambda x, *, nan=_ZERO: _call("fillna", x, nan),
    "notna": _negated(_DIRECT["isna"]),
    "astype": _astype,
    "digitize": _digitize,
}
_SYNONYMS = {
    "abs": "absolute",
    "fabs": "absolute",
    "around": "round",
    "pow": "power",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
    "isnan": "isna",
    "isnull": "isna",
    "notnull": "notna",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
LOWERINGS |= {name: LOWERINGS[meaning] for name, meaning in _SYNONYMS.items()}
# The methods of a pandas Series that mean what the function of the same name does.
METHODS = {
    *("abs", "clip", "round", "pow", "add", "astype", "between", "isin"),
    *("fillna", "isna", "isnull", "notna", "notnull", "eq", "ne", "lt", "le", "gt", "ge"),
}
