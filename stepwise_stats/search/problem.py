"""A search in arrays alone, so that it can be rerun on other lanes or sent to another process."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepwise_stats.errors import StepwiseError, counted, listing
from stepwise_stats.families import Family
from stepwise_stats.features.design import Design
from stepwise_stats.fitting import firth
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.glm import make_scorer
from stepwise_stats.fitting.likelihood import is_perfect, null_deviance
from stepwise_stats.fitting.ols import full_model
from stepwise_stats.fitting.protocol import Fits, Layout, Scorer
from stepwise_stats.fitting.reference import ReferenceScorer
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options
from stepwise_stats.search.folds import Folds, make_folds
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

    @classmethod
    def of(cls, design: Design, options: Options, data: ModelData | None = None) -> "Problem":
        """`data` lends its cross-products, if a problem with this design's matrix has been set up before."""
        rows, candidates = design.rows, design.candidates
        counts = None if rows.counts is None else rows.counts[None]
        data = data or ModelData(design.matrix, design.shift, counts, rows.precision, rows.clusters)
        owner = {term: position for position, candidate in enumerate(candidates) for term in candidate.terms}
        term_of = np.repeat(np.arange(-1, len(design.terms)), [1, *map(len, design.spans.values())])
        pairs = [(position, margin) for position, candidate in enumerate(candidates) for margin in candidate.margins]
        forced = np.array([candidate.forced is not None for candidate in candidates], bool)
        return cls(
            replace(options, holdout=None) if options.holdout is not None else options,
            design.family,
            data,
            Layout(np.array([*(owner[term] for term in design.terms), -1])[term_of], design.intercept),
            term_of,
            _signs(design, options),
            np.array([candidate.starts_inside for candidate in candidates], bool),
            forced,
            np.array(pairs, int).reshape(-1, 2).T,
            *_bounds(options, len(candidates), int(forced.sum())),
            make_folds(design, data, options),
        )

    def on_lanes(self, counts: np.ndarray) -> "Problem":
        return replace(self, data=self.data.with_counts(counts))

    def scorer(self, data: ModelData, inside: np.ndarray, layout: Layout | None = None) -> Scorer:
        if self.options.engine == "statsmodels":
            return ReferenceScorer(self.family, data, layout or self.layout, inside)
        return make_scorer(self.family, data, layout or self.layout, inside)

    def estimates(self, fits: Fits, data: ModelData | None = None) -> Fits:
        """The fits whose coefficients are reported and predict: Firth's where `firth` asks, or else `fits` itself.

        `data` is what they were fitted on, if not this problem's. Deviances remain those of the search.
        """
        data = data or self.data
        if not (self.options.firth and self.family.separable):
            return fits
        wanted = firth.separated(self.family, data, fits) if self.options.firth == "auto" else fits.rank > 0
        return firth.refit(self.family, data, fits, np.flatnonzero(wanted)) if wanted.any() else fits

    def is_perfect(self, fits: Fits) -> np.ndarray:
        return is_perfect(self.family, self.data, fits)

    @cached_property
    def null_deviance(self) -> np.ndarray:
        return null_deviance(self.family, self.data)

    @cached_property
    def full_variance(self) -> np.ndarray:
        """The error variance of the least-squares model with every candidate; NaN if it leaves no rows spare."""
        rss, rank = full_model(self.data, self.layout.intercept)
        spare = self.data.nobs - rank
        return rss / np.where(spare > 0, spare, np.nan)


def _signs(design: Design, options: Options) -> np.ndarray:
    signs = np.zeros(len(design.names))
    for text, sign in (options.signs or {}).items():
        term = design.scope.index.find(text, "signs")
        if term not in design.spans:
            continue
        coding = design.encoder.codings[term]
        if len(coding.products) != 1:
            raise StepwiseError(
                f"signs names {term.label}, which has {len(coding.products)} coefficients "
                f"({listing(coding.names, most=4)}). A sign fits a term with one: leave it out of signs."
            )
        signs[design.spans[term].start] = 1 if sign == "+" else -1
    return signs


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
