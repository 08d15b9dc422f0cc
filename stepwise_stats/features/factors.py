"""One expression of a formula: the columns it reads, and its code with those columns as placeholders.

A column's name never becomes code, so any header is safe and none can shadow a function.
"""

import ast
import copy
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword
from typing import Any, Literal, NamedTuple

from patsy.tokens import normalize_token_spacing

from stepwise_stats.errors import StepwiseError, suggestion
from stepwise_stats.formula import BACKTICKED, MAX_DEPTH, STRING
from stepwise_stats.messages import Message, Setting

_OVER_TIME = ("lag", "diff")
_QUOTED = re.compile(f"{STRING}|({BACKTICKED})")
_HANDLES_MISSING = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"}
_SPELT_OUT = {"np": "__import__('numpy')", "pd": "__import__('pandas')"}
Reading = Literal["auto", "as_is", "levels"]


class Lag(NamedTuple):
    """So many rows earlier in the order of the column `time`, among the rows of the same `panel`."""

    periods: int
    time: str
    panel: str | None
    sorts: bool = True
    """Whether a database would sort those times rightly."""

    @property
    def columns(self) -> list[str]:
        return [self.time] if self.panel is None else [self.time, self.panel]


class ColumnRef(NamedTuple):
    """A column as one expression reads it."""

    column: str
    reading: Reading = "auto"
    """auto takes digits held as text for numbers; as_is does not; levels takes any values for labels."""
    keeps_missing: bool = False
    """The expression deals with gaps itself, so they cost no rows."""
    lag: Lag | None = None

    def shown(self, name: Callable[[str], str] = str) -> str:
        return f"lag({name(self.column)}, {self.lag.periods})" if self.lag else name(self.column)

    def source(self, columns: Mapping[str, Any]) -> str:
        """How a statsmodels formula names this column on a frame with these columns."""
        name = self.column
        bare = name.isidentifier() and not iskeyword(name) and unicodedata.normalize("NFKC", name) == name
        return name if bare and name != "Intercept" else f"{function_source('Q', columns)}({columns[name]!r})"


@dataclass(frozen=True)
class Factor:
    """Two spellings of one expression are equal."""

    code: str
    refs: tuple[ColumnRef, ...]
    label: str = field(compare=False)
    name: str = field(compare=False)
    """patsy's spelling, which coefficients carry."""
    free_names: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of_column(cls, column: str, label: str | None = None) -> "Factor":
        name = label or ("Q('Intercept')" if column == "Intercept" else column)
        return cls(placeholder(0), (ColumnRef(column),), label or column, name)

    @property
    def is_column(self) -> bool:
        return self.code == "_column0_" and self.refs[0].lag is None

    def source(self, columns: Mapping[str, Any], spell: Callable[[ColumnRef, str], str]) -> str:
        """Code that statsmodels evaluates alike on a frame with these columns. `spell` may wrap a column."""
        spelt = {name: function_source(name, columns) for name in self.free_names}
        spelt |= {placeholder(i): spell(ref, ref.source(columns)) for i, ref in enumerate(self.refs)}
        return spelt[self.code] if self.is_column else _renamed(ast.parse(self.code, mode="eval").body, spelt)

    def shown(self, name: Callable[[str], str]) -> str:
        """As it was written, but for any I() around it, with these names for its columns."""
        match expression := ast.parse(self.code, mode="eval").body:
            case ast.Call(ast.Name("I"), [inner]):
                expression = inner
        return _renamed(expression, {placeholder(i): ref.shown(name) for i, ref in enumerate(self.refs)})


def _renamed(expression: ast.expr, names: Mapping[str, str]) -> str:
    for node in ast.walk(expression):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(expression)


def placeholder(position: int) -> str:
    return f"_column{position}_"


def function_source(name: str, columns: Collection[str]) -> str:
    """A column hides the function of the same name from patsy, so that one is spelt out."""
    return _SPELT_OUT.get(name, f"__import__('patsy').builtins.{name}") if name in columns else name


