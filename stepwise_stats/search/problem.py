"""A search in arrays alone, so that it can be rerun on other lanes or sent to another process."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.families import Family
from stepwise_stats.features.design import TRAINING, Design
from stepwise_stats.features.holdout import Coder
from stepwise_stats.fitting import firth
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.glm import GlmScorer, make_scorer
from stepwise_stats.fitting.likelihood import is_perfect
from stepwise_stats.fitting.null import null_model
from stepwise_stats.fitting.ols import full_model
from stepwise_stats.fitting.partitioned import PartitionedData
from stepwise_stats.fitting.protocol import Fits, Layout, Scorer
from stepwise_stats.fitting.reference import ReferenceScorer
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options
from stepwise_stats.search.folds import Folds, make_folds
from stepwise_stats.search.relearning import Relearning
from stepwise_stats.settings import is_count


@dataclass(frozen=True, eq=False)
class Problem:
    options: Options
    family: Family
    data: ModelData
    layout: Layout
    term_of: np.ndarray
    """The term of each column; -1 for the column of ones."""
    signs: np.ndarray
    """The sign that each column's coefficient must have, or 0."""
    start: np.ndarray
    forced: np.ndarray
    hierarchy: np.ndarray
    """Pairs of candidates, as (2, pairs): an interaction, and a margin that it needs."""
    min_terms: int
    max_terms: int
    folds: Folds | None
    alternatives: list[np.ndarray]
    """For each set of `one_of`, the columns (terms, width) of each of its candidates."""
    relearning: Relearning | None
    barred: np.ndarray
    """The candidates that are screened out: (1 or lanes, candidates)."""

    @classmethod
    def of(cls, design: Design, options: Options, data: ModelData | None = None) -> "Problem":
        """`data` lends its cross-products, if a problem with this design's matrix has been set up before."""
        candidates, data = design.candidates, data or _data(design, options)
        owner = {term: position for position, candidate in enumerate(candidates) for term in candidate.terms}
        term_of = np.repeat(np.arange(-1, len(design.terms)), [1, *map(len, design.spans.values())])
        pairs = [(position, margin) for position, candidate in enumerate(candidates) for margin in candidate.margins]
        forced = np.array([candidate.forced is not None for candidate in candidates], bool)
        layout = Layout(np.array([*(owner[term] for term in design.terms), -1])[term_of], design.intercept)
        hierarchy = np.array(pairs, int).reshape(-1, 2).T
        relearning, barred = Relearning.of(design, options, hierarchy), np.zeros((1, len(candidates)), bool)
        if relearning and design.learnt_bins:
            data = data if data.extra_df is not None else relearning.charged(data, design.learnt_bins)
            barred = relearning.barred(design.learnt_bins)
        return cls(
            replace(options, holdout=None) if options.holdout is not None else options,
            design.family,
            data,
            layout,
            term_of,
            _signs(design, options),
            np.array([candidate.starts_inside for candidate in candidates], bool),
            forced,
            hierarchy,
            *_bounds(options, len(candidates), int(forced.sum())),
            make_folds(design, data, options),
            [layout.owner == own[:, None] for own in _alternatives(design, options)],
            relearning,
            barred,
        )

    def on(self, data: ModelData) -> "Problem":
        """The same search on other lanes, each with its own bins and screen."""
        data, barred = self.relearning.applied(data) if self.relearning else (data, self.barred)
        return replace(self, data=data, barred=barred)

    def pick(self, lanes: np.ndarray) -> "Problem":
        return replace(self, data=self.data.pick(lanes), barred=self.barred[lanes] if self.relearning else self.barred)

    @property
    def offered(self) -> np.ndarray:
        """(lanes, candidates)"""
        return np.broadcast_to(~self.barred, (self.data.lanes, len(self.start)))

    @property
    def starts(self) -> np.ndarray:
        """Each lane's starting model: (lanes, candidates)."""
        return self.start & self.offered

    def scorer(self, data: ModelData, inside: np.ndarray, layout: Layout | None = None) -> Scorer:
        if self.options.engine == "statsmodels":
            return ReferenceScorer(self.family, data, layout or self.layout, inside)
        return make_scorer(self.family, data, layout or self.layout, inside)

    def fitted(self, inside: np.ndarray) -> Fits:
        """Each lane's model with these candidates (lanes, candidates), from which no move will be weighed."""
        if self.options.engine == "statsmodels" or self.family.least_squares:
            return self.scorer(self.data, inside).current
        return GlmScorer(self.family, self.data, self.layout, inside, moves=False).current

    def estimates(self, fits: Fits, data: ModelData | None = None) -> Fits:
        """The fits whose coefficients are reported and predict: Firth's where `firth` asks, or else `fits` itself.

        `data` is what they were fitted on, if not this problem's. Deviances remain those of the search.
        """
        data = data or self.data
        if not (self.options.firth and self.family.has_firth):
            return fits
        wanted = firth.separated(self.family, data, fits) if self.options.firth == "auto" else fits.rank > 0
        return firth.refit(self.family, data, fits, np.flatnonzero(wanted)) if wanted.any() else fits

    def is_perfect(self, fits: Fits) -> np.ndarray:
        return is_perfect(self.family, self.data, fits)

    @property
    def null_deviance(self) -> np.ndarray:
        return null_model(self.family, self.data).deviance

    @property
    def size(self) -> np.ndarray:
        """Each lane's rows, or where they are followed over time, its events."""
        return self.data.events if self.family.outcome.is_timed else self.data.nobs

    @cached_property
    def full_variance(self) -> np.ndarray:
        """The error variance of the least-squares model with every candidate; NaN if it leaves no rows spare."""
        rss, rank = full_model(self.data, self.layout.intercept)
        spare = self.data.nobs - rank
        return rss / np.where(spare > 0, spare, np.nan)


