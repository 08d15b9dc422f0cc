"""From an expression's Python to its tree, learning from the fitted rows whatever it needs of them.

A part that sums a column up, such as `x.mean()`, becomes a constant. So do the means, knots and edges of patsy's and
pandas' transforms. What is left that the tree has no function for stays Python, in an `Opaque` node.
"""

import ast
import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features import splines
from stepwise_stats.features.columns import Moments
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import dotted_name
from stepwise_stats.features.functions import Type
from stepwise_stats.features.labels import Labels, plain
from stepwise_stats.features.lowering import LOWERINGS, METHODS, constant
from stepwise_stats.features.namespace import Namespace
from stepwise_stats.features.tree import Bins, Call, Constant, Input, Node, Opaque, argument_name, as_pandas

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.BitAnd: "logical_and", ast.BitOr: "logical_or"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "logical_not", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_OF_LIBRARIES = {
    id(function): name for library in (np, pd) for name in LOWERINGS if callable(function := vars(library).get(name))
} | {id(abs): "abs", id(round): "round"}
_OF_LABELS = {"eq", "ne", "equal", "not_equal", "isin", "fillna", "isna", "isnull", "notna", "notnull"}
_SCOPES = (ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
_KNOWN_CALLS = {*LOWERINGS, "C", "I", "bs", "cr", "cc", "center", "standardize", "scale", "mean", "median", "std"}


def may_be_opaque(code: str) -> bool:
    """Whether it uses more than the functions that work row by row, or on a summary of all rows."""
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    names = (function.attr if isinstance(function, ast.Attribute) else dotted_name(function) for function in called)
    return not _KNOWN_CALLS.issuperset(names) or any(isinstance(node, ast.Subscript) for node in nodes)


class Learner:
    def __init__(self, inputs: Mapping[str, Input], rows: Rows, namespace: Namespace) -> None:
        """`inputs` has the node of each placeholder in the code."""
        self._inputs, self._rows, self._namespace, self._names = inputs, rows, namespace, namespace.names()
        self._nodes: dict[str, Node] = {}
        self._values: dict[Node, Any] = {}
        self.learnt = False
        """Whether the tree depends on these rows."""
        self.categorical: Any = None
        """What patsy's C() makes of its other arguments, if the expression is one."""

    def tree(self, code: str) -> Node:
        match root := ast.parse(code, mode="eval").body:
            case ast.Call(ast.Name("C"), [data, *settings], keywords):
                named = {str(keyword.arg): self._setting(keyword.value) for keyword in keywords}
                self.categorical = patsy.builtins.C(None, *map(self._setting, settings), **named)
                root = data
        return self.node(root)

    def value(self, node: Node) -> Any:
        if node not in self._values:
            is_input = isinstance(node, Input)
            self._values[node] = self._rows.value(node) if is_input else node.apply(*map(self.value, node.arguments))
        return self._values[node]

    def node(self, expression: ast.expr) -> Node:
        if isinstance(expression, ast.Name) and expression.id in self._inputs:
            return self._inputs[expression.id]
        if (code := ast.unparse(expression)) not in self._nodes:
            if self.reads_a_column(expression):
                self._nodes[code] = self._closed(expression) or self._opaque(expression)
            else:
                self._nodes[code] = Constant(_plain_constant(eval(code, self._names)))
        return self._nodes[code]

    def reads_a_column(self, expression: ast.AST) -> bool:
        return any(isinstance(part, ast.Name) and part.id in self._inputs for part in ast.walk(expression))

    def _setting(self, expression: ast.expr) -> Any:
        return self.value(self.node(expression))

    def _closed(self, expression: ast.expr) -> Node | None:
        function, operands, keywords = self._as_call(expression)
        if function is None or any(isinstance(part, ast.Starred) for part in operands):
            return None
        arguments, named = [*map(self.node, operands)], {str(k.arg): self.node(k.value) for k in keywords}
        if all(isinstance(node, Constant) for node in (*arguments, *named.values())):
            return None
        try:
            if isinstance(function, str):
                arguments = arguments if function in _OF_LABELS else [*map(self._truth_of_labels, arguments)]
                node = LOWERINGS[function](*arguments, **named)
            else:
                node = function(*arguments, **named)
            # NumPy gives truths where it is handed nothing else, and SQL would not.
            is_truth = getattr(self.value(node), "dtype", None) == np.bool_
        except StepwiseError:
            raise
        except (TypeError, ValueError):  # Python gets the expression as it was written, and may find the fault.
            return None
        return node if is_truth == (node.type == "truth") else None

    def _as_call(self, expression: ast.expr) -> tuple[Any, list[ast.expr], list[ast.keyword]]:
        """The name of its lowering or the method that learns it, if there is one, and its arguments."""
        match expression:
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return _OPERATORS.get(type(operator)), [left, right], []
            case ast.UnaryOp(sign, operand):
                return _OPERATORS.get(type(sign)), [operand], []
            case ast.Attribute(ast.Attribute(dates, "dt"), "year" | "month" | "day" as part):
                return part, [dates], []
            case ast.Call(ast.Attribute(owner, method), arguments, keywords) if self.reads_a_column(owner):
                return method if method in METHODS else None, [owner, *arguments], keywords
            case ast.Call(callee, arguments, keywords) if not self.reads_a_column(callee):
                function = id(self._setting(callee))
                learners = {
                    id(patsy.builtins.I): lambda x: x,
                    id(patsy.center): lambda x: self._standardize(x, rescale=Constant(False)),
                    id(patsy.standardize): self._standardize,
                    **{id(own): self._spline_learner(own) for own in (patsy.bs, patsy.cr, patsy.cc)},
                    **{id(own): self._bin_learner(own) for own in (pd.cut, pd.qcut)},
                }
                return _OF_LIBRARIES.get(function) or learners.get(function), arguments, keywords
        return None, [], []

    def _truth_of_labels(self, node: Node) -> Node:
        is_flag = isinstance(node, Input) and node.kind == "label" and self.value(node).are_truths
        return Call("isin", (node, Constant((True,)))) if is_flag else node

    def _standardize(self, x: Node, **settings: Node) -> Node:
        given = {"center": True, "rescale": True, "ddof": 0} | {name: constant(v) for name, v in settings.items()}
        node: Node = Call("float", (self._truth_of_labels(x),))
        values, node, self.learnt = self.value(node), x if x.type == "number" else node, True
        if len(given) > 3:
            raise TypeError("unknown keyword")
        moments = self._rows.moments.get(x) or Moments.of(values)
        if given["center"]:
            node = Call("subtract", (node, Constant(float(moments.mean))))
        spread = float(np.sqrt(np.divide(moments.squares, moments.count - given["ddof"])))
        return Call("divide", (node, Constant(spread))) if given["rescale"] else node

    def _spline_learner(self, function: Any) -> Any:
        def learn(x: Node, *arguments: Node, **keywords: Node) -> Node:
            settings = dict(zip(("df", "knots", "degree"), map(constant, arguments), strict=False))
            named = {name: constant(node) for name, node in keywords.items()}
            settings |= named
            splines.check_spline_size(settings.get("df"), settings.get("knots"))
            if x.type != "number" or (function is patsy.bs and settings.get("degree", 3) > splines.MOST_DEGREE):
                raise TypeError("not a plain spline")
            transformer = self._trained(function, self.value(x), *map(constant, arguments), **named)

            def basis(at: np.ndarray) -> np.ndarray:
                return np.asarray(transformer.transform(at, *map(constant, arguments), **named))

            # patsy has no public name for its knots.
            knots = np.array(transformer._all_knots, float)
            if function is not patsy.bs:
                return (splines.natural_spline if function is patsy.cr else splines.cyclic_spline)(x, basis, knots)
            degree = settings.get("degree", 3)
            return splines.b_spline(x, basis, knots[degree : len(knots) - degree], degree)

        return learn

    def _bin_learner(self, function: Any) -> Any:
        def learn(x: Node, *arguments: Node, **keywords: Node) -> Node:
            settings, named = [*map(constant, arguments)], {name: constant(node) for name, node in keywords.items()}
            if x.type != "number" or len(settings) > 1 or named.get("labels") is False or "ordered" in named:
                raise TypeError("not plain bins")
            binned, edges = function(self.value(x), *settings, **named, retbins=True)
            edges = np.array(edges, float)
            if function is pd.qcut or np.ndim(settings[0] if settings else named["bins"]) == 0:
                # Edges that come from the data only happen to end where it does.
                edges[[0, -1]], self.learnt = (-np.inf, np.inf), True
            elif named.get("include_lowest") and named.get("right", True):
                edges[0] = np.nextafter(edges[0], -np.inf)
            return Bins((x,), edges, tuple(map(plain, binned.categories)), bool(named.get("right", True)))

        return learn

    def _trained(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        transformer, self.learnt = function.__patsy_stateful_transform__(), True
        transformer.memorize_chunk(*arguments, **keywords)
        transformer.memorize_finish()
        return transformer

    def _opaque(self, expression: ast.expr) -> Node:
        lifter, root, learnt = _ArgumentLifter(self), copy.deepcopy(expression), None
        if isinstance(root, ast.Call) and not self.reads_a_column(root.func):
            function = self._setting(root.func)
            if hasattr(function, "__patsy_stateful_transform__"):
                named = {str(keyword.arg): as_pandas(self._setting(keyword.value)) for keyword in root.keywords}
                state = vars(self._trained(function, *(as_pandas(self._setting(a)) for a in root.args), **named))
                learnt, root.func = (ast.unparse(root.func), state), ast.Name("_learnt_", ast.Load())
        code = ast.unparse(lifter.lift(root))
        node = Opaque(code, tuple(lifter.arguments), self._namespace, learnt=learnt)
        value = self.value(node)
        is_array = isinstance(value, np.ndarray | np.number | float | int) or hasattr(value, "to_numpy")
        is_summary = is_array and np.shape(value)[:1] != (self._rows.count,)
        if is_summary or all(isinstance(argument, Constant) for argument in node.arguments):
            self.learnt = True
            return Constant(_plain_constant(value))
        if (gives := _type_of(value)) != "other":
            node = replace(node, gives=gives)
            self._values[node] = np.asarray(value)
        return node


class _ArgumentLifter(ast.NodeTransformer):
    """Puts a name in place of each part of one expression that reads a column."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.scoped = learner, False
        self.arguments: list[Node] = []

    def lift(self, root: ast.expr) -> ast.AST:
        # The parts of a lambda or a comprehension may use its variables, so only the columns are lifted from it.
        self.scoped = isinstance(root, _SCOPES)
        self.method = root.func if isinstance(root, ast.Call) and isinstance(root.func, ast.Attribute) else None
        return self.generic_visit(root)

    def visit(self, node: ast.AST) -> ast.AST:
        if not self.learner.reads_a_column(node):
            return node
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice | ast.FormattedValue)
        if not is_value or node is self.method or (self.scoped and not isinstance(node, ast.Name)):
            return self.generic_visit(node)
        self.arguments.append(self.learner.node(node))  # type: ignore[arg-type]
        return ast.Name(argument_name(len(self.arguments) - 1), ast.Load())


def _type_of(value: Any) -> Type:
    dtype = getattr(value, "dtype", None)
    if isinstance(value, Labels) or not isinstance(dtype, np.dtype) or np.ndim(value) != 1:
        return "other"
    return "truth" if dtype.kind == "b" else "number" if dtype.kind in "fiu" else "other"


def _plain_constant(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else value
