"""The best model of each size, by exhaustive search."""

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.design import Design
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.glm import GlmScorer
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.subsets import all_subsets, coefficients_of
from stepwise_stats.options import DATA_OPTIONS, Options
from stepwise_stats.search.constraints import forced_columns
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import rounding
from stepwise_stats.statistics import STATISTICS

_MOST_BY_SWEEPING, _MOST_BY_ITERATING = 22, 14
_NOT_OF_A_TABLE = ("sample_weights", "cluster", "scorecard", "grades", "horizon", "holdout", "seed")
APPLICABLE = [
    *(name for name in DATA_OPTIONS if name not in _NOT_OF_A_TABLE),
    "criterion",
    "include",
    "groups",
    "signs",
    "one_of",
    "min_terms",
    "max_terms",
]


def check_options(options: Options) -> None:
    for name in options.given():
        if name not in APPLICABLE:
            raise StepwiseError(f"{name} does not apply to best_subsets, which takes {listing(APPLICABLE, most=20)}.")
    usable = [name for name, s in STATISTICS.items() if s.criterion and not s.needs_predictions]
    if options.criterion not in usable:
        raise StepwiseError(f"best_subsets ranks by the likelihood. Use criterion {listing(map(repr, usable), 'or')}.")


def best_of_each_size(design: Design, options: Options) -> pd.DataFrame:
    """Within the hierarchy, the constraints and the size bounds. Terms of unequal width make the criterion matter."""
    problem = Problem.of(design, options)
    family, data, layout, count = problem.family, problem.data, problem.layout, len(design.candidates)
    if count > (most := _MOST_BY_SWEEPING if family.least_squares else _MOST_BY_ITERATING):
        raise StepwiseError(
            f"An exhaustive {family.label} search is limited to {most} candidates, and the formula has {count}.",
            "Offer fewer, join some with groups=, or use stepwise().",
        )
    rss, rank = all_subsets(data, layout)
    inside = np.unpackbits(
        np.arange(2**count, dtype="<u4").view(np.uint8).reshape(-1, 4), axis=1, count=count, bitorder="little"
    ).view(bool)
    size = inside.sum(axis=1)
    legal = inside[:, problem.forced].all(axis=1) & (size >= problem.min_terms) & (size <= problem.max_terms)
    for interaction, margin in problem.hierarchy.T:
        legal &= inside[:, margin] | ~inside[:, interaction]
    legal &= ~inside[:, problem.barred[0]].any(axis=1)
    for columns in problem.alternatives:
        legal &= inside[:, layout.owner[columns.argmax(axis=1)]].sum(axis=1) <= 1
    legal &= rank < data.nobs[0]
    inside, size, rank = inside[legal], size[legal], rank[legal]
    if not len(size):
        raise StepwiseError(
            "No subset meets the size bounds and leaves rows to spare.", "Loosen min_terms or max_terms."
        )

    criterion = Criterion(problem, options.criterion)
    fits = Fits(np.zeros(len(size), int), rss[legal], rank, inside[:, :0], inside[:, :0])
    if not family.least_squares:
        fits = GlmScorer(family, data, layout, np.ones((1, count), bool)).submodels(inside)
    # One definition of R² for all, even if some subsets happen to add up to a constant.
    ranking = Figures(problem, fits)
    vars(ranking)["has_constant"] = layout.intercept
    merit = np.nan_to_num(
        ranking[str(options.criterion)] * (1 if criterion.statistic.higher_is_better else -1), nan=-np.inf
    )
    best = []
    for terms in np.unique(size):
        rivals = np.flatnonzero(size == terms)
        if problem.signs.any() and not len(rivals := _best_with_signs(problem, inside, fits, merit, rivals)):
            continue
        top = merit[rivals].max(keepdims=True)
        best.append(rivals[np.argmax(merit[rivals] >= top - rounding(criterion, top))])
    if not best:
        raise StepwiseError("No subset has the signs that are asked for.", "Loosen signs, include or min_terms.")
    return _table(design, problem, inside[best])


def _best_with_signs(
    problem: Problem, inside: np.ndarray, fits: Fits, merit: np.ndarray, rivals: np.ndarray
) -> np.ndarray:
    """Some of `rivals` that have the right signs, among them the best that has. Least squares finds coefficients only
    for as many as that takes."""
    rivals = rivals[np.argsort(-merit[rivals], kind="stable")]
    at_once, forced = linalg.MODEST // problem.data.width**2, forced_columns(problem)
    for some in np.split(rivals, [4, 64, *range(256, len(rivals), max(at_once, 16))]):
        coef = fits.coef[some] if fits.coef.shape[1] else coefficients_of(problem.data, problem.layout, inside[some])
        if len(right := some[~((coef * problem.signs < 0) & ~forced).any(axis=1)]):
            return np.sort(right)
    return rivals[:0]


def _table(design: Design, problem: Problem, inside: np.ndarray) -> pd.DataFrame:
    figures = Figures(problem, Fits.stack([problem.scorer(problem.data, row[None]).current for row in inside]))
    chosen = [[design.candidates[place] for place in np.flatnonzero(row)] for row in inside]
    terms = [[term for candidate in candidates for term in candidate.terms] for candidates in chosen]
    columns = {
        "n_terms": inside.sum(axis=1),
        "terms": [tuple(term.label for term in own) for own in terms],
        "score": figures[str(problem.options.criterion)],
        **figures.logged(),
        "formula": [design.formula_of(own) for own in terms],
    }
    return pd.DataFrame(columns, index=inside.sum(axis=1))
