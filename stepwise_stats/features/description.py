"""A model's columns as the DesignInfo that statsmodels and anova_lm expect, coded by our encoder."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy

from stepwise_stats.features.design import Design
from stepwise_stats.features.encoder import Encoder
from stepwise_stats.features.terms import Term
from stepwise_stats.files.frames import as_frame


@dataclass(frozen=True, eq=False)
class _Block:
    """The estimable columns of one term, as a single patsy factor."""

    encoder: Encoder
    term: Term
    kept: tuple[int, ...]
    origin = None

    def name(self) -> str:
        # patsy does not let a term of several columns share its name with one of them.
        flagged = " with indicator" if self.encoder.codings[self.term].indicators else ""
        return ":".join(factor.name for factor in self.term.factors) + flagged

    def eval(self, state: Any, data: Any) -> pd.DataFrame:
        frame = _as_rows(data)
        return pd.DataFrame(self.encoder.encode(frame, [self.term])[:, self.kept], frame.index, copy=False)


class _NamedTerm(patsy.Term):
    """Lists its margins' blocks among its factors, which is how anova_lm tells that it contains them."""

    def name(self) -> str:
        return self.factors[0].name()


class Description(patsy.DesignInfo):
    def __init__(self, names: list[str], blocks: list[_Block], intercept: bool) -> None:
        self.recipe = (names, blocks, intercept)
        codings = OrderedDict({patsy.INTERCEPT: [patsy.SubtermInfo([], {}, 1)]} if intercept else {})
        for block in blocks:
            own = set(block.term.factors)
            margins = [other for other in blocks if set(other.term.factors) < own] if len(own) > 1 else []
            codings[_NamedTerm([block, *margins])] = [patsy.SubtermInfo([block], {}, len(block.kept))]
        infos = {block: patsy.FactorInfo(block, "numerical", {}, num_columns=len(block.kept)) for block in blocks}
        super().__init__(names, infos, codings)

    def __reduce__(self) -> tuple[Any, ...]:
        return Description, self.recipe

    def encode(self, data: Any) -> pd.DataFrame:
        """New rows as the model's columns, with NaN where a row is incomplete."""
        names, blocks, intercept = self.recipe
        frame = _as_rows(data)
        parts = [np.ones((len(frame), int(intercept))), *(block.eval(None, frame) for block in blocks)]
        return pd.DataFrame(np.hstack(parts), frame.index, names, copy=False)


def describe(design: Design, terms: list[Term], columns: np.ndarray) -> Description:
    """`columns` are the terms' independent columns of the matrix, in patsy's order."""
    estimable = set(columns.tolist())
    kept = {
        term: tuple(i for i, column in enumerate(design.spans[term]) if column in estimable)
        for term in design.in_column_order(terms)
    }
    blocks = [_Block(design.encoder, term, own) for term, own in kept.items() if own]
    return Description([design.names[column] for column in columns], blocks, design.intercept)


def _as_rows(data: Any) -> pd.DataFrame:
    """What statsmodels takes at predict: a frame, a dict of columns, or one row."""
    if isinstance(data, pd.Series) or (isinstance(data, dict) and not any(map(np.ndim, data.values()))):
        return pd.DataFrame([data]).infer_objects()
    return as_frame(data)
