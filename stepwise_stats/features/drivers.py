"""What a model's effects are told by: its columns, where each lag or change counts as a column of its own.

A column cannot be raised in one row alone once other rows lag it, but each lag can be.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.features.columns import Kind
from stepwise_stats.features.design import Design
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.terms import Term
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Bins, Input, Node, Spline


class Lagged(NamedTuple):
    node: Node
    """What the factor computes from earlier rows, before any bins or curve."""
    column: Input
    """What stands in for that."""


def lagged_node(transform: Transform) -> Node | None:
    """What it computes from earlier rows, before any bins or curve. None if nothing, or if that is no one column."""
    tree = transform.tree
    node = tree.arguments[0] if isinstance(tree, Evidence | Spline | Bins) else tree
    is_simple = node is not tree or (transform.width == 1 and not transform.is_opaque)
    return node if any(own.ref.lag for own in transform.inputs) and is_simple and node.type != "date" else None


def values_of(node: Node, rows: Rows) -> pd.Series:
    """Without the rounding error of a subtraction, which would part changes that are equal."""
    with np.errstate(all="ignore"):
        values = np.asarray(rows.value(node))
    is_computed = values.dtype.kind == "f" and not isinstance(node, Input)
    if is_computed and (largest := np.abs(values[np.isfinite(values)]).max(initial=0)):
        values = values.round(10 - int(np.log10(largest)))
    return pd.Series(values)


class Drivers:
    def __init__(self, design: Design) -> None:
        self._design = design

    @cached_property
    def lagged(self) -> dict[Factor, Lagged]:
        nodes: dict[Factor, Node] = {}
        names: dict[str, str] = {}
        for factor, transform in self._design.encoder.transforms.items():
            if (node := lagged_node(transform)) is not None:
                nodes[factor] = node
                # Factors that compute the same thing share one driver, named as the formula spells it.
                if node is transform.tree:
                    names.setdefault(node.text(), factor.label)
        found = {}
        for factor, node in nodes.items():
            ref = node.ref if isinstance(node, Input) else ColumnRef("")
            ref = ref._replace(column=names.get(node.text(), node.text()), lag=None)
            found[factor] = Lagged(node, Input(ref, "number" if node.type == "number" else "label"))
        return found

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Of each lag or change, by its name."""
        return {own.column.ref.column: own.node for own in self.lagged.values()}

    @cached_property
    def kinds(self) -> dict[ColumnRef, Kind]:
        """Every way in which a driver is read."""
        return self._design.encoder.kinds | {own.column.ref: own.column.kind for own in self.lagged.values()}

    def of(self, *terms: Term) -> list[str]:
        names: list[str] = []
        for factor in (factor for term in terms for factor in term.factors):
            refs = [self.lagged[factor].column.ref] if factor in self.lagged else factor.refs
            names += [ref.column for ref in refs if not ref.lag]
        return list(dict.fromkeys(names))

    def unlagged(self, transform: Transform) -> Transform:
        """The same transform, reading its driver."""
        transforms, tree = self._design.encoder.transforms, transform.tree
        for factor, (node, column) in self.lagged.items():
            if transforms[factor] is transform:
                return replace(transform, tree=column if node is tree else replace(tree, arguments=(column,)))  # type: ignore[type-var]
        return transform

    @cached_property
    def _values(self) -> dict[str, pd.Series]:
        rows = Rows.of_frame(self._design.frame(rows=slice(None)))
        return {name: values_of(node, rows) for name, node in self.nodes.items()}

    def column(self, name: str) -> pd.Series:
        """On the fitted rows."""
        return self._values[name].iloc[self._design.rows.kept] if name in self.nodes else self._design.column(name)

    def described(self, name: str) -> tuple[pd.Series, np.ndarray | None, np.ndarray | None]:
        """As `Design.described`."""
        rows = self._design.rows
        return (
            (self.column(name), rows.counts, rows.representing) if name in self.nodes else self._design.described(name)
        )

    def frame(self, names: list[str], rows: Any) -> pd.DataFrame:
        """`rows` are positions among all that were given."""
        frame = self._design.frame([name for name in names if name not in self.nodes], rows)
        return frame.assign(**{name: self._values[name].array[rows] for name in names if name in self.nodes})
