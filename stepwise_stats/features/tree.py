"""A transform as an expression tree, which holds all that it learnt and can apply and print itself.

A node's value is numbers or truths (rows,), numbers (rows, width), `Labels`, dates, or a constant. Every node but
`Opaque` is plain data, and applying it runs none of the formula's Python.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import Kind
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.functions import FUNCTIONS, Type
from stepwise_stats.features.labels import Labels, objects
from stepwise_stats.features.namespace import Namespace

Namer = Callable[["Node"], str | None]
"""Gives the name of a column, or of any other node that is to be printed by name."""


class Node:
    arguments: tuple["Node", ...] = ()

    @property
    def type(self) -> Type:
        return "number"

    def apply(self, *values: Any) -> Any:
        """Its value, given those of its arguments."""
        raise NotImplementedError

    def _text(self, namer: Namer) -> str:
        raise NotImplementedError

    def text(self, namer: Namer = lambda node: None) -> str:
        return namer(self) or self._text(namer)

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.arguments[::-1]


@dataclass(frozen=True)
class Input(Node):
    ref: ColumnRef
    kind: Kind
    fill: Any = None
    """What stands in for a gap."""

    @property
    def type(self) -> Type:
        return self.kind

    def _text(self, namer: Namer) -> str:
        if self.fill is None:
            return self.ref.shown()
        return f"filled({replace(self, fill=None).text(namer)}, {literal(self.fill)})"


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: Any

    @property
    def type(self) -> Type:
        if type(self.value) is tuple and all(type(item) in (int, float, bool, str) for item in self.value):
            return "list"
        types: dict[type, Type] = {int: "number", float: "number", bool: "truth"}
        return types.get(type(self.value), "other")

    def apply(self) -> Any:
        return self.value

    def _text(self, namer: Namer) -> str:
        return literal(self.value)


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: tuple[Node, ...] = ()

    def __post_init__(self) -> None:
        for wanted, argument in zip(FUNCTIONS[self.function].takes, self.arguments, strict=True):
            if (wanted, argument.type) not in _ACCEPTED:
                raise TypeError(f"{self.function} takes no {argument.type}")

    @property
    def type(self) -> Type:
        return FUNCTIONS[self.function].gives

    def apply(self, *values: Any) -> Any:
        return FUNCTIONS[self.function].apply(*values)

    def _text(self, namer: Namer) -> str:
        template = FUNCTIONS[self.function].text
        enclosed = template == "{}" or template.endswith(("({})", ", {})"))
        return template.format(
            *(node.text(namer) if enclosed else operand_text(node, namer) for node in self.arguments)
        )


_ACCEPTED = {
    *((kind, kind) for kind in ("number", "truth", "date", "list")),
    *(("any", kind) for kind in ("number", "truth", "label", "date")),
    ("number", "truth"),
}


def operand_text(node: Node, namer: Namer) -> str:
    """In brackets, if it is itself written with an operator."""
    text = node.text(namer)
    while isinstance(node, Call) and FUNCTIONS[node.function].text == "{}":
        node = node.arguments[0]
    bare = not FUNCTIONS[node.function].text.endswith(")") if isinstance(node, Call) else text.startswith("−")
    return f"({text})" if bare else text


@dataclass(frozen=True, eq=False)
class Spline(Node):
    """A polynomial on each piece of the line. Piece i starts at `breaks[i - 1]`, and the first has no start."""

    arguments: tuple[Node, ...] = field()
    breaks: np.ndarray = field()
    """(pieces - 1,), ascending."""
    origins: np.ndarray = field()
    """(pieces,): each polynomial is in x less its origin."""
    coefficients: np.ndarray = field()
    """(degree + 1, pieces, width), the constant first."""
    knots: np.ndarray = field()
    """As the spline was defined, its bounds included."""
    curves_outside: bool = field()
    """Whether the end pieces carry on past the bounds as they are, which can take them far off."""

    def __post_init__(self) -> None:
        (argument,), pieces = self.arguments, len(self.breaks) + 1
        shaped = self.breaks.ndim == self.knots.ndim == 1 and self.origins.shape == (pieces,) and len(self.knots) > 1
        shaped &= self.coefficients.ndim == 3 and self.coefficients.shape[1] == pieces and self.coefficients.size > 0
        if argument.type != "number" or not shaped or not (np.diff(self.breaks) > 0).all():
            raise TypeError("not a spline")

    @property
    def type(self) -> Type:
        return "other"

    def apply(self, x: np.ndarray) -> np.ndarray:
        piece = self.breaks.searchsorted(x, side="right")
        along = x - self.origins[piece]
        basis = np.empty((self.coefficients.shape[2], len(x)))
        for column, polynomials in zip(basis, self.coefficients.transpose(2, 0, 1), strict=True):
            # Times zero, so that a NaN passes through a step function too.
            column[:] = polynomials[-1][piece] + 0 * along
            for coefficients in polynomials[-2::-1]:
                column *= along
                column += coefficients[piece]
        return basis.T

    def combined(self, weights: np.ndarray) -> "Spline":
        """The one curve that is this sum (width,) of its columns."""
        return replace(self, coefficients=self.coefficients @ weights[:, None])

    def _text(self, namer: Namer) -> str:
        return f"spline({self.arguments[0].text(namer)})"


@dataclass(frozen=True, eq=False)
class Bins(Node):
    """A label for each stretch between two edges, and none outside them."""

    arguments: tuple[Node, ...] = field()
    edges: np.ndarray = field()
    labels: tuple[Any, ...] = field()
    closed_right: bool = field()

    def __post_init__(self) -> None:
        (argument,) = self.arguments
        if argument.type != "number" or self.edges.shape != (len(self.labels) + 1,) or (np.diff(self.edges) <= 0).any():
            raise TypeError("not bins")

    @property
    def type(self) -> Type:
        return "label"

    def apply(self, x: np.ndarray) -> Labels:
        codes = self.edges.searchsorted(x, side="left" if self.closed_right else "right") - 1
        return Labels(np.where(codes < len(self.labels), codes, -1), objects(self.labels), ordered=True)

    def containing(self, label: Any) -> Node:
        """The condition that puts a row in this bin."""
        low, high = (Constant(float(edge)) for edge in self.edges[self.labels.index(label) :][:2])
        above, below = ("greater", "less_equal") if self.closed_right else ("greater_equal", "less")
        return Call("logical_and", (Call(above, (*self.arguments, low)), Call(below, (*self.arguments, high))))

    def _text(self, namer: Namer) -> str:
        return f"bin({self.arguments[0].text(namer)})"


@dataclass(frozen=True, eq=False)
class Opaque(Node):
    """Python that the tree cannot hold, such as a user's own function. Only a live result can apply it."""

    code: str = field()
    """In which argument i is named `argument_name(i)`, and a stateful transform that has learnt is `_learnt_`."""
    arguments: tuple[Node, ...] = field()
    namespace: Namespace | None = field()
    """None in a record, which holds only the columns that the code read."""
    gives: Type = "other"
    learnt: tuple[str, dict[str, Any]] | None = None
    """The code that names the stateful transform, and its state, which patsy would refuse to pickle whole."""

    @property
    def type(self) -> Type:
        return self.gives

    def apply(self, *values: Any) -> Any:
        if self.namespace is None:
            raise StepwiseError("A record cannot hold Python code, and so cannot compute this term or response.")
        names = self.namespace.names()
        if self.learnt:
            transformer = eval(self.learnt[0], names).__patsy_stateful_transform__()
            vars(transformer).update(self.learnt[1])
            names["_learnt_"] = transformer.transform
        for position, (node, value) in enumerate(zip(self.arguments, values, strict=True)):
            names[argument_name(position)] = value if isinstance(node, Constant) else as_pandas(value)
        value = eval(_compiled(self.code), names)
        return np.asarray(value) if self.gives in ("number", "truth") else value

    def _text(self, namer: Namer) -> str:
        code = self.code.replace("_learnt_", self.learnt[0]) if self.learnt else self.code
        for position, node in enumerate(self.arguments):
            code = code.replace(argument_name(position), operand_text(node, namer))
        return code


def argument_name(position: int) -> str:
    return f"_argument{position}_"


def as_pandas(value: Any) -> Any:
    """What the user's code sees."""
    if isinstance(value, Labels):
        return value.to_series()
    is_column = isinstance(value, pd.api.extensions.ExtensionArray | np.ndarray) and value.ndim == 1
    return pd.Series(value, copy=False) if is_column else value


@lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


def literal(value: Any) -> str:
    """With every digit."""
    if isinstance(value, tuple):
        return f"{{{', '.join(map(literal, value))}}}"
    if isinstance(value, str):
        return f"“{value}”"
    return (
        repr(value + 0).removesuffix(".0").replace("-", "−", value < 0) if type(value) in (int, float) else str(value)
    )
