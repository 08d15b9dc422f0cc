"""A rerun needs only each round's winner, so moves that provably cannot win are never fitted."""

import numpy as np

from stepwise_stats.fitting.nested import CurrentModels, Nested
from stepwise_stats.fitting.protocol import Fits, Moves
from stepwise_stats.search.constraints import is_constrained
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.log import Position, Priority, Verdict
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import decide
from stepwise_stats.search.weighing import tabulate, tests_by_likelihood


def contenders(
    problem: Problem,
    here: CurrentModels,
    position: Position,
    moves: Moves,
    criterion: Criterion | None,
    starting: np.ndarray,
) -> Moves:
    if not _follows_the_likelihood(problem, criterion) or (bounds := here.scorer.bound(moves)) is None:
        return moves

    def verdict(fits: Fits) -> Verdict:
        weighed = tabulate(problem, position, Nested(here, moves, fits), criterion, tests=False, constrained=False)
        return decide(problem, criterion, position, moves, weighed, starting)

    at_best, at_worst = map(verdict, bounds)
    keep = at_best.priority > Priority.NONE
    # A constraint may yet block the move that looks sure to win.
    if not is_constrained(problem):
        sure = at_worst.best[moves.lanes]
        level = at_best.priority == at_worst.priority[sure]
        beaten = (at_best.priority < at_worst.priority[sure]) | (level & (at_best.merit < at_worst.merit[sure]))
        keep &= (sure < 0) | ~beaten
    return moves.pick(keep)


def _follows_the_likelihood(problem: Problem, criterion: Criterion | None) -> bool:
    if criterion is None:
        return tests_by_likelihood(problem)
    return type(criterion) is Criterion and not criterion.statistic.needs_predictions
