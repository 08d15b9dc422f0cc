"""The search: one loop for every direction and rule, run on all lanes together."""

from collections.abc import Iterator

import numpy as np

from stepwise_stats.fitting.nested import CurrentModels
from stepwise_stats.fitting.protocol import Moves
from stepwise_stats.search.constraints import forced_columns, is_constrained, offences
from stepwise_stats.search.criteria import Criterion, make_criterion
from stepwise_stats.search.log import Position, Priority, Round, Stop, Verdict
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import decide
from stepwise_stats.search.screening import weigh_contenders
from stepwise_stats.search.weighing import legal_moves, weigh


def search(problem: Problem, whole_log: bool = True) -> Iterator[Round]:
    """Yield each round, the last fruitless one too. Resampling needs no `whole_log`, only the winners."""
    options, data = problem.options, problem.data
    inside = problem.starts
    scorer = problem.scorer(data, inside)
    criterion = None if options.by_pvalue else make_criterion(problem, options.criterion, inside)
    chooser = criterion
    if isinstance(options.choose, str) and options.choose != options.criterion:
        chooser = make_criterion(problem, options.choose, inside)
    unfit = scorer.current.rank >= data.nobs
    going, starting = ~unfit, np.ones(data.lanes, bool)
    history = _History(data.lanes)

    while True:
        here = CurrentModels(problem.family, data, problem.layout, scorer, inside)
        position = _position(problem, here, criterion, chooser)
        moves = legal_moves(problem, inside, *_directions(problem, position, going, starting))
        if whole_log:
            weighed = weigh(problem, here, position, moves, criterion, whole_log)
        else:
            moves, weighed = weigh_contenders(problem, here, position, moves, criterion, starting)
        verdict = decide(problem, criterion, position, moves, weighed, starting)
        history.advance(verdict, moves, options.max_steps)
        verdict.stop[unfit] = Stop.UNFIT
        yield Round(position, moves, weighed, verdict)

        going = verdict.stop == Stop.NONE
        if not going.any():
            return
        chosen = moves.pick(verdict.best[going])
        if starting.any():
            starting[going] &= verdict.priority[verdict.best[going]] >= Priority.OFFENDS
        inside = inside.copy()
        inside[chosen.lanes, chosen.candidates] = chosen.adding
        for follower in {scorer, criterion, chooser} - {None}:
            follower.take(chosen)  # type: ignore[union-attr]


def _position(
    problem: Problem, here: CurrentModels, criterion: Criterion | None, chooser: Criterion | None
) -> Position:
    size = here.inside.sum(axis=1)
    admissible = (size >= problem.min_terms) & (size <= problem.max_terms)
    offending = np.zeros((len(size), 0), bool)
    if is_constrained(problem):
        offending = offences(problem, here.curvature).any
        admissible &= ~(offending & ~forced_columns(problem)).any(axis=1)
    score = np.full(len(size), np.nan) if criterion is None else criterion.of_current(here)
    choice_score = score if chooser is None or chooser is criterion else chooser.of_current(here)
    return Position(here.inside, here.scorer.current, score, choice_score, offending, admissible)


def _directions(
    problem: Problem, position: Position, going: np.ndarray, starting: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which lanes weigh additions, and which removals. Repairing a start may need the other direction."""
    if problem.options.direction == "both":
        return going, going
    size = position.inside.sum(axis=1)
    if problem.options.direction == "backward":
        return going & (size < problem.min_terms), going
    repairing = ~position.admissible & (starting | (size > problem.max_terms))
    if starting.any():
        repairing |= starting & (position.fits.rank < problem.layout.columns_inside(position.inside).sum(axis=1))
    return going, going & repairing


class _History:
    """The models that each lane has been at, each as the bits of the candidates moved since the start."""

    def __init__(self, lanes: int) -> None:
        self.steps, self.now = 0, [0] * lanes
        self.visited = [{0} for _ in range(lanes)]

    def advance(self, verdict: Verdict, moves: Moves, max_steps: int | None) -> None:
        """Follow each lane's best move, or stop it if it is out of steps or would return to an earlier model."""
        lanes = np.flatnonzero(verdict.best >= 0)
        if self.steps == max_steps:
            verdict.stop[lanes] = Stop.MAX_STEPS
            return
        self.steps += 1
        for lane, candidate in zip(lanes.tolist(), moves.candidates[verdict.best[lanes]].tolist(), strict=True):
            self.now[lane] ^= 1 << candidate
            if self.now[lane] in self.visited[lane]:
                verdict.stop[lane] = Stop.REVISIT
            self.visited[lane].add(self.now[lane])