def _data(design: Design, options: Options) -> ModelData:
    rows = design.rows
    data = ModelData(
        design.matrix,
        design.shift,
        None if rows.counts is None else rows.counts[None],
        rows.precision,
        rows.clusters,
        periods=_periods(design, options),
        hac_lags=options.hac_lags,
        exposure=design.exposure,
        subtracts_offset=design.subtracts_offset,
    )
    return PartitionedData.of(design, TRAINING, Coder.of(design, options, design.terms), data) if rows.whole else data


def _signs(design: Design, options: Options) -> np.ndarray:
    """Alone, a weight of evidence has the coefficient -1. A sign that is given for it has gone into its trend."""
    signs = np.zeros(len(design.names))
    if design.binning:
        margins = {margin for term in design.terms for margin in design.scope.index.margins(term)}
        signs[[design.spans[term].start for term in design.evidence if term not in margins]] = -1
    for text, sign in (options.signs or {}).items():
        term = design.scope.index.find(text, "signs")
        if term not in design.spans or (term in design.evidence and sign != "any"):
            continue
        coding = design.encoder.codings[term]
        if len(coding.products) != 1 and sign != "any":
            raise StepwiseError(
                f"signs names {term.label}, which has {len(coding.products)} coefficients "
                f"({listing(coding.names, most=4)}). A sign fits a term with one: leave it out of signs."
            )
        signs[design.spans[term].start] = {"+": 1, "-": -1, "any": 0}[sign]
    return signs


def _alternatives(design: Design, options: Options) -> Iterator[np.ndarray]:
    """The candidates of each set of `one_of`. A name may be a term or a group."""
    candidates = design.candidates
    for name, texts in (options.one_of or {}).items():
        members = (member for text in texts for member in (options.groups or {}).get(text, [text]))
        terms = {design.scope.index.find(member, f"one_of[{name!r}]") for member in members}
        own = [place for place, candidate in enumerate(candidates) if not terms.isdisjoint(candidate.terms)]
        if len(terms) < 2 or len(texts) < 2:
            raise StepwiseError(f"one_of[{name!r}] needs two terms or more to choose from.", "List them.")
        alone = {design.scope.index.find(text, "one_of") for text in texts if text not in (options.groups or {})}
        for group in (candidates[place] for place in own if len(alone.intersection(candidates[place].terms)) > 1):
            fact = f"The group {group.label!r} moves terms together, of which one_of[{name!r}] allows only one."
            raise StepwiseError(fact, "Take them out of the group, or name the group in one_of.")
        if len(forced := [candidates[place].label for place in own if candidates[place].forced is not None]) > 1:
            raise StepwiseError(f"include forces {listing(forced)} in, but one_of[{name!r}] allows one.", "Force one.")
        yield np.array(own, int)


def _periods(design: Design, options: Options) -> np.ndarray | None:
    """HAC errors need an order, so without `time` they take a lone date's, or else the rows' own."""
    periods = design.rows.periods
    if periods is None and options.cov_type == "HAC" and options.time is None and design.lone_date:
        periods = design.lone_date.periods
    if options.hac_lags and options.hac_lags >= (count := design.rows.count if periods is None else periods.max() + 1):
        raise StepwiseError(
            Message("{} spans all {:,} periods.", Setting("hac_lags", options.hac_lags), count), "Use fewer."
        )
    return periods


def _bounds(options: Options, candidates: int, forced: int) -> tuple[int, int]:
    def size(given: float | None, default: int) -> int:
        if given is None:
            return default
        return int(given) if is_count(given) else math.floor(round(given * candidates, 9))

    fewest, most = size(options.min_terms, 0), size(options.max_terms, candidates)
    if fewest > candidates:
        raise StepwiseError(
            Message(
                "{}, but the formula offers only {}. Lower it.",
                Setting("min_terms", fewest),
                counted(candidates, "candidate"),
            )
        )
    if fewest > most:
        raise StepwiseError(f"min_terms asks for {fewest} terms and max_terms allows {most}. Change one of them.")
    if forced > most:
        raise StepwiseError(f"include forces {counted(forced, 'term')} in, but max_terms allows {most}. Raise it.")
    return fewest, most
