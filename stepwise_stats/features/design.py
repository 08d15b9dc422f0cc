"""The design: everything about the data that a search, its assessment and its documents need."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.families import Family
from stepwise_stats.features.binning import Binning, LearntBins
from stepwise_stats.features.candidates import Candidate
from stepwise_stats.features.coding import in_patsy_order
from stepwise_stats.features.encoder import Encoder, Values
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.exposing import Exposing
from stepwise_stats.features.factors import ColumnRef, Factor, function_source
from stepwise_stats.features.labels import plain
from stepwise_stats.features.preparing import Preparation
from stepwise_stats.features.response import Response
from stepwise_stats.features.rows import RowSet
from stepwise_stats.features.scope import Scope
from stepwise_stats.features.sources import Source
from stepwise_stats.features.tallies import Histogram, Tally
from stepwise_stats.features.terms import Term
from stepwise_stats.features.timing import Timeline, lone_date, periods_of
from stepwise_stats.features.tree import Input
from stepwise_stats.files.marks import NumberMarks
from stepwise_stats.outcomes.exposure import Exposure
from stepwise_stats.scorecard_options import Rating

TRAINING = "training"


class Prepared(NamedTuple):
    """What the caller gave, where `prepare` made the design's columns."""

    preparation: Preparation
    frame: pd.DataFrame
    holdouts: dict[str, pd.DataFrame]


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
    given_columns: frozenset[str]
    """Those of them that are no level of the index."""
    table: Mapping[str, pd.Series]
    """All the caller's columns, in case a challenger names one. A pickle leaves them out."""
    numbers_as_text: frozenset[ColumnRef]
    gaps: dict[ColumnRef, int]
    """How many each column had, among all rows."""
    labels: dict[str, str]
    """Variable labels that came with the data."""
    marks: NumberMarks
    holdouts: dict[str, pd.DataFrame]
    binning: Binning | None
    learnt_bins: LearntBins | None
    """On the fitted rows."""
    rating: Rating
    exposing: Exposing
    exposure: Exposure
    """Of the fitted rows."""
    dates: dict[str, pd.Series]
    """The data's columns of dates, with all their rows, where `time` was left open."""
    prepared: Prepared | None = None
    partitioned: Any = None
    """The Dask DataFrame that was given, if one was."""
    partitions: dict[str, Source] = field(default_factory=dict)
    """The training rows and each holdout, where they are too many for memory. The design then has a sample of them."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"table": {}}

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def intercept(self) -> bool:
        """Whether a constant is in every model, if only as part of a baseline hazard."""
        return self.scope.intercept

    @property
    def shows_intercept(self) -> bool:
        """Whether that constant is a coefficient."""
        return self.scope.intercept and self.family.by_row

    @property
    def subtracts_offset(self) -> bool:
        """Whether cross-products have the response less the offset, as least squares needs."""
        return self.family.least_squares and self.exposure.offset is not None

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

    def size_of(self, holdout: str) -> int:
        return int(self.partitions[holdout].sizes.sum()) if holdout in self.partitions else len(self.holdouts[holdout])

    def described(self, name: str) -> tuple[pd.Series, np.ndarray | None, np.ndarray | None]:
        """A column, with how often each value occurs and how much of the population it stands for.

        If the fitted rows are in partitions, it is a histogram of them all.
        """
        if self.rows.whole is None:
            return self.column(name), self.rows.counts, self.rows.representing
        values, counts, weights = self._histograms[name].points
        return values, counts, weights / self.rows.weight_unit if self.rows.is_sample else counts

    @cached_property
    def _histograms(self) -> dict[str, Tally | Histogram]:
        return self.partitions[TRAINING].histograms()

    def frame(self, columns: Iterable[str] | None = None, rows: Any = None) -> pd.DataFrame:
        """Columns as given, on the fitted rows unless `rows` has other positions."""
        names = list(self.source if columns is None else columns)
        index = next(iter(self.source.values())).index
        rows = self.rows.kept if rows is None else rows
        return pd.DataFrame({name: self.source[name].array[rows] for name in names}, index[rows], copy=False)

    @property
    def given_refs(self) -> list[ColumnRef]:
        """What the response, offsets and strata read."""
        return [ref for factor in self.scope.given for ref in factor.refs]

    def source_of(self, factor: Factor) -> str:
        """The code of one of those, for statsmodels."""
        return self._source(factor, filled=False)

    @cached_property
    def has_lags(self) -> bool:
        return any(ref.lag for ref in (*self.given_refs, *self.encoder.kinds))

    @cached_property
    def lone_date(self) -> Timeline | None:
        return lone_date({name: column.iloc[self.rows.kept] for name, column in self.dates.items()})

    def rows_of(self, frame: pd.DataFrame) -> Rows:
        """Some of the caller's rows, or a holdout's, whose lags may reach back into all that were given."""
        return Rows.of_frame(frame, self.frame(rows=slice(None)) if self.has_lags else None)

    @cached_property
    def evidence(self) -> dict[Term, Evidence]:
        """The bins of each term that is one binned column."""
        trees = {term: self.encoder.transforms[term.factors[0]].tree for term in self.terms if len(term.factors) == 1}
        return {term: tree for term, tree in trees.items() if isinstance(tree, Evidence)}

    def in_column_order(self, terms: Iterable[Term]) -> list[Term]:
        return in_patsy_order(list(terms), self.encoder.transforms)

    def formula_of(self, terms: Iterable[Term]) -> str:
        """For statsmodels on the caller's frame, but for any Surv(), offset() or strata(), which stay as written."""
        left, right = self.formula_parts(terms)
        parts = ["0"] * (not self.intercept) + [*map(":".join, right), *(own.label for own in self.scope.specials)]
        return f"{self.response.label if self.response.duration else left} ~ {' + '.join(parts) or '1'}"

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
            code += self.lag_source(ref)
            # patsy would take digits held as text for labels, and let small integers overflow.
            dtype = self.source[ref.column].dtype
            narrow = dtype.kind in "iu" and dtype.itemsize < 8 and not factor.is_column and ref.reading == "auto"
            if narrow or ref in self.numbers_as_text:
                code = f"{code}.astype(float)"
            return self.encoder.fills[ref].spell(code) if filled and ref in self.encoder.fills else code

        if factor in self.encoder.transforms and isinstance(tree := self.encoder.transforms[factor].tree, Evidence):
            ref = factor.refs[0]
            column = (
                ref.source(self.all_columns) + self.lag_source(ref) + ".astype(float)" * (ref in self.numbers_as_text)
            )
            if tree.column.kind == "label" and any(
                plain(own) != own for own in self.source[ref.column].dropna().unique()
            ):
                column += ".map(str, na_action='ignore')"
            return tree.source(column, function_source("np", self.all_columns))
        return factor.source(self.all_columns, spell)

    def lag_source(self, ref: ColumnRef) -> str:
        """What follows a column's name in a statsmodels formula, to lag it."""
        if ref.lag is None:
            return ""
        column = ref.source(self.all_columns)
        time, *panel = (self._role_source(name, column) for name in ref.lag.columns)
        shift = f"{f'.groupby({panel[0]})' if panel else ''}.shift({ref.lag.periods})"
        times = self.source[ref.lag.time]
        periods = pd.Series(periods_of(times, ref.lag.time))
        steps = (periods.groupby(self.source[ref.lag.panel].factorize()[0]) if ref.lag.panel else periods).diff()
        if periods.min() >= 0 and not (steps < 0).any():
            return shift
        if pd.api.types.is_string_dtype(times):
            places = pd.Series(periods.array, times.array)[periods.array >= 0]
            time = f"{time}.map({places.to_dict()!r})"
        return f".loc[{time}.dropna().sort_values().index]{shift}.reindex({column}.index)"

    def _role_source(self, name: str, column: str) -> str:
        if name in self.given_columns:
            return ColumnRef(name).source(self.all_columns)
        return f"{column}.index.to_frame()[{0 if name == 'index' else name!r}]"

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
        return self.response.of(self.rows_of(frame))
