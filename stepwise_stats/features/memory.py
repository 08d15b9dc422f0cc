"""What an expression learns from the fitted rows, so that new rows go through the same transform."""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np


@dataclass
class Memory:
    transforms: list[dict[str, Any]] = field(default_factory=list)
    """The state of each of patsy's stateful transforms, in the order of the calls."""
    summaries: dict[int, Any] | None = None
    """The calls that sum a column up, such as `x.mean()`, by their place in the code. None until learned."""

    def __bool__(self) -> bool:
        return bool(self.transforms or self.summaries)

    def run(self, code: str, names: dict[str, Any], rows: int) -> Any:
        """Evaluate the code. The first run learns, and later ones repeat what it learned."""
        states, learning = iter(list(self.transforms)), self.summaries is None
        summaries = self.summaries = self.summaries or {}

        def remembering(function: Any) -> Any:
            def transform(*arguments: Any, **keywords: Any) -> Any:
                transformer, state = function.__patsy_stateful_transform__(), next(states, None)
                if state is None:
                    transformer.memorize_chunk(*arguments, **keywords)
                    transformer.memorize_finish()
                    self.transforms.append(vars(transformer))
                else:
                    vars(transformer).update(state)
                return transformer.transform(*arguments, **keywords)

            return transform

        def recall(place: int, value: Any) -> Any:
            is_array = isinstance(value, np.ndarray | np.number | float | int) or hasattr(value, "to_numpy")
            if learning and is_array and np.shape(value)[:1] != (rows,):
                summaries[place] = value
            return summaries.get(place, value)

        stateful = {n: remembering(v) for n, v in names.items() if hasattr(v, "__patsy_stateful_transform__")}
        return eval(_with_recall(code), names | stateful | {"_recall_": recall})


@lru_cache(maxsize=1024)
def _with_recall(code: str) -> CodeType:
    return compile(ast.unparse(_Recalling().visit(ast.parse(code, mode="eval"))), "<formula>", "eval")


class _Recalling(ast.NodeTransformer):
    """Wraps each call that reads a column, but for those in a lambda or a comprehension, which run many times."""

    places = 0

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
            return node
        node = self.generic_visit(node)
        if not isinstance(node, ast.Call) or "_column" not in ast.dump(node):
            return node
        self.places += 1
        return ast.Call(ast.Name("_recall_", ast.Load()), [ast.Constant(self.places), node], [])
