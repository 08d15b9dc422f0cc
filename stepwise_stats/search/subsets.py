"""The best model of each size: by branch and bound under least squares, and otherwise by fitting them all."""

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.design import Design
from stepwise_stats.fitting.glm import GlmScorer
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.options import DATA_OPTIONS, Options
from stepwise_stats.search.branching import Leaders, Links, branch_and_bound, members
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.problem import Problem
from stepwise_stats.statistics import STATISTICS

_MOST_BY_BOUNDING, _MOST_BY_ITERATING = 60, 14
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


def best_of_each_size(design: Design, options: Options, each_size: bool = True) -> pd.DataFrame:
    """Within the hierarchy, the constraints and the size bounds. Terms of unequal width make the criterion matter."""
    problem = Problem.of(design, options)
    family, count = problem.family, len(design.candidates)
    if count > (most := _MOST_BY_BOUNDING if family.least_squares else _MOST_BY_ITERATING):
        raise StepwiseError(
            f"An exhaustive {family.label} search is limited to {most} candidates, and the formula has {count}.",
            "Offer fewer, join some with groups=, or use stepwise().",
        )
    leaders = Leaders(problem, each_size)
    (branch_and_bound if family.least_squares else _fit_all)(leaders, Links.of(problem))
    if len(leaders.found):
        return _table(design, problem, leaders.found)
    if leaders.met_wrong_signs:
        raise StepwiseError("No subset has the signs that are asked for.", "Loosen signs, include or min_terms.")
    raise StepwiseError("No subset meets the size bounds and leaves rows to spare.", "Loosen min_terms or max_terms.")


def _fit_all(leaders: Leaders, links: Links) -> None:
    problem, sets = leaders.problem, np.arange(2**leaders.count)
    inside = members(sets, leaders.count)
    size = inside.sum(axis=1)
    if (legal := links.allow(sets) & leaders.within_bounds(size)).any():
        scorer = GlmScorer(problem.family, problem.data, problem.layout, inside[-1:])
        leaders.offer(sets[legal], size[legal], scorer.submodels(inside[legal]))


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
