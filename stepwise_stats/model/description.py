"""A frozen model's columns as the DesignInfo that statsmodels expects of a formula."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import patsy

from stepwise_stats.features.design import Design
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.terms import Term
from stepwise_stats.features.transform import Transform
from stepwise_stats.files.frames import as_rows
from stepwise_stats.model.frozen import FrozenModel


@dataclass(frozen=True, eq=False)
class _Block:
    """The estimable columns of one term, as a single patsy factor."""

    term: Term
    model: FrozenModel
    """Of just those columns."""
    flagged: bool
    origin = None

    def name(self) -> str:
        # patsy does not let a term of several columns share its name with one of them.
        return ":".join(factor.name for factor in self.term.factors) + " with indicator" * self.flagged

    @property
    def categorical(self) -> Transform | None:
        """A factor on its own is described by its levels, which pairwise tests need."""
        first, *others = self.model.transforms
        return first if first.levels and not others else None

    def info(self) -> tuple[patsy.FactorInfo, patsy.SubtermInfo]:
        width = len(self.model.columns)
        if not (transform := self.categorical):
            return patsy.FactorInfo(self, "numerical", {}, num_columns=width), patsy.SubtermInfo([self], {}, width)
        contrast = patsy.ContrastMatrix(np.array([part.column for (part,) in self.model.columns]).T, [""] * width)
        info = patsy.FactorInfo(self, "categorical", {}, categories=transform.levels)
        return info, patsy.SubtermInfo([self], {self: contrast}, width)

    def eval(self, state: Any, data: Any) -> Any:
        frame = self.model.prepared(as_rows(data))
        if transform := self.categorical:
            codes = transform(Rows.of_frame(frame))
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(transform.levels, object)), frame.index)
        return pd.DataFrame(self.model.encode(frame), frame.index, copy=False)


class _NamedTerm(patsy.Term):
    """Lists its margins' blocks among its factors, which is how anova_lm tells that it contains them."""

    def name(self) -> str:
        return self.factors[0].name()


class Description(patsy.DesignInfo):
    def __init__(self, model: FrozenModel, blocks: list[_Block]) -> None:
        self.model, self.blocks = model, blocks
        codings = OrderedDict({patsy.INTERCEPT: [patsy.SubtermInfo([], {}, 1)]} if () in model.columns[:1] else {})
        infos = {}
        for block in blocks:
            own = set(block.term.factors)
            margins = [other for other in blocks if set(other.term.factors) < own] if len(own) > 1 else []
            infos[block], subterm = block.info()
            codings[_NamedTerm([block, *margins])] = [subterm]
        super().__init__(list(model.names), infos, codings)

    def __reduce__(self) -> tuple[Any, ...]:
        return Description, (self.model, self.blocks)

    def encode(self, data: Any) -> pd.DataFrame:
        """New rows as the model's columns, with NaN where a row cannot be scored."""
        frame = self.model.prepared(as_rows(data))
        return pd.DataFrame(self.model.encode(frame), frame.index, list(self.model.names), copy=False)


def describe(design: Design, model: FrozenModel, terms: list[Term | None]) -> Description:
    """`terms` has the term of each of the model's columns, and None for the intercept."""
    blocks = []
    for term, places in groupby(range(len(terms)), terms.__getitem__):
        if term is not None:
            own = replace(model, columns=tuple(model.columns[place] for place in places))
            blocks.append(_Block(term, own, bool(design.encoder.codings[term].indicators)))
    return Description(model, blocks)
