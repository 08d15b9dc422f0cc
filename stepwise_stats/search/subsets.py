"""The best model of each size, by exhaustive search."""

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.design import Design
from stepwise_stats.fitting.glm import GlmScorer
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.subsets import all_subsets
from stepwise_stats.options import DATA_OPTIONS, Options
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import rounding
from stepwise_stats.statistics import STATISTICS

_MOST_BY_SWEEPING, _MOST_BY_ITERATING = 22, 14
APPLICABLE = [
    *(name for name in DATA_OPTIONS if name not in ("cluster", "holdout", "seed")),
    "criterion",
    "include",
    "groups",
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
    """Within the hierarchy, the forced terms and the size bounds. Terms of unequal width make the criterion matter."""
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
    legal &= rank < data.nobs[0]
    inside, size, rank = inside[legal], size[legal], rank[legal]
    if not len(size):
        raise StepwiseError(
            "No subset meets the size bounds and leaves rows to spare.", "Loosen min_terms or max_terms."
        )

    criterion = Criterion(problem, options.criterion)
    deviance, lanes = rss[legal], np.zeros(len(size), int)
    if not family.least_squares:
        deviance = GlmScorer(family, data, layout, np.ones((1, count), bool)).submodels(inside).deviance
    # One definition of R² for all, even if some subsets happen to add up to a constant.
    ranking = Figures(problem, Fits(lanes, deviance, rank, inside[:, :0], inside[:, :0]))
    vars(ranking)["has_constant"] = layout.intercept
    merit = np.nan_to_num(
        ranking[str(options.criterion)] * (1 if criterion.statistic.higher_is_better else -1), nan=-np.inf
    )
    best = []
    for terms in np.unique(size):
        rivals = np.flatnonzero(size == terms)
        top = merit[rivals].max(keepdims=True)
        best.append(rivals[np.argmax(merit[rivals] >= top - rounding(criterion, top))])
    return _table(design, problem, inside[best])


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
