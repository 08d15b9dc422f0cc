"""Which move each lane makes, given the round's table."""

import numpy as np

from stepwise_stats.fitting.protocol import Moves
from stepwise_stats.fitting.tails import log_chi2_tail
from stepwise_stats.options import Options
from stepwise_stats.search.constraints import forced_columns
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.log import Block, Position, Priority, Stop, Verdict, Weighed
from stepwise_stats.search.problem import Problem

_NOISE = 1e-11


def rounding(criterion: Criterion, score: np.ndarray) -> np.ndarray:
    """How far two of a lane's scores may differ and still tie."""
    size = np.where(np.isfinite(score), np.abs(score), 0)
    return _NOISE * (size + criterion.statistic.magnitude(criterion.problem.data.nobs))


def decide(
    problem: Problem,
    criterion: Criterion | None,
    position: Position,
    moves: Moves,
    weighed: Weighed,
    starting: np.ndarray,
) -> Verdict:
    """`starting` marks the lanes that have made only repairs so far."""
    options, (lanes, candidates, adding) = problem.options, moves
    count = len(position.inside)
    with np.errstate(invalid="ignore"):
        if criterion is None:
            merit, tie, qualifies, arrived = _by_pvalue(problem, moves, weighed, count)
        else:
            merit, tie, qualifies, arrived = _by_score(criterion, position, moves, weighed)

    size = position.inside.sum(axis=1)[lanes]
    block = weighed.block.copy()
    free = block == Block.NONE
    crosses = np.where(adding, size >= problem.max_terms, size <= problem.min_terms)
    if crosses.any():
        block[free & crosses] = np.where(adding, Block.MAX_TERMS, Block.MIN_TERMS)[free & crosses]
    in_direction = True if options.direction == "both" else adding == (options.direction == "forward")

    priority = np.zeros(len(lanes), np.int8)
    by_rule = qualifies & free & ~crosses & in_direction & ~arrived[lanes]
    priority[by_rule] = Priority.RULE
    if criterion is None or options.removals_first:
        priority[by_rule & ~adding] = Priority.RULE_REMOVAL
    if not position.admissible.all():
        too_many = ~adding & (size > problem.max_terms)
        priority[too_many] = Priority.BOUNDS_OVER_CONSTRAINTS
        too_few = adding & (size < problem.min_terms) & (free | (block == Block.PERFECT))
        priority[(too_many & free) | too_few] = Priority.BOUNDS
        priority[~adding & ~crosses & _offenders(problem, position)[lanes, candidates]] = Priority.OFFENDS
    if not weighed.df.all():
        redundant = ~adding & ~crosses & (weighed.df == 0) & (in_direction | starting[lanes])
        priority[redundant] = Priority.REDUNDANT
        # As in R, of terms that add nothing the last in the formula leaves first.
        merit, tie = np.where(redundant, candidates, merit), np.where(redundant, 0, tie)
    block[np.logical_not(in_direction)] = Block.DIRECTION
    block[priority > 0] = Block.NONE

    merit = np.fmax(merit, -np.inf)
    best = _best(lanes, count, priority, merit, tie, adding)
    stop = np.where(best >= 0, Stop.NONE, np.where(arrived, Stop.TARGET, Stop.NO_MOVE))
    return Verdict(qualifies & in_direction, priority, merit, block, best, stop)


def log_levels(options: Options, adding: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The log of the p-value that each move is held to. AIC's is that of a chi-square of twice its df."""
    fixed = np.log(np.where(adding, options.enter_below, options.remove_above))
    if "aic" not in (options.enter_level, options.remove_level):
        return fixed
    as_aic = np.where(adding, options.enter_level == "aic", options.remove_level == "aic")
    return np.where(as_aic, log_chi2_tail(2.0 * df, df), fixed)


def _by_pvalue(problem: Problem, moves: Moves, weighed: Weighed, count: int) -> tuple[np.ndarray, ...]:
    options, log_p = problem.options, weighed.score
    level = log_levels(options, moves.adding, weighed.df)
    qualifies = np.where(moves.adding, log_p < level, log_p > level)
    merit = np.where(moves.adding, -log_p, log_p)
    tie = 1e-9 * np.where(np.isfinite(log_p), -log_p, 0)
    return merit, tie, qualifies | (not options.stop_early), np.zeros(count, bool)


def _by_score(criterion: Criterion, position: Position, moves: Moves, weighed: Weighed) -> tuple[np.ndarray, ...]:
    options = criterion.problem.options
    sign = 1 if criterion.statistic.higher_is_better else -1
    merit, now, noise = sign * weighed.score, sign * position.score, rounding(criterion, position.score)
    tie = noise[moves.lanes]
    price = np.where(moves.adding, options.min_improvement, -options.min_improvement)
    qualifies = (merit - now[moves.lanes] > price + tie) | (not options.stop_early)
    arrived = np.zeros(len(now), bool)
    if options.target is not None:
        on_target = now >= sign * options.target - noise
        if options.direction == "backward":
            # Short of the target, a removal that gains is still a step towards it.
            gains = (merit - now[moves.lanes] > tie) & ~on_target[moves.lanes]
            qualifies = (merit >= sign * options.target - tie) | gains
        else:
            arrived = on_target
    return merit, tie, qualifies & ~np.isnan(merit), arrived


def _offenders(problem: Problem, position: Position) -> np.ndarray:
    """The free candidates that break a constraint, and the interactions that must leave before them."""
    offenders = np.zeros_like(position.inside)
    if position.offending.shape[1]:
        lanes, columns = np.nonzero(position.offending & ~forced_columns(problem))
        offenders[lanes, problem.layout.owner[columns]] = True
        interactions, margins = problem.hierarchy
        lanes, pairs = np.nonzero(offenders[:, margins])
        offenders[lanes, interactions[pairs]] = True
    return offenders


def _best(
    lanes: np.ndarray, count: int, priority: np.ndarray, merit: np.ndarray, tie: np.ndarray, adding: np.ndarray
) -> np.ndarray:
    """By priority, then merit; ties go to removals, then formula order."""

    def highest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        top = np.full(count, -np.inf)
        np.maximum.at(top, lanes[among], values[among])
        return top[lanes[among]]

    rivals = priority.nonzero()[0]
    if priority.max(initial=0) > Priority.RULE:
        rivals = rivals[priority[rivals] == highest(priority.astype(float), rivals)]
    rivals = rivals[(merit + tie)[rivals] >= highest(merit, rivals)]
    best = np.full(count, -1)
    if len(rivals) > 1:
        rivals = rivals[np.lexsort([rivals, adding[rivals], lanes[rivals]])]
        rivals = rivals[np.diff(lanes[rivals], prepend=-1) > 0]
    best[lanes[rivals]] = rivals
    return best
