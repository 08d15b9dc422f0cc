"""Terms that read the response, and so would predict rows from their own outcomes."""

import ast
import inspect
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Table
from stepwise_stats.features.factors import Factor, placeholder
from stepwise_stats.features.namespace import Namespace

# These can bring a lagged value back to its own row.
_AHEAD = ("roll", "bfill", "interpolate")


def refuse_leaks(factors: Iterable[Factor], response: Factor, table: Table, names: Mapping[str, Any]) -> None:
    # The row of the outcome is the latest that the response reads; in `y.shift(-1) ~ y` that is the next.
    latest = {ref.column: max(_offsets(response, ref.column), default=0) for ref in response.refs}
    outcomes = {column: min(offset, 1) for column, offset in latest.items() if offset == max(latest.values())}
    for factor in factors:
        own = Namespace.of(factor.free_names, names).constants
        reads = [max(_offsets(factor, column), default=-math.inf) >= offset for column, offset in outcomes.items()]
        # A change may be adjusted for its baseline, but no function of the caller's may mix the outcome with others.
        mixes = len(factor.refs) > 1 and (any(map(callable, own.values())) or ".groupby(" in factor.code)
        if all(reads) or (reads[0] and mixes) or (own and _carries(factor, own.values(), response, table)):
            raise StepwiseError(
                f"{factor.label} reads the response, so it would predict rows from their own outcomes.",
                "Take it out. To encode a factor by its outcomes, use bins; for earlier outcomes, lag().",
            )


def _offsets(factor: Factor, column: str) -> list[float]:
    """How many rows ahead each read of this column looks: -1 for `y.shift(1)`, and for `y.groupby(g).shift(1)`."""
    refs = {placeholder(position): ref for position, ref in enumerate(factor.refs) if ref.column == column}
    names = {name: -float(ref.lag.periods if ref.lag else 0) for name, ref in refs.items()}

    def reads(node: ast.AST) -> list[float]:
        own = [names[node.id]] if isinstance(node, ast.Name) and node.id in names else []
        match node:
            case ast.Call(ast.Attribute(shifted, "shift")):
                return [offset - _periods(node) for offset in reads(shifted)]
            case ast.Call(ast.Attribute(_, name), _, keywords) if name in _AHEAD or "center" in (
                k.arg for k in keywords
            ):
                return [math.inf for child in ast.iter_child_nodes(node) for _ in reads(child)]
        return own + [offset for child in ast.iter_child_nodes(node) for offset in reads(child)]

    return reads(ast.parse(factor.code, mode="eval")) if names else []


def _periods(shift: ast.Call) -> float:
    """0 unless it is written out as a number."""
    given = [*shift.args[:1], *(keyword.value for keyword in shift.keywords if keyword.arg != "fill_value")]
    match given:
        case []:
            return 1
        case [ast.Constant(int(rows))]:
            return rows
        case [ast.UnaryOp(ast.USub(), ast.Constant(int(rows)))]:
            return -rows
    return 0


def _carries(factor: Factor, objects: Iterable[Any], response: Factor, table: Table) -> bool:
    """Whether the response comes in with the caller's objects, or with those that the caller's functions name."""
    nodes = list(ast.walk(ast.parse(factor.code, mode="eval")))
    words = [getattr(node, "attr", None) or getattr(node, "value", None) for node in nodes]
    objects = list(objects)
    for function in list(filter(inspect.isfunction, objects)):
        seen = inspect.getclosurevars(function)
        objects += [*seen.globals.values(), *seen.nonlocals.values()]
        words += [*function.__code__.co_names, *function.__code__.co_consts]
    column = response.refs[0].column
    outcome = pd.Series(table[column].array)
    arrays = [own[column] for own in objects if isinstance(own, pd.DataFrame) and column in own and column in words]
    arrays += [own for own in objects if isinstance(own, pd.Series | np.ndarray)]
    return any(own.shape == outcome.shape and outcome.equals(pd.Series(own).reset_index(drop=True)) for own in arrays)
