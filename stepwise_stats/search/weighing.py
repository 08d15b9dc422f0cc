"""One round's table: every legal move, fitted, tested, scored and checked against the constraints."""

import numpy as np

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.glm import GlmScorer
from stepwise_stats.fitting.nested import CurrentModels, Nested
from stepwise_stats.fitting.protocol import Fits, Moves
from stepwise_stats.fitting.robust import LEVERAGE_POWERS
from stepwise_stats.fitting.tails import log_chi2_tail, log_f_tail
from stepwise_stats.search.constraints import forced_columns, is_constrained, offences
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.log import Block, Position, Weighed
from stepwise_stats.search.problem import Problem


def legal_moves(problem: Problem, inside: np.ndarray, may_add: np.ndarray, may_remove: np.ndarray) -> Moves:
    """The moves that the hierarchy and the forced terms allow, lane by lane in formula order."""
    legal = np.where(inside, may_remove[:, None] & ~problem.forced, may_add[:, None] & ~problem.barred)
    interactions, margins = problem.hierarchy
    if len(margins):
        lanes, pairs = np.nonzero(~inside[:, margins])
        legal[lanes, interactions[pairs]] = False
        lanes, pairs = np.nonzero(inside[:, interactions])
        legal[lanes, margins[pairs]] = False
    lanes, candidates = np.nonzero(legal)
    return Moves(lanes, candidates, ~inside[lanes, candidates])


def uses_f_test(problem: Problem) -> bool:
    return problem.family.estimates_dispersion or problem.options.robust in (*LEVERAGE_POWERS, "survey")


def tests_by_likelihood(problem: Problem) -> bool:
    """Such statistics follow from the deviances, so the log works them out when it is read."""
    options = problem.options
    return not options.robust and {options.enter_test, options.remove_test} <= {None, "lr"}


def log_pvalue(problem: Problem, statistic: np.ndarray, df: np.ndarray, df_denom: np.ndarray) -> np.ndarray:
    return log_f_tail(statistic, df, df_denom) if uses_f_test(problem) else log_chi2_tail(statistic, df)


def test_statistic(problem: Problem, nested: Nested) -> tuple[np.ndarray, np.ndarray]:
    """With the degrees of freedom of its denominator."""
    options, adding = problem.options, nested.moves.adding
    if options.robust:
        statistic, df_denom = nested.robust_tests(options.robust)
        return statistic * (nested.df / np.maximum(nested.charged_df, 1) if uses_f_test(problem) else 1), df_denom
    if "wald" in (options.enter_test, options.remove_test):
        statistic = nested.wald_statistic(np.where(adding, options.enter_test == "wald", options.remove_test == "wald"))
    else:
        statistic = nested.likelihood_statistic()
    if options.enter_test == "score":
        statistic = np.where(adding, nested.score_statistic(), statistic)
    return np.where(nested.df > 0, statistic, np.nan), nested.df_resid


def weigh(
    problem: Problem,
    here: CurrentModels,
    position: Position,
    moves: Moves,
    criterion: Criterion | None,
    whole_log: bool,
) -> Weighed:
    """The `whole_log` has test statistics even where the rule does not need them."""
    options = problem.options
    tests = (whole_log or criterion is None) and not tests_by_likelihood(problem)
    covariances = tests or options.max_vif is not None
    # A fit that is iterated until its deviance is good has the right signs already.
    for_signs = is_constrained(problem) and problem.family.least_squares
    coefficients = covariances or for_signs or (criterion is not None and criterion.needs_coefficients)
    largest = int(position.fits.rank.max() + problem.layout.widths.max(initial=0)) if covariances else 0
    parts = []
    for some in linalg.blocks(max(1, len(moves.lanes)), linalg.MODEST // max(problem.data.width, largest**2)):
        own = moves.pick(some)
        nested = Nested(here, own, _fitted(problem, here, own, coefficients))
        parts.append(tabulate(problem, position, nested, criterion, tests, is_constrained(problem)))
    return Weighed.stack(parts)


def _fitted(problem: Problem, here: CurrentModels, moves: Moves, coefficients: bool) -> Fits:
    """A score test needs no fit, unless a constraint has to see its coefficients."""
    scorer, options = here.scorer, problem.options
    if options.enter_test != "score" or is_constrained(problem) or not isinstance(scorer, GlmScorer):
        return scorer.weigh(moves, coefficients)
    fits = scorer.unfitted(moves)
    if len(removals := np.flatnonzero(~moves.adding)):
        fits.put(removals, scorer.weigh(moves.pick(removals), coefficients))
    return fits


def tabulate(
    problem: Problem, position: Position, nested: Nested, criterion: Criterion | None, tests: bool, constrained: bool
) -> Weighed:
    statistic, df_denom = np.full(len(nested.df), np.nan), nested.df_resid
    if tests or criterion is None:
        statistic, df_denom = test_statistic(problem, nested)
    df = nested.charged_df
    score = log_pvalue(problem, statistic, df, df_denom) if criterion is None else criterion.of_moves(nested)
    blocks = _blocks(problem, position, nested, constrained)
    if criterion is None:
        blocks[0][np.isnan(score) & (nested.df > 0) & (blocks[0] == Block.NONE)] = Block.UNTESTABLE
    return Weighed(nested.fits.deviance, df, nested.df_resid, statistic, df_denom, score, *blocks)


def _blocks(problem: Problem, position: Position, nested: Nested, constrained: bool) -> tuple[np.ndarray, ...]:
    lanes, _, adding = nested.moves
    block, culprit, inflation = np.zeros(len(lanes), np.int8), np.zeros(len(lanes), int), np.zeros(len(lanes))
    if constrained:
        # Under least squares, no removal can raise a VIF.
        safe = ~adding & ~position.offending[lanes].any(axis=1) & problem.family.least_squares
        safe &= nested.df == problem.layout.widths[nested.moves.candidates]
        found = offences(problem, nested.curvature, ~safe)
        # A forced term that offends already would otherwise block every move.
        counts = ~(position.offending[lanes] & forced_columns(problem))
        over, wrong = found.inflation * counts, found.wrong_sign & counts
        inflation, wrong_sign = over.max(axis=1), wrong.any(axis=1)
        block[inflation > 0], block[wrong_sign] = Block.VIF, Block.SIGN
        culprit = np.where(wrong_sign, wrong.argmax(axis=1), over.argmax(axis=1))
        rivals = found.crowded & position.fits.kept[lanes]
        block[crowds := adding & rivals.any(axis=1)] = Block.ONE_OF
        culprit[crowds] = rivals.argmax(axis=1)[crowds]
    block[adding & problem.is_perfect(position.fits)[lanes]] = Block.PERFECT
    block[adding & (nested.df_resid < 1)] = Block.SATURATED
    block[adding & (nested.df == 0)] = Block.ALIASED
    return block, culprit, inflation
