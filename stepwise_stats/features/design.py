"""The design: everything about the data that a search, its assessment and its documents need."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.families import Family
from stepwise_stats.features.candidates import Candidate
from stepwise_stats.features.coding import in_patsy_order
from stepwise_stats.features.encoder import Encoder, Values
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.factors import ColumnRef, Factor
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import RowSet
from stepwise_stats.features.scope import Scope
from stepwise_stats.features.terms import Term
from stepwise_stats.features.tree import Input
from stepwise_stats.files.marks import NumberMarks


@dataclass(frozen=True, eq=False)
class Design:
    formula: str
    scope: Scope
    response: Response
    terms: list[Term]
    """The terms with columns in the matrix, in formula order."""
    candidates: list[Candidate]
    excluded: dict[Term, str]
    """Kept out by `exclude`, with the reason given."""
    left_out: dict[str, str]
    """Columns that `.` passed over, each with why it is unfit."""
    rows: RowSet
    encoder: Encoder
    values: Values
    matrix: np.ndarray
    """Ones, every term's columns, and the response: (rows, columns + 1), each column less its `shift`."""
    shift: np.ndarray
    y: np.ndarray
    source: dict[str, pd.Series]
    """The caller's columns that the formula or an option names, with all their rows."""
    used_columns: list[str]
    """Those of them that bear on the result."""
    all_columns: dict[str, Any]
    """The name of every column of the data, to the key that the caller's frame has for it."""
    table: Mapping[str, pd.Series]
    """All the caller's columns, in case a challenger names one. A pickle leaves them out."""
    numbers_as_text: frozenset[ColumnRef]
    gaps: dict[ColumnRef, int]
    """How many each column had, among all rows."""
    labels: dict[str, str]
    """Variable labels that came with the data."""
    marks: NumberMarks
    holdouts: dict[str, pd.DataFrame]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": {}}

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def intercept(self) -> bool:
        return self.scope.intercept

    @cached_property
    def names(self) -> list[str]:
        """patsy's name of each column of the matrix but the response."""
        return ["Intercept", *(name for term in self.terms for name in self.encoder.codings[term].names)]

    @cached_property
    def spans(self) -> dict[Term, range]:
        """Where each term's columns lie in the matrix."""
        spans, start = {}, 1
        for term in self.terms:
            spans[term] = range(start, start + len(self.encoder.codings[term].names))
            start = spans[term].stop
        return spans

    def column(self, name: str) -> pd.Series:
        """A column as given, on the fitted rows."""
        return self.source[name].iloc[self.rows.kept]

    def frame(self, columns: Iterable[str] | None = None, rows: Any = None) -> pd.DataFrame:
        """Columns as given, on the fitted rows unless `rows` has other positions."""
        names = list(self.source if columns is None else columns)
        index = next(iter(self.source.values())).index
        rows = self.rows.kept if rows is None else rows
        return pd.DataFrame({name: self.source[name].array[rows] for name in names}, index[rows], copy=False)

    def in_column_order(self, terms: Iterable[Term]) -> list[Term]:
        return in_patsy_order(list(terms), self.encoder.transforms)

    def formula_of(self, terms: Iterable[Term]) -> str:
        """A formula for these terms that statsmodels accepts on the caller's frame."""
        left, right = self.formula_parts(terms)
        return f"{left} ~ {' + '.join(['0'] * (not self.intercept) + [*map(':'.join, right)]) or '1'}"

    def formula_parts(self, terms: Iterable[Term]) -> tuple[str, list[tuple[str, ...]]]:
        """The code of that formula's response, and of the factors of each of its terms."""
        right: list[tuple[str, ...]] = []
        for term in terms:
            right.append(tuple(self._source(f, not self.encoder.transforms[f].follows_order) for f in term.factors))
            indicators = self.encoder.codings[term].indicators
            right += [(f"{ref.source(self.all_columns)}.isna().astype(float)",) for ref in indicators]
        return self.response.source(self._source(self.scope.response, filled=False)), list(dict.fromkeys(right))

    @cached_property
    def codes_in_order(self) -> set[str]:
        """Those pieces of code that are run on all rows, before any is dropped."""
        codes = {
            self._source(f, filled=False) for f, transform in self.encoder.transforms.items() if transform.follows_order
        }
        return codes | ({self.formula_parts([])[0]} if self.response.transform.follows_order else set())

    def _source(self, factor: Factor, filled: bool) -> str:
        def spell(ref: ColumnRef, code: str) -> str:
            # patsy would take digits held as text for labels, and let small integers overflow.
            dtype = self.source[ref.column].dtype
            narrow = dtype.kind in "iu" and dtype.itemsize < 8 and not factor.is_column and ref.reading == "auto"
            if narrow or ref in self.numbers_as_text:
                code = f"{code}.astype(float)"
            return self.encoder.fills[ref].spell(code) if filled and ref in self.encoder.fills else code

        return factor.source(self.all_columns, spell)

    def changed_columns(self) -> list[str]:
        """The columns that no longer give this design. A frame made on the caller's array changes with that array."""
        everything = Rows.of_frame(self.frame(rows=slice(None)))
        rows, changed = everything if isinstance(self.rows.kept, slice) else everything.take(self.rows.kept), []
        for ref, kind in self.encoder.kinds.items():
            gaps = everything.column(Input(ref, kind)).gaps()
            changed += [ref.column] * bool(self.gaps.get(ref, 0) != (0 if gaps is None else gaps.sum()))
        for term, span in self.spans.items():
            if all(self.encoder.transforms[factor].only_for is None for factor in term.factors):
                values = self.encoder.evaluate(rows, [term])
                columns = zip(span, self.encoder.codings[term].columns(values.factors, values.filled), strict=True)
                same = all(((column - self.shift[place]) == self.matrix[:, place]).all() for place, column in columns)
                changed += [] if same else term.columns
        return list(dict.fromkeys(changed))

    def response_of(self, frame: pd.DataFrame) -> np.ndarray:
        """The coded response of any rows, NaN where it is missing."""
        return self.response.of(Rows.of_frame(frame))
