"""Which step of each lane's path is the final model."""

from collections.abc import Sequence

import numpy as np

from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.log import Position
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import rounding


def chosen_steps(problem: Problem, path: Sequence[Position]) -> np.ndarray:
    """A lane that has stopped stands still, so any later step of `path` is its last."""
    choose, last = problem.options.choose, np.full(problem.data.lanes, len(path) - 1)
    if choose is None:
        return last
    admissible = np.array([position.admissible for position in path])
    if not isinstance(choose, str):
        step = min(choose, len(path) - 1)
        return np.where(admissible[step], step, last)
    criterion = Criterion(problem, choose)
    scores = np.array([position.choice_score for position in path])
    merit = np.where(
        admissible & ~np.isnan(scores), scores if criterion.statistic.higher_is_better else -scores, -np.inf
    )
    top = merit.max(axis=0)
    sizes = np.array([position.inside.sum(axis=1) for position in path])
    # Of steps that tie, the smallest model.
    best = np.where(merit >= top - rounding(criterion, top), sizes, np.iinfo(int).max).argmin(axis=0)
    return np.where(top > -np.inf, best, last)