def lift_backticks(text: str) -> tuple[str, dict[str, str]]:
    """Replace each backticked name with an identifier; returns the code, and identifier to name."""
    names: dict[str, str] = {}

    def lift(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        names[f"_quoted{len(names)}_"] = match[1][1:-1].replace("``", "`")
        return f"_quoted{len(names) - 1}_"

    return _QUOTED.sub(lift, text), names


def parse_expression(code: str) -> ast.Expression:
    """Raises SyntaxError, or a StepwiseError for nesting that would exhaust Python's stack further on."""
    try:
        tree = ast.parse(f"({code})", mode="eval")
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
                return tree
    except (RecursionError, MemoryError):
        pass
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    raise StepwiseError(
        f"The expression {code[:40]}… is nested more than {MAX_DEPTH} operations deep.",
        "Compute it as a column of the data.",
    )


def dotted_name(node: ast.AST) -> str | None:
    """`a.b.c` as text, if the node is nothing else."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


@dataclass
class Resolver:
    """Turns expressions into factors, given the data's columns and the names that the caller can see."""

    columns: Collection[str]
    known_names: Collection[str]
    now: Lag | None = None
    """The lag of no periods, if the rows have a time."""

    @cached_property
    def by_identifier(self) -> dict[str, str]:
        # Python reads the µ of a header as the Greek letter.
        return {unicodedata.normalize("NFKC", name): name for name in self.columns} | {c: c for c in self.columns}

    def __call__(self, text: str) -> Factor:
        if text in self.columns:
            return Factor.of_column(text)
        code, quoted = lift_backticks(text)
        if code in quoted:
            return Factor.of_column(self.column(quoted[code]))
        if code.replace(".", "_").isidentifier() and code.partition(".")[0] not in self.columns:
            return Factor.of_column(self.column(code))
        try:
            tree = parse_expression(code)
        except SyntaxError as error:
            raise StepwiseError(
                f"Cannot read {text!r} in the formula ({error.msg}). Join terms with +, and put backticks "
                f"around a name with spaces or symbols. {suggestion(text, self.columns)}"
            ) from None
        lifter = _ColumnLifter(self, quoted, text)
        lifted = ast.unparse(lifter.visit(tree))
        if not lifter.refs:
            raise StepwiseError(f"{text!r} in the formula reads no column. {suggestion(text, self.columns)}")
        name = normalize_token_spacing(" ".join(code.splitlines()))
        for identifier, column in quoted.items():
            name = name.replace(identifier, f"Q({column!r})")
        return Factor(lifted, tuple(lifter.refs), text, name, tuple(lifter.free_names))

    def column(self, name: str) -> str:
        found = self.by_identifier.get(name) or self.by_identifier.get(unicodedata.normalize("NFKC", name))
        if found is None:
            raise StepwiseError(f"The data has no column {name!r}. {suggestion(name, self.columns)}")
        return found


class _ColumnLifter(ast.NodeTransformer):
    def __init__(self, resolver: Resolver, quoted: dict[str, str], text: str) -> None:
        self.resolver, self.quoted, self.text = resolver, quoted, text
        self.refs: list[ColumnRef] = []
        self.free_names: dict[str, None] = {}
        self.parents: list[ast.AST] = []
        self.bound: set[str] = set()
        self.periods = 0
        """How far back the part being visited looks."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Expression):
            self.bound = {
                inner.arg if isinstance(inner, ast.arg) else inner.id
                for inner in ast.walk(node)
                if isinstance(inner, ast.arg) or (isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store))
            }
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
            raise StepwiseError(
                f"{self.text!r} uses ^, which is not a power in Python. Write I(x**2) for a square, "
                "or (a + b)**2 for interactions."
            )
        if self.resolver.now and isinstance(node, ast.Call) and dotted_name(node.func) in _OVER_TIME:
            return self._over_time(node)
        column = self._column_named(node)
        if column is not None:
            lag = self.resolver.now._replace(periods=self.periods) if self.resolver.now and self.periods else None
            ref = ColumnRef(column, self._reading(node), self._keeps_missing(), lag)
            if ref not in self.refs:
                self.refs.append(ref)
            return ast.Name(placeholder(self.refs.index(ref)), ast.Load())
        self.parents.append(node)
        visited = self.generic_visit(node)
        self.parents.pop()
        return visited

    def _over_time(self, call: ast.Call) -> ast.AST:
        """A lag of an expression is that expression of lagged columns, so the tree needs no node for it."""
        match call.args, call.keywords:
            case [inner], []:
                periods = 1
            case ([inner, ast.Constant(int(periods))], []) | ([inner], [ast.keyword("k", ast.Constant(int(periods)))]):
                pass
            case _:
                raise StepwiseError(
                    f"{self.text!r} must give a column and a whole number of periods back, as in lag(x, 4) or diff(x)."
                )
        now = self.visit(copy.deepcopy(inner)) if dotted_name(call.func) == "diff" else None
        self.periods += periods
        earlier = self.visit(inner)
        self.periods -= periods
        if now is None and isinstance(earlier, ast.Name | ast.Call):
            return earlier
        # Bare, an operator would be read as the formula's own once this is spelt out for statsmodels.
        self.free_names["I"] = None
        value: Any = earlier if now is None else ast.BinOp(now, ast.Sub(), earlier)  # type: ignore[arg-type]
        return ast.Call(ast.Name("I", ast.Load()), [value], [])

    def _column_named(self, node: ast.AST) -> str | None:
        match node:
            case ast.Call(func=ast.Name("Q"), args=[ast.Constant(str(name))]):
                return self.resolver.column(name)
            case ast.Name(name) if name in self.quoted:
                return self.resolver.column(self.quoted[name])
        dotted = dotted_name(node)
        if dotted is None or dotted in self.bound:
            return None
        parent = self.parents[-1]
        called = isinstance(parent, ast.Call) and parent.func is node
        is_module = dotted in _SPELT_OUT and isinstance(parent, ast.Attribute)
        if dotted in self.resolver.by_identifier and not called and not is_module:
            return self.resolver.column(dotted)
        if isinstance(node, ast.Name):
            if dotted not in self.resolver.known_names:
                if not called:
                    return self.resolver.column(dotted)
                if dotted in _OVER_TIME:
                    raise StepwiseError(
                        Message("{!r} needs {}, the column that orders the rows.", self.text, Setting("time"))
                    )
                raise StepwiseError(
                    f"{self.text!r} calls {dotted}, which is not defined. NumPy's functions are written "
                    "np.log(x); factors C(x); splines bs(x, df=4); natural ones, such as R's ns and rcs, "
                    "cr(x, df=3, constraints='center'); powers I(x**2); strata(g)."
                )
            self.free_names[dotted] = None
        return None

    def _reading(self, node: ast.AST) -> Reading:
        match self.parents[-1]:
            case ast.Call(func=ast.Name("C"), args=[first, *_]) if first is node:
                return "levels"
            case ast.Attribute(attr="str" | "cat" | "isin" | "map" | "replace" | "eq" | "ne"):
                return "as_is"
            case ast.Compare() as comparison:
                texts = (isinstance(getattr(part, "value", None), str) for part in ast.walk(comparison))
                return "as_is" if any(texts) else "auto"
        return "auto"

    def _keeps_missing(self) -> bool:
        parent = self.parents[-1]
        applied = parent.func if isinstance(parent, ast.Call) else parent
        return isinstance(applied, ast.Attribute) and applied.attr in _HANDLES_MISSING
