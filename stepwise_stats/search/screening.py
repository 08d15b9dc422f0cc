"""A rerun needs only each round's winner, so moves that provably cannot win are never fitted."""

from typing import Any

import numpy as np

from stepwise_stats.fitting.nested import CurrentModels, Nested
from stepwise_stats.fitting.protocol import Fits, Moves
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.log import Block, Position, Priority, Verdict, Weighed
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import decide
from stepwise_stats.search.weighing import tabulate, tests_by_likelihood, weigh

# So many contenders in a lane are fitted without a pass to narrow them down.
_FEW = 3


def weigh_contenders(
    problem: Problem,
    here: CurrentModels,
    position: Position,
    moves: Moves,
    criterion: Criterion | None,
    starting: np.ndarray,
) -> tuple[Moves, Weighed]:
    def weighed(which: Any) -> Weighed:
        return weigh(problem, here, position, moves.pick(which), criterion, whole_log=False)

    def verdict(fits: Fits) -> Verdict:
        table = tabulate(problem, position, Nested(here, moves, fits), criterion, tests=False, constrained=False)
        return decide(problem, criterion, position, moves, table, starting)

    def contenders(bounds: tuple[Fits, Fits]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The moves that may win; which moves may be made at all; and for each, the one to beat in its lane."""
        at_best, at_worst = map(verdict, bounds)
        sure, possible = at_worst.best[moves.lanes], at_best.priority > Priority.NONE
        level = at_best.priority == at_worst.priority[sure]
        beaten = (at_best.priority < at_worst.priority[sure]) | (level & (at_best.merit < at_worst.merit[sure]))
        return np.flatnonzero(possible & ((sure < 0) | ~beaten)), possible, sure

    if not _follows_the_likelihood(problem, criterion) or not (bounds := here.scorer.bound(moves, by_a_pass=False)):
        return moves, weighed(slice(None))
    first, possible, sure = contenders(bounds)
    crowded = first[np.bincount(moves.lanes[first])[moves.lanes[first]] > _FEW]
    if closer := here.scorer.bound(moves.pick(crowded), by_a_pass=True):
        for bound, anew, tighter in zip(bounds, closer, (np.maximum, np.minimum), strict=True):
            bound.deviance[crowded] = tighter(bound.deviance[crowded], anew.deviance)
        first, possible, sure = contenders(bounds)
    table = weighed(first)
    # Where a constraint blocks the move that looked sure to win, the others are back in the running.
    thwarted = moves.lanes[first[(table.block != Block.NONE) & (first == sure[first])]]
    if not len(rest := np.setdiff1d(np.flatnonzero(possible & np.isin(moves.lanes, thwarted)), first)):
        return moves.pick(first), table
    order = np.argsort(both := np.append(first, rest))
    return moves.pick(both[order]), Weighed(
        *(own[order] for own in vars(Weighed.stack([table, weighed(rest)])).values())
    )


def _follows_the_likelihood(problem: Problem, criterion: Criterion | None) -> bool:
    if criterion is None:
        return tests_by_likelihood(problem)
    return type(criterion) is Criterion and not criterion.statistic.needs_predictions
